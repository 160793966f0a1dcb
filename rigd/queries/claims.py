"""A claim that waits for a row."""

from msgspec import structs

from rigctl.api.queue import Claim, Claimed, QueueApi
from rigctl.durations import milliseconds
from rigd.domain import claims, schedule
from rigd.queries.context import Context, countdown, handler

LOOK_AGAIN = 1.0  # seconds between a waiting claimer's looks at a stop file that is there


@handler(QueueApi.claim, when=lambda request: request.wait is not None)
async def claim_when_ready(cx: Context, request: Claim) -> Claimed:
    left = countdown(milliseconds(request.wait or 0, "wait", allow_zero=True))
    seat = claims.source_of(request, cx.caller, cx.roster)
    with cx.store.hub.listen(schedule.ready_topic(seat.id)) as bell:
        while True:
            claimed = await cx.apply(QueueApi.claim, request)
            if claimed.look_for:
                claimed.look_for.wait = max(left(), 0)
            if claimed.item or claimed.look_for or left() <= 0:
                return claimed
            if request.looked and any(request.looked.values()):
                await bell.wait(min(left(), LOOK_AGAIN))
            elif not await bell.wait(left()):
                return claimed
            request = structs.replace(request, looked=None)  # that look is out of date
