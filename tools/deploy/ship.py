"""Replaces the code of functions that exist, and nothing else about them."""

import tempfile
from pathlib import Path
from typing import Any

from deploy.binaries import architecture_of, cargo_lambda
from deploy.targets import Target
from stack.processes import StackError


def ship(lambdas: Any, targets: list[Target], directory: Path) -> None:
    files = {target: directory.resolve() / target.binary / "bootstrap" for target in targets}
    # All are checked first, so that a refusal leaves the stack on one release.
    for target, file in files.items():
        _check(target, file)
    for target, file in files.items():
        # In an empty workspace: a [*.metadata.lambda.env] table in ours would replace the function's environment.
        with tempfile.TemporaryDirectory() as elsewhere:
            Path(elsewhere, "Cargo.toml").write_text("[workspace]\n")
            options = ["--region", lambdas.meta.region_name, "--retry-attempts", "3", "--binary-path", file]
            cargo_lambda("deploy", *options, target.function_name, cwd=elsewhere, quiet=True)
        # cargo-lambda returns before Lambda has accepted the code.
        lambdas.get_waiter("function_updated_v2").wait(FunctionName=target.function_name)
        print(f"Shipped {target.binary} to {target.function_name}", flush=True)


def _check(target: Target, file: Path) -> None:
    if not file.is_file():
        raise StackError(f"{file} is missing; FROM must be a copy of target/lambda after `make build`")
    # Lambda would take the wrong binary without complaint, and then fail every request.
    if (built_for := architecture_of(file)) != target.architecture:
        raise StackError(
            f"{file} is for {built_for}, but {target.function_name} runs on {target.architecture}; "
            f"build it again with `make build ARCH={target.architecture}`"
        )
