"""Providers as they behave: they retry until they get a 2xx, resend, regroup and reorder. A forger joins in."""

import json
import random
import time
from dataclasses import dataclass, field

from stack.runtime import FunctionError
from support import signers

ENDPOINTS = ("standard", "timed", "noid", "batch", "once")
FILTER = 'if .body.n % 10 == 7 then error("unlucky") else .body.n % 2 == 0 end'


def is_picked(number):
    return number % 2 == 0


def fails_the_filter(number):
    return number % 10 == 7


@dataclass
class Attempt:
    endpoint: str
    bodies: dict
    forged: bool = False


@dataclass
class Sender:
    """Each event's body holds its number, as `n`. A forged one has a negative number."""

    seed: int
    events: int
    bodies: dict = field(default_factory=dict)
    # For some events, a second body that is sent under the same id. Whichever is stored second is the variant.
    rivals: dict = field(default_factory=dict)
    acknowledged: set = field(default_factory=set)
    acknowledged_bodies: set = field(default_factory=set)
    requests: int = 0
    endpoint_of: dict = field(default_factory=dict)
    # The number of the event that kills the `drill` consumer.
    poison: int | None = None

    def plan(self):
        chance, attempts = random.Random(self.seed), []
        while (number := len(self.bodies)) < self.events:
            endpoint = chance.choices(ENDPOINTS, [4, 4, 4, 1, 2])[0]
            count = min(chance.choice([1, 3, 14, 40]), self.events - number) if endpoint == "batch" else 1
            new = {n: self._body(endpoint, n, chance) for n in range(number, number + count)}
            if endpoint == "standard" and self.poison is None and number > self.events / 10 and is_picked(number):
                self.poison, new[number] = number, new[number].replace(b"{", b'{"then": "abort", ', 1)
            self.bodies |= new
            self.endpoint_of |= dict.fromkeys(new, endpoint)
            attempts.append(Attempt(endpoint, new))
            while chance.random() < 0.3:
                regrouped = chance.sample(sorted(new), chance.randint(1, count))
                attempts.append(Attempt(endpoint, {n: new[n] for n in regrouped}))
            if endpoint != "noid" and chance.random() < 0.15:
                self.rivals[number] = new[number].replace(b"{", b'{"rival": true, ', 1)
                attempts += [Attempt(endpoint, new | {number: self.rivals[number]})] * chance.randint(1, 2)
            if chance.random() < 0.05:
                attempts.append(Attempt(endpoint, {number: self._body(endpoint, -1 - number, chance)}, forged=True))
        # Out of order, but only so far: an id-less resend counts as new once its window has passed.
        places = [index + chance.uniform(0, 60) for index in range(len(attempts))]
        return [attempts[index] for index in sorted(range(len(attempts)), key=places.__getitem__)]

    def _body(self, endpoint, number, chance):
        if endpoint == "batch":
            return json.dumps(signers.batch_item(number, n=number)).encode()
        filler = signers.b64(
            chance.randbytes(600_000 if number % 400 in (20, 40, 60, 80) else chance.choice([30, 1500]))
        )
        update = {"verificationId": f"ver_{number // 40}", "changedAt": f"2027-01-02T10:00:{chance.randrange(60):02}Z"}
        fields = {"event": "verification.status_updated", "status": "approved", "n": number, "filler": filler}
        return json.dumps(fields | update).encode() + b"\r\n"

    def deliver(self, attempt, receivers):
        secrets = [signers.OTHER_SECRET if attempt.forged else signers.SECRET]
        ((number, body), *_) = attempt.bodies.items()
        for _ in range(1 if attempt.forged else 30):
            if attempt.endpoint == "batch":
                delivery = signers.batch(list(map(json.loads, attempt.bodies.values())), secrets)
            else:
                sign = {
                    "standard": signers.standard,
                    "timed": signers.timed,
                    "noid": signers.noid,
                    "once": signers.once,
                }
                delivery = sign[attempt.endpoint](body, f"evt_{number}", secrets)
            self.requests += 1
            try:
                status = receivers[attempt.endpoint].status(delivery)
            except FunctionError:
                continue
            assert status in ((401, 503) if attempt.forged else (200, 503))
            if status == 200:
                self.acknowledged.update(attempt.bodies)
                self.acknowledged_bodies.update(attempt.bodies.values())
                return
            time.sleep(0.2)
