"""The package's errors, and which of redis-py's they stand for."""

import re
from typing import NoReturn

from redis import exceptions

from ._decision import Decision

CLIENT_ERRORS = (exceptions.RedisError, exceptions.RedisClusterException)

# The first is a server's wording, and the second a cluster client's.
_UNKNOWN_COMMAND = re.compile(r"unknown command .SWC?\.|SWC?\.\w+ command doesn't exist")
_REFUSING_WRITES = ("BUSY ", "MISCONF ", "NOREPLICAS ")
_OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    exceptions.TryAgainError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
)
# redis-py files these under `ConnectionError`, but the server is up: they must not lift a limit.
_NOT_OUTAGES = (exceptions.AuthenticationError, exceptions.MaxConnectionsError)


class Denied(Exception):
    """A block that needed room did not get it, and was not run."""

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


def raise_translated(error: Exception) -> NoReturn:
    if _UNKNOWN_COMMAND.match(str(error)):
        raise ModuleMissing(
            "the server does not have the sliding-window module, version 0.2 or later: "
            "to install it, see docs/installing.md in the sliding-window project"
        ) from error
    outage = isinstance(error, _OUTAGES) or str(error).startswith(_REFUSING_WRITES)
    # A cluster client that cannot start gives the reason as the cause.
    if outage and not any(isinstance(link, _NOT_OUTAGES) for link in (error, error.__cause__)):
        raise Unavailable(f"the limiter's server is unavailable: {error}") from error
    raise error
