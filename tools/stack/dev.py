"""`make dev`: runs the local stack and shows events as they flow."""

import contextlib
import json
import os
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

from stack import project
from stack.local import LocalStack
from stack.processes import LOOPBACK, StackError

SWEEP_EVERY_SECS = 60
# What `cargo lambda watch` says as it starts and replaces functions.
WATCH_CHATTER = (" INFO ", "ERROR command killed")
SHOWN_FIELDS = ("function", "event_id", "type", "events", "action", "cause", "kept_as", "retry_in_secs", "tally")


def show(line: str) -> None:
    """Prints a function's log line in short. Anything else, such as a compiler error, is printed as it is."""
    try:
        fields = json.loads(line)
        outcome = fields["outcome"]
    except (ValueError, TypeError, KeyError):
        if not line.startswith(WATCH_CHATTER):
            print(line, flush=True)
        return
    if outcome == "swept" and not (fields["tally"]["queued"] or fields["tally"]["stuck"]):
        return
    # JSON's escapes keep a sender's control codes from the terminal.
    details = "  ".join(f"{name}={json.dumps(fields[name])}" for name in SHOWN_FIELDS if name in fields)
    print(f"{time.strftime('%H:%M:%S')}  {fields.get('endpoint', '-'):<10} {outcome:<10} {details}", flush=True)


def sweep_on_schedule(stack: LocalStack) -> None:
    while True:
        time.sleep(SWEEP_EVERY_SECS)
        with contextlib.suppress(OSError):  # The sweeper logs its own failures.
            stack.invoke("sweeper", {})


def run(directory: Path, port: int, aws_port: int, forward_url: str | None) -> None:
    if forward_url and not (
        urlsplit(forward_url).scheme in ("http", "https") and urlsplit(forward_url).hostname in (LOOPBACK, "localhost")
    ):
        raise StackError("FORWARD must be a URL on this machine, such as http://localhost:3000/webhooks")
    with LocalStack(directory, show, port, aws_port, forward_url, reload=True) as stack:
        providers = stack.resources.endpoints
        hookctl = os.path.relpath(project.binary("hookctl"))
        prefix = "" if aws_port == 4566 else f"WEBHOOK_LOCAL_AWS_PORT={aws_port} "
        print("\nEndpoints")
        print("\n".join(f"  {name:<18} {stack.url(name)}" for name in providers))
        print(f"\nAWS emulator  {stack.aws.url}\nSecrets       {os.path.relpath(directory / 'secrets')}/")
        print(f"Consumer      {f'the forwarder, to {forward_url}' if forward_url else 'functions/worker'}")
        example = "bird" if "bird" in providers else next(iter(providers), "<provider>")
        print(f"\nReady. In another terminal, try:\n  {prefix}{hookctl} --local send {example}")
        print("A saved edit is live when its function has started again. Ctrl-C stops everything.\n", flush=True)
        threading.Thread(target=sweep_on_schedule, args=(stack,), daemon=True).start()
        while stack.alive:
            time.sleep(0.5)
        raise StackError(f"part of the stack stopped; its logs are in {directory}")
