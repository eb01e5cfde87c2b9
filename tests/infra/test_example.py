"""The example's life against the emulator, with IAM enforced and release binaries.

One stack serves all of these, because it takes over a minute to create. Each test starts where the last one ended.
"""

import base64
import json
import random
import subprocess
import time
import urllib.error
import urllib.request
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import pytest
import yaml
from standardwebhooks import Webhook
from terraform import Terraform, proxy_to, serving

from deploy import cost
from stack import project
from stack.processes import ROOT, wait_until
from stack.resources import RECEIVER_TIMEOUT_SECS, SHARED_TIMEOUT_SECS, Resources
from support.hookctl import RunsHookctl
from support.stack_files import EXAMPLE, failed_payment

SECRET = "whsec_" + base64.b64encode(b"the provider's signing secret").decode()
FORWARD_SECRET = "whsec_" + base64.b64encode(b"the forwarder's signing secret").decode()
STANDARD = {"function": "fixture-standard"}
PROVIDER_OVERRIDE = """
provider "aws" {
  max_retries             = 3
  s3_use_path_style       = true
  skip_metadata_api_check = true
}
"""


class Stack(RunsHookctl):
    name = "webhooks"

    def __init__(self, aws, terraform):
        self.aws, self.terraform = aws, terraform

    def configure(self, **settings):
        """Writes the stack file that the example root reads."""
        (self.terraform.directory.parents[1] / "webhooks.yaml").write_text(yaml.safe_dump(settings))

    def apply(self):
        self.terraform.apply()
        # On AWS, sqs:SendMessage covers batches. The emulator wants an action of its own, so give it the same reach.
        iam = self.aws.client("iam")
        for role in ["webhooks-relay-us-east-1", "webhooks-sweeper-us-east-1"]:
            policy = iam.get_role_policy(RoleName=role, PolicyName="lambda-webhooks")["PolicyDocument"]
            sends = [grant for grant in policy["Statement"] if "sqs:SendMessage" in grant["Action"]]
            policy["Statement"] = [grant | {"Action": "sqs:SendMessageBatch"} for grant in sends]
            iam.put_role_policy(RoleName=role, PolicyName="emulator", PolicyDocument=json.dumps(policy))

    def put_secret(self, name, secret):
        self.hookctl("secrets", "add", name, stdin=secret.encode())

    def url(self, endpoint):
        """Where the emulator serves the endpoint's Function URL."""
        url = self.aws.client("lambda").get_function_url_config(FunctionName=f"webhooks-{endpoint}")["FunctionUrl"]
        return f"{self.aws.url}/_aws/lambda-url/{urlsplit(url).hostname.partition('.')[0]}/"

    def post(self, event_id, body='{"type":"email.bounced"}', secret=SECRET, url=None):
        now = datetime.now(timezone.utc)
        headers = {
            "content-type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(event_id, now, body),
        }
        request = urllib.request.Request(url or self.url("shop"), body.encode(), headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
                return answer.status
        except urllib.error.HTTPError as refusal:
            return refusal.code

    def lines(self, group):
        pages = self.aws.client("logs").get_paginator("filter_log_events").paginate(logGroupName=group)
        return [line for line in pages.search("events[].message") if not line.startswith(("START", "END", "REPORT"))]

    def log(self, function):
        return [json.loads(line) for line in self.lines(f"/aws/lambda/webhooks-{function}") if line.startswith("{")]

    def wait_until_done(self, event_id, endpoint="shop"):
        key = {"pk": {"S": f"{endpoint}#{event_id}"}, "sk": {"S": "claim"}}

        def is_done():
            claim = self.aws.client("dynamodb").get_item(TableName="webhooks", Key=key).get("Item", {})
            return claim.get("status") == {"S": "done"}

        wait_until(is_done, f"the consumer to finish {event_id}", 60)

    def trigger(self, source, stack="webhooks"):
        mappings = self.aws.client("lambda").list_event_source_mappings()["EventSourceMappings"]
        suffix = f":table/{stack}" if source == "stream" else f":{stack}-{source}"
        [mapping] = [found for found in mappings if found["EventSourceArn"].split("/stream/")[0].endswith(suffix)]
        return mapping

    def invoke(self, function, event):
        answer = self.aws.client("lambda").invoke(FunctionName=f"webhooks-{function}", Payload=json.dumps(event))
        return answer.get("FunctionError"), json.load(answer["Payload"])


@pytest.fixture(scope="module")
def stack(aws, checkout):
    subprocess.run(["cargo", "build", "--quiet", "--bin", "hookctl"], cwd=ROOT, check=True)
    example = checkout.root / "infra/example"
    (example / "provider_override.tf").write_text(PROVIDER_OVERRIDE)
    with proxy_to(aws.port) as proxy:
        env = dict.fromkeys(["AWS_ENDPOINT_URL", "HTTP_PROXY"], proxy) | {"HOOKCTL": str(project.binary("hookctl"))}
        terraform = Terraform("tofu", example, aws.env | env)
        stack = Stack(aws, terraform)
        stack.configure(name="webhooks", endpoints={"shop": STANDARD})
        stack.apply()
        yield stack


@pytest.fixture(autouse=True)
def show_logs_on_failure(stack):
    yield
    for group in stack.aws.client("logs").describe_log_groups()["logGroups"]:
        print(group["logGroupName"], *stack.lines(group["logGroupName"])[-5:], sep="\n  ")


@pytest.fixture(scope="module")
def app():
    """A user's application: its URL, and the requests that it has had."""
    requests = []

    class App(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with serving(App) as url:
        yield url, requests


@pytest.fixture
def sweeper_alone(stack):
    """The stream's trigger is off, and the sweeper leaves the relay no turn."""
    lambdas, trigger = stack.aws.client("lambda"), stack.trigger("stream")["UUID"]
    environment = lambdas.get_function_configuration(FunctionName="webhooks-sweeper")["Environment"]
    at_once = {"Variables": environment["Variables"] | {"WEBHOOK_SWEEP_AFTER_SECS": "1"}}
    lambdas.update_event_source_mapping(UUID=trigger, Enabled=False)
    lambdas.update_function_configuration(FunctionName="webhooks-sweeper", Environment=at_once)
    yield
    lambdas.update_function_configuration(FunctionName="webhooks-sweeper", Environment=environment)
    lambdas.update_event_source_mapping(UUID=trigger, Enabled=True)


def large_body():
    """Too large for an item or a message, even compressed."""
    return json.dumps({"type": "email.bounced", "data": random.Random(1).randbytes(700_000).hex()})


def grown(app_url):
    endpoints = {"shop": STANDARD, "app": STANDARD | {"consumer": "forwarder", "forward_url": app_url}}
    return {"name": "webhooks", "endpoints": endpoints}


def routed(app_url, filter_start):
    settings = yaml.safe_load(
        EXAMPLE.replace("APP", app_url).replace("filter: ", f"filter: >-\n          {filter_start}")
    )
    settings["endpoints"] |= grown(app_url)["endpoints"]
    settings["consumers"]["forwarder"] = {"max_tries": 30}
    return settings | {"http_api": {}, "alarm_emails": []}


def test_before_the_first_deploy_nothing_is_acknowledged(stack):
    assert stack.post("early") >= 500
    for function in ["relay", "worker"]:
        error, _ = stack.invoke(function, {"Records": []})
        assert error, "any answer would make Lambda delete the batch"
    assert "`make deploy AWS_REGION=us-east-1 STACK=webhooks`" in stack.hookctl("status", status=1).text


def test_once_deployed_the_endpoint_answers_503_until_its_secret_is_set(stack, make):
    done = make("deploy")
    assert done.returncode == 0, done.stderr
    assert stack.post("first") == 503
    stack.put_secret("shop", SECRET)
    wait_until(lambda: stack.post("first") == 200 or time.sleep(1), "the receiver to read its secret")
    assert "!" not in stack.hookctl("status").text


def test_a_signed_post_reaches_the_worker_and_a_large_one_too(stack):
    assert stack.post("large", large_body()) == 200
    stack.wait_until_done("first")
    stack.wait_until_done("large")
    assert stack.hookctl("events", "body", "shop", "large").text == large_body()
    assert stack.aws.client("s3").list_objects_v2(Bucket="webhooks-bodies-000000000000-us-east-1")["KeyCount"] == 1


def test_a_wrong_secret_is_refused_and_the_request_kept(stack):
    assert stack.post("forged", secret=FORWARD_SECRET) == 401
    assert "no signature matches" in stack.hookctl("rejected", "list", "shop").text


def test_without_the_table_an_event_is_spilled_and_stored_later(stack):
    iam, role = stack.aws.client("iam"), {"RoleName": "webhooks-shop-us-east-1", "PolicyName": "outage"}
    deny = {"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "dynamodb:*", "Resource": "*"}]}
    iam.put_role_policy(**role, PolicyDocument=json.dumps(deny))
    assert stack.post("spilled") == 200
    assert stack.post("spilled-large", large_body()) == 200
    iam.delete_role_policy(**role)
    stack.wait_until_done("spilled")
    stack.wait_until_done("spilled-large")
    # This also shows that the emulator holds the functions to their roles.
    wait_until(lambda: sum(line.get("Spilled", 0) for line in stack.log("shop")) == 2, "both to be logged as spilled")


def test_a_variant_is_kept_and_the_sweeper_may_move_a_spill_message_out_of_s3(stack):
    assert stack.post("first", '{"type":"email.bounced","other":1}') == 200
    assert len(stack.hookctl_json("events", "show", "shop", "first")["variants"]) == 1

    s3, bucket = stack.aws.client("s3"), "webhooks-bodies-000000000000-us-east-1"
    (event,) = json.loads((ROOT / "tests/formats/v1/spill.json").read_text())["events"]
    events = [{"message": event["message"] | {"id": f"parked{number}"}, "secret": ""} for number in range(11)]
    s3.put_object(Bucket=bucket, Key="_spill/shop/any", Body=json.dumps({"version": 1, "events": events}))
    assert not stack.invoke("sweeper", {})[0]
    stack.wait_until_done("parked10")
    assert s3.list_objects_v2(Bucket=bucket, Prefix="_spill/")["KeyCount"] == 0


def test_with_the_stream_trigger_off_the_sweeper_delivers(stack, sweeper_alone):
    assert stack.post("missed") == 200
    assert "the trigger on the table's stream is off" in stack.hookctl("status", status=1).text

    def swept():
        error, tally = stack.invoke("sweeper", {})
        assert not error, tally
        return any(line.get("Swept") for line in stack.log("sweeper"))

    wait_until(swept, "a sweep that queues it")
    stack.wait_until_done("missed")


def test_the_alarms_read_the_metrics_that_the_functions_print(stack):
    unreadable = {"messageId": "1", "receiptHandle": "1", "body": "", "eventSourceARN": "elsewhere"}
    stack.invoke("relay", {"Records": [unreadable | {"attributes": {"ApproximateReceiveCount": "1"}}]})
    wait_until(lambda: any("SpillAgeSeconds" in line for line in stack.log("relay")), "the relay's metric")
    printed = {
        (group["Namespace"], metric["Name"], *((name, line[name]) for name in group["Dimensions"][0]))
        for line in stack.log("shop") + stack.log("sweeper") + stack.log("relay")
        for group in line.get("_aws", {}).get("CloudWatchMetrics", [])
        for metric in group["Metrics"]
    }
    alarms = stack.terraform.resources("aws_cloudwatch_metric_alarm")
    read = [alarm for alarm in alarms if alarm["metric_name"]]
    read += [metric for alarm in alarms for query in alarm["metric_query"] for metric in query["metric"]]
    ours = {
        (metric["namespace"], metric["metric_name"], *(metric["dimensions"] or {}).items())
        for metric in read
        if not metric["namespace"].startswith("AWS/")
    }
    assert len(ours) == 7 and ours <= printed
    assert len(read) == cost.STACK_ALARM_METRICS + cost.ENDPOINT_ALARM_METRICS, "docs/cost.md counts these"


def test_the_local_stack_has_the_same_settings(stack):
    local = Resources(stack.aws, "local")
    local.add_endpoint("shop", "fixture-standard", "unused")
    dynamodb, sqs = stack.aws.client("dynamodb"), stack.aws.client("sqs")
    iam_role = stack.aws.client("iam").get_role(RoleName="webhooks-relay-us-east-1")["Role"]
    trust = json.dumps(iam_role["AssumeRolePolicyDocument"])
    stack.aws.client("iam").create_role(RoleName="local", AssumeRolePolicyDocument=trust)
    for function in ["relay", "worker"]:
        local.add_function(function, stack.aws.url)
    local.connect_stream()
    local.connect_queue("shop", "worker")
    local.connect_queue("shop-spill", "relay")

    def settings(name):
        table = dynamodb.describe_table(TableName=name)["Table"]
        found = {
            "attributes": sorted(table["AttributeDefinitions"], key=str),
            "table": [table["KeySchema"], table["StreamSpecification"], table["BillingModeSummary"]["BillingMode"]],
            "indexes": [[i["IndexName"], i["KeySchema"], i["Projection"]] for i in table["GlobalSecondaryIndexes"]],
            "ttl": dynamodb.describe_time_to_live(TableName=name)["TimeToLiveDescription"],
        }
        for queue in ["shop", "shop-dead", "shop-spill"]:
            url = sqs.get_queue_url(QueueName=f"{name}-{queue}")["QueueUrl"]
            has = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
            found[queue] = [has[key] for key in ["MaximumMessageSize", "MessageRetentionPeriod", "VisibilityTimeout"]]
            found[queue].append(json.loads(has.get("RedrivePolicy", "{}").replace(f":{name}-", ":")))
        for source in ["stream", "shop", "shop-spill"]:
            trigger = stack.trigger(source, name)
            keys = ["BatchSize", "FunctionResponseTypes", "StartingPosition", "MaximumBatchingWindowInSeconds"]
            keys += ["MaximumRetryAttempts", "MaximumRecordAgeInSeconds"]
            found[f"{source} trigger"] = {key: trigger.get(key) for key in keys} | {
                "function": trigger["FunctionArn"].rpartition("-")[2],
                "filters": [json.loads(f["Pattern"]) for f in trigger.get("FilterCriteria", {}).get("Filters", [])],
            }
        return found

    assert settings("local") == settings("webhooks")
    for name, timeout in (("shop", RECEIVER_TIMEOUT_SECS), ("worker", SHARED_TIMEOUT_SECS)):
        function = stack.aws.client("lambda").get_function_configuration(FunctionName=f"webhooks-{name}")
        only_on_aws = {"WEBHOOK_STACK", "WEBHOOK_RETENTION_DAYS", "WEBHOOK_MAX_TRIES"}
        assert function["Timeout"] == timeout
        assert function["Environment"]["Variables"].keys() - only_on_aws <= local.function_env(name).keys()


def test_a_second_plan_is_empty_and_no_secret_is_in_the_state(stack):
    assert stack.terraform.plan() == {}
    assert SECRET not in stack.terraform.run("state", "pull").stdout


def test_an_added_endpoint_changes_nothing_of_the_others(stack, app):
    stack.configure(**grown(app[0]))
    changes = stack.terraform.plan()
    assert not [address for address in changes if "shop" in address or "worker" in address]
    assert {address: actions for address, actions in changes.items() if actions != ["create"]} == {
        "aws_cloudwatch_dashboard.stack[0]": ["update"],
        'aws_iam_role_policy.function["relay"]': ["update"],
        'aws_iam_role_policy.function["sweeper"]': ["update"],
        'aws_lambda_function.function["sweeper"]': ["update"],
    }


def test_the_forwarder_posts_the_exact_body_signed(stack, app, make):
    url, requests = app
    stack.configure(**grown(url), http_api={}, consumers={"forwarder": {"max_tries": 30}})
    stack.apply()
    policies = {
        found["queue_url"].rpartition("-")[2]: json.loads(found["redrive_policy"])
        for found in stack.terraform.resources("aws_sqs_queue_redrive_policy")
    }
    assert {queue: policy["maxReceiveCount"] for queue, policy in policies.items()} == {"shop": 1000, "app": 1000}
    assert "! app: a function that it needs has no code" in stack.hookctl("status", status=1).text
    assert not stack.invoke("sweeper", {})[0], "changing its settings must not put the placeholder back"
    stack.put_secret("app", SECRET)
    stack.put_secret("forwarder", FORWARD_SECRET)
    done = make("deploy", "STACK=webhooks")
    assert done.returncode == 0, done.stderr

    assert stack.post("forwarded", large_body(), url=stack.url("app")) == 200
    stack.wait_until_done("forwarded", "app")
    [(headers, body)] = requests
    assert body == large_body().encode()
    Webhook(FORWARD_SECRET).verify(body, headers)


def test_the_http_api_reaches_the_same_endpoint(stack):
    [api] = stack.aws.client("apigatewayv2").get_apis()["Items"]
    assert stack.terraform.output("urls")["shop"] == f"{api['ApiEndpoint']}/shop"
    assert stack.post("by-api", url=f"{stack.aws.url}/_aws/execute-api/{api['ApiId']}/$default/shop") == 200
    stack.wait_until_done("by-api")
    assert stack.terraform.plan() == {}


def test_routes_run_with_the_access_that_each_is_given(stack, app, make, checkout):
    url, requests = app
    requests.clear()
    checkout.add_consumer("billing", """Line::new("effect").event(&event).print();""")
    stack.configure(**routed(url, filter_start=""))
    changes = stack.terraform.plan()
    assert not [address for address in changes if '"shop' in address or '"app' in address]
    stack.apply()
    for name in ("stripe", "bird", "clerk"):
        stack.put_secret(name, SECRET)
    stack.put_secret("forwarder/app-token", "Bearer hunter2")
    done = make("deploy", "STACK=webhooks", HOOKCTL=str(project.binary("hookctl")))
    assert done.returncode == 0, done.stderr

    large = failed_payment(60000)[:-1] + f', "filler": "{"x" * 800_000}"}}'
    odd = '{"type": "invoice.payment_failed", "data": 1}'
    for event_id, body in {"large": large, "small": failed_payment(5), "odd": odd}.items():
        assert stack.post(event_id, body, url=stack.url("stripe")) == 200
        stack.wait_until_done(event_id, "stripe_billing")
    stack.wait_until_done("large", "stripe_alerts")
    for name in ("bird", "clerk"):
        assert stack.post("plain", url=stack.url(name)) == 200
        stack.wait_until_done("plain", name)
    (alert,) = [(headers["authorization"], body) for headers, body in requests if "x-team" in headers]
    assert alert == ("Bearer hunter2", b'{"text":"Payment failed for cus_1"}')
    routes = stack.hookctl_json("status", "stripe", status=1)[0]["routes"]
    assert [(route["backlog"], route["dead_letters"]) for route in routes] == [(0, 1), (3, 0), (0, 0)]
    assert "hunter2" not in stack.terraform.run("state", "pull").stdout

    policy = stack.aws.client("iam").get_role_policy(
        RoleName="webhooks-billing-us-east-1", PolicyName="lambda-webhooks"
    )
    assert "stripe_billing#*" in str(policy) and not any(
        word in str(policy) for word in ("alerts", "stripe#", "routes")
    )
    assert stack.trigger("stripe_alerts")["ScalingConfig"] == {"MaximumConcurrency": 10}


def test_the_sweeper_may_run_filters(stack, sweeper_alone):
    body = json.dumps({"type": "invoice.payment_failed", "data": 1, "filler": "x" * 800_000})
    assert stack.post("swept", body, url=stack.url("stripe")) == 200

    def is_dead():
        assert not stack.invoke("sweeper", {})[0]
        return stack.hookctl_json("events", "show", "stripe", "swept", "--route", "alerts")["state"] == "dead"

    wait_until(is_dead, "a sweep that runs the filter")


def test_a_bad_filter_stops_an_apply_and_a_deploy_and_a_pause_survives_a_good_one(stack, app, make):
    stack.hookctl("pause", "stripe", "--route", "billing")
    stack.configure(**routed(app[0], filter_start="| "))
    hookctl = {"HOOKCTL": str(project.binary("hookctl"))}
    for refused in (stack.terraform.apply(check=False), make("deploy", **hookctl)):
        assert refused.returncode and "line 1, column 1" in " ".join(refused.stderr.split()), refused.stderr
    stored = stack.aws.client("ssm").get_parameter(Name="/lambda-webhooks/webhooks/routes/stripe")["Parameter"]
    assert json.loads(stored["Value"])["routes"]["alerts"]["filter"].startswith(".body")

    stack.configure(**routed(app[0], filter_start="true or "))
    stack.apply()
    assert stack.post("paused", failed_payment(5), url=stack.url("stripe")) == 200
    stack.wait_until_done("paused", "stripe_alerts")
    assert stack.trigger("stripe_billing")["State"] == "Disabled" and stack.terraform.plan() == {}
    assert stack.hookctl_json("events", "show", "stripe", "paused", "--route", "billing")["state"] == "queued"
    stack.hookctl("resume", "stripe", "--route", "billing")
    stack.wait_until_done("paused", "stripe_billing")


def test_destroy_spares_the_events_until_protection_is_lifted(stack, app):
    def remaining():
        return [
            *stack.aws.client("dynamodb").list_tables()["TableNames"],
            *(bucket["Name"] for bucket in stack.aws.client("s3").list_buckets()["Buckets"]),
            *(url.rpartition("/")[2] for url in stack.aws.client("sqs").list_queues().get("QueueUrls", [])),
        ]

    before = remaining()
    refused = stack.terraform.apply("-destroy", check=False)
    assert refused.returncode != 0 and "protect" in refused.stderr
    assert remaining() == before

    # Only the two that hold the protection, since a full apply would first rebuild all that has gone.
    stack.configure(**routed(app[0], filter_start="true or "), deletion_protection=False)
    stack.terraform.apply(
        *(f"-target=module.webhooks.{name}" for name in ["aws_dynamodb_table.events", "aws_s3_bucket.bodies"])
    )
    stack.terraform.apply("-destroy")
    assert [name for name in remaining() if not name.startswith("local")] == []
    assert json.loads(stack.terraform.run("state", "pull").stdout)["resources"] == []
