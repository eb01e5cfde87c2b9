"""Searching inside events, exporting them, and seeing failures at a glance."""

import gzip
import json
import os
import pty
import subprocess

import pytest

from support.proxy import Proxy, json_answer
from support.signers import standard


def found(rig, *arguments):
    return {event["id"] for event in rig.hookctl_json("events", "list", *arguments)}


@pytest.fixture
def forms(rig):
    """One customer's event in each form that a body can be kept in, and another customer's."""
    customer = {"subject": "cus_1", "email": "zoë@example.com", "amount": 7}
    text = json.dumps(customer).encode()
    bodies = {
        "plain": (text, {}),
        "compressed": (json.dumps(customer | {"filler": "x" * 5000}).encode(), {}),
        "in_s3": (json.dumps(customer | {"filler": "x" * 800_000}).encode(), {}),
        "gzipped": (gzip.compress(text), {"content_encoding": "gzip", "content_type": "application/gzip"}),
        "form": (b"email=zo%C3%AB%40example.com", {"content_type": "application/x-www-form-urlencoded"}),
        "other": (json.dumps({"subject": "cus_2", "email": "other@example.com", "amount": 9}).encode(), {}),
    }
    receiver = rig.receiver("standard")
    for event_id, (body, headers) in bodies.items():
        assert receiver.status(standard(body, event_id).with_headers(**headers)) == 200
    return {event_id: body for event_id, (body, _) in bodies.items()}


def test_a_search_looks_inside_every_form_of_body(rig, forms):
    theirs = forms.keys() - {"other"}
    assert found(rig, "--contains", "zoë@example.com") == theirs
    assert found(rig, "--where", '.body.email == "zoë@example.com"') == theirs
    assert found(rig, "--subject", "cus_1") == {"plain", "compressed", "in_s3"}
    assert found(rig, "--contains", "@example.com", "--where", ".body.amount > 8", "--state", "stored") == {"other"}
    assert found(rig, "--contains", "gzip") == {"gzipped"}
    assert len(found(rig, "--contains", "zoë", "--limit", 2)) == 2
    assert "1 replayed" in rig.hookctl("replay", "standard", "--subject", "cus_2", "--yes").text


def test_a_program_that_fails_on_some_events_says_so(rig):
    good, _ = rig.store({"a": {"b": 1}}, {"a": "text"})
    done = rig.hookctl("events", "list", "--where", ".body.a.b == 1")
    assert good in done.text and "1 events could not be checked" in done.errors and "cannot index" in done.errors


def test_a_large_search_says_first_what_it_may_cost(rig):
    rig.store({})
    assert "may read" not in rig.hookctl("events", "list", "--contains", "a").errors
    proxy = rig.enter_context(Proxy(rig.aws))
    proxy.rules["Query"] = lambda call: (
        json_answer({"Count": 625_000}) if b"COUNT" in call.body else proxy.forward(call)
    )
    errors = rig.hookctl("events", "list", "--contains", "a", AWS_ENDPOINT_URL=proxy.url).errors
    assert errors.startswith("This may read about 10000000 events, for up to $0.66")


def test_export_writes_each_match_whole_and_oldest_first(rig, forms):
    lines = [json.loads(line) for line in rig.hookctl("events", "export", "--contains", "zoë").text.splitlines()]
    assert [(line["id"], rig.body_of(line)) for line in lines] == list(forms.items())[:-1]
    assert not any("body_s3" in line for line in lines)


def test_an_id_is_found_without_its_endpoint(rig):
    for endpoint, event_id in (("one", "shared"), ("two", "shared"), ("two", "only")):
        rig.receiver("standard", endpoint).send(standard(b"{}", event_id))
    assert rig.hookctl_json("events", "show", "only")["endpoint"] == "two"
    assert "one and two each have" in rig.hookctl("events", "show", "shared", status=2).errors
    assert "no endpoint has" in rig.hookctl("events", "body", "nothing", status=2).errors


def test_a_body_is_indented_on_a_terminal_and_exact_in_a_pipe(rig):
    (event_id,) = rig.store(b'{"b":1.10,"a":[]}')
    assert rig.hookctl("events", "body", event_id).stdout == b'{"b":1.10,"a":[]}'
    screen, terminal = pty.openpty()
    subprocess.run(rig.hookctl_command("events", "body", event_id), env=rig.aws.env, stdout=terminal, check=True)
    assert os.read(screen, 65536) == b'{\r\n  "b": 1.10,\r\n  "a": []\r\n}\r\n'
    os.close(screen), os.close(terminal)


def test_failures_show_in_a_row_and_are_grouped_in_status(rig):
    rig.endpoint("standard", consumer="drill")
    failing, *_ = rig.store({"then": "fail"}, {"then": "fail"}, {"then": "panic"}, {})
    rig.trigger(rig.function("examples/drill"), "standard")
    (row,) = [line for line in rig.hookctl("events", "list").text.splitlines() if failing in line]
    state, tries, next_try, error = row.split(maxsplit=7)[4:]
    assert (state, tries, error) == ("failed", "1", "the database is down") and next_try.endswith("Z")

    assert "3 events are failing, 2 of them with: the database is down" in rig.hookctl("status", status=1).text
    failures = rig.hookctl_json("status", status=1)[0]["routes"][0]["failures"]
    assert [failure["count"] for failure in failures] == [2, 1]
