"""Random requests for every write, most of them sensible in the state that a store is in."""

from datetime import timedelta

from tests.support.model import HUMAN

AGENTS = ("lead@shop", "dev@shop", "qa@shop")
POOL = "pool@shop"
TEMP = "temp@shop"
CONFIG = "[runtimes.box]"
FOR_PEOPLE = (
    *("queue.resolve", "queue.retry", "queue.expire", "queue.exhaust", "queue.revoke"),
    *("queue.bind-runtime", "audit.", "token.", "seat.", "project.reclaim", "pool."),
)


class Writes:
    """`rows` are the store's items, and `ids(table)` gives the ids of its other records."""

    def __init__(self, chance, rows, ids, now):
        self.chance, self.rows, self.ids, self.now = chance, rows, ids, now

    def one(self, *choices):
        return self.chance.choice(choices)

    def some(self, share=0.25, /, **fields):
        return {name: value for name, value in fields.items() if self.chance.random() < share}

    def any_row(self, suits=lambda row: row.closed_at is None):
        fitting = [row for row in self.rows if suits(row)] if self.chance.random() < 0.9 else []
        return self.one(*fitting or self.rows)

    def other(self, table):
        return self.one(*self.ids(table)[-3:] or ["00000000"])

    def any_seat(self):
        return self.one(*AGENTS, *AGENTS, HUMAN, POOL, TEMP)

    def later(self):
        return self.now + timedelta(minutes=self.one(1, 20, 300))

    def make(self, name):
        """The caller as a seat and a worker, the fields, and the row that they name if any."""
        group, verb = name.split(".")
        row = self.any_row(SUITS.get(verb, lambda row: row.closed_at is None))
        fields = getattr(self, group)(verb, row)
        caller = self.one(*AGENTS), self.one(None, None, None, "w")
        if fields.get("id") == row.id and self.chance.random() < 0.85:
            if row.holder and verb != "verdict":
                caller = row.holder, row.worker
            elif row.destination != POOL:
                caller = row.destination, caller[1]
        if group in ("project", "view") or "inbox" in verb or verb == "verdict":
            caller = "qa@shop", None
        if self.chance.random() < (0.85 if name.startswith(FOR_PEOPLE) else 0.05):
            caller = HUMAN, None
        return caller, fields, row if fields.get("id") == row.id else None

    def queue(self, verb, row):
        id, seat, one, some = {"id": row.id}, self.any_seat(), self.one, self.some
        held = id | some(0.05, attempt=max(1, row.attempt), force=True)
        letter = {"destination": "qa@shop", "body": "A letter"}
        message = {"id": self.other("message")}
        return {
            "create": {"destination": seat, "body": f"Task {self.chance.random()}"}
            | some(priority="urgent", tier="critical", max_attempts=one(1, 2))
            | some(0.15, after=[self.any_row().id], parent=row.id, not_before=self.later())
            | some(0.1, expires_at=self.later(), runtime_required=True, no_nudge=True)
            | some(0.1, require=[one("report", "report,verdict=qa")]),
            "claim": one(
                *[id, id | {"lease": "1m"}] * 2,
                id | {"takeover": True},
                {"next": True, "count": one(1, 3)},
                {"next": True, "from": POOL},
            ),
            "update": one(
                id | {"note": "A note"},
                held | {"state": "done", "closure_reason": one("no-follow-on", "denied")},
                held | {"state": "done", "closure_reason": "blocked_on"}
                | {"closure_target": one(seat, self.any_row().id, self.any_row().id)},
            ),
            "fail": held | some(0.6, retry=True),
            **dict.fromkeys(("handoff", "handoff-and-complete"), held | {"to": seat}),
            "block": held
            | one(
                {"on": one(self.any_row().id, self.any_row().id, "children")},
                {"on": "external:CI", "wake_after": one("1m", "2h")},
                {"on": "external:CI", "wake_after": "3h"},
                {"on": "external:dog", "wake_watchdog": self.other("watchdog")},
                {"on": HUMAN, "summary": "Well?", "evidence_ref": "log"} | some(wake_after="5m"),
            ),
            "resolve": id | {"decision": "Yes"},
            "fallback": held | {"destination": seat},
            **dict.fromkeys(("unclaim", "heartbeat", "complete", "unblock", "cancel"), held),
            **dict.fromkeys(("retry", "expire", "exhaust", "revoke", "requeue"), id),
            **dict.fromkeys(("inbox-drop", "outbox-record"), letter),
            **dict.fromkeys(("inbox-absorb", "inbox-read"), message),
            "inbox-deny": message | {"reason": "No"},
            "verdict": id | {"outcome": one("pass", "fail")},
            "bind-runtime": id | {"runtime": "box"} | some(expires="10m"),
            "revoke-authority": {"id": row.authority or row.id},
            "fanout": {"destination": seat, "parent": row.id, "scope": one("a", "b")}
            | {"items": [{"ref": "x", "body": "X"}, {"ref": "y", "body": "Y", "after": ["x"]}]},
        }[verb]  # fmt: skip

    def seat(self, verb, row):
        return {"add": {"seats": [TEMP]}, "retire": {"seat": TEMP, "to": self.one(*AGENTS)}}[verb]

    def artifact(self, verb, row):
        return {"id": row.id, "name": "report", "content": self.one("YQ==", "Yg=="), "wait": 0}

    def audit(self, verb, row):
        return {"redact": {"id": row.id}, "rebuild": {}}[verb]

    def notice(self, verb, row):
        return {
            "confirm": {"ids": self.chance.sample(range(1, 60), 20)},
            "ack": self.one({"all": True}, {"ids": [row.id]}, {}),
        }[verb]

    def watchdog(self, verb, row):
        job = {"target": self.any_seat(), "message": "Woof", "every": "40m"}
        return {"register": job, "stop": {"id": self.other("watchdog")}}[verb]

    def pool(self, verb, row):
        tasks = {"items": [{"id": str(self.chance.randrange(20)), "body": "Task"}]}
        if verb == "no-cost":
            return {"id": row.id}
        return {"name": POOL} | {
            **dict.fromkeys(("init", "add"), tasks),
            "set": self.one({"lease": "2m"}, {"max_usd": "3"}, {"unset": ["max-usd"]}),
            "reclaim": {"older_than": "1s"},
            "budget-add": {"usd": "1.25"},
            **{name: {} for name in ("pause", "resume", "requeue", "enlist")},
        }[verb]

    def stream(self, verb, row):
        return {"emit": {"body": "Seen"}, "archive": {"id": self.other("observation")}}[verb]

    def project(self, verb, row):
        routed = {"id": self.other("observation"), "destination": self.any_seat(), "type": "bug"}
        return routed | self.some(dedupe_key="d") if verb == "classify" else {}

    def token(self, verb, row):
        return {"issue": {"seat": "dev@shop"}, "revoke": {"id": self.other("token")}}[verb]

    def view(self, verb, row):
        return {"name": "mine"} | ({"definition": "SELECT 1 AS id"} if verb == "register" else {})


SUITS = {
    "claim": lambda row: row.state == "pending",
    "resolve": lambda row: row.wait_kind == "person",
    "unblock": lambda row: row.state == "blocked",
    "requeue": lambda row: row.closed_at and not (row.succeeded or row.successor),
    "bind-runtime": lambda row: row.state == "awaiting-runtime",
    "revoke-authority": lambda row: row.authority,
    **dict.fromkeys(("retry", "expire", "exhaust"), lambda row: row.lapsed),
    **dict.fromkeys(("put", "verdict"), lambda row: row.requires and row.closed_at is None),
    **dict.fromkeys(("unclaim", "heartbeat"), lambda row: row.state == "in-progress"),
}
