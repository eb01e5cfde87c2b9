"""The whole local stack: the emulator, every function under `cargo lambda watch`, and the triggers between them."""

import contextlib
import json
import re
import shlex
import signal
import subprocess
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from stack import project
from stack.emulator import Emulator
from stack.processes import LOOPBACK, ROOT, TOOLS_BIN, Process, StackError, free_port, is_listening
from stack.resources import Resources

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class LocalStack:
    """`directory` holds its logs and secrets. With `forward_url`, the forwarder takes the worker's place."""

    directory: Path
    on_line: Callable[[str], object]
    port: int = field(default_factory=free_port)
    aws_port: int = field(default_factory=free_port)
    forward_url: str | None = None
    reload: bool = False

    def __enter__(self) -> "LocalStack":
        for port, variable in ((self.port, "PORT"), (self.aws_port, "AWS_PORT")):
            if is_listening(port):
                raise StackError(f"port {port} is in use: stop what has it, or run `make dev {variable}={port + 10}`")
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.consumer = "forwarder" if self.forward_url else "worker"
        with contextlib.ExitStack() as started:
            self.aws = started.enter_context(Emulator(self.aws_port, self.directory / "aws.log"))
            self.resources = Resources(self.aws, "local")
            for provider in project.providers():
                self.resources.add_endpoint(provider, provider, self.url(provider), consumer=self.consumer)
            self._store_secrets()
            self._write_environments()
            self._start_watch(started)
            self._connect_triggers()
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    @property
    def alive(self) -> bool:
        return self.watch.alive and self.aws.process.alive

    def url(self, provider: str) -> str:
        return f"http://{LOOPBACK}:{self.port}/lambda-url/{provider}/"

    def invoke_url(self, function: str) -> str:
        return f"http://{LOOPBACK}:{self.port}/2015-03-31/functions/{function}/invocations"

    def invoke(self, function: str, event: object) -> None:
        DIRECT.open(self.invoke_url(function), json.dumps(event).encode(), timeout=600).close()

    def hookctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return hookctl(self.aws.env, *arguments)

    def _store_secrets(self) -> None:
        """Random, and kept between runs so that an application can be given the forwarder's once."""
        ssm = self.aws.client("ssm")
        for name in [*self.resources.endpoints, "forwarder"]:
            # A provider that signs with a private key has that under `senders`, for `hookctl send`.
            files = {kind: self.directory / kind / name for kind in ("secrets", "senders")}
            if files["secrets"].exists():
                for kind in (kind for kind, file in files.items() if file.exists()):
                    self.resources.put_parameter(f"{kind}/{name}", files[kind].read_text("utf-8"), "SecureString")
                continue
            if (generated := self.hookctl("secrets", "generate", name)).returncode:
                raise StackError(generated.stderr.strip())
            names = [self.resources.parameter(f"{kind}/{name}") for kind in files]
            for parameter in ssm.get_parameters(Names=names, WithDecryption=True)["Parameters"]:
                file = files[parameter["Name"].split("/")[-2]]
                file.parent.mkdir(exist_ok=True)
                file.write_text(parameter["Value"] + "\n")

    def _write_environments(self) -> None:
        (self.directory / "env").mkdir(exist_ok=True)
        for name in (path.name for path in (ROOT / "functions").iterdir()):
            env = self.resources.function_env(name)
            if name in self.resources.endpoints:
                # `watch` strips its prefix from the path, and some providers sign the URL.
                env["WEBHOOK_PUBLIC_URL"] = self.url(name)
            elif self.forward_url:
                env["WEBHOOK_FORWARD_URLS"] = json.dumps(dict.fromkeys(self.resources.endpoints, self.forward_url))
            exports = (f"export {variable}={shlex.quote(value)}\n" for variable, value in env.items())
            (self.directory / "env" / name).write_text("".join(exports))

    def _start_watch(self, started: contextlib.ExitStack) -> None:
        host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
        env = self.aws.env | {
            # Relative to the checkout, since cargo splits a runner at spaces.
            f"CARGO_TARGET_{re.sub('[-.]', '_', host).upper()}_RUNNER": "tools/stack/run-function",
            "STACK_DIRECTORY": str(self.directory),
        }
        command: list[str | Path] = [TOOLS_BIN / "cargo-lambda", "lambda", "watch", "--quiet", "--disable-cors"]
        command += ["--invoke-address", LOOPBACK, "--invoke-port", str(self.port)]
        log = self.directory / "functions.log"
        log_file = started.enter_context(log.open("w", buffering=1))

        def on_line(line: str) -> None:
            print(line, file=log_file)
            self.on_line(line)

        self.watch = Process(command if self.reload else [*command, "--ignore-changes"], env, on_line)
        started.callback(self.watch.stop, signal.SIGINT)
        self.watch.wait_for_port(self.port, log)

    def _connect_triggers(self) -> None:
        # Started first: a function that is still compiling would stall every trigger in the emulator.
        functions = ["relay", self.consumer]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: self.invoke(name, {"Records": []}), functions))
        for name in functions:
            self.resources.add_function(name, self.invoke_url(name))
        self.resources.connect_stream()
        for endpoint in self.resources.endpoints:
            self.resources.connect_queue(endpoint, self.consumer)
            self.resources.connect_queue(f"{endpoint}-spill", "relay")


def hookctl(env: dict[str, str], *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(project.binary("hookctl")), "--local", *arguments]
    return subprocess.run(command, env=env, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
