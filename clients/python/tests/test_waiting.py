"""Waiting for a turn."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import servers
from blocking import Flavour
from proxy import Proxy
from servers import wait_until
from sliding_window import Denied, Limit, Limiter, Rule, _waiting
from sliding_window._remote.on_threads import Threads


def on_sleep(monkeypatch: pytest.MonkeyPatch, sleep: Callable[[float], object]) -> None:
    """Replaces the sleeps of this thread alone."""
    thread = threading.current_thread()

    async def patched(seconds: float) -> None:
        (sleep if threading.current_thread() is thread else time.sleep)(seconds)

    monkeypatch.setattr(Threads, "sleep", staticmethod(patched))


@pytest.mark.parametrize("timeout", ["1m", None])
def test_it_sleeps_until_its_turn(limiter: Limiter, timeout: str | None) -> None:
    start = time.time()
    assert all(limiter.wait("w", "1/100ms", timeout=timeout) for _ in range(3))
    assert time.time() - start >= 0.199


def test_a_turn_that_is_too_far_is_denied_at_once(limiter: Limiter) -> None:
    for rule in Rule("1/h"), Rule("1/366d", fixed=True), Rule("1/366d", weighted=True):
        assert limiter.acquire(repr(rule), rule)
        assert not limiter.wait(repr(rule), rule, timeout="1m")
        assert limiter.wait(repr(rule), rule, 2, timeout=None).wait_ms is None


def test_a_ban_that_was_set_meanwhile_holds_a_waiter(
    server: redis.Redis, monkeypatch: pytest.MonkeyPatch
) -> None:
    limiter, ends = Flavour(False).limiter(server), []

    def sleep(seconds: float) -> None:
        if not ends:
            ends.append(time.time() + seconds + 0.5)
            limiter.ban("k", seconds + 0.5)
        time.sleep(seconds)

    on_sleep(monkeypatch, sleep)
    while not ends:
        assert limiter.wait("k", "1/300ms", timeout="1m")
    assert time.time() > ends[0] - 0.002


def test_a_wait_that_starts_in_a_ban_runs_after_it(limiter: Limiter) -> None:
    start = time.time()
    limiter.ban("k", "500ms")
    assert limiter.wait("k", "9/h", timeout="1m")
    assert time.time() - start > 0.498


def test_a_waiter_that_a_ban_outlasts_gives_its_turn_back(
    server: redis.Redis, monkeypatch: pytest.MonkeyPatch
) -> None:
    limiter = Flavour(False).limiter(server)
    limiter.acquire("k", "1/h")
    on_sleep(monkeypatch, lambda _: limiter.ban("k", "2d"))
    assert not limiter.wait("k", "1/h", timeout="1d")
    limiter.ban("k", 0)
    assert limiter.peek("k", "1/h").wait_ms <= 3_600_000


def test_a_waiter_that_wakes_late_does_not_bunch_with_the_next(
    server: redis.Redis, monkeypatch: pytest.MonkeyPatch
) -> None:
    limiter, turns = Flavour(False).limiter(server), []

    def sleep(seconds: float) -> None:
        if not turns:
            sent = time.time()
            turns.append(sent + limiter.acquire("k", "1/s", reserve="1m").wait_ms / 1000)
            seconds += 0.5
        time.sleep(seconds)

    on_sleep(monkeypatch, sleep)
    while not turns:
        assert limiter.wait("k", "1/s", timeout="1m")
    assert time.time() > turns[0] + 0.998


def test_a_long_queue_moves_and_does_not_poll(
    flavour: Flavour, proxy: Proxy, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(_waiting, "_LEAST_GRACE_SECONDS", 60)
    limiter, start = flavour.at(proxy.port), time.time()
    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(lambda _: limiter.wait("k", "5/s", timeout="1m"), range(20)))
    assert time.time() - start > 2.99
    # A sleep may end a millisecond before the server's clock says so.
    assert proxy.names().count(b"SW.ACQUIRE") <= 3 * 20


def test_an_interrupted_wait_gives_its_turn_back(
    server: redis.Redis, monkeypatch: pytest.MonkeyPatch
) -> None:
    def interrupt(_: float) -> None:
        raise KeyboardInterrupt

    limiter = Flavour(False).limiter(server)
    limiter.acquire("k", "1/h")
    on_sleep(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        limiter.wait("k", "1/h", timeout="1d")
    assert limiter.peek("k", "1/h").wait_ms <= 3_600_000


def test_a_wait_for_a_lease_books_nothing(flavour: Flavour, proxy: Proxy) -> None:
    limiter = flavour.at(proxy.port)
    limits = [Limit("calls", "9/h"), Limit("slots", Rule("1/h", lease=True, ban="1h", ban_after=3))]

    def work(timeout: float) -> None:
        with limiter.hold(limits, timeout=timeout):
            pass

    with ThreadPoolExecutor() as pool:
        with limiter.hold(limits):
            with pytest.raises(Denied):
                work(0.05)
            asked = len(proxy.commands)
            waiter = pool.submit(work, 60)
            wait_until(lambda: len(proxy.commands) > asked + 4)
        waiter.result()
    assert not any(b"RESERVE" in words for words in proxy.commands)
    assert servers.used(proxy.target, "calls") == 2


def test_a_wait_for_a_period(limiter: Limiter) -> None:
    rule = Rule("1/100ms", fixed=True)
    start = time.time()
    assert all(limiter.wait_all([Limit("k", rule)], timeout="1m") for _ in range(3))
    assert time.time() - start > 0.099


def test_a_wait_in_an_outage_follows_the_policy(flavour: Flavour) -> None:
    limiter, start = flavour.at(servers.free_port(), on_outage="local"), time.time()
    assert all(limiter.wait("k", "1/100ms", timeout="1m") for _ in range(3))
    assert time.time() - start >= 0.198


def test_a_turn_stands_if_the_server_has_gone(
    own_port: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    limiter = Flavour(False).at(own_port)
    limiter.acquire("k", "1/h")
    on_sleep(monkeypatch, lambda _: servers.kill(own_port))
    decision = limiter.wait("k", "1/h", timeout="1d")
    assert (decision.allowed, decision.wait_ms) == (True, 0)
