"""Seeded deliveries that look like real ones, since padding would compress to nothing."""

import base64
import json
import random
import time
import uuid
from datetime import datetime, timezone
from typing import Any

from standardwebhooks import Webhook

RANDOM = random.Random(0)
SECRET = "whsec_" + base64.b64encode(RANDOM.randbytes(32)).decode()
WORDS = """account april basket blue cable canvas charger cotton delivery desk express gift green invoice jacket kettle
lamp large leather medium monthly north notebook order parcel plan premium receipt refund renewal sample shelf small
standard steel summer support table travel trial update walnut weekly welcome winter wireless"""


def token(prefix: str) -> str:
    return f"{prefix}_{base64.b32encode(RANDOM.randbytes(15)).decode().lower()}"


def phrase(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS.split(), k=words))


def address() -> str:
    return f"{phrase(2).replace(' ', '.')}{RANDOM.randrange(1000)}@example.com"


def moment() -> str:
    return datetime.fromtimestamp(1.8e9 + RANDOM.random() * 1e6, timezone.utc).isoformat(timespec="milliseconds")


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def lines(size: int) -> list[dict[str, Any]]:
    """Order lines that take about `size` bytes as JSON."""
    made: list[dict[str, Any]] = []
    while size > 100:
        line = {"id": token("li"), "description": phrase(RANDOM.randint(2, 7)), "quantity": RANDOM.randint(1, 9)}
        line |= {"amount": RANDOM.randrange(100, 99999), "currency": RANDOM.choice(["eur", "usd", "gbp"])}
        made.append(line | {"taxable": RANDOM.random() < 0.8, "refunded_at": None, "updated_at": moment()})
        size -= len(compact(made[-1])) + 1
    return made


def body(size: int) -> str:
    data = {"email_id": token("em"), "workspace_id": str(uuid.UUID(int=RANDOM.getrandbits(128))), "from": address()}
    data |= {"recipient": address(), "subject": phrase(6), "preview": phrase(20), "status": "delivered"}
    data |= {"url": f"https://app.example.com/messages/{token('em')}", "smtp_response": f"250 2.0.0 OK {token('q')}"}
    event = {"type": "email.delivered", "timestamp": moment(), "data": data}
    return compact(event | {"lines": lines(size - len(compact(event)))})


def delivery(size: int = 2048, secret: str = SECRET) -> dict[str, Any]:
    """A Function URL's event for a Standard Webhooks delivery, signed by that standard's own library."""
    text, message_id, now = body(size), token("msg"), int(time.time())
    host = "a1b2c3d4e5f6g7h8i9j0k1l2m3n4o5p6.lambda-url.us-east-1.on.aws"
    headers = {
        "webhook-id": message_id,
        "webhook-timestamp": str(now),
        "webhook-signature": Webhook(secret).sign(message_id, datetime.fromtimestamp(now, timezone.utc), text),
        "content-type": "application/json",
        "content-length": str(len(text)),
        "accept-encoding": "gzip",
        "user-agent": "Bird-Webhooks/1.0",
        "host": host,
        "x-amzn-tls-cipher-suite": "TLS_AES_128_GCM_SHA256",
        "x-amzn-tls-version": "TLSv1.3",
        "x-amzn-trace-id": f"Root=1-{now:x}-{RANDOM.randbytes(12).hex()}",
        "x-forwarded-for": "192.0.2.1",
        "x-forwarded-port": "443",
        "x-forwarded-proto": "https",
    }
    http = {"method": "POST", "path": "/", "protocol": "HTTP/1.1", "sourceIp": "192.0.2.1", "userAgent": "Bird"}
    context = {"accountId": "anonymous", "apiId": host[:32], "domainName": host, "domainPrefix": host[:32]}
    context |= {"requestId": str(uuid.uuid4()), "routeKey": "$default", "stage": "$default", "time": moment()}
    event = {"version": "2.0", "routeKey": "$default", "rawPath": "/", "rawQueryString": "", "headers": headers}
    return event | {
        "requestContext": context | {"http": http, "timeEpoch": now * 1000},
        "body": text,
        "isBase64Encoded": False,
    }


def deliveries(count: int) -> list[dict[str, Any]]:
    return [delivery() for _ in range(count)]


def forged() -> dict[str, Any]:
    return delivery(secret="whsec_" + base64.b64encode(RANDOM.randbytes(32)).decode())
