"""The blocking storages."""

from typing import Any

from limits.errors import ConfigurationError
from limits.storage import RedisClusterStorage, RedisSentinelStorage, RedisStorage

from .._errors import CLIENT_ERRORS, ModuleMissing, raise_translated
from .._rule import Word
from ._commands import Commands, moving_window, sliding_window, stock_uri


class Storage(RedisStorage):
    """`sw+redis://`, with the stock storage's options."""

    STORAGE_SCHEME = ["sw+redis", "sw+rediss", "sw+redis+unix"]

    storage: Any

    def __init__(self, uri: str, **options: Any) -> None:
        super().__init__(stock_uri(uri), **options)
        self._commands = Commands(self.key_prefix, self.storage)
        # Found at the first request, a missing module would look like an outage, which
        # the frameworks can be set to swallow.
        try:
            self._send(self._commands.probe())
        except ModuleMissing as error:
            raise ConfigurationError(str(error)) from error
        except CLIENT_ERRORS:
            pass  # As with the stock storage, an app may start before its server.

    def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return bool(self._send(self._commands.charge_log(key, limit, expiry, amount)))

    def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return moving_window(self._send(self._commands.read_log(key, limit, expiry)), expiry)

    def acquire_sliding_window_entry(
        self, key: str, limit: int, expiry: int, amount: int = 1
    ) -> bool:
        return bool(self._send(self._commands.charge_counter(key, limit, expiry, amount)))

    def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return sliding_window(self._send(self._commands.read_counter(key, expiry)), expiry)

    def clear(self, key: str) -> None:
        """Serves both the fixed window and the moving window."""
        self.storage.delete(self.prefixed_key(key), self._commands.log_prefix + key)

    def clear_sliding_window(self, key: str, expiry: int) -> None:
        self.storage.delete(self._commands.counter_prefix + key)

    def check(self) -> bool:
        """Whether the server is up and has the module."""
        try:
            self._send(self._commands.probe())
        except CLIENT_ERRORS:
            return False
        return True

    def _send(self, words: tuple[Word, ...]) -> Any:
        try:
            return self.storage.execute_command(*words)
        except CLIENT_ERRORS as error:
            raise_translated(error)


class SentinelStorage(Storage, RedisSentinelStorage):
    """`sw+redis+sentinel://`"""

    STORAGE_SCHEME = ["sw+redis+sentinel"]


class ClusterStorage(Storage, RedisClusterStorage):
    """`sw+redis+cluster://`"""

    STORAGE_SCHEME = ["sw+redis+cluster"]

    # `limits` copies each method into every subclass, so `Storage` has the one-server `reset`.
    reset = RedisClusterStorage.reset
