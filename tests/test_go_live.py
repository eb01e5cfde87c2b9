"""Myaza's six checks before going live, for Myaza, Bird and both of Echonova's schemes."""

import pytest

from support import signers
from support.rig import logged
from support.signers import OTHER_SECRET, SECRET, new_id, payload

STORED, DUPLICATE = (200, '{"status":"stored"}'), (200, '{"status":"duplicate"}')


class Sender:
    def __init__(self, rig, signer):
        self.endpoint = signer.partition("_")[0]
        self.sign = getattr(signers, signer)
        self.receiver = rig.receiver(self.endpoint)

    def delivery(self, event_id=None, **how):
        event_id = event_id or new_id()
        return self.sign(payload(event_id), event_id, **how)


@pytest.fixture(params=["myaza", "bird", "echonova", "echonova_older"])
def sender(request, rig):
    return Sender(rig, request.param)


def test_1_a_signed_event_is_stored_and_queued(rig, sender):
    delivery = sender.delivery()
    assert sender.receiver.send(delivery) == STORED
    assert [rig.body_of(message) for message in rig.queued(sender.endpoint)] == [delivery.body]


def test_2_one_changed_byte_gets_401(rig, sender):
    delivery = sender.delivery()
    assert sender.receiver.status(delivery.changed(body=delivery.body.replace(b"thing", b"think"))) == 401
    assert "no signature matches" in logged(sender.receiver, "rejected")[0]["cause"]
    assert rig.queued(sender.endpoint) == []


@pytest.mark.parametrize(("age", "cause"), [(310, "ago but the tolerance is 300s"), (-310, "in the future")])
def test_3_a_replay_outside_the_window_gets_401(rig, sender, age, cause):
    assert sender.receiver.status(sender.delivery(age=age)) == 401
    assert cause in logged(sender.receiver, "rejected")[0]["cause"]
    assert rig.queued(sender.endpoint) == []


def test_4_a_resend_does_not_repeat_the_side_effect(rig, sender):
    event_id, worker = new_id(), rig.function("worker")
    assert sender.receiver.send(sender.delivery(event_id, age=20)) == STORED
    assert sender.receiver.send(sender.delivery(event_id)) == DUPLICATE
    rig.run_relay()
    assert rig.trigger(worker, sender.endpoint) == []
    assert len(logged(worker, "handled")) == len(worker.logs()) == 1
    assert logged(sender.receiver, "duplicate")[0]["event_id"] == worker.logs()[0]["event_id"]


def test_5_a_temporary_failure_gets_503_and_the_retry_is_processed(rig, sender):
    event_id = new_id()
    sender.receiver.proxy.fail("PutItem", "TransactWriteItems", "SendMessage")
    assert sender.receiver.status(sender.delivery(event_id)) == 503
    sender.receiver.proxy.rules.clear()
    assert sender.receiver.send(sender.delivery(event_id)) == STORED
    assert len(rig.queued(sender.endpoint)) == 1


def test_6_both_secrets_are_accepted_during_rotation(rig, sender):
    rig.resources.put_secrets(sender.endpoint, f"{OTHER_SECRET}\n{SECRET}")
    assert [sender.receiver.send(sender.delivery(secrets=[secret])) for secret in (SECRET, OTHER_SECRET)] == [
        STORED
    ] * 2
    assert len({line["secret"] for line in logged(sender.receiver, "stored", 2)}) == 2
