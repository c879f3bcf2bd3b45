"""Lost replies, bursts, and faults in the caller's own process."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio

import servers
from blocking import BRIEF, PATIENT, Blocking, Flavour, run
from proxy import Proxy, through
from servers import HOST, url
from sliding_window import AsyncLimiter, Limit, Limiter, Rule
from sliding_window._remote.resp import Parser


def charge_in_every_way(limiter: Limiter) -> None:
    """Makes 13 writes, and checks that each counted once."""
    log, counter = Rule("100/h"), Rule("100/h", buckets=60)
    first = limiter.acquire("{a}log", log, 10)
    assert (first.remaining, first.limits[0].repeat) == (90, False)
    assert limiter.acquire("{a}log", log, 10, force=True).remaining == 80
    assert limiter.wait("{a}log", log, 10, timeout="1s").remaining == 70
    assert limiter.acquire("{a}counter", counter, 10).remaining == 90
    both = limiter.acquire_all([Limit("{a}log", log, 5), Limit("{a}counter", counter, 5)])
    assert [each.remaining for each in both.limits] == [65, 85]
    limiter.refund(both)
    limiter.settle("{a}log", first.receipt, 4)
    with limiter.estimate("{a}log", log, 40) as usage:
        usage.used = 20
    with limiter.lease("{a}log", 100, ttl="1h"):
        assert limiter.peek("{a}log", log).remaining == 55
    assert limiter.peek("{a}log", log).remaining == 56
    assert limiter.peek("{a}counter", counter).remaining == 90
    assert limiter.acquire("{a}log", log, 56), "the resend of the charge that fills the limit"


def test_a_lost_reply_counts_once(flavour: Flavour, proxy: Proxy) -> None:
    proxy.lossy = True
    charge_in_every_way(flavour.limiter(flavour.redis.Redis(host=HOST, port=proxy.port)))
    assert proxy.lost == 13


def test_a_lost_reply_counts_once_on_a_cluster(
    flavour: Flavour, cluster_proxies: list[Proxy]
) -> None:
    for proxy in cluster_proxies:
        proxy.lossy = True
    options = {"port": cluster_proxies[0].port, "address_remap": through(cluster_proxies)}
    charge_in_every_way(flavour.limiter(flavour.redis.RedisCluster(host=HOST, **options)))
    assert sum(proxy.lost for proxy in cluster_proxies) == 13


def test_an_idle_connection_that_was_closed_costs_nothing(
    limiter: Limiter, server: redis.Redis
) -> None:
    for left in 2, 1, 0:
        assert limiter.acquire("a", "3/h").remaining == left
        server.client_kill_filter(_type="normal")
    limiter.top()
    assert limiter.health().outages_started == 0


def test_a_burst_on_several_limiters_is_limited_and_is_no_outage(
    port: int, cluster: list[int]
) -> None:
    async def burst(client: redis.asyncio.Redis) -> int:
        limiters = [AsyncLimiter(client, on_outage="open", timeout=2) for _ in range(3)]
        calls = (limiter.acquire("a", "100/h") for limiter in limiters for _ in range(1500))
        decisions = await asyncio.gather(*calls)
        await limiters[0].aclose()
        return sum(map(bool, decisions))

    assert run(burst(redis.asyncio.Redis(host=HOST, port=port))) == 100
    assert run(burst(redis.asyncio.RedisCluster(HOST, cluster[0], max_connections=10))) == 100


def test_more_threads_than_connections_are_limited(server: redis.Redis) -> None:
    limiter = Limiter(server, on_outage="open", timeout=PATIENT)
    with ThreadPoolExecutor(80) as pool:
        assert sum(pool.map(lambda _: bool(limiter.acquire("a", "100/h")), range(800))) == 100


def test_the_apps_own_commands_cannot_starve_it(flavour: Flavour, port: int) -> None:
    pool = flavour.redis.BlockingConnectionPool(host=HOST, port=port, max_connections=1, timeout=0)
    (Blocking(pool) if flavour.is_async else pool).get_connection()
    limiter = flavour.limiter(flavour.redis.Redis(connection_pool=pool), on_outage="open")
    assert [bool(limiter.acquire("a", "1/h")) for _ in range(2)] == [True, False]


def test_a_limiter_for_each_request_opens_no_more_connections(
    flavour: Flavour, own_port: int
) -> None:
    client, server = flavour.redis.Redis(host=HOST, port=own_port), servers.connect(own_port)
    before = server.info()["total_connections_received"]
    assert all(flavour.limiter(client).acquire("a", "20/h") for _ in range(20))
    assert server.info()["total_connections_received"] == before + 1


@pytest.mark.parametrize("is_connected", [False, True])
def test_a_blocked_event_loop_is_no_outage(port: int, is_connected: bool) -> None:
    async def scenario() -> str:
        limiter = AsyncLimiter(redis.asyncio.from_url(url(port)), on_outage="open", timeout=BRIEF)
        if is_connected:
            await limiter.peek("a", "1/h")
        call = asyncio.create_task(limiter.acquire("a", "1/h"))
        await asyncio.sleep(0)
        time.sleep(BRIEF * 1.5)  # noqa: ASYNC251
        return (await call).source

    assert asyncio.run(scenario()) == "redis"


def test_it_moves_between_event_loops(port: int) -> None:
    limiter = AsyncLimiter(redis.asyncio.from_url(url(port)), timeout=PATIENT)
    assert [asyncio.run(limiter.acquire("a", "3/h")).remaining for _ in range(3)] == [2, 1, 0]


def test_replies_may_arrive_in_any_pieces() -> None:
    data = b"*3\r\n:-1\r\n$4\r\na\r\nb\r\n*2\r\n$-1\r\n$2\r\n-1\r\n+OK\r\n*0\r\n-OOM full\r\n"
    for size in range(1, len(data) + 1):
        parser, pieces = Parser(), (data[at : at + size] for at in range(0, len(data), size))
        *values, error = (reply for piece in pieces for reply in parser.feed(piece))
        assert values == [[-1, b"a\r\nb", [None, b"-1"]], b"OK", []]
        assert isinstance(error, redis.OutOfMemoryError)
