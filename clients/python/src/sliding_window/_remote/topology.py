"""Which server has a key, and how to connect to it, as the settings of a redis-py client say."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import redis
import redis.asyncio
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, MovedError, ResponseError

from .._rule import Word
from .runtime import Dial

Client: TypeAlias = (
    redis.Redis | redis.RedisCluster | redis.asyncio.Redis | redis.asyncio.RedisCluster
)
CLUSTERS = redis.RedisCluster, redis.asyncio.RedisCluster
_SENTINEL_KINDS = redis.SentinelManagedConnection, redis.asyncio.SentinelManagedConnection

# The starts of the settings that tie a connection to its pool, or that make it retry or wait.
_NOT_COPIED = (
    *("cache", "connection_", "health_check", "himport", "maint", "max_connections", "metadata"),
    *("orig_", "oss_", "parser_class", "response_callbacks", "retry"),
)


@dataclass(frozen=True)
class _Settings:
    kind: type[Any]
    options: Mapping[str, Any]

    @property
    def address(self) -> str:
        host, port = self.options.get("host", "localhost"), self.options.get("port", 6379)
        return self.options.get("path") or f"{host}:{port}"

    def at(self, address: str) -> "_Settings":
        host, _, port = address.rpartition(":")
        return _Settings(self.kind, {**self.options, "host": host, "port": int(port)})

    def dial(self, timeout: float) -> Any:
        copied = {k: v for k, v in self.options.items() if not k.startswith(_NOT_COPIED)}
        timeouts = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        return self.kind(**{**copied, **timeouts, "protocol": 2})


def _settings_of(pool: Any) -> _Settings:
    return _Settings(pool.connection_class, pool.connection_kwargs)


class Topology:
    """One server. The subclasses have several, and guides that say where the keys are."""

    question: Sequence[Word] = ()
    """What a guide is asked."""
    unknown = ""
    """Stands for the address of every key until a guide has answered."""
    fresh_seconds = math.inf
    """How long an answer is used while nothing fails."""

    def __init__(self, settings: _Settings) -> None:
        self._settings = settings
        self._primary = settings.address
        self.guides: list[str] = []

    def find(self, key: Any) -> str:
        return self._primary

    def slot(self, key: Any) -> int:
        """Keys can share a command if they share this."""
        return 0

    def primaries(self) -> list[str]:
        return [self._primary]

    def dial(self, address: str) -> Dial:
        return self._settings.dial

    def learn(self, guide: str, answer: Any) -> None:
        raise NotImplementedError

    def redirect(self, sender: str, redirection: AskError) -> str:
        raise ResponseError(f"{sender} is a node of a cluster, so it needs a RedisCluster client")


class _Sentinel(Topology):
    question = "SENTINEL", "MASTERS"
    unknown = "the sentinels"
    # After a failover by hand, the old primary goes on taking writes that will be lost.
    fresh_seconds = 2

    def __init__(self, pool: Any) -> None:
        # Sentinel's own kinds of connection ask for the primary themselves, with no timeout.
        kinds = pool.connection_class.__mro__
        kind = next(each for each in kinds if not issubclass(each, _SENTINEL_KINDS))
        super().__init__(_Settings(kind, pool.connection_kwargs))
        self._primary = self.unknown
        self._service = pool.service_name
        self._manager = pool.sentinel_manager
        sentinels = (_settings_of(each.connection_pool) for each in self._manager.sentinels)
        self._sentinels = {each.address: each for each in sentinels}
        self.guides = list(self._sentinels)

    def dial(self, address: str) -> Dial:
        return (self._sentinels.get(address) or self._settings.at(address)).dial

    def learn(self, guide: str, answer: Any) -> None:
        for row in answer:
            texts = [word.decode() for word in row]
            state = dict(zip(texts[::2], texts[1::2], strict=True))
            if state["name"] != self._service:
                continue
            is_alone = int(state["num-other-sentinels"]) < self._manager.min_other_sentinels
            if is_alone or "_down" in state["flags"]:
                raise redis.ConnectionError(f"{guide} knows no working primary {self._service!r}")
            self._primary = f"{self._manager._force_master_ip or state['ip']}:{state['port']}"
            return
        raise ResponseError(f"the sentinel at {guide} monitors no primary named {self._service!r}")


class _Cluster(Topology):
    question = "CLUSTER", "SLOTS"
    unknown = "the cluster"

    def __init__(self, client: Any) -> None:
        if isinstance(client, redis.RedisCluster):
            node = client.get_redis_connection(client.get_random_node())
            super().__init__(_settings_of(node.connection_pool))
        else:
            options = client.connection_kwargs
            super().__init__(_Settings(options["connection_class"], options))
        self._encode = client.get_encoder().encode
        self._remap: Any = client.nodes_manager.address_remap or tuple
        self._seeds = [f"{n.host}:{n.port}" for n in client.nodes_manager.startup_nodes.values()]
        self._slots = [self.unknown] * REDIS_CLUSTER_HASH_SLOTS
        self.guides = list(self._seeds)

    def find(self, key: Any) -> str:
        return self._slots[self.slot(key)]

    def slot(self, key: Any) -> int:
        return key_slot(self._encode(key))

    def primaries(self) -> list[str]:
        return sorted(set(self._slots))

    def dial(self, address: str) -> Dial:
        return self._settings.at(address).dial

    def learn(self, guide: str, answer: Any) -> None:
        # The guide will say what is wrong with a slot that nobody has.
        slots, nodes = [guide] * REDIS_CLUSTER_HASH_SLOTS, [guide]
        address = partial(self._address, guide)
        for first, last, *holders in answer:
            addresses = [address((host or b"").decode(), port) for host, port, *_ in holders]
            slots[first : last + 1] = addresses[:1] * (last + 1 - first)
            nodes += addresses
        self._slots = slots
        self.guides = list(dict.fromkeys(nodes + self._seeds))

    def redirect(self, sender: str, redirection: AskError) -> str:
        address = self._address(sender, redirection.host, redirection.port)
        if isinstance(redirection, MovedError):
            self._slots[redirection.slot_id] = address
        return address

    def _address(self, sender: str, host: str, port: int) -> str:
        host, port = self._remap((host or sender.rpartition(":")[0], port))
        return f"{host}:{port}"


def topology_of(client: Any) -> Topology:
    if isinstance(client, CLUSTERS):
        return _Cluster(client)
    pool = client.connection_pool
    if isinstance(pool, redis.SentinelConnectionPool | redis.asyncio.SentinelConnectionPool):
        return _Sentinel(pool)
    return Topology(_settings_of(pool))
