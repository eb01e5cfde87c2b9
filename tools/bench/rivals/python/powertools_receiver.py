"""Verify, then send the body from an idempotent function. Clients and the secret are set up once, during init."""

import os
from typing import Any

import boto3
from aws_lambda_powertools.utilities.idempotency import DynamoDBPersistenceLayer, IdempotencyConfig, idempotent_function
from standardwebhooks import Webhook, WebhookVerificationError

sqs = boto3.client("sqs")
store = DynamoDBPersistenceLayer(os.environ["WEBHOOK_TABLE"], key_attr="pk", boto3_client=boto3.client("dynamodb"))
config = IdempotencyConfig(event_key_jmespath="id", expires_after_seconds=35 * 86400)
secret = boto3.client("ssm").get_parameter(Name=os.environ["WEBHOOK_SECRETS_PARAMETER"], WithDecryption=True)
webhook = Webhook(secret["Parameter"]["Value"])


@idempotent_function(data_keyword_argument="delivery", config=config, persistence_store=store)  # type: ignore[untyped-decorator]
def enqueue(delivery: dict[str, str]) -> str:
    sqs.send_message(QueueUrl=os.environ["QUEUE_URL"], MessageBody=delivery["body"])
    return "stored"


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    config.register_lambda_context(context)
    try:
        webhook.verify(event["body"], event["headers"])
    except WebhookVerificationError:
        return {"statusCode": 401, "body": "unauthorized"}
    return {"statusCode": 200, "body": enqueue(delivery={"id": event["headers"]["webhook-id"], "body": event["body"]})}
