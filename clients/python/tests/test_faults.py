"""Lost replies, outages, bursts and servers without the module."""

import asyncio

import pytest
import redis
import redis.asyncio

import servers
from blocking import Flavour, run
from proxy import Proxy, through
from servers import HOST, url
from sliding_window import AsyncLimiter, Limit, Limiter, ModuleMissing, Rule, Unavailable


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


def test_a_client_that_does_not_retry_reports_the_lost_reply(
    flavour: Flavour, proxy: Proxy
) -> None:
    limiter, proxy.lossy = flavour.limiter(flavour.redis.from_url(url(proxy.port))), True
    with pytest.raises(Unavailable):
        limiter.acquire("a", "5/h", id="request-7")
    assert limiter.acquire("a", "5/h", id="request-7").remaining == 4


def test_a_missing_module_is_named(flavour: Flavour, bare_port: int) -> None:
    limiter = flavour.limiter(flavour.redis.Redis(host=HOST, port=bare_port))
    for call in (lambda: limiter.acquire("a", Rule("1/s", weighted=True)), limiter.top):
        with pytest.raises(ModuleMissing, match="sliding-window module.*docs/installing.md"):
            call()


def test_a_missing_module_is_named_on_a_cluster() -> None:
    with servers.cluster(module=False, size=1) as (port,):
        for flavour in Flavour(False), Flavour(True):
            with pytest.raises(ModuleMissing):
                flavour.limiter(flavour.redis.RedisCluster(HOST, port)).acquire("a", "1/s")
            flavour.close()


def test_a_server_that_is_down(flavour: Flavour) -> None:
    limiter = flavour.limiter(flavour.redis.from_url(url(servers.free_port())))
    with pytest.raises(Unavailable, match=HOST):
        limiter.acquire("a", "1/s")


def test_a_cluster_that_is_down() -> None:
    limiter = AsyncLimiter(redis.asyncio.RedisCluster(HOST, servers.free_port()))
    with pytest.raises(Unavailable):
        run(limiter.acquire("a", "1/s"))


@pytest.mark.parametrize("setting", ["maxmemory 1", "min-replicas-to-write 1", "replicaof"])
def test_a_server_that_refuses_writes(flavour: Flavour, setting: str) -> None:
    if setting == "replicaof":
        setting += f" {HOST} {servers.free_port()}"
    with servers.server(setting) as port, pytest.raises(Unavailable):
        flavour.limiter(flavour.redis.from_url(url(port))).acquire("a", "1/s")


def test_a_wrong_password_is_not_an_outage(flavour: Flavour, port: int) -> None:
    client = flavour.redis.from_url(url(port), username="nobody", password="wrong")
    with pytest.raises(redis.AuthenticationError):
        flavour.limiter(client).acquire("a", "1/s")


def test_a_wrong_password_is_not_an_outage_on_a_cluster(cluster: list[int]) -> None:
    client = redis.asyncio.RedisCluster(HOST, cluster[0], username="nobody", password="wrong")
    with pytest.raises((redis.RedisError, redis.exceptions.RedisClusterException)) as error:
        run(AsyncLimiter(client).acquire("a", "1/s"))
    assert not isinstance(error.value, Unavailable)


async def burst(client: redis.asyncio.Redis, size: int) -> list[object]:
    limiter = AsyncLimiter(client)
    calls = (limiter.acquire("a", "100/h") for _ in range(size))
    results = await asyncio.gather(*calls, return_exceptions=True)
    await client.aclose()
    return results


def test_a_burst_larger_than_the_pool_is_limited(port: int, cluster: list[int]) -> None:
    for client in (
        redis.asyncio.Redis(host=HOST, port=port, max_connections=10),
        redis.asyncio.RedisCluster(HOST, cluster[0], max_connections=10),
    ):
        assert sum(decision.allowed for decision in run(burst(client, 500))) == 100


def test_calls_queued_behind_a_frozen_server_fail_with_the_first(proxy: Proxy) -> None:
    proxy.passing.clear()
    client = redis.asyncio.from_url(url(proxy.port), max_connections=4, socket_timeout=0.2)
    assert {type(result) for result in run(burst(client, 200))} == {Unavailable}
    assert len(proxy.commands) <= 4
