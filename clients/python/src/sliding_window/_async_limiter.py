"""The limiter on an asyncio client."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from redis.asyncio import Redis, RedisCluster

from . import _calls, _holds
from ._async_sender import Sender
from ._calls import Call
from ._decision import Decision
from ._errors import Denied
from ._holds import Lease, Usage
from ._rule import Duration, Key, Limit, Rule

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    build: Callable[P, Call[T]],
) -> Callable[Concatenate["AsyncLimiter", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncLimiter", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(build(*args, **kwargs))

    return wraps(build)(method)


class AsyncLimiter:
    """`Limiter`, on your own `redis.asyncio.Redis` or `redis.asyncio.RedisCluster`."""

    def __init__(self, client: Redis | RedisCluster) -> None:
        if not isinstance(client, Redis | RedisCluster):
            raise TypeError(
                "an asyncio client is needed: a redis.asyncio.Redis, a redis.asyncio.RedisCluster "
                f"or what redis.asyncio.Sentinel.master_for returns: got {type(client)}"
            )
        self._sender = Sender(client)
        self._tasks: set[asyncio.Task[Any]] = set()

    acquire = _method(_calls.acquire)
    acquire_all = _method(_calls.acquire_all)
    peek = _method(_calls.peek)
    info = _method(_calls.info)
    settle = _method(_calls.settle)
    ban = _method(_calls.ban)

    async def refund(self, decision: Decision) -> None:
        """Gives back all that a decision charged. It is safe to repeat."""
        await self._run_each(_calls.refunds(decision))

    async def top(self, count: int = 10) -> list[tuple[bytes, int]]:
        """The most-denied keys of the last minute or two, with roughly how often."""
        return _calls.merge_top(await self._sender.ask_primaries(["SW.TOP", count]), count)

    async def wait(
        self, key: Key, rule: str | Rule, cost: int = 1, *, timeout: Duration
    ) -> Decision:
        """Books a turn and sleeps until it comes. Denied at once if that is beyond `timeout`."""
        decision = await self._take(_calls.acquire(key, rule, cost, reserve=timeout))
        if decision and decision.wait_ms:
            async with self._on_error(lambda: _calls.refunds(decision)):
                await asyncio.sleep(decision.wait_ms / 1000)
        return decision

    def estimate(self, key: Key, rule: str | Rule, cost: int) -> AbstractAsyncContextManager[Usage]:
        """Charges `cost` or raises `Denied`, and settles to `used` when the block ends."""
        return self.estimate_all([Limit(key, rule, cost)])

    @asynccontextmanager
    async def estimate_all(
        self, estimates: Sequence[Limit], *, also: Sequence[Limit] = ()
    ) -> AsyncIterator[Usage]:
        """As `estimate`, for several limits. Those in `also` are charged but not settled."""
        decision = await self._take(_calls.acquire_all([*estimates, *also]))
        if not decision:
            raise Denied(decision)
        usage = Usage(estimates, decision)
        async with self._on_error(lambda: _holds.settlements(usage)):
            yield usage
        await asyncio.shield(self._start(self._run_each(_holds.settlements(usage))))

    @asynccontextmanager
    async def lease(
        self, key: Key, slots: int, *, ttl: Duration = "30s", cost: int = 1
    ) -> AsyncIterator[Lease]:
        """Holds one of `slots` places or raises `Denied`. A dead holder's is free after `ttl`."""
        lease = Lease(key, slots, ttl, cost)
        if not (decision := await self._take(_holds.renewal(lease))):
            raise Denied(decision)
        done = asyncio.Event()
        renewer = self._start(self._renew(lease, done))
        try:
            yield lease
        finally:
            done.set()
            await asyncio.shield(renewer)

    async def _renew(self, lease: Lease, done: asyncio.Event) -> None:
        # One task renews and releases, so that no renewal can land after the release.
        while not await _is_set_within(done, _holds.renewal_interval(lease)):
            with _holds.logging_failure("renew a lease"):
                await self._run(_holds.renewal(lease))
        with _holds.logging_failure("release a lease, which will lapse instead"):
            await self._run(_holds.release(lease))

    async def _take(self, call: Call[Decision]) -> Decision:
        """Makes a charge, and gives it back if the caller is cancelled before the reply."""
        charge = self._start(self._run(call))

        async def give_back() -> None:
            with _holds.logging_failure("give back a cancelled charge"):
                await self._run_each(_holds.undoing(await charge))

        try:
            return await asyncio.shield(charge)
        except asyncio.CancelledError:
            self._start(give_back())
            raise

    @asynccontextmanager
    async def _on_error(self, calls: Callable[[], Iterable[Call[Any]]]) -> AsyncIterator[None]:
        async def settle() -> None:
            with _holds.logging_failure("settle a charge"):
                await self._run_each(calls())

        try:
            yield
        except BaseException:
            await asyncio.shield(self._start(settle()))
            raise

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Starts work that must outlive a cancelled caller. The loop holds tasks only weakly."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _run_each(self, calls: Iterable[Call[Any]]) -> None:
        for call in calls:
            await self._run(call)

    async def _run(self, call: Call[T]) -> T:
        return call.read(await self._sender.send(call.words))


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
