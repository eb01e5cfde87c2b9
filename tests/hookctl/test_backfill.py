"""`hookctl backfill`, against a mock of GitHub on loopback."""

import base64
import json
import subprocess
import time

import pytest

from support.github import GitHub, answer
from support.rig import PUBLIC_URL
from support.signers import github as signed

REPO = ["--repo", "example/shop"]


@pytest.fixture
def github(rig):
    receiver = rig.receiver("github")

    def send(delivery):
        installation = delivery["installation_id"]
        body = json.dumps({"installation": {"id": installation}} if installation else {}).encode()
        return receiver.status(signed(body, delivery["guid"]))

    return rig.enter_context(GitHub(PUBLIC_URL.rstrip("/"), send))


def backfill(rig, github, *arguments, status=0):
    return rig.hookctl("backfill", "github", "--api-url", github.url, *arguments, status=status, GITHUB_TOKEN="hunter2")


def stored(rig):
    return {item["pk"]["S"].partition("#")[2] for item in rig.items("event")}


@pytest.mark.parametrize("owner", [REPO, ["--org", "example"], ["--app"]], ids=lambda owner: owner[0])
def test_only_what_the_table_lacks_is_asked_for_and_only_once(rig, github, owner):
    for number in range(120):
        github.add(f"kept{number}", 504 if number == 0 else 200, hours_ago=number / 10)
        github.resend(github.deliveries[-1])
    for guid, status_code, hours_ago in (("twice", 503, 30), ("twice", 0, 20), ("swallowed", 200, 71)):
        github.add(guid, status_code, hours_ago)
    for number in range(300):
        github.add(f"old{number}", 503, hours_ago=73)

    assert "2 missing events" in backfill(rig, github, *owner, "--dry-run").text
    assert sum("deliveries" in call.path for _, call in github.calls) == 2, "paging stops at the window"
    assert "--yes" in backfill(rig, github, *owner, status=2).errors
    assert "2 asked for, 0 failed" in backfill(rig, github, *owner, "--yes").text
    assert stored(rig) == {"twice", "swallowed", *(f"kept{number}" for number in range(120))}
    assert backfill(rig, github, *owner, "--yes").text == "0 missing events to ask for again.\n"
    assert {call.headers["authorization"] for _, call in github.calls} == {"Bearer hunter2"}


def test_an_app_signs_its_own_token_and_each_installation_has_its_own_copy(rig, github, tmp_path):
    def openssl(*arguments):
        subprocess.run(["openssl", *arguments], cwd=tmp_path, check=True, capture_output=True)

    openssl("genrsa", "-out", "app.pem", "2048")
    for installation_id, status_code in ((None, 200), (11, 200), (22, 503)):
        github.add("shared", status_code, installation_id=installation_id)
    for delivery in github.deliveries[:2]:
        github.resend(delivery)
    assert "1 asked for" in backfill(rig, github, "--app", "Iv1.a", "--key-file", tmp_path / "app.pem", "--yes").text
    assert stored(rig) == {"shared", "shared:11", "shared:22"}

    message, _, signature = github.calls[0][1].headers["authorization"].removeprefix("Bearer ").rpartition(".")
    (tmp_path / "message").write_text(message)
    (tmp_path / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
    openssl("dgst", "-sha256", "-prverify", "app.pem", "-signature", "signature", "message")
    claims = json.loads(base64.urlsafe_b64decode(message.partition(".")[2] + "=="))
    assert claims["iss"] == "Iv1.a" and claims["iat"] < time.time() < claims["exp"] <= claims["iat"] + 600


def test_it_waits_as_long_as_a_rate_limit_says(rig, github):
    github.add("lost", 503)
    reset = int(time.time()) + 2
    github.refusals = [
        answer(
            403, {"message": "API rate limit exceeded"}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)}
        ),
        answer(429, {"message": "You have exceeded a secondary rate limit"}, {"retry-after": "2"}),
    ]
    assert "so this waits" in backfill(rig, github, *REPO, "--yes").errors
    times = [at for at, _ in github.calls]
    assert times[1] >= reset and times[2] >= times[1] + 2 and stored(rig) == {"lost"}


def test_a_mistake_is_named_and_nothing_is_sent_again(rig, github):
    github.add("lost", 503)
    github.hook_url = "https://elsewhere.example.com/"
    errors = backfill(rig, github, *REPO, "--yes", status=2).errors
    assert "pass --hook" in errors and "1 to chat.example.com" in errors and "s3cr3t" not in errors
    assert "the app posts to" in backfill(rig, github, "--app", "--yes", status=2).errors
    assert "404 Not Found" in backfill(rig, github, "--org", "other", status=2).errors
    assert "not a URL" in backfill(rig, github, "--repo", "https://example.com/a/b", status=2).errors
    assert (
        "there is no token"
        in rig.hookctl(
            "backfill", "github", *REPO, "--api-url", github.url, status=2, GITHUB_TOKEN="", GH_TOKEN=""
        ).errors
    )
    github.refusals = [answer(401, {"message": "Bad credentials"})]
    assert "hunter2" not in backfill(rig, github, *REPO, status=2).errors
    assert stored(rig) == set() and "1 asked for" in backfill(rig, github, *REPO, "--hook", 2, "--yes").text
