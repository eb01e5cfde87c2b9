"""Requests whose shape matters on the way through Lambda, signed here by Python."""

import hashlib
import json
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
    rig.hookctl("send", "--yes", "twilio", "streamed-json")
    (message,) = rig.queued("twilio")
    rig.hookctl("replay", "twilio", message["id"], "--to", receiver.url)
    assert logged(receiver, "duplicate")[0]["event_id"] == message["id"]


def test_myazas_older_signature_needs_the_option_and_is_never_a_fallback(rig):
    older = {"x-myaza-signature": f"sha256={mac(SECRET, b'{}').hex()}"}
    assert rig.receiver("myaza").status(Delivery(b"{}", older)) == 401
    opted_in = rig.receiver("myaza", WEBHOOK_OPTION_LEGACY_SIGNATURE="true")
    assert opted_in.status(myaza(b"{}", "a", age=400).with_headers(**older)) == 401
    assert opted_in.status(Delivery(b"{}", older)) == 200


def test_twilio_may_sign_a_root_url_without_its_slash(rig):
    signature = b64(mac(SECRET, PUBLIC_URL.rstrip("/"), "?Body=a+b", digest=hashlib.sha1))
    assert rig.receiver("twilio").status(Delivery(b"", {"x-twilio-signature": signature}, "GET", "Body=a b")) == 200


@pytest.mark.parametrize(
    ("provider", "header"), [("shopify", "x-shopify-test"), ("shopify", "shopify-test"), ("adyen", "is-test-event")]
)
def test_a_handler_can_tell_a_test_from_a_live_event(rig, provider, header):
    rig.serve(provider, secrets="ab" * 32)
    rig.hookctl("send", "--yes", provider, "-H", f"{header}: true")
    assert rig.queued(provider)[0]["headers"][header] == "true"


def test_no_phone_number_of_whatsapps_is_in_a_log_a_key_or_a_subject(rig):
    receiver = rig.serve("meta")
    rig.hookctl("send", "--yes", "meta", "whatsapp-statuses")
    messages = rig.queued("meta")
    status = json.loads(messages[0]["body"])["entry"][0]["changes"][0]["value"]["statuses"][0]
    names = json.dumps([[message["id"], message["subject"]] for message in messages]) + str(logged(receiver, "stored"))
    assert status["recipient_id"] not in names and status["id"] not in names


def test_a_future_time_in_shopifys_unsigned_header_is_not_used(rig, tmp_path):
    rig.serve("shopify")
    (tmp_path / "body.json").write_text('{"id":42}')
    for number, year in enumerate((2026, 2999)):
        headers = [
            "X-Shopify-Topic: products/delete",
            f"X-Shopify-Triggered-At: {year}-01-01T00:00:00Z",
            f"X-Shopify-Webhook-Id: {number}",
        ]
        rig.hookctl("send", "--yes", "shopify", tmp_path / "body.json", *(f"--header={header}" for header in headers))
    assert [message.get("occurred_at") for message in rig.queued("shopify")] == ["2026-01-01T00:00:00Z", None]
