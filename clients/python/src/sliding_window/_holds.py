"""A hold as its owner sees it: a block, or a streamed response."""

import weakref
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from typing import Any, Generic, SupportsFloat, TypeVar

from ._decision import Decision
from ._holding import Holding, whole_units
from ._remote.on_asyncio import Asyncio
from ._remote.on_threads import finish
from ._rule import Key

T = TypeVar("T")


class Lease:
    """A place among the holders of a key, which is renewed until its hold ends."""

    # A misspelt `used` must raise, not leave the estimate standing.
    __slots__ = ("__weakref__", "_holding")

    def __init__(self, holding: Holding) -> None:
        self._holding = holding
        # A hold that its owner has dropped would otherwise renew its leases for ever.
        weakref.finalize(self, holding.abandon).atexit = False

    @property
    def decision(self) -> Decision:
        return self._holding.decision

    @property
    def held(self) -> bool:
        """False while a lease has lapsed, so that another worker may have its place."""
        return self._holding.is_held


class Usage(Lease):
    """Admitted estimates. Report what the work really cost, as often as you like."""

    __slots__ = ("_estimates", "_used")

    def __init__(self, holding: Holding, estimates: int | None = None) -> None:
        super().__init__(holding)
        places = [i for i, part in enumerate(holding.decision._parts) if not part.rule.lease]
        if estimates is not None:
            self._estimates = [index for index in places if index < estimates]
        else:
            self._estimates = places if len(places) == 1 else []
        self._used: Any = None

    @property
    def used(self) -> Any:
        """One number for every estimate, or None for no report."""
        return self._used

    @used.setter
    def used(self, amount: SupportsFloat | None) -> None:
        if not self._estimates:
            raise ValueError("this hold has no single estimate: name each limit, with `report`")
        self._record(dict.fromkeys(self._estimates, amount))
        self._used = amount

    def report(
        self, amounts: Mapping[Any, SupportsFloat] | None = None, /, **named: SupportsFloat
    ) -> None:
        """Gives limits their own numbers. A limit goes by its name in the headers, or its key."""
        parts = self.decision._parts
        reports: dict[int, SupportsFloat | None] = {}
        name: Key
        for name, amount in {**(amounts or {}), **named}.items():
            found = [
                index
                for index, part in enumerate(parts)
                if name in (part.label, part.limit.key) and not part.rule.lease
            ]
            if not found:
                labels = [part.label for part in parts if not part.rule.lease]
                raise ValueError(f"this hold has no estimate named {name!r}: it has {labels}")
            reports.update(dict.fromkeys(found, amount))
        self._record(reports)

    def _record(self, amounts: Mapping[int, SupportsFloat | None]) -> None:
        units = {**self._holding.reports, **amounts}
        self._holding.reports = {i: whole_units(n) for i, n in units.items() if n is not None}
        self._holding.settle_again()


class Hold(Usage):
    """Ends with its `with` block, its `stream` or `end`, or else when it is garbage."""

    __slots__ = ()

    def end(self) -> None:
        """Settles and releases. It does not raise, and is safe to repeat."""
        finish(self._holding.end())

    def stream(self, chunks: Iterable[T]) -> Iterator[T]:
        """Gives the same chunks, and ends the hold when they end, fail or are closed."""
        return _Stream(self, chunks)

    def __enter__(self) -> "Hold":
        return self

    def __exit__(self, *_: object) -> None:
        self.end()


class AsyncHold(Usage):
    """`Hold`, on asyncio."""

    __slots__ = ()

    async def end(self) -> None:
        await Asyncio.complete(self._holding.end())

    def stream(self, chunks: AsyncIterable[T]) -> AsyncIterator[T]:
        return AsyncStream(self, chunks)

    async def __aenter__(self) -> "AsyncHold":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.end()


class Taking:
    """A hold that is yet to be taken, with `await` or `async with`."""

    def __init__(self, take: Callable[[], Awaitable[AsyncHold]]) -> None:
        self._take = take

    def __await__(self) -> Generator[Any, None, AsyncHold]:
        return self._take().__await__()

    async def __aenter__(self) -> AsyncHold:
        self._hold = await self._take()
        return self._hold

    async def __aexit__(self, *_: object) -> None:
        await self._hold.end()


# The streams are not generators, whose `finally` does not run if they are closed unstarted.
class _Stream(Generic[T]):
    def __init__(self, hold: Hold, chunks: Iterable[T]) -> None:
        self._hold = hold
        self._source = chunks
        self._chunks = iter(chunks)

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self) -> T:
        try:
            return next(self._chunks)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        # The source goes first, since it may report its usage as it closes.
        with self._hold:
            if close := getattr(self._source, "close", None):
                close()


class AsyncStream(Generic[T]):
    def __init__(self, hold: AsyncHold, chunks: AsyncIterable[T]) -> None:
        self._hold = hold
        self._chunks = aiter(chunks)

    def __aiter__(self) -> AsyncIterator[T]:
        return self

    async def __anext__(self) -> T:
        try:
            return await anext(self._chunks)
        except BaseException:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        await _close(self._hold, self._chunks)

    def close(self) -> None:
        """Django calls this, from a thread, when it is done with a response."""
        if not self._hold._holding.has_ended:
            self._hold._holding.start(_close(self._hold, self._chunks))

    __del__ = close


async def _close(hold: AsyncHold, chunks: object) -> None:
    async with hold:
        if aclose := getattr(chunks, "aclose", None):
            await aclose()
