"""Clusters."""

import asyncio

import pytest
import redis.asyncio

import servers
from blocking import BRIEF, Flavour, run
from proxy import Proxy, through
from servers import HOST, wait_until
from sliding_window import AsyncLimiter, Decision, Denied, Limit, Rule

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


def test_a_plan_across_slots_is_charged_whole_or_given_back(
    flavour: Flavour, cluster: list[int]
) -> None:
    limiter = flavour.limiter(flavour.redis.RedisCluster(HOST, cluster[0]))
    user, org, day = Limit("{b}user", "5/h"), Limit("{a}org", "1/h"), Limit("{c}day", "1/d")
    with limiter.hold([user, org, day]) as hold:
        hold.report({user.key: 2, org.key: 3})
    with pytest.raises(Denied) as denied, limiter.hold([user, org, day]):
        pytest.fail("the block ran")
    assert [limiter.peek(each.key, each.rule).limits[0].used for each in (user, org)] == [2, 3]
    assert denied.value.decision.wait_ms > 3_600_000, "the wait of a slot that was only read"
    assert denied.value.decision.receipt is None


def test_one_node_down_fails_only_its_own_keys(
    flavour: Flavour, cluster_proxies: list[Proxy]
) -> None:
    options = {"port": cluster_proxies[0].port, "address_remap": through(cluster_proxies)}
    limiter = flavour.limiter(flavour.redis.RedisCluster(host=HOST, **options), on_outage="closed")
    cluster_proxies[1].down = True
    decisions = [limiter.acquire(tag, "10/h") for _ in range(30) for tag in TAGS]
    assert sum(map(bool, decisions[::2])) == 10
    assert {each.source for each in decisions[1::2]} == {"assumed"}
    assert [each.server for each in limiter.health().outages] == [
        f"{HOST}:{cluster_proxies[1].port}"
    ]
    with pytest.raises(Denied), limiter.hold([Limit(f"{tag}2", "1/h") for tag in TAGS]):
        pytest.fail("the block ran")
    assert limiter.peek("{b}2", "1/h").remaining == 1


def test_a_cluster_that_is_frozen_before_the_first_call(cluster: list[int]) -> None:
    client = redis.asyncio.RedisCluster(HOST, cluster[0])
    limiter = AsyncLimiter(client, on_outage="local", timeout=BRIEF)

    async def burst() -> list[Decision]:
        return await asyncio.gather(*(limiter.acquire("a", "10/h") for _ in range(500)))

    with servers.frozen(cluster[0]):
        assert sum(map(bool, run(burst()) + run(burst()))) == 10
    wait_until(lambda: run(limiter.acquire("a", "10/h")).source == "redis")
    assert limiter.health().outages_started == 1


@pytest.mark.slow
def test_it_follows_a_slot_that_moves(flavour: Flavour) -> None:
    with servers.cluster() as ports:
        limiter = flavour.limiter(flavour.redis.RedisCluster(HOST, ports[0]), on_outage="closed")
        assert limiter.acquire("{b}old", "5/h")
        source, target = map(servers.connect, ports)
        slot = source.execute_command("CLUSTER", "KEYSLOT", "{b}")
        ids = [node.execute_command("CLUSTER", "MYID") for node in (source, target)]
        target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[0])
        source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[1])
        assert limiter.acquire("{b}new", "5/h").remaining == 4
        both = [Limit("{b}old", "5/h"), Limit("{b}new", "5/h")]
        assert limiter.acquire_all(both).source == "assumed"
        assert limiter.acquire("{b}old", "5/h").remaining == 3
        source.migrate(HOST, ports[1], "{b}old", 0, 60_000)
        for node in target, source:
            node.execute_command("CLUSTER", "SETSLOT", slot, "NODE", ids[1])
        assert [each.remaining for each in limiter.acquire_all(both).limits] == [2, 3]
