"""`hookctl secrets` and `check`."""

import json

import pytest

from stack.server import Answer, Server
from support.proxy import Proxy
from support.signers import OTHER_SECRET, SECRET, standard


def stored(rig, name):
    parameters = rig.aws.client("ssm").get_parameters(
        Names=[rig.resources.parameter(f"secrets/{name}")], WithDecryption=True
    )
    return [(parameter["Type"], parameter["Value"]) for parameter in parameters["Parameters"]]


@pytest.mark.parametrize("saved_as", ["{}", "{}\n", "\ufeff{}\r\n\r\n", "\n  {}\t", "# new\n\u200b{}"])
def test_add_takes_a_secret_as_people_save_it(rig, saved_as):
    rig.endpoint("standard")
    done = rig.hookctl("secrets", "add", "standard", stdin=saved_as.format(OTHER_SECRET).encode())
    assert stored(rig, "standard") == [("SecureString", f"{OTHER_SECRET}\n{SECRET}")]
    assert OTHER_SECRET not in done.text + done.errors


@pytest.mark.parametrize(
    ("provider", "secret", "reason"),
    [
        ("standard", b" \r\n", "blank"),
        ("standard", b"whsec_not*base64", "base64"),
        ("standard", SECRET.encode("utf-16"), "UTF-16"),
        ("standard", f"{SECRET}\n{OTHER_SECRET}".encode(), "several lines"),
        ("echonova", b"whsec_AbCdEf", "signingSecretPrefix"),
        ("timed", b"sk_test_" + b"x" * 24, "API key"),
        ("timed", f'"{SECRET}"'.encode(), "quotes"),
        ("timed", f"STRIPE_SECRET={SECRET}".encode(), "NAME=value"),
        ("timed", b"SECRET=x", "NAME=value"),
        ("timed", "ab\u200bcd".encode(), "invisible character"),
        ("timed", b"# rotated in March", "comment"),
        ("standard-webhooks", b"whsec_not*base64", "base64"),
        ("adyen", b"not hex", "hex"),
        ("discord", b"abcd", "Ed25519 public key"),
    ],
)
def test_add_refuses_what_cannot_be_the_key(rig, provider, secret, reason):
    rig.endpoint(provider, secrets=None)
    assert reason in rig.hookctl("secrets", "add", provider, stdin=secret, status=2).errors
    assert stored(rig, provider) == []


def interrupt(rig, operation, secrets):
    """A proxy's URL, behind which someone else stores `secrets` just before `operation`."""
    proxy = rig.enter_context(Proxy(rig.aws))
    proxy.rules[operation] = lambda call: rig.resources.put_secrets("standard", secrets) or proxy.forward(call)
    return proxy.url


def test_remove_keeps_a_secret_that_was_added_while_it_made_its_checks(rig):
    rig.endpoint("standard")
    (old,) = rig.hookctl_json("secrets", "list", "standard")
    url = interrupt(rig, "BatchGetItem", f"{OTHER_SECRET}\n{SECRET}")
    rig.hookctl("secrets", "remove", "standard", old["fingerprint"], "--yes", AWS_ENDPOINT_URL=url)
    assert stored(rig, "standard") == [("SecureString", OTHER_SECRET)]


@pytest.mark.parametrize("first", [None, SECRET])
def test_a_change_that_undid_another_says_so(rig, first):
    rig.endpoint("standard", secrets=first)
    url = interrupt(rig, "PutParameter", "someone else's")
    done = rig.hookctl("secrets", "add", "standard", stdin=OTHER_SECRET.encode(), status=2, AWS_ENDPOINT_URL=url)
    assert "may have undone another" in done.errors


def test_a_secret_is_never_an_argument(rig):
    rig.endpoint("standard", secrets=None)
    errors = rig.hookctl("secrets", "add", "standard", SECRET, status=2).errors
    assert "never an argument" in errors and SECRET not in errors


def test_an_operator_can_see_that_the_old_secret_is_still_in_use(rig):
    receiver = rig.receiver("standard")
    rig.hookctl("secrets", "add", "standard", stdin=OTHER_SECRET.encode())
    assert receiver.status(standard(b"{}", "a", [SECRET])) == 200
    rig.run_relay()
    new, old = rig.hookctl_json("secrets", "list", "standard")
    assert new["last_matched_at"] is None and old["last_matched_at"]
    assert SECRET[6:] not in rig.hookctl("secrets", "list").text

    assert "last matched" in rig.hookctl("secrets", "remove", "standard", old["fingerprint"], status=2).errors
    rig.hookctl("secrets", "remove", "standard", old["fingerprint"], "--yes")
    assert stored(rig, "standard") == [("SecureString", OTHER_SECRET)]
    assert "has no secret" in rig.hookctl("secrets", "remove", "standard", new["fingerprint"], status=2).errors
    assert "no such secret" in rig.hookctl("secrets", "remove", "standard", "00000000", status=2).errors


def test_add_and_remove_leave_comments_in_place(rig):
    rig.endpoint("standard", secrets=f"# rotated in March\n{SECRET}")
    (old,) = rig.hookctl_json("secrets", "list", "standard")
    rig.hookctl("secrets", "add", "standard", stdin=OTHER_SECRET.encode())
    rig.hookctl("secrets", "remove", "standard", old["fingerprint"])
    assert stored(rig, "standard") == [("SecureString", f"{OTHER_SECRET}\n# rotated in March")]


def test_a_consumers_own_secret_is_replaced_listed_and_removed(rig):
    rig.endpoint("standard", consumer="billing")
    for text in (b"first", b"# second\nof two lines\n"):
        rig.hookctl("secrets", "add", "billing/api-key", stdin=text)
    assert stored(rig, "billing/api-key") == [("SecureString", "# second\nof two lines")]
    (row,) = rig.hookctl_json("secrets", "list", "billing")
    assert row["endpoint"] == "billing/api-key" and row in rig.hookctl_json("secrets", "list")
    assert "consumers: billing" in rig.hookctl("secrets", "add", "biling/api-key", stdin=b"x", status=2).errors
    assert "letters, digits" in rig.hookctl("secrets", "add", "billing/../standard", stdin=b"x", status=2).errors
    rig.hookctl("secrets", "remove", "billing/api-key", row["fingerprint"], "--yes")
    assert stored(rig, "billing/api-key") == []


@pytest.mark.parametrize(
    "provider",
    ["timed", "standard", "once", "myaza", "bird", "echonova", "github", "twilio", "linear", "hubspot", "slack"],
)
def test_check_passes_our_receivers_with_events_that_say_they_are_tests(rig, provider):
    receiver = rig.serve(provider, secrets=f"{SECRET}\n{OTHER_SECRET}")
    results = [row["result"] for row in rig.hookctl_json("check", receiver.url, "--yes", "--endpoint", provider)]
    assert "fail" not in results and results.count("pass") >= 6
    messages = rig.queued(provider)
    assert messages and all("hookctl_check_" in json.dumps(message) for message in messages)


def test_check_fails_a_receiver_that_accepts_anything(rig):
    careless = rig.enter_context(Server(lambda call: Answer(200)))
    done = rig.hookctl(
        "check", careless.url, "--provider", "fixture-timed", "--secret-file", "-", stdin=SECRET.encode(), status=1
    )
    assert [line.split(None, 1)[0] for line in done.text.splitlines() if "gets 401" in line] == ["FAIL"] * 5


def test_add_keeps_the_parameters_own_kms_key(rig):
    rig.endpoint("standard", secrets=None)
    ssm, name = rig.aws.client("ssm"), rig.resources.parameter("secrets/standard")
    key = rig.aws.client("kms").create_key()["KeyMetadata"]["KeyId"]
    ssm.put_parameter(Name=name, Value=SECRET, Type="SecureString", KeyId=key)
    proxy, puts = rig.enter_context(Proxy(rig.aws)), []
    proxy.rules["PutParameter"] = lambda call: puts.append(json.loads(call.body)) or proxy.forward(call)
    rig.hookctl("secrets", "add", "standard", stdin=OTHER_SECRET.encode(), AWS_ENDPOINT_URL=proxy.url)
    assert puts[0]["KeyId"] == key
