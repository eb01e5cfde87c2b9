"""hookctl changes the stack that was meant, as much as was meant, and says truly how that went."""

import os
import re
import shlex
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import pytest

from stack import project
from stack.processes import ROOT, wait_until
from stack.server import Server
from support.rig import Rig
from support.signers import OTHER_SECRET, b64, standard


def test_made_up_events_go_to_a_deployed_stack_only_after_a_question(rig):
    url = rig.serve("standard").url
    for command in (["send", "standard"], ["send", "standard", "--url", url], ["check", url, "--endpoint", "standard"]):
        errors = rig.hookctl(*command, status=2).errors
        assert f"of the stack {rig.name} in us-east-1" in errors and "--yes" in errors
    assert rig.items("event") == rig.items("rejected") == []
    assert "stored" in rig.hookctl("send", "standard", "--yes").text


@pytest.mark.parametrize(
    "command",
    [
        "send standard",
        "check https://app.invalid/ --endpoint standard",
        "replay standard a",
        "redrive standard",
        "pause standard",
        "resume standard",
        "backfill standard --org example",
        "events erase standard a",
        "rejected recover standard",
        "secrets add standard",
        "secrets generate standard",
        "secrets remove standard 00000000",
    ],
)
def test_every_command_that_changes_a_stack_names_it(rig, command):
    rig.endpoint("standard")
    assert rig.hookctl(*command.split(), status=None).stderr.startswith(
        f"Using the stack {rig.name} in us-east-1.".encode()
    )


@pytest.mark.parametrize("how", ["--stack", "WEBHOOK_STACK", "--file", "--local"])
def test_every_hint_can_be_pasted(aws, tmp_path, how):
    with Rig(aws, "local" if how == "--local" else None) as rig:
        rig.store({"then": "give_up"}, {"then": "fail"}, endpoint="hints")
        rig.trigger(rig.function("examples/drill"), "hints")
        rig.receiver("standard", "hints").send(standard(b"{}", "a", [OTHER_SECRET]))
        (file := tmp_path / "my stack.yaml").write_text(f"name: {rig.name}\nendpoints: {{a: {{}}}}")
        flags = {"--stack": ["--stack", rig.name], "--file": ["--file", file], "--local": ["--local"]}.get(how, [])

        def run(arguments, **env):
            command = [project.binary("hookctl"), *arguments]
            done = subprocess.run(command, cwd=tmp_path, env=aws.env | env, input="", capture_output=True, text=True)
            return done.stdout + done.stderr

        env = {how: rig.name} if how == "WEBHOOK_STACK" else {}
        commands = ["status hints", "status hints --json", "explain hints", "events show hints nothing"]
        hints = set(re.findall(r"`hookctl (.*?)`", "".join(run([*flags, *one.split()], **env) for one in commands)))
        assert len(hints) >= 5
        for hint in hints:
            assert "cannot read the stack" not in run(shlex.split(hint)), hint
        assert "cannot read the stack" in run(["status"]), "with no flag it is another stack"


@pytest.mark.parametrize("flag", ["--stack=prod", "--profile=prod", "--region=eu-west-1"])
def test_local_does_not_go_with_a_deployed_stack(aws, flag):
    done = subprocess.run([project.binary("hookctl"), "--local", flag, "status"], env=aws.env, capture_output=True)
    assert done.returncode == 2 and b"--local does not go with" in done.stderr


def test_dates_and_types_mean_what_a_person_means(rig):
    a, b, c = rig.store({"type": "a.paid"}, {"type": "b.failed"}, {"type": "c.failed"})
    stored_at = [int(item["stored_at"]["N"]) / 1000 for item in rig.items("event")]
    since, until = (datetime.fromtimestamp(pick(stored_at), timezone.utc).date() for pick in (min, max))
    for arguments, expected in [
        (["--since", since, "--until", until], {a, b, c}),
        (["--type", "a.*, b.*"], {a, b}),
        (["--type", "a.*", "--type", "c.failed"], {a, c}),
        (["--type", "*.failed"], {b, c}),
    ]:
        assert {event["id"] for event in rig.hookctl_json("events", "list", *arguments)} == expected
    for arguments, words in [
        (["--since", "1h", "--until", "2h"], "is later than --until"),
        (["--type", "a.{paid,failed}"], "in --type"),
        (["--where", ".a |"], "in --where: expected term at line 1, column 5"),
        (["--contains", ""], "blank"),
    ]:
        assert words in rig.hookctl("events", "list", *arguments, status=2).errors


@pytest.mark.parametrize("picking", [["--type", "invoice.paid"], ["--contains", "invoice.paid"]])
def test_a_resumed_replay_keeps_its_own_filter(rig, picking):
    ids = rig.store(*[{"type": "invoice.paid"}, {"type": "other"}] * 15)
    rig.drain("standard")
    command = rig.hookctl_command("replay", "standard", *picking, "--yes", "--rate", 2)
    with subprocess.Popen(command, env=rig.aws.env, stderr=subprocess.PIPE) as slow:
        wait_until(lambda: rig.depth("standard"), "the replay to start")
        slow.send_signal(signal.SIGINT)
        resume = [
            "replay",
            "standard",
            "--yes",
            "--resume",
            re.search(rb"--resume (\w+)", slow.stderr.read())[1].decode(),
        ]
    rig.hookctl(*resume, picking[0], "other", status=2)
    if picking[0] == "--type":
        rig.hookctl(*resume, "--since", "1d")
    else:
        assert "give the same ones" in rig.hookctl(*resume, status=2).errors
        rig.hookctl(*resume, *picking)
    assert sorted(message["id"] for message in rig.drain("standard")) == sorted(ids[::2])


@pytest.mark.parametrize("closed", ["stdout", "stderr"])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("status", 1),
        ("replay standard nothing", 1),
        ("events show nothing", 2),
        ("events list", 0),
        ("events export", 0),
    ],
)
def test_a_closed_output_does_not_change_the_status(rig, closed, command, status):
    rig.store({})
    rig.endpoint("standard", "unready", secrets=None)
    reader, writer = os.pipe()
    os.close(reader)
    outputs = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, closed: writer}
    assert subprocess.run(rig.hookctl_command(*command.split()), env=rig.aws.env, **outputs).returncode == status
    os.close(writer)


def test_secrets_that_are_added_at_once_are_all_kept(rig):
    rig.endpoint("standard", secrets=None)
    secrets = [f"whsec_{b64(bytes([number]) * 24)}" for number in range(1, 21)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda secret: rig.hookctl("secrets", "add", "standard", stdin=secret.encode()), secrets))
    assert len(rig.hookctl_json("secrets", "list", "standard")) == 20


def test_a_second_interrupt_stops_a_replay_that_hangs(rig):
    reached, released = threading.Event(), threading.Event()
    app = rig.enter_context(Server(lambda call: reached.set() or released.wait() and None))
    rig.callback(released.set)
    (event_id,) = rig.store({})
    command = rig.hookctl_command("replay", "standard", event_id, "--to", app.url)
    with subprocess.Popen(command, env=rig.aws.env, stderr=subprocess.PIPE) as replay:
        assert reached.wait(30)
        replay.send_signal(signal.SIGINT)
        assert any(b"A second Ctrl-C" in line for line in replay.stderr)
        replay.send_signal(signal.SIGINT)
        assert replay.wait(30) == 130


@pytest.mark.parametrize("first_lines", ["POST / HTTP/2", "POST /", "# A refund\r\nPOST / HTTP/1.1"])
def test_a_sample_is_read_however_it_was_saved(rig, tmp_path, first_lines):
    rig.endpoint("standard")
    text, file = f'{first_lines}\nContent-Type: application/json\n\n{{"a":1}}', tmp_path / "sample.txt"
    file.write_text(text)
    assert rig.hookctl("sign", "standard", file, "--http").text.endswith('\n\n{"a":1}')
    assert rig.hookctl("sign", "standard", file, "--http").text.count("POST") == 1
    file.write_bytes(text.replace("\n", "\r").encode())
    assert "CR alone" in rig.hookctl("sign", "standard", file, status=2).errors
    file.write_text(text, "utf-16")
    assert "UTF-16" in rig.hookctl("sign", "standard", file, status=2).errors


def test_a_marked_sample_is_the_default(rig):
    rig.endpoint("stripe")
    assert len(list((ROOT / "events/stripe").iterdir())) > 1
    assert '"payment_intent.succeeded"' in rig.hookctl("sign", "stripe", "--http").text
