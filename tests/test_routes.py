"""Which routes get an event, through the relay, the sweeper and hookctl."""

import gzip
import json

import pytest

from stack.server import Server
from support.proxy import FAILURE, error
from support.rig import logged
from support.signers import standard

ROUTES = {
    "billing": {"consumer": "worker", "types": ["invoice.*", "customer.subscription.*"]},
    "analytics": {"consumer": "none"},
    "alerts": {"consumer": "worker", "types": ["invoice.payment_failed"], "filter": ".body.data.amount > 50000"},
}
LARGE = {"type": "invoice.payment_failed", "data": {"amount": 60000}}
SMALL = {"type": "invoice.payment_failed", "data": {"amount": 5}}
ODD = {"type": "invoice.payment_failed", "data": "private words"}
OTHER = {"type": "charge.captured"}


def queued(rig, suffix=""):
    return {route: sorted(one["id"] for one in rig.drain(f"standard_{route}{suffix}")) for route in ROUTES}


def states(rig, event_id):
    return {on["route"]: on["state"] for on in rig.hookctl_json("events", "show", "standard", event_id)["routes"]}


def change_routes(rig, routes):
    for name in routes.keys() - rig.resources.routes.get("standard", {}).keys() - {"default"}:
        rig.resources.add_queues(f"standard_{name}", routes[name]["consumer"], 60)
    rig.resources.routes["standard"] = routes
    rig.resources.put_parameter("routes/standard", json.dumps({"routes": routes}))


def break_queue(function, name):
    def send(call):
        return (
            error(call, *FAILURE) if json.loads(call.body)["QueueUrl"].endswith(name) else function.proxy.forward(call)
        )

    function.proxy.rules["SendMessageBatch"] = send


@pytest.mark.parametrize("mover", ["relay", "sweeper"])
def test_each_route_gets_what_it_wants_and_a_failing_filter_makes_a_dead_letter(rig, mover):
    rig.endpoint("standard", routes=ROUTES)
    if mover == "sweeper":
        rig.relay.proxy.fail("SendMessageBatch")
    large, small, odd, other, in_s3 = ids = rig.store(LARGE, SMALL, ODD, OTHER, LARGE | {"filler": "x" * 800_000})
    function = rig.relay if mover == "relay" else rig.sweeper()
    if mover == "sweeper":
        assert function.invoke({})["queued"] == 5
    assert queued(rig) == {
        "billing": sorted([large, small, odd, in_s3]),
        "analytics": sorted(ids),
        "alerts": sorted([large, in_s3]),
    }
    (letter,) = rig.drain("standard_alerts-dead")
    assert (letter["id"], letter["route"], json.loads(letter["body"])) == (odd, "alerts", ODD)
    assert "cannot index" in letter["dead_letter"]["error"]
    assert logged(function, "dead")[0]["route"] == "alerts" and "private words" not in "".join(function.output)
    assert states(rig, odd) == {"alerts": "dead", "analytics": "queued", "billing": "queued"}
    assert states(rig, other) == {"alerts": "unrouted", "analytics": "queued", "billing": "unrouted"}
    assert rig.sweeper().invoke({})["queued"] == 0


def test_an_endless_or_broken_filter_holds_up_no_other_route(rig):
    routes = {"billing": {"filter": "last(repeat(1))"}, "alerts": {"filter": ".a |"}, "analytics": {"filter": "true"}}
    rig.endpoint("standard", routes={name: route | {"consumer": "none"} for name, route in routes.items()})
    ids = rig.store({})
    assert queued(rig) == {"billing": [], "alerts": [], "analytics": ids}
    assert queued(rig, "-dead") == {"billing": ids, "alerts": ids, "analytics": []}
    assert "on the route alerts, its filter fails every event" in rig.hookctl("status", status=1).text


def test_a_slow_filter_leaves_the_rest_of_a_batch_to_the_sweeper_on_its_own_route_only(rig):
    routes = {"billing": {"filter": "last(repeat(1))"}, "alerts": {"filter": "true"}, "analytics": {}}
    rig.endpoint("standard", routes={name: route | {"consumer": "none"} for name, route in routes.items()})
    ids = sorted(rig.store(*[{"filler": "x" * 600_000}] * 12))
    assert queued(rig) == {"billing": [], "alerts": ids, "analytics": ids}
    assert 0 < rig.depth("standard_billing-dead") < 12 and logged(rig.relay, "not_queued")[0]["route"] == "billing"


def test_a_filter_sees_the_message_with_its_body_decompressed(rig):
    program = '[.route, .id, .endpoint, .type, .body.a] == ["alerts", "evt_1", "standard", null, 1]'
    rig.endpoint("standard", routes={"alerts": {"consumer": "none", "filter": program}})
    delivery = standard(gzip.compress(b'{"a":1}'), "evt_1").with_headers(content_encoding="gzip", content_type="a/b")
    assert rig.receiver("standard").status(delivery) == 200
    assert [message["id"] for message in rig.queued("standard_alerts")] == ["evt_1"]


def test_an_event_that_no_route_wants_is_kept_and_listed(rig):
    rig.endpoint("standard", routes={"billing": ROUTES["billing"]})
    wanted, unwanted = rig.store(LARGE, OTHER)
    assert [event["id"] for event in rig.hookctl_json("events", "list", "--state", "unrouted")] == [unwanted]
    assert [event["id"] for event in rig.hookctl_json("events", "list", "--route", "billing")] == [wanted]
    assert "1 left out" in rig.hookctl("replay", "standard", unwanted, status=1).text
    assert "it has: billing" in rig.hookctl("events", "list", "standard", "--route", "biling", status=2).errors


def test_a_queue_that_is_down_delays_only_its_route_and_repeats_nothing(rig):
    rig.endpoint("standard", routes=ROUTES)
    receiver, sweeper = rig.receiver("standard"), rig.sweeper()
    for function in (rig.relay, sweeper):
        break_queue(function, "_billing")
    receiver.send(standard(json.dumps(LARGE).encode(), "first"))
    assert rig.run_relay() == {"batchItemFailures": []}
    assert states(rig, "first") == {"alerts": "queued", "analytics": "queued", "billing": "stored"}

    receiver.send(standard(json.dumps(LARGE).encode(), "missed"))
    with pytest.raises(Exception, match="parts of the sweep failed"):
        sweeper.invoke({})
    assert queued(rig) == {"alerts": ["first", "missed"], "analytics": ["first", "missed"], "billing": []}
    sweeper.proxy.rules.clear()
    sweeper.invoke({})
    assert queued(rig) == {"alerts": [], "analytics": [], "billing": ["first", "missed"]}
    assert set(states(rig, "first").values()) == {"queued"}


def test_routes_that_cannot_be_read_lose_nothing(rig):
    rig.endpoint("standard", routes=ROUTES)
    rig.relay.proxy.fail("GetParameter")
    rig.receiver("standard").send(standard(b"{}", "a"))
    records = rig.stream_records()
    assert len(rig.relay.invoke({"Records": records})["batchItemFailures"]) == 1
    rig.relay.proxy.rules.clear()
    assert rig.relay.invoke({"Records": records}) == {"batchItemFailures": []}
    assert queued(rig)["analytics"] == ["a"]


def test_claims_subjects_and_replays_are_each_routes_own(rig):
    rig.endpoint("standard", routes={"billing": {"consumer": "drill"}, "alerts": {"consumer": "drill"}})
    about = {"subject": "thing_1", "ordered": True, "secret": "key"}
    rig.resources.put_secrets("billing/key", "hunter2")
    healthy, broken = (rig.function("examples/drill", name, WEBHOOK_MAX_TRIES="1") for name in ("billing", "alerts"))
    (new,) = rig.store(about | {"at": "2026-01-02T10:00:20Z"})
    assert rig.trigger(healthy, "standard_billing") == rig.trigger(broken, "standard_alerts") == []
    assert states(rig, new) == {"alerts": "dead", "billing": "done"}
    assert "alerts:dead billing:done" in rig.hookctl("events", "list").text
    assert "`hookctl redrive standard --route alerts`" in rig.hookctl("status", status=1).text
    assert "!" not in rig.hookctl("status", "--route", "billing").text

    (old,) = rig.store(about | {"at": "2026-01-02T10:00:10Z"})
    for route in ("billing", "alerts"):
        rig.trigger(healthy, f"standard_{route}")
    assert states(rig, old) == {"alerts": "done", "billing": "superseded"}

    rig.hookctl("replay", "standard", "--state", "dead", "--yes")
    assert (rig.depth("standard_billing"), rig.depth("standard_alerts")) == (0, 1)


def test_a_new_route_disturbs_no_other_and_a_replay_fills_it(rig):
    large, small, other = rig.store(LARGE, SMALL, OTHER)
    assert rig.trigger(rig.function("worker"), "standard") == []
    change_routes(rig, {"default": {"consumer": "worker"}, "alerts": ROUTES["alerts"]})
    assert rig.sweeper().invoke({})["queued"] == 0

    fill = ["replay", "standard", "--route", "alerts", "--state", "unrouted", "--yes"]
    assert "1 replayed, 0 failed.\n1 left out" in rig.hookctl(*fill).text
    assert "0 replayed" in rig.hookctl(*fill).text, "filling it again repeats nothing"
    assert (rig.depth("standard"), rig.depth("standard_alerts")) == (0, 1)
    assert rig.trigger(rig.function("worker"), "standard_alerts") == []
    assert [states(rig, one) for one in (large, small, other)] == [
        {"alerts": state, "default": "done"} for state in ("done", "unrouted", "unrouted")
    ]


@pytest.mark.parametrize(
    ("program", "state", "text"),
    [("true", "queued", "1 redriven"), ("false", "unrouted", "1 left out"), (".body.data.a", "dead", "1 failed")],
)
@pytest.mark.parametrize("how", [[], ["--unfinished", "--until", "0s"]], ids=["letters", "table"])
def test_a_redrive_asks_a_filter_that_failed_again(rig, how, program, state, text):
    rig.endpoint("standard", routes=ROUTES)
    (odd,) = rig.store(ODD)
    change_routes(rig, ROUTES | {"alerts": {"consumer": "worker", "filter": program}})
    assert text in rig.hookctl("redrive", "standard", "--route", "alerts", "--yes", *how, status=None).text
    assert states(rig, odd) == {"alerts": state, "analytics": "queued", "billing": "queued"}
    assert [rig.depth(f"standard_{route}") for route in ROUTES] == [1, 1, int(state == "queued")]
    assert rig.depth("standard_alerts-dead") == int(bool(how) or state == "dead")
    if state == "unrouted":
        change_routes(rig, ROUTES | {"alerts": {"consumer": "none"}})
        for _ in range(2):
            rig.hookctl("replay", "standard", "--route", "alerts", "--state", "unrouted", "--yes")
        assert rig.depth("standard_alerts") == 1


def test_pause_and_resume_switch_one_routes_trigger(rig):
    rig.endpoint("standard", routes=ROUTES)
    rig.resources.add_function("worker", rig.enter_context(Server(lambda call: None)).url)
    lambdas = rig.aws.client("lambda")
    triggers = [rig.resources.connect_queue(f"standard_{route}", "worker") for route in ("alerts", "billing")]
    for trigger in triggers:
        rig.callback(lambdas.delete_event_source_mapping, UUID=trigger)

    def switches():
        return [lambdas.get_event_source_mapping(UUID=trigger)["State"] for trigger in triggers]

    assert "hookctl resume standard --route billing" in rig.hookctl("pause", "standard", "--route", "billing").text
    assert switches() == ["Enabled", "Disabled"]
    assert "paused since" in rig.hookctl("status").text
    assert "your own reader" in rig.hookctl("pause", "standard", "--route", "analytics", status=2).errors

    rig.resources.put_parameter("paused/standard/billing", "2020-01-01T00:00:00Z")
    rig.hookctl("pause", "standard")
    assert switches() == ["Disabled", "Disabled"]
    assert (
        "on the route billing, it is paused, and its messages expire from 2020-01-15"
        in rig.hookctl("status", status=1).text
    )
    assert "redrive standard --route billing --unfinished" in rig.hookctl("resume", "standard").errors
    assert switches() == ["Enabled", "Enabled"] and "paused since" not in rig.hookctl("status").text
