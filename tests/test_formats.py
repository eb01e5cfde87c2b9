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


def by_id(messages):
    return {message["id"]: message for message in messages}


@pytest.mark.parametrize("reader", ["relay", "sweeper"])
def test_saved_items_become_the_saved_messages(rig, saved, reader):
    restore(rig, [item | {"stored_at": {"N": "1"}} for item in saved["items"]])
    rig.run_relay() if reader == "relay" else rig.sweeper().invoke({})
    assert by_id(rig.drain("myaza")) == by_id(saved["messages"])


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
    assert rig.queued("echonova") == [event["message"] for event in saved["spill"]["events"]]
