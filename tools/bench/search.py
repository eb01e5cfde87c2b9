"""hookctl's searches, against a stand-in that holds the table's items ready to send."""

import bisect
import json
import time
from typing import Any

from bench.backlog import hookctl
from bench.events import deliveries
from bench.function import run_once
from bench.report import table
from bench.standin import STACK, Canned, StandIn, operation
from stack.processes import StackError
from stack.server import Answer, Call

SHARDS = 16
# One event in so many is a copy of the one that is searched for.
DIFFERENT_BODIES = 1000


class Table:
    """Event number n is `e<n>`, in shard n % 16, and was stored n ms after the first."""

    def __init__(self, items: list[dict[str, Any]], count: int) -> None:
        self.first_at = int(time.time() * 1000) - count
        self.shards = [range(shard, count, SHARDS) for shard in range(SHARDS)]
        self.rests = [json.dumps({name: item[name] for name in item if name != "pk"})[1:] for item in items]

    def __call__(self, call: Call) -> Answer:
        request = json.loads(call.body)
        match operation(call):
            case "GetParameter":
                return self.parameter(request["Name"])
            case "Query":
                return Answer(200, self.query(request).encode())
            case _:
                keys = request["RequestItems"][STACK]["Keys"]
                items = ",".join(self.item(key["pk"]["S"]) for key in keys if key["sk"]["S"] == "event")
                return Answer(200, f'{{"Responses":{{"{STACK}":[{items}]}}}}'.encode())

    def parameter(self, name: str) -> Answer:
        if "/routes/" in name:
            return Answer(400, b'{"__type":"ParameterNotFound"}')
        stack = {"table": STACK, "bucket": "", "queue_url_prefix": "", "retention_days": 35}
        value = stack if name.endswith("/stack") else {"function": "bird", "consumer": "worker"}
        return Answer(200, json.dumps({"Parameter": {"Value": json.dumps(value), "Version": 1}}).encode())

    def item(self, key: str) -> str:
        return f'{{"pk":{{"S":"{key}"}},{self.rests[int(key.removeprefix("bird#e")) % len(self.rests)]}'

    def query(self, request: dict[str, Any]) -> str:
        numbers = self.shards[int(request["ExpressionAttributeValues"][":shard"]["S"].partition("#")[2])]
        if request.get("Select") == "COUNT":
            return json.dumps({"Count": len(numbers)})
        is_forwards = request["ScanIndexForward"]
        if start := request.get("ExclusiveStartKey"):
            place = bisect.bisect_left(numbers, int(start["n"]["N"]))
            numbers = numbers[place + 1 :] if is_forwards else numbers[:place]
        page = (numbers if is_forwards else numbers[::-1])[: request["Limit"]]
        entry = (
            '{{"pk":{{"S":"bird#e{}"}},"sk":{{"S":"event"}},"stored_at":{{"N":"{}"}},"type":{{"S":"email.delivered"}}}}'
        )
        entries = ",".join(entry.format(number, self.first_at + number) for number in page)
        more = f',"LastEvaluatedKey":{{"n":{{"N":"{page[-1]}"}}}}' if len(page) < len(numbers) else ""
        return f'{{"Items":[{entries}]{more}}}'


def run() -> str:
    events, rows = deliveries(DIFFERENT_BODIES), []
    with StandIn(Canned()) as aws:
        items = [put["Item"] for put in run_once(aws, "bird", events).requests("PutItem")]
    email_id = json.loads(events[0]["body"])["data"]["email_id"]
    searches = {
        "`list --contains`": f"list bird --json --limit 1000000 --contains {email_id}",
        "`list --where`": f'list bird --json --limit 1000000 --where .body.data.email_id=="{email_id}"',
        "`export`, all of them": "export bird",
    }
    for name, arguments in searches.items():
        for count in (10_000, 100_000):
            with StandIn(Table(items, count)) as aws:
                done = hookctl(aws, f"events {arguments}")
            expected = count // DIFFERENT_BODIES if name.startswith("`list") else count
            if (matches := done.output.count(b'"endpoint":"bird"')) != expected:
                raise StackError(f"{name} found {matches} events, and not {expected}")
            rows.append((name, count, done.seconds, count / done.seconds, done.cpu_secs, done.peak_mb))
    return table(["Search", "Events", "Seconds", "Events a second", "CPU seconds", "Peak MB"], rows)
