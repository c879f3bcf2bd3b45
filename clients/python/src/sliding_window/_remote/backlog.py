"""Give-backs and settlements, which are kept until a server takes them."""

import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from redis import RedisError

from .._errors import Unavailable, log
from .runtime import Command, Runtime

MOST_KEPT = 10_000
KEPT_SECONDS = 600
RETRY_SECONDS = 1


class Backlog:
    """A command's `subject` is the charges that it sets, so a later one replaces an earlier."""

    def __init__(
        self,
        runtime: Runtime,
        send: Callable[[Command], Awaitable[Any]],
        find: Callable[[Any], str],
    ) -> None:
        self._runtime = runtime
        self._send = send
        self._find = find
        self._is_running = False
        self.kept: OrderedDict[Hashable, tuple[float, Command]] = OrderedDict()
        self.dropped = 0

    def keep(self, subject: Hashable, command: Command) -> None:
        self.kept[subject] = time.monotonic() + KEPT_SECONDS, command
        if len(self.kept) > MOST_KEPT:
            self.kept.popitem(last=False)
            self.drop(f"more than {MOST_KEPT:,} were waiting")
        if not self._is_running:
            self.restart()

    def restart(self) -> None:
        self._is_running = bool(self.kept)
        if self._is_running:
            self._runtime.spawn(self._run())

    def drop(self, reason: object) -> None:
        self.dropped += 1
        # A long outage drops thousands.
        if self.dropped <= 10 or self.dropped % 1000 == 0:
            log.error("a give-back or settlement is lost, %d so far: %s", self.dropped, reason)

    async def flush(self) -> None:
        failing = set()
        for subject, entry in self.kept.copy().items():
            deadline, command = entry
            address = self._find(command.words[1])
            if time.monotonic() > deadline:
                self.drop(f"no server took it in {KEPT_SECONDS} s")
            elif address in failing or self.kept.get(subject) is not entry:
                continue
            else:
                try:
                    await self._send(Command(command.words))
                except Unavailable:
                    failing.add(address)
                    continue
                except RedisError as error:
                    self.drop(error)
            if self.kept.get(subject) is entry:
                self.kept.pop(subject, None)

    async def _run(self) -> None:
        await self._runtime.sleep(RETRY_SECONDS)
        await self.flush()
        # In this order, a command that another thread keeps meanwhile is seen by one of the two.
        self._is_running = False
        self.restart()
