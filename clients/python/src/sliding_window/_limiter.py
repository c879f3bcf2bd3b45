"""The limiter on a blocking client."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

from . import _operations
from ._durations import Duration
from ._engine import ID_LIFE, Engine
from ._holding import Holding
from ._holds import Hold, Lease, Usage
from ._local import Policy
from ._remote.on_threads import Threads, finish
from ._remote.outages import Health, Outage
from ._remote.runtime import Runtime
from ._remote.topology import Client
from ._rule import Key, Limit, Rule

P = ParamSpec("P")
T = TypeVar("T")


class BaseLimiter:
    _runtime: ClassVar[Runtime]

    def __init__(
        self,
        client: Client,
        *,
        on_outage: Policy | None = None,
        local_share: float = 1,
        timeout: Duration | None = None,
        notify: Callable[[Outage], object] | None = None,
        id_life: Duration = ID_LIFE,
    ) -> None:
        """With no `on_outage`, a call that the server cannot decide raises `Unavailable`."""
        self._engine = Engine(
            client,
            self._runtime,
            on_outage,
            local_share=local_share,
            timeout=timeout,
            notify=notify,
            id_life=id_life,
        )

    def health(self) -> Health:
        """The current outages, and counts of what they have cost. It asks no server."""
        return self._engine.router.health()


def _method(
    operation: Callable[Concatenate[Engine, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Limiter", P], T]:
    @wraps(operation)
    def method(self: "Limiter", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(operation(self._engine, *args, **kwargs))

    return method


class Limiter(BaseLimiter):
    """Rate limits on the servers of your `Redis` or `RedisCluster`. Threads may share it."""

    _runtime = Threads()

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
    close = _method(_operations.close)

    def hold(self, limits: Sequence[Limit], *, timeout: Duration | None = 0) -> Hold:
        """Takes estimates and leases together, waiting up to `timeout`, or raises `Denied`."""
        return Hold(finish(Holding.take(self._engine, limits, timeout)))

    def estimate(
        self, key: Key, rule: str | Rule, cost: int, *, timeout: Duration | None = 0
    ) -> AbstractContextManager[Usage]:
        """Charges `cost` or raises `Denied`, and settles to `used` when the block ends."""
        return self.estimate_all([Limit(key, rule, cost)], timeout=timeout)

    @contextmanager
    def estimate_all(
        self,
        estimates: Sequence[Limit],
        *,
        also: Sequence[Limit] = (),
        timeout: Duration | None = 0,
    ) -> Iterator[Usage]:
        """As `estimate`, for several limits. `used` does not apply to those in `also`."""
        holding = finish(Holding.take(self._engine, [*estimates, *also], timeout))
        with Hold(holding, len(estimates)) as hold:
            yield hold

    def lease(
        self,
        key: Key,
        slots: int,
        *,
        ttl: Duration = "30s",
        cost: int = 1,
        timeout: Duration | None = 0,
    ) -> AbstractContextManager[Lease]:
        """Holds one of `slots` places or raises `Denied`. A dead holder's is free after `ttl`."""
        return self.estimate_all([_operations.lease_limit(key, slots, ttl, cost)], timeout=timeout)
