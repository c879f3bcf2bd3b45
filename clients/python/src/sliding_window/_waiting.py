"""Waiting for room: by booking a turn where that is possible, and otherwise by asking again."""

import math
import random
import time
from collections.abc import Callable, Sequence

from . import _commands
from ._commands import Mode
from ._decision import Decision
from ._durations import Duration, milliseconds
from ._engine import Engine
from ._errors import Unavailable
from ._rule import Limit, parts_of

_LONGEST_BOOKING_SECONDS = 366 * 86_400
_LEAST_GRACE_SECONDS = 0.02
_FIRST_BACKOFF_SECONDS, _LAST_BACKOFF_SECONDS = 0.025, 1.0


async def wait(
    engine: Engine,
    limits: Sequence[Limit],
    timeout: Duration | None,
    late: Callable[[], None] | None = None,
) -> tuple[Decision, float]:
    """Returns the decision, and when the call that got it was sent."""
    patience = math.inf if timeout is None else milliseconds(timeout) / 1000
    deadline = time.monotonic() + patience
    parts = parts_of(limits, engine.id_life)
    books = (
        patience > 0
        and not any(part.is_lease or part.rule.fixed or part.rule.weighted for part in parts)
        and len(engine.by_slot(parts)) == 1
    )
    backoff = _FIRST_BACKOFF_SECONDS
    while True:
        sent = time.monotonic()
        if books:
            decision = await engine.charge(parts, _booking(deadline), late)
            if decision.source == "redis":
                return await _take_turn(engine, decision, sent, deadline), sent
        else:
            decision = await engine.charge_anywhere(parts, late)
        if decision or decision.wait_ms is None:
            return decision, sent

        left = deadline - time.monotonic()
        pairs = [(p, s) for p, s in zip(parts, decision.limits, strict=True) if not s.shadow]
        known = max(s.banned_ms if p.is_lease else s.wait_ms or 0 for p, s in pairs) / 1000
        if left <= 0 or known > left:
            return decision, sent
        await engine.runtime.sleep(known or min(left, backoff * random.uniform(0.5, 1)))
        backoff = min(backoff * 2, _LAST_BACKOFF_SECONDS)
        # One ID counts once toward a ban. But one that may yet be given back cannot be used again.
        if decision.source != "redis" or engine.router.backlog.kept:
            parts = parts_of(limits, engine.id_life)


async def _take_turn(engine: Engine, booked: Decision, sent: float, deadline: float) -> Decision:
    """Sleeps until a booking's turn, and confirms it."""
    if not booked or not booked.wait_ms:
        return booked
    parts, decision = booked._parts, booked
    shortest = min(window for part in parts for window in part.rule.windows) / 1000
    grace = max(_LEAST_GRACE_SECONDS, shortest / 100)
    try:
        while decision and decision.wait_ms:
            turn = sent + decision.wait_ms / 1000
            await engine.runtime.sleep(decision.wait_ms / 1000)
            sent = time.monotonic()
            # Any later booking refuses a renewal, so only a waiter that is late gives up its place.
            is_late = sent - turn > grace
            grace *= 2 if is_late else 1
            command = _commands.charge(parts, _booking(deadline, renew=is_late))
            decision = _commands.decision(parts, await engine.router.send(command))
    except Unavailable:
        decision.limits = [status._replace(wait_ms=0) for status in decision.limits]
    except BaseException:
        await engine.runtime.complete(engine.give_back(booked))
        raise
    if not decision:
        await engine.runtime.complete(engine.give_back(booked))
    return decision


def _booking(deadline: float, renew: bool = False) -> Mode:
    left = min(max(deadline - time.monotonic(), 0), _LONGEST_BOOKING_SECONDS)
    return Mode(reserve=left, renew=renew)
