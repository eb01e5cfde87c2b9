"""hookctl and the stack file. tests/infra gives Terraform the same files."""

import json
import re
import subprocess

import jsonschema
import pytest
import yaml

from stack import project
from stack.processes import ROOT
from support.checkout import Checkout
from support.rig import need
from support.stack_files import BAD_PROGRAMS, EXAMPLE, MISTAKES, PLAIN, SPELLINGS


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return Checkout(tmp_path_factory.mktemp("checkout"), ["fixture-standard", "fixture-timed"]).root


def hookctl(directory, *arguments, env=None):
    command = [project.binary("hookctl"), *arguments]
    return subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_works_as_people_save_it(root, name):
    (root / "webhooks.yaml").write_bytes(SPELLINGS[name])
    done = hookctl(root / "functions", "config", "--json")
    assert done.returncode == 0, done.stderr
    config = json.loads(done.stdout)
    assert (config["name"], config["retention_days"], config["consumers"]["worker"]["max_tries"]) == ("shop", 35, 20)
    assert {name: (one["function"], one["memory_mb"], one["options"]) for name, one in config["endpoints"].items()} == {
        "live": ("fixture-timed", 512, {"reply_text": "true"}),
        "fixture-standard": ("fixture-standard", 256, {}),
    }


@pytest.mark.parametrize("name", MISTAKES | BAD_PROGRAMS)
def test_a_mistake_is_named(root, name):
    file, words = (MISTAKES | BAD_PROGRAMS)[name]
    (root / "webhooks.yaml").write_bytes(file)
    done = hookctl(root, "config")
    assert done.returncode == 2 and all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("provider", ["discord", "sendgrid"])
def test_nobody_can_sign_as_a_provider_that_keeps_its_key(tmp_path, provider):
    need(provider)
    route = "consumer: forwarder, forward_url: 'https://app.example.com/', sign_as: provider"
    (tmp_path / "webhooks.yaml").write_text(f"endpoints: {{{provider}: {{{route}}}}}")
    assert f"only {provider} has the private key" in hookctl(tmp_path, "config").stderr


def test_commands_use_the_stack_that_the_file_names(rig, root):
    rig.endpoint("standard")
    (root / "webhooks.yaml").write_text(PLAIN.replace("shop", rig.name))
    assert "standard" in hookctl(root, "status", env=rig.aws.env).stdout
    assert (
        "says other" in hookctl(root, "--file", "webhooks.yaml", "--stack", "other", "status", env=rig.aws.env).stderr
    )

    (root / "webhooks.yaml").write_bytes(MISTAKES["of an endpoint"][0])
    assert "forwardUrl is not a setting" in hookctl(root, "status", env=rig.aws.env).stderr
    assert hookctl(root, "--stack", rig.name, "status", env=rig.aws.env).returncode == 0


def test_an_editor_can_use_the_schema():
    schema = json.loads((ROOT / "infra/module/webhooks.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(PLAIN), schema)
    jsonschema.validate(yaml.safe_load(EXAMPLE.replace("APP", "https://app.example.com")), schema)
    with pytest.raises(jsonschema.ValidationError, match="forwardUrl"):
        jsonschema.validate(yaml.safe_load(MISTAKES["of an endpoint"][0]), schema)


def test_the_manual_lists_every_setting_with_its_default():
    rows = re.findall(r"(?m)^\| `(\w+)` \| (.*?) ?\|", (ROOT / "docs/stack-file.md").read_text())
    for schema in (project.SCHEMA, project.ENDPOINT_SCHEMA, project.CONSUMER_SCHEMA):
        for name, setting in schema.items():
            shown = [default for row_name, default in rows if row_name == name]
            assert shown, name
            if isinstance(setting.get("default"), int | str):
                assert f"`{json.dumps(setting['default']).strip(chr(34))}`" in shown, name
