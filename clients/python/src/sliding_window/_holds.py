"""Charges that last as long as a block: estimates and leases. Nothing here does I/O."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from redis import RedisError

from . import _calls
from ._calls import Call
from ._decision import Decision
from ._rule import Duration, Key, Limit, duration_word, new_id

log = logging.getLogger("sliding_window")


class Usage:
    """An admitted estimate. Set `used` to what the work really cost."""

    # A misspelt `used` must raise, not leave the estimate standing.
    __slots__ = ("_estimates", "decision", "used")

    def __init__(self, estimates: Sequence[Limit], decision: Decision) -> None:
        self._estimates = estimates
        self.decision = decision
        self.used: int | None = None


def settlements(usage: Usage) -> Iterator[Call[Any]]:
    if usage.used is None:
        return
    for limit, status in zip(usage._estimates, usage.decision.limits, strict=False):
        if status.receipt is not None:
            yield _calls.settle(limit.key, status.receipt, usage.used)
        elif limit.cost == 0:  # An estimate of nothing left no charge to settle.
            yield _calls.acquire_all([replace(limit, cost=usage.used)], force=True)


class Lease:
    """A place among the holders of a key, which is renewed until its block ends."""

    def __init__(self, key: Key, slots: int, ttl: Duration, cost: int) -> None:
        self._id = new_id()
        self._limit = Limit(key, f"{slots}/{duration_word(ttl)}", cost, id=self._id, renew=True)
        self._expires = 0.0
        self._ttl_seconds = 0.0

    @property
    def held(self) -> bool:
        """False while the lease has lapsed, so that another worker may have its place."""
        return time.monotonic() < self._expires


def renewal(lease: Lease) -> Call[Decision]:
    """Takes the lease, or keeps it."""
    call = _calls.acquire_all([lease._limit])
    sent = time.monotonic()

    def read(reply: Any) -> Decision:
        decision = call.read(reply)
        lease._ttl_seconds = decision.limits[0].window_ms / 1000
        lease._expires = sent + lease._ttl_seconds if decision else 0.0
        return decision

    return Call(call.words, read)


def renewal_interval(lease: Lease) -> float:
    """Leaves time for a second try before the lease lapses."""
    return lease._ttl_seconds / 3


def release(lease: Lease) -> Call[Any]:
    lease._expires = 0.0
    return _calls.settle(lease._limit.key, lease._id, 0)


def undoing(decision: Decision) -> list[Call[Any]]:
    """Gives back what this very call charged. A repeat's charge belongs to an earlier one."""
    return _calls.refunds(Decision(True, [each for each in decision.limits if not each.repeat]))


@contextmanager
def logging_failure(action: str) -> Iterator[None]:
    """For a call that has nobody to raise to, or would hide the caller's own exception."""
    try:
        yield
    except RedisError as error:
        log.warning("could not %s: %s", action, error)
