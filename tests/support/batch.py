"""Batches as a plain HTTP caller sends them."""

import json
from contextlib import closing

from rigctl import session


def create(body, destination="dev"):
    return "queue.create", {"destination": destination, "body": body}


def send(rig, calls, key="k", seat="dev@shop"):
    """Each call's reply, or the code of its refusal."""
    batch = {"operations": [{"op": op, "body": body} for op, body in calls], "key": key}
    with closing(rig.client(seat).transport()) as transport:
        status, reply = transport.post("batch", json.dumps(batch).encode())
    if status != 200:
        raise session.error_from(status, reply)
    bodies = [result["body"] for result in json.loads(reply)["results"]]
    return [body["error"]["code"] if "error" in body else body for body in bodies]
