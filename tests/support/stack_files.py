"""Stack files that hookctl and Terraform must treat alike. `make dev` asks hookctl."""

import json

PLAIN = """\
name: shop # A comment.
endpoints:
  live:
    function: fixture-timed
    memory_mb: 512
    options: {reply_text: true}
  fixture-standard: {}
"""

# Each of these describes the same stack.
SPELLINGS = {
    "plain": PLAIN.encode(),
    "a byte order mark": PLAIN.encode("utf-8-sig"),
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "a tab before a value": PLAIN.replace("memory_mb: ", "memory_mb:\t").encode(),
    "a number in quotes": PLAIN.replace("512", '"512"').encode(),
    "nothing after a colon": (
        PLAIN.replace(" {}", "") + "    public_url:\nalarm_emails:\nconsumers:\n  worker:\n"
    ).encode(),
    "a merged anchor": PLAIN.replace("memory_mb: 512", "<<: &large {memory_mb: 512}").encode(),
    "a program of several lines": (
        PLAIN.replace(" {}", "")
        + "    filter: |\n      {\n      name: .id\n      } | .name\n    max_per_second: '0.5'\n"
    ).encode(),
    "a document marker": f"---\n{PLAIN}".encode(),
}


def with_endpoint(settings):
    return f"endpoints:\n  fixture-timed: {{{settings}}}\n".encode()


def with_route(settings):
    return with_endpoint(f"routes: {{app: {{{settings}}}}}")


def with_forwarder(settings):
    return with_route(f"consumer: forwarder, forward_url: 'https://app.example.com/', {settings}")


def with_top(lines):
    return f"{PLAIN}{lines}\n".encode()


# Each has the words that its error must have.
MISTAKES = {
    "UTF-16": (PLAIN.encode("utf-16"), ["UTF-16"]),
    "a tab": (PLAIN.replace("\n  ", "\n\t").encode(), ["indented with a tab"]),
    "a no-break space after a colon": (PLAIN.replace("name: ", "name:\u00a0").encode(), ["no-break space"]),
    "no-break spaces as indentation": (PLAIN.replace("\n  ", "\n\u00a0\u00a0").encode(), ["no-break space"]),
    "an endpoint twice": (with_top("  live: {function: fixture-standard}"), ["duplicate entry", "live"]),
    "no endpoints": (b"name: shop\n", ["endpoints"]),
    "a list of endpoints": (b"endpoints:\n  - fixture-timed\n", ["a map of names"]),
    "a misspelt section": (
        PLAIN.replace("endpoints", "endpoint").encode(),
        ["endpoint is not a setting. The nearest is endpoints."],
    ),
    "a misspelt setting": (
        with_top("retention_day: 20"),
        ["retention_day is not a setting. The nearest is retention_days."],
    ),
    "of an endpoint": (
        with_endpoint("forwardUrl: x"),
        ["endpoints.fixture-timed.forwardUrl is not a setting. The nearest is forward_url."],
    ),
    "of its function": (
        PLAIN.replace("function", "funtion").encode(),
        ["endpoints.live.funtion is not a setting. The nearest is function."],
    ),
    "one that does not exist": (with_endpoint("colour: a"), ["endpoints.fixture-timed.colour is not a setting"]),
    "of a consumer": (
        with_top("consumers: {worker: {memory: 1024}}"),
        ["consumers.worker.memory is not a setting. The nearest is memory_mb."],
    ),
    "of the API": (with_top("http_api: {bust: 1}"), ["http_api.bust is not a setting. The nearest is burst."]),
    "of its domain": (
        with_top("http_api: {domain: {name: a.example.com, certificate: x}}"),
        ["certificate", "certificate_arn"],
    ),
    "an option": (with_endpoint("options: {reply_txt: x}"), ["options.reply_txt is not an option", "reply_text"]),
    "a consumer's, in an endpoint": (
        with_endpoint("max_tries: 3"),
        ["max_tries is in the wrong place. It belongs under consumers.<name>."],
    ),
    "the stack's, in an endpoint": (
        with_endpoint("retention_days: 20"),
        ["retention_days is in the wrong place. It belongs at the top"],
    ),
    "an endpoint's, at the top": (
        with_top("forward_url: x"),
        ["forward_url is in the wrong place. It belongs under an endpoint"],
    ),
    "one indented too little": (with_top("  consumer: none"), ["consumer"]),
    "a provider": (b"endpoints: {fixture-timd: {}}", ["fixture-timd", "fixture-timed"]),
    "a consumer": (with_endpoint("consumer: wroker"), ["consumer", "worker"]),
    "an unused consumer": (with_top("consumers: {wroker: {}}"), ["wroker", "worker"]),
    "a consumer's name": (b"endpoints: {worker: {function: fixture-timed}}", ["rename the endpoint"]),
    "a queue's name": (b"endpoints: {a-dead: {function: fixture-timed}}", ["-dead"]),
    "a capital in a name": (b"endpoints: {Live: {function: fixture-timed}}", ["lower-case"]),
    "the stack's name": (PLAIN.replace("shop", "my-shop").encode(), ["3 to 16 lower-case"]),
    "too little memory": (with_endpoint("memory_mb: 64"), ["memory_mb", "128"]),
    "a unit": (with_endpoint("memory_mb: 512MB"), ["memory_mb", "whole number"]),
    "a fraction": (with_top("consumers: {worker: {max_tries: 2.5}}"), ["max_tries", "whole number"]),
    "a URL with no forwarder": (with_endpoint("forward_url: 'https://app.example.com/'"), ["go together"]),
    "a URL in the clear": (
        with_endpoint("consumer: forwarder, forward_url: 'http://app.example.com/'"),
        ["forward_url", "https://"],
    ),
    "an architecture": (with_top("architecture: aarch64"), ["x86_64", "arm64"]),
    "an address": (with_top("alarm_emails: [ops]"), ["ops@example.com"]),
    "a route's setting": (with_route("type: [a]"), ["routes.app.type is not a setting. The nearest is types."]),
    "an endpoint's, in a route": (with_route("tolerance_secs: 9"), ["It belongs under an endpoint."]),
    "a route's, beside routes": (with_endpoint("consumer: none, routes: {app: {}}"), ["consumer", "under a route"]),
    "a route's, among routes": (with_endpoint("routes: {consumer: none}"), ["consumer", "under a route"]),
    "no routes": (with_endpoint("routes: {}"), ["routes", "1 to 20"]),
    "a route's name": (with_endpoint("routes: {my_app: {}}"), ["24 lower-case"]),
    "a queue's name for a route": (with_endpoint("routes: {a-dead: {}}"), ["-dead"]),
    "a route's consumer": (with_route("consumer: wroker"), ["consumer", "worker"]),
    "one type that is not in a list": (with_route("types: invoice.*"), ["routes.app.types must be a list"]),
    "no types": (with_route("types: []"), ["routes.app.types must", "at least one"]),
    "a transform without quotes": (with_forwarder("transform: {text: .id}"), ["transform must be text", "quotes"]),
    "a transform with no forwarder": (with_route("transform: ."), ["transform needs `consumer: forwarder`"]),
    "a pace with no consumer": (with_route("consumer: none, max_per_second: 1"), ["max_per_second needs a consumer"]),
    "too slow a pace": (with_route("max_per_second: 0.01"), ["max_per_second", "0.1"]),
    "a signer": (with_forwarder("sign_as: stripe"), ["sign_as must be one of: standard, provider"]),
    "two signers": (with_forwarder("sign_as: provider, own_signing_secret: true"), ["does not go with"]),
    "the forwarder's header": (with_forwarder("forward_headers: {Webhook-Id: a}"), ["the forwarder sets itself"]),
    "a header of two lines": (with_forwarder('forward_headers: {A: "a\\nb"}'), ["forward_headers.A", "one line"]),
    "a secret's value for its name": (with_forwarder("forward_headers: {A: {secret: Bearer a.b}}"), ["not its value"]),
    "a long timeout": (with_top("consumers: {worker: {timeout_secs: 901}}"), ["timeout_secs", "900"]),
}

# Terraform cannot see these, and asks hookctl.
BAD_PROGRAMS = {
    "a glob": (with_route("types: [a, 'invoice.[a']"), ["routes.app.types", "line 1, column 9 of `invoice.[a`"]),
    "a filter": (
        with_endpoint("filter: .body | lenght"),
        ["fixture-timed.filter: undefined filter lenght", "column 9"],
    ),
    "a transform": (with_forwarder("transform: '{a: }'"), ["routes.app.transform: expected", "line 1, column 5"]),
}

# The example of docs/routes.md. The stand-ins take the place of the providers, and APP is an application's URL.
EXAMPLE = r"""
name: webhooks
alarm_emails: [ops@example.com]
endpoints:
  bird: {function: fixture-standard}
  clerk: {function: fixture-standard, consumer: forwarder, forward_url: "APP/clerk"}
  stripe:
    function: fixture-standard
    routes:
      billing: {consumer: billing, types: ["invoice.*", "customer.subscription.*"]}
      analytics: {consumer: none}
      alerts:
        types: [invoice.payment_failed]
        filter: .body.data.object.amount_due > 50000
        consumer: forwarder
        forward_url: APP/alerts
        forward_headers: {X-Team: billing, Authorization: {secret: app-token}}
        transform: '{text: "Payment failed for \(.body.data.object.customer)"}'
        max_per_second: 5
consumers:
  billing: {memory_mb: 1024, timeout_secs: 300}
"""


def failed_payment(amount):
    return json.dumps(
        {"type": "invoice.payment_failed", "data": {"object": {"amount_due": amount, "customer": "cus_1"}}}
    )
