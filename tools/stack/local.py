"""The whole local stack: the emulator, the functions, and the triggers between them."""

import contextlib
import json
import subprocess
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from stack import builder, layout, project
from stack.emulator import Emulator
from stack.functions import Functions, Trigger
from stack.gateway import Gateway
from stack.processes import LOOPBACK, ROOT, StackError, free_port, is_listening
from stack.resources import Resources, batch_size, route_id
from stack.secret_files import SecretFiles
from stack.server import Server

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
DEFAULT_PORT = 9000
# The messages of a consumer that crashed come back as soon as its lease has ended. On AWS they take six timeouts.
VISIBILITY_MARGIN_SECS = 3


@dataclass
class LocalStack:
    """`directory` holds its logs and secrets. With `forward_url`, the forwarder takes the worker's place."""

    directory: Path
    on_line: Callable[[str], object]
    file: Path | None = None
    port: int = field(default_factory=free_port)
    aws_port: int = field(default_factory=free_port)
    forward_url: str | None = None

    def __enter__(self) -> "LocalStack":
        self._check_ports()
        self.layout = self._read_layout()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.ExitStack() as started:
            self._log = started.enter_context(self.log_file("functions").open("w", buffering=1))
            self.aws = started.enter_context(Emulator(self.aws_port, self.log_file("aws")))
            self.resources = Resources(self.aws, "local")
            self._add_endpoints()
            self._load_secrets()
            started.callback(self._save_secrets)

            self.functions = Functions(self.layout, self.resources, self.url, self._log_and_pass_on)
            started.callback(self.functions.stop)
            gateway = Gateway(self.layout.endpoints, self.functions.by_name, self.functions.invoke)
            started.enter_context(Server(gateway, self.port))
            self._connect_triggers()
            self.functions.builder.ensure({"relay", "sweeper", *self.layout.binaries_in_file()})
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def url(self, endpoint: str) -> str:
        return f"http://{LOOPBACK}:{self.port}/lambda-url/{endpoint}/"

    def log_file(self, name: str) -> Path:
        """A second stack in one checkout has logs of its own."""
        return self.directory / (f"{name}.log" if self.port == DEFAULT_PORT else f"{name}-{self.port}.log")

    def prepare(self, endpoint: str) -> None:
        self.functions.prepare([endpoint])

    def hookctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return hookctl(self.aws.env, *arguments)

    def _check_ports(self) -> None:
        busy = [port for port in (self.port, self.aws_port) if is_listening(port)]
        if busy:
            ports = {"PORT": self.port, "AWS_PORT": self.aws_port}
            others = " ".join(f"{variable}={port + 10}" for variable, port in ports.items() if port in busy)
            raise StackError(f"port {busy[0]} is in use: stop what has it, or run `make dev {others}`")

    def _read_layout(self) -> layout.Layout:
        if "hookctl" not in builder.build(["hookctl", "relay", "sweeper"], self.on_line, set()):
            if not project.binary("hookctl").exists():
                raise StackError("hookctl does not compile, and `make dev` needs it; the compiler's message is above")
            # It has every provider compiled in, so one that is being edited can break it.
            self.on_line(json.dumps({"outcome": "broken", "function": "hookctl", "cause": "using its last build"}))
        settings = layout.read(self.file) if self.file else {}
        has_default_consumer = layout.DEFAULT_CONSUMER in project.own_consumers()
        return layout.plan(settings, project.providers(), has_default_consumer, self.forward_url)

    def _add_endpoints(self) -> None:
        for name, endpoint in self.layout.endpoints.items():
            timeout = max(self.layout.timeout_of(route.consumer) for route in endpoint.routes.values())
            self.resources.add_endpoint(
                name,
                endpoint.function,
                self.url(name),
                timeout + VISIBILITY_MARGIN_SECS,
                {route_name: route.settings for route_name, route in endpoint.routes.items()},
                options=endpoint.options,
                tolerance_secs=endpoint.tolerance_secs,
            )

    def _load_secrets(self) -> None:
        """An endpoint with no secret gets a random one, so that an application can be given the forwarder's once."""
        self.secrets = SecretFiles(self.directory, self.resources)
        self.secrets.load()
        names = [*self.layout.endpoints, "forwarder"]
        for endpoint, name, route in self.layout.each_route():
            if route.settings.get("own_signing_secret") and route.consumer:
                names.append(f"forwarder/{endpoint}.{name}")
        missing = [name for name in names if not self.secrets.has(name)]
        with ThreadPoolExecutor() as pool:
            for generated in pool.map(lambda name: self.hookctl("secrets", "generate", name), missing):
                if generated.returncode:
                    self.on_line(generated.stderr.strip())
        self.secrets.save()

    def _save_secrets(self) -> None:
        if self.aws.process.alive:
            self.secrets.save()

    def _connect_triggers(self) -> None:
        for name in ["relay", *self.layout.consumers]:
            url = f"http://{LOOPBACK}:{self.port}/2015-03-31/functions/{name}/invocations"
            self.resources.add_function(name, url, self.layout.timeout_of(name))
        self.resources.connect_stream()
        for endpoint in self.layout.endpoints:
            self.resources.connect_queue(f"{endpoint}-spill", "relay")
        for endpoint, name, route in self.layout.each_route():
            if route.consumer:
                # It is switched on when the consumer has been built.
                batch = batch_size(route.settings.get("max_per_second"))
                uuid = self.resources.connect_queue(route_id(endpoint, name), route.consumer, False, batch)
                self.functions.triggers[route.consumer].append(Trigger(endpoint, name, uuid))

    def _log_and_pass_on(self, line: str) -> None:
        if not self._log.closed:
            print(line, file=self._log)
        self.on_line(line)


def hookctl(env: dict[str, str], *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(project.binary("hookctl")), "--local", *arguments]
    return subprocess.run(command, env=env, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
