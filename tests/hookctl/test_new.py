"""`hookctl new`, in a copy of the checkout from which every other provider has been deleted."""

import os
import shutil
import subprocess
import sys
import time
import urllib.request

import pytest

from stack import project
from stack.local import DIRECT
from stack.processes import ROOT, Process, free_port, wait_until

LEDGER = """ledger-app --signature-header Ledger-Signature --signature-prefix v1= --timestamp-header Ledger-Signature
    --timestamp-prefix t= --timestamp-unit milliseconds --signed {header:Ledger-Id}:{timestamp}:{body}
    --algorithm hmac-sha512 --encoding base64 --key hex --id header:Ledger-Id --type json:/meta/kind"""
OTHERS = [
    "plain --signature-header X-Signature",
    "keyed --signature-header X-Signature --algorithm ed25519 --key base64 --id none --signed {method}{url}{body}",
]


def new(directory, arguments):
    command = [project.binary("hookctl"), "new", *arguments.split()]
    return subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.fixture
def checkout(tmp_path):
    for name in ("events", "functions", "shared", "tools"):
        gone = ["target", "node_modules", *(project.providers() if name in ("events", "functions") else [])]
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns(*gone))
    for file in [ROOT / "Cargo.lock", *ROOT.glob("*.toml")]:
        shutil.copy(file, tmp_path)
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    return tmp_path


@pytest.fixture
def env(checkout):
    """With a copy of the compiled dependencies. Sharing the directory would replace the real hookctl."""

    def programs(directory, names):
        is_deps = directory.endswith("deps")
        return [name for name in names if is_deps and "." not in name]

    for name in ("deps", "build", ".fingerprint"):
        shutil.copytree(project.binary(name), checkout / "target/debug" / name, ignore=programs)
    yield os.environ | {
        "CARGO_TARGET_DIR": str(checkout / "target"),
        "CARGO_INCREMENTAL": "0",
        "PYTHONPATH": str(checkout / "tools"),
    }
    shutil.rmtree(checkout / "target")


def test_a_new_provider_builds_passes_its_test_and_handles_what_openssl_signed(checkout, env):
    for arguments in (LEDGER, *OTHERS):
        assert (made := new(checkout / "events", arguments)).returncode == 0, made.stderr
    for command in ("build", "test", "fmt --all --check"):
        done = subprocess.run(["cargo", *command.split()], cwd=checkout, env=env, capture_output=True, text=True)
        assert done.returncode == 0 and "warning" not in done.stderr, done.stdout + done.stderr
        assert command != "test" or done.stdout.count("accepts_only_the_signed_bytes ... ok") == 3

    lines, port = [], free_port()
    dev = Process(
        [sys.executable, "-m", "stack", "dev", "--port", str(port), "--aws-port", str(free_port())], env, lines.append
    )
    try:
        wait_until(lambda: any("Ready" in line for line in lines) or not dev.alive, "make dev", 120)
        key = (checkout / ".tools/dev/secrets/ledger-app").read_text().strip()
        at, body = int(time.time() * 1000), '{"meta":{"kind":"entry.posted"}}'
        openssl = f"openssl dgst -sha512 -mac HMAC -macopt hexkey:{key} -binary | openssl base64 -A"
        signature = subprocess.check_output(openssl, shell=True, input=f"e1:{at}:{body}", text=True)
        headers = {"Ledger-Id": "e1", "Ledger-Signature": f"t={at},v1={signature}"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/lambda-url/ledger-app/", body.encode(), headers)
        assert DIRECT.open(request).read() == b'{"status":"stored"}'
        (line,) = wait_until(lambda: [line for line in lines if "handled" in line], "the worker")
        assert 'event_id="e1"  type="entry.posted"' in line
    finally:
        dev.stop()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("../up --signature-header S", "lower-case letters"),
        ("worker --signature-header S", "functions/worker exists"),
        ("verify --signature-header S", "another part of the build"),
        ("a", "--signature-header"),
        ("a --signature-header S --signed {timestamp}", "must hold {body}"),
        ("a --signature-header S --timestamp-header T --signed {body}", "unsigned time"),
        ("a --signature-header S --timestamp-header S", "share a header"),
        ("a --signature-header S --id data.id", "json:/data/id"),
    ],
)
def test_a_bad_description_is_refused_and_writes_nothing(checkout, arguments, reason):
    refused = new(checkout, arguments)
    assert refused.returncode == 2 and reason in refused.stderr
    assert list((checkout / "events").iterdir()) == []
