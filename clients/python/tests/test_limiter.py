"""The limiter against the contract's worked examples, blocking and on asyncio."""

import random
from datetime import datetime, timedelta, timezone

import pytest
import redis
import redis.asyncio

from blocking import Flavour
from servers import HOST
from sliding_window import AsyncLimiter, Limit, Limiter, Rule, Window

FEBRUARY_2027 = 1_801_440_000_000


def test_several_windows_describe_the_tightest(limiter: Limiter) -> None:
    decisions = [limiter.acquire("a", "2/s,3/m", at_ms=at) for at in (0, 0, 500, 1000, 2000)]
    assert [(bool(d), d.limits[0].limit, d.remaining, d.wait_ms) for d in decisions] == [
        (True, 2, 1, 0),
        (True, 2, 0, 0),
        (False, 2, 0, 500),
        (True, 3, 0, 0),
        (False, 3, 0, 58_000),
    ]
    assert [d.receipt is not None for d in decisions] == [True, True, False, True, False]


def test_every_field_of_a_status(limiter: Limiter) -> None:
    limiter.acquire("a", "10/m", 3, at_ms=0)
    (status,) = limiter.acquire("a", "10/m", 4, id="x", at_ms=5000).limits
    assert status._asdict() == {
        "key": "a",
        "policy": "default",
        "shadow": False,
        "receipt": "x",
        "limit": 10,
        "window_ms": 60_000,
        "remaining": 3,
        "used": 7,
        "wait_ms": 0,
        "next_ms": 55_000,
        "reset_ms": 60_000,
        "banned_ms": 0,
        "over": False,
        "repeat": False,
        "previous": 0,
    }


def test_a_cost_that_never_fits_promises_no_retry(limiter: Limiter) -> None:
    decision = limiter.acquire_all([Limit("a", "9/m"), Limit("b", "1/m", 2)])
    assert not decision
    assert decision.wait_ms is None
    assert "Retry-After" not in decision.headers()


def test_headers_stay_valid_structured_fields(limiter: Limiter) -> None:
    limit = Limit("a", f"{10**15}/100ms", 0, policy='a "b" \\')
    assert limiter.acquire_all([limit]).headers() == {
        "RateLimit-Policy": '"a \\"b\\" \\\\";q=999999999999999;w=1',
        "RateLimit": '"a \\"b\\" \\\\";r=999999999999999;t=0',
    }
    with pytest.raises(ValueError, match="printable ASCII"):
        Limit("a", "1/s", policy="two\r\nlines")


def test_limits_are_charged_together_or_not_at_all(limiter: Limiter) -> None:
    limits = [Limit("user", "10/m", 4), Limit("team", Rule("6/h", buckets=60), 4)]
    first = limiter.acquire_all(limits, at_ms=0)
    second = limiter.acquire_all(limits, at_ms=0)
    assert first and not second
    assert [(each.used, each.over) for each in second.limits] == [(4, False), (4, True)]
    assert second.headers()["RateLimit-Policy"] == '"default";q=10;w=60, "default-2";q=6;w=3600'
    for _ in range(2):
        limiter.refund(first)
        assert [limiter.peek(each.key, each.rule, at_ms=0).remaining for each in limits] == [10, 6]


def test_a_shadow_limit_is_seen_but_not_enforced_or_advertised(limiter: Limiter) -> None:
    trial = Rule("1/m", shadow=True)
    limits = [Limit("live", "5/m", policy="live"), Limit("trial", trial)]
    assert limiter.acquire_all(limits, at_ms=0).limits[1].receipt is not None
    decision = limiter.acquire_all(limits, at_ms=0)
    assert (bool(decision), decision.remaining, decision.wait_ms) == (True, 3, 0)
    assert (decision.limits[1].over, decision.limits[1].receipt) == (True, None)
    assert decision.headers()["RateLimit"] == '"live";r=3;t=60'
    assert limiter.acquire("trial", trial, at_ms=0).headers() == {}
    assert limiter.peek("trial", trial, at_ms=0)


def test_only_a_charge_that_was_made_has_a_receipt(limiter: Limiter) -> None:
    assert limiter.acquire("a", Rule("1/m", shadow=True), 5, id="x", force=True).receipt == "x"
    assert limiter.acquire("b", "1/m", 0, id="x").receipt is None


def test_calendar_months(limiter: Limiter) -> None:
    month, at = Rule("1/month", fixed=True), FEBRUARY_2027 - 1000
    assert [limiter.acquire("c", month, at_ms=at).wait_ms for _ in range(2)] == [0, 1000]
    billing = Rule("1/month", fixed=True, fixed_from=datetime(2027, 1, 31, tzinfo=timezone.utc))
    decision = limiter.acquire("d", billing, at_ms=FEBRUARY_2027)
    assert decision.limits[0].reset_ms == 27 * 86_400_000


def test_a_weighted_counter(limiter: Limiter) -> None:
    rule = Rule("10/m", weighted=True)
    assert limiter.acquire("w", rule, 10, at_ms=0)
    assert limiter.peek("w", rule, at_ms=90_000).remaining == 5


def test_a_key_shared_with_a_script(limiter: Limiter, server: redis.Redis) -> None:
    server.zadd("z", {"from-script": server.time()[0]})
    server.expire("z", 3600)
    rule = Rule("2/h", scores="s")
    decision = limiter.acquire("z", rule)
    assert decision and not limiter.acquire("z", rule)
    limiter.refund(decision)
    assert server.zrange("z", 0, -1) == [b"from-script"]


@pytest.mark.parametrize("minute", ["1m", 60, 60.0, timedelta(minutes=1)])
def test_bans(limiter: Limiter, minute: str) -> None:
    rule = Rule("1/s", ban=minute, ban_after=2)
    statuses = [limiter.acquire("b", rule, at_ms=at).limits[0] for at in (0, 100, 200)]
    assert [(each.wait_ms, each.banned_ms) for each in statuses] == [
        (0, 0),
        (900, 0),
        (60_000, 60_000),
    ]
    assert limiter.ban("b", 0, at_ms=30_200) == 30_000
    assert limiter.acquire("b", rule, at_ms=30_200)


def test_ids_settling_force_and_reserve(limiter: Limiter) -> None:
    repeats = [limiter.acquire("d", "100/m", 40, id="x", at_ms=0).limits[0] for _ in range(2)]
    assert [(each.repeat, each.used) for each in repeats] == [(False, 40), (True, 40)]
    assert [limiter.settle("d", "x", units, at_ms=0) for units in (25, 25, 100)] == [40, 25, 25]
    assert limiter.settle("d", "unknown", 1) is None
    booked = limiter.acquire("d", "100/m", reserve="2m", at_ms=1000)
    assert (bool(booked), booked.wait_ms) == (True, 59_000)
    assert "Retry-After" not in booked.headers()
    assert limiter.acquire("e", "1/m", 5, force=True).limits[0].used == 5


def test_renew_moves_a_charge(limiter: Limiter) -> None:
    for at in 0, 25_000:
        assert limiter.acquire("l", "1/30s", id="a", renew=True, at_ms=at)
    assert not limiter.acquire("l", "1/30s", id="b", at_ms=30_000)


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("decode", [False, True])
def test_reads_on_each_protocol(flavour: Flavour, port: int, protocol: int, decode: bool) -> None:
    client = flavour.redis.Redis(host=HOST, port=port, protocol=protocol, decode_responses=decode)
    limiter, key = flavour.limiter(client), b"\xff%d%d%d" % (protocol, decode, flavour.is_async)
    limiter.acquire(key, "2/s,5/m", 2, at_ms=0)
    described = "2/s,5/m", "log", 0
    assert limiter.info(key, "2/s,5/m", 3, at_ms=400) == [
        Window(2, 1000, 2, 0, None, 600, 600, 0, "packed", *described),
        Window(5, 60_000, 2, 3, 0, 59_600, 59_600, 0, "packed", *described),
    ]
    assert not limiter.peek(key, "2/s,5/m", at_ms=400)
    assert limiter.peek(key, "2/s,5/m", at_ms=1000).remaining == 2
    for _ in range(20):
        limiter.acquire(key, "2/s,5/m", at_ms=400)
    assert key in dict(limiter.top(100))


def test_ids_differ_when_the_program_seeds_random(limiter: Limiter) -> None:
    for _ in range(2):
        random.seed(1)
        decision = limiter.acquire("a", "5/m")
    assert decision.remaining == 3


@pytest.mark.parametrize(
    ("rule", "cost", "message"),
    [("5/fortnight", 1, "fortnight"), ("5/m", -1, "COST"), ("5/m", 1.5, "COST")],
)
def test_the_server_names_bad_input(
    limiter: Limiter, server: redis.Redis, rule: str, cost: int, message: str
) -> None:
    with pytest.raises(redis.ResponseError, match=f"(?i){message}"):
        limiter.acquire("a", rule, cost)
    assert server.dbsize() == 0


def test_mistakes_that_need_no_server(port: int) -> None:
    with pytest.raises(ValueError, match="100/m"):
        Rule("100")
    with pytest.raises(ValueError, match="time zone"):
        Rule("1/month", fixed=True, fixed_from=datetime(2027, 1, 31))
    with pytest.raises(ValueError, match="needs fixed"):
        Rule("1/d", fixed_from=datetime.now(timezone.utc))
    with pytest.raises(ValueError, match="needs ban"):
        Rule("1/d", ban_after=3)
    with pytest.raises(ValueError, match="needs an id"):
        Limit("a", "1/d", renew=True)
    with pytest.raises(ValueError, match="at least one"):
        Limiter(redis.Redis(HOST, port)).acquire_all([])
    with pytest.raises(TypeError, match="AsyncLimiter"):
        Limiter(redis.asyncio.Redis(host=HOST, port=port))
    with pytest.raises(TypeError, match="asyncio client"):
        AsyncLimiter(redis.Redis(HOST, port))
