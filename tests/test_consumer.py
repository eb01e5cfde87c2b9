"""The consumer library, through its `drill` example."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest

from stack.processes import wait_until
from stack.runtime import FunctionError
from support.rig import ids_of, logged
from support.signers import new_id, standard


def drill(rig, **env):
    return rig.function("examples/drill", **env)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("fail", "the database is down"),
        ("panic", "index out of range"),
        ("hang", "did not finish"),
        ("block", "blocks its thread"),
    ],
)
def test_only_the_message_that_failed_is_retried(rig, fault, error):
    a, b, c = rig.store({}, {"then": fault}, {})
    assert ids_of(rig.trigger(drill(rig, WEBHOOK_HANDLER_TIMEOUT_SECS="1"), "standard")) == [b]
    assert [rig.claim(event_id)["status"] for event_id in (a, b, c)] == ["done", "failed", "done"]
    assert error in rig.claim(b)["last_error"]


def test_a_repeat_is_retried_while_another_worker_runs_and_dropped_once_it_is_done(rig):
    rig.store({"sleep_ms": 1500})
    first, second, records = drill(rig), drill(rig), rig.receive("standard")
    second.invoke({"Records": []})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(first.invoke, {"Records": records})
        logged(first, "drill_began")
        assert len(second.invoke({"Records": records})["batchItemFailures"]) == 1
        assert running.result() == {"batchItemFailures": []}
    assert second.invoke({"Records": records}) == {"batchItemFailures": []}
    assert logged(second, "already_done") and not second.logs("drill_began")


def test_a_dead_workers_event_is_taken_over_when_its_lease_ends(rig):
    (event_id,) = rig.store({})
    dying, records = drill(rig, timeout=2), rig.receive("standard")
    dying.proxy.rules["UpdateItem"] = lambda call: dying.proxy.forward(call) and dying.kill()
    with pytest.raises(FunctionError):
        dying.invoke({"Records": records})
    heir = drill(rig)
    wait_until(lambda: not heir.invoke({"Records": records})["batchItemFailures"], "the lease to end")
    assert (rig.claim(event_id)["status"], rig.claim(event_id)["attempts"]) == ("done", 1)


def test_an_outcome_needs_the_claims_token(rig):
    (event_id,) = rig.store({"sleep_ms": 1000, "then": "give_up"})
    consumer = drill(rig)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rig.trigger, consumer, "standard")
        logged(consumer, "drill_began")
        rig.dynamodb.put_item(TableName=rig.name, Item=rig.items("claim")[0] | {"token": {"S": "another worker"}})
        assert ids_of(running.result()) == [event_id]
    assert (rig.claim(event_id)["status"], rig.depth("standard-dead")) == ("running", 0)


def test_a_batch_has_bounded_concurrency_and_stops_before_its_deadline(rig):
    rig.store(*[{"sleep_ms": 1000}] * 10)
    consumer = drill(rig, timeout=6, WEBHOOK_CONCURRENCY="2", WEBHOOK_HANDLER_TIMEOUT_SECS="2")
    left = rig.trigger(consumer, "standard")
    assert len(logged(consumer, "waiting", len(left))) == len(left) >= 4
    assert len(rig.items("claim")) == len(consumer.logs("handled")) == 10 - len(left)
    running = 0
    for line in consumer.logs():
        running += {"drill_began": 1, "drill_ended": -1}.get(line["outcome"], 0)
        assert running <= 2


def test_an_unreadable_message_fails_alone_and_its_text_is_not_logged(rig):
    rig.store({})
    rig.sqs.send_message(QueueUrl=rig.queue_url("standard"), MessageBody='{"version":"private words"}')
    worker = rig.function("worker")
    assert rig.trigger(worker, "standard") == [] and logged(worker, "handled")
    assert rig.drain("standard-dead") == [{"version": "private words"}]
    assert "private words" not in json.dumps(logged(worker, "dead"))


def test_a_message_of_a_later_release_waits_for_it(rig):
    rig.endpoint("standard")
    rig.sqs.send_message(QueueUrl=rig.queue_url("standard"), MessageBody='{"version":2}')
    worker = rig.function("worker")
    assert len(rig.trigger(worker, "standard")) == 1 and "later release" in logged(worker, "waiting")[0]["cause"]


def test_an_event_that_waited_an_hour_is_processed(rig):
    rig.receiver("standard", WEBHOOK_TOLERANCE_SECS="4000").send(standard(b"{}", "a", age=3600))
    (message,) = rig.queued("standard")
    old = message | {"received_at": "2020-01-01T00:00:00Z"}
    rig.sqs.send_message(QueueUrl=rig.queue_url("standard"), MessageBody=json.dumps(old))
    worker = rig.function("worker")
    assert rig.trigger(worker, "standard") == [] and logged(worker, "handled")


def updates(rig, *changes, **more):
    """Queues an event about one subject for each type and time, and gives their records in that order."""
    receiver, records = rig.receiver("standard"), []
    for kind, at in changes:
        at = f"2026-01-02T10:00:{at:02}Z" if isinstance(at, int) else at
        body = {"type": kind, "subject": "thing_1", "at": at, "ordered": True, **more}
        receiver.send(standard(json.dumps(body).encode(), new_id()))
        rig.run_relay()
        records += rig.receive("standard")
    return records


def applied(rig, records):
    """Runs the records one by one, and gives the types that were the newest."""
    consumer = drill(rig)
    assert [rig.trigger(consumer, "standard", [record]) for record in records] == [[]] * len(records)
    wait_until(lambda: len(consumer.logs("handled") + consumer.logs("superseded")) == len(records), "the outcomes")
    return [line["type"] for line in consumer.logs("drill_began")]


def test_late_and_simultaneous_events_are_all_delivered_and_the_newest_wins(rig):
    records = updates(rig, ("approved", 20), ("in_review", 10), ("flagged", 20))
    assert [json.loads(record["body"])["occurred_at"][-3:] for record in records] == ["20Z", "10Z", "20Z"]
    assert applied(rig, records) == ["approved", "flagged"]
    assert [event["type"] for event in rig.hookctl_json("events", "list", "--state", "superseded")] == ["in_review"]


def test_of_events_with_one_time_a_creation_is_the_oldest_and_a_deletion_the_newest(rig):
    kinds = ["thing.updated", "thing.created", "thing.deleted", "thing.renamed"]
    assert applied(rig, updates(rig, *[(kind, 20) for kind in kinds])) == ["thing.updated", "thing.deleted"]


@pytest.mark.parametrize("ahead", [timedelta(minutes=3), timedelta(days=300_000)], ids=["minutes", "centuries"])
def test_a_time_in_the_future_never_hides_later_events(rig, ahead):
    records = updates(rig, ("early", (datetime.now(timezone.utc) + ahead).isoformat()))
    records += updates(rig, ("later", datetime.now(timezone.utc).isoformat()))
    assert ("occurred_at" in json.loads(records[0]["body"])) == (ahead < timedelta(minutes=5))
    assert applied(rig, records) == ["early", "later"]


def test_a_subject_that_an_earlier_release_pinned_to_the_future_moves_again(rig):
    pinned = {"pk": {"S": "standard#thing_1"}, "sk": {"S": "subject"}, "newest": {"N": str(32_472_144_000 * 10**9)}}
    rig.dynamodb.put_item(TableName=rig.name, Item=pinned)
    assert applied(rig, updates(rig, ("new", 20), ("old", 10))) == ["new"]


def test_a_failed_handler_does_not_advance_its_subject(rig):
    records = updates(rig, ("new", 20), then="fail") + updates(rig, ("old", 10))
    consumer = drill(rig)
    assert [len(rig.trigger(consumer, "standard", [record])) for record in records] == [1, 0]
    assert len(logged(consumer, "drill_began", 2)) == 2


def test_concurrent_workers_apply_a_subject_one_at_a_time_and_never_backwards(rig):
    seconds = random.Random(7).sample(range(12), 12)
    records = updates(rig, *[("any", second) for second in seconds], sleep_ms=60)
    second_of, consumers, lines = dict(zip(ids_of(records), seconds, strict=True)), [drill(rig) for _ in range(4)], []
    for consumer in consumers:
        consumer.output = lines

    def work(consumer, batch):
        while batch:
            batch = rig.trigger(consumer, "standard", batch)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, consumers, [records[start::4] for start in range(4)]))
    steps = [
        (line["outcome"], second_of[line["event_id"]]) for line in consumers[0].logs() if "drill" in line["outcome"]
    ]
    order = [second for _, second in steps[::2]]
    assert steps == [(outcome, second) for second in order for outcome in ("drill_began", "drill_ended")]
    assert order == sorted(order) and order[-1] == 11


def test_a_handler_has_secrets_of_its_own_and_its_traces_name_the_event_and_the_request(rig):
    rig.endpoint("standard", consumer="drill")
    (event_id,) = rig.store({"type": "paid", "secret": "api-key"})
    consumer, records = drill(rig, name="drill"), rig.receive("standard")
    assert rig.trigger(consumer, "standard", records) == records
    assert "`hookctl secrets add drill/api-key`" in logged(consumer, "retrying")[0]["cause"]

    rig.hookctl("secrets", "add", "drill/api-key", stdin=b"two\nlines\r\n")
    assert rig.trigger(consumer, "standard", records) == []
    (handled,), (trace,) = logged(consumer, "handled"), consumer.logs("log")
    assert trace == {
        "outcome": "log",
        "level": "WARN",
        "message": "read api-key",
        "length": len("two\nlines"),
        "step": 1,
        "endpoint": "standard",
        "event_id": event_id,
        "type": "paid",
        "request_id": handled["request_id"],
    }
    assert len({line["request_id"] for line in consumer.logs()}) == 2


def test_the_most_verbose_log_holds_no_body_and_no_secret(rig):
    rig.store({"secret": "api-key", "note": "private words"})
    rig.resources.put_secrets("drill/api-key", "hunter2")
    consumer = drill(rig, name="drill", RUST_LOG="trace")
    assert rig.trigger(consumer, "standard") == [] and logged(consumer, "handled")
    text = "".join(consumer.output)
    assert "not shown by default" in text and "private words" not in text and "hunter2" not in text
