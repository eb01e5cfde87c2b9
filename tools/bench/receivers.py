"""`bird` beside three alternatives, taking turns so that a busy moment falls on all of them."""

import contextlib
import io
import shutil
import ssl
import subprocess
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles

from bench import chart
from bench.events import deliveries, forged
from bench.function import MB, Function, Run, release
from bench.report import figure, table
from bench.standin import BUILT, ROUND_TRIP_MS, Canned, StandIn

HERE = Path(__file__).parent
COLD_STARTS, WARM_UP, WARM_ROUNDS, WARM_EACH = 20, 200, 16, 40
# TCP, TLS and the secret, and then the put on a connection that was opened meanwhile.
COLD_FLOOR_MS = 4 * ROUND_TRIP_MS


@dataclass
class Contender:
    name: str
    command: list[str | Path]
    env: dict[str, str]
    package: list[Path]
    cold: list[Run] = field(default_factory=list)
    warm: list[Run] = field(default_factory=list)

    def figures(self) -> dict[str, float]:
        times = [ms for run in self.warm for ms in run.times_ms]
        return {
            "Cold ms": median(run.median_ms for run in self.cold),
            "Cold CPU ms": median(run.cpu_ms for run in self.cold),
            "Warm ms": median(times),
            "Warm p99 ms": quantiles(times, n=100)[-1],
            "Warm CPU ms": median(run.each(run.cpu_ms) for run in self.warm),
            "AWS calls": round(sum(len(run.exchanges) for run in self.warm) / len(times)),
            "Peak MB": self.warm[-1].peak_mb,
            "Zip MB": zipped_mb(self.package),
        }


def zipped_mb(files: list[Path]) -> float:
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for file in files:
            package.write(file, file.relative_to(file.anchor))
    return archive.tell() / MB


def contenders(aws: StandIn) -> list[Contender]:
    env = aws.env() | {"QUEUE_URL": f"{aws.queue_prefix}bird"}
    plain, bundle, packages = BUILT / "lambda/plain/bootstrap", BUILT / "bundle/index.mjs", BUILT / "python"
    node = shutil.which("node") or "node"
    node_version = subprocess.check_output([node, "--version"], text=True).removeprefix("v").split(".")[0]
    system_roots = {"SSL_CERT_FILE": aws.trusting(Path(ssl.get_default_verify_paths().openssl_cafile))}
    python = {
        "PYTHONPATH": f"{packages}:{HERE / 'rivals/python'}",
        "AWS_CA_BUNDLE": aws.trusting(packages / "botocore/cacert.pem"),
    }
    # Lambda's Python runtime brings boto3 and the runtime client.
    python_package = [*packages.glob("aws_lambda_powertools/**/*.py"), *packages.glob("standardwebhooks/*.py")]
    return [
        Contender("lambda-webhooks", [release("bird")], env, [release("bird")]),
        Contender("Plain Rust", [plain], env | system_roots, [plain]),
        Contender(f"Node {node_version}", [node, bundle], env | {"NODE_EXTRA_CA_CERTS": str(aws.root)}, [bundle]),
        Contender(
            f"Python 3.{sys.version_info.minor}",
            [sys.executable, "-S", "-m", "awslambdaric", "powertools_receiver.handler"],
            env | python,
            python_package,
        ),
    ]


def measure(aws: StandIn, everyone: list[Contender]) -> float:
    """Fills in each contender's runs, and gives the warm time of a function that does nothing but one call."""
    # The first start reads the files from disk, and is not counted.
    for turn in range(1 + COLD_STARTS):
        event, shift = deliveries(1), turn % len(everyone)
        for contender in everyone[shift:] + everyone[:shift]:
            with Function(aws, contender.command, contender.env) as function:
                contender.cold += [function.run(event)][:turn]
                if not turn:
                    function.run([forged()], refused=True)
    with contextlib.ExitStack() as running:
        bare = running.enter_context(Function(aws, [sys.executable, "-S", HERE / "bare.py"], aws.env()))
        functions = [running.enter_context(Function(aws, each.command, each.env)) for each in everyone]
        floor = []
        for function in functions:
            function.run(deliveries(WARM_UP))
        for _ in range(WARM_ROUNDS):
            events = deliveries(WARM_EACH)
            floor += bare.run(events).times_ms
            for contender, function in zip(everyone, functions, strict=True):
                contender.warm.append(function.run(events))
    return median(floor)


def targets(ours: dict[str, float], plain: dict[str, float]) -> str:
    def gain(name: str, least: float) -> str:
        return f"{least}x {verdict(plain[name] / ours[name] >= least)}"

    def within(name: str, most: float) -> str:
        return f"{most:g} {name.split()[-1]} {verdict(ours[name] <= most)}"

    def ratio(name: str) -> str:
        return f"{figure(plain[name] / ours[name])}x"

    rows = [
        ("Cold ms", gain("Cold ms", 2.5), within("Cold ms", COLD_FLOOR_MS + 5)),
        ("Cold CPU ms", gain("Cold CPU ms", 5), gain("Cold CPU ms", 8)),
        ("Warm ms", gain("Warm ms", 1.9), within("Warm ms", ROUND_TRIP_MS + 0.6)),
        ("Warm CPU ms", gain("Warm CPU ms", 2.5), gain("Warm CPU ms", 4)),
        ("Peak MB", within("Peak MB", 12), within("Peak MB", 8)),
        ("Zip MB", within("Zip MB", 4.5), within("Zip MB", 2.5)),
    ]
    return table(["Figure", "Better than plain Rust", "Must", "Aim"], [(n, ratio(n), *row) for n, *row in rows])


def verdict(holds: bool) -> str:
    return "(met)" if holds else "(missed)"


def run(chart_file: Path | None) -> str:
    with StandIn(Canned()) as aws:
        everyone = contenders(aws)
        bare_ms = measure(aws, everyone)
    figures = {contender.name: contender.figures() for contender in everyone}
    ours, plain, *_ = figures.values()
    if chart_file:
        titles = {"Cold ms": "Cold start, ms", "Warm ms": "Warm answer, ms", "Warm CPU ms": "Warm CPU, ms"}
        titles["Peak MB"] = "Peak memory, MB"
        panels = {title: [each[name] for each in figures.values()] for name, title in titles.items()}
        caption = (
            f"One 2 KB event; less is better. Measured on loopback with {ROUND_TRIP_MS} ms a round trip, not on AWS."
        )
        chart_file.write_text(chart.draw(list(figures), panels, caption))
    floors = {"Network alone": {"Cold ms": COLD_FLOOR_MS, "Warm ms": ROUND_TRIP_MS}}
    rows = figures | {"Bare sockets": {"Warm ms": bare_ms}} | floors
    body = [(name, *(row.get(head, "") for head in ours)) for name, row in rows.items()]
    return f"{table(['Receiver', *ours], body)}\n\n{targets(ours, plain)}"
