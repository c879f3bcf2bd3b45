"""The commands behind the storages' methods, and how to read their replies."""

import time
from typing import Any

import redis
import redis.asyncio

from .._rule import Word, new_id


def stock_uri(uri: str) -> str:
    scheme, separator, rest = uri.partition("://")
    return scheme.lower().replace("sw+", "") + separator + rest


class Commands:
    """Our keys stay under the stock prefix, for `reset` and ACLs, but apart from the stock keys.

    Those hold other types, and workers on the stock storage may still be using them.
    """

    def __init__(self, prefix: str, client: Any) -> None:
        # `limits` has no use for a receipt, and a charge with no ID takes less time and memory.
        self._needs_ids = _may_resend(client)
        self.log_prefix = f"{prefix}:sw-log:"
        self.counter_prefix = f"{prefix}:sw-counter:"

    def probe(self) -> tuple[Word, ...]:
        return "SW.INFO", self.log_prefix, "1/s"

    def charge_log(self, key: str, limit: int, expiry: int, amount: int) -> tuple[Word, ...]:
        return self._charge(("SW.ACQUIRE", self.log_prefix + key, f"{limit}/{expiry}s"), amount)

    def read_log(self, key: str, limit: int, expiry: int) -> tuple[Word, ...]:
        return "SW.INFO", self.log_prefix + key, f"{limit}/{expiry}s", b"RETURN", b"next_ms,used"

    def charge_counter(self, key: str, limit: int, expiry: int, amount: int) -> tuple[Word, ...]:
        key, rule = self.counter_prefix + key, f"{limit}/{expiry}s"
        return self._charge(("SWC.INCR", key, rule, b"WEIGHTED"), amount)

    def read_counter(self, key: str, expiry: int) -> tuple[Word, ...]:
        key, rule = self.counter_prefix + key, f"1/{expiry}s"  # The counts need no limit.
        return "SW.INFO", key, rule, b"WEIGHTED", b"RETURN", b"previous,current,now_ms"

    def _charge(self, words: tuple[Word, ...], amount: int) -> tuple[Word, ...]:
        if amount != 1:
            words += b"COST", amount
        return (*words, b"ID", new_id()) if self._needs_ids else words


def _may_resend(client: Any) -> bool:
    """Only a connection knows what the URI, the options and redis-py's defaults add up to."""
    if isinstance(client, redis.RedisCluster | redis.asyncio.RedisCluster):
        return True
    pool = client.connection_pool
    return bool(pool.connection_class(**pool.connection_kwargs).retry.get_retries())


def moving_window(reply: Any, expiry: int) -> tuple[float, int]:
    """The oldest entry's time, on this machine's clock as callers compare it, and the count."""
    next_ms, used = reply
    return time.time() + (next_ms / 1000 - expiry if used else 0), used


def sliding_window(reply: Any, expiry: int) -> tuple[int, float, int, float]:
    """Each count, with the seconds until it stops counting."""
    previous, current, now_ms = reply
    left = (expiry * 1000 - now_ms % (expiry * 1000)) / 1000
    return previous, left if previous else 0.0, current, left + expiry if current else 0.0
