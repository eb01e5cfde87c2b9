"""Every provider, with bodies from small to the largest that Lambda passes on."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bench.events import compact, lines
from bench.function import Function, release
from bench.report import size_name, table
from bench.standin import BUILT, Canned, StandIn
from stack import project
from stack.emulator import Emulator
from stack.processes import ROOT, StackError, free_port
from stack.resources import Resources

SIZES = (200, 20_000, 300_000, 4_000_000)
REPEATS = 5
# The most events that a request may hold.
MAX_REPEATS = 10_000


class Sender:
    """Signs as one provider does, with a secret that `hookctl` made for it."""

    def __init__(self, resources: Resources, provider: str) -> None:
        self.provider, self._env = provider, resources.aws.env
        resources.add_endpoint(provider, provider, "https://localhost/")
        self._hookctl("secrets", "generate", provider)
        name = resources.parameter(f"secrets/{provider}")
        self.secret = resources.aws.client("ssm").get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"]
        samples = sorted((ROOT / "events" / provider).glob("*.http"))
        marked = [path for path in samples if path.read_bytes().startswith(b"# default")]
        sample = next(path for path in marked + samples if not path.name.startswith("handshake"))
        self._head, _, self.sample = sample.read_text().partition("\n\n")

    def sign(self, body: str) -> Any:
        with tempfile.NamedTemporaryFile(suffix=".http") as file:
            Path(file.name).write_text(f"{self._head}\n\n{body}")
            return json.loads(self._hookctl("sign", self.provider, file.name))

    def receiver(self, aws: StandIn) -> Function:
        aws.respond = Canned(self.secret)
        return Function(aws, [release("any-provider")], aws.env(self.provider) | {"PROVIDER": self.provider})

    def _hookctl(self, *arguments: str) -> bytes:
        done = subprocess.run([release("hookctl"), "--local", *arguments], env=self._env, capture_output=True)
        if done.returncode:
            raise StackError(f"hookctl failed for {self.provider}: {done.stderr.decode()}")
        return done.stdout


@contextlib.contextmanager
def senders(*providers: str) -> Iterator[list[Sender]]:
    with Emulator(free_port(), BUILT / "aws.log") as aws:
        resources = Resources(aws, "local")
        yield [Sender(resources, provider) for provider in providers]


def one_event(sample: str, size: int) -> str:
    """The sample's first event, with fields added to bring it to about `size` bytes."""
    if not sample.startswith(("{", "[")):
        # Percent-encoding makes this JSON about two thirds longer.
        return f"{sample}&{urlencode({'Lines': compact(lines((size - len(sample)) * 3 // 5))})}"
    document = json.loads(sample)
    event = document[0] if isinstance(document, list) else document
    event["lines"] = lines(size - len(compact(event)))
    return compact([event] if isinstance(document, list) else event)


def many_events(sample: str, size: int) -> str | None:
    """The sample with its first event repeated to about `size` bytes, if its provider sends batches."""
    document = json.loads(sample) if sample.startswith(("{", "[")) else {}
    if not (events := document if isinstance(document, list) else document.get("entry")):
        return None
    events[:] = events[:1] * min(MAX_REPEATS, max(1, size // len(compact(events[0]))))
    return compact(document)


def run() -> str:
    rows = []
    with senders(*project.providers()) as every, StandIn(Canned()) as aws:
        for sender in every:
            for suffix, grow in (("", one_event), (", as a batch", many_events)):
                runs = []
                for body in filter(None, (grow(sender.sample, size) for size in SIZES)):
                    with sender.receiver(aws) as function:
                        function.run([event := sender.sign(body)])
                        runs.append(function.run([event] * REPEATS))
                if runs:
                    times, peaks = [each.median_ms for each in runs], [each.peak_mb for each in runs]
                    rows.append([sender.provider + suffix, *times, runs[-1].cpu_ms / REPEATS, *peaks[2:]])
    names = [size_name(size) for size in SIZES]
    heads = [*(f"{name}, ms" for name in names), f"{names[-1]}, CPU ms", *(f"{name}, peak MB" for name in names[2:])]
    return table(["Provider", *heads], rows)
