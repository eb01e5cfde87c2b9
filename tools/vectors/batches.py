"""Providers that send several events a request. Each item must keep its identity however a retry groups them."""

import json
from urllib.parse import quote

from Adyen.util import generate_notification_sig, generate_payload_sig
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from hubspot.utils.signature import Signature
from sendgrid import EventWebhook

from vectors.outside import hmac_base64, node, to_base64
from vectors.suite import NOW, Delivery, Fields, Suite, compact, error, event, provider, reply

P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


@provider
def sendgrid(s: Suite) -> None:
    key, prefix = ec.derive_private_key(20270102, ec.SECP256R1()), "X-Twilio-Email-Event-Webhook-"
    public = key.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    s.secret, header = to_base64(public), prefix + "Signature"

    def sign(d: Delivery, high_s: bool = False) -> Delivery:
        der = key.sign(f"{NOW}{d.body}".encode(), ec.ECDSA(hashes.SHA256(), deterministic_signing=True))
        r, either = utils.decode_dss_signature(der)
        signature = to_base64(utils.encode_dss_signature(r, sorted((either, P256_ORDER - either))[high_s]))
        assert EventWebhook(d.secret).verify_signature(d.body, signature, str(NOW))
        return d.but({header: signature, prefix + "Timestamp": str(NOW)}, by="sendgrid")

    def item(id: str | None, kind: str) -> Fields:
        fields = {"event": kind, "sg_message_id": "m.1", "timestamp": NOW} | ({"sg_event_id": id} if id else {})
        return event(id or f"~{kind}", kind, "m.1", "2027-01-15T08:00:00Z", json.dumps(fields))

    def batch(*items: Fields) -> Delivery:
        return s.sample("batch").but(body="[" + ",\r\n".join(each["body"] for each in items) + "]\r\n")

    a, b, opened, clicked = item("a", "processed"), item("b", "delivered"), item(None, "open"), item(None, "click")
    d = sign(batch(a, b))
    s.basics("a batch", d, header, 25 * 3600, a, b)
    s.accepts("high S", sign(d, high_s=True), a, b)
    s.refuses("trimmed", d.but(body=d.body.strip()))
    s.refuses("an HMAC keyed with the public key", d.but({header: hmac_base64(public, f"{NOW}{d.body}")}))
    s.refuses("an API key", d.but(secret="SG.key"), 'NoSecret(NotPublic("ECDSA P-256"))')
    s.accepts("items with no id", sign(batch(opened, a, clicked)), opened, a, clicked)
    s.accepts("regrouped", sign(batch(b, clicked)), b, clicked)
    s.accepts("an empty batch is kept whole", sign(batch()), event("~empty", None))


@provider
def hubspot(s: Suite) -> None:
    header, time = "X-HubSpot-Signature-v3", f"{NOW}000"

    def sign(d: Delivery) -> Delivery:
        signature = Signature.get_signature(d.secret, d.body, "v3", d.url, d.method, time)
        return d.but({header: signature, "X-HubSpot-Request-Timestamp": time}, by="hubspot-api-client")

    def item(id: str, subject: str, kind: str = "contact.creation", **changes: object) -> Fields:
        fields = dict(eventId=1, portalId=2, subscriptionId=3, objectId=4, occurredAt=int(time), subscriptionType=kind)
        return event(id.format(f"{time}:{kind}"), kind, subject, "2027-01-15T08:00:00Z", compact(fields | changes))

    def batch(*items: Fields) -> Delivery:
        return sign(s.sample("batch").but(body=f"[{','.join(each['body'] for each in items)}]"))

    first, second = item("1:2:3:4:{}", "contact:4:2", attemptNumber=0), item("1:2:3:5:{}", "contact:5:2", objectId=5)
    d = batch(first, second)
    s.basics("one eventId, two objects", d, header, 300, first, second)
    retried = item("1:2:3:4:{}", "contact:4:2", attemptNumber=1)
    others = (
        item("1:9:3:4:{}", "contact:4:9", portalId=9),
        item("1:2:3:4:{}", "deal:4:2", "deal.creation"),
        item("1:2:3:4:{}:a%3Ab", "contact:4:2::a%3Ab", "contact.propertyChange", propertyName="a:b"),
        item("1:2:3:4:{}::0-1", "object:4:2:0-1", "object.creation", objectTypeId="0-1"),
        item("1:2:3:4:{}::0-2", "object:4:2:0-2", "object.creation", objectTypeId="0-2"),
    )
    s.accepts("regrouped, with near misses", batch(*others, retried), *others, retried)

    d, sent = batch(first), "https://hooks.example.com/?b=2&a=x+y&to=a%40b%3A%20"
    s.accepts("the URL as sent", sign(d.but(url=sent)), first)
    s.accepts("the URL partly decoded", sign(d.but(url=sent.replace("%40b%3A", "@b:"))).but(url=sent), first)
    s.refuses("the URL wholly decoded", sign(d.but(url=sent.replace("%20", " "))).but(url=sent))
    s.refuses("another method", sign(d.but(method="PUT")).but(method="POST"))
    v1 = d.but({header: None, "X-HubSpot-Signature": Signature.get_signature(d.secret, d.body, "v1")})
    s.refuses("no fallback to v1", v1, error("MissingSignature", field=header.lower()))


@provider
def adyen(s: Suite) -> None:
    s.secret, s.reply = bytes(range(200, 232)).hex().upper(), reply("[accepted]")
    sample = s.sample("authorisation").but(by="Adyen")
    base = json.loads(sample.body)["notificationItems"][0]["NotificationRequestItem"]

    def item(**changes: object) -> Fields:
        fields = base | changes
        signature = generate_notification_sig(fields, s.secret).decode()
        return {"NotificationRequestItem": fields | {"additionalData": {"hmacSignature": signature}}}

    def batch(*items: Fields) -> Delivery:
        return sample.holding({"live": "false", "notificationItems": items})

    psp, a = "K7QX2MB9T4VN1C63", item()
    id = f"{psp}:AUTHORISATION:true:ExampleShopECOM:4200"
    d, paid = batch(a), event(id, "AUTHORISATION", psp, "2027-01-02T10:50:12Z")
    s.accepts("a payment", d, paid)
    s.accepts("the date is unsigned", d.edit("11:50:12", "11:55:12"), paid | {"at": "2027-01-02T10:55:12Z"})
    s.refuses("another amount", d.edit("4200", "4201"))
    s.refuses("the key is decoded", d.but(secret=s.secret.encode().hex()))
    s.refuses("a key that is not hex", d.but(secret="an-api-key"), 'NoSecret(Encoding("hex"))')
    for name, changes, differences in (
        ("a changed outcome", {"success": "false"}, {"id": id.replace("true", "false")}),
        ("another account", {"merchantAccountCode": "B"}, {"id": id.replace("ExampleShopECOM", "B")}),
        ("a changed amount", {"amount": {"value": 1, "currency": "EUR"}}, {"id": id.replace("4200", "1")}),
        ("separators are not escaped", {"merchantReference": "a:b\\c é"}, {}),
    ):
        s.accepts(name, batch(item(**changes)), paid | differences)

    b = item(pspReference="R1", originalReference=psp, eventCode="REFUND")
    refund = paid | {"id": f"R1:REFUND:true:ExampleShopECOM:4200:{psp}", "type": "REFUND"}
    s.accepts("regrouped", batch(b, a), refund | {"body": batch(b).body}, paid | {"body": d.body})
    s.refuses("a forged second item", batch(a, b).edit("REFUND", "CAPTURE"))
    unsigned = error("MissingSignature", field="/NotificationRequestItem/additionalData/hmacSignature")
    s.refuses("an unsigned second item", batch(a, {"NotificationRequestItem": {}}), unsigned)
    s.refuses("no items", batch(), unsigned)

    d = s.sample("platform")
    d = d.but({"HmacSignature": generate_payload_sig(d.body.encode(), d.secret).decode()}, by="Adyen")
    transfer = event("~1", "balancePlatform.transfer.updated", "3JX8KQ62M7TB4VN1", "2027-01-02T10:52:40.118Z")
    s.basics("platform", d, "HmacSignature", None, transfer)


@provider
def meta(s: Suite) -> None:
    header, at, whatsapp = "X-Hub-Signature-256", "2027-01-15T08:00:00Z", "whatsapp_business_account"

    def sign(d: Delivery) -> Delivery:
        mac = node("./node_modules/whatsapp/build/utils.js", "sdk.generateXHub256Sig(...args)", d.body, d.secret)
        return d.but({header: f"sha256={mac}"}, by="whatsapp")

    d = sign(s.sample("whatsapp-message"))
    id = "wamid.HBgLMTU1NTU1NTAxNDIVAgAS"
    s.basics("a message", d, header, None, event(id, f"{whatsapp}.messages", id, "2027-01-02T10:27:00Z"))
    s.refuses("unescaped", d.edit(r"\u00e9", "é"))
    s.refuses("the verify token is not a key", d.but(secret=f"another\nverify_token:{d.secret}"))

    def body(*entries: Fields, object: str = whatsapp) -> str:
        return compact({"object": object, "entry": entries})

    def entry(*values: Fields, field: str = "messages", **rest: int) -> Fields:
        return {"id": "7", **rest, "changes": [{"field": field, "value": value} for value in values]}

    def message(number: str, **rest: object) -> Fields:
        return {"from": number, "id": f"w{number}", "timestamp": str(NOW), **rest}

    def messages(*numbers: str) -> Fields:
        return {"contacts": [{"wa_id": number} for number in numbers], "messages": list(map(message, numbers))}

    def statuses(*names: str) -> Fields:
        return {
            "statuses": [{"id": "w1", "status": name, "timestamp": str(NOW), "recipient_id": "1"} for name in names]
        }

    one, two = (event(f"w{n}", f"{whatsapp}.messages", f"w{n}", at, body(entry(messages(n)))) for n in "12")
    sent, read = (
        event(f"w1:{n}:1", f"{whatsapp}.statuses", "w1", at, body(entry(statuses(n)))) for n in ("sent", "read")
    )
    for name, text, events in (
        (
            "two contacts and two statuses",
            body(entry(messages("1", "2"), statuses("sent", "read"))),
            (one, two, sent, read),
        ),
        ("regrouped", body(entry(statuses("read")), entry(messages("2"))), (read, two)),
    ):
        s.accepts(name, sign(d.but(body=text)), *events)
    unavailable = body(entry({"messages": [message("1", type="unsupported", errors=[{"code": 131060}])]}))
    s.accepts("unavailable", sign(d.but(body=unavailable)), one | {"id": "w1:131060", "body": unavailable})
    group = {"status": "read", "recipient_type": "group"}
    members = ("recipient_participant_id", "recipient_participant_user_id", "participant_recipient_id")
    recurring: list[Fields] = [group | {field: member} for field in members for member in "ab"]
    recurring += [{"status": "pending", "payment": {"transaction": {"id": attempt}}} for attempt in "ab"]
    alike = [statuses("")["statuses"][0] | fields for fields in recurring]
    each = [
        event(f"~status {n}", f"{whatsapp}.statuses", "w1", at, body(entry({"statuses": [status]})))
        for n, status in enumerate(alike)
    ]
    s.accepts("a group's members and a payment's attempts", sign(d.but(body=body(entry({"statuses": alike})))), *each)
    s.accepts("one member again", sign(d.but(body=each[3]["body"])), each[3])
    history = body(entry(messages("1"), field="history"))
    s.accepts("history is not a new message", sign(d.but(body=history)), event("~history", f"{whatsapp}.history"))

    feed = [entry({"verb": "add"}, field="feed", time=NOW + delay) for delay in (0, 1)]
    posts = [event(f"~post {n}", "page.feed", at=f"{at[:-2]}{n}Z", body=body(feed[n], object="page")) for n in (0, 1)]
    s.accepts("one change at two times", sign(d.but(body=body(*feed, object="page"))), *posts)
    s.accepts("the second alone", sign(d.but(body=posts[1]["body"])), posts[1])

    def chat(time: int, *ids: str) -> str:
        items = [{"timestamp": NOW * 1000, "message": {"mid": mid}} for mid in ids]
        return body({"id": "7", "time": time, "messaging": items}, object="page")

    for time, ids in ((1, "ab"), (2, "b")):
        lines = [event(f"~chat {mid}", "page.messaging", at=at, body=chat(time, mid)) for mid in ids]
        s.accepts(f"Messenger, attempt {time}", sign(d.but(body=chat(time, *ids))), *lines)
    s.accepts("an unknown shape is kept whole", sign(d.holding({"field": "messages"})), event("~unknown", None))

    get, forbidden = s.sample("handshake").but(secret=f"{d.secret}\nverify_token:sample-token"), reply("", status=403)
    s.answers("a challenge", get.but(url=get.url + quote("<script>")), reply("1480261937<script>"))
    s.answers("no token is stored", get.but(secret=d.secret), forbidden)
    for old, new in (
        ("sample-token", "wrong"),
        ("sample-token", ""),
        ("sample-token", d.secret),
        ("subscribe", "other"),
    ):
        s.answers(f"{new!r} for {old!r}", get.but(url=get.url.replace(old, new)), forbidden)
