"""The one path of every charge, under the limiters, the middleware and the storages."""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import redis
import redis.asyncio

from . import _commands
from ._commands import PLAIN, Mode
from ._decision import Decision
from ._durations import Duration, duration_word, milliseconds
from ._errors import Unavailable
from ._local import Local, Policy
from ._remote.outages import Outage
from ._remote.router import Router
from ._remote.runtime import Command, Runtime
from ._remote.topology import CLUSTERS
from ._rule import Key, Part

ID_LIFE = "1h"
UNSEEN_ID_LIFE = b"10s"
"""The `FOR` of an ID that no caller gets, which need only outlast a resend or a give-back."""


class Engine:
    def __init__(
        self,
        client: Any,
        runtime: Runtime,
        on_outage: Policy | None = None,
        *,
        local_share: float = 1,
        timeout: Duration | None = None,
        notify: Callable[[Outage], object] | None = None,
        id_life: Duration = ID_LIFE,
    ) -> None:
        _check_kind(client, runtime)
        if on_outage not in (None, "local", "open", "closed"):
            raise ValueError(f"on_outage must be 'local', 'open' or 'closed': {on_outage!r}")
        if not 0 < local_share <= 1:
            raise ValueError(f"local_share must be over 0 and at most 1: {local_share!r}")
        if notify is not None and not callable(notify):
            raise TypeError(f"notify must be a function of an Outage: {notify!r}")
        if timeout is None:
            timeout = 0.25 if on_outage in ("local", "open") else 2
        for option, duration in ("timeout", timeout), ("id_life", id_life):
            if not milliseconds(duration):
                raise ValueError(f"{option} must be at least 1 ms: {duration!r}")
        self.runtime = runtime
        self.policy = on_outage
        self.notify = notify
        self.id_life = duration_word(id_life).encode()
        self._share = local_share
        self.router, self.local = _shared(client, runtime, milliseconds(timeout) / 1000)
        if notify is not None:
            self.router.outages.listeners.add(self)

    async def charge(
        self, parts: Sequence[Part], mode: Mode = PLAIN, late: Callable[[], None] | None = None
    ) -> Decision:
        """Charges keys of one slot. `late` is called if the charge stays but ran too late."""
        command = _commands.charge(parts, mode)
        decision = None
        try:
            decision = _commands.decision(parts, await self.router.send(command), mode.at_ms)
        except Unavailable as outage:
            decision = self.fall_back(parts, mode, outage, charges=True)
        finally:
            if command.late is not None:
                if not decision and not mode.force:
                    command.late.add_done_callback(partial(self._give_back_late, parts, mode))
                elif late is not None:
                    command.late.add_done_callback(lambda _: late())
        return decision

    async def charge_anywhere(
        self, parts: Sequence[Part], late: Callable[[], None] | None = None
    ) -> Decision:
        """Charges all or none, slot by slot."""
        groups = self.by_slot(parts)
        if len(groups) == 1:
            return await self.charge(parts, PLAIN, late)
        made: list[Decision] = []
        try:
            for group in groups:
                made.append(await self.charge(group, PLAIN, late))
                if not made[-1]:
                    break
        except BaseException:
            for decision in made:
                self.runtime.spawn(self.give_back(decision))
            raise
        last = made[-1]
        source = next((each for each in made if each.source != "redis"), last).source
        if not last:
            source = last.source
            for decision in made[:-1]:
                await self.give_back(decision)
            made += [await self.peek(part) for group in groups[len(made) :] for part in group]
        by_part = {id(p): s for each in made for p, s in zip(each._parts, each.limits, strict=True)}
        statuses = [by_part[id(part)] for part in parts]
        if not last:
            statuses = [status._replace(receipt=None) for status in statuses]
        return Decision(last.allowed, statuses, source, parts)

    async def peek(self, part: Part, at_ms: int | None = None) -> Decision:
        try:
            return _commands.decision([part], await self.router.send(_commands.peek(part, at_ms)))
        except Unavailable as outage:
            return self.fall_back([part], Mode(at_ms=at_ms), outage, charges=False)

    def fall_back(
        self, parts: Sequence[Part], mode: Mode, outage: Unavailable, *, charges: bool
    ) -> Decision:
        if self.policy is None:
            raise outage
        return self.local.decide(parts, mode, self.policy, self._share, charges)

    async def settle_all(
        self, parts: Sequence[Part], mode: Mode, subject: Hashable = None
    ) -> Decision:
        """Settles keys of one slot, now or as soon as their server answers."""
        subject = subject or tuple((part.limit.key, part.id) for part in parts)
        try:
            reply = await self._send_or_keep(subject, _commands.charge(parts, mode))
        except Unavailable as outage:
            return self.fall_back(parts, mode, outage, charges=True)
        for part in parts:
            self.local.settle(part.limit.key, part.id, part.limit.cost)
        return _commands.decision(parts, reply, mode.at_ms)

    async def settle(self, key: Key, receipt: Key, units: int, at_ms: int | None) -> int | None:
        if isinstance(units, int) and units >= 0:
            self.local.settle(key, receipt, units)
        try:
            command = _commands.settle(key, receipt, units, at_ms)
            held: int | None = await self._send_or_keep(((key, receipt),), command)
        except Unavailable:
            if self.policy is None:
                raise
            return None
        return held

    async def give_back(self, decision: Decision) -> None:
        """Undoes a charge, quietly. A repeat's charge belongs to an earlier call."""
        receipts = ((s.key, s.receipt) for s in decision.limits if s.receipt and not s.repeat)
        await self._give_back(receipts, None)

    async def quietly(self, work: Awaitable[object]) -> None:
        """Awaits a settlement that has nobody to raise to, or would hide the caller's result."""
        try:
            await work
        except Unavailable:
            pass  # It has been kept.
        except redis.RedisError as error:
            self.router.backlog.drop(error)

    def by_slot(self, parts: Sequence[Part]) -> list[list[Part]]:
        groups: dict[int, list[Part]] = {}
        for part in parts:
            groups.setdefault(self.router.topology.slot(part.limit.key), []).append(part)
        return list(groups.values())

    async def _send_or_keep(self, subject: Hashable, command: Command) -> Any:
        backlog = self.router.backlog
        backlog.kept.pop(subject, None)
        try:
            return await self.router.send(command)
        except BaseException as error:
            if isinstance(error, Unavailable) or not isinstance(error, Exception):
                backlog.keep(subject, command)
            raise

    async def _give_back(self, receipts: Iterable[tuple[Key, Key]], at_ms: int | None) -> None:
        for key, receipt in receipts:
            await self.quietly(self.settle(key, receipt, 0, at_ms))

    def _give_back_late(self, parts: Sequence[Part], mode: Mode, late: Future[Any]) -> None:
        receipts = [part.id for part in parts]
        if not isinstance(reply := late.result(), Exception):
            receipts = [status.receipt for status in _commands.decision(parts, reply).limits]
        pairs = zip(parts, receipts, strict=True)
        ours = [(p.limit.key, receipt) for p, receipt in pairs if receipt and p.limit.id is None]
        if ours:
            self.runtime.spawn(self._give_back(ours, mode.at_ms))


def _check_kind(client: object, runtime: Runtime) -> None:
    if runtime.is_async and not isinstance(client, redis.asyncio.Redis | CLUSTERS[1]):
        raise TypeError(
            "an asyncio client is needed: a redis.asyncio.Redis, a redis.asyncio.RedisCluster "
            f"or what redis.asyncio.Sentinel.master_for returns: got {type(client)}"
        )
    if not runtime.is_async and not isinstance(client, redis.Redis | CLUSTERS[0]):
        raise TypeError(
            "a blocking client is needed: a redis.Redis, a redis.RedisCluster or what "
            f"Sentinel.master_for returns. AsyncLimiter takes the asyncio forms: got {type(client)}"
        )


def _shared(client: Any, runtime: Runtime, timeout: float) -> tuple[Router, Local]:
    """Lives as long as the client's pool, so that a limiter is cheap to make for one request."""
    owner = client if isinstance(client, CLUSTERS) else client.connection_pool
    shared: dict[float, tuple[Router, Local]] = vars(owner).setdefault("_sliding_window", {})
    if timeout not in shared:
        shared.setdefault(timeout, (Router(client, runtime, timeout), Local()))
    return shared[timeout]
