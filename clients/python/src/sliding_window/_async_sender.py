"""Sends commands on an asyncio client without running it out of connections."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.client import NEVER_DECODE
from redis.exceptions import SlotNotCoveredError

from ._errors import CLIENT_ERRORS, Unavailable, raise_translated
from ._rule import Word

_MOST_IN_FLIGHT = 50


class _Queue:
    """The calls to one server."""

    def __init__(self, in_flight: int) -> None:
        self.turns = asyncio.Semaphore(in_flight)
        self.outage: Unavailable | None = None


class Sender:
    """A full redis-py pool raises instead of waiting, so a burst of calls waits here."""

    def __init__(self, client: Redis | RedisCluster) -> None:
        if isinstance(client, RedisCluster):
            connections = client.connection_kwargs["max_connections"]
        else:
            connections = client.connection_pool.max_connections
        # The rest of the program needs connections too.
        in_flight = max(1, min(connections // 2, _MOST_IN_FLIGHT))
        self._client = client
        self._queues: defaultdict[str, _Queue] = defaultdict(lambda: _Queue(in_flight))

    async def send(self, words: Sequence[Word]) -> Any:
        """Sends a command whose second word is a key."""
        client = self._client
        queue = self._queues[
            await _node(client, words[1]) if isinstance(client, RedisCluster) else ""
        ]
        must_wait = queue.turns.locked()
        async with queue.turns:
            # Were each to sit out its own timeout, the queue would grow for the whole outage.
            if must_wait and queue.outage is not None:
                raise Unavailable(str(queue.outage))
            try:
                reply = await client.execute_command(*words)
            except CLIENT_ERRORS as error:
                try:
                    raise_translated(error)
                except Unavailable as outage:
                    queue.outage = outage
                    raise
            queue.outage = None
            return reply

    async def ask_primaries(self, words: Sequence[Word]) -> list[Any]:
        """Returns each primary's reply, undecoded."""
        client = self._client
        try:
            targets: list[dict[str, Any]] = [{}]
            if isinstance(client, RedisCluster):
                await client.initialize()
                targets = [{"target_nodes": node} for node in client.get_primaries()]
            return [
                await client.execute_command(*words, **to, **{NEVER_DECODE: True}) for to in targets
            ]
        except CLIENT_ERRORS as error:
            raise_translated(error)


async def _node(client: RedisCluster, key: Any) -> str:
    try:
        # A client that has not read the slot map sends its first call to any node.
        await client.initialize()
        node = client.get_node_from_key(key)
    except SlotNotCoveredError:
        return ""  # Sending the call makes the client read the map again.
    except CLIENT_ERRORS as error:
        raise_translated(error)
    return node.name if node else ""
