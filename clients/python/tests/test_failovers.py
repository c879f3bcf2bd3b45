"""A new primary is found on default settings, however the old one went."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pytest
import redis

import servers
from blocking import Flavour
from proxy import proxy_to
from servers import HOST, connect, wait_until
from sliding_window import Limiter

pytestmark = pytest.mark.slow


@contextmanager
def limiters_on(client_of: Callable[[Any], Any]) -> Iterator[list[Limiter]]:
    flavours = Flavour(False), Flavour(True)
    yield [f.limiter(client_of(f.redis), on_outage="open", timeout=None) for f in flavours]
    for flavour in flavours:
        flavour.close()


def charge(limiter: Limiter, id: str) -> None:
    """Asks until a server decides. The ID makes a call that timed out count once."""
    wait_until(lambda: limiter.acquire("{b}", "9/h", id=id).source == "redis")


def check_failover(
    limiters: list[Limiter], old: int, new: int, fail: Callable[[ExitStack], object]
) -> None:
    for index, limiter in enumerate(limiters):
        charge(limiter, f"before{index}")
    with connect(old) as primary, connect(new) as replica:
        offset = primary.info()["master_repl_offset"]
        wait_until(lambda: replica.info()["slave_repl_offset"] >= offset)
    with ExitStack() as stack:
        fail(stack)
        wait_until(lambda: is_primary(new))
        for index, limiter in enumerate(limiters):

            def is_on_new(limiter: Limiter = limiter, index: int = index) -> bool:
                charge(limiter, f"after{index}")
                return servers.used(new, "{b}") == 3 + index

            wait_until(is_on_new)


def is_primary(port: int) -> bool:
    # Sentinel closes every connection of the server that it promotes.
    with suppress(redis.ConnectionError):
        return connect(port).info()["role"] == "master"
    return False


def is_in_step(port: int) -> bool:
    return connect(port).info().get("master_link_status") == "up"


@contextmanager
def pair() -> Iterator[tuple[int, int]]:
    with servers.server() as old, servers.server(f"replicaof {HOST} {old}") as new:
        wait_until(lambda: is_in_step(new))
        yield old, new


@pytest.mark.parametrize("how", ["frozen", "killed", "by hand"])
def test_under_sentinel(how: str) -> None:
    settings = (
        "sentinel down-after-milliseconds limits 2000",
        "sentinel failover-timeout limits 5000",
    )
    with pair() as (old, new), servers.sentinel(old, *settings) as port:
        sentinel, addresses = connect(port), [(HOST, servers.free_port()), (HOST, port)]
        wait_until(
            lambda: [r["master-link-status"] for r in sentinel.sentinel_slaves("limits")] == ["ok"]
        )

        def by_hand() -> bool:
            with suppress(redis.ResponseError):
                return sentinel.execute_command("SENTINEL", "FAILOVER", "limits")
            return False

        fail = {
            "frozen": lambda stack: stack.enter_context(servers.frozen(old)),
            "killed": lambda _: servers.kill(old),
            "by hand": lambda _: wait_until(by_hand),
        }
        with limiters_on(lambda module: module.Sentinel(addresses).master_for("limits")) as both:
            check_failover(both, old, new, fail[how])


def test_behind_one_address() -> None:
    with pair() as (old, new), proxy_to(old) as proxy:

        def fail(_: ExitStack) -> None:
            connect(old).execute_command("FAILOVER")
            wait_until(lambda: is_in_step(old))
            proxy.target = new

        with limiters_on(lambda module: module.Redis(host=HOST, port=proxy.port)) as both:
            check_failover(both, old, new, fail)


@pytest.mark.parametrize("how", ["frozen", "killed"])
def test_in_a_cluster(how: str) -> None:
    bus = servers.free_port()
    with (
        servers.cluster() as (old, other),
        servers.server("cluster-enabled yes", f"cluster-port {bus}") as new,
    ):
        replica, old_id = connect(new), connect(old).execute_command("CLUSTER", "MYID")
        replica.execute_command("CLUSTER", "SET-CONFIG-EPOCH", 3)
        for port in old, other:
            connect(port).execute_command("CLUSTER", "MEET", HOST, new, bus)
        wait_until(lambda: old_id in replica.execute_command("CLUSTER", "NODES"))
        replica.execute_command("CLUSTER", "REPLICATE", old_id)
        wait_until(lambda: is_in_step(new))
        wait_until(lambda: connect(other).execute_command("CLUSTER", "REPLICAS", old_id))
        wait_until(lambda: b"state:ok" in replica.execute_command("CLUSTER", "INFO"))

        def fail(stack: ExitStack) -> None:
            stack.enter_context(servers.frozen(old)) if how == "frozen" else servers.kill(old)
            replica.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")

        with limiters_on(lambda module: module.RedisCluster(HOST, old)) as both:
            check_failover(both, old, new, fail)
