"""One relay instance, sending events through the filters of an endpoint's routes."""

import json

from bench.events import delivery
from bench.function import run_once
from bench.pipeline import batches, inserts_of
from bench.report import size_name, table
from bench.standin import Canned, StandIn
from stack.processes import StackError

BATCH = 100
ROUTED = {"WEBHOOK_ROUTED_ENDPOINTS": "bird", "WEBHOOK_ROUTES_PARAMETER": "/routes"}
# Each of these reads the body, and is true of every event.
CONDITIONS = [
    '.body.type | startswith("email.")',
    '.body.type | test("^email[.]")',
    ".body.data | length > 0",
    '.body.data | has("nothing") | not',
    '(.body.data.amount // 0) < 50000 and .endpoint == "bird"',
]


def ten_filters(wanted_by: int) -> list[str | None]:
    return [f"({condition}) and {json.dumps(index < wanted_by)}" for index, condition in enumerate(CONDITIONS * 2)]


def run() -> str:
    rows, aws_answers = [], Canned()
    cases: list[tuple[str, list[str | None], int, int, int]] = [
        ("One, with no filter", [None], 1, 2048, 3000),
        ("Ten filters", ten_filters(1), 1, 2048, 3000),
        ("Ten filters", ten_filters(3), 3, 2048, 3000),
        ("Ten filters", ten_filters(10), 10, 2048, 3000),
        ("Ten filters", ten_filters(1), 1, 50_000, 500),
    ]
    with StandIn(aws_answers) as aws:
        for name, filters, wanted_by, size, count in cases:
            routes = {f"r{index}": {"consumer": "none", "filter": program} for index, program in enumerate(filters)}
            aws_answers.routes = json.dumps({"routes": routes})
            inserts = inserts_of(run_once(aws, "bird", (delivery(size) for _ in range(count))))
            relay = run_once(aws, "relay", batches(inserts, BATCH), **ROUTED)
            sends = [send for send in relay.requests("SendMessageBatch") if not send["QueueUrl"].endswith("-dead")]
            if (sent := sum(len(send["Entries"]) for send in sends)) != count * wanted_by:
                raise StackError(f"the relay sent {sent} messages for {count} events, each wanted by {wanted_by}")
            figures = BATCH * 1000 / relay.median_ms, relay.cpu_ms / count, len(relay.exchanges) / count, relay.peak_mb
            rows.append((name, wanted_by, size_name(size), *figures))
    return table(
        ["Routes", "Wanted by", "Body", "Events a second", "CPU ms an event", "Calls an event", "Peak MB"], rows
    )
