"""What the checkout holds, and its debug binaries."""

import functools
import json
import subprocess
from pathlib import Path

from stack.processes import ROOT


def providers() -> list[str]:
    return sorted(path.parents[1].name for path in ROOT.glob("functions/*/src/provider.rs"))


@functools.cache
def target_directory() -> Path:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    return Path(json.loads(subprocess.check_output(command, cwd=ROOT))["target_directory"])


def binary(name: str) -> Path:
    return target_directory() / "debug" / name
