"""`make build` and `make deploy`. They use the shell's own AWS credentials."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import boto3
import yaml
from botocore.exceptions import BotoCoreError, ClientError

from deploy.binaries import ARCHITECTURES, build
from deploy.ship import ship
from deploy.targets import find_targets
from stack import project
from stack.processes import ROOT, StackError


def name_in(file: Path) -> str:
    """Terraform has checked the file, since it made the stack from it."""
    try:
        return str(yaml.safe_load(file.read_bytes()).get("name") or project.SCHEMA["name"]["default"])
    except (OSError, yaml.YAMLError, AttributeError):
        raise StackError(f"cannot read the stack's name from {file}; see `hookctl config`, or pass STACK=") from None


def check_programs(file: Path) -> None:
    """Only hookctl can compile a glob or a jq program. A file that has none is spared building it."""
    if not file.is_file() or not re.search(rb"(?m)^[^#]*\b(types|filter|transform):", file.read_bytes()):
        return
    hookctl = shlex.split(os.environ.get("HOOKCTL") or "cargo run --quiet --package hookctl --")
    command = [*hookctl, "--file", str(file.resolve()), "config"]
    if subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL).returncode:
        raise StackError(f"{file} did not pass `hookctl config`, so nothing was deployed")


def run(options: argparse.Namespace) -> None:
    check_programs(options.file)
    # Terraform and hookctl read AWS_REGION first; boto3 alone would not.
    session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
    if not session.region_name:
        raise StackError("no AWS region is set; export AWS_REGION, with the region that you applied the Terraform in")
    lambdas = session.client("lambda")
    targets = find_targets(session.client("ssm"), lambdas, options.stack or name_in(options.file), options.function)
    if options.prebuilt:
        directory = Path(options.prebuilt)
    else:
        directory = build((target.binary for target in targets), options.architecture or targets[0].architecture)
    if options.command == "deploy":
        ship(lambdas, targets, directory)
    else:
        print(f"Built into {directory}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make", description=__doc__)
    parser.add_argument("command", choices=["build", "deploy"])
    parser.add_argument("--file", type=Path, default=project.STACK_FILE)
    parser.add_argument("--stack", default="", help="default: the name in the stack file")
    parser.add_argument("--function", default="", help="only this directory of functions/")
    parser.add_argument("--architecture", default="", choices=["", *ARCHITECTURES], help="default: the stack's")
    parser.add_argument("--from", dest="prebuilt", default="", help="ship these binaries, and build nothing")
    try:
        run(parser.parse_args())
    except (StackError, BotoCoreError, ClientError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
