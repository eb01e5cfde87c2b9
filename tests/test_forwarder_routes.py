"""The forwarder's route settings: headers, secrets, transforms, signing as the provider, and pace."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import stripe
from standardwebhooks import Webhook, WebhookVerificationError

from stack import project
from stack.server import Answer, Server
from support.rig import logged
from support.signers import OTHER_SECRET, SECRET, Delivery, github, payload, timed


@pytest.fixture
def app(rig):
    calls = []
    app = rig.enter_context(Server(lambda call: calls.append(call) or app.answer(call)))
    app.calls, app.answer = calls, lambda call: Answer()
    rig.resources.put_secrets("forwarder", SECRET)
    return app


def route(url, **settings):
    return {"consumer": "forwarder", "forward_url": url} | settings


def tries(rig, event_id):
    history = rig.hookctl_json("events", "show", "standard", event_id)["history"]
    return [one for step in history for one in step.get("tries", [])]


def test_secret_headers_and_urls_are_sent_and_never_kept(rig, app):
    headers = {"X-Team": "billing", "Authorization": {"secret": "app-token"}}
    rig.endpoint("standard", routes={"chat": route({"secret": "chat-url"}, forward_headers=headers)})
    assert "`hookctl secrets add forwarder/app-token`" in rig.hookctl("status", status=1).text
    rig.hookctl("secrets", "add", "forwarder/app-token", stdin=b"Bearer hunter2-hunter2\n")
    rig.hookctl("secrets", "add", "forwarder/chat-url", stdin=f"{app.url}/hooks/s3cr3t-path".encode())
    app.answer = lambda call: Answer(
        404, f"No {call.path} for {call.headers['authorization']}, Ada\x1b[2J".encode() * 99
    )
    (event_id,), forwarder = rig.store({}), rig.function("forwarder")
    assert len(rig.trigger(forwarder, "standard_chat")) == 1

    (call,), (one,) = app.calls, tries(rig, event_id)
    assert (call.path, call.headers["x-team"]) == ("/hooks/s3cr3t-path", "billing")
    assert call.headers["authorization"] == "Bearer hunter2-hunter2"
    assert (call.headers["webhook-id"], call.headers["x-webhook-route"]) == (f"standard_chat:{event_id}", "chat")
    assert (
        one["status"] == 404
        and one["reply"].startswith("No /hooks/[secret] for [secret], Ada")
        and len(one["reply"]) < 600
    )
    assert logged(forwarder, "retrying") and "Ada" not in "".join(forwarder.output)
    shown = rig.hookctl("events", "show", "standard", event_id).text
    assert "Ada" in shown and "\x1b" not in shown and "next try on chat" in shown
    assert not any(secret in shown + str(rig.items()) + str(forwarder.output) for secret in ("hunter2", "s3cr3t"))


@pytest.mark.parametrize(
    ("program", "headers", "expected"),
    [
        (
            '{text: "Payment failed for \\(.body.customer)"}',
            {},
            ("application/json", '{"text":"Payment failed for é\\""}'),
        ),
        (".body.customer", {}, ("application/json", '"é\\""')),
        (".body.customer", {"Content-Type": "text/plain"}, ("text/plain", 'é"')),
    ],
)
def test_a_transform_replaces_the_body_and_is_what_is_signed(rig, app, program, headers, expected):
    rig.endpoint("standard", routes={"chat": route(app.url, transform=program, forward_headers=headers)})
    (event_id,) = rig.store({"customer": 'é"'})
    assert rig.trigger(rig.function("forwarder"), "standard_chat") == []
    rig.hookctl("replay", "standard", event_id, "--route", "chat", "--to", app.url)
    assert [(call.headers["content-type"], call.body.decode()) for call in app.calls] == [expected] * 2
    if not headers:
        Webhook(SECRET).verify(app.calls[0].body, app.calls[0].headers)


def test_a_transform_that_fails_makes_a_dead_letter_and_keeps_the_body_out_of_the_log(rig, app):
    rig.endpoint("standard", routes={"chat": route(app.url, transform=".body.a.b")})
    (event_id,), forwarder = rig.store({"a": "private words"}), rig.function("forwarder")
    assert rig.trigger(forwarder, "standard_chat") == [] and app.calls == []
    assert "private words" in tries(rig, event_id)[0]["error"] and rig.depth("standard_chat-dead") == 1
    assert logged(forwarder, "dead") and "private words" not in "".join(forwarder.output)


def test_a_route_can_have_a_signing_secret_of_its_own(rig, app):
    rig.endpoint("standard", routes={"own": route(app.url, own_signing_secret=True), "shared": route(app.url)})
    assert "`hookctl secrets generate standard --route own`" in rig.hookctl("status", status=1).text
    assert "own_signing_secret" in rig.hookctl("secrets", "generate", "standard", "--route", "shared", status=2).errors
    secret = rig.hookctl("secrets", "generate", "standard", "--route", "own").text.strip()
    rig.store({})
    forwarder = rig.function("forwarder")
    assert rig.trigger(forwarder, "standard_own") == rig.trigger(forwarder, "standard_shared") == []
    for call, right, wrong in zip(app.calls, (secret, SECRET), (SECRET, secret), strict=True):
        Webhook(right).verify(call.body, call.headers)
        with pytest.raises(WebhookVerificationError):
            Webhook(wrong).verify(call.body, call.headers)

    (listed,) = rig.hookctl_json("secrets", "list", "standard", "--route", "own")
    rig.hookctl("secrets", "remove", "standard", listed["fingerprint"], "--route", "own", "--yes")
    assert [one["endpoint"] for one in rig.hookctl_json("secrets", "list")] == ["standard", "forwarder"]


def test_as_github_it_signs_with_the_secret_that_matched_and_keeps_githubs_headers(rig, app):
    routes = {"app": route(app.url, sign_as="provider")}
    rig.endpoint("github", secrets=f"{OTHER_SECRET}\n{SECRET}", routes=routes)
    sent = github(b'{"action": "opened"}', "guid-1")
    assert rig.receiver("github").status(sent) == 200
    rig.run_relay()
    assert rig.trigger(rig.function("forwarder"), "github_app") == []
    (call,) = app.calls
    assert call.body == sent.body and call.headers.items() >= sent.headers.items()
    assert "webhook-signature" not in call.headers


@pytest.mark.parametrize("provider", sorted({*project.providers(), "batch"} - {"discord", "sendgrid"}))
def test_a_second_receiver_accepts_what_is_signed_as_its_provider(rig, subject, provider):
    """Its checks are held to outside signatures elsewhere, so here it stands for the application."""
    application = rig.serve(provider, secrets=subject.secret.decode())
    subject.rig.resources.routes[provider] = routes = {"default": route(application.url, sign_as="provider")}
    subject.rig.resources.put_parameter(f"routes/{provider}", json.dumps({"routes": routes}))
    subject.rig.callback(
        rig.aws.client("ssm").delete_parameter, Name=subject.rig.resources.parameter(f"routes/{provider}")
    )
    for sample in subject.events:
        subject.outcome(subject.signed(sample, subject.secret))
    subject.rig.run_relay()
    forwarder = subject.rig.function("forwarder")
    while records := subject.rig.receive(provider):
        assert subject.rig.trigger(forwarder, provider, records) == [], forwarder.output
    assert len(rig.items("event")) == len(subject.rig.items("event")) > 0


def test_it_is_done_at_the_status_however_slow_the_rest_of_the_answer(rig, app):
    def answer_slowly(server):
        connection, _ = server.accept()
        rig.callback(connection.close)
        connection.recv(65536)
        connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 1000\r\n\r\nstill working")

    server = rig.enter_context(socket.create_server(("127.0.0.1", 0)))
    threading.Thread(target=answer_slowly, args=(server,), daemon=True).start()
    rig.endpoint("standard", routes={"default": route(f"http://127.0.0.1:{server.getsockname()[1]}/")})
    (event_id,) = rig.store({})
    assert rig.trigger(rig.function("forwarder", WEBHOOK_HANDLER_TIMEOUT_SECS="1"), "standard") == []
    assert [(one["status"], one["reply"]) for one in tries(rig, event_id)] == [(200, "still working")]


def test_a_long_retry_after_never_lets_the_message_expire(rig, app):
    app.answer = lambda call: Answer(503, headers={"retry-after": "43200"})
    rig.endpoint("standard", routes={"default": route(app.url)})
    rig.store({})
    forwarder, (record,), age_secs = rig.function("forwarder", WEBHOOK_MAX_TRIES="50"), rig.receive("standard"), 0
    while rig.trigger(forwarder, "standard", [record]):
        age_secs += logged(forwarder, "retrying", len(app.calls))[-1]["retry_in_secs"]
        record["attributes"]["SentTimestamp"] = str(int(time.time() - age_secs) * 1000)
    assert 12 < age_secs / 86400 < 14 and rig.depth("standard-dead") == 1


def test_several_instances_keep_to_the_pace_of_an_application_with_stripes_own_check(rig, app, capsys):
    arrivals, refused, lock = [], [], threading.Lock()

    def five_a_second(call):
        with lock:
            now = time.monotonic()
            if sum(at > now - 1 for at in arrivals) >= 5:
                refused.append(now)
                return Answer(429)
            arrivals.append(now)
        stripe.Webhook.construct_event(call.body, call.headers["stripe-signature"], SECRET)
        return Answer()

    app.answer = five_a_second
    rig.endpoint("stripe", routes={"app": route(app.url, sign_as="provider", max_per_second=5)})
    receiver = rig.receiver("stripe")
    for number in range(150):
        body = payload(f"evt_{number}", "invoice.paid", object="event")
        signature = timed(body, "").headers["x-timed-signature"]
        assert receiver.status(Delivery(body, {"stripe-signature": signature})) == 200
    rig.run_relay()

    def poll(forwarder):
        while rig.depth("stripe_app"):
            rig.trigger(forwarder, "stripe_app")
            time.sleep(0.1)

    started = time.monotonic()
    with ThreadPoolExecutor() as pool:
        list(pool.map(poll, [rig.function("forwarder", WEBHOOK_MAX_TRIES="1") for _ in range(5)]))
    with capsys.disabled():
        print(f"\n150 events at 5 a second took {time.monotonic() - started:.1f} s, with {len(refused)} answers of 429")
    assert (len(arrivals), refused) == (150, [])
    assert [claim["status"]["S"] for claim in rig.items("claim")] == ["done"] * 150


def test_a_pace_holds_for_any_consumer_and_what_finds_no_slot_waits(rig):
    rig.endpoint("standard", routes={"slow": {"consumer": "drill", "max_per_second": 0.1}})
    ids = rig.store({}, {}, {})
    consumer = rig.function("examples/drill", timeout=10, WEBHOOK_MAX_TRIES="1")
    assert len(rig.trigger(consumer, "standard_slow")) == 2
    assert [line["cause"] for line in logged(consumer, "waiting", 2)] == ["the route is at its max_per_second"] * 2
    claims = [rig.claim(one, "standard_slow") for one in ids]
    assert sorted((claim["status"], claim["attempts"]) for claim in claims) == [
        ("done", 1),
        ("queued", 0),
        ("queued", 0),
    ]
