"""Each command's words, and how to read its reply. Nothing here does I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._decision import Decision, Status, Window
from ._durations import Duration, duration_word
from ._remote.runtime import Command
from ._rule import Key, Part, Word

_FIELDS = (
    b"allowed,receipt,limit,window_ms,remaining,used,wait_ms,next_ms,reset_ms,banned_ms,over,"
    b"repeat,previous"
)
_UNASKED = [0] * len(_FIELDS.split(b",")[2:])


@dataclass(slots=True, frozen=True)
class Mode:
    """The options of a whole call."""

    force: bool = False
    reserve: Duration | None = None
    settle: bool = False
    at_ms: int | None = None
    renew: bool = False
    """Adds `RENEW` to every limit."""
    is_brief: bool = False
    """Asks only for the verdict and the receipt, which is quicker. The other fields read as 0."""


PLAIN = Mode()


def charge(parts: Sequence[Part], mode: Mode) -> Command:
    first = b"SWC.INCR" if parts[0].rule.is_counter else b"SW.ACQUIRE"
    words: list[Word] = []
    for part in parts:
        words.append(b"AND" if words else b"SW.MACQUIRE" if len(parts) > 1 else first)
        _add_limit(words, part, mode.settle)
        if part.id is not None:
            words += b"ID", part.id
        if part.id_life is not None:
            words += b"FOR", part.id_life
        if mode.renew or (part.is_lease and not mode.settle):
            words.append(b"RENEW")
    if mode.force:
        words.append(b"FORCE")
    if mode.reserve is not None:
        words += b"RESERVE", duration_word(mode.reserve)
    if mode.settle:
        words.append(b"SETTLE")
    words += *at(mode.at_ms), b"RETURN", b"allowed,receipt" if mode.is_brief else _FIELDS
    return Command(words, can_resend=parts[0].id is not None)


def peek(part: Part, at_ms: int | None, fields: bytes | None = _FIELDS) -> Command:
    words: list[Word] = [b"SW.INFO"]
    _add_limit(words, part)
    return Command([*words, *at(at_ms), *((b"RETURN", fields) if fields else ())], writes=False)


def settle(key: Key, receipt: Key, units: int, at_ms: int | None = None) -> Command:
    return Command([b"SW.SETTLE", key, receipt, units, *at(at_ms)])


def at(at_ms: int | None) -> tuple[Word, ...]:
    return () if at_ms is None else (b"AT", at_ms)


def decision(parts: Sequence[Part], reply: Any, at_ms: int | None = None) -> Decision:
    rows = reply if len(parts) > 1 else [reply]
    return Decision(bool(rows[0][0]), [*map(_status, parts, rows)], "redis", parts, at_ms)


def window(row: Any) -> Window:
    texts = [word.decode() if isinstance(word, bytes) else word for word in row]
    fields = dict(zip(texts[::2], texts[1::2], strict=True))
    if fields["wait_ms"] < 0:
        fields["wait_ms"] = None
    return Window(*(fields[name] for name in Window._fields))


def _add_limit(words: list[Word], part: Part, needs_cost: bool = False) -> None:
    limit = part.limit
    words.append(limit.key)
    words += part.rule.words
    if limit.cost != 1 or needs_cost:
        words += b"COST", limit.cost
    if limit.name is not None and part.rule.name is None:
        words += b"NAME", limit.name


def _status(part: Part, row: Any) -> Status:
    if len(row) == 2:
        row = row + _UNASKED
    _, receipt, limit, window, remaining, used, wait, next_ms, reset, banned, over, repeat, last = (
        row
    )
    if receipt is not None and part.id is not None:
        receipt = part.id  # As it was given, text or bytes.
    # A repeat of an ID that we made is only this call, sent again.
    repeat = bool(repeat) and part.limit.id is not None
    names = part.limit.key, part.label, part.rule.shadow, receipt
    times = None if wait < 0 else wait, next_ms, reset, banned
    return Status._make((*names, limit, window, remaining, used, *times, bool(over), repeat, last))
