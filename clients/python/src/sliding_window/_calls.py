"""Each command's words and how to read its reply, for both limiters. Nothing here does I/O.

Every command is safe for the client to resend: a charge has an ID, and a refund is a settle.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._decision import Decision, Status, Window
from ._rule import Duration, Key, Limit, Rule, Word, as_rule, duration_word, new_id

T = TypeVar("T")

_FIELDS = (
    b"allowed,receipt,limit,window_ms,remaining,used,wait_ms,next_ms,reset_ms,banned_ms,over,repeat"
)


@dataclass(slots=True)
class Call(Generic[T]):
    words: Sequence[Word]
    read: Callable[[Any], T]


def acquire(
    key: Key,
    rule: str | Rule,
    cost: int = 1,
    *,
    id: Key | None = None,
    renew: bool = False,
    force: bool = False,
    reserve: Duration | None = None,
    at_ms: int | None = None,
) -> Call[Decision]:
    """Charges `cost` to `key` if the rule has room for it."""
    limit = Limit(key, rule, cost, id=id, renew=renew)
    return acquire_all([limit], force=force, reserve=reserve, at_ms=at_ms)


def acquire_all(
    limits: Sequence[Limit],
    *,
    force: bool = False,
    reserve: Duration | None = None,
    at_ms: int | None = None,
) -> Call[Decision]:
    """Charges every limit or none, in one round trip."""
    if not limits:
        raise ValueError("a call needs at least one limit")
    several = len(limits) > 1
    rules = [as_rule(limit.rule) for limit in limits]
    ids = [new_id() if limit.id is None else limit.id for limit in limits]

    command = "SW.MACQUIRE" if several else "SWC.INCR" if rules[0].is_counter else "SW.ACQUIRE"
    words: list[Word] = []
    for limit, rule, id in zip(limits, rules, ids, strict=True):
        words += "AND" if words else command, limit.key, *rule.charge_words, "ID", id
        if limit.cost != 1:
            words += "COST", limit.cost
        if limit.renew:
            words.append("RENEW")
    if force:
        words.append("FORCE")
    if reserve is not None:
        words += "RESERVE", duration_word(reserve)
    words += *_at(at_ms), "RETURN", _FIELDS

    def read(reply: Any) -> Decision:
        rows = reply if several else [reply]
        statuses = []
        for index, row in enumerate(rows):
            limit, rule = limits[index], rules[index]
            policy = limit.policy or rule.name or (f"limit{index + 1}" if several else "default")
            statuses.append(_status(row, limit, rule, policy, ids[index]))
        return Decision(bool(rows[0][0]), statuses)

    return Call(words, read)


def peek(key: Key, rule: str | Rule, cost: int = 1, *, at_ms: int | None = None) -> Call[Decision]:
    """Says whether `cost` would be admitted, and charges nothing."""
    rule = as_rule(rule)

    def read(row: Any) -> Decision:
        status = _status(row, Limit(key, rule, cost), rule, rule.name or "default", None)
        return Decision(bool(row[0]) or rule.shadow, [status])

    return Call([*_info_words(key, rule, cost, at_ms), "RETURN", _FIELDS], read)


def info(
    key: Key, rule: str | Rule, cost: int = 1, *, at_ms: int | None = None
) -> Call[list[Window]]:
    """Describes each of the rule's windows, and charges nothing."""
    return Call(_info_words(key, as_rule(rule), cost, at_ms), lambda rows: [*map(_window, rows)])


def settle(key: Key, receipt: Key, units: int) -> Call[int | None]:
    """Sets a charge to exactly `units`. Returns what it held before, or None if it has gone."""
    return Call(["SW.SETTLE", key, receipt, units], lambda held: held)


def ban(key: Key, duration: Duration, *, at_ms: int | None = None) -> Call[int]:
    """Bans a key; 0 lifts its ban. Returns the milliseconds that an earlier ban had left."""
    return Call(["SW.BAN", key, duration_word(duration), *_at(at_ms)], int)


def refunds(decision: Decision) -> list[Call[int | None]]:
    return [settle(each.key, each.receipt, 0) for each in decision.limits if each.receipt]


def merge_top(replies: Sequence[Any], count: int) -> list[tuple[bytes, int]]:
    denials: Counter[bytes] = Counter()
    for reply in replies:
        denials.update(dict(reply))
    return denials.most_common(count)


def _at(at_ms: int | None) -> tuple[Word, ...]:
    return () if at_ms is None else ("AT", at_ms)


def _info_words(key: Key, rule: Rule, cost: int, at_ms: int | None) -> list[Word]:
    return ["SW.INFO", key, *rule.read_words, "COST", cost, *_at(at_ms)]


def _status(row: Any, asked: Limit, rule: Rule, policy: str, id: Key | None) -> Status:
    _, receipt, limit, window, remaining, used, wait, next_ms, reset, banned, over, repeat = row
    receipt = None if receipt is None else id  # As it was given, whatever the client decodes.
    # A repeat of an ID that we made is only the client resending this call.
    repeat = bool(repeat) and asked.id is not None
    wait = None if wait < 0 else wait
    counts = limit, window, remaining, used, wait, next_ms, reset, banned
    return Status(asked.key, policy, rule.shadow, receipt, *counts, bool(over), repeat)


def _window(row: Any) -> Window:
    pairs = row.items() if isinstance(row, dict) else zip(row[::2], row[1::2], strict=True)
    fields = {_text(name): _text(value) for name, value in pairs}
    if fields["wait_ms"] < 0:
        fields["wait_ms"] = None
    return Window(*(fields[name] for name in Window._fields))


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value
