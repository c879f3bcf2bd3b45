"""Servers that are stopped, killed, paused or full."""

import asyncio
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import redis

import servers
from blocking import BRIEF, Flavour
from proxy import Proxy
from servers import HOST, connect, frozen, used, wait_until
from sliding_window import Denied, Limit, Limiter, Outage, Rule, Unavailable
from sliding_window._remote import backlog

MONTH = Rule("1000/month", fixed=True)


def connected(flavour: Flavour, port: int, **options: object) -> Limiter:
    limiter = flavour.at(port, timeout=BRIEF, **options)

    def answers() -> bool:
        with suppress(Unavailable):
            return limiter.peek("a", "1/h").source == "redis"
        return False

    wait_until(answers)
    return limiter


def wait_for_calm(limiter: Limiter) -> None:
    wait_until(lambda: not limiter.health().outages and not limiter.health().pending)


def admitted(port: int) -> int:
    return connect(port).info("sw")["sw_admitted"]


@contextmanager
def paused(port: int) -> Iterator[None]:
    connect(port).execute_command("CLIENT", "PAUSE", 600_000, "WRITE")
    yield
    connect(port).execute_command("CLIENT", "UNPAUSE")


@pytest.mark.parametrize(
    ("policy", "seconds"), [(None, 2), ("closed", 2), ("open", 0.25), ("local", 0.25)]
)
def test_the_default_timeouts(own_port: int, policy: str | None, seconds: float) -> None:
    limiter = Limiter(redis.Redis(host=HOST, port=own_port), on_outage=policy)
    assert limiter._engine.router._timeout == seconds
    with frozen(own_port), pytest.raises(Unavailable):
        limiter.ban("a", "1m")
    limiter.close()


@pytest.mark.parametrize("stall", [frozen, paused])
def test_a_stall_bans_nobody_and_is_reported(
    flavour: Flavour, own_port: int, stall: object
) -> None:
    heard: list[Outage] = []
    limiter = connected(flavour, own_port, on_outage="closed", notify=heard.append)
    rule, before = Rule("10/h", ban="15m", ban_after=3), limiter.health()
    with stall(own_port):
        start = time.monotonic()
        assert {limiter.acquire("a", rule).http_status for _ in range(200)} == {503}
        assert time.monotonic() - start < 40 * BRIEF, "each call sat out its own timeout"
        assert limiter.health().outages == heard[-1:]
    wait_until(lambda: admitted(own_port) == 1 and used(own_port, "a") == 0 and heard[-1].ended)
    assert limiter.acquire("a", rule).remaining == 9
    health = limiter.health()
    assert health.outages_started - before.outages_started == 1
    assert health.calls_failed - before.calls_failed >= 200
    assert heard[-1].server == f"{HOST}:{own_port}"


def test_calls_queued_behind_a_frozen_server_fail_with_the_first(
    flavour: Flavour, own_port: int
) -> None:
    limiter = connected(flavour, own_port, on_outage="closed")
    with frozen(own_port), ThreadPoolExecutor(120) as pool:
        assert not any(pool.map(lambda _: limiter.acquire("a", "1000/h"), range(1200)))
    wait_until(lambda: admitted(own_port) and used(own_port, "a") == 0)
    assert admitted(own_port) <= 120


@pytest.mark.parametrize("kind", ["estimate", "lease"])
def test_a_hold_that_timed_out_leaves_nothing(flavour: Flavour, own_port: int, kind: str) -> None:
    limiter = connected(flavour, own_port)
    hold, rule = {
        "estimate": (limiter.estimate("k", MONTH, 800), "1000/month FIXED"),
        "lease": (limiter.lease("k", 10, ttl="1h", cost=8), "10/h"),
    }[kind]
    with frozen(own_port), pytest.raises(Unavailable), hold:
        pytest.fail("the block ran")
    wait_until(lambda: admitted(own_port) == 1 and used(own_port, "k", rule) == 0)


@pytest.mark.parametrize(
    ("policy", "options"), [("open", {}), (None, {"force": True}), (None, {"id": "x"})]
)
def test_a_late_charge_stays_if_it_is_real_usage(
    flavour: Flavour, own_port: int, policy: str | None, options: dict[str, object]
) -> None:
    limiter = connected(flavour, own_port, on_outage=policy)
    with frozen(own_port), suppress(Unavailable):
        limiter.acquire("a", "5/h", **options)
    wait_until(lambda: admitted(own_port) == 1)
    wait_for_calm(limiter)
    assert used(own_port, "a") == 1


def test_a_give_back_does_not_overtake_its_charge(flavour: Flavour, proxy: Proxy) -> None:
    limiter = connected(flavour, proxy.port)
    proxy.passing.clear()
    with pytest.raises(Unavailable):
        limiter.acquire("a", "5/h")
    # The charge stays held back, while later connections get through.
    held, proxy.passing = proxy.passing, threading.Event()
    proxy.passing.set()
    before = admitted(proxy.target)
    wait_for_calm(limiter)
    held.set()
    wait_until(lambda: admitted(proxy.target) > before and used(proxy.target, "a") == 0)


def test_a_charge_whose_connection_was_cut_is_given_back(flavour: Flavour, proxy: Proxy) -> None:
    limiter = flavour.at(proxy.port)
    proxy.loses_reply_to = lambda command: command[0] == b"SW.ACQUIRE"
    with pytest.raises(Unavailable):
        limiter.acquire("a", "5/h")
    assert used(proxy.target, "a") == 1 or b"SW.SETTLE" in proxy.names()
    wait_until(lambda: used(proxy.target, "a") == 0)


def test_a_settlement_outlives_a_stall(flavour: Flavour, own_port: int) -> None:
    limiter = connected(flavour, own_port)
    estimate = limiter.estimate("t", "1000/h", 100)
    estimate.__enter__().used = 700
    with frozen(own_port):
        estimate.__exit__(None, None, None)
        assert limiter.health().pending == 1
    wait_for_calm(limiter)
    assert used(own_port, "t") == 700


def test_a_settlement_outlives_the_server(flavour: Flavour, own_port: int) -> None:
    limiter = flavour.at(own_port, on_outage="local")
    with limiter.estimate("before", "1000/h", 100) as usage:
        servers.kill(own_port)
        usage.used = 700
    with limiter.estimate("during", "1000/h", 100) as usage:
        usage.used = 950
    with pytest.raises(Denied), limiter.estimate("during", "1000/h", 100):
        pytest.fail("the local count missed the settlement")
    with servers.server(port=own_port):
        wait_for_calm(limiter)
        assert [used(own_port, key) for key in ("before", "during")] == [700, 950]
    assert limiter.health().dropped == 0


def test_an_estimate_that_the_policy_admitted_stands_with_no_report(flavour: Flavour) -> None:
    port = servers.free_port()
    limiter = flavour.at(port, on_outage="open")
    with limiter.estimate_all([Limit("tokens", "1000/h", 100)], also=[Limit("requests", "9/h")]):
        pass
    with servers.server(port=port):
        wait_for_calm(limiter)
        assert [used(port, key) for key in ("tokens", "requests")] == [100, 1]


def test_what_is_kept_is_bounded(monkeypatch: pytest.MonkeyPatch) -> None:
    limiter = Flavour(False).at(servers.free_port(), on_outage="open")
    for receipt in range(10_005):
        assert limiter.settle("a", str(receipt), 1) is None
    assert limiter.health()[-2:] == (10_000, 5)
    later = time.monotonic() + 601
    monkeypatch.setattr(backlog, "time", type("Clock", (), {"monotonic": lambda: later}))
    wait_until(lambda: limiter.health()[-2:] == (0, 10_005))


def test_a_lease_that_the_policy_granted_is_released_locally(flavour: Flavour) -> None:
    limiter = flavour.at(servers.free_port(), on_outage="local")
    for _ in range(2):
        with limiter.lease("l", 1) as lease:
            assert lease.held
            with pytest.raises(Denied), limiter.lease("l", 1):
                pytest.fail("a second holder")


@pytest.mark.parametrize("setting", ["maxmemory 1", "min-replicas-to-write 1", "replicaof"])
def test_a_server_that_refuses_writes_is_still_read(flavour: Flavour, setting: str) -> None:
    if setting == "replicaof":
        setting += f" {HOST} {servers.free_port()}"
    with servers.server(setting) as port:
        limiter = flavour.at(port)
        with pytest.raises(Unavailable, match=str(port)):
            limiter.acquire("a", "1/s")
        assert limiter.peek("a", "1/s")
        assert limiter.health().outages_started == 1


def test_a_busy_server_on_another_database(flavour: Flavour) -> None:
    with servers.server("busy-reply-threshold 1") as port:
        script, admin = connect(port).connection_pool.get_connection(), connect(port)
        admin.ping()
        script.send_command("EVAL", "while true do end", 0)
        client = flavour.redis.Redis(host=HOST, port=port, db=2)
        limiter = flavour.limiter(client, on_outage="open")
        wait_until(lambda: limiter.peek("a", "1/h").source == "assumed")
        assert "BUSY" in limiter.health().outages[0].cause
        admin.script_kill()
        wait_until(lambda: limiter.acquire("a", "1/h").source == "redis")


def test_a_callback_may_be_async() -> None:
    heard = []

    async def notify(outage: Outage) -> None:
        await asyncio.sleep(0)
        heard.append(outage)

    limiter = Flavour(True).at(servers.free_port(), on_outage="open", notify=notify)
    assert limiter.acquire("a", "1/h")
    wait_until(lambda: heard)


def test_a_callback_that_fails_changes_no_decision(caplog: pytest.LogCaptureFixture) -> None:
    limiter = Flavour(False).at(servers.free_port(), on_outage="open", notify=lambda _: 1 / 0)
    assert limiter.acquire_all([Limit("a", "1/h")])
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["closed", "open"])
def test_usage_is_exact_after_stalls_and_cut_connections(
    flavour: Flavour, own_port: int, policy: str
) -> None:
    limiter = flavour.at(own_port, on_outage=policy, timeout=0.1)
    limits = [Limit("tokens", "999999999/h", 50), Limit("slots", Rule("999/h", lease=True))]
    done = threading.Event()

    def work(seed: int) -> int:
        dice, total = random.Random(seed), 0
        while not done.wait(0.005):
            with suppress(Denied), limiter.hold(limits) as hold:
                done.wait(dice.random() / 20)
                hold.used = dice.choice([0, 7, 90])
                total += hold.used
        return total

    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(work, range(8))
        try:
            for _ in range(3):
                before = admitted(own_port)
                wait_until(lambda before=before: admitted(own_port) > before + 30)
                connect(own_port).client_kill_filter(_type="normal")
                with frozen(own_port):
                    wait_until(lambda: limiter.health().outages)
        finally:
            done.set()
    total = sum(totals)
    wait_until(lambda: (used(own_port, "tokens"), used(own_port, "slots")) == (total, 0))
    assert total and limiter.health().dropped == 0
