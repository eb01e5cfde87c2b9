"""GitHub's API for a webhook's deliveries, with the paths, paging and fields of its OpenAPI description."""

import json
import re
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import parse_qs, urlsplit

from stack.server import Answer, Server

HOOK = r"/(repos/example/shop/hooks/2|repositories/7/hooks/2|orgs/example/hooks/2|app/hook)"


def answer(status, value, headers=None):
    return Answer(status, json.dumps(value).encode(), {"content-type": "application/json"} | (headers or {}))


class GitHub(Server):
    """`resend` takes a delivery that is asked for again. `refusals` answer the next calls in place of the API."""

    def __init__(self, hook_url, resend):
        self.hook_url, self.resend = hook_url, resend
        self.deliveries, self.calls, self.refusals = [], [], []
        super().__init__(self.respond)

    def add(self, guid, status_code, hours_ago=1.0, installation_id=None):
        at = datetime.now(timezone.utc) - timedelta(hours=hours_ago)
        self.deliveries.append(
            {
                "id": 2**60 + len(self.deliveries),
                "guid": guid,
                "delivered_at": at.strftime("%Y-%m-%dT%H:%M:%SZ"),
                "redelivery": any(delivery["guid"] == guid for delivery in self.deliveries),
                "duration": 0.27,
                "status": "OK" if status_code == 200 else f"Invalid HTTP Response: {status_code}",
                "status_code": status_code,
                "event": "issues",
                "action": None,
                "installation_id": installation_id,
                "repository_id": 7,
            }
        )

    def respond(self, call):
        self.calls.append((time.time(), call))
        if self.refusals:
            return self.refusals.pop(0)
        url = urlsplit(call.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path == "/app/hook/config":
            return answer(200, {"url": self.hook_url, "content_type": "json"})
        if url.path in ("/repos/example/shop/hooks", "/orgs/example/hooks"):
            if query.get("page") == "2":
                return answer(200, [{"id": 2, "config": {"url": self.hook_url}}])
            other = [{"id": 1, "config": {"url": "https://chat.example.com/s3cr3t"}}]
            return answer(200, other, {"link": f'<{self.url}{url.path}?page=2>; rel="next"'})
        if re.fullmatch(f"{HOOK}/deliveries", url.path):
            return self.page(url.path, int(query.get("cursor", "v1_0")[3:]), min(int(query.get("per_page", 30)), 100))
        if call.method == "POST" and (found := re.fullmatch(rf"{HOOK}/deliveries/(\d+)/attempts", url.path)):
            (delivery,) = [delivery for delivery in self.deliveries if delivery["id"] == int(found[2])]
            self.add(delivery["guid"], self.resend(delivery), 0, delivery["installation_id"])
            return answer(202, {})
        return answer(404, {"message": "Not Found"})

    def page(self, path, start, size):
        newest_first = sorted(self.deliveries, key=lambda delivery: delivery["delivered_at"], reverse=True)
        path = path.replace("repos/example/shop", "repositories/7")
        link = {"link": f'<{self.url}{path}?per_page={size}&cursor=v1_{start + size}>; rel="next"'}
        return answer(200, newest_first[start : start + size], link if start + size < len(newest_first) else None)
