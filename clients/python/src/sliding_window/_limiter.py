"""The limiter on a blocking client."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from redis import Redis, RedisCluster
from redis.client import NEVER_DECODE

from . import _calls, _holds
from ._calls import Call
from ._decision import Decision
from ._errors import CLIENT_ERRORS, Denied, raise_translated
from ._holds import Lease, Usage
from ._rule import Duration, Key, Limit, Rule, Word

P = ParamSpec("P")
T = TypeVar("T")


def _method(build: Callable[P, Call[T]]) -> Callable[Concatenate["Limiter", P], T]:
    def method(self: "Limiter", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(build(*args, **kwargs))

    return wraps(build)(method)


class Limiter:
    """Rate limits on your own `Redis` or `RedisCluster`. Threads may share it."""

    def __init__(self, client: Redis | RedisCluster) -> None:
        if not isinstance(client, Redis | RedisCluster):
            raise TypeError(
                "Limiter takes a redis.Redis, a redis.RedisCluster or what Sentinel.master_for "
                f"returns, and AsyncLimiter their asyncio forms: got {type(client)}"
            )
        self._client: Any = client

    acquire = _method(_calls.acquire)
    acquire_all = _method(_calls.acquire_all)
    peek = _method(_calls.peek)
    info = _method(_calls.info)
    settle = _method(_calls.settle)
    ban = _method(_calls.ban)

    def refund(self, decision: Decision) -> None:
        """Gives back all that a decision charged. It is safe to repeat."""
        self._run_each(_calls.refunds(decision))

    def top(self, count: int = 10) -> list[tuple[bytes, int]]:
        """The most-denied keys of the last minute or two, with roughly how often."""
        targets: list[dict[str, Any]] = [{}]
        if isinstance(self._client, RedisCluster):
            targets = [{"target_nodes": node} for node in self._client.get_primaries()]
        replies = [self._send(["SW.TOP", count], **to, **{NEVER_DECODE: True}) for to in targets]
        return _calls.merge_top(replies, count)

    def wait(self, key: Key, rule: str | Rule, cost: int = 1, *, timeout: Duration) -> Decision:
        """Books a turn and sleeps until it comes. Denied at once if that is beyond `timeout`."""
        decision = self.acquire(key, rule, cost, reserve=timeout)
        if decision and decision.wait_ms:
            with self._on_error(lambda: _calls.refunds(decision)):
                time.sleep(decision.wait_ms / 1000)
        return decision

    def estimate(self, key: Key, rule: str | Rule, cost: int) -> AbstractContextManager[Usage]:
        """Charges `cost` or raises `Denied`, and settles to `used` when the block ends."""
        return self.estimate_all([Limit(key, rule, cost)])

    @contextmanager
    def estimate_all(
        self, estimates: Sequence[Limit], *, also: Sequence[Limit] = ()
    ) -> Iterator[Usage]:
        """As `estimate`, for several limits. Those in `also` are charged but not settled."""
        decision = self.acquire_all([*estimates, *also])
        if not decision:
            raise Denied(decision)
        usage = Usage(estimates, decision)
        with self._on_error(lambda: _holds.settlements(usage)):
            yield usage
        self._run_each(_holds.settlements(usage))

    @contextmanager
    def lease(
        self, key: Key, slots: int, *, ttl: Duration = "30s", cost: int = 1
    ) -> Iterator[Lease]:
        """Holds one of `slots` places or raises `Denied`. A dead holder's is free after `ttl`."""
        lease = Lease(key, slots, ttl, cost)
        if not (decision := self._run(_holds.renewal(lease))):
            raise Denied(decision)
        done = threading.Event()
        renewer = threading.Thread(target=self._renew, args=(lease, done), daemon=True)
        renewer.start()
        try:
            yield lease
        finally:
            done.set()
            renewer.join()

    def _renew(self, lease: Lease, done: threading.Event) -> None:
        # One thread renews and releases, so that no renewal can land after the release.
        while not done.wait(_holds.renewal_interval(lease)):
            with _holds.logging_failure("renew a lease"):
                self._run(_holds.renewal(lease))
        with _holds.logging_failure("release a lease, which will lapse instead"):
            self._run(_holds.release(lease))

    @contextmanager
    def _on_error(self, calls: Callable[[], Iterable[Call[Any]]]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with _holds.logging_failure("settle a charge"):
                self._run_each(calls())
            raise

    def _run_each(self, calls: Iterable[Call[Any]]) -> None:
        for call in calls:
            self._run(call)

    def _run(self, call: Call[T]) -> T:
        return call.read(self._send(call.words))

    def _send(self, words: Sequence[Word], **options: Any) -> Any:
        try:
            return self._client.execute_command(*words, **options)
        except CLIENT_ERRORS as error:
            raise_translated(error)
