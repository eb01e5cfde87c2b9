"""Whatever is acknowledged reaches the consumer byte for byte."""

import hashlib
import json
import random

import jsonschema
import pytest

from stack.processes import ROOT
from support.rig import logged
from support.signers import b64, payload, standard, timed

SCHEMA = json.loads((ROOT / "docs/message.schema.json").read_text())
PRETTY = '{\n  "type": "a",\n  "url": "https:\\/\\/example.com?a=1\\u0026b=2",\n  "mood": "🦀"\n}\r\n'.encode()


def noise(size):
    return b64(random.Random(size).randbytes(size))[:size].encode()


BODIES = {
    "pretty JSON with escapes, an emoji and a final CRLF": (PRETTY, "body"),
    "characters that SQS refuses": ('{"a":"\uffff\ufffe\x7f"}'.encode(), "body"),
    "empty": (b"", "body"),
    "not JSON": (b"<event/>\x00", "body"),
    "not UTF-8": (b"\xff\xfe\x00caf\xe9", "body_base64"),
    "333 KB": (noise(333_000), "body"),
    "410 KB": (noise(410_000), "body"),
    "410 KB that does not compress": (random.Random(1).randbytes(410_000), "body_s3"),
    "the largest inline body": (b"\xff" * 700_000, "body_base64"),
    "over 1 MiB only once escaped": (b'"' * 600_000, "body_base64"),
    "1 MiB + 1": (b"x" * (2**20 + 1), "body_s3"),
    "4 MB": (noise(4_000_000), "body_s3"),
}


@pytest.mark.parametrize("route", ["table", "spill"])
@pytest.mark.parametrize("name", BODIES)
def test_the_consumer_gets_the_same_bytes(rig, name, route):
    body, form = BODIES[name]
    receiver, worker = rig.receiver("standard"), rig.function("worker")
    if route == "spill":
        receiver.proxy.fail("PutItem")
    content_type = "application/json" if form == "body" else "application/octet-stream"
    assert receiver.status(standard(body, "a").with_headers(content_type=content_type)) == 200
    assert rig.trigger(rig.relay, "standard-spill") == []
    rig.run_relay()

    records = rig.receive("standard")
    (message,) = [json.loads(record["body"]) for record in records]
    jsonschema.validate(message, SCHEMA)
    assert form in message and rig.body_of(message) == body
    assert rig.trigger(worker, "standard", records) == []
    assert logged(worker, "handled")[0]["body_sha256"] == hashlib.sha256(body).hexdigest()[:16]


def test_a_reserialised_copy_gets_401(rig):
    assert (
        rig.receiver("standard").status(standard(PRETTY, "a").changed(body=json.dumps(json.loads(PRETTY)).encode()))
        == 401
    )


def test_a_resend_with_another_large_body_does_not_replace_the_first(rig):
    receiver, first = rig.receiver("standard"), noise(800_000)
    assert ["duplicate" in receiver.send(standard(body, "a"))[1] for body in (first, first[::-1])] == [False, True]
    assert list(map(rig.body_of, rig.queued("standard"))) == [first]


def test_a_body_that_was_changed_in_s3_is_not_handled(rig):
    rig.store(noise(800_000))
    (record,) = rig.receive("standard")
    address = json.loads(record["body"])["body_s3"]
    rig.aws.client("s3").put_object(Bucket=address["bucket"], Key=address["key"], Body=b"other")
    worker = rig.function("worker")
    assert rig.trigger(worker, "standard", [record]) == [record]
    assert "SHA-256" in logged(worker, "retrying")[0]["cause"]


def test_unknown_types_and_odd_ids_are_queued(rig):
    receiver, long = rig.receiver("timed"), "x" * 3000
    for event_id in (long + "a", long + "b", "a#b/../c", "\uffff", None):
        body = payload(event_id, "new.\uffff" + long, status="never seen before")
        assert "stored" in receiver.send(timed(body, ""))[1]
    messages = rig.queued("timed")
    assert len({message["id"] for message in messages}) == 5
    for message in messages:
        jsonschema.validate(message, SCHEMA)


def test_a_message_keeps_useful_headers_and_no_signature_or_credential(rig):
    delivery = timed(payload("a"), "a").with_headers(authorization="Basic c2VjcmV0")
    rig.receiver("timed").send(delivery.changed(query="token=secret"))
    (message,) = rig.queued("timed")
    assert message["headers"].keys() == {"content-type", "x-timed-event-id", "x-timed-delivery"}
    assert len(message.pop("secret")) == 8, "a fingerprint"
    assert "secret" not in json.dumps(message)
