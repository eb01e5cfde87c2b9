"""`hookctl explain` names each mistake, in requests that Python signed."""

import base64
import hashlib
import json

import pytest

from support.rig import PUBLIC_URL, need
from support.signers import (
    OTHER_SECRET,
    SECRET,
    Delivery,
    b64,
    batch,
    github,
    mac,
    myaza,
    noid,
    seconds,
    standard,
    timed,
)

VALUE = {"z": [1, 2.5, {}], "url": "https://example.com/?a=<1>", "name": "café", "a": {"b": None}}
BODY = json.dumps(VALUE, indent=2).encode()
BARE = SECRET.removeprefix("whsec_")


def by_key(key):
    return timed(BODY, "a", [key])


def standard_by_key(key):
    return standard(BODY, "a", [b64(key)])


def signed_as(spelling):
    return timed(spelling.encode(), "a").changed(body=BODY)


def timed_header(at, signature):
    return Delivery(BODY, {"x-timed-signature": f"t={at},v1={signature}"})


# The provider, its stored secret, the delivery, then each mistake that must be named and words from the last detail.
CASES = {
    "newline": ("timed", SECRET, lambda: by_key(SECRET + "\n"), ["white space in the secret"], "line end"),
    "inner space": ("timed", "abc def", lambda: by_key("abcdef"), ["white space in the secret"], "stored"),
    "our quotes": (
        "standard",
        f"'{SECRET}'\n{OTHER_SECRET}",
        lambda: standard(BODY, "a"),
        ["quotes in the secret"],
        "stored",
    ),
    "their quotes": ("timed", SECRET, lambda: by_key(f'"{SECRET}"'), ["quotes in the secret"], "sender"),
    "their escape": ("timed", "a<b", lambda: by_key("a\\u003cb"), ["escapes in the secret"], "sender's copy"),
    "our escape": ("timed", "a\\u003cb", lambda: by_key("a<b"), ["escapes in the secret"], "stored"),
    "prefix dropped": (
        "noid",
        SECRET,
        lambda: noid(BODY, secrets=[BARE]),
        ["the secret's prefix"],
        "dropped",
    ),
    "prefix not stored": ("timed", BARE, lambda: by_key(SECRET), ["the secret's prefix"], "lacks"),
    "prefix kept": (
        "standard",
        "whsec_" + "A1" * 17,
        lambda: standard_by_key(base64.urlsafe_b64decode("whsec_" + "A1" * 17)),
        ["the secret's prefix"],
        "kept",
    ),
    "key decoded": (
        "timed",
        SECRET,
        lambda: by_key(base64.b64decode(BARE)),
        ["the key's decoding"],
        "decoded from base64",
    ),
    "key not decoded": (
        "standard",
        SECRET,
        lambda: standard_by_key(SECRET.encode()),
        ["the key's decoding"],
        "as text",
    ),
    "other endpoint": (
        "timed",
        SECRET,
        lambda: by_key(OTHER_SECRET),
        ["another endpoint's secret"],
        "staging's secret",
    ),
    "other provider": ("timed", SECRET, lambda: github(BODY, "a"), ["another provider's scheme"], "github"),
    "compact": (
        "timed",
        SECRET,
        lambda: signed_as(json.dumps(VALUE, separators=",:", ensure_ascii=False)),
        ["a re-serialised body"],
        "compact",
    ),
    "python": ("timed", SECRET, lambda: signed_as(json.dumps(VALUE)), ["a re-serialised body"], "a space after"),
    "sorted": (
        "timed",
        SECRET,
        lambda: signed_as(json.dumps(VALUE, indent=4, sort_keys=True)),
        ["a re-serialised body"],
        "four",
    ),
    "crlf": ("timed", SECRET, lambda: signed_as(BODY.decode().replace("\n", "\r\n")), ["changed line ends"], "CRLF"),
    "final newline": ("timed", SECRET, lambda: signed_as(BODY.decode() + "\n"), ["changed line ends"], "final"),
    "no prefix": (
        "timed",
        SECRET,
        lambda: timed_header(seconds(0), mac(SECRET, BODY).hex()),
        ["a missing timestamp prefix"],
        "alone",
    ),
    "base64": (
        "timed",
        SECRET,
        lambda: timed_header(at := seconds(0), b64(mac(SECRET, at, ".", BODY))),
        ["the signature's encoding"],
        "in base64",
    ),
    "hex": (
        "batch",
        SECRET,
        lambda: Delivery(BODY, {"x-batch-signature": mac(SECRET, PUBLIC_URL, BODY).hex()}),
        ["the signature's encoding"],
        "in hex",
    ),
    "sha1": (
        "timed",
        SECRET,
        lambda: timed_header(at := seconds(0), mac(SECRET, at, ".", BODY, digest=hashlib.sha1).hex()),
        ["another hash"],
        "SHA1",
    ),
    "milliseconds": (
        "timed",
        SECRET,
        lambda: timed_header(at := seconds(0) * 1000, mac(SECRET, at, ".", BODY).hex()),
        ["the timestamp's unit"],
        "in Unix milliseconds",
    ),
    "seconds": (
        "noid",
        SECRET,
        lambda: Delivery(
            BODY, {"x-noid-timestamp": str(at := seconds(0)), "x-noid-signature": mac(SECRET, at, ".", BODY).hex()}
        ),
        ["the timestamp's unit"],
        "in Unix seconds",
    ),
    "slow clock": ("timed", SECRET, lambda: timed(BODY, "a", age=3630), ["clock"], "signed 1h 3"),
    "late, beside the older header": (
        "myaza",
        SECRET,
        lambda: myaza(BODY, "a", age=900).with_headers(x_myaza_signature=f"sha256={mac(SECRET, BODY).hex()}"),
        ["clock"],
        "slow",
    ),
    "late by its own window": (
        "myaza",
        SECRET,
        lambda: myaza(BODY, "a", age=100).with_headers(x_myaza_replay_window="30"),
        ["clock"],
        "the request itself asks",
    ),
    "fast clock": ("timed", SECRET, lambda: timed(BODY, "a", age=-630), ["clock"], "fast"),
    "another path": (
        "batch",
        SECRET,
        lambda: batch(BODY, url=PUBLIC_URL + "old"),
        ["another URL"],
        "signed https://hooks.example.com/old;",
    ),
    "http": ("batch", SECRET, lambda: batch(BODY, url="http://hooks.example.com/"), ["another URL"], "signed http://"),
    "two at once": (
        "standard",
        SECRET,
        lambda: standard_by_key(BARE.encode()),
        ["the key's decoding", "the secret's prefix"],
        "",
    ),
    "and the clock": ("timed", SECRET, lambda: timed(BODY, "a", [BARE], 900), ["the secret's prefix", "clock"], "slow"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_names_the_mistake_in_a_rejected_request(rig, name):
    provider, secret, delivery, mistakes, words = CASES[name]
    if name == "other provider":
        need("github")
    rig.endpoint(provider, "staging", secrets=OTHER_SECRET, url=PUBLIC_URL + "old")
    assert rig.receiver(provider, secrets=secret).status(delivery()) == 401
    causes = rig.hookctl_json("explain", provider)["causes"]
    assert sorted(cause["mistake"] for cause in causes) == sorted(mistakes)
    assert words in causes[-1]["detail"]


def test_with_no_match_it_says_what_it_ruled_out_and_points_at_an_api_key(rig):
    assert rig.receiver("timed", secrets="sk_test_" + "x" * 24).status(by_key(SECRET)) == 401
    (kept,) = rig.hookctl_json("rejected", "list")
    text = rig.hookctl("explain", "timed", kept["id"], status=1).text
    assert "Ruled out: quotes in the secret" in text and "API keys" in text and "sk_test" not in text


@pytest.mark.parametrize("form", ["http", "http with a BOM", "http with a final newline", "lambda event"])
def test_it_reads_a_captured_file_with_no_stack(rig, tmp_path, form):
    delivery = by_key(BARE).with_headers(Content_Length=str(len(BODY)))
    files = {
        "http": delivery.file(),
        "http with a BOM": b"\xef\xbb\xbf" + delivery.file(),
        "http with a final newline": delivery.file() + b"\r\n",
        "lambda event": json.dumps(delivery.event()).encode(),
    }
    (tmp_path / "capture").write_bytes(files[form])
    assert (
        "dropped whsec_"
        in rig.hookctl(
            "explain", "fixture-timed", tmp_path / "capture", "--secret-file", "-", stdin=SECRET.encode()
        ).text
    )


def test_it_points_at_a_secret_that_another_endpoint_has_too(rig):
    rig.endpoint("timed", "staging", secrets=OTHER_SECRET)
    assert rig.receiver("timed", secrets=OTHER_SECRET).status(by_key(SECRET)) == 401
    assert "is staging's too" in rig.hookctl("explain", "timed", status=1).text


def test_it_says_when_a_refusal_was_one_of_checks(rig):
    rig.hookctl("check", rig.serve("timed").url, "--yes", "--endpoint", "timed")
    assert "own check sent this request" in rig.hookctl("explain", "timed").text


def explained(rig, tmp_path, provider, delivery, *more, status):
    (tmp_path / "captured.http").write_bytes(delivery.file())
    arguments = [f"fixture-{provider}", tmp_path / "captured.http", "--secret-file", "-", *more]
    return rig.hookctl("explain", *arguments, stdin=SECRET.encode(), status=status).text


def test_it_rules_out_no_url_but_says_which_it_tried(rig, tmp_path):
    delivery = batch([], url="https://other.example.com/")
    text = explained(rig, tmp_path, "batch", delivery, status=1)
    assert "another URL" not in text and "Only these were tried" in text and "--url" in text
    assert "another endpoint's secret" not in text and "timestamp's unit" not in text
    assert "signed https://other" in explained(
        rig, tmp_path, "batch", delivery, "--url", "https://other.example.com", status=0
    )


def test_it_finds_a_query_that_was_escaped_after_signing(rig, tmp_path):
    delivery = batch([], url="https://hooks.example.com/?to=a@b,c").changed(query="to=a%40b%2Cc")
    assert "Cause: the query's escapes" in explained(rig, tmp_path, "batch", delivery, status=0)


def test_it_does_not_blame_the_secret_of_a_sender_that_signs_nothing(rig, tmp_path):
    for token, status, words in ((SECRET, 0, "secret itself in authorization"), ("other", 1, "No mistake was tried")):
        delivery = Delivery(b"{}", {"authorization": f"Bearer {token}"})
        text = explained(rig, tmp_path, "standard", delivery, status=status)
        assert words in text and "Ruled out" not in text and "secrets add" not in text and SECRET not in text
