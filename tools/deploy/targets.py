"""Which Lambda functions a stack has, and which binary each one runs."""

import json
from dataclasses import dataclass
from typing import Any

from stack.processes import StackError


@dataclass(frozen=True)
class Target:
    function_name: str
    binary: str
    architecture: str


def binaries_by_function(ssm: Any, stack: str) -> dict[str, str]:
    """Read from the descriptions that Terraform leaves, in the order of shipping."""
    pages = ssm.get_paginator("get_parameters_by_path").paginate(Path=f"/lambda-webhooks/{stack}/endpoints")
    endpoints = {found["Name"].rpartition("/")[2]: json.loads(found["Value"]) for found in pages.search("Parameters")}
    if not endpoints:
        raise StackError(
            f"this account has no stack {stack!r} in {ssm.meta.region_name}; "
            "apply the Terraform first, or check STACK, AWS_REGION and AWS_PROFILE"
        )
    named = {name for one in endpoints.values() for name in [one["consumer"], *one.get("other_consumers", [])]}
    consumers = sorted(named - {"none"})
    # Readers before writers, so that no event is accepted until all that follows can handle it.
    shared = {name: name for name in [*consumers, "relay", "sweeper"]}
    return shared | {name: endpoints[name]["function"] for name in sorted(endpoints)}


def find_targets(ssm: Any, lambdas: Any, stack: str, only_binary: str) -> list[Target]:
    binaries = binaries_by_function(ssm, stack)
    if only_binary and only_binary not in binaries.values():
        used = ", ".join(sorted(set(binaries.values())))
        raise StackError(
            f"the stack {stack!r} runs no function {only_binary!r}, only {used}; "
            "to add one, list it under `endpoints` and apply the Terraform"
        )
    return [
        _describe(lambdas, f"{stack}-{name}", binary)
        for name, binary in binaries.items()
        if only_binary in ("", binary)
    ]


def _describe(lambdas: Any, function_name: str, binary: str) -> Target:
    try:
        configuration = lambdas.get_function(FunctionName=function_name)["Configuration"]
    except lambdas.exceptions.ResourceNotFoundException:
        # cargo-lambda would create it, with a new role and none of its settings.
        raise StackError(f"the Lambda function {function_name} does not exist; apply the Terraform first") from None
    return Target(function_name, binary, configuration["Architectures"][0])
