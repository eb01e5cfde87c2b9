"""One process under a Runtime API on the stand-in's thread, with its time, CPU and memory."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bench.network import Connection
from bench.standin import Exchange, StandIn
from stack import project
from stack.processes import LOOPBACK, StackError
from stack.server import Answer, Call

MB = 1 << 20


def release(name: str) -> Path:
    # The worker in functions/ is the user's.
    name = "released-worker" if name == "worker" else name
    return project.target_directory() / "lambda" / name / "bootstrap"


def peak_mb_of(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


@dataclass
class Run:
    """Some invocations: the time and reply of each, and what they used in all."""

    times_ms: list[float]
    replies: list[Any]
    cpu_ms: float
    exchanges: list[Exchange]
    log_lines: list[bytes]
    peak_mb: float

    @property
    def median_ms(self) -> float:
        return median(self.times_ms)

    def each(self, total: float) -> float:
        return total / len(self.times_ms)

    def requests(self, operation: str) -> list[Any]:
        return [json.loads(exchange.call.body) for exchange in self.exchanges if exchange.operation == operation]


class Function:
    """Starts at its first invocation, whose time is therefore a cold start's."""

    def __init__(self, aws: StandIn, command: Sequence[str | Path], env: Mapping[str, str]) -> None:
        self.aws, self.command = aws, command
        self._listener = aws.network.listen(self._on_call)
        self._env = {
            "AWS_LAMBDA_RUNTIME_API": f"{LOOPBACK}:{self._listener.getsockname()[1]}",
            "AWS_LAMBDA_FUNCTION_NAME": "bench",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            **env,
        }
        self._child: subprocess.Popen[bytes] | None = None
        self._idle: Connection | None = None
        self._result: tuple[Call, float] | None = None

    def __enter__(self) -> "Function":
        self._log = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
        self.aws.network.close(self._listener)
        self._log.close()

    def run(self, events: Iterable[Any], refused: bool = False) -> Run:
        """Fails unless every event succeeds or, with `refused`, every one is answered 401."""
        payloads = [json.dumps(event).encode() for event in events]
        self.aws.exchanges = []
        cpu, logged = self._cpu_ms(), self._log.tell()
        results = [self._invoke(payload) for payload in payloads]
        # The kernel brings a thread's CPU time up to date when it sleeps.
        self.aws.network.run_for(0.002)
        replies = [json.loads(call.body) for call, _ in results]
        for (call, _), reply in zip(results, replies, strict=True):
            expected = reply.get("statusCode", 200) in ([401] if refused else range(200, 300))
            if not expected or call.path.endswith("/error") or reply.get("batchItemFailures"):
                raise self._failure(f"answered {call.body[:300]!r}")
        times = [ms for _, ms in results]
        cpu = self._cpu_ms() - cpu
        lines = os.pread(self._log.fileno(), self._log.tell() - logged, logged).splitlines(keepends=True)
        return Run(times, replies, cpu, self.aws.exchanges, lines, self._peak_mb())

    def freeze(self) -> None:
        """Stops the process, as Lambda does, until its next event has been sent."""
        child = self._child
        assert child
        child.send_signal(signal.SIGSTOP)
        self.aws.network.at(0, lambda: child.send_signal(signal.SIGCONT))

    def _peak_mb(self) -> float:
        assert self._child
        return peak_mb_of(self._child.pid)

    def _invoke(self, payload: bytes) -> tuple[Call, float]:
        headers = {
            "content-type": "application/json",
            "lambda-runtime-aws-request-id": str(uuid.uuid4()),
            "lambda-runtime-deadline-ms": str(int(time.time() + 60) * 1000),
            "lambda-runtime-invoked-function-arn": "arn:aws:lambda:us-east-1:000000000000:function:bench",
        }
        started = time.perf_counter()
        if not self._child:
            self._child = subprocess.Popen(self.command, env=self._env, stdout=self._log, stderr=self._log)
            self._wait_until_idle()
        assert self._idle
        idle, self._idle = self._idle, None
        idle.answer(Answer(200, payload, headers))
        self._wait_until_idle()
        assert self._result
        return self._result[0], (self._result[1] - started) * 1000

    def _wait_until_idle(self) -> None:
        self.aws.network.run_until(lambda: self._idle or (self._child and self._child.poll() is not None))
        if not self._idle:
            raise self._failure("stopped")

    def _on_call(self, call: Call, connection: Connection) -> None:
        if call.path.endswith("/next"):
            self._idle = connection
        else:
            self._result = call, connection.arrived
            connection.answer(Answer(202))

    def _cpu_ms(self) -> float:
        # Linux's id for the clock that counts all of a process's threads, ended ones too, in nanoseconds.
        return time.clock_gettime_ns(~self._child.pid << 3 | 2) / 1e6 if self._child else 0

    def _failure(self, what: str) -> StackError:
        self._log.seek(0)
        return StackError(f"{self.command[-1]} {what}; its log ends: {self._log.read()[-1000:].decode()}")


def run_once(aws: StandIn, name: str, events: Iterable[Any], **env: str) -> Run:
    """Runs the events through a new process of one of our functions."""
    with Function(aws, [release(name)], aws.env() | env) as function:
        return function.run(events)
