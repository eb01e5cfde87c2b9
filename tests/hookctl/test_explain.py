"""`hookctl explain` names each mistake, in requests that Python signed."""

import base64
import hashlib
import json

import pytest

from support.rig import PUBLIC_URL, need
from support.signers import OTHER_SECRET, SECRET, Delivery, b64, bird, echonova_older, github, mac, myaza, seconds

VALUE = {"z": [1, 2.5, {}], "url": "https://example.com/?a=<1>", "name": "café", "a": {"b": None}}
BODY = json.dumps(VALUE, indent=2).encode()
BARE = SECRET.removeprefix("whsec_")


def by_key(key):
    return myaza(BODY, "a", [key])


def bird_by_key(key):
    return bird(BODY, "a", [b64(key)])


def signed_as(spelling):
    return myaza(spelling.encode(), "a").changed(body=BODY)


def myaza_header(at, signature):
    return Delivery(BODY, {"x-myaza-signature-v2": f"t={at},v1={signature}"})


def square(url):
    return Delivery(BODY, {"x-square-hmacsha256-signature": b64(mac(SECRET, url, BODY))})


# The provider, its stored secret, the delivery, then each mistake that must be named and words from the last detail.
CASES = {
    "newline": ("myaza", SECRET, lambda: by_key(SECRET + "\n"), ["white space in the secret"], "line end"),
    "inner space": ("myaza", "abc def", lambda: by_key("abcdef"), ["white space in the secret"], "stored"),
    "our quotes": ("bird", f"'{SECRET}'\n{OTHER_SECRET}", lambda: bird(BODY, "a"), ["quotes in the secret"], "stored"),
    "their quotes": ("myaza", SECRET, lambda: by_key(f'"{SECRET}"'), ["quotes in the secret"], "sender"),
    "their escape": ("myaza", "a<b", lambda: by_key("a\\u003cb"), ["escapes in the secret"], "sender's copy"),
    "our escape": ("myaza", "a\\u003cb", lambda: by_key("a<b"), ["escapes in the secret"], "stored"),
    "prefix dropped": (
        "echonova",
        SECRET,
        lambda: echonova_older(BODY, secrets=[BARE]),
        ["the secret's prefix"],
        "dropped",
    ),
    "prefix not stored": ("myaza", BARE, lambda: by_key(SECRET), ["the secret's prefix"], "lacks"),
    "prefix kept": (
        "bird",
        "whsec_" + "A1" * 17,
        lambda: bird_by_key(base64.urlsafe_b64decode("whsec_" + "A1" * 17)),
        ["the secret's prefix"],
        "kept",
    ),
    "key decoded": (
        "myaza",
        SECRET,
        lambda: by_key(base64.b64decode(BARE)),
        ["the key's decoding"],
        "decoded from base64",
    ),
    "key not decoded": ("bird", SECRET, lambda: bird_by_key(SECRET.encode()), ["the key's decoding"], "as text"),
    "other endpoint": (
        "myaza",
        SECRET,
        lambda: by_key(OTHER_SECRET),
        ["another endpoint's secret"],
        "staging's secret",
    ),
    "other provider": ("myaza", SECRET, lambda: github(BODY, "a"), ["another provider's scheme"], "github"),
    "compact": (
        "myaza",
        SECRET,
        lambda: signed_as(json.dumps(VALUE, separators=",:", ensure_ascii=False)),
        ["a re-serialised body"],
        "compact",
    ),
    "python": ("myaza", SECRET, lambda: signed_as(json.dumps(VALUE)), ["a re-serialised body"], "a space after"),
    "sorted": (
        "myaza",
        SECRET,
        lambda: signed_as(json.dumps(VALUE, indent=4, sort_keys=True)),
        ["a re-serialised body"],
        "four",
    ),
    "crlf": ("myaza", SECRET, lambda: signed_as(BODY.decode().replace("\n", "\r\n")), ["changed line ends"], "CRLF"),
    "final newline": ("myaza", SECRET, lambda: signed_as(BODY.decode() + "\n"), ["changed line ends"], "final"),
    "no prefix": (
        "myaza",
        SECRET,
        lambda: myaza_header(seconds(0), mac(SECRET, BODY).hex()),
        ["a missing timestamp prefix"],
        "alone",
    ),
    "base64": (
        "myaza",
        SECRET,
        lambda: myaza_header(at := seconds(0), b64(mac(SECRET, at, ".", BODY))),
        ["the signature's encoding"],
        "in base64",
    ),
    "hex": (
        "square",
        SECRET,
        lambda: Delivery(BODY, {"x-square-hmacsha256-signature": mac(SECRET, PUBLIC_URL, BODY).hex()}),
        ["the signature's encoding"],
        "in hex",
    ),
    "sha1": (
        "myaza",
        SECRET,
        lambda: myaza_header(at := seconds(0), mac(SECRET, at, ".", BODY, digest=hashlib.sha1).hex()),
        ["another hash"],
        "SHA1",
    ),
    "milliseconds": (
        "myaza",
        SECRET,
        lambda: myaza_header(at := seconds(0) * 1000, mac(SECRET, at, ".", BODY).hex()),
        ["the timestamp's unit"],
        "in Unix milliseconds",
    ),
    "seconds": (
        "workos",
        SECRET,
        lambda: Delivery(BODY, {"workos-signature": by_key(SECRET).headers["x-myaza-signature-v2"]}),
        ["the timestamp's unit"],
        "in Unix seconds",
    ),
    "slow clock": ("myaza", SECRET, lambda: myaza(BODY, "a", age=3630), ["clock"], "signed 1h 3"),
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
    "fast clock": ("myaza", SECRET, lambda: myaza(BODY, "a", age=-630), ["clock"], "fast"),
    "no slash": (
        "square",
        SECRET,
        lambda: square(PUBLIC_URL[:-1]),
        ["another URL"],
        "signed https://hooks.example.com;",
    ),
    "http": ("square", SECRET, lambda: square("http://hooks.example.com/"), ["another URL"], "signed http://"),
    "two at once": (
        "bird",
        SECRET,
        lambda: bird_by_key(BARE.encode()),
        ["the key's decoding", "the secret's prefix"],
        "",
    ),
    "and the clock": ("myaza", SECRET, lambda: myaza(BODY, "a", [BARE], 900), ["the secret's prefix", "clock"], "slow"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_names_the_mistake_in_a_rejected_request(rig, name):
    provider, secret, delivery, mistakes, words = CASES[name]
    need("github")
    rig.endpoint(provider, "staging", secrets=OTHER_SECRET)
    assert rig.receiver(provider, secrets=secret).status(delivery()) == 401
    causes = rig.hookctl_json("explain", provider)["causes"]
    assert sorted(cause["mistake"] for cause in causes) == sorted(mistakes)
    assert words in causes[-1]["detail"]


def test_with_no_match_it_says_what_it_ruled_out_and_points_at_an_api_key(rig):
    delivery = Delivery(BODY, {"stripe-signature": by_key(SECRET).headers["x-myaza-signature-v2"]})
    assert rig.receiver("stripe", secrets="sk_test_" + "x" * 24).status(delivery) == 401
    (kept,) = rig.hookctl_json("rejected", "list")
    text = rig.hookctl("explain", "stripe", kept["id"], status=1).text
    assert "Ruled out: another endpoint's secret" in text and "API keys" in text and "sk_test" not in text


@pytest.mark.parametrize("form", ["http", "http with a BOM", "http with a final newline", "lambda event"])
def test_it_reads_a_captured_file_with_no_stack(rig, tmp_path, form):
    need("myaza")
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
        in rig.hookctl("explain", "myaza", tmp_path / "capture", "--secret-file", "-", stdin=SECRET.encode()).text
    )


def test_it_points_at_a_secret_that_another_endpoint_has_too(rig):
    rig.endpoint("myaza", "staging", secrets=OTHER_SECRET)
    assert rig.receiver("myaza", secrets=OTHER_SECRET).status(by_key(SECRET)) == 401
    assert "is staging's too" in rig.hookctl("explain", "myaza", status=1).text


def test_it_says_when_a_refusal_was_one_of_checks(rig):
    rig.hookctl("check", rig.serve("myaza").url, "--endpoint", "myaza")
    assert "`hookctl check` sent this request" in rig.hookctl("explain", "myaza").text
