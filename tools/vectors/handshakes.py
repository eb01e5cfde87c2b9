"""Providers that check the endpoint, and need particular replies."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from discord_interactions import verify_key
from slack_sdk.signature import SignatureVerifier

from vectors.outside import OPENSSL, hmac_hex
from vectors.suite import NOW, Delivery, Suite, compact, error, event, provider, reply

JSON = "application/json"
HTML = "<html><script>alert('\"')</script>"


@provider
def slack(s: Suite) -> None:
    s.secret, header = "0123456789abcdef0123456789abcdef", "X-Slack-Signature"

    def sign(d: Delivery) -> Delivery:
        signature = SignatureVerifier(d.secret).generate_signature(timestamp=str(NOW), body=d.body)
        return d.but({"X-Slack-Request-Timestamp": str(NOW), header: signature}, by="slack_sdk")

    d, mention = sign(s.sample("app_mention")), event("Ev08H2N6W4QJ", "app_mention", at="2027-01-02T10:13:21Z")
    s.basics("an event", d, header, 300, mention)
    as_form = d.but({"Content-Type": "application/x-www-form-urlencoded"})
    s.accepts("a message that looks like a form", sign(as_form.edit("deploy", "&ssl_check=1&command=x&")), mention)
    s.accepts("an event with a challenge", sign(d.edit('"team_id"', '"challenge"')), mention)
    for minute in (1, 2):
        limited = sign(d.holding({"type": "app_rate_limited", "minute_rate_limited": minute}))
        s.accepts(f"rate limited, minute {minute}", limited, event(f"~minute {minute}", "app_rate_limited"))

    challenge = s.sample("handshake").holding({"type": "url_verification", "challenge": HTML})
    s.answers("a challenge", sign(challenge), reply(compact({"challenge": HTML}), JSON))
    s.refuses("an unsigned challenge", challenge, error("MissingSignature", field=header.lower()))
    s.answers("ssl_check is unsigned", s.sample("handshake-ssl_check"), reply(""))

    s.reply, d = reply(""), sign(s.sample("slash_command"))
    s.accepts("a command", d, event("~1", "slash_command"))
    s.accepts("with no content type", d.but({"Content-Type": None}), event("~1", "slash_command"))
    s.accepts("the same command, typed again", sign(d.edit("6f0c2d", "7a1d3e")), event("~2", "slash_command"))
    s.accepts("an interaction", sign(s.sample("block_actions")), event("~3", "block_actions"))


@provider
def discord(s: Suite) -> None:
    key, header = Ed25519PrivateKey.from_private_bytes(bytes(range(1, 33))), "X-Signature-Ed25519"
    s.secret = key.public_key().public_bytes_raw().hex()

    def sign(d: Delivery) -> Delivery:
        signature = key.sign(f"{NOW}{d.body}".encode()).hex()
        assert verify_key(d.body.encode(), signature, str(NOW), d.secret)
        return d.but({header: signature, "X-Signature-Timestamp": str(NOW)}, by="discord-interactions")

    s.reply, d = reply("", JSON, 204), sign(s.sample("event"))
    authorized = event("~1", "APPLICATION_AUTHORIZED", at="2027-01-02T10:33:17.240518Z")
    s.basics("type 1 with an event", d, header, 900, authorized)
    s.accepts("a time with an offset", sign(d.edit("240518", "240518+00:00")), authorized | {"id": "~2"})
    s.refuses("an HMAC keyed with the public key", d.but({header: hmac_hex(bytes.fromhex(d.secret), f"{NOW}{d.body}")}))
    s.refuses(
        "the client secret in place of the key", d.but(secret="a-client-secret"), 'NoSecret(NotPublic("Ed25519"))'
    )
    s.answers("an events ping", sign(s.sample("handshake-events")), s.reply)
    ping = sign(s.sample("handshake"))
    s.answers("an interactions ping", ping, reply('{"type":1}', JSON))
    s.refuses("a ping with a wrong signature", ping.but({header: d.headers[header]}))
    for number, name, answer in (
        (2, "command", '{"type":5}'),
        (3, "component", '{"type":6}'),
        (4, "autocomplete", '{"type":8,"data":{"choices":[]}}'),
        (5, "modal_submit", '{"type":5}'),
        (99, "99", '{"type":5}'),
    ):
        s.reply, d = reply(answer, JSON), sign(s.sample("command").edit('"type":2', f'"type":{number}'))
        s.accepts(name, d, event("1455820193746120714", f"interaction.{name}"))


@provider
def zoom(s: Suite) -> None:
    header = "x-zm-signature"

    def sign(d: Delivery, at: int = NOW) -> Delivery:
        signature = f"v0={hmac_hex(d.secret, f'v0:{at}:{d.body}')}"
        return d.but({header: signature, "x-zm-request-timestamp": str(at)}, by=OPENSSL)

    d = sign(s.sample("meeting.started"))
    started = event("~1", "meeting.started", "Zp3Kx8TbQ2mV7nC4wL1hRg==", "2027-01-02T10:40:00.217Z")
    s.basics("started", d, header, 2 * 3600, started)
    s.accepts("a retry, signed afresh", sign(d, NOW + 300).but({"x-zm-request-id": "2"}), started)
    s.accepts("the last retry, with the first time", d.but(now=NOW + 85 * 60), started)

    def validation(token: str) -> Delivery:
        return d.holding({"event": "endpoint.url_validation", "payload": {"plainToken": token}})

    answer = compact({"encryptedToken": hmac_hex(d.secret, HTML), "plainToken": HTML})
    s.answers("a validation", sign(validation(HTML)), reply(answer, JSON))
    s.refuses("a validation with a wrong signature", validation("token"))
    s.answers("a token shaped like an event", sign(validation(f"v0:{NOW}:{{}}")), reply("", status=400))


@provider
def twitch(s: Suite) -> None:
    prefix, time = "Twitch-Eventsub-Message-", "2027-01-15T08:00:00.120000000Z"
    header = prefix + "Signature"

    def sign(d: Delivery) -> Delivery:
        signature = f"sha256={hmac_hex(d.secret, d.headers[prefix + 'Id'] + time + d.body)}"
        return d.but({header: signature, prefix + "Timestamp": time}, by=OPENSSL)

    d, online = sign(s.sample("notification")), event("8b2e6d40-17fa-4c93-b5d8-e90a3c7f1246", "stream.online")
    s.basics("a notification", d, header, 600, online)
    s.accepts("the message type is unsigned", d.but({prefix + "Type": "webhook_callback_verification"}), online)
    s.refuses("the same time, spelled otherwise", d.but({prefix + "Timestamp": "2027-01-15T08:00:00.12Z"}))
    s.accepts("a revocation", sign(s.sample("revocation")), event("d15a9c73-6e08-4b2f-a4c7-52f8b1e0d396", "revocation"))
    challenge = s.sample("handshake").holding({"challenge": HTML})
    s.answers("a challenge", sign(challenge), reply(HTML))
    s.refuses("an unsigned challenge", challenge, error("MissingSignature", field=header.lower()))
