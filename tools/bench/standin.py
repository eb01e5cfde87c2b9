"""AWS as a function sees it: a TLS server for each service, a round trip away, that records every call."""

import contextlib
import hashlib
import http.client
import json
import os
import ssl
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.events import SECRET
from bench.network import Connection, Network
from stack.emulator import DUMMY_KEY, REGION, Emulator
from stack.processes import LOOPBACK, ROOT, free_port
from stack.resources import Resources
from stack.server import Answer, Call

BUILT = ROOT / ".tools" / "bench"
ROUND_TRIP_MS = 5
STACK = "webhooks"


@dataclass
class Exchange:
    call: Call
    answer: Answer
    answering_secs: float

    @property
    def operation(self) -> str:
        return operation(self.call)


def operation(call: Call) -> str:
    return call.headers.get("x-amz-target", call.method).rpartition(".")[2]


@dataclass
class Canned:
    """The shortest answers that the SDKs take for success."""

    secret: str = SECRET
    routes: str = ""
    is_duplicate: bool = False
    is_budget_spent: bool = False

    def __call__(self, call: Call) -> Answer:
        def receipt(message: dict[str, str]) -> dict[str, str]:
            digest = hashlib.md5(message["MessageBody"].encode()).hexdigest()
            return {"MessageId": str(uuid.uuid4()), "MD5OfMessageBody": digest}

        status = 200
        reply: dict[str, Any] = {}
        match operation(call):
            case "GET" | "PUT" | "POST":
                return Answer()
            case "GetParameter" if b"/routes/" in call.body:
                reply = {"Parameter": {"Type": "String", "Value": self.routes, "Version": 1}}
            case "GetParameter":
                reply = {"Parameter": {"Type": "SecureString", "Value": self.secret, "Version": 1}}
            case "SendMessage":
                reply = receipt(json.loads(call.body))
            case "SendMessageBatch":
                entries = json.loads(call.body)["Entries"]
                reply = {"Successful": [{"Id": entry["Id"]} | receipt(entry) for entry in entries], "Failed": []}
            case "PutItem" if self.is_duplicate:
                status, reply = 400, {"__type": "com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException"}
                reply["Item"] = json.loads(call.body)["Item"]
            case "UpdateItem" if self.is_budget_spent and b":room" in call.body:
                status, reply = 400, {"__type": "com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException"}
        headers = {"content-type": "application/x-amz-json-1.0", "x-amzn-requestid": str(uuid.uuid4())}
        return Answer(status, json.dumps(reply).encode(), headers)


@contextlib.contextmanager
def emulated() -> Iterator[Callable[[Call], Answer]]:
    """Answers from the emulator, which holds a stack with one endpoint."""

    def forward(call: Call) -> Answer:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, aws.port)) as emulator:
            emulator.request(call.method, call.path, call.body, call.headers)
            answer = emulator.getresponse()
            return Answer(answer.status, answer.read(), {"content-type": answer.getheader("content-type", "")})

    with Emulator(free_port(), BUILT / "aws.log") as aws:
        resources = Resources(aws, STACK)
        resources.add_endpoint("bird", "bird", aws.url)
        resources.put_secrets("bird", SECRET)
        yield forward


class StandIn:
    def __init__(self, respond: Callable[[Call], Answer], round_trip_ms: float = ROUND_TRIP_MS) -> None:
        self.respond, self.round_trip_ms = respond, round_trip_ms
        self.network = Network()
        self.exchanges: list[Exchange] = []
        self.connections: set[Connection] = set()
        # Connections that take requests and never answer, as when a gateway on the way has forgotten them.
        self.silent: set[Connection] = set()

    def __enter__(self) -> "StandIn":
        self._scratch = tempfile.TemporaryDirectory()
        self.directory = Path(self._scratch.name)
        self.root, tls = self.directory / "root.pem", self._make_certificates()
        self.urls = {}
        for service in ("DYNAMODB", "S3", "SQS", "SSM", "OTHER"):
            listener = self.network.listen(self._on_call, tls, self.round_trip_ms / 1000)
            self.urls[service] = f"https://{LOOPBACK}:{listener.getsockname()[1]}"
        self.queue_prefix = f"{self.urls['SQS']}/000000000000/{STACK}-"
        return self

    def __exit__(self, *_: object) -> None:
        for channel in list(self.network.readers):
            self.network.close(channel)
        self._scratch.cleanup()

    def env(self, endpoint: str = "bird") -> dict[str, str]:
        """What Lambda and Terraform set, for any of the functions."""
        return {f"AWS_ENDPOINT_URL_{service}": url for service, url in self.urls.items()} | {
            "PATH": os.environ["PATH"],
            "AWS_ENDPOINT_URL": self.urls["OTHER"],
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_CA_BUNDLE": str(self.root),
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": DUMMY_KEY,
            "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
            # A role's token is about this long, and is signed and sent with every call.
            "AWS_SESSION_TOKEN": DUMMY_KEY * 250,
            "WEBHOOK_STACK": STACK,
            "WEBHOOK_TABLE": STACK,
            "WEBHOOK_BUCKET": f"{STACK}-bodies",
            "WEBHOOK_RETENTION_DAYS": "35",
            "WEBHOOK_ENDPOINT": endpoint,
            "WEBHOOK_ENDPOINTS": endpoint,
            "WEBHOOK_SECRETS_PARAMETER": f"/lambda-webhooks/{STACK}/secrets/{endpoint}",
            "WEBHOOK_QUEUE_URL_PREFIX": self.queue_prefix,
            "WEBHOOK_SPILL_QUEUE_URL": f"{self.queue_prefix}{endpoint}-spill",
        }

    def trusting(self, defaults: Path) -> str:
        """A file of the roots in `defaults`, and the stand-in's."""
        bundle = self.directory / f"with-{defaults.name}"
        bundle.write_bytes(defaults.read_bytes() + b"\n" + self.root.read_bytes())
        return str(bundle)

    def _on_call(self, call: Call, connection: Connection) -> None:
        self.connections.add(connection)
        if connection not in self.silent:
            started, answer = time.perf_counter(), self.respond(call)
            self.exchanges.append(Exchange(call, answer, time.perf_counter() - started))
            connection.answer(answer)

    def _make_certificates(self) -> ssl.SSLContext:
        """RSA 2048 through an intermediate, so that checking the chain is real work."""
        for name, issuer in (("root", None), ("intermediate", "root"), ("leaf", "intermediate")):
            command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
            if issuer:
                command += f" -CA {issuer}.pem -CAkey {issuer}.key"
            if name == "leaf":
                command += f" -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{LOOPBACK}"
            else:
                command += " -addext keyUsage=keyCertSign"
            subprocess.run(command.split(), cwd=self.directory, check=True, capture_output=True)
        chain = self.directory / "chain.pem"
        chain.write_text("".join((self.directory / f"{name}.pem").read_text() for name in ("leaf", "intermediate")))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(chain, self.directory / "leaf.key")
        tls.num_tickets = 0
        return tls
