"""The package's errors, and which of redis-py's are outages."""

import logging
import re
import ssl
from enum import Enum, auto
from typing import NoReturn

from redis import exceptions

from ._decision import Decision

log = logging.getLogger("sliding_window")

_UNKNOWN_COMMAND = re.compile(r"unknown command .SWC?\.")
_BAD_CERTIFICATE = re.compile("CERTIFICATE|UNKNOWN_CA")


class Denied(Exception):
    """A hold did not get the room that it needed, so its work must not run."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        wait_ms = self.decision.wait_ms
        return "the cost never fits the limit" if wait_ms is None else f"retry in {wait_ms} ms"


class ModuleMissing(exceptions.ResponseError):
    """The server does not have the module's commands."""


class Unavailable(exceptions.ConnectionError):
    """The server cannot be reached, or takes no charges for now."""

    @classmethod
    def at(cls, server: str, cause: object) -> "Unavailable":
        return cls(f"the limiter cannot use {server}: {cause}")


class Refused(exceptions.RedisError):
    """One call cannot be made, though the next may be."""


class Fault(Enum):
    DOWN = auto()
    READ_ONLY = auto()
    REFUSING = auto()
    """The server answers, so each call still asks it."""


def fault_of(error: exceptions.RedisError) -> Fault | None:
    """None for a wrong setting or a bad call, which must not lift a limit."""
    text = str(error)
    if isinstance(error, exceptions.ReadOnlyError):
        return Fault.READ_ONLY
    if isinstance(error, Refused | exceptions.OutOfMemoryError | exceptions.TryAgainError):
        return Fault.REFUSING
    if text.startswith(("MISCONF ", "NOREPLICAS ", "Hash slot not served")):
        return Fault.REFUSING
    # redis-py files a refused login or certificate under `ConnectionError`.
    if isinstance(error, exceptions.AuthenticationError) or _is_bad_certificate(error):
        return None
    down = exceptions.ConnectionError | exceptions.TimeoutError | exceptions.ClusterDownError
    is_down = isinstance(error, down) or text.startswith(("BUSY ", "max number of clients"))
    return Fault.DOWN if is_down else None


def _is_bad_certificate(error: Exception) -> bool:
    cause = error.__cause__ or error.__context__
    return isinstance(cause, ssl.SSLError) and bool(_BAD_CERTIFICATE.search(str(cause)))


def raise_explained(error: exceptions.RedisError) -> NoReturn:
    if _UNKNOWN_COMMAND.match(str(error)):
        raise ModuleMissing(
            "the server does not have the sliding-window module, or has an older version than "
            "this package: to install it, see docs/installing.md in the sliding-window project"
        ) from error
    raise error
