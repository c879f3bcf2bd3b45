"""The blocking runtime. Its coroutines block instead of suspending, so they need no event loop."""

import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from redis import exceptions

from .resp import Parser
from .runtime import LATE_REPLY_SECONDS, Command, Dial, Lost, Work, no_reply

T = TypeVar("T")

_MOST_CONNECTIONS = 50


def finish(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    work.close()
    raise TypeError("a blocking limiter cannot wait for an async function")


class _Wire:
    """One connection. redis-py opens it and logs in, and its socket is then used directly."""

    def __init__(self, connection: Any) -> None:
        connection.connect()
        self._connection = connection
        self._socket = connection._sock
        self._parser = Parser()
        self._owed = 0

    def is_open(self) -> bool:
        with suppress(exceptions.ConnectionError):
            return not self._connection.can_read()
        return False

    def exchange(self, payloads: Sequence[bytes], timeout: float) -> Any:
        self._owed = len(payloads)
        self._socket.sendall(b"".join(payloads))
        try:
            return self._read()
        except TimeoutError:
            # If it was this process that paused, the reply is about to be seen.
            self._socket.settimeout(timeout / 10)
            reply = self._read()
            self._socket.settimeout(timeout)
            return reply

    async def drain(self, command: Command) -> None:
        try:
            self._socket.settimeout(LATE_REPLY_SECONDS)
            reply = self._read()
        except (OSError, exceptions.RedisError) as error:
            reply = error
        self.close()
        command.arrive_late(reply)

    def close(self) -> None:
        self._connection.disconnect()

    def _read(self) -> Any:
        while data := self._socket.recv(16384):
            replies = self._parser.feed(data)
            self._owed -= len(replies)
            if self._owed <= 0:
                return replies[-1]
        raise ConnectionResetError("the server closed the connection")


class _Pool:
    def __init__(self, dial: Dial, timeout: float) -> None:
        self._dial = dial
        self._timeout = timeout
        self._idle: list[_Wire] = []
        # As a semaphore, but several times as quick.
        self._turns: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(_MOST_CONNECTIONS):
            self._turns.put(None)
        self._timeouts = 0

    async def send(self, command: Command, payloads: Sequence[bytes]) -> Any:
        timeouts = self._timeouts
        self._turns.get()
        try:
            # Were each to sit out its own timeout, the queue would grow for the whole outage.
            if timeouts != self._timeouts:
                raise no_reply(self._timeout)
            reply = self._exchange(command, payloads)
        except exceptions.TimeoutError:
            self._timeouts = timeouts + 1
            raise
        finally:
            self._turns.put(None)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        idle, self._idle = self._idle, []
        with suppress(IndexError):
            while True:
                idle.pop().close()

    def _exchange(self, command: Command, payloads: Sequence[bytes]) -> Any:
        idle = self._idle
        wire = self._take(idle, command)
        try:
            reply = wire.exchange(payloads, self._timeout)
        except BaseException as error:
            # Whatever cut off this connection has probably cut off the idle ones.
            self.close()
            if isinstance(error, OSError) and not isinstance(error, TimeoutError):
                wire.close()
                raise Lost(str(error)) from error
            command.leave()
            Threads.spawn(wire.drain(command))
            if isinstance(error, TimeoutError):
                raise no_reply(self._timeout) from error
            raise
        if idle is self._idle:
            idle.append(wire)
        else:
            wire.close()
        return reply

    def _take(self, idle: list[_Wire], command: Command) -> _Wire:
        while True:
            try:
                wire = idle.pop()
            except IndexError:
                break
            # A command that can be resent saves the system calls, and finds out by trying.
            if command.can_resend or wire.is_open():
                return wire
            wire.close()
        return _Wire(self._dial(self._timeout))


class _Lock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


class _Alarm(threading.Event):
    async def is_set_within(self, seconds: float) -> bool:
        return self.wait(seconds)


class Threads:
    is_async = False
    owner = staticmethod(os.getpid)
    link = _Pool
    lock = _Lock
    alarm = _Alarm

    @staticmethod
    def spawn(work: Work) -> None:
        thread = threading.Thread(target=finish, args=(work,), name="sliding-window", daemon=True)
        # A thread that is started while Python exits never runs, and `start` would wait for it.
        work.close() if sys.is_finalizing() else thread.start()

    @staticmethod
    def starter() -> Callable[[Work], object]:
        return Threads.spawn

    @staticmethod
    async def complete(work: Work) -> None:
        await work

    @staticmethod
    async def sleep(seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251
