"""Lets one test drive both a blocking object and its asyncio form."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from types import ModuleType
from typing import Any

import redis
import redis.asyncio

from servers import HOST
from sliding_window import AsyncLimiter, Limiter

PATIENT = 30
"""A timeout that a loaded machine does not reach."""
BRIEF = 2
"""A timeout for the tests that wait for it."""

_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, daemon=True).start()


def run(work: Awaitable[Any]) -> Any:
    async def finish() -> Any:
        return await work

    return asyncio.run_coroutine_threadsafe(finish(), _loop).result(60)


class Blocking:
    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = getattr(self._target, name)(*args, **kwargs)
            if hasattr(result, "__aenter__"):
                return Blocking(result)
            return run(result) if inspect.isawaitable(result) else result

        return call

    def __enter__(self) -> Any:
        return run(self._target.__aenter__())

    def __exit__(self, *error: object) -> Any:
        return run(self._target.__aexit__(*error))


class Flavour:
    """Makes limiters on blocking or on asyncio clients, and closes the clients."""

    def __init__(self, is_async: bool) -> None:
        self.is_async = is_async
        self.redis: ModuleType = redis.asyncio if is_async else redis
        self._opened: list[tuple[Any, Any]] = []

    def limiter(self, client: Any, **options: Any) -> Limiter:
        options = {"timeout": PATIENT, **options}
        make = AsyncLimiter if self.is_async else Limiter
        self._opened.append((make(client, **options), client))
        limiter = self._opened[-1][0]
        return Blocking(limiter) if self.is_async else limiter

    def at(self, port: int, **options: Any) -> Limiter:
        return self.limiter(self.redis.Redis(host=HOST, port=port), **options)

    def close(self) -> None:
        for pair in self._opened:
            for each in pair:
                run(each.aclose()) if self.is_async else each.close()
