"""A wrong setting is an error that names its cause, and never an outage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
import redis
import redis.asyncio

import servers
from blocking import Flavour
from servers import HOST, connect, wait_until
from sliding_window import ModuleMissing, Rule, Unavailable

WRONG = {"username": "nobody", "password": "wrong"}


def check_refused(flavour: Flavour, client: Any, cause: str) -> None:
    limiter = flavour.limiter(client, on_outage="open")
    for _ in range(2):
        with pytest.raises(redis.RedisError, match=cause) as error:
            limiter.acquire("a", "1/h")
        assert not isinstance(error.value, Unavailable)
    assert limiter.health().outages_started == 0


@contextmanager
def user(ports: list[int], *rules: str) -> Iterator[dict[str, str]]:
    for port in ports:
        connect(port).execute_command("ACL", "SETUSER", "app", "reset", "on", ">pw", "~*", *rules)
    yield {"username": "app", "password": "pw"}
    for port in ports:
        connect(port).execute_command("ACL", "DELUSER", "app")


def test_a_wrong_or_missing_password(flavour: Flavour) -> None:
    with servers.server("requirepass secret") as port:
        check_refused(flavour, flavour.redis.Redis(host=HOST, port=port, **WRONG), "password")
        check_refused(flavour, flavour.redis.Redis(host=HOST, port=port), "(?i)authentication")


def test_a_database_that_does_not_exist(flavour: Flavour, port: int) -> None:
    check_refused(flavour, flavour.redis.Redis(host=HOST, port=port, db=99), "DB index")


def test_a_missing_permission(flavour: Flavour, port: int) -> None:
    with user([port], "+@all", "-sw.acquire") as login:
        check_refused(flavour, flavour.redis.Redis(host=HOST, port=port, **login), "(?i)sw.acquire")


def test_a_certificate_that_is_not_trusted(flavour: Flavour, tmp_path: Path) -> None:
    port, settings, _ = servers.tls(tmp_path)
    with servers.server(*settings):
        check_refused(flavour, flavour.redis.Redis(host=HOST, port=port, ssl=True), "certificate")


def test_under_sentinel(flavour: Flavour, sentinel_port: int) -> None:
    def client(name: str = "limits", **options: Any) -> Any:
        addresses = [(HOST, servers.free_port()), (HOST, sentinel_port)]
        return flavour.redis.Sentinel(addresses, **options).master_for(name)

    check_refused(flavour, client(sentinel_kwargs=WRONG), "password")
    check_refused(flavour, client(**WRONG), "password")
    check_refused(flavour, client("typo"), "no primary named 'typo'")


def test_in_a_cluster(cluster: list[int]) -> None:
    # The blocking client finds these itself, as it is made.
    flavour = Flavour(True)
    check_refused(flavour, redis.asyncio.RedisCluster(HOST, cluster[0], **WRONG), "password")
    with user(cluster, "+@all", "-cluster|slots") as login:
        check_refused(flavour, redis.asyncio.RedisCluster(HOST, cluster[0], **login), "slots")


def test_the_wrong_kind_of_client(flavour: Flavour, port: int, cluster: list[int]) -> None:
    check_refused(flavour, flavour.redis.Redis(host=HOST, port=cluster[0]), "RedisCluster")
    check_refused(Flavour(True), redis.asyncio.RedisCluster(HOST, port), "cluster support disabled")


def test_a_missing_module(flavour: Flavour, bare_port: int) -> None:
    limiter = flavour.at(bare_port, on_outage="open")
    for call in (lambda: limiter.acquire("a", Rule("1/s", weighted=True)), limiter.top):
        with pytest.raises(ModuleMissing, match="sliding-window module.*docs/installing.md"):
            call()


@pytest.mark.slow
def test_a_missing_module_in_a_cluster(flavour: Flavour) -> None:
    with servers.cluster(module=False, size=1) as (port,):
        check_refused(flavour, flavour.redis.RedisCluster(HOST, port), "sliding-window module")


def test_a_server_that_comes_back_with_a_password_ends_the_outage(flavour: Flavour) -> None:
    port = servers.free_port()
    limiter = flavour.at(port, on_outage="open")
    assert limiter.acquire("a", "1/h").source == "assumed"
    with servers.server("requirepass secret", port=port):
        wait_until(lambda: not limiter.health().outages)
        with pytest.raises(redis.AuthenticationError):
            limiter.acquire("a", "1/h")


@pytest.mark.parametrize(
    "options",
    [{"on_outage": "ajar"}, {"local_share": 0}, {"timeout": 0}, {"id_life": 0}, {"notify": 1}],
)
def test_a_bad_option_is_named(flavour: Flavour, port: int, options: dict[str, Any]) -> None:
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        flavour.at(port, **options)
