"""Which servers are out, and who hears of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import iscoroutine
from typing import NamedTuple, Protocol
from weakref import WeakSet

from .._errors import Fault, Unavailable, log
from .runtime import Runtime


@dataclass(frozen=True)
class Outage:
    """A time in which one server cannot decide. Its times are Unix seconds."""

    server: str
    cause: str
    started: float
    ended: float | None = None


class Health(NamedTuple):
    """The state of a client's servers, with counts since the process started."""

    outages: list[Outage]
    """Those that have not ended."""
    outages_started: int
    calls_failed: int
    """The calls that an outage kept from the server, whatever the policy then decided."""
    pending: int
    """The give-backs and settlements that wait to be sent again."""
    dropped: int
    """Those that were given up."""


class Listener(Protocol):
    notify: Callable[[Outage], object] | None


@dataclass(slots=True)
class Case:
    """An outage that has not ended."""

    outage: Outage
    fault: Fault
    last_call: float


class Outages:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.cases: dict[str, Case] = {}
        self.started = 0
        self.listeners: WeakSet[Listener] = WeakSet()

    def check(self, address: str, writes: bool) -> None:
        """Fails at once a call that the server would fail."""
        case = self.cases.get(address)
        if case and (case.fault is Fault.DOWN or (case.fault is Fault.READ_ONLY and writes)):
            case.last_call = time.monotonic()
            raise Unavailable.at(address, case.outage.cause)

    def record(self, address: str, fault: Fault, error: Exception) -> Case | None:
        """Returns the case if it is new."""
        new = Case(Outage(address, str(error), time.time()), fault, time.monotonic())
        case = self.cases.setdefault(address, new)
        if case is not new:
            case.outage = replace(case.outage, cause=str(error))
            case.fault, case.last_call = fault, new.last_call
            return None
        self.started += 1
        log.error("an outage of %s has started: %s", address, error)
        self._tell(case.outage)
        return case

    def end(self, address: str) -> None:
        if case := self.cases.pop(address, None):
            log.info("the outage of %s has ended", address)
            self._tell(replace(case.outage, ended=time.time()))

    def _tell(self, outage: Outage) -> None:
        callbacks = [each.notify for each in list(self.listeners) if each.notify]
        for index, callback in enumerate(callbacks):
            try:
                if callback not in callbacks[:index] and iscoroutine(work := callback(outage)):
                    self._runtime.spawn(work)
            except Exception:  # noqa: BLE001 - It must not change a decision.
                log.exception("the function given as `notify` failed")
