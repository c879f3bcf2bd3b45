"""The count that stands in for the server."""

import random
from bisect import bisect_right

import pytest

import servers
from blocking import Flavour
from sliding_window import Limiter, _local


@pytest.fixture
def local() -> Limiter:
    return Flavour(False).at(servers.free_port(), on_outage="local")


def test_it_answers_as_the_module_does(local: Limiter, port: int) -> None:
    module, dice, now = Flavour(False).at(port), random.Random(1), 0
    for _ in range(600):
        now += dice.choice([0, 1, 20_000, 90_000])
        call = dice.choice("ab"), "5/5m,12/h", dice.choice([0, 1, 1, 2, 6])
        options = {"at_ms": now, "force": dice.random() < 0.05}
        ours, theirs = local.acquire(*call, **options), module.acquire(*call, **options)
        assert (ours.allowed, ours.remaining) == (theirs.allowed, theirs.remaining)
        assert ours or ours.wait_ms == theirs.wait_ms


def test_a_busy_key_stays_small_and_under_its_limit(local: Limiter) -> None:
    times = [at for at in range(0, 180_000, 50) if local.acquire("a", "1000/m", at_ms=at)]
    assert len(local._engine.local._logs["a"].entries) <= _local.MOST_ENTRIES_IN_A_KEY
    assert max(n - bisect_right(times, at - 60_000) for n, at in enumerate(times, 1)) == 1000
    assert len(times) > 2800


def test_the_least_recently_used_keys_go(local: Limiter, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_local, "MOST_ENTRIES", 10)
    for key in range(30):
        assert local.acquire(str(key), "1/h")
        assert not local.acquire("0", "1/h")
    assert local.acquire("1", "1/h")


def test_a_local_charge_is_refunded_and_repeated(local: Limiter) -> None:
    local.refund(local.acquire("a", "1/h"))
    assert [bool(local.acquire("a", "1/h", id=id)) for id in "xxy"] == [True, True, False]


@pytest.mark.parametrize(
    ("rule", "cost"), [("5/fortnight", 1), ("5/M", 1), ("5/m", -1), ("5/m", 0.5)]
)
def test_bad_input_is_an_error_here_too(local: Limiter, rule: str, cost: int) -> None:
    with pytest.raises(ValueError, match="duration|cost"):
        local.acquire("a", rule, cost)
