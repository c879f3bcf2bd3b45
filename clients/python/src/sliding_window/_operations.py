"""The methods that both limiters have, as coroutines on an engine."""

from collections import Counter
from collections.abc import Sequence

from . import _commands, _waiting
from ._commands import PLAIN, Mode
from ._decision import Decision, Window
from ._durations import Duration, duration_word
from ._engine import Engine
from ._errors import Unavailable
from ._remote.runtime import Command
from ._rule import Key, Limit, Rule, Word, as_rule, parts_of


async def acquire(
    engine: Engine,
    key: Key,
    rule: str | Rule,
    cost: int = 1,
    *,
    id: Key | None = None,
    id_life: Duration | None = None,
    renew: bool = False,
    force: bool = False,
    reserve: Duration | None = None,
    settle: bool = False,
    at_ms: int | None = None,
) -> Decision:
    """Charges `cost` to `key` if the rule has room for it."""
    limits = [Limit(key, rule, cost, id=id, id_life=id_life, renew=renew)]
    return await acquire_all(
        engine, limits, force=force, reserve=reserve, settle=settle, at_ms=at_ms
    )


async def acquire_all(
    engine: Engine,
    limits: Sequence[Limit],
    *,
    force: bool = False,
    reserve: Duration | None = None,
    settle: bool = False,
    at_ms: int | None = None,
) -> Decision:
    """Charges every limit or none, in one round trip. `settle` sets each ID to its cost instead."""
    refuse_leases(limits)
    parts = parts_of(limits, engine.id_life)
    if not (force or settle) and reserve is None and at_ms is None:
        return await engine.charge(parts, PLAIN)
    mode = Mode(force, reserve, settle, at_ms)
    if settle and any(limit.id is None for limit in limits):
        raise ValueError("settle needs an id for each limit")
    return await (engine.settle_all if settle else engine.charge)(parts, mode)


async def wait(
    engine: Engine, key: Key, rule: str | Rule, cost: int = 1, *, timeout: Duration | None
) -> Decision:
    """Sleeps until there is room. Denied at once if that is beyond `timeout`, unless it is None."""
    return await wait_all(engine, [Limit(key, rule, cost)], timeout=timeout)


async def wait_all(
    engine: Engine, limits: Sequence[Limit], *, timeout: Duration | None
) -> Decision:
    """As `wait`, until every limit has room."""
    refuse_leases(limits)
    decision, _ = await _waiting.wait(engine, limits, timeout)
    return decision


async def peek(
    engine: Engine, key: Key, rule: str | Rule, cost: int = 1, *, at_ms: int | None = None
) -> Decision:
    """Says whether `cost` would be admitted, and charges nothing."""
    return await engine.peek(parts_of([Limit(key, rule, cost)], None)[0], at_ms)


async def info(
    engine: Engine,
    key: Key,
    rule: str | Rule | None = None,
    cost: int = 1,
    *,
    at_ms: int | None = None,
) -> list[Window]:
    """Describes each window. With no rule, the key's own is used, and a missing key has none."""
    if rule is not None:
        command = _commands.peek(parts_of([Limit(key, rule, cost)], None)[0], at_ms, fields=None)
    elif cost == 1:
        command = Command([b"SW.INFO", key, *_commands.at(at_ms)], writes=False)
    else:
        raise ValueError("cost needs a rule")
    return [*map(_commands.window, await engine.router.send(command) or ())]


async def settle(
    engine: Engine, key: Key, receipt: Key, units: int, *, at_ms: int | None = None
) -> int | None:
    """Sets a charge to exactly `units`. Returns what it held before, or None if it has gone."""
    return await engine.settle(key, receipt, units, at_ms)


async def refund(engine: Engine, decision: Decision, *, at_ms: int | None = None) -> None:
    """Gives back all that a decision charged. It is safe to repeat."""
    # A replay's IDs lapse by its own clock.
    at_ms = decision._at_ms if at_ms is None else at_ms
    outage = None
    for status in decision.limits:
        try:
            if status.receipt:
                await engine.settle(status.key, status.receipt, 0, at_ms)
        except Unavailable as error:
            outage = error
    if outage:
        raise outage


async def ban(engine: Engine, key: Key, duration: Duration, *, at_ms: int | None = None) -> int:
    """Bans a key; 0 lifts its ban. Returns the milliseconds that an earlier ban had left."""
    return await _write(engine, at_ms, b"SW.BAN", key, duration_word(duration))


async def override(
    engine: Engine,
    key: Key,
    duration: Duration,
    rule: str | None = None,
    *,
    at_ms: int | None = None,
) -> int:
    """Gives a key other limits for a time; 0 and no rule lifts that. Returns as `ban` does."""
    limits = () if rule is None else (rule,)
    return await _write(engine, at_ms, b"SW.OVERRIDE", key, duration_word(duration), *limits)


async def reset(engine: Engine, key: Key, *, at_ms: int | None = None) -> bool:
    """Forgets a key's usage and ban, but not its override. Returns whether the key existed."""
    existed = await _write(engine, at_ms, b"SW.RESET", key)
    engine.local.forget(key)
    return bool(existed)


async def top(engine: Engine, count: int = 10) -> list[tuple[bytes, int]]:
    """The most-denied keys of the last minute or two, with roughly how often."""
    denials: Counter[bytes] = Counter()
    for reply in await engine.router.ask_primaries([b"SW.TOP", count]):
        denials.update(dict(reply))
    return denials.most_common(count)


async def close(engine: Engine) -> None:
    """Tries once more what is kept, and closes the connections. A later call opens new ones."""
    await engine.router.close()


def refuse_leases(limits: Sequence[Limit]) -> None:
    for limit in limits:
        if as_rule(limit.rule).lease:
            raise ValueError("a lease is taken with `hold`, which renews and releases it")


def lease_limit(key: Key, slots: int, ttl: Duration, cost: int) -> Limit:
    return Limit(key, Rule(f"{slots}/{duration_word(ttl)}", lease=True), cost)


async def _write(engine: Engine, at_ms: int | None, *words: Word) -> int:
    return int(await engine.router.send(Command([*words, *_commands.at(at_ms)])))
