"""Providers that send one event a request, with no handshake."""

from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

from paddle_billing.Notifications import Secret, Verifier
from razorpay import Utility
from shopify_app import ShopifyApp
from square.utils.webhooks_helper import verify_signature
from stripe import WebhookSignature
from twilio.request_validator import RequestValidator
from werkzeug.datastructures import MultiDict
from workos.webhooks._verification import verify_header

from vectors.outside import OPENSSL, hmac_base64, hmac_hex, node
from vectors.suite import NOW, Delivery, Suite, error, event, expired, provider, reply

OTHER = "0" * 64


@provider
def myaza(s: Suite) -> None:
    v2, legacy, window = "X-Myaza-Signature-V2", "X-Myaza-Signature", "X-Myaza-Replay-Window"

    def sign(d: Delivery, layout: str = "t={t},v1={mac}") -> Delivery:
        return d.but({v2: layout.format(t=NOW, mac=hmac_hex(d.secret, f"{NOW}.{d.body}"), other=OTHER)}, by=OPENSSL)

    d = sign(s.sample("verification.completed"))
    done = event(
        "evt_01JH2K7M4QZ8X3V5N9B6C1D0EF", "verification.completed", "ver_8f3a1c92d4", "2027-01-02T09:14:07.412Z"
    )
    s.basics("completed", d, v2, 300, done)
    for layout in ("t={t},v1={other},v1={mac}", "t={t},v1={mac},v1={other}", "v1={mac}, t={t}", "t={t},v1=zz,v1={mac}"):
        s.accepts(layout, sign(d, layout), done)
    s.accepts("old and new secrets", d.but(secret=f"newer\r\n{d.secret}\r\n"), done)
    s.refuses("another secret", d.but(secret="another"))
    s.refuses("blank secret", d.but(secret=" \n"), "NoSecret(Blank)")
    s.refuses("no time", sign(d, "v1={mac}"), error("MissingTimestamp", field=v2.lower()))
    two_times = error("MalformedTimestamp", field=v2.lower(), unit="Unix seconds")
    s.refuses("two times", sign(d, "t=1,t={t},v1={mac}"), two_times)
    s.refuses("not hex", sign(d, "t={t},v1=zz"), error("MalformedSignature", field=v2.lower(), encoding="hex"))
    s.refuses("half a signature", d.but({v2: d.headers[v2][:-32]}))
    s.accepts("a manual resend", d.but({"X-Myaza-Delivery": "dlv_2"}), done)
    s.accepts("signed id and type win", d.but({"X-Myaza-Event-Id": "evt_2", "X-Myaza-Event": "other"}), done)

    s.accepts("inside a narrowed window", d.but({window: "60"}, now=NOW + 60), done)
    s.refuses("outside a narrowed window", d.but({window: "60"}, now=NOW + 61), expired(61, 60))
    s.refuses("the window never widens", d.but({window: "3600"}, now=NOW + 301), expired(301, 300))
    for ignored in ("0", "-5", "soon", "9" * 30):
        s.accepts(f"a window of {ignored}", d.but({window: ignored}, now=NOW + 300), done)

    mac, opted_in = hmac_hex(d.secret, d.body), {"legacy_signature": "true"}
    old, no_v2 = d.but({v2: None, legacy: f"sha256={mac}"}), error("MissingSignature", field=v2.lower())
    s.refuses("legacy by default", old, no_v2)
    s.refuses("legacy, opted out", old.but(options={"legacy_signature": "false"}), no_v2)
    old = old.but(options=opted_in)
    s.accepts("legacy, opted in", old, done)
    s.accepts("legacy with no prefix", old.but({legacy: mac}), done)
    s.refuses("legacy and wrong", old.but({legacy: f"sha256={OTHER}"}))
    s.refuses("a wrong V2 does not fall back", sign(old, "t={t},v1={other}"))
    s.refuses("an empty V2 does not fall back", old.but({v2: ""}), no_v2)
    s.refuses("a stale V2 does not fall back", sign(old).but(now=NOW + 301), expired(301, 300))

    flat = event("evt_01JH2M5D8F1K4N7Q0T3W6Z9ACB", "verification.status_updated", "ver_8f3a1c92d4")
    s.accepts("flat", sign(s.sample("verification.status_updated")), flat | {"at": "2027-01-02T09:31:22.905Z"})
    s.accepts("not JSON", sign(d.but({"X-Myaza-Event-Id": None, "X-Myaza-Event": None}, body="?")), event("~1", None))


@provider
def stripe(s: Suite) -> None:
    s.secret, header = "whsec_c3RyaXBlLXRlc3Qtc2VjcmV0", "Stripe-Signature"

    def sign(d: Delivery) -> Delivery:
        return d.but({header: WebhookSignature.generate_signature_header(d.body, d.secret, NOW)}, by="stripe")

    d = sign(s.sample("payment_intent.succeeded"))
    paid = event(
        "evt_3Qx7Ka2eZvKYlo2C0h4TqW9d",
        "payment_intent.succeeded",
        "pi_3Qx7Ka2eZvKYlo2C0n8RbV1m",
        "2027-01-02T10:05:00Z",
    )
    s.basics("snapshot", d, header, 300, paid)
    s.accepts(
        "debugging items", d.but({header: f"{d.headers[header]},v0={OTHER},secret=whsec_***cmV0,payload=9"}), paid
    )
    only_v0 = d.but({header: d.headers[header].replace("v1=", "v0=")})
    s.refuses("only v1 counts", only_v0, error("MissingSignature", field=header.lower()))
    s.refuses("the prefix is part of the key", d.but(secret=d.secret.removeprefix("whsec_")))
    thin = event("evt_test_65Rk2mQ8vT4bN7cX1", "v1.billing.meter.no_meter_found", "mtr_test_61Rk2mQ8")
    s.accepts("thin", sign(s.sample("thin")), thin | {"at": "2027-01-02T10:06:12.345Z"})


@provider
def github(s: Suite) -> None:
    header, sdk = "X-Hub-Signature-256", "@octokit/webhooks-methods"

    def sign(d: Delivery) -> Delivery:
        return d.but({header: node(sdk, "sdk.sign(...args)", d.secret, d.body)}, by=sdk)

    d, opened = (
        sign(s.sample("pull_request.opened")),
        event("5c1d7e40-e8b2-11f1-8a47-3f9b2c6d0e15", "pull_request.opened"),
    )
    s.basics("JSON", d, header, None, opened)
    s.accepts("a form's action", sign(d.but(body=urlencode({"payload": d.body}))), opened)
    s.accepts("a form inside JSON", sign(d.edit("Retry the upload", r"\u001B é &payload={}")), opened)
    s.accepts("form", sign(s.sample("push-as-form")), event("7a90f3c2-e8b2-11f1-9c15-84d2e7a1b630", "push"))


@provider
def shopify(s: Suite) -> None:
    s.secret, header = "shpss_test", "X-Shopify-Hmac-Sha256"

    def sign(d: Delivery, name: str) -> Delivery:
        d = d.but({name: hmac_base64(d.secret, d.body)}, by="shopifyapp")
        request = {"method": d.method, "url": d.url, "headers": d.headers, "body": d.body}
        assert ShopifyApp("client", d.secret).verify_webhook_req(request).ok
        return d

    d = sign(s.sample("orders-create"), header)
    order = event(
        "0d6f2b9e-41c7-4a85-b3e0-7c19f5a8d246",
        "orders/create",
        "gid://shopify/Order/6120458813",
        "2027-01-02T10:11:42.518204771Z",
    )
    s.basics("x- headers", d, header, None, order)
    s.accepts("same action, other webhook", d.but({"X-Shopify-Webhook-Id": "2"}), order | {"id": "2"})
    s.refuses("hex", d.but({header: hmac_hex(d.secret, d.body)}))
    product = event("6e24a0c8-93fd-4b17-a5c2-18d7b4f09e63", "Product.update", "gid://shopify/Product/8841027")
    s.basics("bare headers", sign(s.sample("product.update"), header[2:]), header[2:], None, product)


@provider
def twilio(s: Suite) -> None:
    s.reply = reply('<?xml version="1.0" encoding="UTF-8"?><Response/>', "text/xml")
    header, settings = "X-Twilio-Signature", "X-Twilio-Webhooks-Signature-Settings"
    token, sdk = "I-Twilio-Idempotency-Token", RequestValidator(s.secret)

    def sign(d: Delivery, algorithm: str | None = None) -> Delivery:
        fields = MultiDict([] if d.body.startswith(("{", "[")) else parse_qsl(d.body, keep_blank_values=True))
        return d.but({header: sdk.compute_signature(d.url, fields, algorithm)}, by="twilio")

    def text(label: str) -> dict[str, str]:
        return event(label, "message.received", "SM4f7a0c2e9b6d4183a5c8e1f0b3d69274")

    d = sign(s.sample("message.received"))
    s.basics("form", d, header, None, text("~1"))
    s.accepts("fields reordered", d.but(body="&".join(reversed(d.body.split("&")))), text("~1"))
    s.accepts("same fields, new request", d.but({token: "2"}), text("~2"))
    s.accepts("signed with the port", sign(d.but(url="https://hooks.example.com:443/")).but(url=d.url), text("~1"))
    s.accepts("signed without the port", d.but(url="https://hooks.example.com:8443/"), text("~3"))
    s.accepts("odd fields", sign(d.but(body=d.body + "&m=b&m=a&m=b&Z=&%C3%A9=+%F0%9F%91%8D+")), text("~4"))
    query = sign(d.but(url=d.url + "?b=2&a=x+y"))
    s.accepts("query as sent", query, text("~5"))
    s.refuses("query re-encoded", query.but(url=d.url + "?a=x%20y&b=2"))
    for name in ("HMAC_SHA256", "hmac_sha256", "HMAC_SHA1"):
        s.accepts(name, sign(d.but({settings: f"key=k, algorithm={name}"}), name), text("~1"))
    s.refuses("SHA-1 where SHA-256 is named", d.but({settings: "key=k,algorithm=HMAC_SHA256"}))
    s.refuses("an unknown algorithm", d.but({settings: "key=k,algorithm=HMAC_MD5"}))
    for label, status in (("~6", "sent"), ("~7", "delivered")):
        callback = sign(d.but({token: None}, body=f"MessageSid=SM1&MessageStatus={status}"))
        s.accepts(status, callback, event(label, f"message.{status}", "SM1"))
    s.accepts("Conversations", sign(d.but(body="EventType=onMessageAdded")), event("~8", "onMessageAdded"))

    get = sign(s.sample("status-by-get"))
    s.accepts("GET", get, event("~9", "call.completed", "CA91d3b7e05a2c4f68b0e4a7c1d5f82936"))
    s.refuses("a body added to a signed URL", get.but(method="POST", body='{"a":1}'))
    d = s.sample("streamed-json")
    s.refuses("JSON with no digest", sign(d, "HMAC_SHA256"))

    def sign_json(body: str) -> Delivery:
        signed = sign(d.but(body=body, url=f"{d.url}?bodySHA256={sdk.compute_hash(body)}"), "HMAC_SHA256")
        assert sdk.validate(signed.url, body, signed.headers[header], "HMAC_SHA256")
        return signed

    first = event(
        "EZ7c1e5a9d3b8f4026a4d0c6e2f9b17358",
        "com.twilio.messaging.message.delivered",
        "SM4f7a0c2e9b6d4183a5c8e1f0b3d69274",
        "2027-01-02T10:31:07.412Z",
        d.body[1:-1],
    )
    second = event("EZ2", "other", body='{"specversion":"1.0","id":"EZ2","type":"other"}')
    s.basics("Event Streams", sign_json(d.body), header, None, first)
    s.accepts("regrouped", sign_json(f"[{second['body']},{first['body']}]"), second, first)
    s.accepts("other JSON, whose id may be a resource's", sign_json('{"id":"1","type":"a"}'), event("~10", "a"))


@provider
def paddle(s: Suite) -> None:
    s.secret, header = "pdl_ntfset_test", "Paddle-Signature"

    def sign(d: Delivery, others: str = "") -> Delivery:
        d = d.but({header: f"ts={NOW};h1={hmac_hex(d.secret, f'{NOW}:{d.body}')}{others}"}, by="paddle-python-sdk")
        request = SimpleNamespace(headers=d.headers, body=d.body.encode())
        assert Verifier().verify(request, Secret(d.secret), verify_time_drift=False)
        return d

    d = sign(s.sample("transaction.completed"))
    done = event("evt_01jh2qk5w8e3r6t9y2u4i7o0pa", "transaction.completed", "txn_01jh2qj9c6v3b0n7m4q1w8e5rt")
    done["at"] = "2027-01-02T10:20:31.604218Z"
    s.basics("completed", d, header, 300, done)
    s.accepts("ours is not last", sign(d, f";h1={OTHER}"), done)
    s.accepts("a replay", sign(d.edit("ntf_01", "ntf_02")), done)


@provider
def square(s: Suite) -> None:
    header, d = "X-Square-HmacSha256-Signature", s.sample("payment.updated")
    d = d.but(url=d.url + "square?b=2&a=x+y", by="squareup")
    mac = hmac_base64(d.secret, d.url + d.body)
    assert verify_signature(request_body=d.body, signature_header=mac, signature_key=d.secret, notification_url=d.url)
    d = d.but({header: mac})
    paid = event("c4e81f27-5a93-3d60-b7f2-0e9a6d15c838", "payment.updated", "R7pX2mK9vT4bN1cW6hLq")
    s.basics("updated", d, header, None, paid | {"at": "2027-01-02T10:24:09.31Z"})
    s.refuses("query re-encoded", d.but(url=d.url.replace("+", "%20")))
    s.refuses("another path", d.but(url=d.url.replace("square?", "square/?")))


@provider
def linear(s: Suite) -> None:
    s.secret, header = "lin_wh_test", "Linear-Signature"

    def sign(d: Delivery) -> Delivery:
        return d.but({header: hmac_hex(d.secret, d.body)}, by="@linear/sdk")

    sample = s.sample("issue.create")
    d = sign(sample.edit('"webhookTimestamp":0', f'"webhookTimestamp":{NOW}000'))
    check = "new sdk.LinearWebhookClient(args[0]).verify(Buffer.from(args[1]), args[2])"
    assert node("@linear/sdk/webhooks", check, d.secret, d.body, d.headers[header]) == "true"
    issue = event("4a9d2e61-f73b-40c8-8e15-c6b7d0a3f592", "Issue.create", "b83f1c07-52ad-4e96-9c41-7d0e6a2f58b3")
    issue["at"] = "2027-01-02T10:58:21.447Z"
    s.basics("created", d, header, 8 * 3600, issue)
    s.accepts("the last retry, with the first time", d.but(now=NOW + 60 + 3600 + 6 * 3600), issue)
    s.accepts("a retry with a new time", sign(d.edit(f"{NOW}000", f"{NOW + 60}000")), issue)
    s.refuses("the header's time is unsigned", sign(sample.but({"Linear-Timestamp": f"{NOW}000"})), expired(NOW, 28800))
    s.refuses("no time", sign(d.but(body="{}")), error("MissingTimestamp", field="/webhookTimestamp"))


@provider
def pagerduty(s: Suite) -> None:
    s.secret, header = "cGFnZXJkdXR5LXRlc3Qtc2VjcmV0", "X-PagerDuty-Signature"
    d = s.sample("incident.triggered")
    d = d.but({header: f"v1={OTHER},v1={hmac_hex(d.secret, d.body)},v1={OTHER}"}, by=OPENSSL)
    incident = event("01FZ7KQ2M9XB4TVN1C6WH3RD8L", "incident.triggered", "Q2K7XM9TB4VN1C", "2027-01-02T11:02:35.118Z")
    s.basics("three signatures", d, header, None, incident)
    s.refuses("the secret is not decoded", d.but({header: f"v1={hmac_hex('pagerduty-test-secret', d.body)}"}))


@provider
def razorpay(s: Suite) -> None:
    s.secret, header = "rzp_live_chosen_by_the_merchant", "X-Razorpay-Signature"
    d = s.sample("payment.captured")
    d = d.but({header: hmac_hex(d.secret, d.body)}, by="razorpay")
    assert Utility().verify_webhook_signature(d.body, d.headers[header], d.secret)
    paid = event("Rw4HpT2xM7bQ9v", "payment.captured", "pay_Rw4Hn8Zk1Lc6Pd", "2027-01-02T11:06:00Z")
    s.basics("captured", d, header, None, paid)
    s.accepts("a retry under the old secret", d.but(secret=f"newer\n{d.secret}"), paid)
    s.accepts("a blank id", d.but({"X-Razorpay-Event-Id": ""}), paid | {"id": "~1"})


@provider
def workos(s: Suite) -> None:
    header, d = "WorkOS-Signature", s.sample("dsync.user.created")

    def sign(time: str) -> Delivery:
        return d.but({header: f"t={time}, v1={hmac_hex(d.secret, f'{time}.{d.body}')}"}, by="workos")

    signed = sign(f"{NOW}000")
    verify_header(event_body=d.body.encode(), event_signature=signed.headers[header], secret=d.secret)
    user = event("event_01JH2TK7Q2M9XB4TVN1C6WH3RD", "dsync.user.created", "directory_user_01JH2TK6Z8P5F3G0S7A4D1YEKM")
    s.basics("created", signed, header, 180, user | {"at": "2027-01-02T11:10:48.902Z"})
    s.refuses("seconds", sign(str(NOW)), expired(NOW - NOW // 1000, 180))
