"""What the checkout holds, and its debug binaries."""

import functools
import json
import subprocess
from pathlib import Path

from stack.processes import ROOT

STACK_FILE = ROOT / "webhooks.yaml"
OUR_FUNCTIONS = ("forwarder", "relay", "sweeper")
SCHEMA = json.loads((ROOT / "infra/module/webhooks.schema.json").read_text())["properties"]
ENDPOINT_SCHEMA = SCHEMA["endpoints"]["additionalProperties"]["properties"]
ROUTE_SETTINGS = list(ENDPOINT_SCHEMA["routes"]["additionalProperties"]["properties"])
CONSUMER_SCHEMA = SCHEMA["consumers"]["additionalProperties"]["properties"]


def providers() -> list[str]:
    return sorted(path.parents[1].name for path in ROOT.glob("functions/*/src/provider.rs"))


def own_consumers() -> list[str]:
    """The user's functions: all that are neither a provider nor ours."""
    functions = {path.parent.name for path in ROOT.glob("functions/*/Cargo.toml")}
    return sorted(functions - {*providers(), *OUR_FUNCTIONS})


@functools.cache
def target_directory() -> Path:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    return Path(json.loads(subprocess.check_output(command, cwd=ROOT))["target_directory"])


def binary(name: str) -> Path:
    return target_directory() / "debug" / name
