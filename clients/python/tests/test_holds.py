"""Estimates and leases."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from decimal import Decimal

import anyio
import pytest
import redis
import redis.asyncio

from blocking import PATIENT, Flavour, run
from proxy import Proxy
from servers import url, wait_until
from sliding_window import AsyncLimiter, Denied, Limit, Limiter, Rule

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


def test_each_limit_settles_to_its_own_number_in_one_round_trip(
    flavour: Flavour, proxy: Proxy
) -> None:
    limiter = flavour.at(proxy.port)
    tokens, money = Limit("t", TOKENS, 4000, policy="tokens"), Limit("m", "99999/h", 100.5)
    with limiter.estimate_all([tokens, money], also=[Limit("l", Rule("1/h", lease=True))]) as usage:
        assert usage.decision.limits[1].used == 101
        usage.report({"m": Decimal("24999.01")}, tokens=2500)
    take, settle = (words for words in proxy.commands if words[0].startswith(b"SW"))
    assert (take.count(b"1h"), settle.count(b"15m")) == (2, 3)
    assert [used(limiter, key) for key in "tml"] == [2500, 25_000, 0]


def test_a_bad_report_is_refused_at_once_and_changes_nothing(limiter: Limiter) -> None:
    with limiter.hold([Limit("a", TOKENS, 10), Limit("b", TOKENS, 10)]) as hold:
        for amount in -1, math.nan, math.inf, 10**16, "7", True:
            with pytest.raises(ValueError, match="from 0 to"):
                hold.report(a=5, b=amount)
        with pytest.raises(ValueError, match="'typo'"):
            hold.report(a=5, typo=5)
        with pytest.raises(ValueError, match="name each limit"):
            hold.used = 5
    assert [used(limiter, key) for key in "ab"] == [10, 10]


def test_usage_that_is_reported_after_the_block_is_settled_too(limiter: Limiter) -> None:
    with limiter.estimate("t", TOKENS, 4000) as usage:
        usage.used = 0
    for _ in range(300):
        usage.used += 1
    wait_until(lambda: used(limiter, "t") == 300)


def test_a_settlement_passes_a_ban_and_spares_a_full_shadow(limiter: Limiter) -> None:
    guarded, trial = Rule(TOKENS, ban="1h", name="guarded"), Rule("50/h", shadow=True)
    limits = [Limit("g", guarded, 10), Limit("fits", trial, 10), Limit("full", trial, 60)]
    with limiter.estimate_all(limits) as usage:
        limiter.ban("g", "1h")
        usage.used = 70
    assert [used(limiter, key) for key in ("g", "fits", "full")] == [70, 70, 0]


def test_a_settlement_that_is_an_error_does_not_hide_the_result(
    limiter: Limiter, server: redis.Redis, caplog: pytest.LogCaptureFixture
) -> None:
    with limiter.estimate("t", TOKENS, 10) as usage:
        usage.used = 5
        server.pipeline().delete("t").lpush("t", "x").execute()
    assert limiter.health().dropped == 1
    assert "WRONGTYPE" in caplog.text


def test_a_lease_needs_a_hold(limiter: Limiter) -> None:
    with pytest.raises(ValueError, match="`hold`"):
        limiter.acquire("l", Rule("1/m", lease=True))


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
    renewals = {tuple(words) for words in proxy.commands if b"RENEW" in words}
    assert [b"FOR" in words for words in renewals] == [False]
    wait_until(lambda: b"SETTLE" in proxy.commands[-1])


def test_a_lease_whose_place_was_taken_is_not_held(limiter: Limiter, server: redis.Redis) -> None:
    with limiter.lease("l", 1, ttl=0.15) as lease:
        server.pipeline().delete("l").execute_command("SW.BAN", "l", "1h").execute()
        wait_until(lambda: not lease.held)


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
    limiter = AsyncLimiter(redis.asyncio.from_url(url(proxy.port)), timeout=PATIENT)

    def holds() -> bool:
        return not observer.peek("k", "2/h", at_ms=server.time()[0] * 1000 + 2000)

    async def cancel() -> None:
        await limiter.peek("k", "1/h")
        if in_flight:
            proxy.passing.clear()
        # As in Starlette: anyio cancels again at each `await` of the clean-up.
        async with anyio.create_task_group() as group:
            group.start_soon(hold, limiter)
            sent = (lambda: b"SW.ACQUIRE" in proxy.names()) if in_flight else holds
            await asyncio.to_thread(wait_until, sent)
            group.cancel_scope.cancel()

    run(cancel())
    proxy.passing.set()
    wait_until(lambda: b"SETTLE" in b" ".join(proxy.commands[-1]) and not holds())
    run(limiter.aclose())
