"""Durations, and the windows of a rule, for what the client works out without the server."""

import math
import re
from datetime import timedelta
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

Duration: TypeAlias = str | float | timedelta
"""Text such as `"1h30m"`, a number of seconds, or a `timedelta`."""

_DAY = 86_400_000
_UNITS = {
    name: length
    for names, length in (
        ("ms", 1),
        ("s sec secs second seconds", 1000),
        ("m min mins minute minutes", 60_000),
        ("h hour hours", 3_600_000),
        ("d day days", _DAY),
        ("w week weeks", 7 * _DAY),
        ("mo mos month months", 31 * _DAY),
        ("year years", 366 * _DAY),
    )
    for name in names.split()
}
_TERM = re.compile(r"(\d+\.?\d*|\.\d+)\s*([a-zA-Z]+)\s*")
_QUOTA = re.compile(r"\s*(\d+)(?:\.0*)?\s*(?:/|per)\s*(.+)", re.IGNORECASE | re.DOTALL)


def duration_word(duration: Duration) -> str:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, bool) or duration is None:
        raise TypeError(f"a duration is text such as '15m', seconds or a timedelta: {duration}")
    return duration if isinstance(duration, str) else f"{duration:f}s"


@lru_cache(maxsize=256, typed=True)
def milliseconds(duration: Duration) -> int:
    text = duration_word(duration).strip()
    if not text[-1:].isalpha():
        text += "s"
    terms = _TERM.findall(text)
    if _TERM.sub("", text) or any(unit == "M" or unit.lower() not in _UNITS for _, unit in terms):
        raise ValueError(f"a duration is text such as '15m', seconds or a timedelta: {duration!r}")
    total = sum(Fraction(number) * _UNITS[unit.lower()] for number, unit in terms)
    return math.floor(total + Fraction(1, 2))


def windows_of(rule: str) -> dict[int, int]:
    """The limit of each window, by its milliseconds, in the rule's order."""
    windows: dict[int, int] = {}
    for text in re.split("[,;]", rule.strip().removesuffix(",").removesuffix(";")):
        if not (quota := _QUOTA.fullmatch(text)):
            raise ValueError(f"a rule is text such as '100/m' or '10/s,100/m': {rule!r}")
        limit, length = int(quota[1]), quota[2].strip()
        window = milliseconds(f"1{length}" if length.isalpha() else length)
        windows[window] = min(limit, windows.get(window, limit))
    return windows
