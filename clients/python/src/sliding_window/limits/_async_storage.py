"""The asyncio storages."""

from typing import Any

from limits.aio.storage import RedisClusterStorage, RedisSentinelStorage, RedisStorage
from limits.aio.storage.redis.redispy import RedispyBridge
from limits.errors import ConfigurationError
from limits.storage.base import TimestampedSlidingWindow

from .._remote.on_asyncio import Asyncio
from ._strategies import Strategies, stock_uri, take_own_options


def _schemes(*forms: str) -> list[str]:
    return [start + form for form in forms for start in ("async+sw+", "sw+async+")]


class AsyncStorage(RedisStorage, TimestampedSlidingWindow):
    """`async+sw+redis://`, with the stock storage's options. It runs on redis-py."""

    STORAGE_SCHEME = _schemes("redis", "rediss", "redis+unix")

    bridge: RedispyBridge

    def __init__(self, uri: str, implementation: str = "redispy", **options: Any) -> None:
        if implementation != "redispy":
            raise ConfigurationError(
                f"implementation={implementation!r} cannot be used: this storage runs on 'redispy'"
            )
        own = take_own_options(options)
        super().__init__(stock_uri(uri), implementation="redispy", **options)
        self._strategies = Strategies(self.bridge.storage, Asyncio(), self.bridge.key_prefix, **own)

    async def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return await self._strategies.hit(key, limit, expiry, amount, is_counter=False)

    async def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return await self._strategies.moving_window(key, limit, expiry)

    async def acquire_sliding_window_entry(
        self, key: str, limit: int, expiry: int, amount: int = 1
    ) -> bool:
        return await self._strategies.hit(key, limit, expiry, amount, is_counter=True)

    async def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return await self._strategies.sliding_window(key, expiry)

    async def clear(self, key: str) -> None:
        """Serves both the fixed window and the moving window."""
        keys = self.bridge.prefixed_key(key), self._strategies.forget(key, is_counter=False)
        await self.bridge.storage.delete(*keys)

    async def clear_sliding_window(self, key: str, expiry: int) -> None:
        await self.bridge.storage.delete(self._strategies.forget(key, is_counter=True))

    async def check(self) -> bool:
        """Whether the server is up and has the module."""
        return await self._strategies.check()


class AsyncSentinelStorage(AsyncStorage, RedisSentinelStorage):
    """`async+sw+redis+sentinel://`"""

    STORAGE_SCHEME = _schemes("redis+sentinel")


class AsyncClusterStorage(AsyncStorage, RedisClusterStorage):
    """`async+sw+redis+cluster://`"""

    STORAGE_SCHEME = _schemes("redis+cluster")

    # `limits` copies each method into every subclass, so `AsyncStorage` has the one-server `reset`.
    reset = RedisClusterStorage.reset
