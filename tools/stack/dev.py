"""`make dev`: runs the local stack and shows events as they flow."""

import contextlib
import json
import os
import sys
import textwrap
import threading
import time
from collections.abc import Callable
from pathlib import Path

from botocore.exceptions import BotoCoreError

from stack import layout, project
from stack.local import LocalStack
from stack.processes import StackError
from stack.runtime import FunctionError

SWEEP_EVERY_SECS = 60
SAVE_SECRETS_EVERY_SECS = 1
LOOK_FOR_EDITS_EVERY_SECS = 0.15
# The other fields of our own lines are only in the log file. A handler's `tracing` lines are shown whole.
SHOWN_FIELDS = (
    "function",
    "route",
    "event_id",
    "type",
    "events",
    "action",
    "cause",
    "kept_as",
    "retry_in_secs",
    "tally",
)
HIDDEN_IN_TRACES = ("outcome", "level", "endpoint", "request_id")


def show(line: str) -> None:
    """Prints a function's log line in short. Anything else, such as a compiler error, is printed as it is."""
    try:
        fields = json.loads(line)
        outcome = fields["outcome"]
    except (ValueError, TypeError, KeyError):
        if not line.lstrip().startswith("Finished `dev`"):
            say(line)
        return
    if outcome == "swept" and not (fields["tally"]["queued"] or fields["tally"]["stuck"]):
        return
    shown = [name for name in SHOWN_FIELDS if name in fields]
    if outcome == "log":
        outcome, shown = fields.get("level", outcome), [name for name in fields if name not in HIDDEN_IN_TRACES]
    # JSON's escapes keep a sender's control codes from the terminal.
    details = "  ".join(f"{name}={json.dumps(fields[name])}" for name in shown)
    say(f"{time.strftime('%H:%M:%S')}  {fields.get('endpoint', '-'):<10} {outcome:<10} {details}")


def say(text: str) -> None:
    """In one write, so that the lines of two functions cannot mix."""
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


def every(seconds: float, task: Callable[[], object]) -> None:
    def repeat() -> None:
        while True:
            time.sleep(seconds)
            # A function's failure is in the log already, and the emulator fails only as the stack stops.
            with contextlib.suppress(FunctionError, BotoCoreError):
                task()

    threading.Thread(target=repeat, daemon=True).start()


def introduction(stack: LocalStack, file: Path) -> str:
    endpoints = stack.layout.endpoints
    in_file = [name for name, endpoint in endpoints.items() if endpoint.is_in_file]
    lines = [f"\nEndpoints in {os.path.relpath(file)}"]
    lines += [f"  {name:<18} {stack.url(name)}{destinations(endpoints[name])}" for name in in_file]
    if others := [name for name in endpoints if name not in in_file]:
        lines.append(f"Built when first called, at {stack.url('<provider>')}{destinations(endpoints[others[0]])}")
        lines.append(textwrap.fill(", ".join(others), 110, initial_indent="  ", subsequent_indent="  "))

    hookctl = os.path.relpath(project.binary("hookctl"))
    prefix = "" if stack.aws_port == 4566 else f"WEBHOOK_LOCAL_AWS_PORT={stack.aws_port} "
    lines.append(f"\nAWS emulator  {stack.aws.url}\nSecrets       {os.path.relpath(stack.directory / 'secrets')}/")
    lines.append(f"\nReady. In another terminal, try:\n  {prefix}{hookctl} --local send {in_file[0]}")
    lines.append("A saved edit is live when its function has started again. Ctrl-C stops everything.\n")
    return "\n".join(lines)


def destinations(endpoint: layout.Endpoint) -> str:
    if list(endpoint.routes) == ["default"]:
        return f"  -> {destination(endpoint.routes['default'])}"
    return "".join(f"\n    {name:<16} -> {destination(route)}" for name, route in endpoint.routes.items())


def destination(route: layout.Route) -> str:
    url = route.settings.get("forward_url")
    if route.waits_because:
        return f"waits in its queue: {route.waits_because}"
    if isinstance(url, dict):
        return f"the forwarder, to the URL in the secret forwarder/{url['secret']} if that is on this machine"
    if url:
        return f"the forwarder, to {url}"
    return f"functions/{route.consumer}" if route.consumer else "its queue, for you to read"


def run(directory: Path, file: Path, port: int, aws_port: int, forward_url: str | None) -> None:
    if forward_url and not layout.is_on_this_machine(forward_url):
        raise StackError("FORWARD must be a URL on this machine, such as http://localhost:3000/webhooks")
    if not file.is_file():
        raise StackError(f"there is no stack file {file}")
    with LocalStack(directory, show, file, port, aws_port, forward_url) as stack:
        as_started = file.read_bytes()
        say(introduction(stack, file))
        every(SWEEP_EVERY_SECS, lambda: stack.functions.invoke("sweeper", {}))
        every(SAVE_SECRETS_EVERY_SECS, stack.secrets.save)
        every(LOOK_FOR_EDITS_EVERY_SECS, stack.functions.builder.rebuild_edited)
        is_noted = False
        while stack.aws.process.alive:
            time.sleep(0.5)
            with contextlib.suppress(OSError):  # An editor may be replacing it.
                if not is_noted and file.read_bytes() != as_started:
                    say(f"{os.path.relpath(file)} has changed. Start `make dev` again to run the new stack.")
                    is_noted = True
        raise StackError(f"the emulator stopped; see {stack.log_file('aws')}")
