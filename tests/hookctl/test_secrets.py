"""`hookctl secrets`, `rejected` and `check`."""

import json
import time
import zlib

import pytest

from stack.server import Answer, Server
from support.proxy import Proxy
from support.rig import need
from support.signers import OTHER_SECRET, SECRET, Delivery, bird, github, payload


def stored(rig, name):
    parameters = rig.aws.client("ssm").get_parameters(
        Names=[rig.resources.parameter(f"secrets/{name}")], WithDecryption=True
    )
    return [(parameter["Type"], parameter["Value"]) for parameter in parameters["Parameters"]]


@pytest.mark.parametrize("saved_as", ["{}", "{}\n", "\ufeff{}\r\n\r\n", "\n  {}\t"])
def test_add_takes_a_secret_as_people_save_it(rig, saved_as):
    rig.endpoint("bird")
    done = rig.hookctl("secrets", "add", "bird", stdin=saved_as.format(OTHER_SECRET).encode())
    assert stored(rig, "bird") == [("SecureString", f"{OTHER_SECRET}\n{SECRET}")]
    assert OTHER_SECRET not in done.text + done.errors


@pytest.mark.parametrize(
    ("provider", "secret", "reason"),
    [
        ("bird", b" \r\n", "blank"),
        ("bird", b"whsec_not*base64", "base64"),
        ("bird", SECRET.encode("utf-16"), "UTF-16"),
        ("bird", f"{SECRET}\n{OTHER_SECRET}".encode(), "several lines"),
        ("echonova", b"whsec_AbCdEf", "signingSecretPrefix"),
        ("stripe", b"sk_test_" + b"x" * 24, "API key"),
        ("stripe", f'"{SECRET}"'.encode(), "quotes"),
        ("stripe", f"STRIPE_SECRET={SECRET}".encode(), "NAME=value"),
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
    proxy.rules[operation] = lambda call: rig.resources.put_secrets("bird", secrets) or proxy.forward(call)
    return proxy.url


def test_remove_keeps_a_secret_that_was_added_while_it_made_its_checks(rig):
    rig.endpoint("bird")
    (old,) = rig.hookctl_json("secrets", "list", "bird")
    url = interrupt(rig, "BatchGetItem", f"{OTHER_SECRET}\n{SECRET}")
    rig.hookctl("secrets", "remove", "bird", old["fingerprint"], "--yes", AWS_ENDPOINT_URL=url)
    assert stored(rig, "bird") == [("SecureString", OTHER_SECRET)]


@pytest.mark.parametrize("first", [None, SECRET])
def test_a_change_that_undid_another_says_so(rig, first):
    rig.endpoint("bird", secrets=first)
    url = interrupt(rig, "PutParameter", "someone else's")
    done = rig.hookctl("secrets", "add", "bird", stdin=OTHER_SECRET.encode(), status=2, AWS_ENDPOINT_URL=url)
    assert "may have undone another" in done.errors


def test_a_secret_is_never_an_argument(rig):
    rig.endpoint("bird", secrets=None)
    errors = rig.hookctl("secrets", "add", "bird", SECRET, status=2).errors
    assert "never an argument" in errors and SECRET not in errors


def test_an_operator_can_see_that_the_old_secret_is_still_in_use(rig):
    receiver = rig.receiver("bird")
    rig.hookctl("secrets", "add", "bird", stdin=OTHER_SECRET.encode())
    assert receiver.status(bird(b"{}", "a", [SECRET])) == 200
    rig.run_relay()
    new, old = rig.hookctl_json("secrets", "list", "bird")
    assert new["last_matched_at"] is None and old["last_matched_at"]
    assert SECRET[6:] not in rig.hookctl("secrets", "list").text

    assert "last matched" in rig.hookctl("secrets", "remove", "bird", old["fingerprint"], status=2).errors
    rig.hookctl("secrets", "remove", "bird", old["fingerprint"], "--yes")
    assert stored(rig, "bird") == [("SecureString", OTHER_SECRET)]
    assert "has no secret" in rig.hookctl("secrets", "remove", "bird", new["fingerprint"], status=2).errors
    assert "no such secret" in rig.hookctl("secrets", "remove", "bird", "00000000", status=2).errors


def test_a_wrong_secret_is_found_fixed_and_its_deliveries_recovered(rig):
    receiver = rig.receiver("github", secrets=f'"{SECRET}"')
    genuine = [github(payload(number), f"d{number}") for number in range(3)]
    forged = github(b"{}", "forged", [OTHER_SECRET])
    assert {receiver.status(delivery) for delivery in [forged, *genuine]} == {401}
    assert len(rig.hookctl_json("rejected", "list")) == 4
    assert "quotes" in rig.hookctl("explain", "github").text
    assert rig.hookctl("rejected", "recover", "github").text.startswith("0 ")
    assert rig.sweeper().invoke({})["checked"] == 0 and rig.queued("github") == []

    rig.hookctl("secrets", "add", "github", stdin=SECRET.encode())
    assert "verifies now" in rig.hookctl("explain", "github").text
    assert "3 recovered" in rig.hookctl("rejected", "recover", "github", "--yes").text
    assert sorted(map(rig.body_of, rig.queued("github"))) == [delivery.body for delivery in genuine]
    assert len(rig.hookctl_json("rejected", "list")) == 1


def test_recover_judges_freshness_as_of_arrival(rig):
    rig.endpoint("bird", secrets=None, tolerance_secs=300)
    receiver = rig.receiver("bird")
    assert [receiver.status(bird(b"{}", name, age=age)) for name, age in (("fresh", 297), ("stale", 305))] == [503, 503]
    time.sleep(4)
    rig.resources.put_secrets("bird", SECRET)
    rig.hookctl("rejected", "recover", "bird", "--yes")
    assert [message["id"] for message in rig.queued("bird")] == ["fresh"]


def test_a_kept_request_holds_no_credentials_and_a_scanner_is_not_kept(rig):
    receiver = rig.receiver("stripe")
    receiver.send(Delivery(b"scan"))
    headers = {"stripe-signature": "t=1,v1=00,secret=hunter2", "authorization": "hunter2", "x-api-key": "hunter2"}
    receiver.send(Delivery(b"{}", headers | {"cookie": "hunter2", "x-session-id": "hunter2"}, query="token=hunter2"))
    (item,) = rig.items("rejected#")
    request = zlib.decompress(item["request_zlib"]["B"])
    assert b"t=1,v1=00" in request and b"hunter2" not in request
    assert "shard" not in item and int(item["expires_at"]["N"]) < time.time() + 4 * 86400


def test_a_flood_is_bounded_by_size_rate_and_an_hourly_budget(rig):
    receiver, forged = rig.receiver("bird"), bird(b"{}", "a", [OTHER_SECRET])
    receiver.send(forged.changed(body=b"x" * 2_000_000))
    assert [(row["complete"], row["body_bytes"]) for row in rig.hookctl_json("rejected", "list")] == [
        (False, 2_000_000)
    ]
    assert "too large to keep" in rig.hookctl("explain", "bird", status=2).errors
    for _ in range(300):
        receiver.send(forged)
    assert 20 <= len(rig.items("rejected#")) < 100

    kept = len(rig.items("rejected#"))
    for hour in (0, 1):
        key = {"pk": {"S": "bird#"}, "sk": {"S": f"budget#{int(time.time()) // 3600 + hour}"}}
        rig.dynamodb.put_item(TableName=rig.name, Item=key | {"spent_kb": {"N": "4095"}})
    another = rig.receiver("bird")
    assert {another.status(forged) for _ in range(10)} == {401}
    assert len(rig.items("rejected#")) == kept and another.proxy.operations.count("UpdateItem") == 1
    assert another.status(bird(b"{}", "real")) == 200


def test_rejected_list_reads_every_page(rig):
    rig.receiver("bird").send(bird(b"{}", "a", [OTHER_SECRET]))
    (item,) = rig.items("rejected#")
    for number in range(119):
        rig.dynamodb.put_item(TableName=rig.name, Item=item | {"sk": {"S": f"{item['sk']['S']}{number}"}})
    assert len({row["id"] for row in rig.hookctl_json("rejected", "list", "--limit", 500)}) == 120


@pytest.mark.parametrize("provider", ["myaza", "bird", "echonova", "github", "twilio", "linear", "hubspot", "slack"])
def test_check_passes_our_receivers_with_events_that_say_they_are_tests(rig, provider):
    receiver = rig.serve(provider, secrets=f"{SECRET}\n{OTHER_SECRET}")
    results = [row["result"] for row in rig.hookctl_json("check", receiver.url, "--endpoint", provider)]
    assert "fail" not in results and results.count("pass") >= 6
    messages = rig.queued(provider)
    assert messages and all("hookctl_check_" in json.dumps(message) for message in messages)


def test_check_fails_a_receiver_that_accepts_anything(rig):
    need("myaza")
    careless = rig.enter_context(Server(lambda call: Answer(200)))
    done = rig.hookctl(
        "check", careless.url, "--provider", "myaza", "--secret-file", "-", stdin=SECRET.encode(), status=1
    )
    assert [line.split(None, 1)[0] for line in done.text.splitlines() if "gets 401" in line] == ["FAIL"] * 5


def test_add_keeps_the_parameters_own_kms_key(rig):
    rig.endpoint("bird", secrets=None)
    ssm, name = rig.aws.client("ssm"), rig.resources.parameter("secrets/bird")
    key = rig.aws.client("kms").create_key()["KeyMetadata"]["KeyId"]
    ssm.put_parameter(Name=name, Value=SECRET, Type="SecureString", KeyId=key)
    proxy, puts = rig.enter_context(Proxy(rig.aws)), []
    proxy.rules["PutParameter"] = lambda call: puts.append(json.loads(call.body)) or proxy.forward(call)
    rig.hookctl("secrets", "add", "bird", stdin=OTHER_SECRET.encode(), AWS_ENDPOINT_URL=proxy.url)
    assert puts[0]["KeyId"] == key
