"""Takes each command to its server, follows failovers, and finds where outages start and end."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from redis.exceptions import AskError, MovedError, RedisError, TimeoutError

from .._errors import Fault, Refused, Unavailable, fault_of, raise_explained
from .._rule import Word, new_id
from .backlog import KEPT_SECONDS, RETRY_SECONDS, Backlog
from .outages import Case, Health, Outages
from .resp import pack
from .runtime import Command, Link, Lost, Runtime
from .topology import topology_of

_MOST_TRIES = 6
_REFUSALS_END_SECONDS = 5
_ASKING = b"*1\r\n$6\r\nASKING\r\n"


class Router:
    def __init__(self, client: Any, runtime: Runtime, timeout: float) -> None:
        self.runtime = runtime
        self.topology = topology_of(client)
        self.outages = Outages(runtime)
        self.backlog = Backlog(runtime, self._route, self.topology.find)
        self.calls_failed = 0
        self._encode = client.get_encoder().encode
        self._timeout = timeout
        self._owner: object = None
        self._links: dict[str, Link] = {}
        self._asking_guides = runtime.lock()
        self._guides_asked = -math.inf
        self._guides_error: RedisError | None = None
        self._stale_from = math.inf

    async def send(self, command: Command, address: str | None = None) -> Any:
        try:
            return await self._route(command, address)
        except Unavailable:
            self.calls_failed += 1
            raise

    async def ask_primaries(self, words: Sequence[Word]) -> list[Any]:
        self._adopt()
        await self._locate("")
        command = Command(words, writes=False)
        return [await self.send(command, address) for address in self.topology.primaries()]

    def health(self) -> Health:
        outages, backlog = self.outages, self.backlog
        current = [case.outage for case in list(outages.cases.values())]
        counts = outages.started, self.calls_failed, len(backlog.kept), backlog.dropped
        return Health(current, *counts)

    async def close(self) -> None:
        self._adopt()
        # What is kept gets a last try, even at a server that was out a moment ago.
        self.outages.cases.clear()
        await self.backlog.flush()
        self.outages.cases.clear()
        for link in list(self._links.values()):
            link.close()

    def _adopt(self) -> None:
        """Starts afresh after a fork, or on another event loop."""
        if (owner := self.runtime.owner()) != self._owner:
            self._links = {}
            self._asking_guides = self.runtime.lock()
            self._owner = owner
            self.outages.cases.clear()
            self.backlog.restart()

    async def _route(self, command: Command, only: str | None = None) -> Any:
        self._adopt()
        key, topology = command.words[1], self.topology
        payload = pack(command.words, self._encode)
        payloads: tuple[bytes, ...] = (payload,)
        address = only or topology.find(key)
        if address is topology.unknown:
            address = await self._locate(key)
        elif time.monotonic() > self._stale_from:
            self._stale_from = math.inf
            self.runtime.spawn(self._try_guides())
        errors: list[RedisError] = []
        try:
            for _ in range(_MOST_TRIES):
                if self.outages.cases:
                    self.outages.check(address, command.writes)
                try:
                    return await self._link(address).send(command, payloads)
                except AskError as redirection:
                    address = topology.redirect(address, redirection)
                    is_moved = isinstance(redirection, MovedError)
                    payloads = (payload,) if is_moved else (_ASKING, payload)
                except RedisError as error:
                    is_new = type(error) not in map(type, errors)
                    errors.append(error)
                    again = is_new and await self._next_try(command, address, error)
                    if not again or (only and again != only):
                        self._fail(address, key, error)
                    address, payloads = again, (payload,)
            self._fail(address, key, Refused("the cluster's nodes disagree about a slot"))
        except BaseException:
            if command.late is None and (lost := [e for e in errors if isinstance(e, Lost)]):
                command.arrive_late(lost[0])
            raise

    async def _next_try(self, command: Command, address: str, error: RedisError) -> str | None:
        """Where a command that failed is worth sending again."""
        if isinstance(error, Lost):
            return address if command.can_resend else None
        fault = fault_of(error)
        if isinstance(error, TimeoutError) or fault not in (Fault.DOWN, Fault.READ_ONLY):
            return None
        await self._try_guides()
        found = self.topology.find(command.words[1])
        if fault is Fault.READ_ONLY:
            # The same address may lead to the new primary by now.
            self._link(address).close()
        return found if found != address or fault is Fault.READ_ONLY else None

    def _fail(self, address: str, key: Any, error: RedisError) -> NoReturn:
        fault = fault_of(error)
        if fault is None:
            raise_explained(error)
        if case := self.outages.record(address, fault, error):
            self.runtime.spawn(self._watch(address, key, case))
        raise Unavailable.at(address, error) from error

    def _link(self, address: str) -> Link:
        return self._links.get(address) or self._links.setdefault(
            address, self.runtime.link(self.topology.dial(address), self._timeout)
        )

    async def _ask(self, address: str, *words: Word) -> Any:
        return await self._link(address).send(Command(words), [pack(words, self._encode)])

    async def _locate(self, key: Any) -> str:
        unknown = self.topology.unknown
        self.outages.check(unknown, writes=False)
        try:
            await self._ask_guides()
        except RedisError as error:
            self._fail(unknown, key, error)
        return self.topology.find(key)

    async def _try_guides(self) -> None:
        with suppress(RedisError):
            await self._ask_guides()

    async def _ask_guides(self) -> None:
        """Asks where the keys are. Callers that come meanwhile share the answer."""
        wanted = time.monotonic()
        async with self._asking_guides:
            if self._guides_asked < wanted:
                try:
                    self._guides_error = await self._first_answer()
                    self._guides_asked = time.monotonic()
                finally:
                    self._stale_from = time.monotonic() + self.topology.fresh_seconds
            if self._guides_error:
                raise self._guides_error.with_traceback(None)

    async def _first_answer(self) -> RedisError | None:
        """If no guide answers, returns an error: one that shows a wrong setting, if any does."""
        topology, errors = self.topology, []
        for guide in sorted(topology.guides, key=self.outages.cases.__contains__):
            try:
                topology.learn(guide, await self._ask(guide, *topology.question))
                return None
            except RedisError as error:
                errors.append(error)
                topology.guides = sorted(topology.guides, key=guide.__eq__)
        return min(errors, key=lambda error: fault_of(error) is not None, default=None)

    async def _watch(self, address: str, key: Any, case: Case) -> None:
        """Tries a server once a second, until its outage is over or no call has asked for long."""
        while True:
            await self.runtime.sleep(RETRY_SECONDS)
            if self.outages.cases.get(address) is not case:
                return
            quiet = time.monotonic() - case.last_call
            if case.fault is Fault.REFUSING:
                is_over = quiet > _REFUSALS_END_SECONDS
            else:
                is_over = quiet > KEPT_SECONDS or await self._is_back(address, key, case)
            if is_over and self.outages.cases.get(address) is case:
                return self.outages.end(address)

    async def _is_back(self, address: str, key: Any, case: Case) -> bool:
        try:
            if address is self.topology.unknown:
                await self._ask_guides()
                return True
            await self._try_guides()
            if self.topology.find(key) != address:
                self._link(address).close()
                self._links.pop(address, None)
                return True
            # This changes nothing, but unlike a read it fails on a replica and waits in a pause.
            await self._ask(address, "SW.SETTLE", key, new_id(), 0)
        except RedisError as error:
            fault = fault_of(error)
            if fault is Fault.READ_ONLY:
                self._link(address).close()
            if fault in (Fault.DOWN, Fault.READ_ONLY):
                case.fault = fault
                return False
        return True
