"""What the local stack runs: the stack file's endpoints, and one for every other provider."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from stack import project
from stack.processes import LOOPBACK, StackError

DEFAULT_CONSUMER = project.ENDPOINT_SCHEMA["consumer"]["default"]
DEFAULT_TIMEOUT_SECS = project.CONSUMER_SCHEMA["timeout_secs"]["default"]


@dataclass
class Route:
    # As in the stack file, but for `consumer` and `forward_url`, which say what happens here.
    settings: dict[str, Any]
    # Why its events wait in their queue, although the file names a consumer.
    waits_because: str | None = None

    @property
    def consumer(self) -> str | None:
        """None if nothing here reads its queue."""
        return None if self.settings["consumer"] == "none" else str(self.settings["consumer"])


@dataclass
class Endpoint:
    function: str
    routes: dict[str, Route]
    is_in_file: bool = False
    options: dict[str, str] = field(default_factory=dict)
    tolerance_secs: int | None = None

    @property
    def consumers(self) -> set[str]:
        return {route.consumer for route in self.routes.values() if route.consumer}


@dataclass
class Layout:
    endpoints: dict[str, Endpoint]
    # The stack file's settings, by consumer.
    consumer_settings: dict[str, dict[str, Any]]

    @property
    def consumers(self) -> list[str]:
        return sorted({consumer for endpoint in self.endpoints.values() for consumer in endpoint.consumers})

    def each_route(self) -> list[tuple[str, str, Route]]:
        """With its endpoint's name and its own."""
        return [(name, *route) for name, endpoint in self.endpoints.items() for route in endpoint.routes.items()]

    def timeout_of(self, consumer: str | None) -> int:
        return int(self.consumer_settings.get(consumer or "", {}).get("timeout_secs", DEFAULT_TIMEOUT_SECS))

    def binaries_in_file(self) -> set[str]:
        in_file = [endpoint for endpoint in self.endpoints.values() if endpoint.is_in_file]
        return {name for endpoint in in_file for name in (endpoint.function, *endpoint.consumers)}


def read(file: Path) -> dict[str, Any]:
    """hookctl checks the file and fills in its defaults, so that those rules are written once."""
    command = [project.binary("hookctl"), "--file", file, "config", "--json"]
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if done.returncode:
        raise StackError(done.stderr.strip().removeprefix("error: "))
    return dict(json.loads(done.stdout))


def is_on_this_machine(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme in ("http", "https") and parts.hostname in (LOOPBACK, "localhost") and "@" not in parts.netloc


def plan(settings: dict[str, Any], providers: list[str], has_default_consumer: bool, forward_url: str | None) -> Layout:
    """`settings` are a stack file's. `forward_url` takes the place of the worker, and of every URL off this machine."""
    endpoints = {}
    for name, given in settings.get("endpoints", {}).items():
        own = {setting: given[setting] for setting in project.ROUTE_SETTINGS if setting in given}
        routes = {route: local_route(one, forward_url) for route, one in given.get("routes", {"default": own}).items()}
        endpoints[name] = Endpoint(given["function"], routes, True, given["options"], given.get("tolerance_secs"))
    usual = {"consumer": DEFAULT_CONSUMER if has_default_consumer or forward_url else "none"}
    for provider in providers:
        endpoints.setdefault(provider, Endpoint(provider, {"default": local_route(usual, forward_url)}))
    return Layout(endpoints, settings.get("consumers", {}))


def local_route(settings: dict[str, Any], forward_url: str | None) -> Route:
    url = settings.get("forward_url")
    is_off_machine = isinstance(url, str) and not is_on_this_machine(url)
    # Only the forwarder sees a URL that is a secret. Here it posts to none that is off this machine.
    is_secret = isinstance(url, dict)
    if forward_url and (is_off_machine or is_secret or settings["consumer"] == DEFAULT_CONSUMER):
        return Route(settings | {"consumer": "forwarder", "forward_url": forward_url})
    if is_off_machine:
        cause = "its forward_url is not on this machine; run `make dev FORWARD=<a local URL>`"
        return Route(settings | {"consumer": "none", "forward_url": None}, cause)
    return Route(settings)
