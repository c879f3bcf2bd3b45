"""The server's answers, and the response headers that they make."""

from dataclasses import dataclass
from typing import NamedTuple

from ._rule import Key

_LARGEST_HEADER_INTEGER = 10**15 - 1  # RFC 9651, section 3.3.1


def _seconds(milliseconds: int) -> int:
    """Rounds up, because a client that comes back early is denied again."""
    return -(-milliseconds // 1000)


class Status(NamedTuple):
    """One limit, right after the call. With several windows, it describes the tightest."""

    key: Key
    policy: str
    shadow: bool
    receipt: Key | None
    """Names the charge for `settle`. None if nothing was charged."""
    limit: int
    window_ms: int
    remaining: int
    used: int
    wait_ms: int | None
    """Until the cost may go ahead. None if it never may."""
    next_ms: int
    reset_ms: int
    banned_ms: int
    over: bool
    repeat: bool


class Window(NamedTuple):
    """One window of a rule, as `info` reports it."""

    limit: int
    window_ms: int
    used: int
    remaining: int
    wait_ms: int | None
    next_ms: int
    reset_ms: int
    banned_ms: int
    store: str


@dataclass(slots=True)
class Decision:
    """The answer to a call. It is false when the call was denied."""

    allowed: bool
    limits: list[Status]

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def wait_ms(self) -> int | None:
        """Until the call may go ahead. None if it never may."""
        longest = 0
        for status in self._enforced():
            if status.wait_ms is None:
                return None
            longest = max(longest, status.wait_ms)
        return longest

    @property
    def remaining(self) -> int:
        """The least that an enforced limit has left, or a shadow limit if all are shadows."""
        return min(status.remaining for status in self._enforced() or self.limits)

    @property
    def receipt(self) -> Key | None:
        """The first limit's receipt."""
        return self.limits[0].receipt

    def headers(self) -> dict[str, str]:
        """The IETF `RateLimit` fields and, after a denial that waiting can cure, `Retry-After`."""
        policies, states = [], []
        for status in self._enforced():
            name = status.policy.replace("\\", "\\\\").replace('"', '\\"')
            quota = min(status.limit, _LARGEST_HEADER_INTEGER)
            remaining = min(status.remaining, quota)
            refill = _seconds(status.wait_ms or status.next_ms)
            policies.append(f'"{name}";q={quota};w={_seconds(status.window_ms)}')
            states.append(f'"{name}";r={remaining};t={refill}')
        if not policies:
            return {}
        headers = {"RateLimit-Policy": ", ".join(policies), "RateLimit": ", ".join(states)}
        if not self.allowed and (wait_ms := self.wait_ms) is not None:
            headers["Retry-After"] = str(_seconds(wait_ms))
        return headers

    def _enforced(self) -> list[Status]:
        return [status for status in self.limits if not status.shadow]
