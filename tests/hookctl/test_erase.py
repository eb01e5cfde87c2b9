"""`hookctl events erase`."""

import contextlib
import json
import zlib

import pytest

from stack.server import Answer, Server
from support.proxy import FAILURE, Proxy, error, operation_of
from support.rig import logged
from support.signers import OTHER_SECRET, SECRET, batch, batch_item, noid, standard

TEXT = "ada@example.com"
LARGE = "x" * 800_000


def everything(rig):
    """All the bytes in the table and the bucket, decompressed."""

    def unpacked(value):
        if isinstance(value, dict | list):
            return b"\n".join(map(unpacked, value.values() if isinstance(value, dict) else value))
        value = value if isinstance(value, bytes) else str(value).encode()
        with contextlib.suppress(zlib.error):
            return zlib.decompress(value)
        return value

    s3, bucket = rig.aws.client("s3"), rig.resources.bucket
    keys = [found["Key"] for found in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]
    return unpacked([rig.items(), keys, [s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys]])


def body(**fields):
    return json.dumps({"type": "paid", "email": TEXT} | fields).encode()


def run_everything(rig, consumers):
    """Gives every function its turn, until the queues are empty."""
    for endpoint in rig.resources.endpoints:
        rig.trigger(rig.relay, f"{endpoint}-spill")
    rig.run_relay()
    rig.sweeper().invoke({})
    for queue, consumer in consumers.items():
        while records := rig.receive(queue):
            rig.trigger(consumer, queue, records)


def test_no_trace_is_left_even_after_a_resend_a_replay_a_redrive_and_a_sweep(rig):
    app = rig.enter_context(Server(lambda call: Answer(410, call.body[:200])))
    rig.resources.put_secrets("forwarder", SECRET)
    routes = {
        "app": {"consumer": "forwarder", "forward_url": app.url},
        "default": {"consumer": "drill"},
        "picky": {"consumer": "drill", "filter": ".body.email.domain"},
    }
    rig.endpoint("standard", routes=routes)
    receivers = {name: rig.receiver(name) for name in ("standard", "noid", "batch")}
    drill = rig.function("examples/drill")
    consumers = {"standard_app": rig.function("forwarder"), "standard": drill, "noid": drill, "batch": drill}
    items = [batch_item(number, note=TEXT if number == 3 else "innocent", filler="x" * 100_000) for number in range(12)]
    requests = [
        ("standard", standard(body(subject=TEXT, at="2026-01-02T10:00:00Z", ordered=True), "plain")),
        ("standard", standard(body(filler="x" * 5000), "compressed")),
        ("standard", standard(body(filler=LARGE), "in_s3")),
        ("standard", standard(body(filler=LARGE) + b"  ", "in_s3")),
        ("standard", standard(body(filler=LARGE, other=1), "in_s3")),
        ("standard", standard(body(filler=LARGE, type="innocent", email=None), "in_s3")),
        ("standard", standard(body(email=None), "by_variant")),
        ("standard", standard(body(), "by_variant")),
        ("noid", noid(body(filler=LARGE))),
        ("noid", noid(body(filler=LARGE))),
        ("batch", batch(items)),
    ]

    def send_all():
        for endpoint, request in requests:
            assert receivers[endpoint].status(request) == 200
        run_everything(rig, consumers)

    send_all()
    for text in (body(), b"innocent"):
        assert receivers["standard"].status(standard(text, "forged", [OTHER_SECRET])) == 401
    rig.hookctl("replay", "standard", "--contains", TEXT, "--yes", status=1)
    run_everything(rig, consumers)
    rig.hookctl("replay", "standard", "plain", "--route", "default")
    assert everything(rig).count(TEXT.encode()) > 20

    erase = ["events", "erase", "--contains", TEXT]
    assert rig.hookctl(*erase, "--dry-run").text == "7 events and rejected requests (1 of those) to erase.\n"
    assert "--yes" in rig.hookctl(*erase, status=2).errors
    report = rig.hookctl(*erase, "--yes").text
    assert all(
        words in report for words in ("7 erased", "dead letters of standard_app", "queue of standard,", "backups")
    )
    assert TEXT.encode() not in everything(rig)

    runs, posts = len(drill.logs("drill_began")), len(consumers["standard_app"].logs())
    send_all()
    assert logged(drill, "erased")[0]["event_id"] == "plain"
    assert "0 replayed" in rig.hookctl("replay", "standard", "--state", "erased", "--yes").text
    rig.hookctl("redrive", "standard", "--yes", "--route", "picky")
    rig.hookctl("redrive", "standard", "--yes", "--unfinished", "--until", "0s", "--state", "erased")
    rig.dynamodb.delete_item(TableName=rig.name, Key={"pk": {"S": "standard#plain"}, "sk": {"S": "queued"}})
    assert rig.sweeper(WEBHOOK_SWEEP_AGAIN_SECS="0").invoke({})["queued"] == 0
    run_everything(rig, consumers)
    assert (len(drill.logs("drill_began")), len(consumers["standard_app"].logs())) == (runs, posts)
    assert "1 redriven" in rig.hookctl("redrive", "standard", "--yes").text
    run_everything(rig, consumers)
    assert TEXT.encode() not in everything(rig) and rig.depth("standard_picky-dead") == 0

    assert rig.hookctl(*erase, "--yes").text == "0 events to erase.\n"
    assert len(rig.hookctl("events", "export", "--contains", "innocent").text.splitlines()) == 12
    assert len(rig.hookctl_json("rejected", "list")) == 1


def test_one_id_takes_its_rejected_copy_and_leaves_a_tombstone(rig):
    receiver = rig.receiver("standard")
    receiver.send(standard(body(), "evt_1", [OTHER_SECRET]))
    receiver.send(standard(body(), "evt_1"))
    records = rig.stream_records()
    rig.hookctl("events", "erase", "standard", "evt_1", "--yes")
    assert TEXT.encode() not in everything(rig)

    # The relay may hold the event already.
    rig.relay.invoke({"Records": records})
    worker = rig.function("worker")
    assert rig.trigger(worker, "standard") == [] and logged(worker, "erased")
    shown = rig.hookctl_json("events", "show", "evt_1")
    assert (shown["state"], shown["type"], shown["headers"]) == ("erased", "paid", {}) and shown["erased_at"]
    assert "was erased" in rig.hookctl("events", "body", "evt_1", status=2).errors
    assert receiver.send(standard(body(more=1), "evt_1"))[1] == '{"status":"duplicate"}'
    assert receiver.send(standard(b'{"type":"other"}', "evt_1"))[1] == '{"status":"stored"}'
    assert "give a filter" in rig.hookctl("events", "erase", "standard", "--yes", status=2).errors


@pytest.mark.parametrize("writes", range(9))
def test_it_can_be_stopped_after_any_write_and_run_again(rig, writes):
    receiver = rig.receiver("standard")
    for fields in ({"filler": LARGE}, {"filler": LARGE, "variant": 1}):
        receiver.send(standard(body(subject=TEXT, at="2026-01-02T10:00:00Z", ordered=True, **fields), "a"))
    rig.run_relay()
    rig.trigger(rig.function("examples/drill"), "standard")
    proxy, made = rig.enter_context(Proxy(rig.aws)), []

    def write(call):
        made.append(operation_of(call))
        return proxy.forward(call) if len(made) <= writes else error(call, *FAILURE)

    proxy.rules = dict.fromkeys(["PutItem", "DeleteItem", "DeleteObject"], write)
    erase = ["events", "erase", "--contains", TEXT, "--yes"]
    assert "again" in rig.hookctl(*erase, status=1, AWS_ENDPOINT_URL=proxy.url, AWS_MAX_ATTEMPTS="1").errors
    assert "1 erased" in rig.hookctl(*erase).text
    assert TEXT.encode() not in everything(rig) and rig.items("erasing") == []


@pytest.mark.parametrize("is_sent", [True, False])
def test_a_batch_that_waits_in_s3_is_stored_before_it_is_emptied(rig, is_sent):
    rig.store({"email": TEXT})
    items = [batch_item(number, note=TEXT if number == 3 else "", filler="x" * 100_000) for number in range(12)]
    rig.receiver("batch").send(batch(items))
    erase = ["events", "erase", "--contains", TEXT, "--yes"]
    if is_sent:
        assert "Run this again" in rig.hookctl(*erase, status=1).errors
        assert rig.trigger(rig.relay, "batch-spill") == []
    else:
        rig.drain("batch-spill")
        assert "Run this again" in rig.hookctl("events", "erase", "batch", *erase[2:], status=1).errors
    assert "2 erased" in rig.hookctl(*erase).text
    assert len(rig.hookctl_json("events", "list", "batch")) == 12 and TEXT.encode() not in everything(rig)


def test_it_spares_a_spilled_event_that_shares_the_id_and_a_request_that_shares_a_short_one(rig):
    receiver, other = rig.receiver("standard"), json.dumps({"type": "other", "filler": LARGE}).encode()
    receiver.send(standard(body(), "7"))
    receiver.send(standard(b'{"a": "another customer"}', "7", [OTHER_SECRET]))
    receiver.proxy.fail("PutItem")
    assert receiver.status(standard(other, "7")) == 200
    rig.hookctl("events", "erase", "standard", "7", "--yes", status=1)
    assert rig.trigger(rig.relay, "standard-spill") == []
    rig.hookctl("events", "erase", "standard", "7", "--yes")
    assert rig.hookctl("events", "body", "7~other").stdout == other
    assert len(rig.items("rejected")) == 1 and rig.items("erasing") == []
