import subprocess

import pytest

from stack.emulator import Emulator
from stack.processes import ROOT, free_port


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    """An emulator that enforces IAM."""
    with Emulator(free_port(), tmp_path_factory.mktemp("aws") / "emulator.log", {"AUTH": "true"}) as emulator:
        yield emulator


@pytest.fixture(scope="module")
def make(aws):
    """Runs make as a user would, in a shell whose AWS is the emulator."""

    def run(*arguments, **env):
        command = ["make", "--no-print-directory", *arguments]
        return subprocess.run(command, cwd=ROOT, env=aws.env | env, capture_output=True, text=True)

    return run
