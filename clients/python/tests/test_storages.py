"""The `limits` storages, beside the stock ones."""

import asyncio
import random
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import limits
import limits.aio.strategies
import pytest
import redis
from limits.errors import ConfigurationError, StorageError
from limits.storage import storage_from_string
from limits.storage.base import TimestampedSlidingWindow

import servers
import sliding_window.limits  # noqa: F401
from blocking import BRIEF, PATIENT, Blocking, Flavour, run
from proxy import Proxy, through
from servers import HOST, url, wait_until
from sliding_window import ModuleMissing, Unavailable

MOVING, COUNTER, FIXED = STRATEGIES = "moving-window", "sliding-window-counter", "fixed-window"
# So long that no test sees a counter's weights move.
FIVE = limits.parse("5/year")


def strategy(flavour: Flavour, name: str, uri: str, /, **options: Any) -> tuple[Any, Any]:
    """The strategy and its storage."""
    if uri.startswith("sw+"):
        options = {"timeout": PATIENT, **options}
    if not flavour.is_async:
        storage = storage_from_string(uri, **options)
        return limits.strategies.STRATEGIES[name](storage), storage
    storage = storage_from_string(f"async+{uri}", **options)
    return Blocking(limits.aio.strategies.STRATEGIES[name](storage)), Blocking(storage)


def stored(name: str, user: str) -> tuple[str, str]:
    """The key that counts `FIVE` for a user, and its rule."""
    kind, algorithm = ("log", "") if name == MOVING else ("counter", "WEIGHTED")
    return f"LIMITS:sw-{kind}:{FIVE.key_for(user)}", f"5/{FIVE.get_expiry()}s {algorithm}"


def check_everything(flavour: Flavour, uri: str, **options: Any) -> None:
    for name in STRATEGIES:
        limiter, storage = strategy(flavour, name, uri, **options)
        assert storage.check()
        for user in "abcdef":
            assert [limiter.hit(FIVE, user, cost=2) for _ in range(3)] == [True, True, False]
        limiter.clear(FIVE, "a")
        assert [limiter.test(FIVE, user, cost=2) for user in "ab"] == [True, False]
        assert storage.reset() == 5
        assert limiter.get_window_stats(FIVE, "b").remaining == 5


def test_one_server(flavour: Flavour, port: int) -> None:
    check_everything(flavour, f"sw+{url(port)}/3")


def test_sentinel(flavour: Flavour, port: int, sentinel_port: int) -> None:
    check_everything(flavour, f"sw+redis+sentinel://{HOST}:{sentinel_port}/limits")


def test_a_cluster(flavour: Flavour, cluster: list[int]) -> None:
    check_everything(flavour, f"sw+redis+cluster://{HOST}:{cluster[0]},{HOST}:{cluster[1]}")


def test_tls_and_a_unix_socket(flavour: Flavour, tmp_path: Path) -> None:
    port, settings, certificate = servers.tls(tmp_path)
    with servers.server(*settings, f"unixsocket {tmp_path}/s"):
        wait_until((tmp_path / "s").exists)
        check_everything(flavour, f"sw+rediss://{HOST}:{port}", ssl_ca_certs=str(certificate))
        check_everything(flavour, f"sw+redis+unix://{tmp_path}/s")


def test_a_user_confined_to_the_key_prefix(flavour: Flavour, port: int) -> None:
    rules = "on", ">sw+secret", "~app:*", "+@all"
    servers.connect(port).execute_command("ACL", "SETUSER", "app", *rules)
    check_everything(flavour, f"sw+redis://app:sw+secret@{HOST}:{port}", key_prefix="app")


@pytest.mark.parametrize("name", STRATEGIES)
def test_it_answers_as_the_stock_storage_does(flavour: Flavour, port: int, name: str) -> None:
    ours, _ = strategy(flavour, name, f"sw+{url(port)}")
    stock, _ = strategy(Flavour(False), name, url(port), key_prefix="stock")
    item, dice = limits.parse("20/year"), random.Random(1)
    for _ in range(150):
        user, cost = dice.choice("abc"), dice.choice([1, 1, 2, 7, 21])
        if dice.random() < 0.05:
            ours.clear(item, user)
            stock.clear(item, user)
        assert ours.test(item, user, cost=cost) == stock.test(item, user, cost=cost)
        assert ours.hit(item, user, cost=cost) == stock.hit(item, user, cost=cost)
        mine, theirs = ours.get_window_stats(item, user), stock.get_window_stats(item, user)
        assert mine.remaining == theirs.remaining
        if name != COUNTER:  # Its windows start at the epoch, and the stock ones at the first hit.
            assert mine.reset_time == pytest.approx(theirs.reset_time, abs=30)


def test_the_moving_window_resets_with_its_oldest_hit(
    flavour: Flavour, server: redis.Redis, port: int
) -> None:
    limiter, _ = strategy(flavour, MOVING, f"sw+{url(port)}")
    item, then = limits.parse("5/hour"), time.time() - 1000
    key = f"LIMITS:sw-log:{item.key_for('a')}"
    server.execute_command("SW.ACQUIRE", key, "5/h", "AT", int(then * 1000))
    limiter.hit(item, "a")
    assert limiter.get_window_stats(item, "a") == (pytest.approx(then + 3600, abs=30), 3)


def test_the_counter_weighs_the_previous_window(
    flavour: Flavour, server: redis.Redis, port: int
) -> None:
    limiter, storage = strategy(flavour, COUNTER, f"sw+{url(port)}")
    item = limits.parse("1000/year")
    key, year = f"LIMITS:sw-counter:{item.key_for('a')}", item.get_expiry()
    then = int((time.time() - year) * 1000)
    server.execute_command("SWC.INCR", key, f"1000/{year}s", "WEIGHTED", "COST", 900, "AT", then)
    assert limiter.hit(item, "a", cost=7)
    left = pytest.approx(year - time.time() % year, abs=30)
    previous, previous_ttl, current, current_ttl = storage.get_sliding_window(
        item.key_for("a"), year
    )
    assert (previous, previous_ttl, current, current_ttl - year) == (900, left, 7, left)
    remaining = limiter.get_window_stats(item, "a").remaining
    assert not limiter.hit(item, "a", cost=remaining + 2)
    assert limiter.hit(item, "a", cost=remaining)


@pytest.mark.parametrize(("name", "left"), [(MOVING, 3), (COUNTER, 3), (FIXED, 1)])
def test_it_runs_beside_the_stock_storage(
    flavour: Flavour, port: int, name: str, left: int
) -> None:
    both = [strategy(flavour, name, f"sw+{url(port)}"), strategy(Flavour(False), name, url(port))]
    assert all(limiter.hit(FIVE, "a") for limiter, _ in both * 2)
    assert [limiter.get_window_stats(FIVE, "a").remaining for limiter, _ in both] == [left, left]


@pytest.mark.parametrize("name", [MOVING, COUNTER])
def test_each_call_is_one_round_trip(flavour: Flavour, proxy: Proxy, name: str) -> None:
    limiter, storage = strategy(flavour, name, f"sw+{url(proxy.port)}")
    storage.check()
    limiter.clear(FIVE, "a")
    for call in limiter.hit, limiter.test, limiter.get_window_stats, limiter.clear:
        proxy.commands.clear()
        call(FIVE, "a")
        assert len(proxy.commands) == 1


@pytest.mark.parametrize("name", [MOVING, COUNTER])
def test_a_lost_reply_counts_once_on_a_cluster(
    flavour: Flavour, cluster_proxies: list[Proxy], name: str
) -> None:
    uri = f"sw+redis+cluster://{HOST}:{cluster_proxies[0].port}"
    limiter, _ = strategy(flavour, name, uri, address_remap=through(cluster_proxies))
    for proxy in cluster_proxies:
        proxy.lossy = True
    assert [limiter.hit(FIVE, "a") for _ in range(6)] == [True] * 5 + [False]
    assert sum(proxy.lost for proxy in cluster_proxies) == 6


@pytest.mark.parametrize("name", [MOVING, COUNTER])
@pytest.mark.parametrize("retries", ["default", "option", "query", "pool"])
def test_a_lost_reply_counts_once(flavour: Flavour, proxy: Proxy, name: str, retries: str) -> None:
    options = {
        "option": {"retry_on_error": [redis.ConnectionError]},
        "pool": {
            "connection_pool": flavour.redis.Redis(host=HOST, port=proxy.port).connection_pool
        },
    }
    query = "?retry_on_timeout=true" if retries == "query" else ""
    limiter, _ = strategy(flavour, name, f"sw+{url(proxy.port)}{query}", **options.get(retries, {}))
    proxy.lossy = True
    with pytest.raises(redis.ConnectionError) if retries == "default" else nullcontext():
        limiter.hit(FIVE, "a")
    assert (proxy.lost, servers.used(proxy.target, *stored(name, "a"))) == (1, 1)


@pytest.mark.parametrize(("wrap", "error"), [(False, redis.ConnectionError), (True, StorageError)])
def test_an_outage_is_an_error(flavour: Flavour, wrap: bool, error: type[Exception]) -> None:
    uri = f"sw+{url(servers.free_port())}"
    limiter, storage = strategy(flavour, MOVING, uri, wrap_exceptions=wrap)
    assert not storage.check()
    with pytest.raises(error):
        limiter.hit(FIVE, "a")


@pytest.mark.parametrize("name", [MOVING, COUNTER])
def test_each_outage_policy(flavour: Flavour, name: str) -> None:
    uri = f"sw+{url(servers.free_port())}"
    local, _ = strategy(flavour, name, uri, on_outage="local", local_share=0.5)
    assert [local.hit(FIVE, "a") for _ in range(3)] == [True, True, False]
    assert local.get_window_stats(FIVE, "a").remaining == (0 if name == MOVING else 3)
    wide, _ = strategy(flavour, name, uri, on_outage="open")
    assert all(wide.hit(FIVE, "a") and wide.test(FIVE, "a") for _ in range(9))
    with pytest.raises(Unavailable):
        strategy(flavour, name, uri, on_outage="closed")[0].hit(FIVE, "a")


@pytest.mark.parametrize("name", [MOVING, COUNTER])
def test_a_hit_that_timed_out_is_given_back(flavour: Flavour, own_port: int, name: str) -> None:
    limiter, storage = strategy(flavour, name, f"sw+{url(own_port)}", timeout=BRIEF)
    wait_until(storage.check)
    with servers.frozen(own_port), pytest.raises(Unavailable):
        limiter.hit(FIVE, "a")
    wait_until(lambda: servers.connect(own_port).info("sw")["sw_admitted"] == 1)
    wait_until(lambda: servers.used(own_port, *stored(name, "a")) == 0)


def test_an_idle_connection_that_was_closed_costs_no_hit(
    flavour: Flavour, server: redis.Redis, port: int
) -> None:
    limiter, _ = strategy(flavour, MOVING, f"sw+{url(port)}")
    for _ in range(3):
        assert limiter.hit(FIVE, "a")
        server.client_kill_filter(_type="normal")
        run(asyncio.sleep(0.05))


@pytest.mark.parametrize("name", [MOVING, COUNTER])
def test_a_named_shadow_denies_nothing(flavour: Flavour, own_port: int, name: str) -> None:
    limiter, _ = strategy(flavour, name, f"sw+{url(own_port)}", name="trial", shadow=True)
    assert all(limiter.hit(FIVE, "a") and limiter.test(FIVE, "a") for _ in range(7))
    assert servers.names(own_port)["trial"]["shadowed"] == 2


def test_the_counter_says_that_its_windows_start_at_the_epoch(port: int) -> None:
    for scheme in "sw+", "async+sw+":
        assert isinstance(storage_from_string(scheme + url(port)), TimestampedSlidingWindow)


def test_a_wrong_password_stops_the_start(port: int) -> None:
    with pytest.raises(ConfigurationError, match="password"):
        storage_from_string(f"sw+redis://nobody:wrong@{HOST}:{port}", on_outage="open")


def test_a_missing_module_is_named(bare_port: int) -> None:
    with pytest.raises(ConfigurationError, match="docs/installing.md"):
        storage_from_string(f"sw+{url(bare_port)}")
    limiter, storage = strategy(Flavour(True), MOVING, f"sw+{url(bare_port)}")
    assert not storage.check()
    with pytest.raises(ModuleMissing):
        limiter.hit(FIVE, "a")


def test_the_async_storage_runs_only_on_redis_py(port: int) -> None:
    assert Blocking(storage_from_string(f"sw+async+{url(port)}", implementation="redispy")).check()
    with pytest.raises(ConfigurationError, match="implementation='coredis'"):
        storage_from_string(f"async+sw+{url(port)}", implementation="coredis")
