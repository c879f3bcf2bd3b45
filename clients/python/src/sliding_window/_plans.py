"""Plans: rules by name, and the keys that they count in."""

import ipaddress
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias
from uuid import UUID

from ._rule import Limit, Rule

Caller: TypeAlias = str | bytes | int | UUID | None

PREFIX = "ratelimit:"
_is_valid_name = re.compile(r"[A-Za-z0-9_.-]{1,64}").fullmatch


@dataclass(frozen=True)
class Keyed:
    """A plan's rule that counts by its own key, such as the caller's organisation.

    In middleware, the key may be a function of the request.
    """

    rule: str | Rule
    key: Caller | Callable[[Any], Caller | Awaitable[Caller]]


Plan: TypeAlias = str | Rule | Keyed | Mapping[str, str | Rule | Keyed]
"""One rule, or several by name, which are charged together or not at all."""
Cost: TypeAlias = int | Mapping[str, int]


def plan_limits(
    plan: Plan,
    key: Caller,
    cost: float | Mapping[str, float] = 1,
    *,
    address: str | None = None,
    prefix: str = PREFIX,
) -> list[Limit]:
    """A caller's limits, in the keys that every middleware uses. With no key, `address` counts."""
    rules = rules_of(plan)
    costs: Mapping[str, Any] = cost if isinstance(cost, Mapping) else dict.fromkeys(rules, cost)
    if unknown := costs.keys() - rules.keys():
        raise ValueError(f"cost names rules that are not in the plan: {sorted(unknown)}")
    limits = []
    for name, rule in rules.items():
        caller = _caller(rule.key if isinstance(rule, Keyed) else key, address)
        limits.append(
            Limit(
                # The braces keep one caller's keys in one cluster slot.
                f"{prefix}{{{caller}}}:{name}",
                rule.rule if isinstance(rule, Keyed) else rule,
                costs.get(name, 1),
                policy=name,
                name=name if _is_valid_name(name) else None,
            )
        )
    return limits


def rules_of(plan: Plan) -> Mapping[str, str | Rule | Keyed]:
    if isinstance(plan, str | Rule | Keyed):
        return {"default": plan}
    if not isinstance(plan, Mapping) or not plan:
        raise TypeError(f"rule must be text, a Rule or a dict of them by name: {plan!r}")
    return plan


def _caller(key: object, address: str | None) -> str:
    """Keeps keys and addresses apart, so that nobody can send another's address as a key."""
    if key is None or key in ("", b""):
        return f"ip:{_network(address) if address else 'unknown'}"
    # An object's default text holds its address, which would give each request a new limit.
    if not isinstance(key, str | bytes | int | UUID):
        raise TypeError(f"key must be text, a number, a UUID or None: got {type(key)}")
    return f"key:{key.decode('latin-1') if isinstance(key, bytes) else key}"


def _network(host: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses to choose from."""
    if ":" not in host:
        return host
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
