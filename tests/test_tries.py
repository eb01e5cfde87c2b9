"""Only a run of the handler is a try, and a delivery ends once: done, or as one dead letter."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stack.processes import wait_until
from stack.runtime import FunctionError
from support.proxy import FAILURE, error
from support.rig import ids_of, logged

DAY_MS = 24 * 3600 * 1000


def drill(rig, **env):
    return rig.function("examples/drill", **env)


def aged(records, days, receives=1):
    attributes = {
        "SentTimestamp": str(int(time.time() * 1000 - days * DAY_MS)),
        "ApproximateReceiveCount": str(receives),
    }
    return [record | {"attributes": attributes} for record in records]


def fail_updates(consumer, is_chosen):
    def update(call):
        return error(call, *FAILURE) if is_chosen(json.loads(call.body)) else consumer.proxy.forward(call)

    consumer.proxy.rules["UpdateItem"] = update


@pytest.mark.parametrize(("fault", "cause"), [("fail", "the database is down"), ("panic", "index out of range")])
@pytest.mark.parametrize(("tries", "setting"), [(20, {}), (3, {"WEBHOOK_MAX_TRIES": "3"})])
def test_the_last_try_dead_letters_the_event_at_once(rig, fault, cause, tries, setting):
    _, bad, _ = rig.store({}, {"then": fault}, {})
    consumer = drill(rig, WEBHOOK_RETRY_BASE_SECS="0", **setting)
    assert [ids_of(rig.trigger(consumer, "standard")) for _ in range(tries)] == [[bad]] * (tries - 1) + [[]]
    (letter,), claim = rig.drain("standard-dead"), rig.claim(bad)
    assert letter["id"] == bad and cause in letter["dead_letter"]["error"]
    assert (claim["status"], claim["attempts"], len(claim["tries"])) == ("dead", tries, tries)
    assert all(cause in one["error"] and one["duration_ms"] >= 0 and one["at"] for one in claim["tries"])
    assert len(logged(consumer, "handled", 2)) == 2
    assert all(line.startswith("{") for line in consumer.output), "a panic is one log line too"


def test_retries_back_off_by_tries_and_not_by_receives(rig):
    rig.store({"then": "fail"})
    consumer, records = drill(rig), aged(rig.receive("standard"), 0, receives=99)
    for _ in range(18):
        rig.trigger(consumer, "standard", records)
    delays = [line["retry_in_secs"] for line in logged(consumer, "retrying", 18)]
    assert 8 <= delays[0] <= 10 and 120 <= delays[4] <= 160
    assert all(10_800 <= delay <= 14_400 for delay in delays[14:]) and len(set(delays[14:])) > 1


def test_a_dead_letter_that_cannot_be_sent_is_sent_later_without_another_run(rig):
    (event_id,) = rig.store({"then": "give_up"})
    consumer, records = drill(rig), rig.receive("standard")
    consumer.proxy.fail("SendMessage")
    assert rig.trigger(consumer, "standard", records) == records
    consumer.proxy.rules.clear()
    assert rig.trigger(consumer, "standard", records) == []
    assert [message["id"] for message in rig.drain("standard-dead")] == [event_id]
    assert (rig.claim(event_id)["status"], rig.claim(event_id)["last_error"]) == ("dead", "no such customer")
    assert logged(consumer, "dead") and len(consumer.logs("drill_began")) == 1


def test_waiting_for_a_busy_subject_uses_no_try(rig):
    body = {"subject": "thing_1", "at": "2026-01-02T10:00:00Z", "ordered": True, "sleep_ms": 600}
    ids = rig.store(*[body] * 10)
    consumer = drill(rig, WEBHOOK_MAX_TRIES="1", WEBHOOK_HANDLER_TIMEOUT_SECS="2")
    records = rig.receive("standard")
    while records:
        records = rig.trigger(consumer, "standard", records)
    assert [(rig.claim(one)["status"], rig.claim(one)["attempts"]) for one in ids] == [("done", 1)] * 10
    assert len(consumer.logs("waiting")) >= 10 and rig.depth("standard-dead") == 0


@pytest.mark.parametrize("operation", ["UpdateItem", "GetObject", "GetParameter"])
def test_an_outage_at_aws_uses_no_try(rig, operation):
    (event_id,) = rig.store({"secret": "key", "filler": "x" * (800_000 if operation == "GetObject" else 0)})
    rig.resources.put_secrets("drill/key", "hunter2")
    consumer, records = drill(rig, name="drill", WEBHOOK_MAX_TRIES="1"), rig.receive("standard")
    consumer.proxy.fail(operation)
    for receives in range(1, 22):
        assert len(rig.trigger(consumer, "standard", aged(records, 0, receives))) == 1
    assert operation == "UpdateItem" or operation in rig.claim(event_id)["last_error"]
    consumer.proxy.rules.clear()
    assert rig.trigger(consumer, "standard", records) == []
    assert (rig.claim(event_id)["status"], rig.claim(event_id)["attempts"]) == ("done", 1)
    assert "last_error" not in rig.claim(event_id)


def test_an_event_that_kills_the_process_is_the_only_one_dead_lettered(rig):
    ids = rig.store(*[{"sleep_ms": 150}] * 4, {"then": "abort", "sleep_ms": 50}, *[{"sleep_ms": 150}] * 5)
    poison = ids.pop(4)
    consumer = drill(rig, timeout=3, WEBHOOK_MAX_TRIES="2", WEBHOOK_HANDLER_TIMEOUT_SECS="1")
    records = rig.receive("standard")

    def is_settled():
        with contextlib.suppress(FunctionError):
            records[:] = rig.trigger(consumer, "standard", records)
        return not records or time.sleep(0.5)

    wait_until(is_settled, "the batch to be settled", 90)
    assert [letter["id"] for letter in rig.drain("standard-dead")] == [poison]
    assert (rig.claim(poison)["attempts"], "crashed" in rig.claim(poison)["last_error"]) == (2, True)
    assert [(rig.claim(one)["status"], rig.claim(one)["attempts"]) for one in ids] == [("done", 1)] * 9
    assert max(sum(line["event_id"] == one for line in consumer.logs("drill_began")) for one in ids) <= 2


@pytest.mark.parametrize("lost", ["subject", "claim"])
def test_a_success_on_the_last_try_is_never_undone_by_a_later_write(rig, lost):
    (event_id,) = rig.store({"subject": "thing_1", "at": "2026-01-02T10:00:00Z", "ordered": True})
    consumer = drill(rig, WEBHOOK_MAX_TRIES="1")

    def lets_go(update):
        return update["Key"]["sk"]["S"] == lost and update["ExpressionAttributeValues"][":lease_until"] == {"N": "0"}

    fail_updates(consumer, lets_go)
    assert rig.trigger(consumer, "standard") == [] and rig.depth("standard-dead") == 0
    assert logged(consumer, "handled") and lost in consumer.logs("unrecorded")[0]["cause"]
    assert rig.claim(event_id)["status"] == ("done" if lost == "subject" else "running")


def test_a_spare_copy_of_a_dead_event_is_dropped_but_its_letter_runs_when_it_is_moved_back(rig):
    rig.store({"then": "give_up", "sleep_ms": 200})
    consumers, records = [drill(rig), drill(rig)], rig.receive("standard")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda consumer: consumer.invoke({"Records": records}), consumers))
    assert rig.trigger(consumers[0], "standard", records) == [] and logged(consumers[0], "already_dead")
    (letter,) = rig.drain("standard-dead")
    assert sum(len(consumer.logs("drill_began")) for consumer in consumers) == 1

    # As the SQS console does it.
    rig.sqs.send_message(QueueUrl=rig.queue_url("standard"), MessageBody=json.dumps(letter))
    again = drill(rig)
    assert rig.trigger(again, "standard") == [] and logged(again, "drill_began") and rig.depth("standard-dead") == 1


@pytest.mark.parametrize("reason", ["a try fails", "it has to wait"])
def test_a_message_is_dead_lettered_before_its_queue_would_drop_it(rig, reason):
    (event_id,) = rig.store({"then": "fail", "secret": "key"})
    rig.resources.put_secrets("drill/key", "hunter2")
    consumer, records = drill(rig, name="drill", WEBHOOK_MAX_TRIES="50"), rig.receive("standard")
    if reason == "it has to wait":
        consumer.proxy.fail("GetParameter")
    assert len(rig.trigger(consumer, "standard", aged(records, 12.9))) == 1
    assert rig.trigger(consumer, "standard", aged(records, 13)) == []
    assert "expired" in logged(consumer, "dead")[0]["cause"]
    assert (rig.claim(event_id)["status"], rig.depth("standard-dead")) == ("dead", 1)


def test_a_replay_that_succeeds_settles_a_dead_event(rig):
    (event_id,) = rig.store({"secret": "key"})
    consumer = drill(rig, name="drill", WEBHOOK_MAX_TRIES="1")
    rig.trigger(consumer, "standard")
    rig.hookctl("replay", "standard", "--state", "dead", "--yes")
    rig.trigger(consumer, "standard")
    assert rig.depth("standard-dead") == 2

    rig.resources.put_secrets("drill/key", "hunter2")
    rig.hookctl("replay", "standard", "--state", "dead", "--yes")
    assert rig.trigger(consumer, "standard") == []
    assert rig.hookctl_json("events", "list", "--state", "dead") == []
    assert rig.hookctl_json("events", "show", "standard", event_id)["state"] == "done"
    assert "0 redriven, 0 failed.\n2 left out" in rig.hookctl("redrive", "standard", "--yes").text
    assert (rig.depth("standard"), rig.depth("standard-dead")) == (0, 0)


def test_a_redrive_gives_an_event_all_its_tries_again(rig):
    (event_id,) = rig.store({"then": "fail"})
    consumer = drill(rig, WEBHOOK_MAX_TRIES="2", WEBHOOK_RETRY_BASE_SECS="0")
    for how in ([], ["--unfinished", "--until", "0s"], None):
        assert [len(rig.trigger(consumer, "standard")) for _ in range(2)] == [1, 0]
        if how is not None:
            rig.hookctl("redrive", "standard", "--yes", *how)
            assert rig.claim(event_id)["status"] == "queued"
    assert len(rig.claim(event_id)["tries"]) == 6
