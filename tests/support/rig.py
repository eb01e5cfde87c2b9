"""One stack in the emulator with real binaries, whose triggers the test pulls by hand."""

import base64
import contextlib
import json
import uuid
import zlib

import pytest
from boto3.dynamodb.types import TypeDeserializer

from stack import project
from stack.processes import ROOT, wait_until
from stack.resources import Resources
from stack.runtime import Function
from stack.server import Answer, Server
from support import signers
from support.hookctl import RunsHookctl
from support.proxy import Proxy

PUBLIC_URL = "https://hooks.example.com/"


# The tests of the core use these, so that they run whichever providers and handlers a checkout has.
FIXTURES = [path.name.removeprefix("fixture-") for path in (ROOT / "tests/fixtures/functions").glob("fixture-*")]
STAND_INS = {"worker": "examples/released-worker"} | dict.fromkeys(FIXTURES, "examples/any-provider")


def need(*providers):
    """For a test of a real provider's own behaviour."""
    if missing := set(providers) - {*project.providers(), *FIXTURES}:
        pytest.skip(f"functions/{missing.pop()} has been deleted")


def function_of(provider):
    return f"fixture-{provider}" if provider in FIXTURES else provider


def as_json(value):
    """boto3's bytes and times as Lambda's events spell them."""
    return json.loads(json.dumps(value, default=lambda raw: signers.b64(raw) if isinstance(raw, bytes) else str(raw)))


class Receiver(Function):
    def send(self, delivery):
        """The status and body of the answer."""
        reply = self.invoke(delivery.event())
        return reply["statusCode"], reply.get("body", "")

    def status(self, delivery):
        return self.send(delivery)[0]


def logged(function, outcome, count=1):
    return wait_until(lambda: len(lines := function.logs(outcome)) >= count and lines, f"{count} {outcome} lines", 5)


class Rig(RunsHookctl, contextlib.ExitStack):
    def __init__(self, aws, name=None):
        super().__init__()
        self.aws = aws
        self.name = name or f"s{uuid.uuid4().hex[:10]}"
        self.resources = Resources(aws, self.name)
        self.sqs, self.dynamodb, self.streams = map(aws.client, ("sqs", "dynamodb", "dynamodbstreams"))
        shard = self.streams.describe_stream(StreamArn=self.resources.stream_arn)["StreamDescription"]["Shards"][0]
        self._iterator = self.streams.get_shard_iterator(
            StreamArn=self.resources.stream_arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON"
        )["ShardIterator"]
        self._relay = None
        self.callback(self._remove)

    def _remove(self):
        self.dynamodb.delete_table(TableName=self.name)
        for url in self.sqs.list_queues(QueueNamePrefix=f"{self.name}-").get("QueueUrls", []):
            self.sqs.delete_queue(QueueUrl=url)

    def endpoint(self, provider, name=None, secrets=signers.SECRET, url=PUBLIC_URL, **settings):
        need(provider)
        self.resources.add_endpoint(name or provider, function_of(provider), url, **settings)
        if secrets is not None:
            self.resources.put_secrets(name or provider, secrets)

    def function(self, binary, name=None, kind=Function, timeout=60, proxy=None, **env):
        """Its AWS calls go through `.proxy`."""
        proxy = self.enter_context(proxy or Proxy(self.aws))
        env = self.aws.env | self.resources.function_env(name or binary) | {"AWS_ENDPOINT_URL": proxy.url} | env
        function = self.enter_context(kind(project.binary(STAND_INS.get(binary, binary)), env, timeout))
        function.proxy = proxy
        return function

    def receiver(self, provider, name=None, secrets=signers.SECRET, **env):
        if (name or provider) not in self.resources.endpoints:
            self.endpoint(provider, name, secrets)
        return self.function(provider, name, Receiver, PROVIDER=function_of(provider), **env)

    def serve(self, provider, name=None, secrets=signers.SECRET, **settings):
        """A receiver behind a URL, as hookctl finds it."""

        def respond(call):
            headers = call.headers | {"content-type": call.headers.get("content-type")}
            reply = receiver.invoke(
                signers.Delivery(call.body, headers, call.method, call.path.partition("?")[2]).event()
            )
            return Answer(reply["statusCode"], reply.get("body", "").encode(), reply["headers"])

        url = self.enter_context(Server(respond)).url + "/"
        self.endpoint(provider, name, secrets, url, **settings)
        receiver = self.receiver(provider, name, WEBHOOK_PUBLIC_URL=url)
        receiver.url = url
        return receiver

    def sweeper(self, **env):
        return self.function("sweeper", **{"WEBHOOK_SWEEP_AFTER_SECS": "0"} | env)

    @property
    def relay(self):
        self._relay = self._relay or self.function("relay")
        return self._relay

    def stream_records(self):
        """Every change since the last call, unfiltered."""
        records = []
        while True:
            page = self.streams.get_records(ShardIterator=self._iterator, Limit=1000)
            self._iterator = page["NextShardIterator"]
            if not page["Records"]:
                return as_json(records)
            records += page["Records"]

    def run_relay(self):
        return self.relay.invoke({"Records": self.stream_records()})

    def queue_url(self, queue):
        return self.resources.queue_prefix + queue

    def receive(self, queue):
        reply = self.sqs.receive_message(QueueUrl=self.queue_url(queue), MaxNumberOfMessages=10, AttributeNames=["All"])
        return [
            {
                "messageId": message["MessageId"],
                "receiptHandle": message["ReceiptHandle"],
                "body": message["Body"],
                "attributes": message["Attributes"],
                "eventSourceARN": self.resources.queue_arn(queue),
            }
            for message in reply.get("Messages", [])
        ]

    def delete(self, queue, records):
        entries = [{"Id": str(index), "ReceiptHandle": record["receiptHandle"]} for index, record in enumerate(records)]
        if entries:
            self.sqs.delete_message_batch(QueueUrl=self.queue_url(queue), Entries=entries)

    def trigger(self, function, queue, records=None):
        """One batch, as Lambda's SQS trigger does it. Gives the records that failed."""
        records = self.receive(queue) if records is None else records
        failed = {entry["itemIdentifier"] for entry in function.invoke({"Records": records})["batchItemFailures"]}
        self.delete(queue, [record for record in records if record["messageId"] not in failed])
        return [record for record in records if record["messageId"] in failed]

    def drain(self, queue):
        messages = []
        while records := self.receive(queue):
            self.delete(queue, records)
            messages += [json.loads(record["body"]) for record in records]
        return messages

    def queued(self, endpoint):
        """Runs the relay, and takes what is then in the queue."""
        assert self.run_relay() == {"batchItemFailures": []}
        return self.drain(endpoint)

    def depth(self, queue):
        counts = self.sqs.get_queue_attributes(QueueUrl=self.queue_url(queue), AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]) + int(counts["ApproximateNumberOfMessagesNotVisible"])

    def body_of(self, message):
        (form,) = {"body", "body_base64", "body_s3"} & message.keys()
        if form == "body_s3":
            return (
                self.aws.client("s3")
                .get_object(Bucket=message[form]["bucket"], Key=message[form]["key"])["Body"]
                .read()
            )
        return message[form].encode() if form == "body" else base64.b64decode(message[form])

    def body_in(self, item):
        """The bytes of an event or a variant in the table."""
        if "body_s3" in item:
            return self.body_of({"body_s3": {name: value.get("S") for name, value in item["body_s3"]["M"].items()}})
        return item["body"]["B"] if "body" in item else zlib.decompress(item["body_zlib"]["B"])

    def items(self, sort_key=""):
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=self.name)
        return [item for page in pages for item in page["Items"] if item["sk"]["S"].startswith(sort_key)]

    def claim(self, event_id, route_id="standard"):
        """An event's first delivery on a route, with plain values."""
        key = {"pk": {"S": f"{route_id}#{event_id}"}, "sk": {"S": "claim"}}
        item = self.dynamodb.get_item(TableName=self.name, Key=key)["Item"]
        return {name: TypeDeserializer().deserialize(value) for name, value in item.items()}

    def store(self, *bodies, endpoint="standard"):
        """Stores an event for each body and queues it. Gives the ids."""
        receiver, ids = self.receiver("standard", endpoint), [signers.new_id() for _ in bodies]
        for body, event_id in zip(bodies, ids, strict=True):
            assert (
                receiver.status(
                    signers.standard(body if isinstance(body, bytes) else json.dumps(body).encode(), event_id)
                )
                == 200
            )
        self.run_relay()
        return ids


def ids_of(records):
    return [json.loads(record["body"])["id"] for record in records]
