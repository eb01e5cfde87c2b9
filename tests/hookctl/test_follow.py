"""`hookctl events tail` and `listen`."""

import json
import signal
import time

import pytest
from standardwebhooks import Webhook

from stack.processes import free_port, wait_until
from stack.server import Answer, Server
from support.proxy import Proxy
from support.signers import OTHER_SECRET, SECRET, standard


def happenings(tail):
    lines = [json.loads(line) for line in tail.lines if line.startswith("{")]
    return [(line["id"], line.get("state", line["what"])) for line in lines]


def test_tail_prints_each_arrival_and_each_outcome_once(rig):
    rig.store({"note": "wanted"})
    rig.drain("standard")
    tail = rig.follow("events", "tail", "--json", "--contains", "wanted")
    good, bad, _ = rig.store({"note": "wanted"}, {"note": "wanted", "then": "fail"}, {})
    tail.wait_for(bad)
    consumer = rig.function("examples/drill", WEBHOOK_MAX_TRIES="2", WEBHOOK_RETRY_BASE_SECS="0")
    for state in ("failed", "dead"):
        rig.trigger(consumer, "standard")
        tail.wait_for(f'"{state}"', "the database is down")
    assert sorted(happenings(tail)) == sorted(
        [(good, "arrival"), (good, "done"), (bad, "arrival"), (bad, "failed"), (bad, "dead")]
    )


def test_tail_with_a_route_shows_only_what_is_sent_there(rig):
    rig.endpoint("standard", routes={"paid": {"consumer": "none", "types": ["paid"]}, "all": {"consumer": "none"}})
    tail = rig.follow("events", "tail", "--json", "--route", "paid")
    _, paid = rig.store({"type": "other"}, {"type": "paid"})
    tail.wait_for(paid)
    assert happenings(tail) == [(paid, "arrival")]


@pytest.mark.parametrize("skew_secs", [15, 3600, -3600])
def test_tail_keeps_up_whatever_this_machines_clock_says(rig, skew_secs):
    rig.store({})
    (item,) = rig.items("event")

    def put(event_id):
        stored_at = {"N": str(int((time.time() - skew_secs) * 1000))}
        rig.dynamodb.put_item(
            TableName=rig.name, Item=item | {"pk": {"S": f"standard#{event_id}"}, "stored_at": stored_at}
        )

    put(item["pk"]["S"].partition("#")[2])
    tail = rig.follow("events", "tail", "--json")
    put("new")
    tail.wait_for('"new"')
    assert happenings(tail) == [("new", "arrival")]


def test_tail_outlasts_failed_queries(rig):
    rig.endpoint("standard")
    proxy = rig.enter_context(Proxy(rig.aws))
    tail = rig.follow("events", "tail", AWS_ENDPOINT_URL=proxy.url)
    proxy.fail("Query")
    tail.wait_for("Trying again")
    (event_id,) = rig.store({})
    proxy.rules.clear()
    assert len(tail.wait_for(event_id)) == 1


@pytest.mark.parametrize(("signer", "secret"), [("provider", SECRET), ("forwarder", OTHER_SECRET)])
def test_listen_posts_new_matches_signed_and_changes_nothing(rig, signer, secret):
    calls, proxy = [], rig.enter_context(Proxy(rig.aws))
    app = rig.enter_context(Server(lambda call: calls.append(call) or Answer(500 if len(calls) == 1 else 204)))
    rig.resources.put_secrets("forwarder", OTHER_SECRET)
    rig.store({"type": "paid", "n": 0})
    command = ["listen", "standard", "--to", app.url, "--type", "paid", "--sign-as", signer]
    listen = rig.follow(*command, AWS_ENDPOINT_URL=proxy.url)
    first, _, last = rig.store(
        {"type": "paid", "n": 1}, {"type": "other"}, {"type": "paid", "n": 2, "x": "x" * 800_000}
    )
    assert listen.wait_for(last, "204") and listen.shown(first, "500")
    assert [Webhook(secret).verify(call.body, call.headers)["n"] for call in calls] == [1, 2]
    assert set(proxy.operations) <= {"GetParameter", "Query", "BatchGetItem", "GetObject"}


def test_listen_catches_up_after_sleep_a_lost_connection_and_a_restart_of_the_application(rig):
    calls, port, proxy = [], free_port(), rig.enter_context(Proxy(rig.aws))
    receiver = rig.receiver("standard")
    listen = rig.follow("listen", "standard", "--to", f"http://127.0.0.1:{port}/", AWS_ENDPOINT_URL=proxy.url)

    listen.child.send_signal(signal.SIGSTOP)
    for event_id in ("a", "b"):
        receiver.send(standard(b"{}", event_id))
    # As if it had slept for an hour between these two.
    (early,) = [item for item in rig.items("event") if item["pk"]["S"].endswith("#a")]
    rig.dynamodb.put_item(TableName=rig.name, Item=early | {"stored_at": {"N": str(int(time.time() - 3600) * 1000)}})
    listen.child.send_signal(signal.SIGCONT)
    listen.wait_for("cannot reach")

    proxy.fail("Query", "BatchGetItem")
    rig.enter_context(Server(lambda call: calls.append(call) or Answer(), port))
    receiver.send(standard(b"{}", "c"))
    time.sleep(2)
    proxy.rules.clear()
    wait_until(lambda: len(calls) >= 3, "the three events")
    assert [call.headers["webhook-id"] for call in calls] == ["a", "b", "c"]
