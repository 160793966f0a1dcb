"""`audit rebuild` and `audit redact`."""

import asyncio
from functools import partial

from msgspec import json

from rigctl.api.audit import AuditApi, Rebuild, Rebuilt, Redact, Redacted
from rigctl.errors import RigError
from rigd.domain import histories, pools
from rigd.domain.jobs import job_for
from rigd.domain.redaction import Plan
from rigd.model.seat import Seat
from rigd.queries.audit import Audits, saved_head
from rigd.queries.context import Context, handler
from rigd.queries.verifiers import Verifiers
from rigd.store import scrub
from rigd.store.jobs import HEAVY_BYTES

AT_ONCE = 100
UNREACHED = (
    "PostgreSQL keeps the old text in dead rows until VACUUM FULL, "
    "and in its WAL, replicas and backups. Other daemons' logs were not searched."
)


@handler(AuditApi.rebuild)
async def rebuild(cx: Context, request: Rebuild) -> Rebuilt:
    saved = saved_head(request.head)
    async with cx.service.part(Audits).examination() as found:
        await found.check_chain(saved)
        wrong = [key async for key in found.wrong_records()]
        if found.first_break:
            raise histories.broken(found.first_break)
        wrong.sort(key=lambda key: key[0] is not Seat)  # rows cannot be scheduled without seats
        found.begin("Restoring records", len(wrong))
        for start in range(0, 0 if request.dry_run else len(wrong), AT_ONCE):
            some = wrong[start : start + AT_ONCE]
            await cx.write(partial(histories.restore, wrong=some), heavy=True)
            found.progress.done += len(some)
        if wrong and not request.dry_run:
            await cx.write(pools.refresh, heavy=True)
    return Rebuilt(len(wrong), found.problems)


@handler(AuditApi.redact)
async def redact(cx: Context, request: Redact) -> Redacted:
    # Once begun it is finished, even if its caller leaves.
    return await asyncio.shield(_redact(cx, request))


async def _redact(cx: Context, request: Redact) -> Redacted:
    home, engine = cx.service.home, cx.store.engine
    plan = await cx.write(partial(Plan, given=request.id), heavy=True)
    if not request.dry_run:
        # First, as after the commit nothing remembers what to look for.
        await asyncio.to_thread(scrub.blot_logs, home, plan.secrets.whole)
    job = job_for(AuditApi.redact, request, cx.credentials, HEAVY_BYTES)
    await cx.store.writer.submit([job])
    if isinstance(job.outcome, RigError):
        raise job.outcome
    reply = json.decode(job.outcome[1], type=Redacted)
    # One may be the only way to undo a restore or an upgrade, so none goes unasked.
    copies = scrub.old_copies(home, moved=engine.shared)
    reply.old_copies, reply.deleted_files = ([], copies) if request.delete_copies else (copies, [])
    reply.unreached = UNREACHED if engine.shared else None
    if not request.dry_run:
        await cx.service.part(Verifiers).stop(reply.records)
        await asyncio.to_thread(scrub.delete, reply.deleted_files)
        if not engine.shared:
            async with cx.service.part(Audits).turn:  # whose snapshot would hold the old pages
                await scrub.rewrite_sqlite(cx.store)
    return reply
