"""The sweeper and `hookctl` on a table that holds many events."""

import contextlib
import os
import subprocess
import tempfile
import time
from typing import NamedTuple

from bench.events import deliveries
from bench.function import peak_mb_of, release, run_once
from bench.report import table
from bench.standin import Exchange, StandIn, emulated
from stack.processes import StackError

Figures = tuple[float, float, float, int]
NEVER = str(10 * 86400)


def figures(seconds: float, cpu_secs: float, exchanges: list[Exchange]) -> Figures:
    return seconds, sum(exchange.answering_secs for exchange in exchanges), cpu_secs, len(exchanges)


def sweep(aws: StandIn, counted: str, expected: int, after: str, again: str) -> Figures:
    """As many runs as it takes, since one that is short of time leaves the rest to the next."""
    runs = []
    for _ in range(10):
        runs.append(run_once(aws, "sweeper", [{}], WEBHOOK_SWEEP_AFTER_SECS=after, WEBHOOK_SWEEP_AGAIN_SECS=again))
        if sum(each.replies[0][counted] for each in runs) >= expected:
            seconds, cpu = sum(each.median_ms for each in runs) / 1000, sum(each.cpu_ms for each in runs) / 1000
            return figures(seconds, cpu, [exchange for each in runs for exchange in each.exchanges])
    raise StackError(f"the sweeper has not {counted} {expected} events in ten runs")


class Command(NamedTuple):
    seconds: float
    cpu_secs: float
    peak_mb: float
    output: bytes


def hookctl(aws: StandIn, arguments: str) -> Command:
    aws.exchanges = []
    command, peak_mb = [str(release("hookctl")), *arguments.split()], 0.0

    def has_ended() -> bool:
        nonlocal peak_mb
        # The kernel's own count would start from the size of this process, which it was forked from.
        with contextlib.suppress(OSError, IndexError):
            peak_mb = peak_mb_of(child.pid)
        return child.poll() is not None

    with tempfile.TemporaryFile() as output:
        started, used = time.perf_counter(), os.times()
        child = subprocess.Popen(command, env=aws.env(), stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            aws.network.run_until(has_ended, 600)
        finally:
            child.kill()
        seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(used[2:4])
        output.seek(0)
        if child.returncode:
            raise StackError(f"hookctl {arguments} failed: {output.read()[-1000:].decode()}")
        return Command(seconds, cpu, peak_mb, output.read())


def timed(aws: StandIn, arguments: str) -> Figures:
    done = hookctl(aws, arguments)
    return figures(done.seconds, done.cpu_secs, aws.exchanges)


def run() -> str:
    rows = []
    for count in (1000, 10_000):
        with emulated() as emulator, StandIn(emulator, round_trip_ms=0) as near, StandIn(emulator) as aws:
            run_once(near, "bird", deliveries(count))
            jobs = {
                "Sweeper, when the relay queued none": sweep(aws, "queued", count, after="0", again=NEVER),
                "Sweeper, when all are queued": sweep(aws, "checked", count, after=NEVER, again="0"),
                "`events list`": timed(aws, "events list bird"),
                "`events list`, all of them": timed(aws, f"events list bird --limit {count}"),
                "`events list --state failed`": timed(aws, "events list bird --state failed"),
                "`replay`, all of them": timed(aws, "replay bird --since 1d --yes"),
            }
        rows += [(name, count, *measured) for name, measured in jobs.items()]
    return table(["Job", "Events", "Seconds", "Of which the emulator's", "CPU seconds", "AWS calls"], rows)
