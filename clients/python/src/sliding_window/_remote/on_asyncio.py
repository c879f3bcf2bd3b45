"""The asyncio runtime. Tasks share one connection to each server, and their calls share writes."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .._errors import Refused
from .resp import Parser
from .runtime import LATE_REPLY_SECONDS, Command, Dial, Lost, Work, no_reply

_MOST_SENT = 1000
_MOST_WAITING = 100_000
# A timeout is counted in ticks of the loop, so the time for which the loop is blocked is left out.
_TICKS = 10
# A connection that is too slow for its first callers can still serve the next.
_CONNECT_SECONDS = 5

_Entry = tuple[bytes, "asyncio.Future[Any]", Command]


class _Wire(asyncio.Protocol):
    """One connection. redis-py opens it and logs in, and its transport is then used directly."""

    def __init__(self, connection: Any, timeout: float) -> None:
        self.loop = asyncio.get_running_loop()
        self.is_closing = False
        self._timeout = timeout
        self._parser = Parser()
        self._writer: Any = None
        self._waiting: deque[_Entry] = deque()
        self._sent: deque[_Entry] = deque()
        self._will_flush = False
        self._is_ticking = False
        self._quiet_ticks = 0.0
        self._connecting = Asyncio.spawn(self._connect(connection))

    def submit(self, payload: bytes, command: Command) -> "asyncio.Future[Any]":
        """An exception is the future's result too, since its caller may have left."""
        if len(self._waiting) >= _MOST_WAITING:
            raise Refused(f"{_MOST_WAITING:,} calls are already waiting for it")
        future = self.loop.create_future()
        is_idle = not (self._sent or self._waiting)
        self._waiting.append((payload, future, command))
        if is_idle:
            self._quiet_ticks = 0
            self._flush()
            if not self._is_ticking:
                self._tick_later()
        elif not self._will_flush:
            self._will_flush = True
            self.loop.call_soon(self._flush)
        return future

    def close(self) -> None:
        self.is_closing = True
        if not (self._sent or self._waiting):
            self._abort()

    def data_received(self, data: bytes) -> None:
        self._quiet_ticks = 0
        for reply in self._parser.feed(data):
            if self._sent:
                _answer(self._sent.popleft(), reply)
        self._flush()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_closing = True
        lost = Lost(str(error or "the server closed the connection"))
        while self._sent:
            _answer(self._sent.popleft(), lost)
        self._fail_waiting(lost)

    async def _connect(self, connection: Any) -> None:
        try:
            await connection.connect()
        except Exception as error:  # noqa: BLE001 - The callers raise it.
            self._fail_waiting(error)
        else:
            self._writer, connection._writer = connection._writer, None
            self._writer.transport.set_protocol(self)
            self._quiet_ticks = 0
            self._flush()
        finally:
            self.is_closing |= self._writer is None

    def _flush(self) -> None:
        self._will_flush = False
        payloads = []
        while self._writer and self._waiting and len(self._sent) < _MOST_SENT:
            entry = self._waiting.popleft()
            if not entry[1].done():
                self._sent.append(entry)
                payloads.append(entry[0])
        if payloads and not self._writer.transport.is_closing():
            self._writer.transport.write(b"".join(payloads))
        if self.is_closing:
            self.close()

    def _tick_later(self) -> None:
        self._is_ticking = True
        tick = self._timeout / _TICKS
        self.loop.call_later(tick, self._tick, self.loop.time() + 2 * tick)

    def _tick(self, late_from: float) -> None:
        self._is_ticking = False
        if not (self._sent or self._waiting):
            return
        # A reply needs one turn of a busy loop, but logging in needs dozens.
        is_held_up = self._writer is None and self.loop.time() > late_from
        self._quiet_ticks += 0.2 if is_held_up else 1
        if self._quiet_ticks <= _TICKS:
            self._tick_later()
            return
        error = no_reply(self._timeout)
        self._fail_waiting(error)
        for _, future, command in self._sent:
            if not future.done():
                command.leave()
                future.set_result(error)
        if self._sent:
            self.is_closing = True
            self.loop.call_later(LATE_REPLY_SECONDS, self._abort)

    def _fail_waiting(self, error: Exception) -> None:
        while self._waiting:
            if not (future := self._waiting.popleft()[1]).done():
                future.set_result(error)

    def _abort(self) -> None:
        self._connecting.cancel()
        if self._writer:
            self._writer.transport.abort()


def _answer(entry: _Entry, reply: Any) -> None:
    _, future, command = entry
    if future.done():
        command.arrive_late(reply)
    else:
        future.set_result(reply)


class _Multiplexer:
    def __init__(self, dial: Dial, timeout: float) -> None:
        self._dial = dial
        self._timeout = timeout
        self._wire: _Wire | None = None

    async def send(self, command: Command, payloads: Sequence[bytes]) -> Any:
        wire = self._wire
        if wire is None or wire.is_closing:
            connection = self._dial(max(_CONNECT_SECONDS, self._timeout))
            wire = self._wire = _Wire(connection, self._timeout)
        for payload in payloads[:-1]:
            wire.submit(payload, Command(()))
        future = wire.submit(payloads[-1], command)
        try:
            reply = await future
        except asyncio.CancelledError:
            if future.cancelled():
                command.leave()
            elif command.late is None:
                command.arrive_late(future.result())
            raise
        if isinstance(reply, Exception):
            # Many callers can get one error, and each raise would lengthen its traceback.
            raise reply.with_traceback(None)
        return reply

    def close(self) -> None:
        if self._wire is not None:
            self._wire.close()

    def __del__(self) -> None:
        # The loop keeps an open transport alive, unless it has been closed itself.
        if self._wire is not None:
            with suppress(RuntimeError):
                self._wire.loop.call_soon_threadsafe(self._wire.close)


class _Alarm(asyncio.Event):
    async def is_set_within(self, seconds: float) -> bool:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self.wait(), seconds)
        return self.is_set()


_tasks: set["asyncio.Task[None]"] = set()


class Asyncio:
    is_async = True
    owner = staticmethod(asyncio.get_running_loop)
    link = _Multiplexer
    lock = asyncio.Lock
    alarm = _Alarm

    @staticmethod
    def spawn(work: Work) -> "asyncio.Task[None]":
        # The loop holds tasks only weakly.
        task = asyncio.create_task(work)
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
        return task

    @staticmethod
    def starter() -> Callable[[Work], object]:
        loop = asyncio.get_running_loop()

        def start(work: Work) -> None:
            try:
                loop.call_soon_threadsafe(Asyncio.spawn, work)
            except RuntimeError:  # The loop has closed.
                work.close()

        return start

    @staticmethod
    async def complete(work: Work) -> None:
        await asyncio.shield(Asyncio.spawn(work))

    @staticmethod
    async def sleep(seconds: float) -> None:
        await asyncio.sleep(seconds)
