"""The asyncio storages."""

from typing import Any

from limits.aio.storage import RedisClusterStorage, RedisSentinelStorage, RedisStorage
from limits.aio.storage.redis.redispy import RedispyBridge
from limits.errors import ConfigurationError

from .._async_sender import Sender
from .._errors import CLIENT_ERRORS
from ._commands import Commands, moving_window, sliding_window, stock_uri


def _schemes(*forms: str) -> list[str]:
    return [start + form for form in forms for start in ("async+sw+", "sw+async+")]


class AsyncStorage(RedisStorage):
    """`async+sw+redis://`, with the stock storage's options. It runs on redis-py."""

    STORAGE_SCHEME = _schemes("redis", "rediss", "redis+unix")

    bridge: RedispyBridge

    def __init__(self, uri: str, implementation: str = "redispy", **options: Any) -> None:
        if implementation != "redispy":
            raise ConfigurationError(
                f"implementation={implementation!r} cannot be used: this storage runs on 'redispy'"
            )
        super().__init__(stock_uri(uri), implementation="redispy", **options)
        self._commands = Commands(self.bridge.key_prefix, self.bridge.storage)
        self._send = Sender(self.bridge.storage).send

    async def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return bool(await self._send(self._commands.charge_log(key, limit, expiry, amount)))

    async def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return moving_window(await self._send(self._commands.read_log(key, limit, expiry)), expiry)

    async def acquire_sliding_window_entry(
        self, key: str, limit: int, expiry: int, amount: int = 1
    ) -> bool:
        return bool(await self._send(self._commands.charge_counter(key, limit, expiry, amount)))

    async def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return sliding_window(await self._send(self._commands.read_counter(key, expiry)), expiry)

    async def clear(self, key: str) -> None:
        """Serves both the fixed window and the moving window."""
        keys = self.bridge.prefixed_key(key), self._commands.log_prefix + key
        await self.bridge.storage.delete(*keys)

    async def clear_sliding_window(self, key: str, expiry: int) -> None:
        await self.bridge.storage.delete(self._commands.counter_prefix + key)

    async def check(self) -> bool:
        """Whether the server is up and has the module."""
        try:
            await self._send(self._commands.probe())
        except CLIENT_ERRORS:
            return False
        return True


class AsyncSentinelStorage(AsyncStorage, RedisSentinelStorage):
    """`async+sw+redis+sentinel://`"""

    STORAGE_SCHEME = _schemes("redis+sentinel")


class AsyncClusterStorage(AsyncStorage, RedisClusterStorage):
    """`async+sw+redis+cluster://`"""

    STORAGE_SCHEME = _schemes("redis+cluster")

    # `limits` copies each method into every subclass, so `AsyncStorage` has the one-server `reset`.
    reset = RedisClusterStorage.reset
