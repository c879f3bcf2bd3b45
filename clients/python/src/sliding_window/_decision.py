"""The server's answers, and the response headers that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from ._rule import Key, Part

Source: TypeAlias = Literal["redis", "local", "assumed"]

_LARGEST_HEADER_INTEGER = 10**15 - 1  # RFC 9651, section 3.3.1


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
    previous: int = 0
    """The total of the period before, for a fixed or weighted rule."""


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
    rule: str
    algorithm: str
    override_ms: int


@dataclass(slots=True)
class Decision:
    """The answer to a call. It is false when the call was denied."""

    allowed: bool
    limits: list[Status]
    source: Source = "redis"
    """Where it was made: on the server, by this process's own count, or by no count at all."""
    _parts: Sequence[Part] = field(default=(), repr=False, compare=False)
    _at_ms: int | None = field(default=None, repr=False, compare=False)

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

    @property
    def http_status(self) -> int:
        """200, 429 for a denial, or 503 for one that only an outage caused."""
        if self.allowed:
            return 200
        return 503 if self.source == "assumed" and self.wait_ms is not None else 429

    def headers(self) -> dict[str, str]:
        """The IETF `RateLimit` fields and, after a denial whose wait is known, `Retry-After`."""
        policies, states, waits, labels = [], [], [], set()
        for position, (status, part) in enumerate(zip(self.limits, self._parts, strict=True), 1):
            if status.shadow:
                continue
            label = f"{status.policy}-{position}" if status.policy in labels else status.policy
            labels.add(label)
            label = label.replace("\\", "\\\\").replace('"', '\\"')
            windows = part.rule.windows
            is_several = len(windows) > 1
            tightest = {status.window_ms: status.limit}
            for window, limit in ({**windows, **tightest} if is_several else tightest).items():
                name = _item_name(label, window, is_several)
                policies.append(f"{name};q={_capped(limit)};w={_seconds(window)}")
            if not self.allowed and status.wait_ms == 0:
                continue
            name = _item_name(label, status.window_ms, is_several)
            is_known = status.wait_ms is not None and not part.is_lease
            wait = _seconds(status.wait_ms or status.next_ms) if is_known else None
            states.append(f"{name};r={_capped(status.remaining)}{f';t={wait}' if is_known else ''}")
            waits.append(wait)
        headers = {}
        if self.source == "redis":
            fields = ("RateLimit-Policy", policies), ("RateLimit", states)
            headers = {name: ", ".join(items) for name, items in fields if items}
        if not self.allowed and waits and None not in waits:
            headers["Retry-After"] = str(max(wait or 0 for wait in waits))
        return headers

    def _enforced(self) -> list[Status]:
        return [status for status in self.limits if not status.shadow]


def _item_name(label: str, window_ms: int, is_several: bool) -> str:
    if not is_several:
        return f'"{label}"'
    return f'"{label}-{window_ms}ms"' if window_ms % 1000 else f'"{label}-{window_ms // 1000}s"'


def _capped(number: int) -> int:
    return min(number, _LARGEST_HEADER_INTEGER)


def _seconds(milliseconds: int) -> int:
    """Rounds up, because a client that comes back early is denied again."""
    return -(-milliseconds // 1000)
