"""The consumer library, through its `drill` example, and the worker."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from stack.processes import wait_until
from support.rig import ids_of, logged
from support.runtime import FunctionError
from support.signers import bird, echonova, myaza, new_id


def drill(rig, **env):
    return rig.function("examples/drill", **env)


def claim_of(rig, event_id):
    (claim,) = [item for item in rig.items("claim") if item["pk"]["S"].endswith(f"#{event_id}")]
    return {name: next(iter(value.values())) for name, value in claim.items()}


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
    assert ids_of(rig.trigger(drill(rig, WEBHOOK_HANDLER_TIMEOUT_SECS="1"), "bird")) == [b]
    assert [claim_of(rig, event_id)["status"] for event_id in (a, b, c)] == ["done", "failed", "done"]
    assert error in claim_of(rig, b)["last_error"]


@pytest.mark.parametrize("fault", ["fail", "panic"])
def test_a_message_that_keeps_failing_is_dead_lettered(rig, fault):
    rig.endpoint("bird", receives=3)
    _, b, _ = rig.store({}, {"then": fault}, {})
    consumer = drill(rig, WEBHOOK_RETRY_BASE_SECS="0")
    assert [ids_of(rig.trigger(consumer, "bird")) for _ in range(4)] == [[b], [b], [b], []]
    assert [message["id"] for message in rig.drain("bird-dead")] == [b]
    assert (len(logged(consumer, "handled", 2)), claim_of(rig, b)["attempts"]) == (2, "3")
    assert all(line.startswith("{") for line in consumer.output), "a panic is one log line too"


@pytest.mark.parametrize(("last", "setting"), [(20, {}), (3, {"WEBHOOK_MAX_TRIES": "3"})])
def test_the_last_try_dead_letters_the_event_at_once(rig, last, setting):
    (event_id,) = rig.store({"then": "fail"})
    consumer, (record,) = drill(rig, **setting), rig.receive("bird")
    for receives, status, retried, dead_letters in ((last - 1, "failed", 1, 0), (last, "dead", 0, 1)):
        failed = rig.trigger(consumer, "bird", [record | {"attributes": {"ApproximateReceiveCount": str(receives)}}])
        assert (claim_of(rig, event_id)["status"], len(failed), rig.depth("bird-dead")) == (
            status,
            retried,
            dead_letters,
        )
    assert claim_of(rig, event_id)["last_error"] == "the database is down"


def test_retries_back_off_with_jitter(rig):
    rig.store({"then": "fail"})
    consumer, (record,), delays = drill(rig), rig.receive("bird"), []
    consumer.proxy.rules["ChangeMessageVisibility"] = lambda call: (
        delays.append(json.loads(call.body)["VisibilityTimeout"]) or consumer.proxy.forward(call)
    )
    for receives in (1, 5, 15, 15, 15, 15):
        rig.trigger(consumer, "bird", [record | {"attributes": {"ApproximateReceiveCount": str(receives)}}])
    assert 8 <= delays[0] <= 10 and 120 <= delays[1] <= 160
    assert all(10_800 <= delay <= 14_400 for delay in delays[2:]) and len(set(delays[2:])) > 1


def test_never_retry_goes_straight_to_the_dead_letter_queue(rig):
    (event_id,) = rig.store({"then": "give_up"})
    consumer, records = drill(rig), rig.receive("bird")
    consumer.proxy.fail("SendMessage")
    assert rig.trigger(consumer, "bird", records) == records
    consumer.proxy.rules.clear()
    assert rig.trigger(consumer, "bird", records) == []
    assert [message["id"] for message in rig.drain("bird-dead")] == [event_id]
    assert (claim_of(rig, event_id)["status"], claim_of(rig, event_id)["last_error"]) == ("dead", "no such customer")


def test_a_repeat_is_retried_while_another_worker_runs_and_dropped_once_it_is_done(rig):
    rig.store({"sleep_ms": 1500})
    first, second, records = drill(rig), drill(rig), rig.receive("bird")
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
    dying, records = drill(rig, timeout=2), rig.receive("bird")
    dying.proxy.rules["UpdateItem"] = lambda call: dying.proxy.forward(call) and dying.kill()
    with pytest.raises(FunctionError):
        dying.invoke({"Records": records})
    heir = drill(rig)
    wait_until(lambda: not heir.invoke({"Records": records})["batchItemFailures"], "the lease to end")
    assert (claim_of(rig, event_id)["status"], claim_of(rig, event_id)["attempts"]) == ("done", "2")


def test_an_outcome_needs_the_claims_token(rig):
    (event_id,) = rig.store({"sleep_ms": 1000})
    consumer = drill(rig)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rig.trigger, consumer, "bird")
        logged(consumer, "drill_began")
        rig.dynamodb.put_item(TableName=rig.name, Item=rig.items("claim")[0] | {"token": {"S": "another worker"}})
        assert ids_of(running.result()) == [event_id]
    assert claim_of(rig, event_id)["status"] == "running"


def test_a_batch_has_bounded_concurrency_and_stops_before_its_deadline(rig):
    rig.store(*[{"sleep_ms": 1000}] * 10)
    consumer = drill(rig, timeout=6, WEBHOOK_CONCURRENCY="2", WEBHOOK_HANDLER_TIMEOUT_SECS="2")
    left = rig.trigger(consumer, "bird")
    assert len(logged(consumer, "retrying", len(left))) == len(left) >= 4
    assert len(rig.items("claim")) == len(consumer.logs("handled")) == 10 - len(left)
    running = 0
    for line in consumer.logs():
        running += {"drill_began": 1, "drill_ended": -1}.get(line["outcome"], 0)
        assert running <= 2


def test_an_unreadable_message_fails_alone_and_its_text_is_not_logged(rig):
    rig.store({})
    rig.sqs.send_message(QueueUrl=rig.queue_url("bird"), MessageBody='{"version":"private words"}')
    worker = rig.function("worker")
    assert [record["body"] for record in rig.trigger(worker, "bird")] == ['{"version":"private words"}']
    assert "private words" not in json.dumps(logged(worker, "retrying"))


def test_an_event_that_waited_an_hour_is_processed(rig):
    rig.receiver("bird", WEBHOOK_TOLERANCE_SECS="4000").send(bird(b"{}", "a", age=3600))
    (message,) = rig.queued("bird")
    old = message | {"received_at": "2020-01-01T00:00:00Z"}
    rig.sqs.send_message(QueueUrl=rig.queue_url("bird"), MessageBody=json.dumps(old))
    worker = rig.function("worker")
    assert rig.trigger(worker, "bird") == [] and logged(worker, "handled")


def status_updates(rig, *updates, **more):
    """Queues a Myaza update for each (status, second), and gives their records in that order."""
    receiver, records = rig.receiver("myaza"), []
    for status, second in updates:
        body = {"event": "verification.status_updated", "verificationId": "ver_1", "status": status, **more}
        receiver.send(myaza(json.dumps(body | {"changedAt": f"2027-01-02T10:00:{second:02}Z"}).encode(), new_id()))
        rig.run_relay()
        records += rig.receive("myaza")
    return records


def test_late_and_simultaneous_events_are_all_delivered_and_the_newest_wins(rig):
    records = status_updates(rig, ("approved", 20), ("in_review", 10), ("flagged", 20))
    assert [json.loads(record["body"])["occurred_at"][-3:] for record in records] == ["20Z", "10Z", "20Z"]
    worker = rig.function("worker")
    assert [rig.trigger(worker, "myaza", [record]) for record in records] == [[], [], []]
    assert [line["action"].split()[-1] for line in logged(worker, "effect", 2)] == ["approved", "flagged"]
    assert len(logged(worker, "superseded")) == 1


def test_a_failed_handler_does_not_advance_its_subject(rig):
    records = status_updates(rig, ("new", 20), ordered=True, then="fail") + status_updates(
        rig, ("old", 10), ordered=True
    )
    consumer = drill(rig)
    assert [len(rig.trigger(consumer, "myaza", [record])) for record in records] == [1, 0]
    assert len(logged(consumer, "drill_began", 2)) == 2


def test_concurrent_workers_apply_a_subject_one_at_a_time_and_never_backwards(rig):
    seconds = random.Random(7).sample(range(12), 12)
    records = status_updates(rig, *[("any", second) for second in seconds], ordered=True, sleep_ms=60)
    second_of, consumers, lines = dict(zip(ids_of(records), seconds, strict=True)), [drill(rig) for _ in range(4)], []
    for consumer in consumers:
        consumer.output = lines

    def work(consumer, batch):
        while batch:
            batch = rig.trigger(consumer, "myaza", batch)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, consumers, [records[start::4] for start in range(4)]))
    steps = [
        (line["outcome"], second_of[line["event_id"]]) for line in consumers[0].logs() if "drill" in line["outcome"]
    ]
    applied = [second for _, second in steps[::2]]
    assert steps == [(outcome, second) for second in applied for outcome in ("drill_began", "drill_ended")]
    assert applied == sorted(applied) and applied[-1] == 11


@pytest.mark.parametrize(("used", "outcome"), [(5000, "effect"), (10, "dead")])
def test_the_worker_checks_echonovas_unsigned_type_against_the_body(rig, used, outcome):
    body = json.dumps({"apiKeyId": "key_1", "creditsUsed": used, "creditLimit": 5000}).encode()
    rig.receiver("echonova").send(echonova(body, "a").with_headers(x_webhook_event="spending.exhausted"))
    rig.run_relay()
    worker = rig.function("worker")
    assert rig.trigger(worker, "echonova") == []
    assert logged(worker, outcome) and bool(worker.logs("effect")) == (outcome == "effect")
