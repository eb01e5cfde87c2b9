"""Events from the receiver to a consumer. Each function is given what the one before it really wrote."""

import json
import uuid
from typing import Any

from bench.events import delivery
from bench.function import Run, run_once
from bench.report import size_name, table
from bench.standin import STACK, Canned, StandIn
from stack.processes import StackError


def batches(records: list[Any], size: int) -> list[dict[str, Any]]:
    return [{"Records": records[start : start + size]} for start in range(0, len(records), size)]


def sqs_record(body: str, queue: str) -> dict[str, Any]:
    ids = {"messageId": str(uuid.uuid4()), "receiptHandle": uuid.uuid4().hex * 12}
    source = {"eventSourceARN": f"arn:aws:sqs:us-east-1:000000000000:{STACK}-{queue}"}
    return ids | source | {"body": body, "attributes": {"ApproximateReceiveCount": "1"}}


def inserts_of(receiver: Run) -> list[dict[str, Any]]:
    """What the table's stream would hold."""
    return [
        {"eventName": "INSERT", "dynamodb": {"SequenceNumber": str(number), "NewImage": put["Item"]}}
        for number, put in enumerate(receiver.requests("PutItem"))
    ]


def flow(aws: StandIn, count: int, size: int, stream_batch: int, queue_batch: int, *consumers: str) -> dict[str, Run]:
    receiver = run_once(aws, "bird", (delivery(size) for _ in range(count)))
    relay = run_once(aws, "relay", batches(inserts_of(receiver), stream_batch))
    entries = [entry for send in relay.requests("SendMessageBatch") for entry in send["Entries"]]
    if len(entries) != count:
        raise StackError(f"the relay queued {len(entries)} of {count} events")
    messages = batches([sqs_record(entry["MessageBody"], "bird") for entry in entries], queue_batch)
    urls = json.dumps({"bird": aws.urls["OTHER"]})
    runs = {name: run_once(aws, name, messages, WEBHOOK_FORWARD_URLS=urls) for name in consumers}
    return {"bird": receiver, "relay": relay} | runs


def run() -> str:
    rows = []
    with StandIn(Canned()) as aws:
        for count, size, stream_batch, queue_batch in (
            (1000, 2048, 100, 10),
            (200, 2048, 1, 1),
            (500, 50_000, 100, 10),
        ):
            runs = flow(aws, count, size, stream_batch, queue_batch, "worker", "forwarder")
            for name, batch in (("relay", stream_batch), ("worker", queue_batch), ("forwarder", queue_batch)):
                each = runs[name]
                figures = batch * 1000 / each.median_ms, each.cpu_ms / count, len(each.exchanges) / count, each.peak_mb
                rows.append((name, size_name(size), batch, *figures))
    heads = ["Function", "Body", "Batch", "Events a second", "CPU ms an event", "Calls an event", "Peak MB"]
    return table(heads, rows)
