"""The life of a hold: taking it, renewing its leases, and settling it once."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import SupportsFloat

from redis import RedisError

from . import _commands
from ._commands import PLAIN, Mode
from ._decision import Decision
from ._durations import Duration
from ._engine import Engine
from ._errors import Denied, Unavailable, log
from ._remote.runtime import Alarm
from ._rule import Limit, Part
from ._waiting import wait

# It outlasts the time for which a settlement is kept and sent again.
_SETTLED_ID_LIFE = b"15m"
_SETTLE = Mode(settle=True, is_brief=True)
_MOST_UNITS = 10**15


def whole_units(amount: SupportsFloat) -> int:
    """Rounds up, so that a number from a price calculation is not refused after the work."""
    if isinstance(amount, bool | str | bytes) or not 0 <= float(amount) <= _MOST_UNITS:
        raise ValueError(f"usage is a number from 0 to 10^15: {amount!r}")
    return math.ceil(amount)


class Holding:
    decision: Decision

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.reports: dict[int, int] = {}
        """The real usage so far, by the limit's position."""
        self.has_ended = False
        self._lease_ends: dict[int, float] = {}
        self.start = engine.runtime.starter()
        self._renewals: list[Alarm] = []
        self._settling = engine.runtime.lock()
        self._is_due = False
        self._subject = object()

    @classmethod
    async def take(
        cls, engine: Engine, limits: Sequence[Limit], timeout: Duration | None
    ) -> "Holding":
        self = cls(engine)
        limits = [
            e if type(e.cost) is int else replace(e, cost=whole_units(e.cost)) for e in limits
        ]
        self.decision, sent = await wait(engine, limits, timeout, self.settle_again)
        if not self.decision:
            raise Denied(self.decision)
        for index, part in enumerate(self.decision._parts):
            if part.rule.lease:
                ttl = min(part.rule.windows) / 1000
                self._lease_ends[index] = sent + ttl
                self._renewals.append(ending := engine.runtime.alarm())
                engine.runtime.spawn(self._renew(index, part, ttl, ending))
        return self

    @property
    def is_held(self) -> bool:
        now = time.monotonic()
        return not self.has_ended and all(now < end for end in self._lease_ends.values())

    async def end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            for ending in self._renewals:
                ending.set()
            await self._settle()

    def abandon(self) -> None:
        if not self.has_ended:
            self.start(self.end())

    def settle_again(self) -> None:
        """Follows a report, a charge or a renewal that came after the settlement."""
        if self.has_ended and not self._is_due:
            self._is_due = True
            self.start(self._settle())

    async def _settle(self) -> None:
        engine = self.engine
        async with self._settling:
            self._is_due = False
            for group in engine.by_slot(self._settled_parts()):
                subject = self._subject, engine.router.topology.slot(group[0].limit.key)
                await engine.quietly(engine.settle_all(group, _SETTLE, subject))

    def _settled_parts(self) -> list[Part]:
        usage = {**self.reports, **dict.fromkeys(self._lease_ends, 0)}
        if self.decision.source != "redis":
            # No server has the estimates that a policy admitted.
            usage = dict(enumerate(part.limit.cost for part in self.decision._parts)) | usage
        parts = []
        for index, units in sorted(usage.items()):
            part, status = self.decision._parts[index], self.decision.limits[index]
            # A shadow counts only what it would have admitted.
            if not (status.shadow and status.over):
                life = _SETTLED_ID_LIFE if part.limit.id is None else part.id_life
                parts.append(Part(replace(part.limit, cost=units), part.rule, part.id, life))
        return parts

    async def _renew(self, index: int, part: Part, ttl: float, ending: Alarm) -> None:
        # A third of the window leaves time for a second try before the lease lapses.
        while not await ending.is_set_within(ttl / 3):
            sent, command = time.monotonic(), _commands.charge([part], PLAIN)
            try:
                is_kept = bool(_commands.decision([part], await self.engine.router.send(command)))
                self._lease_ends[index] = sent + ttl if is_kept else 0
            except RedisError as error:
                log.warning("could not renew a lease: %s", error)
                # The policy renews a lease that it granted, but not one that the server did.
                if (
                    isinstance(error, Unavailable)
                    and self.decision.source != "redis"
                    and self.engine.fall_back([part], PLAIN, error, charges=True)
                ):
                    self._lease_ends[index] = sent + ttl
            if command.late is None:
                self.settle_again()
            else:
                command.late.add_done_callback(lambda _: self.settle_again())
