"""`make dev`'s stack: every function under `cargo lambda watch`, with the emulator's own triggers."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from stack import project
from stack.local import LocalStack
from stack.processes import ROOT, Process, free_port, is_listening, wait_until
from stack.server import Answer, Server
from support.rig import need

ENV = os.environ | {"PYTHONPATH": "tools"}


def stack_command(command, port, aws_port):
    return [sys.executable, "-m", "stack", command, "--port", str(port), "--aws-port", str(aws_port)]


def test_every_provider_reaches_the_worker_whatever_is_in_the_shell(tmp_path, monkeypatch):
    strays, lines = [], []
    with Server(lambda call: strays.append(call) or Answer(500)) as decoy:
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL_SSM"):
            monkeypatch.setenv(name, decoy.url)
        monkeypatch.setenv("AWS_PROFILE", "production")
        monkeypatch.setenv("WEBHOOK_TABLE", "production")
        with LocalStack(tmp_path, lines.append) as stack:
            for provider in project.providers():
                assert (sent := stack.hookctl("send", provider)).returncode == 0, (provider, sent)

            def handled():
                return {json.loads(line)["endpoint"] for line in lines if '"outcome":"handled"' in line}

            wait_until(lambda: handled() == set(project.providers()), "the worker to handle each provider's event")
    assert strays == []


def test_the_forwarder_can_point_at_an_application_on_localhost(tmp_path):
    need("bird")
    calls = []
    app = Server(lambda call: calls.append(call) or Answer())
    with app, LocalStack(tmp_path, print, forward_url=app.url) as stack:
        stack.hookctl("send", "bird", "sms.received")
        (call,) = wait_until(lambda: calls, "the forwarded event")
    secret = (tmp_path / "secrets/forwarder").read_text().strip()
    assert Webhook(secret).verify(call.body, call.headers)["type"] == "sms.received"


def descendants(pid):
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    children = [int(child) for child, parent in map(str.split, table.splitlines()) if int(parent) == pid]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_dev_shows_events_serves_make_invoke_and_leaves_nothing_behind(tmp_path):
    need("bird")
    lines, ports = [], (free_port(), free_port())
    dev = Process([*stack_command("dev", *ports), "--directory", tmp_path], ENV, lines.append)
    try:
        wait_until(lambda: any("Ready" in line for line in lines) or not dev.alive, "make dev", 120)
        invoked = subprocess.run(stack_command("invoke", *ports), cwd=ROOT, env=ENV, capture_output=True, text=True)
        assert json.loads(invoked.stdout)["body"] == '{"status":"stored"}', invoked
        wait_until(lambda: any("handled" in line for line in lines), "the event to be shown")
        assert any('function="worker"' in line for line in lines)
        assert not any("INFO" in line or "MAX_CONCURRENCY" in line for line in lines)
        started = descendants(dev.child.pid)
        assert len(started) >= 5
        if Path("/proc/net/tcp").exists():
            listening = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()[1:]]
            assert {row[1] for row in listening if row[3] == "0A"} >= {f"0100007F:{port:04X}" for port in ports}

        dev.child.send_signal(signal.SIGINT)
        assert dev.child.wait(30) == 0
        wait_until(lambda: not any(map(is_running, started)), "every process to end", 5)
        assert not any(map(is_listening, ports))
    finally:
        dev.stop()


def test_a_busy_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        done = subprocess.run(
            stack_command("dev", free_port(), port), cwd=ROOT, env=ENV, capture_output=True, text=True
        )
    assert done.returncode == 1
    assert done.stderr == f"error: port {port} is in use: stop what has it, or run `make dev AWS_PORT={port + 10}`\n"


@pytest.mark.parametrize(("present", "named"), [([], "Rust"), (["cargo"], "C compiler"), (["cargo", "cc"], "Python")])
def test_a_missing_prerequisite_gets_one_line(tmp_path, present, named):
    for name in present:
        (tmp_path / name).symlink_to("/bin/sh")
    done = subprocess.run(
        [ROOT / "tools/check-prerequisites"], env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 1 and named in done.stderr and done.stderr.count("\n") == 1
