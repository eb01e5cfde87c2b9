import gc

import pytest

from stack.emulator import Emulator
from stack.processes import free_port
from support.rig import Rig

# The functions' AWS calls pass through this process, so a full collection waits until none is running.
gc.set_threshold(700, 10, 1 << 30)


@pytest.fixture(scope="module", autouse=True)
def collect_garbage():
    gc.collect()


@pytest.fixture(scope="session")
def aws(tmp_path_factory):
    with Emulator(free_port(), tmp_path_factory.mktemp("aws") / "aws.log") as emulator:
        yield emulator


@pytest.fixture
def rig(aws):
    with Rig(aws) as rig:
        yield rig
