"""What a caller asks for, and its words in a command. The server checks their values."""

import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

from ._durations import Duration, duration_word, windows_of

Key: TypeAlias = str | bytes
Word: TypeAlias = str | bytes | int


def new_id() -> str:
    """Names a charge, so that the server counts it once however often it is sent."""
    # Not `random`, which repeats itself in workers that seed it alike.
    return "p" + os.urandom(8).hex()


@dataclass(frozen=True)
class Rule:
    """A rule such as `"10/s,100/m"`, with the options that are the same in every call.

    It is an exact log unless it has `buckets`, `weighted` or `fixed`. With `lease`, a charge is a
    place that a hold renews and then releases, and the window is how long a dead holder keeps it.
    """

    text: str
    _: KW_ONLY
    buckets: int | None = None
    weighted: bool = False
    fixed: bool = False
    fixed_from: datetime | None = None
    tz: str | None = None
    scores: Literal["s", "ms", "us", "ns"] | None = None
    ban: Duration | None = None
    ban_after: int | None = None
    shadow: bool = False
    name: str | None = None
    lease: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not re.search("/|per", self.text, re.IGNORECASE):
            raise ValueError(f"a rule is text such as '100/m' or '10/s,100/m': {self.text!r}")
        start = self.fixed_from
        if start is not None and (not isinstance(start, datetime) or start.utcoffset() is None):
            raise ValueError(f"fixed_from must be a datetime with a time zone: {start!r}")
        if start is not None and not self.fixed:
            raise ValueError("fixed_from needs fixed=True")
        if self.tz is not None and not self.fixed:
            raise ValueError("tz needs fixed=True")
        if self.ban_after is not None and self.ban is None:
            raise ValueError("ban_after needs ban")

    @cached_property
    def is_counter(self) -> bool:
        return self.buckets is not None or self.weighted or self.fixed

    @cached_property
    def windows(self) -> dict[int, int]:
        return windows_of(self.text)

    @cached_property
    def words(self) -> tuple[Word, ...]:
        start = self.fixed_from
        flags = {b"WEIGHTED": self.weighted, b"FIXED": self.fixed, b"SHADOW": self.shadow}
        options = {
            b"BUCKETS": self.buckets,
            b"FROM": None if start is None else round(start.timestamp() * 1000),
            b"TZ": _zone_of(start) if start and self.tz is None else self.tz,
            b"SCORES": self.scores,
            b"BAN": None if self.ban is None else duration_word(self.ban),
            b"AFTER": self.ban_after,
            b"NAME": self.name,
        }
        words: list[Word] = [self.text.encode(), *(flag for flag in flags if flags[flag])]
        for option, value in options.items():
            if value is not None:
                words += option, value
        return tuple(words)


def _zone_of(time: datetime) -> str | None:
    """The name that `zoneinfo` or pytz gives the zone, or else its offset. None is UTC."""
    name: str | None = getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)
    offset = time.strftime("%z")
    return name or (f"{offset[:3]}:{offset[3:]}" if time.utcoffset() else None)


_plain_rule = lru_cache(maxsize=256)(Rule)


def as_rule(rule: str | Rule) -> Rule:
    return rule if isinstance(rule, Rule) else _plain_rule(rule)


@dataclass(slots=True)
class Limit:
    """One key's part in a call.

    `policy` is its label in the response headers, `id_life` is the `FOR` of its ID, and `name` is
    its `NAME` if the rule has none.
    """

    key: Key
    rule: str | Rule
    cost: int = 1
    _: KW_ONLY
    id: Key | None = None
    renew: bool = False
    policy: str | None = None
    id_life: Duration | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if self.renew and self.id is None:
            raise ValueError("renew needs an id")
        policy = self.policy
        if policy is not None and not (policy.isascii() and policy.isprintable()):
            raise ValueError(f"a policy's name goes in a header: use printable ASCII: {policy!r}")


@dataclass(slots=True)
class Part:
    """A limit with the ID that it is sent with."""

    limit: Limit
    rule: Rule
    id: Key | None
    id_life: Word | None

    @property
    def label(self) -> str:
        return self.limit.policy or self.rule.name or self.limit.name or "default"

    @property
    def is_lease(self) -> bool:
        return self.rule.lease or self.limit.renew


def parts_of(limits: Sequence[Limit], id_life: Word | None) -> list[Part]:
    """Makes an ID that lasts for `id_life` for each limit that has none. None makes no IDs."""
    if not limits:
        raise ValueError("a call needs at least one limit")
    parts = []
    for limit in limits:
        rule, id, life = as_rule(limit.rule), limit.id, None
        if id is None and id_life is not None:
            id, life = new_id(), None if rule.lease else id_life
        if limit.id_life is not None:
            life = duration_word(limit.id_life)
        parts.append(Part(limit, rule, id, life))
    return parts
