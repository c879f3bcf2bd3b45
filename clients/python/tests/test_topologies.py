"""Clusters and Sentinel."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import pytest
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

import servers
from blocking import Flavour, run
from proxy import Proxy, through
from servers import HOST, wait_until
from sliding_window import AsyncLimiter, Limit, Rule, Unavailable

# "{b}" is in the first node's slots, and "{a}" in the second's.
TAGS = "{b}", "{a}"


def test_a_call_goes_straight_to_its_node(flavour: Flavour, cluster_proxies: list[Proxy]) -> None:
    options = {"port": cluster_proxies[0].port, "address_remap": through(cluster_proxies)}
    limiter = flavour.limiter(flavour.redis.RedisCluster(host=HOST, **options))
    for tag in reversed(TAGS):
        assert limiter.acquire(tag, "5/h", id="x")
        assert limiter.acquire(f"{tag}c", Rule("5/h", fixed=True))
        assert limiter.acquire_all([Limit(tag, "5/h"), Limit(f"{tag}2", "5/h")])
        assert limiter.settle(tag, "x", 0) == 1
        assert limiter.peek(tag, "5/h").remaining == 4
        assert limiter.ban(tag, "1m") == 0
    for tag, proxy in zip(TAGS, cluster_proxies, strict=True):
        ours = [words for words in proxy.commands if b"SW" in b" ".join(words)]
        assert [words[1][:3] for words in ours] == [tag.encode()] * 6


def test_keys_in_two_slots_are_refused(flavour: Flavour, cluster: list[int]) -> None:
    limiter = flavour.limiter(flavour.redis.RedisCluster(HOST, cluster[0]))
    with pytest.raises(redis.ResponseError, match="slot"):
        limiter.acquire_all([Limit(tag, "5/h") for tag in TAGS])
    assert [limiter.peek(tag, "5/h").remaining for tag in TAGS] == [5, 5]


def test_top_covers_every_node(flavour: Flavour, cluster: list[int]) -> None:
    limiter = flavour.limiter(flavour.redis.RedisCluster(HOST, cluster[0]))
    keys = [f"{tag}{flavour.is_async}".encode() for tag in TAGS]
    for key, denials in zip(keys, (10, 30), strict=True):
        for _ in range(denials):
            limiter.acquire(key, "0/h")
    assert [key for key, _ in limiter.top(100) if key in keys] == keys[::-1]


def test_one_node_down_fails_only_its_own_keys(cluster_proxies: list[Proxy]) -> None:
    async def scenario() -> list[object]:
        options = {"address_remap": through(cluster_proxies), "retry": Retry(NoBackoff(), 0)}
        client = redis.asyncio.RedisCluster(
            HOST, cluster_proxies[0].port, max_connections=4, **options
        )
        async with client:
            cluster_proxies[1].down = True
            limiter = AsyncLimiter(client)
            calls = (limiter.acquire(tag, "10/h") for _ in range(30) for tag in TAGS)
            return await asyncio.gather(*calls, return_exceptions=True)

    results = run(scenario())
    assert sum(decision.allowed for decision in results[::2]) == 10
    assert {type(result) for result in results[1::2]} == {Unavailable}


def test_a_limit_holds_through_a_sentinel_failover() -> None:
    flavours = Flavour(False), Flavour(True)
    with servers.server() as old, servers.server(f"replicaof {HOST} {old}") as new:
        primary, replica = servers.connect(old), servers.connect(new)
        wait_until(lambda: replica.info()["master_link_status"] == "up")
        with servers.sentinel(old) as port, servers.connect(port) as sentinel:
            limiters = [
                each.limiter(each.redis.Sentinel([(HOST, port)]).master_for("limits"))
                for each in flavours
            ]
            assert [limiter.acquire("a", "3/h").remaining for limiter in limiters] == [2, 1]
            wait_until(lambda: replica.dump("a") == primary.dump("a"))

            def succeeds(action: Callable[[], object]) -> bool:
                with suppress(redis.RedisError):
                    action()
                    return True
                return False

            wait_until(
                lambda: succeeds(lambda: sentinel.execute_command("SENTINEL", "FAILOVER", "limits"))
            )
            wait_until(lambda: sentinel.sentinel_master("limits")["port"] == new)
            primary.shutdown(nosave=True, now=True)
            for limiter in limiters:
                wait_until(partial(succeeds, partial(limiter.peek, "a", "3/h")))
            assert [bool(limiter.acquire("a", "3/h")) for limiter in limiters] == [True, False]
            for flavour in flavours:
                flavour.close()
