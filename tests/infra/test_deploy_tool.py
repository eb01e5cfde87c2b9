"""What `make deploy` ships and what it refuses, on functions made by hand."""

import json
import shutil

import pytest

from deploy.binaries import ARCHITECTURES
from stack.processes import ROOT

ENDPOINTS = {
    "clerk": {"function": "acme", "consumer": "billing"},
    "resend": {"function": "acme", "consumer": "none"},
    "other": {"function": "globex", "consumer": "none"},
}
FUNCTIONS = ["billing", "relay", "sweeper", "clerk", "other", "resend"]
ENVIRONMENT = {"Variables": {"WEBHOOK_TABLE": "kept"}}


@pytest.fixture(scope="module")
def role(aws):
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    return aws.client("iam").create_role(RoleName="any", AssumeRolePolicyDocument=policy)["Role"]["Arn"]


@pytest.fixture
def lambdas(aws, role):
    """The Lambda client, with a fresh stack named `webhooks`."""
    for name, description in ENDPOINTS.items():
        parameter = f"/lambda-webhooks/webhooks/endpoints/{name}"
        aws.client("ssm").put_parameter(Name=parameter, Value=json.dumps(description), Type="String", Overwrite=True)
    client = aws.client("lambda")
    code = {"ZipFile": (ROOT / "infra/module/placeholder/bootstrap.zip").read_bytes()}
    for name in FUNCTIONS:
        client.create_function(
            FunctionName=f"webhooks-{name}",
            Runtime="provided.al2023",
            Handler="bootstrap",
            Role=role,
            Code=code,
            Environment=ENVIRONMENT,
        )
    yield client
    for name in digests(client):
        client.delete_function(FunctionName=f"webhooks-{name}")


@pytest.fixture
def built(tmp_path):
    """Any x86-64 program will do, since none of these is run."""
    for binary in ["acme", "globex", "billing", "relay", "sweeper"]:
        (tmp_path / binary).mkdir()
        shutil.copy("/bin/true", tmp_path / binary / "bootstrap")
        set_architecture(tmp_path / binary / "bootstrap", "x86_64")
    return tmp_path


def set_architecture(path, architecture):
    with path.open("r+b") as file:
        file.seek(18)
        file.write(ARCHITECTURES[architecture].elf_machine.to_bytes(2, "little"))


def digests(lambdas):
    functions = lambdas.list_functions()["Functions"]
    return {function["FunctionName"].removeprefix("webhooks-"): function["CodeSha256"] for function in functions}


def test_everything_is_shipped_and_receivers_last(make, lambdas, built):
    before = digests(lambdas)
    done = make("deploy", f"FROM={built}")
    assert [line.rpartition("webhooks-")[2] for line in done.stdout.splitlines()] == FUNCTIONS, done.stderr
    assert not before.items() & digests(lambdas).items()


def test_one_function_goes_to_every_endpoint_that_runs_it_and_no_setting_changes(make, lambdas, built):
    before = digests(lambdas)
    done = make("deploy", "FUNCTION=acme", f"FROM={built}", CARGO_LAMBDA_ENV="{STRAY=1}")
    assert done.returncode == 0, done.stderr
    assert {name for name, _ in digests(lambdas).items() - before.items()} == {"clerk", "resend"}
    assert lambdas.get_function_configuration(FunctionName="webhooks-clerk")["Environment"] == ENVIRONMENT


@pytest.mark.parametrize(
    ("arguments", "spoil", "message"),
    [
        (["STACK=typo"], None, "no stack 'typo' in us-east-1"),
        (["FUNCTION=acne"], None, "runs no function 'acne', only acme, billing, globex, relay, sweeper"),
        ([], lambda lambdas, _: lambdas.delete_function(FunctionName="webhooks-resend"), "webhooks-resend does not"),
        (
            [],
            lambda _, built: set_architecture(built / "globex/bootstrap", "arm64"),
            "is for arm64, but webhooks-other",
        ),
        ([], lambda _, built: (built / "globex/bootstrap").write_text("#!/bin/sh"), "is not a Linux binary"),
        ([], lambda _, built: (built / "globex/bootstrap").unlink(), "globex/bootstrap is missing"),
        (["FROM="], None, "this checkout has no functions/acme"),
    ],
    ids=["stack", "function", "lambda", "architecture", "format", "binary", "source"],
)
def test_a_refusal_names_its_cause_and_changes_nothing(make, lambdas, built, arguments, spoil, message):
    if spoil:
        spoil(lambdas, built)
    before = digests(lambdas)
    done = make("deploy", f"FROM={built}", *arguments)
    assert done.returncode != 0 and message in done.stderr
    assert digests(lambdas) == before


def test_the_region_is_never_guessed(make):
    assert "export AWS_REGION" in make("deploy", AWS_REGION="", AWS_DEFAULT_REGION="").stderr
