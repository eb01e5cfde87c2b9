"""The local stack's functions: a process for each, started when it is needed and again after a crash or an edit."""

import json
import threading
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from stack import project
from stack.builder import Builder
from stack.layout import Endpoint, Layout
from stack.resources import RECEIVER_TIMEOUT_SECS, SHARED_TIMEOUT_SECS, Resources
from stack.runtime import Function, FunctionError


class Trigger(NamedTuple):
    endpoint: str
    route: str
    # The emulator's id for it.
    uuid: str


class Functions:
    def __init__(
        self, layout: Layout, resources: Resources, url_of: Callable[[str], str], on_line: Callable[[str], object]
    ) -> None:
        self.layout, self.resources, self.on_line = layout, resources, on_line
        self.builder = Builder(on_line, self._on_build)
        self.triggers: dict[str, list[Trigger]] = {name: [] for name in layout.consumers}
        self.by_name: dict[str, Function] = {}
        for name, endpoint in layout.endpoints.items():
            self._add(name, endpoint.function, RECEIVER_TIMEOUT_SECS, receiver_env(endpoint, url_of(name)))
        for name in layout.consumers:
            self._add(name, name, layout.timeout_of(name), consumer_env(name, layout))
        for name in ("relay", "sweeper"):
            self._add(name, name, SHARED_TIMEOUT_SECS, {})

    def stop(self) -> None:
        self.builder.stop()
        for function in self.by_name.values():
            function.__exit__()

    def prepare(self, names: Collection[str]) -> None:
        """Builds these functions now, with the consumers of those that are endpoints."""
        endpoints = [self.layout.endpoints[name] for name in names if name in self.layout.endpoints]
        consumers = {consumer for endpoint in endpoints for consumer in endpoint.consumers}
        self.builder.ensure({self.by_name[name].binary.name for name in {*names, *consumers}})

    def invoke(self, name: str, event: Any) -> Any:
        function = self.by_name[name]
        if self.builder.get(function.binary.name) is None:
            raise FunctionError(f"functions/{function.binary.name} does not compile; `make dev` shows why")
        for consumer in self.layout.endpoints[name].consumers if name in self.layout.endpoints else ():
            if not self.builder.has_result(consumer):
                # The sender need not wait for this.
                threading.Thread(target=self.builder.get, args=(consumer,), daemon=True).start()
        try:
            return function.invoke(event)
        except FunctionError as error:
            self.on_line(json.dumps({"outcome": "failed", "function": name, "cause": str(error)}))
            raise

    def _add(self, name: str, binary: str, timeout: int, env: dict[str, str]) -> None:
        env = self.resources.aws.env | env | self.resources.function_env(name)
        self.by_name[name] = Function(project.binary(binary), env, timeout, self.on_line)

    def _on_build(self, binary: str, path: Path | None) -> None:
        if path:
            for function in (function for function in self.by_name.values() if function.binary.name == binary):
                function.binary = path
                function.restart()
            self.on_line(json.dumps({"outcome": "started", "function": binary}))
        # While a consumer cannot run, its events wait in their queue and use up none of their tries.
        for endpoint, route, uuid in self.triggers.get(binary, []):
            self.resources.switch_trigger(
                uuid, enabled=path is not None and not self.resources.is_paused(endpoint, route)
            )


def receiver_env(endpoint: Endpoint, url: str) -> dict[str, str]:
    # The gateway strips its prefix from the path, and some providers sign the URL.
    env = {"WEBHOOK_PUBLIC_URL": url}
    env |= {f"WEBHOOK_OPTION_{option.upper()}": value for option, value in endpoint.options.items()}
    if endpoint.tolerance_secs:
        env["WEBHOOK_TOLERANCE_SECS"] = str(endpoint.tolerance_secs)
    return env


def consumer_env(name: str, layout: Layout) -> dict[str, str]:
    env: dict[str, str] = {}
    if settings := layout.consumer_settings.get(name):
        # The file's own AWS_ settings are for AWS, and could lead a handler off this machine.
        env |= {
            variable: value for variable, value in settings["environment"].items() if not variable.startswith("AWS_")
        }
        env["WEBHOOK_MAX_TRIES"] = str(settings["max_tries"])
    if name == "forwarder":
        env["WEBHOOK_LOOPBACK_ONLY"] = "true"
    return env
