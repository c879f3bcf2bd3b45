"""Late usage, the life of IDs, calendar zones, overrides and resets."""

from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
import redis

from blocking import Flavour
from sliding_window import Limiter, Rule

HOUR = 3_600_000
TOKYO, AMSTERDAM = ZoneInfo("Asia/Tokyo"), ZoneInfo("Europe/Amsterdam")


def ms(*fields: int, zone: ZoneInfo = TOKYO) -> int:
    return int(datetime(*fields, tzinfo=zone).timestamp() * 1000)


def test_usage_that_is_settled_late_counts_from_then(limiter: Limiter) -> None:
    limiter.acquire("k", "1000/m", 100, id="a", at_ms=0)
    for at, reset in (70_000, 60_000), (71_000, 59_000):
        (status,) = limiter.acquire("k", "1000/m", 5000, id="a", settle=True, at_ms=at).limits
        assert (status.used, status.reset_ms) == (5000, reset)
    assert limiter.acquire("k", "1000/m", id="a", settle=True, at_ms=72_000).remaining == 999
    with pytest.raises(ValueError, match="needs an id"):
        limiter.acquire("k", "1000/m", settle=True)


@pytest.mark.parametrize(("options", "life"), [({}, HOUR), ({"id_life": "2h"}, 2 * HOUR)])
def test_a_receipt_lasts_for_the_life_of_its_id(
    flavour: Flavour, port: int, options: dict[str, str], life: int
) -> None:
    limiter = flavour.at(port, **options)
    first, second = (limiter.acquire("k", "9/d", at_ms=0) for _ in range(2))
    limiter.refund(first, at_ms=life - 1000)
    limiter.refund(second, at_ms=life + 1000)
    assert limiter.peek("k", "9/d", at_ms=life + 1000).remaining == 8


@pytest.mark.parametrize(("life", "is_repeat"), [(None, True), ("1m", False)])
def test_the_callers_id_lasts_as_it_says(limiter: Limiter, life: str, is_repeat: bool) -> None:
    limiter.acquire("k", "9/d", id="x", id_life=life, at_ms=0)
    assert limiter.acquire("k", "9/d", id="x", at_ms=9 * HOUR).limits[0].repeat == is_repeat


@pytest.mark.parametrize(
    "options",
    [
        {"tz": "Asia/Tokyo"},
        {"fixed_from": datetime(2027, 3, 1, tzinfo=TOKYO)},
        {"fixed_from": datetime(2027, 3, 1, tzinfo=timezone(timedelta(hours=9)))},
    ],
)
def test_a_month_in_tokyo(limiter: Limiter, options: dict[str, object]) -> None:
    rule = Rule("100/month", fixed=True, **options)
    days = (3, 10), (3, 29), (4, 1)
    decisions = [limiter.acquire("k", rule, 100, at_ms=ms(2027, *day)) for day in days]
    assert [*map(bool, decisions)] == [True, False, True]
    assert limiter.peek("k", rule, at_ms=ms(2027, 4, 2)).limits[0].previous == 100


def test_a_day_follows_summer_time(limiter: Limiter) -> None:
    rule = Rule("1/d", fixed=True, fixed_from=datetime(2027, 1, 1, tzinfo=AMSTERDAM))
    decision = limiter.acquire("k", rule, at_ms=ms(2027, 3, 28, zone=AMSTERDAM))
    assert decision.limits[0].reset_ms == 23 * HOUR


def test_a_bad_zone_is_named(limiter: Limiter) -> None:
    with pytest.raises(redis.ResponseError, match="Mars/Olympus"):
        limiter.acquire("k", Rule("1/d", fixed=True, tz="Mars/Olympus"))
    with pytest.raises(ValueError, match="needs fixed"):
        Rule("1/d", tz="Asia/Tokyo")


def test_an_override_outlives_a_reset(limiter: Limiter) -> None:
    assert (limiter.info("k"), limiter.reset("k")) == ([], False)
    assert limiter.acquire("k", "1/h", at_ms=0)
    assert limiter.override("k", timedelta(days=7), "5/h", at_ms=0) == 0
    assert limiter.acquire("k", "1/h", at_ms=0).remaining == 3
    (window,) = limiter.info("k", at_ms=1000)
    assert (window.limit, window.used, window.override_ms) == (5, 2, 168 * HOUR - 1000)
    assert limiter.reset("k", at_ms=1000)
    assert limiter.peek("k", "1/h", at_ms=1000).remaining == 5
    assert limiter.override("k", 0, at_ms=HOUR) == 167 * HOUR
    assert limiter.peek("k", "1/h", at_ms=HOUR).remaining == 1
