"""Checks that need no emulator."""

import subprocess
import zipfile

import pytest
from terraform import TOOLS, Terraform, copy_infra

from stack.emulator import local_env
from stack.processes import LOOPBACK, ROOT, free_port


@pytest.mark.parametrize(
    "command", [["tofu", "fmt", "-check", "-diff", "-recursive"], ["tflint", "--recursive"]], ids=["fmt", "tflint"]
)
def test_style(command):
    subprocess.run([TOOLS / "bin" / command[0], *command[1:]], cwd=ROOT / "infra", check=True)


@pytest.mark.parametrize("program", ["tofu", "terraform"])
def test_the_example_is_valid_and_the_modules_own_tests_pass(program, tmp_path):
    infra, env = copy_infra(tmp_path), local_env(f"http://{LOOPBACK}:{free_port()}")
    assert "Warning" not in Terraform(program, infra / "example", env).run("validate").stdout
    assert " 0 failed" in Terraform(program, infra / "module", env).run("test").stdout


def test_the_placeholder_zip_holds_its_source_and_can_run():
    placeholder = ROOT / "infra/module/placeholder"
    with zipfile.ZipFile(placeholder / "bootstrap.zip") as archive:
        assert archive.read("bootstrap") == (placeholder / "bootstrap").read_bytes()
        assert archive.getinfo("bootstrap").external_attr >> 16 & 0o555 == 0o555
