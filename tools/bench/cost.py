"""What AWS would bill for the calls and bytes that the real functions send to the emulator."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator
from math import ceil
from typing import Any

from bench.function import Run, run_once
from bench.pipeline import flow
from bench.report import table
from bench.standin import Exchange, StandIn, emulated
from deploy import cost as prices

GB = 1 << 30
WRITES, READS, STORED = "DynamoDB write units", "DynamoDB read units", "Bytes kept and backed up for 35 days"
SQS, INVOCATIONS, TIME, LOGS = "SQS requests", "Lambda invocations", "Lambda MB-seconds", "Log bytes"
PRICES = {
    WRITES: prices.WRITE,
    READS: prices.READ,
    SQS: prices.SQS_REQUEST,
    INVOCATIONS: prices.INVOCATION,
    TIME: prices.GB_SECOND / 1024,
    LOGS: prices.LOG_GB / GB,
    STORED: prices.TABLE_GB / GB * prices.RETENTION_DAYS * 24 / prices.HOURS,
}
EVENTS = 1000
WHOLE_CORE_MB = 1769
# DynamoDB's charge on each stored item, and about the length of the time and level that Lambda may add to a log line.
ITEM_OVERHEAD_BYTES, LINE_OVERHEAD_BYTES = 100, 60
INDEXED = ("pk", "sk", "shard", "stored_at", "type")

Bill = defaultdict[str, float]


def item_bytes(item: dict[str, Any]) -> int:
    def value_bytes(kind: str, value: Any) -> int:
        match kind:
            case "S":
                return len(value.encode())
            case "B":
                return len(base64.b64decode(value))
            case "N":
                return ceil(len(value) / 2) + 1
            case "M":
                return 3 + len(value) + item_bytes(value)
            case "L":
                return 3 + sum(1 + item_bytes({"": element}) for element in value)
        return 1

    return sum(len(name) + value_bytes(*next(iter(value.items()))) for name, value in item.items())


def charges(exchange: Exchange, items: dict[str, int]) -> Iterator[tuple[str, float]]:
    """The billed units of one call. `items` gathers the size of everything in the table and its index."""

    def write(item: dict[str, Any], where: str = "table") -> Iterator[tuple[str, float]]:
        size = items[f"{where} {item['pk']} {item['sk']}"] = item_bytes(item)
        yield WRITES, ceil(size / 1024)
        if where == "table" and "shard" in item:
            yield from write({name: item[name] for name in INDEXED if name in item}, "index")

    if exchange.operation in ("GET", "GetParameter"):
        return
    request, answer = json.loads(exchange.call.body), json.loads(exchange.answer.body)
    match exchange.operation:
        case "PutItem":
            yield from write(request["Item"])
        case "BatchWriteItem":
            for puts in request["RequestItems"].values():
                yield from (charge for put in puts for charge in write(put["PutRequest"]["Item"]))
        case "UpdateItem":
            yield from write(request["Key"] | request["ExpressionAttributeValues"])
        case "Query":
            yield READS, max(1, ceil(sum(map(item_bytes, answer["Items"])) / 4096)) / 2
        case "BatchGetItem":
            # Every item that is read here is under 4 KB.
            for wanted in request["RequestItems"].values():
                yield READS, len(wanted["Keys"]) * (1 if wanted.get("ConsistentRead") else 0.5)
        case "SendMessageBatch":
            yield SQS, ceil(sum(len(entry["MessageBody"].encode()) for entry in request["Entries"]) / 65536)
        case unpriced:
            raise NotImplementedError(f"no price for {unpriced}")


def bill(runs: dict[str, Run]) -> Bill:
    used: Bill = defaultdict(float)
    items: dict[str, int] = {}
    for name, each in runs.items():
        for unit, amount in (charge for exchange in each.exchanges for charge in charges(exchange, items)):
            used[unit] += amount
        invocations, memory_mb = len(each.times_ms), 256 if name == "bird" else 512
        # A function has only its memory's share of a core.
        billed_ms = ceil(each.median_ms + each.each(each.cpu_ms) * (WHOLE_CORE_MB / memory_mb - 1))
        used[INVOCATIONS] += invocations
        used[TIME] += invocations * billed_ms / 1000 * memory_mb
        used[LOGS] += sum(len(line) + LINE_OVERHEAD_BYTES for line in each.log_lines)
        # Lambda receives and deletes each batch on the function's behalf.
        used[SQS] += 2 * invocations if name == "worker" else 0
    used[STORED] = sum(items.values()) + ITEM_OVERHEAD_BYTES * len(items)
    return used


def sweep(aws: StandIn) -> Run:
    return run_once(aws, "sweeper", [{}], WEBHOOK_SWEEP_AFTER_SECS="0", WEBHOOK_SWEEP_AGAIN_SECS="0")


def run() -> str:
    columns = []
    for stream_batch, queue_batch in ((100, 10), (1, 1)):
        with emulated() as emulator, StandIn(emulator) as aws:
            runs = flow(aws, EVENTS, 2048, stream_batch, queue_batch, "worker") | {"sweeper": sweep(aws)}
            # The sweeper runs with or without events, so only what they add to it is theirs.
            used, idle = bill(runs), bill({"sweeper": sweep(aws)})
        columns.append({unit: (used[unit] - idle[unit]) / EVENTS for unit in PRICES})

    def dollars(column: dict[str, float], *units: str) -> str:
        return f"${sum(column[unit] * PRICES[unit] for unit in units) * 1e6:.2f}"

    rows = [[unit, *(cell for each in columns for cell in (each[unit], dollars(each, unit)))] for unit in PRICES]
    flowing = [unit for unit in PRICES if unit != STORED]
    for name, units in (("Total before storage", flowing), ("Total", list(PRICES))):
        rows.append([f"**{name}**", *(cell for each in columns for cell in ("", dollars(each, *units)))])
    heads = ["Billed", "An event, in full batches", "A million", "An event, unbatched", "A million"]
    return table(heads, rows)
