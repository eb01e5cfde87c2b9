"""Requests whose shape matters on the way through Lambda, signed here by Python."""

import hashlib
from urllib.parse import urlencode

import pytest

from support.rig import PUBLIC_URL, logged
from support.signers import SECRET, Delivery, b64, github, mac, myaza

FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize("content_type", [FORM, f"{FORM}; charset=utf-8", None])
def test_a_form_is_verified_over_its_bytes_and_still_named(rig, content_type):
    form = urlencode({"payload": '{"action": "opened", "title": "a+b é"}'}).encode()
    assert rig.receiver("github").status(github(form, "d1").with_headers(content_type=content_type)) == 200
    (message,) = rig.queued("github")
    assert (message["id"], message["type"], rig.body_of(message)) == ("d1", "issues.opened", form)


@pytest.mark.parametrize("public_url", [None, "https://custom.example.com/twilio"])
def test_a_signed_url_is_verified_over_the_query_as_sent(rig, public_url):
    receiver = rig.receiver("twilio", **({"WEBHOOK_PUBLIC_URL": public_url} if public_url else {}))
    signature = b64(mac(SECRET, public_url or PUBLIC_URL, "?b=2&a=x+y", "CallSidCA1", digest=hashlib.sha1))
    delivery = Delivery(b"CallSid=CA1", {"x-twilio-signature": signature, "content-type": FORM}, query="b=2&a=x+y")
    assert [receiver.status(delivery.changed(query=query)) for query in ("a=x+y&b=2", "b=2&a=x%20y")] == [401, 401]
    assert receiver.status(delivery) == 200
    assert rig.queued("twilio")[0]["query"] == "b=2&a=x+y"


def test_an_item_of_a_twilio_batch_can_be_signed_again_alone(rig):
    receiver = rig.serve("twilio")
    rig.hookctl("send", "twilio", "streamed-json")
    (message,) = rig.queued("twilio")
    rig.hookctl("replay", "twilio", message["id"], "--to", receiver.url)
    assert logged(receiver, "duplicate")[0]["event_id"] == message["id"]


def test_myazas_older_signature_needs_the_option_and_is_never_a_fallback(rig):
    older = {"x-myaza-signature": f"sha256={mac(SECRET, b'{}').hex()}"}
    assert rig.receiver("myaza").status(Delivery(b"{}", older)) == 401
    opted_in = rig.receiver("myaza", WEBHOOK_OPTION_LEGACY_SIGNATURE="true")
    assert opted_in.status(myaza(b"{}", "a", age=400).with_headers(**older)) == 401
    assert opted_in.status(Delivery(b"{}", older)) == 200
