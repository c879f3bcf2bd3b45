"""The sliding strategies, as both kinds of storage run them."""

import time
from functools import lru_cache
from typing import Any

from redis import RedisError

from .. import _commands
from .._decision import Decision
from .._engine import UNSEEN_ID_LIFE, Engine
from .._errors import Unavailable
from .._remote.runtime import Runtime
from .._remote.topology import CLUSTERS
from .._rule import Limit, Part, Rule, parts_of

_OPTIONS = "on_outage", "local_share", "timeout", "notify", "name", "shadow"
_BRIEF = _commands.Mode(is_brief=True)
_NO_LIMIT = 10**15


def stock_uri(uri: str) -> str:
    scheme, separator, rest = uri.partition("://")
    return scheme.lower().replace("sw+", "") + separator + rest


def take_own_options(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves the options of the stock storage."""
    own = {name: options.pop(name) for name in _OPTIONS if name in options}
    return {"timeout": options.get("socket_timeout"), **own}


@lru_cache(maxsize=256)
def _rule(limit: int, expiry: int, is_counter: bool, name: str | None, shadow: bool) -> Rule:
    return Rule(f"{limit}/{expiry}s", weighted=is_counter, name=name, shadow=shadow)


class Strategies:
    """Our keys stay under the stock prefix, for `reset` and ACLs, but apart from the stock keys.

    Those hold other types, and workers on the stock storage may still be using them.
    """

    def __init__(
        self,
        client: Any,
        runtime: Runtime,
        prefix: str,
        name: str | None = None,
        shadow: bool = False,
        **options: Any,
    ) -> None:
        self._engine = Engine(client, runtime, **options)
        self._prefixes = f"{prefix}:sw-log:", f"{prefix}:sw-counter:"
        self._name, self._shadow = name, shadow
        # `limits` has no use for a receipt, and a charge with no ID takes less time and memory.
        self._id_life = UNSEEN_ID_LIFE if _wants_resends(client) else None

    async def probe(self) -> None:
        await self._engine.router.send(_commands.peek(self._part("", 1, 1, False), None))

    async def check(self) -> bool:
        try:
            await self.probe()
        except RedisError:
            return False
        return True

    async def hit(self, key: str, limit: int, expiry: int, amount: int, is_counter: bool) -> bool:
        part = self._part(key, limit, expiry, is_counter, amount)
        return _unless_closed(await self._engine.charge([part], _BRIEF)).allowed

    async def moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        """The oldest entry's time, on this machine's clock as callers compare it, and the count."""
        decision = await self._engine.peek(self._part(key, limit, expiry, False))
        (status,) = _unless_closed(decision).limits
        # `limits` denies by these counts too, so a shadow must show none.
        if self._shadow or not status.used:
            return time.time(), 0
        # A local count is of a share, so what remains is the figure that is true of both.
        used = status.used if decision.source == "redis" else limit - status.remaining
        return time.time() + status.next_ms / 1000 - expiry, used

    async def sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        """Each count, with the seconds until it stops counting."""
        part = self._part(key, _NO_LIMIT, expiry, True)
        try:
            command = _commands.peek(part, None, b"previous,current,now_ms")
            previous, current, now_ms = await self._engine.router.send(command)
        except Unavailable as outage:
            decision = self._engine.fall_back([part], _commands.PLAIN, outage, charges=False)
            previous, current = 0, _unless_closed(decision).limits[0].used
            now_ms = time.time() * 1000
        if self._shadow:
            previous = current = 0
        left = (expiry * 1000 - now_ms % (expiry * 1000)) / 1000
        return previous, left if previous else 0.0, current, left + expiry if current else 0.0

    def forget(self, key: str, is_counter: bool) -> str:
        """Clears the local count, and returns the key to delete on the server."""
        key = self._prefixes[is_counter] + key
        self._engine.local.forget(key)
        return key

    def _part(self, key: str, limit: int, expiry: int, is_counter: bool, cost: int = 1) -> Part:
        rule = _rule(limit, expiry, is_counter, self._name, self._shadow)
        return parts_of([Limit(self._prefixes[is_counter] + key, rule, cost)], self._id_life)[0]


def _unless_closed(decision: Decision) -> Decision:
    """A storage's denial can only be a 429, so the app gets an error to answer with 503."""
    if decision.http_status == 503:
        raise Unavailable("the limiter's server is unavailable, and on_outage is 'closed'")
    return decision


def _wants_resends(client: Any) -> bool:
    """Only a connection knows what the URI, the options and redis-py's defaults add up to."""
    if isinstance(client, CLUSTERS):
        return True
    pool = client.connection_pool
    return bool(pool.connection_class(**pool.connection_kwargs).retry.get_retries())
