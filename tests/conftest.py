import pytest

from stack.emulator import Emulator
from stack.processes import free_port
from support.rig import Rig


@pytest.fixture(scope="session")
def aws(tmp_path_factory):
    with Emulator(free_port(), tmp_path_factory.mktemp("aws") / "aws.log") as emulator:
        yield emulator


@pytest.fixture
def rig(aws):
    with Rig(aws) as rig:
        yield rig
