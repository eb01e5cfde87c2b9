"""`hookctl events` and `status`."""

import json
import os
import pty
import subprocess
import time

import pytest

from support.proxy import Proxy, json_answer
from support.signers import OTHER_SECRET, payload, standard


def listed(rig, *arguments):
    return [event["id"] for event in rig.hookctl_json("events", "list", *arguments)]


@pytest.mark.parametrize("command", ["events list", "rejected list", "secrets list"])
def test_an_empty_result_is_an_empty_array_or_a_note(rig, command):
    rig.endpoint("standard", secrets=None)
    assert rig.hookctl_json(*command.split()) == []
    done = rig.hookctl(*command.split())
    assert done.text == "" and done.errors.startswith("No ")


def test_list_merges_pages_shards_and_endpoints_newest_first(rig):
    receivers, ids = (
        [rig.receiver("standard", name) for name in ("one", "two")],
        [f"e{number}" for number in range(120)],
    )
    for number, event_id in enumerate(ids):
        receivers[number % 2].send(standard(payload(event_id, f"kind.{number % 3}"), event_id))
        time.sleep(0.001)
    newest = ids[::-1]

    # Short pages, and batches half done, as DynamoDB gives when it is busy or the items are large.
    proxy = rig.enter_context(Proxy(rig.aws))

    def short_page(call):
        call.body = json.dumps(json.loads(call.body) | {"Limit": 2}).encode()
        return proxy.forward(call)

    def part_of_a_batch(call):
        request = json.loads(call.body)
        wanted = request["RequestItems"][rig.name]
        wanted["Keys"], rest = wanted["Keys"][:7], wanted["Keys"][7:]
        call.body = json.dumps(request).encode()
        reply = json.loads(proxy.forward(call).body)
        return json_answer(reply | {"UnprocessedKeys": {rig.name: {"Keys": rest}} if rest else {}})

    proxy.rules = {"Query": short_page, "BatchGetItem": part_of_a_batch}
    rig.run_relay()
    paged = json.loads(rig.hookctl("events", "list", "--limit", 500, "--json", AWS_ENDPOINT_URL=proxy.url).stdout)
    assert [(event["id"], event["state"]) for event in paged] == [(event_id, "queued") for event_id in newest]

    assert listed(rig) == newest[:50]
    assert listed(rig, "two", "--limit", 3) == newest[:6:2]
    assert listed(rig, "--type", "kind.2") == newest[::3]
    assert listed(rig, "--type", "kind.*", "--since", "2h", "--limit", 500) == newest
    assert listed(rig, "--since", paged[9]["stored_at"], "--until", paged[5]["stored_at"]) == newest[5:10]
    assert listed(rig, "--until", "1h") == listed(rig, "--type", "kind") == []


def test_states_and_history(rig):
    done, failed, dead = rig.store({}, {"then": "fail"}, {"then": "give_up"})
    rig.trigger(rig.function("examples/drill"), "standard")
    (queued,) = rig.store({})
    rig.receiver("standard").send(standard(b"{}", "stored"))
    states = {"done": done, "failed": failed, "dead": dead, "queued": queued, "stored": "stored"}
    assert {state: listed(rig, "--state", state) for state in states} == {state: [id_] for state, id_ in states.items()}

    shown = rig.hookctl_json("events", "show", "standard", failed)
    assert [step["state"] for step in shown["history"]] == ["stored", "queued", "failed"]
    assert (shown["state"], shown["history"][-1]["last_error"]) == ("failed", "the database is down")
    assert "the database is down" in rig.hookctl("events", "show", "standard", failed).text


@pytest.mark.parametrize("body", [b'{\r\n "a": 1}\n\n', b"\xff\x00", b"x" * 900_000], ids=["text", "binary", "large"])
def test_body_and_export_keep_the_bytes(rig, tmp_path, body):
    rig.receiver("standard").send(standard(body, "a").with_headers(content_type="application/octet-stream"))
    assert rig.hookctl("events", "body", "standard", "a").stdout == body
    (tmp_path / "a.http").write_bytes(rig.hookctl("events", "export", "standard", "a").stdout)
    rig.serve("standard", "laptop", OTHER_SECRET)
    assert "stored" in rig.hookctl("send", "--yes", "laptop", tmp_path / "a.http").text
    assert [(message["id"], rig.body_of(message)) for message in rig.queued("laptop")] == [("a", body)]


@pytest.mark.parametrize("command", ["list", "list --json", "show standard a", "body standard a", "export standard a"])
def test_a_senders_text_never_reaches_a_terminal_as_control_codes(rig, command):
    rig.receiver("standard").send(standard(payload("a", "evil\x1b[2J\x9b\u202e\x07") + b"\x1b]0;title\x07", "a"))
    screen, terminal = pty.openpty()
    subprocess.run(rig.hookctl_command("events", *command.split()), env=rig.aws.env, stdout=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen), os.close(terminal)
    assert shown.replace("\r\n", "").isprintable()

    rig.receiver("standard").send(standard(payload("b", "evil\x1b[2J\x9b\u202e\x07"), "b"))
    text = rig.hookctl("events", *command.replace(" a", " b").split()).text
    assert "evil" in text and text.replace("\n", "").isprintable()


def test_status_says_what_to_do(rig):
    rig.store({}, {"then": "give_up"}, endpoint="failing")
    rig.trigger(rig.function("examples/drill"), "failing")
    rig.store({}, {}, endpoint="healthy")
    rig.receiver("standard", "mismatched").send(standard(b"{}", "a", [OTHER_SECRET]))
    for number in range(12):  # More than a page of parameters.
        rig.endpoint("standard", f"new{number}", secrets=None)

    reports = {report["endpoint"]: report for report in rig.hookctl_json("status", status=1)}
    assert len(reports) == 15
    healthy = reports["healthy"]
    assert (healthy["secrets"], healthy["backlog"], healthy["problems"]) == (1, 2, []) and healthy["last_event_at"]
    for name, fix in (("failing", "redrive"), ("mismatched", "explain"), ("new11", "secrets add")):
        assert f"`hookctl {fix} {name}`" in reports[name]["problems"][0]
    assert healthy["url"] in rig.hookctl("status", "healthy").text


def test_status_finds_missing_code_and_stopped_triggers_and_says_a_shared_problem_once(rig):
    for name in ("a", "a-b"):
        rig.endpoint("standard", name, consumer="forwarder")
    for name in ("a", "a-b", "relay", "sweeper", "forwarder"):
        rig.resources.add_function(name, rig.aws.url)
    lambdas = rig.aws.client("lambda")
    for queue, function in (("a-b", "forwarder"), ("a-spill", "relay")):
        lambdas.update_event_source_mapping(UUID=rig.resources.connect_queue(queue, function), Enabled=False)
    description = rig.aws.client("ssm").get_parameter(Name=rig.resources.parameter("stack"))["Parameter"]["Value"]
    code = lambdas.get_function(FunctionName=f"{rig.name}-relay")["Configuration"]["CodeSha256"]
    rig.resources.put_parameter("stack", json.dumps(json.loads(description) | {"placeholder_sha256": code}))

    lines = rig.hookctl("status", status=1).text.splitlines()
    assert [line.partition(". ")[0] for line in lines if line.startswith("!")] == [
        "! a, a-b: a function that it needs has no code yet",
        "! a: the trigger on its spill queue is off",
        "! a, a-b: the forwarder has no secret to sign with",
        "! a-b: the trigger on its queue is off",
    ]


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("events show standard nothing", "hookctl events list standard"),
        ("events list brid", "it has: standard"),
        ("events list --after 12", "the cursor that the page before gave"),
        ("events list --since yesterday", "2h, 3d"),
        ("status --stack other", "check --stack, --region and --profile"),
        ("send standard no.such", "samples: example"),
    ],
)
def test_an_error_names_the_fix(rig, arguments, fix):
    rig.endpoint("standard")
    assert fix in rig.hookctl(*arguments.split(), status=2).errors


def test_a_profile_gives_the_region_and_credentials(rig, tmp_path):
    rig.endpoint("standard")
    settings = "region=us-east-1\naws_access_key_id=test\naws_secret_access_key=test"
    (tmp_path / "config").write_text(f"[profile work]\n{settings}\n")
    env = {
        name: rig.aws.env[name]
        for name in ("AWS_EC2_METADATA_DISABLED", "AWS_SHARED_CREDENTIALS_FILE", "AWS_ENDPOINT_URL")
    }
    env["AWS_CONFIG_FILE"] = str(tmp_path / "config")
    assert subprocess.run(rig.hookctl_command("status", "--profile", "work"), env=env).returncode == 0
    assert b"no AWS region is set" in subprocess.run(rig.hookctl_command("status"), env=env, capture_output=True).stderr


def test_help_has_examples_and_completions_know_the_commands(rig):
    assert "hookctl replay stripe" in rig.hookctl("replay", "--help").text
    assert "redrive" in rig.hookctl("completions", "bash").text


def test_a_cursor_pages_through_one_millisecond_with_no_gap_or_repeat(rig):
    (first,) = rig.store({})
    (item,), ids = rig.items("event"), [f"e{number}" for number in range(40)]
    for number, event_id in enumerate(ids):
        place = {"pk": {"S": f"standard#{event_id}"}, "shard": {"S": f"standard#{number % 3}"}}
        stored_at = {"N": str(int(item["stored_at"]["N"]) - 1 - number // 25)}
        rig.dynamodb.put_item(TableName=rig.name, Item=item | place | {"stored_at": stored_at})
    seen, after = [], []
    while True:
        page = rig.hookctl("events", "list", "--limit", 7, "--json", *after)
        seen += [event["id"] for event in json.loads(page.stdout)]
        if "--after" not in page.errors:
            break
        after = page.errors.split()[-2:]
        rig.store({})
    assert sorted(seen) == sorted([first, *ids])
