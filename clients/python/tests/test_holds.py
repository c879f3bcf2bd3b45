"""Estimates, leases and waiting for a turn."""

import asyncio
from collections.abc import Awaitable, Callable

import anyio
import pytest
import redis
import redis.asyncio

from blocking import Flavour, run
from proxy import Proxy
from servers import url, wait_until
from sliding_window import AsyncLimiter, Denied, Limit, Limiter, Unavailable

TOKENS = "10000/h"


def used(limiter: Limiter, key: str) -> int:
    return limiter.info(key, TOKENS)[0].used


@pytest.mark.parametrize(
    ("estimate", "actual", "total"),
    [(4000, 1000, 1000), (4000, 12_000, 12_000), (4000, 0, 0), (4000, None, 4000), (0, 70, 70)],
)
def test_an_estimate_ends_at_what_was_used(
    limiter: Limiter, estimate: int, actual: int | None, total: int
) -> None:
    with limiter.estimate("t", TOKENS, estimate) as usage:
        assert used(limiter, "t") == estimate
        usage.used = actual
    assert used(limiter, "t") == total


def test_a_block_that_fails_is_settled_too(limiter: Limiter) -> None:
    with pytest.raises(KeyError), limiter.estimate("t", TOKENS, 4000) as usage:
        usage.used = 300
        raise KeyError
    with pytest.raises(AttributeError), limiter.estimate("t", TOKENS, 4000) as usage:
        usage.tokens = 5
    assert used(limiter, "t") == 4300


def test_a_denied_estimate_does_not_run(limiter: Limiter) -> None:
    limiter.acquire("t", TOKENS, 7000)
    with pytest.raises(Denied, match="retry in") as denied, limiter.estimate("t", TOKENS, 4000):
        pytest.fail("the block ran")
    assert denied.value.decision.remaining == 3000


def test_only_the_estimates_of_a_plan_are_settled(limiter: Limiter) -> None:
    estimates = [Limit("user", TOKENS, 4000), Limit("team", TOKENS, 4000)]
    with limiter.estimate_all(estimates, also=[Limit("requests", "60/h")]) as usage:
        usage.used = 900
    assert [used(limiter, key) for key in ("user", "team", "requests")] == [900, 900, 1]


def test_a_failed_settle_is_raised_unless_it_would_hide_an_error(
    flavour: Flavour, proxy: Proxy, caplog: pytest.LogCaptureFixture
) -> None:
    limiter = flavour.limiter(flavour.redis.from_url(url(proxy.port)))
    with pytest.raises(Unavailable), limiter.estimate("t", TOKENS, 10) as usage:
        usage.used, proxy.down = 5, True
    proxy.down = False
    with pytest.raises(KeyError), limiter.estimate("t", TOKENS, 10) as usage:
        usage.used, proxy.down = 5, True
        raise KeyError
    assert "could not settle" in caplog.text


def test_a_lease_is_exclusive_and_released(limiter: Limiter) -> None:
    with pytest.raises(KeyError), limiter.lease("l", 2, ttl="1h") as first:
        with (
            limiter.lease("l", 2, ttl="1h"),
            pytest.raises(Denied),
            limiter.lease("l", 2, ttl="1h"),
        ):
            pytest.fail("a third holder")
        assert first.held
        assert used(limiter, "l") == 1
        raise KeyError
    assert not first.held
    assert used(limiter, "l") == 0


def test_a_lease_is_renewed_and_knows_when_it_is_lost(flavour: Flavour, proxy: Proxy) -> None:
    limiter = flavour.limiter(flavour.redis.from_url(url(proxy.port)))
    with limiter.lease("l", 1, ttl=0.15) as lease:
        wait_until(lambda: proxy.names().count(b"SW.ACQUIRE") > 4 and lease.held)
        proxy.down = True
        wait_until(lambda: not lease.held)
        proxy.down = False
        wait_until(lambda: lease.held)
    renewals = {tuple(words) for words in proxy.commands if words[0] == b"SW.ACQUIRE"}
    assert [b"RENEW" in words for words in renewals] == [True]
    assert proxy.names()[-1] == b"SW.SETTLE"


def test_a_lease_whose_place_was_taken_is_not_held(limiter: Limiter, server: redis.Redis) -> None:
    with limiter.lease("l", 1, ttl=0.15) as lease:
        server.pipeline().delete("l").execute_command("SW.BAN", "l", "1h").execute()
        wait_until(lambda: not lease.held)


def test_wait_sleeps_until_its_turn(limiter: Limiter, server: redis.Redis) -> None:
    def now() -> float:
        seconds, microseconds = server.time()
        return seconds + microseconds / 1e6

    start = now()
    assert all(limiter.wait("w", "1/100ms", timeout="1m") for _ in range(3))
    assert now() - start >= 0.199
    limiter.acquire("full", "1/h")
    assert not limiter.wait("full", "1/h", timeout="1m")


def test_an_interrupted_wait_gives_its_turn_back(
    server: redis.Redis, monkeypatch: pytest.MonkeyPatch
) -> None:
    def interrupt(_: float) -> None:
        raise KeyboardInterrupt

    limiter = Limiter(server)
    limiter.acquire("k", "1/h")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("sliding_window._limiter.time.sleep", interrupt)
        limiter.wait("k", "1/h", timeout="1d")
    assert limiter.peek("k", "1/h").wait_ms <= 3_600_000


async def hold_estimate(limiter: AsyncLimiter) -> None:
    async with limiter.estimate("k", "2/h", 1) as usage:
        usage.used = 0
        await asyncio.Event().wait()


async def hold_lease(limiter: AsyncLimiter) -> None:
    async with limiter.lease("k", 2, ttl="1h"):
        await asyncio.Event().wait()


async def hold_turn(limiter: AsyncLimiter) -> None:
    await limiter.wait("k", "1/h", timeout="1d")


@pytest.mark.parametrize("hold", [hold_estimate, hold_lease, hold_turn])
@pytest.mark.parametrize("in_flight", [False, True])
def test_a_cancelled_task_gives_back_what_it_held(
    proxy: Proxy,
    server: redis.Redis,
    hold: Callable[[AsyncLimiter], Awaitable[None]],
    in_flight: bool,
) -> None:
    observer = Limiter(server)
    observer.acquire("k", "1/h")
    client = redis.asyncio.from_url(url(proxy.port))

    def holds() -> bool:
        return not observer.peek("k", "2/h", at_ms=server.time()[0] * 1000 + 2000)

    async def cancel() -> None:
        await client.ping()
        if in_flight:
            proxy.passing.clear()
        # As in Starlette: anyio cancels again at each `await` of the clean-up.
        async with anyio.create_task_group() as group:
            group.start_soon(hold, AsyncLimiter(client))
            sent = (lambda: b"SW.ACQUIRE" in proxy.names()) if in_flight else holds
            await asyncio.to_thread(wait_until, sent)
            group.cancel_scope.cancel()

    run(cancel())
    proxy.passing.set()
    wait_until(lambda: b"SW.SETTLE" in proxy.names() and not holds())
    run(client.aclose())
