"""The limiter on an asyncio client."""

from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from . import _operations
from ._durations import Duration
from ._engine import Engine
from ._holding import Holding
from ._holds import AsyncHold, Taking
from ._limiter import BaseLimiter
from ._remote.on_asyncio import Asyncio
from ._rule import Key, Limit, Rule

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    operation: Callable[Concatenate[Engine, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["AsyncLimiter", P], Coroutine[Any, Any, T]]:
    @wraps(operation)
    async def method(self: "AsyncLimiter", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await operation(self._engine, *args, **kwargs)

    return method


class AsyncLimiter(BaseLimiter):
    """`Limiter`, on the servers of your `redis.asyncio.Redis` or `redis.asyncio.RedisCluster`."""

    _runtime = Asyncio()

    acquire = _method(_operations.acquire)
    acquire_all = _method(_operations.acquire_all)
    wait = _method(_operations.wait)
    wait_all = _method(_operations.wait_all)
    peek = _method(_operations.peek)
    info = _method(_operations.info)
    settle = _method(_operations.settle)
    refund = _method(_operations.refund)
    ban = _method(_operations.ban)
    override = _method(_operations.override)
    reset = _method(_operations.reset)
    top = _method(_operations.top)
    aclose = _method(_operations.close)

    def hold(self, limits: Sequence[Limit], *, timeout: Duration | None = 0) -> Taking:
        """Takes estimates and leases together, waiting up to `timeout`, or raises `Denied`."""
        return self._taking(limits, timeout, None)

    def estimate(
        self, key: Key, rule: str | Rule, cost: int, *, timeout: Duration | None = 0
    ) -> Taking:
        """Charges `cost` or raises `Denied`, and settles to `used` when the block ends."""
        return self.hold([Limit(key, rule, cost)], timeout=timeout)

    def estimate_all(
        self,
        estimates: Sequence[Limit],
        *,
        also: Sequence[Limit] = (),
        timeout: Duration | None = 0,
    ) -> Taking:
        """As `estimate`, for several limits. `used` does not apply to those in `also`."""
        return self._taking([*estimates, *also], timeout, len(estimates))

    def lease(
        self,
        key: Key,
        slots: int,
        *,
        ttl: Duration = "30s",
        cost: int = 1,
        timeout: Duration | None = 0,
    ) -> Taking:
        """Holds one of `slots` places or raises `Denied`. A dead holder's is free after `ttl`."""
        return self.hold([_operations.lease_limit(key, slots, ttl, cost)], timeout=timeout)

    def _taking(
        self, limits: Sequence[Limit], timeout: Duration | None, estimates: int | None
    ) -> Taking:
        async def take() -> AsyncHold:
            return AsyncHold(await Holding.take(self._engine, limits, timeout), estimates)

        return Taking(take)
