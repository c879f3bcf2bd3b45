"""The blocking storages."""

from typing import Any

from limits.errors import ConfigurationError
from limits.storage import RedisClusterStorage, RedisSentinelStorage, RedisStorage
from limits.storage.base import TimestampedSlidingWindow
from redis import RedisError

from .._errors import Unavailable
from .._remote.on_threads import Threads, finish
from ._strategies import Strategies, stock_uri, take_own_options


class Storage(RedisStorage, TimestampedSlidingWindow):
    """`sw+redis://`, with the stock storage's options."""

    STORAGE_SCHEME = ["sw+redis", "sw+rediss", "sw+redis+unix"]

    storage: Any

    def __init__(self, uri: str, **options: Any) -> None:
        own = take_own_options(options)
        super().__init__(stock_uri(uri), **options)
        self._strategies = Strategies(self.storage, Threads(), self.key_prefix, **own)
        # Found at the first request, a wrong setting would look like an outage, which
        # the frameworks can be set to swallow.
        try:
            finish(self._strategies.probe())
        except Unavailable:
            pass  # As with the stock storage, an app may start before its server.
        except RedisError as error:
            raise ConfigurationError(str(error)) from error

    def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return finish(self._strategies.hit(key, limit, expiry, amount, is_counter=False))

    def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return finish(self._strategies.moving_window(key, limit, expiry))

    def acquire_sliding_window_entry(
        self, key: str, limit: int, expiry: int, amount: int = 1
    ) -> bool:
        return finish(self._strategies.hit(key, limit, expiry, amount, is_counter=True))

    def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return finish(self._strategies.sliding_window(key, expiry))

    def clear(self, key: str) -> None:
        """Serves both the fixed window and the moving window."""
        self.storage.delete(self.prefixed_key(key), self._strategies.forget(key, is_counter=False))

    def clear_sliding_window(self, key: str, expiry: int) -> None:
        self.storage.delete(self._strategies.forget(key, is_counter=True))

    def check(self) -> bool:
        """Whether the server is up and has the module."""
        return finish(self._strategies.check())


class SentinelStorage(Storage, RedisSentinelStorage):
    """`sw+redis+sentinel://`"""

    STORAGE_SCHEME = ["sw+redis+sentinel"]


class ClusterStorage(Storage, RedisClusterStorage):
    """`sw+redis+cluster://`"""

    STORAGE_SCHEME = ["sw+redis+cluster"]

    # `limits` copies each method into every subclass, so `Storage` has the one-server `reset`.
    reset = RedisClusterStorage.reset
