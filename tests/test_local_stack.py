"""`make dev`, in a copy of the checkout whose worker is a fixture."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from stack import layout, project
from stack.processes import LOOPBACK, ROOT, free_port, is_listening, wait_until
from stack.server import Answer, Server
from support.checkout import Checkout
from support.signers import OTHER_SECRET, payload, standard
from support.stack_files import EXAMPLE, failed_payment

STANDARD = "{function: fixture-standard}"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    providers = ["fixture-standard", "fixture-timed", *project.providers()]
    with Checkout(tmp_path_factory.mktemp("checkout"), providers) as checkout:
        checkout.borrow_compiled_dependencies()
        yield checkout


def test_every_provider_is_built_when_first_called_and_reaches_the_worker_whatever_is_in_the_shell(checkout):
    strays = []
    with Server(lambda call: strays.append(call) or Answer(500)) as decoy:
        shell = dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL_SSM"], decoy.url)
        shell |= {"AWS_PROFILE": "production", "WEBHOOK_TABLE": "production"}
        with checkout.dev("endpoints: {own: {function: fixture-standard, consumer: none}}", env=shell) as dev:
            assert not dev.shown('function="worker"') and not dev.shown('function="fixture-timed"')
            for provider in ["fixture-timed", *project.providers()]:
                dev.hookctl("send", provider)
                dev.wait_for(f" {provider} ", "handled")
    assert strays == []


def test_named_endpoints_have_their_own_options_secrets_and_consumers(checkout):
    checkout.add_consumer(
        "billing", """Line::new("effect").event(&event).with("action", std::env::var("LEDGER")?).print();"""
    )
    stack = """
        endpoints:
          live: {function: fixture-timed, consumer: billing, options: {reply_text: thanks}, tolerance_secs: 7200}
          test: {function: fixture-timed}
        consumers:
          billing: {environment: {LEDGER: main}}
    """
    with checkout.dev(stack) as dev:
        assert dev.hookctl("send", "live", "--age", "1h").stdout == "200 OK thanks\n"
        assert "401" in dev.hookctl("send", "test", "--age", "1h", status=1).stdout
        assert "401" in dev.hookctl("send", "test", "--secret-file", dev.secret_file("live"), status=1).stdout
        assert "stored" in dev.hookctl("send", "test").stdout
        dev.wait_for(" live ", 'action="main"')
        dev.wait_for(" test ", "handled")
        assert len(dev.shown("effect")) == 1


def test_an_edit_goes_live_and_what_does_not_compile_loses_nothing(checkout):
    checkout.add_consumer("ledger", """Line::new("effect").with("action", "first").print();""")
    receiver, consumer = (checkout.root / f"functions/{name}/src/main.rs" for name in ("fixture-standard", "ledger"))
    good = {file: file.read_text() for file in (receiver, consumer)}
    with checkout.dev("endpoints: {shop: {function: fixture-standard, consumer: ledger}}") as dev:
        consumer.write_text("not Rust")
        dev.wait_for("broken", 'function="ledger"')
        assert "stored" in dev.hookctl("send", "shop").stdout

        receiver.write_text("not Rust")
        dev.wait_for("broken", 'function="fixture-standard"')
        status, text = dev.post("shop", b"{}")
        assert status == 502 and "functions/fixture-standard does not compile" in text and dev.shown("error")

        receiver.write_text(good[receiver])
        consumer.write_text(good[consumer].replace("first", "second"))
        dev.wait_for("effect", 'action="second"')
        wait_until(lambda: dev.post("shop", b"{}")[0] == 401, "the receiver to answer again", 60)


def test_a_function_that_dies_is_started_again(checkout):
    with checkout.dev(f"endpoints: {{shop: {STANDARD}}}") as dev:
        for name in ("worker", "relay", "fixture-standard"):
            for pid in [pid for pid in descendants(dev.child.pid) if command_of(pid).endswith(f"/{name}")] or [None]:
                os.kill(pid, signal.SIGKILL)
                wait_until(lambda pid=pid: not is_running(pid), "it to die")
        assert "stored" in dev.hookctl("send", "shop").stdout
        dev.wait_for(" shop ", "handled")


def test_secrets_survive_a_restart(checkout):
    stack, delivery = f"endpoints: {{kept: {STANDARD}}}", standard(b"{}", "a", [OTHER_SECRET])
    with checkout.dev(stack) as dev:
        dev.hookctl("secrets", "add", "kept", stdin=OTHER_SECRET)
        dev.hookctl("secrets", "add", "worker/api-key", stdin="hunter2")
        before = dev.hookctl("secrets", "list", "--json").stdout
    with checkout.dev(stack) as dev:
        assert dev.hookctl("secrets", "list", "--json").stdout == before and "worker/api-key" in before
        assert dev.post("kept", delivery.body, delivery.headers)[0] == 200


def test_two_stacks_in_one_checkout_keep_their_own_urls_and_events(checkout):
    with (
        checkout.dev(f"endpoints: {{shop: {STANDARD}}}") as first,
        checkout.dev(f"endpoints: {{shop: {STANDARD}}}") as second,
    ):
        for dev in (first, second):
            assert "stored" in dev.hookctl("send", "shop").stdout
            dev.wait_for(" shop ", "handled")
            assert f":{dev.port}/" in dev.hookctl("status", "shop").stdout


def test_the_forwarder_can_point_at_an_application_on_localhost(checkout):
    calls = []
    app = Server(lambda call: calls.append(call) or Answer())
    with app, checkout.dev(f"endpoints: {{shop: {STANDARD}}}", "--forward", app.url) as dev:
        dev.hookctl("send", "shop")
        (call,) = wait_until(lambda: calls, "the forwarded event")
    secret = dev.secret_file("forwarder").read_text().strip()
    assert Webhook(secret).verify(call.body, call.headers)["type"] == "thing.happened"


@pytest.mark.parametrize(
    ("forward", "expected"),
    [
        (None, {"remote": None, "local": "http://localhost:1/", "worked": None}),
        (
            "http://127.0.0.1:2/",
            {"remote": "http://127.0.0.1:2/", "local": "http://localhost:1/", "worked": "http://127.0.0.1:2/"},
        ),
    ],
)
def test_no_url_off_this_machine_is_ever_given_to_the_forwarder(forward, expected):
    def endpoint(consumer, url=None):
        return {"function": "any", "consumer": consumer, "options": {}, "forward_url": url}

    given = {
        "remote": endpoint("forwarder", "https://app.example.com/"),
        "local": endpoint("forwarder", "http://localhost:1/"),
    }
    endpoints = layout.plan({"endpoints": given | {"worked": endpoint("worker")}}, [], True, forward).endpoints
    routes = {name: endpoint.routes["default"] for name, endpoint in endpoints.items()}
    assert {name: route.settings["forward_url"] for name, route in routes.items()} == expected
    assert (routes["remote"].consumer is None) == bool(routes["remote"].waits_because) == (forward is None)


def test_the_example_with_routes_runs_and_a_pause_outlasts_an_edit(checkout):
    shutil.rmtree(checkout.root / "functions/billing", ignore_errors=True)
    source = checkout.add_consumer("billing", """Line::new("effect").event(&event).print();""") / "src/main.rs"
    calls, app = [], Server(lambda call: calls.append(call) or Answer())
    with app, checkout.dev(EXAMPLE.replace("APP", app.url)) as dev:
        dev.hookctl("secrets", "add", "forwarder/app-token", stdin="Bearer hunter2")
        dev.hookctl("pause", "stripe", "--route", "billing")
        source.write_text(source.read_text() + "\n")
        wait_until(lambda: len(dev.shown("started", '"billing"')) == 2, "the edit to go live", 120)
        for amount in (60000, 5):
            delivery = standard(
                failed_payment(amount).encode(), f"due{amount}", [dev.secret_file("stripe").read_text().strip()]
            )
            assert dev.post("stripe", delivery.body, delivery.headers)[0] == 200
        dev.hookctl("send", "clerk")
        dev.hookctl("send", "bird")
        for words in ([" bird "], [" clerk "], [" stripe ", 'route="alerts"']):
            dev.wait_for(*words, "handled")
        routes = json.loads(dev.hookctl("status", "stripe", "--json").stdout)[0]["routes"]
        assert [route["backlog"] for route in routes] == [0, 2, 2] and not dev.shown("effect")

        dev.hookctl("resume", "stripe")
        wait_until(lambda: len(dev.shown("effect", 'route="billing"')) == 2, "the paused events")
    (alert,) = [call for call in calls if call.path == "/alerts"]
    assert (alert.body, alert.headers["authorization"]) == (b'{"text":"Payment failed for cus_1"}', "Bearer hunter2")
    assert dev.secret_file("forwarder.d/app-token").read_text() == "Bearer hunter2\n"


def test_the_port_takes_requests_as_a_function_url_does(checkout):
    with checkout.dev(f"endpoints: {{shop: {STANDARD}}}") as dev:
        delivery = standard(payload("a"), "a", [dev.secret_file("shop").read_text().strip()])
        connection = http.client.HTTPConnection(LOOPBACK, dev.port)
        connection.request("POST", "/lambda-url/shop", iter([delivery.body[:5], delivery.body[5:]]), delivery.headers)
        assert connection.getresponse().status == 200
        connection.close()
        assert dev.post("shop", b"x" * 7_000_000)[0] == 413
        status, text = dev.post("shpo", b"")
        assert status == 404 and "shop" in json.loads(text)["endpoints"]


def test_a_mistake_in_the_stack_file_stops_it_with_one_message(checkout):
    (checkout.root / "typo.yaml").write_text("endpoints: {fixture-timed: {consumr: none}}")
    done = checkout.run("make", "dev", "FILE=typo.yaml", f"PORT={free_port()}", f"AWS_PORT={free_port()}", status=2)
    assert (
        "error: in typo.yaml: endpoints.fixture-timed.consumr is not a setting. The nearest is consumer." in done.stderr
    )


def descendants(pid):
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    children = [int(child) for child, parent in map(str.split, table.splitlines()) if int(parent) == pid]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def command_of(pid):
    return subprocess.run(["ps", "-o", "command=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()


def test_dev_serves_make_invoke_and_leaves_nothing_behind(checkout):
    with checkout.dev(f"endpoints: {{shop: {STANDARD}}}") as dev:
        ports = (dev.port, dev.aws_port)
        invoked = checkout.run(
            "make", "--silent", "invoke", "PROVIDER=shop", f"PORT={dev.port}", f"AWS_PORT={dev.aws_port}"
        )
        assert json.loads(invoked.stdout)["body"] == '{"status":"stored"}', invoked
        dev.wait_for("handled")
        started = descendants(dev.child.pid)
        assert len(started) >= 5
        if Path("/proc/net/tcp").exists():
            listening = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()[1:]]
            assert {row[1] for row in listening if row[3] == "0A"} >= {f"0100007F:{port:04X}" for port in ports}

        dev.child.send_signal(signal.SIGINT)
        assert dev.child.wait(30) == 0 and not dev.shown("Traceback")
        wait_until(lambda: not any(map(is_running, started)), "every process to end", 5)
        assert not any(map(is_listening, ports))


def test_a_busy_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        command = [sys.executable, "-m", "stack", "dev", "--port", str(free_port()), "--aws-port", str(port)]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | {"PYTHONPATH": "tools"}, capture_output=True, text=True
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
