import contextlib
import json
import sqlite3
import sys

from stack.processes import Process, wait_until
from support.signers import bird


def test_it_reads_each_kind_of_body_once(rig, tmp_path):
    bodies, receiver = [b"\xff binary", b"text", b"x" * 800_000], rig.receiver("bird")
    for number, body in enumerate(bodies):
        receiver.send(bird(body, f"e{number}").with_headers(content_type="application/octet-stream"))
    for message in rig.queued("bird") * 2:
        rig.sqs.send_message(QueueUrl=rig.queue_url("bird"), MessageBody=json.dumps(message))

    command = [sys.executable, "examples/consumer.py", rig.queue_url("bird"), tmp_path / "db"]
    rig.callback(Process(command, rig.aws.env, print).stop)
    wait_until(lambda: rig.depth("bird") == 0, "the queue to empty")
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as database:
        assert sorted(body for (body,) in database.execute("SELECT body FROM work")) == sorted(bodies)
