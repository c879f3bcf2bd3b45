"""What a caller asks for, and its words in a command. The server checks their values."""

import os
import re
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

Key: TypeAlias = str | bytes
Word: TypeAlias = str | bytes | int
Duration: TypeAlias = str | float | timedelta
"""Text such as `"1h30m"`, a number of seconds, or a `timedelta`."""


def duration_word(duration: Duration) -> str:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, bool):
        raise TypeError(f"a duration is text such as '15m', seconds or a timedelta: {duration}")
    return duration if isinstance(duration, str) else f"{duration:f}s"


def new_id() -> str:
    """Names a charge, so that the server counts it once however often it is sent."""
    # Not `random`, which repeats itself in workers that seed it alike.
    return "p" + os.urandom(8).hex()


@dataclass(frozen=True)
class Rule:
    """A rule such as `"10/s,100/m"`, with the options that are the same in every call.

    It is an exact log unless it has `buckets`, `weighted` or `fixed`.
    """

    text: str
    _: KW_ONLY
    buckets: int | None = None
    weighted: bool = False
    fixed: bool = False
    fixed_from: datetime | None = None
    scores: Literal["s", "ms", "us", "ns"] | None = None
    ban: Duration | None = None
    ban_after: int | None = None
    shadow: bool = False
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not re.search("/|per", self.text, re.IGNORECASE):
            raise ValueError(f"a rule is text such as '100/m' or '10/s,100/m': {self.text!r}")
        start = self.fixed_from
        if start is not None and (not isinstance(start, datetime) or start.utcoffset() is None):
            raise ValueError(f"fixed_from must be a datetime with a time zone: {start!r}")
        if start is not None and not self.fixed:
            raise ValueError("fixed_from needs fixed=True")
        if self.ban_after is not None and self.ban is None:
            raise ValueError("ban_after needs ban")

    @cached_property
    def is_counter(self) -> bool:
        return self.buckets is not None or self.weighted or self.fixed

    @cached_property
    def read_words(self) -> tuple[Word, ...]:
        words: list[Word] = [self.text]
        if self.buckets is not None:
            words += "BUCKETS", self.buckets
        if self.weighted:
            words.append("WEIGHTED")
        if self.fixed:
            words.append("FIXED")
        if self.fixed_from is not None:
            words += "FROM", round(self.fixed_from.timestamp() * 1000)
        if self.scores is not None:
            words += "SCORES", self.scores
        return tuple(words)

    @cached_property
    def charge_words(self) -> tuple[Word, ...]:
        words = list(self.read_words)
        if self.ban is not None:
            words += "BAN", duration_word(self.ban)
        if self.ban_after is not None:
            words += "AFTER", self.ban_after
        if self.shadow:
            words.append("SHADOW")
        if self.name is not None:
            words += "NAME", self.name
        return tuple(words)


_plain_rule = lru_cache(maxsize=256)(Rule)


def as_rule(rule: str | Rule) -> Rule:
    return rule if isinstance(rule, Rule) else _plain_rule(rule)


@dataclass(slots=True)
class Limit:
    """One key's part in a call. `policy` is its label in the response headers."""

    key: Key
    rule: str | Rule
    cost: int = 1
    _: KW_ONLY
    id: Key | None = None
    renew: bool = False
    policy: str | None = None

    def __post_init__(self) -> None:
        if self.renew and self.id is None:
            raise ValueError("renew needs an id")
        policy = self.policy
        if policy is not None and not (policy.isascii() and policy.isprintable()):
            raise ValueError(f"a policy's name goes in a header: use printable ASCII: {policy!r}")
