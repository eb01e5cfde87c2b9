"""A stack's table, bucket, queues, parameters and triggers in the emulator, with Terraform's names and settings."""

import io
import json
import math
import zipfile
from typing import Any

from stack import project
from stack.emulator import Emulator

EVENT_FILTER = {"eventName": ["INSERT"], "dynamodb": {"Keys": {"sk": {"S": ["event"]}}}}

RECEIVER_TIMEOUT_SECS = 10
SHARED_TIMEOUT_SECS = 60
# A consumer of ours counts tries itself, so its queue allows as many receives as SQS can.
MOST_RECEIVES = 1000
PACE_WINDOW_SECS = 25


def route_id(endpoint: str, route: str) -> str:
    return endpoint if route == "default" else f"{endpoint}_{route}"


def batch_size(max_per_second: float | None) -> int:
    return min(10, max(1, math.floor(max_per_second * PACE_WINDOW_SECS / 2))) if max_per_second else 10


class Resources:
    def __init__(self, aws: Emulator, name: str) -> None:
        self.aws = aws
        self.name = name
        self.bucket = f"{name}-bodies"
        self.queue_prefix = f"{aws.url}/000000000000/{name}-"
        self.endpoints: list[str] = []
        # The settings of each route, for the endpoints that have a `routes` parameter.
        self.routes: dict[str, dict[str, dict[str, Any]]] = {}
        self.stream_arn = self._create_table()
        aws.client("s3").create_bucket(Bucket=self.bucket)
        description = {"table": name, "bucket": self.bucket, "queue_url_prefix": self.queue_prefix}
        retention_days = project.SCHEMA["retention_days"]["default"]
        self.put_parameter("stack", json.dumps({"version": 1, "retention_days": retention_days} | description))

    def _create_table(self) -> str:
        def keys(partition: str, sort: str) -> list[dict[str, str]]:
            return [{"AttributeName": partition, "KeyType": "HASH"}, {"AttributeName": sort, "KeyType": "RANGE"}]

        types = {"pk": "S", "sk": "S", "shard": "S", "stored_at": "N"}
        dynamodb = self.aws.client("dynamodb")
        table = dynamodb.create_table(
            TableName=self.name,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": kind} for name, kind in types.items()],
            KeySchema=keys("pk", "sk"),
            GlobalSecondaryIndexes=[
                {
                    "IndexName": "by_time",
                    "KeySchema": keys("shard", "stored_at"),
                    "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["type"]},
                }
            ],
            StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"},
        )
        dynamodb.update_time_to_live(
            TableName=self.name, TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires_at"}
        )
        return str(table["TableDescription"]["LatestStreamArn"])

    def parameter(self, path: str) -> str:
        return f"/lambda-webhooks/{self.name}/{path}"

    def put_parameter(self, path: str, value: str, kind: str = "String") -> None:
        self.aws.client("ssm").put_parameter(Name=self.parameter(path), Value=value, Type=kind, Overwrite=True)

    def put_secrets(self, endpoint: str, text: str) -> None:
        self.put_parameter(f"secrets/{endpoint}", text, "SecureString")

    def queue_arn(self, queue: str) -> str:
        return f"arn:aws:sqs:us-east-1:000000000000:{self.name}-{queue}"

    def add_endpoint(
        self,
        name: str,
        function: str,
        url: str,
        visibility_secs: int = 6 * SHARED_TIMEOUT_SECS,
        routes: dict[str, dict[str, Any]] | None = None,
        **description: Any,
    ) -> None:
        """Without `routes` it has the default one, and no parameter for that."""
        usual = {"function": function, "url": url, "public_url": url, "options": {}, "consumer": "worker"}
        self._create_queue(f"{name}-spill", VisibilityTimeout=str(visibility_secs))
        for route, settings in (routes or {"default": usual | description}).items():
            self.add_queues(route_id(name, route), settings["consumer"], visibility_secs)
        if routes:
            self.routes[name] = routes
            self.put_parameter(
                f"routes/{name}", json.dumps({"routes": routes, "options": description.get("options", {})})
            )
        self.put_parameter(f"endpoints/{name}", json.dumps(usual | description))
        self.endpoints.append(name)

    def add_queues(self, route: str, consumer: str, visibility_secs: int) -> None:
        receives = project.CONSUMER_SCHEMA["max_tries"]["default"] if consumer == "none" else MOST_RECEIVES
        redrive = {"deadLetterTargetArn": self.queue_arn(f"{route}-dead"), "maxReceiveCount": receives}
        self._create_queue(f"{route}-dead")
        self._create_queue(route, VisibilityTimeout=str(visibility_secs), RedrivePolicy=json.dumps(redrive))

    def _create_queue(self, queue: str, **attributes: str) -> None:
        usual = {"MessageRetentionPeriod": "1209600", "MaximumMessageSize": "1048576"}
        self.aws.client("sqs").create_queue(QueueName=f"{self.name}-{queue}", Attributes=usual | attributes)

    def function_env(self, name: str) -> dict[str, str]:
        """The environment of an endpoint's receiver, or of a shared function."""
        env = {
            "WEBHOOK_TABLE": self.name,
            "WEBHOOK_BUCKET": self.bucket,
            "WEBHOOK_SECRETS_PARAMETER": self.parameter(f"secrets/{name}"),
        }
        if name in self.endpoints:
            return env | {"WEBHOOK_ENDPOINT": name, "WEBHOOK_SPILL_QUEUE_URL": f"{self.queue_prefix}{name}-spill"}
        paces = {
            route_id(endpoint, route): settings["max_per_second"]
            for endpoint, routes in self.routes.items()
            for route, settings in routes.items()
            if settings.get("max_per_second")
        }
        return env | {
            "WEBHOOK_QUEUE_URL_PREFIX": self.queue_prefix,
            "WEBHOOK_ENDPOINTS": ",".join(self.endpoints),
            "WEBHOOK_ROUTED_ENDPOINTS": ",".join(self.routes),
            "WEBHOOK_ROUTES_PARAMETER": self.parameter("routes"),
            "WEBHOOK_MAX_PER_SECOND": json.dumps(paces),
        }

    def add_function(self, name: str, invoke_url: str, timeout_secs: int = SHARED_TIMEOUT_SECS) -> None:
        """A stand-in that passes its triggers' events on to `invoke_url`."""
        code = io.BytesIO()
        with zipfile.ZipFile(code, "w") as archive:
            archive.writestr("bootstrap", "")
        self.aws.client("lambda").create_function(
            FunctionName=f"{self.name}-{name}",
            Runtime="provided.al2023",
            Handler="bootstrap",
            Role="arn:aws:iam::000000000000:role/local",
            Timeout=timeout_secs,
            Code={"ZipFile": code.getvalue()},
            Environment={"Variables": {"MINISTACK_LAMBDA_PROXY_URL": invoke_url}},
        )

    def connect_stream(self) -> str:
        return self._connect(
            self.stream_arn,
            "relay",
            BatchSize=100,
            StartingPosition="TRIM_HORIZON",
            MaximumRetryAttempts=3,
            MaximumRecordAgeInSeconds=3600,
            FilterCriteria={"Filters": [{"Pattern": json.dumps(EVENT_FILTER)}]},
        )

    def connect_queue(self, queue: str, function: str, enabled: bool = True, batch: int = 10) -> str:
        return self._connect(self.queue_arn(queue), function, BatchSize=batch, Enabled=enabled)

    def is_paused(self, endpoint: str, route: str) -> bool:
        names = [self.parameter(f"paused/{endpoint}/{route}")]
        return bool(self.aws.client("ssm").get_parameters(Names=names)["Parameters"])

    def switch_trigger(self, trigger: str, enabled: bool) -> None:
        self.aws.client("lambda").update_event_source_mapping(UUID=trigger, Enabled=enabled)

    def _connect(self, source_arn: str, function: str, **settings: Any) -> str:
        mapping = self.aws.client("lambda").create_event_source_mapping(
            EventSourceArn=source_arn,
            FunctionName=f"{self.name}-{function}",
            FunctionResponseTypes=["ReportBatchItemFailures"],
            **settings,
        )
        return str(mapping["UUID"])
