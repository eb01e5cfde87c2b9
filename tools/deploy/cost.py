"""Prints the table of docs/cost.md. Change the assumptions to fit your traffic, and run it again."""

import math
from typing import NamedTuple

# Assumptions about the traffic.
ENDPOINTS = 1  # Each with one route.
MONTHLY_EVENTS = [0, 1_000_000, 100_000_000]
ITEM_KB = 1.3  # A 2 KB body, compressed to about half, plus 300 bytes.
RETENTION_DAYS = 35
RECEIVER_MS, RELAY_MS, WORKER_MS, SWEEP_MS = 15, 30, 30, 200

# What the stack does. tests/infra checks the alarm counts against Terraform.
STACK_ALARM_METRICS = 8
ENDPOINT_ALARM_METRICS = 12
HOURS = 730
SWEEPS = HOURS * 60
RECEIVER_GB, SHARED_GB = 0.25, 0.5
STREAM_POLL_SECS = 0.25
# The event, plus its index entry, mark and claim at 200 bytes each.
STORED_KB = ITEM_KB + 0.6
# A line of ours. Terraform turns off Lambda's own lines for a successful invocation.
LOG_KB = 0.3

# USD in us-east-1.
INVOCATION, GB_SECOND = 0.20e-6, 0.0000166667
WRITE, READ, TABLE_GB = 0.625e-6, 0.125e-6, 0.25 + 0.20
SQS_REQUEST, S3_LIST = 0.40e-6, 5e-6
METRIC, ALARM_METRIC, DASHBOARD, LOG_GB = 0.30, 0.10, 3.00, 0.50 + 0.03


class Line(NamedTuple):
    name: str
    arithmetic: str
    dollars: float


def fixed() -> list[Line]:
    alarm_metrics = STACK_ALARM_METRICS + ENDPOINT_ALARM_METRICS * ENDPOINTS
    polls = ENDPOINTS * 2 * 5 * HOURS * 3600 / 20
    return [
        Line("Dashboard", "1", DASHBOARD),
        Line(
            "Alarms",
            f"{STACK_ALARM_METRICS} metrics read for the stack, {ENDPOINT_ALARM_METRICS} an endpoint",
            alarm_metrics * ALARM_METRIC,
        ),
        Line("Sweeper's metrics", "3", 3 * METRIC),
        Line("Idle queue polls", "2 queues an endpoint × 5 pollers, every 20 s", polls * SQS_REQUEST),
        Line(
            "Sweeper's runs",
            f"{SWEEPS:,} × ({SWEEP_MS} ms and a log line)",
            SWEEPS * (INVOCATION + SWEEP_MS / 1000 * SHARED_GB * GB_SECOND + LOG_KB / 1e6 * LOG_GB),
        ),
        Line(
            "Sweeper's table calls",
            f"{SWEEPS:,} × (32 queries at ½ unit, 2 reads, 2 writes) an endpoint",
            SWEEPS * ENDPOINTS * (18 * READ + 2 * WRITE),
        ),
        Line("Sweeper's look in S3", f"{SWEEPS:,} lists", SWEEPS * S3_LIST),
    ]


def by_traffic(events: int) -> list[Line]:
    # The relay takes what has arrived since its last poll, and sends it on in tens. The worker is given the same tens.
    stream_batch = min(max(events / (HOURS * 3600) * STREAM_POLL_SECS, 1), 100)
    relays, batches = events / stream_batch, events / min(stream_batch, 10)
    invocations = events + relays + batches
    gb_seconds = (events * RECEIVER_MS * RECEIVER_GB + (relays * RELAY_MS + batches * WORKER_MS) * SHARED_GB) / 1000
    item_writes = math.ceil(ITEM_KB)
    return [
        Line(
            "Table writes",
            f"{item_writes} units for the event, 1 for the index, 1 for the mark, 2 for the claim",
            (events * (item_writes + 4) + min(events, SWEEPS * ENDPOINTS)) * WRITE,
        ),
        Line("Table reads", "2 sweeps × (½ unit for the mark, 1/40 for the index)", events * 2 * 0.525 * READ),
        Line(
            "Table storage and recovery",
            f"{STORED_KB:g} KB for {RETENTION_DAYS} days",
            events * STORED_KB / 1e6 * RETENTION_DAYS * 24 / HOURS * TABLE_GB,
        ),
        Line("Queue requests", "send, receive and delete for each batch", 3 * batches * SQS_REQUEST),
        Line("Lambda requests", "1 an event, 2 a batch", invocations * INVOCATION),
        Line(
            "Lambda time",
            f"{RECEIVER_MS} ms an event; {RELAY_MS} + {WORKER_MS} ms a batch",
            gb_seconds * GB_SECOND,
        ),
        Line(
            "Logs",
            f"{LOG_KB * 1000:g} bytes × (2 an event, 1 a batch)",
            (2 * events + relays) * LOG_KB / 1e6 * LOG_GB,
        ),
        Line("`Accepted` metric", "1 an endpoint", ENDPOINTS * METRIC if events else 0),
    ]


def table() -> str:
    def row(*cells: str) -> str:
        return f"| {' | '.join(cells)} |"

    months = [fixed() + by_traffic(events) for events in MONTHLY_EVENTS]
    rows = [row("USD a month", "Counted as", *(f"{events:,} events" for events in MONTHLY_EVENTS))]
    rows.append("|---|---|" + "--:|" * len(months))
    for lines in zip(*months, strict=True):
        rows.append(row(lines[0].name, lines[0].arithmetic, *(f"{line.dollars:.2f}" for line in lines)))
    rows.append(row("**Total**", "", *(f"**{sum(line.dollars for line in month):.2f}**" for month in months)))
    return "\n".join(rows)


if __name__ == "__main__":
    print(table())
