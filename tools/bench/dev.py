"""`make dev`: how long it takes to be ready, and to answer after a save."""

import contextlib
import os
import time
import urllib.error
from collections.abc import Iterator
from statistics import median

from bench.report import table
from stack import project
from stack.local import DIRECT
from stack.processes import LOOPBACK, ROOT, Process, StackError, free_port, wait_until

REPEATS = 3


@contextlib.contextmanager
def started(port: int) -> Iterator[float]:
    printed: list[str] = []
    began = time.perf_counter()
    dev = Process(["make", "dev", f"PORT={port}", f"AWS_PORT={free_port()}"], os.environ, printed.append)
    try:
        wait_until(lambda: not dev.alive or any(line.startswith("Ready") for line in printed), "make dev", 900)
        if not dev.alive:
            raise StackError(f"make dev stopped: {printed[-5:]}")
        yield time.perf_counter() - began
    finally:
        dev.stop()


def answers(port: int) -> bool:
    """Whether `bird` itself refuses an unsigned request."""
    try:
        DIRECT.open(f"http://{LOOPBACK}:{port}/lambda-url/bird/", b"{}", timeout=300).close()
    except OSError as error:
        return isinstance(error, urllib.error.HTTPError) and error.code == 401
    return False


def save_to_answer(port: int) -> float:
    source, binary = ROOT / "functions/bird/src/main.rs", project.binary("bird")
    wait_until(lambda: answers(port), "bird to answer", 300)
    linked, began = binary.stat().st_mtime, time.perf_counter()
    # The same bytes, so that an interrupted run leaves the checkout as it was.
    source.write_bytes(source.read_bytes())
    wait_until(lambda: answers(port) and binary.stat().st_mtime > linked, "bird to be built again", 300)
    return time.perf_counter() - began


def run() -> str:
    port, starts = free_port(), []
    # The first start builds whatever is out of date.
    for _ in range(1 + REPEATS):
        with started(port) as seconds:
            starts.append(seconds)
    with started(port):
        saves = [save_to_answer(port) for _ in range(REPEATS)]
    rows = [("Start to ready, all built", median(starts[1:])), ("Save of a function to its answer", median(saves))]
    return table(["`make dev`", "Seconds"], rows)
