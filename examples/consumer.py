"""Reads an endpoint's queue from Python: python consumer.py QUEUE_URL DATABASE_FILE"""

import base64
import json
import sqlite3
import sys
from typing import Any

import boto3


def body_of(message: dict[str, Any]) -> bytes:
    if place := message.get("body_s3"):
        return bytes(boto3.client("s3").get_object(Bucket=place["bucket"], Key=place["key"])["Body"].read())
    return base64.b64decode(message["body_base64"]) if "body_base64" in message else str(message["body"]).encode()


def handle(database: sqlite3.Connection, message: dict[str, Any]) -> None:
    key = json.dumps([message["endpoint"], message["id"], message.get("replay_id")])
    # SQS repeats messages. With the key and the work in one transaction, the work takes effect once.
    with database:
        if database.execute("INSERT OR IGNORE INTO seen VALUES (?)", [key]).rowcount:
            database.execute("INSERT INTO work VALUES (?, ?)", [message["type"], body_of(message)])


def main(queue_url: str, database_file: str) -> None:
    sqs, database = boto3.client("sqs"), sqlite3.connect(database_file)
    database.executescript(
        "CREATE TABLE IF NOT EXISTS seen (key PRIMARY KEY); CREATE TABLE IF NOT EXISTS work (type, body)"
    )
    while True:
        for received in sqs.receive_message(QueueUrl=queue_url, MaxNumberOfMessages=10, WaitTimeSeconds=20).get(
            "Messages", []
        ):
            try:
                handle(database, json.loads(received["Body"]))
            except Exception as error:  # It comes back after the visibility timeout, and is dead-lettered in the end.
                print(f"{received['MessageId']} failed: {error!r}", file=sys.stderr)
            else:
                sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=received["ReceiptHandle"])


if __name__ == "__main__":
    main(*sys.argv[1:])
