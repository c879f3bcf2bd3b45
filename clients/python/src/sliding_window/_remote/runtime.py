"""What differs between threads and asyncio."""

from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from redis import exceptions

from .._rule import Word

LATE_REPLY_SECONDS = 60
"""How long a connection that timed out stays open, to learn what became of its calls."""

Work = Coroutine[Any, Any, None]
Dial = Callable[[float], Any]
"""Makes a redis-py connection, not yet connected, with a timeout in seconds."""


class Lost(exceptions.ConnectionError):
    """The connection closed between a command and its reply."""


def no_reply(seconds: float) -> exceptions.TimeoutError:
    return exceptions.TimeoutError(f"no reply in {seconds:g} s")


@dataclass(slots=True)
class Command:
    words: Sequence[Word]
    """The second is the key."""
    writes: bool = True
    can_resend: bool = True
    late: Future[Any] | None = None
    """Is set if the caller has left a command that may run. It gets the reply, or an exception
    as its result, when nothing that is sent next can overtake the command."""

    def leave(self) -> Future[Any]:
        if self.late is None:
            self.late = Future()
        return self.late

    def arrive_late(self, reply: Any) -> None:
        if not (late := self.leave()).done():
            late.set_result(reply)


class Link(Protocol):
    """The connections to one server."""

    async def send(self, command: Command, payloads: Sequence[bytes]) -> Any:
        """Sends the payloads on one connection, and returns or raises the last one's reply."""

    def close(self) -> None:
        """Closes each connection once it has its replies. The next command opens a new one."""


class Alarm(Protocol):
    def set(self) -> None: ...

    async def is_set_within(self, seconds: float) -> bool: ...


class Runtime(Protocol):
    is_async: bool

    def owner(self) -> object:
        """The process or event loop, outside which connections and background work are void."""

    def link(self, dial: Dial, timeout: float) -> Link: ...

    def lock(self) -> AbstractAsyncContextManager[Any]: ...

    def alarm(self) -> Alarm: ...

    def spawn(self, work: Work) -> object:
        """Runs work in the background."""

    def starter(self) -> Callable[[Work], object]:
        """Makes a `spawn` that any thread may call, even as the program ends."""

    async def complete(self, work: Work) -> None:
        """Waits for work that goes on if the caller is cancelled."""

    async def sleep(self, seconds: float) -> None: ...
