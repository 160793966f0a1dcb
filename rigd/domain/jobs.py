"""A write request, made into a job for the writer."""

from rigctl.api.base import AnyOp, Write
from rigd.domain import notices, replies
from rigd.domain.identity import caller_in, permit
from rigd.domain.rules import RULES
from rigd.model.caller import Credentials
from rigd.model.item import Item
from rigd.model.token import Token
from rigd.store.jobs import Job
from rigd.store.tx import Tx


def job_for(
    op: AnyOp,
    request: Write,
    credentials: Credentials,
    weight: int = 0,
    in_batch: tuple[str | None, int] = (None, 0),
) -> Job:
    """Its outcome is the reply (None for a repeat) and the reply's JSON.

    `in_batch` is its batch's key and its place there, which serve if it has no key of its own.
    """
    rule = RULES[op.name]
    key, place = in_batch if request.key is None else (request.key, 0)

    def run(tx: Tx) -> tuple[object, bytes]:
        tx.caller = caller_in(tx, credentials, request.rig)
        if credentials.token:
            permit(tx.caller, op)
        outcome = replies.run_once(tx, op, rule, request, key, place)
        notices.saw(tx, tx.caller.seat)
        return outcome

    needs = rule.needs(request, credentials) if rule.needs else []
    if credentials.token:
        needs.append((Token, credentials.token.id))
    if key is not None:
        needs.append((replies.USED, key))
    id = getattr(request, "id", None)
    if names_row := bool(id and id.startswith("qitem-")):
        needs.append((Item, id))
    return Job(run, needs, weight, (op.name, names_row))
