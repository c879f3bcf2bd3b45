"""Decides in this process, while the server cannot. Every algorithm is counted as a log."""

import math
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ._commands import Mode
from ._decision import Decision, Status
from ._rule import Key, Part

Policy: TypeAlias = Literal["local", "open", "closed"]

MOST_ENTRIES = 100_000
MOST_ENTRIES_IN_A_KEY = 256
_WAIT_FOR_SERVER_MS = 1000


@dataclass(slots=True)
class _Entry:
    time: int
    units: int
    id: Key | None


@dataclass(slots=True)
class _Log:
    entries: list[_Entry] = field(default_factory=list)
    longest: int = 0

    def named(self, id: Key | None) -> _Entry | None:
        return None if id is None else next((e for e in self.entries if e.id == id), None)

    def add(self, entry: _Entry) -> None:
        entries = self.entries
        entries.append(entry)
        if len(entries) > MOST_ENTRIES_IN_A_KEY:
            # The two that are closest for their age become one. Its units leave late, not early.
            def spread(index: int) -> float:
                later = entries[index + 1].time
                return (later - entries[index - 1].time) / (abs(entry.time - later) + 1)

            index = min(range(1, len(entries) - 1), key=spread)
            first, second = entries[index : index + 2]
            entries[index : index + 2] = [_Entry(second.time, first.units + second.units, None)]


class Local:
    def __init__(self) -> None:
        self._logs: OrderedDict[Key, _Log] = OrderedDict()
        self._size = 0
        self._lock = threading.RLock()

    def decide(
        self, parts: Sequence[Part], mode: Mode, policy: Policy, share: float, charges: bool
    ) -> Decision:
        for part in parts:
            if not isinstance(cost := part.limit.cost, int | float) or cost < 0 or cost % 1:
                raise ValueError(f"a cost is a whole number, and not negative: {cost!r}")
        now = int(time.monotonic() * 1000) if mode.at_ms is None else mode.at_ms
        share = {"local": share, "open": 1, "closed": 0}[policy]
        is_forced = mode.force or mode.settle
        with self._lock:
            logs = [self._take(part, now) if policy == "local" else _Log() for part in parts]
            pairs = list(zip(parts, logs, strict=True))
            statuses = [_status(part, log, share, now) for part, log in pairs]
            allowed = is_forced or not any(each.over and not each.shadow for each in statuses)
            for index, (part, log) in enumerate(pairs):
                if allowed and charges and (is_forced or not statuses[index].over):
                    _charge(part, log, mode, now)
                    after = _status(part, log, share, now, is_charged=True)
                    receipt = part.id if part.limit.cost and policy == "local" else None
                    statuses[index] = after._replace(receipt=receipt)
                if policy == "local":
                    self._put(part.limit.key, log)
        return Decision(allowed, statuses, "local" if policy == "local" else "assumed", parts)

    def settle(self, key: Key, id: Key | None, units: int) -> None:
        if key in self._logs:
            with self._lock:
                if entry := self._logs.get(key, _Log()).named(id):
                    entry.units, entry.id = units, id if units else None

    def forget(self, key: Key) -> None:
        with self._lock:
            if log := self._logs.pop(key, None):
                self._size -= len(log.entries)

    def _take(self, part: Part, now: int) -> _Log:
        log = self._logs.get(part.limit.key) or _Log()
        log.longest = max(log.longest, *part.rule.windows)
        self.forget(part.limit.key)
        log.entries = [each for each in log.entries if each.units and each.time > now - log.longest]
        return log

    def _put(self, key: Key, log: _Log) -> None:
        self.forget(key)
        if log.entries:
            self._logs[key] = log
            self._size += len(log.entries)
        while self._size > MOST_ENTRIES:
            self.forget(next(iter(self._logs)))


def _charge(part: Part, log: _Log, mode: Mode, now: int) -> None:
    units = int(part.limit.cost)
    if earlier := log.named(part.id):
        if not (mode.settle or part.is_lease):
            return
        units = units if mode.settle else earlier.units
        earlier.units, earlier.id = 0, None
    if units:
        log.add(_Entry(now, units, part.id))


def _status(part: Part, log: _Log, share: float, now: int, is_charged: bool = False) -> Status:
    """Describes the tightest window, as the module does."""
    is_counted = is_charged or log.named(part.id)
    cost = 0 if is_counted else part.limit.cost
    statuses = []
    for window, whole in part.rule.windows.items():
        # The factor makes up for rounding error, so that 0.29 of 100 is 29.
        limit = math.floor(whole * share * (1 + 2 * sys.float_info.epsilon))
        limit = min(max(limit, 1), whole) if share else 0
        ends = [(e.time + window - now, e.units) for e in log.entries if e.time > now - window]
        used = sum(units for _, units in ends)
        wait: int | None = 0
        if cost > limit:
            wait = None if cost > whole else _WAIT_FOR_SERVER_MS
        elif not is_counted:
            excess = used + cost - limit
            for end, units in ends:
                if excess <= 0:
                    break
                wait, excess = end, excess - units
        falls = (ends[0][0], ends[-1][0]) if ends else (0, 0)
        names = part.limit.key, part.label, part.rule.shadow, None
        counts = limit, window, max(limit - used, 0), used, wait, *falls
        statuses.append(Status._make((*names, *counts, 0, wait != 0, False, 0)))
    return max(statuses, key=lambda s: (s.wait_ms is None, s.wait_ms, -s.remaining, s.window_ms))
