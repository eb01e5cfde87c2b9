"""What each format version stored still opens whole. Never change a file under formats/: add a version."""

import base64
import json

import pytest

from stack.processes import ROOT
from support.rig import Rig, logged

LARGE_BODY = b"x" * 700_001


@pytest.fixture(params=sorted((ROOT / "tests/formats").iterdir()), ids=lambda path: path.name)
def saved(request):
    return {path.stem: json.loads(path.read_text("utf-8")) for path in request.param.glob("*.json")}


@pytest.fixture
def rig(aws, saved):
    with Rig(aws, "saved") as rig:
        for endpoint in ("myaza", "echonova"):
            rig.resources.add_endpoint(endpoint, endpoint, "")
        for place in (message["body_s3"] for message in saved["messages"] if "body_s3" in message):
            aws.client("s3").put_object(Bucket=place["bucket"], Key=place["key"], Body=LARGE_BODY)
        yield rig


def restore(rig, items):
    for item in items:
        values = {name: {"B": base64.b64decode(value["B"])} if "B" in value else value for name, value in item.items()}
        rig.dynamodb.put_item(TableName=rig.name, Item=values | {"expires_at": {"N": "9999999999"}})


def as_released(messages):
    """Without the fields that a reader of the first release does not know."""
    assert all(message.pop("route") == "default" and message.pop("secret") for message in messages)
    return messages


def by_id(messages):
    return {message["id"]: message for message in messages}


@pytest.mark.parametrize("reader", ["relay", "sweeper"])
def test_saved_items_become_the_saved_messages(rig, saved, reader):
    restore(rig, [item | {"stored_at": {"N": "1"}} for item in saved["items"]])
    rig.run_relay() if reader == "relay" else rig.sweeper().invoke({})
    assert by_id(as_released(rig.drain("myaza"))) == by_id(saved["messages"])


def test_saved_messages_are_handled_unless_a_saved_outcome_says_done(rig, saved):
    restore(rig, saved["outcomes"])
    for message in saved["messages"]:
        rig.sqs.send_message(QueueUrl=rig.queue_url("myaza"), MessageBody=json.dumps(message))
    worker = rig.function("worker")
    assert rig.trigger(worker, "myaza") == []
    assert {line["event_id"] for line in logged(worker, "handled", 3)} == {"evt_compressed", "evt_binary", "evt_large"}
    assert logged(worker, "already_done")[0]["event_id"] == "evt_plain"


def test_a_saved_spill_message_is_stored(rig, saved):
    rig.sqs.send_message(QueueUrl=rig.queue_url("echonova-spill"), MessageBody=json.dumps(saved["spill"]))
    assert rig.trigger(rig.relay, "echonova-spill") == []
    assert as_released(rig.queued("echonova")) == [event["message"] for event in saved["spill"]["events"]]


@pytest.mark.parametrize("status", ["running", "failed", "dead"])
@pytest.mark.parametrize("moved_by", ["hookctl", "the console"])
def test_a_saved_dead_letter_runs_again_whatever_its_saved_claim_says(rig, saved, status, moved_by):
    (claim,) = [item for item in saved["outcomes"] if item["sk"]["S"] == "claim" and "evt_plain" in item["pk"]["S"]]
    restore(rig, [*saved["items"], claim | {"status": {"S": status}, "attempts": {"N": "20"}}])
    queue = "myaza-dead" if moved_by == "hookctl" else "myaza"
    rig.sqs.send_message(QueueUrl=rig.queue_url(queue), MessageBody=json.dumps(by_id(saved["messages"])["evt_plain"]))
    assert rig.hookctl_json("events", "show", "myaza", "evt_plain")["state"] == status
    rig.hookctl("redrive", "myaza", "--yes")
    worker = rig.function("worker")
    assert rig.trigger(worker, "myaza") == [] and logged(worker, "handled")
    assert rig.claim("evt_plain", "myaza")["status"] == "done"
