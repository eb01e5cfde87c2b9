"""Promises 2, 3 and 6 under faults. FAULT_EVENTS and FAULT_SEED change the run; `pytest -s` shows its counts.

The seed fixes the events, their order and the stream of faults. Which call meets which fault also depends on timing.
"""

import collections
import contextlib
import hashlib
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from chaos import FAULTS, Chaos, Witness
from sender import ENDPOINTS, FILTER, Sender, fails_the_filter, is_picked
from standardwebhooks import Webhook

from stack.processes import wait_until
from stack.resources import route_id
from stack.runtime import Function, FunctionError
from stack.server import Answer, Server
from support.proxy import json_answer
from support.rig import Receiver
from support.signers import SECRET

SEED = int(os.environ.get("FAULT_SEED", 1))
EVENTS = int(os.environ.get("FAULT_EVENTS", 300))
SENDERS = 4
TIMEOUT_SECS = 3
# The endpoint `standard` has these two beside its default route, which goes to the forwarder.
PICKED, PAUSED = "standard_picked", "standard_paused"
QUEUES = (*ENDPOINTS, PICKED, PAUSED)


def key_of(line):
    return f"{route_id(line['endpoint'], line.get('route', 'default'))}#{line['event_id']}"


class Run:
    def __init__(self, rig, events, rate, strip_conditions=False, sweep=True):
        self.rig, self.strip_conditions, self.sweep = rig, strip_conditions, sweep
        self.witness, self.sender = Witness(SEED, rate), Sender(SEED, events)
        self.finished = threading.Event()
        self.consumers, self.forwarded, self.queued = [], [], {}
        self.stream_idle_since = self.swept_since = 0
        self.paused_batches, self.ran_while_paused = 0, False
        self.app = rig.enter_context(Server(self.application))
        routes = {
            "default": {"consumer": "forwarder", "forward_url": self.app.url},
            "picked": {"consumer": "drill", "filter": FILTER},
            "paused": {"consumer": "worker"},
        }
        for endpoint in ENDPOINTS:
            rig.endpoint(endpoint, visibility_secs=TIMEOUT_SECS + 1, routes=routes if endpoint == "standard" else None)
        rig.resources.put_secrets("forwarder", SECRET)

    def application(self, call):
        Webhook(SECRET).verify(call.body, call.headers)
        self.forwarded.append((f"standard#{call.headers['x-webhook-event-id']}", call.body))
        return Answer()

    def function(self, binary, kind=Function, timeout=TIMEOUT_SECS, **env):
        proxy = Chaos(self.rig.aws, "receiver" if kind is Receiver else binary, self.witness, self.strip_conditions)
        proxy.function = self.rig.function(binary, kind=kind, timeout=timeout, proxy=proxy, **env)
        return proxy.function

    def repeat(self, step):
        while not self.finished.is_set():
            with contextlib.suppress(FunctionError):
                if not step():
                    time.sleep(0.1)

    def stream_trigger(self):
        """Gives up on a failed batch at once, which leaves the most to the sweeper."""
        relay = self.function("relay")

        def step():
            polled = time.monotonic()
            records = [
                record for record in self.rig.stream_records() if record["dynamodb"]["Keys"]["sk"]["S"] == "event"
            ]
            for start in range(0, len(records), 100):
                with contextlib.suppress(FunctionError):
                    relay.invoke({"Records": records[start : start + 100]})
            self.stream_idle_since = polled

        return step

    def consumer(self, binary, **env):
        self.consumers.append(self.function(binary, WEBHOOK_RETRY_BASE_SECS="0", **env))
        return self.consumers[-1]

    def note_queued(self, queue, records):
        for message in (json.loads(record["body"]) for record in records if queue in QUEUES):
            self.queued.setdefault(f"{queue}#{message['id']}", set()).add(self.rig.body_of(message))

    def connect_the_emulators_trigger(self):
        """hookctl pauses a real trigger, so this route has one."""
        worker = self.consumer("worker")

        def invoke(call):
            self.paused_batches += 1
            self.note_queued(PAUSED, records := json.loads(call.body)["Records"])
            answer = {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record in records]}
            with contextlib.suppress(FunctionError):
                answer = worker.invoke(call.body)
            return json_answer(answer)

        self.rig.resources.add_function("worker", self.rig.enter_context(Server(invoke)).url)
        trigger = self.rig.resources.connect_queue(PAUSED, "worker")
        self.rig.callback(self.rig.aws.client("lambda").delete_event_source_mapping, UUID=trigger)

    @contextlib.contextmanager
    def paused(self):
        self.rig.hookctl("pause", "standard", "--route", "paused")
        time.sleep(2)  # A batch may be on its way.
        before = self.paused_batches
        yield
        time.sleep(2)
        self.ran_while_paused = self.paused_batches > before
        self.rig.hookctl("resume", "standard", "--route", "paused")

    def queue_trigger(self, queue, function):
        def step():
            self.note_queued(queue, records := self.rig.receive(queue))
            return records and self.rig.trigger(function, queue, records) is not None

        return step

    def schedule(self):
        sweeper = self.function("sweeper", timeout=60, WEBHOOK_SWEEP_AFTER_SECS="2", WEBHOOK_SWEEP_AGAIN_SECS="4")

        def step():
            started = time.monotonic()
            if not sweeper.invoke({})["lag_secs"]:
                self.swept_since = started - 4
            self.finished.wait(max(0.5, 2 * (time.monotonic() - started)))

        return step

    def steps(self):
        yield self.stream_trigger()
        for endpoint in ENDPOINTS:
            yield self.queue_trigger(f"{endpoint}-spill", self.function("relay"))
            for _ in range(2):
                yield self.queue_trigger(endpoint, self.consumer("forwarder" if endpoint == "standard" else "worker"))
        for _ in range(2):
            yield self.queue_trigger(PICKED, self.consumer("examples/drill", WEBHOOK_MAX_TRIES="4"))
        if self.sweep:
            yield self.schedule()

    def receivers(self):
        return {
            endpoint: self.function(endpoint, Receiver, timeout=10, PROVIDER=f"fixture-{endpoint}")
            for endpoint in ENDPOINTS
        }

    def send(self, attempts, receivers):
        for attempt in attempts:
            self.sender.deliver(attempt, receivers)

    def settle(self):
        """Waits, with the faults still on, until nothing is left that could move an event."""

        def empty(queues):
            return lambda: not any(map(self.rig.depth, queues)) or time.sleep(0.2)

        sent = time.monotonic() + 1.5  # A delayed call may still land.
        wait_until(lambda: not self.sweep or self.swept_since > sent, "a sweep of the spill messages in S3", 900)
        wait_until(empty([f"{endpoint}-spill" for endpoint in ENDPOINTS]), "the spill queues to empty", 900)
        last_put = time.monotonic() + 1.5
        wait_until(lambda: self.stream_idle_since > last_put, "the stream to end", 900)
        wait_until(lambda: not self.sweep or self.swept_since > last_put, "a whole sweep", 900)
        wait_until(empty(QUEUES), "the queues to empty", 900)

    def run(self):
        attempts, receivers = self.sender.plan(), [self.receivers() for _ in range(SENDERS)]
        third = len(attempts) // 3
        self.connect_the_emulators_trigger()
        with ThreadPoolExecutor(32) as pool:
            triggers = [pool.submit(self.repeat, step) for step in self.steps()]

            def send(some):
                list(pool.map(self.send, [iter(some)] * SENDERS, receivers))

            try:
                send(attempts[:third])
                with self.paused():
                    send(attempts[third : 2 * third])
                send(attempts[2 * third :])
                self.settle()
            finally:
                self.finished.set()
            for trigger in triggers:
                trigger.result()
        return self

    def expected(self):
        """The deliveries that must complete, and those that must be dead. Each is a queue and an event's number."""
        sender = self.sender
        on_standard = {number for number in sender.acknowledged if sender.endpoint_of[number] == "standard"}
        done = {(sender.endpoint_of[number], number) for number in sender.acknowledged}
        done |= {(PAUSED, number) for number in on_standard}
        done |= {(PICKED, number) for number in on_standard if is_picked(number)}
        dead = {(PICKED, number) for number in on_standard if fails_the_filter(number) or number == sender.poison}
        return done - dead, dead

    def violations(self):
        sent, found = self.sender.bodies, collections.defaultdict(list)
        number_of = {key: json.loads(min(bodies))["n"] for key, bodies in self.queued.items()}
        found["forged"] = [key for key, number in number_of.items() if number < 0]
        lines = [line for consumer in self.consumers for line in consumer.logs()]
        # Where the table took none of its writes, a handler's success shows only in the log.
        finished = {key_of(line): 1 for line in lines if line["outcome"] == "handled"}
        completed = collections.Counter()
        for key, count in (finished | {key: len(tokens) for key, tokens in self.witness.completions.items()}).items():
            completed[key.partition("#")[0], number_of[key]] += count
        letters = [(queue, letter) for queue in QUEUES for letter in self.rig.drain(f"{queue}-dead")]
        self.dead = {(queue, json.loads(self.rig.body_of(letter))["n"]) for queue, letter in letters}
        to_complete, to_die = self.expected()
        found["lost"] = sorted((to_complete - completed.keys()) | (to_die - self.dead))
        found["not wanted"] = sorted(completed.keys() - to_complete)
        found["dead"] = sorted(self.dead - to_die)
        found["completed twice"] = [delivery for delivery, count in completed.items() if count > 1]
        found["ran while paused"] = self.ran_while_paused
        found["written twice"] = [key for key, count in self.witness.writes.items() if count > 1]

        seen = [(key, body) for key, bodies in self.queued.items() for body in bodies] + self.forwarded
        versions = {number: {body, self.sender.rivals.get(number, body)} for number, body in sent.items()}
        found["wrong bytes"] = [key for key, body in seen if body not in versions.get(number_of[key], ())]
        found["variant queued"] = [key for key, bodies in self.queued.items() if len(bodies) > 1]
        kept = collections.Counter(map(self.rig.body_in, self.rig.items("event") + self.rig.items("variant")))
        found["not kept"] = [json.loads(body)["n"] for body in self.sender.acknowledged_bodies - kept.keys()]
        found["kept twice"] = [json.loads(body)["n"] for body, count in kept.items() if count > 1]
        for line in (line for line in lines if "body_sha256" in line):
            key = key_of(line)
            if line["body_sha256"] not in {hashlib.sha256(body).hexdigest()[:16] for body in self.queued[key]}:
                found["wrong bytes"].append(key)
        reached_app = {key for key, _ in self.forwarded}
        found["lost"] += [
            key for key in self.witness.completions if key.startswith("standard#") and key not in reached_app
        ]
        return {name: keys for name, keys in found.items() if keys}

    def report(self):
        faults, calls = self.witness.faults, self.witness.calls
        by_kind = {kind: sum(count for (_, _, fault), count in faults.items() if fault == kind) for kind in FAULTS}
        unmet = [(*call, fault) for call in calls for fault in FAULTS if not faults[(*call, fault)]]
        forwarded = len({key for key, _ in self.forwarded})
        pairs, sender = len(calls) * len(FAULTS), self.sender
        print(f"\nseed {SEED}: {len(sender.acknowledged)} events acknowledged in {sender.requests} requests")
        print(f"{len(self.witness.completions)} completed; {len(self.forwarded)} posts for {forwarded} forwarded")
        print(
            f"{len(self.expected()[0])} deliveries were to complete; {len(self.dead)} are dead, one of them the poison"
        )
        print(f"{len(self.rig.items('variant'))} variants; {self.witness.over_capacity} relay puts were throttled")
        print(f"{calls.total()} AWS calls, {sum(by_kind.values())} faults: {by_kind}")
        print(f"{pairs - len(unmet)} of {pairs} pairs of call and fault were met")
        if sender.events >= 1000:  # A short run has no time for the rare calls.
            print(f"not met: {unmet}")


def test_every_acknowledged_event_is_handled_once_with_the_right_bytes(rig, capsys):
    run = Run(rig, EVENTS, rate=0.03).run()
    violations = run.violations()
    with capsys.disabled():
        run.report()
    assert violations == {}
    assert (PICKED, run.sender.poison) in run.dead and len(run.dead) > 1
    assert len(run.sender.acknowledged) == EVENTS
    assert len(rig.items("variant")) == len(run.sender.rivals) > 0 and run.witness.over_capacity > 0
    for role in ("receiver", "relay", "sweeper", "worker", "forwarder"):
        assert {fault for (who, _, fault), count in run.witness.faults.items() if who == role and count} == set(FAULTS)


def test_it_fails_without_the_condition_on_the_put(rig):
    assert Run(rig, 60, rate=0, strip_conditions=True).run().violations().keys() >= {
        "written twice",
        "completed twice",
        "not kept",
    }


def test_it_fails_without_the_sweeper(rig):
    assert Run(rig, 60, rate=0.03, sweep=False).run().violations().keys() - {"not kept"} == {"lost"}


def test_with_the_consumer_down_and_then_back_everything_is_handled(rig):
    rig.endpoint("standard", visibility_secs=1)
    ids = rig.store(*[{}] * 25)
    broken, worker = rig.function("worker", WEBHOOK_TABLE=""), rig.function("worker")
    for _ in range(3):
        with contextlib.suppress(FunctionError):
            rig.trigger(broken, "standard")
    assert rig.depth("standard") == 25
    wait_until(lambda: rig.trigger(worker, "standard") == [] and rig.depth("standard") == 0, "the queue to empty")
    assert sorted(claim["pk"]["S"] for claim in rig.items("claim") if claim["status"]["S"] == "done") == sorted(
        f"standard#{id_}" for id_ in ids
    )
