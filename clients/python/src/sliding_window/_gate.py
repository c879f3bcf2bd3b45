"""What every middleware does with a request, whatever its framework."""

import inspect
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from ._decision import Decision
from ._engine import UNSEEN_ID_LIFE, Engine
from ._errors import Unavailable
from ._local import Policy
from ._operations import refuse_leases
from ._plans import PREFIX, Caller, Cost, Keyed, Plan, plan_limits, rules_of
from ._remote.runtime import Runtime
from ._rule import Limit, parts_of

T = TypeVar("T")
OfRequest: TypeAlias = Callable[[Any], T | Awaitable[T]]

BODIES = {429: "Too many requests\n", 503: "Service unavailable\n"}
_PREFIXES_IN_USE = "sliding_window.prefixes"


class Gate:
    def __init__(
        self,
        runtime: Runtime,
        *,
        redis: Any,
        rule: Plan | OfRequest[Plan],
        on_outage: Policy,
        key: OfRequest[Caller] | None = None,
        cost: Cost | OfRequest[Cost] = 1,
        exempt: OfRequest[bool] | None = None,
        prefix: str = PREFIX,
        **options: Any,
    ) -> None:
        if on_outage is None:
            raise ValueError("on_outage must be 'local', 'open' or 'closed': None")
        for option, value in ("key", key), ("exempt", exempt):
            if value is not None and not callable(value):
                raise TypeError(f"{option} must be a function of the request: {value!r}")
        self.engine = Engine(redis, runtime, on_outage, **options)
        self._rule, self._key, self._cost, self._exempt = rule, key, cost, exempt
        self._prefix = prefix
        rules = rules_of("1/s" if callable(rule) else rule)
        plain = {name: r.rule if isinstance(r, Keyed) else r for name, r in rules.items()}
        is_known = not callable(rule) and not callable(cost)
        self._sample = self._limits(plain, "start-up", cost if is_known else 1, None)

    async def check(self) -> None:
        """Raises over a bad rule, a wrong setting or a missing module, but not over an outage."""
        for part in parts_of(self._sample, None):
            await self.engine.peek(part)
        # The server checks every word of a charge of 0, and stores nothing.
        free = [replace(limit, cost=0, name=None) for limit in self._sample]
        with suppress(Unavailable):
            await self.engine.charge_anywhere(parts_of(free, UNSEEN_ID_LIFE))

    def claim_prefix(self, scope: MutableMapping[str, Any]) -> None:
        owners = scope.setdefault(_PREFIXES_IN_USE, {})
        if owners.setdefault(self._prefix, id(self)) != id(self):
            raise ValueError(
                f"two limits with the prefix {self._prefix!r} would count each other's charges: "
                "give each its own prefix"
            )

    async def decide(self, request: Any, address: str | None) -> Decision | None:
        """None for a request that is exempt."""
        if self._exempt is not None and await self.resolve(self._exempt, request):
            return None
        key = await self.resolve(self._key, request)
        plan = dict(rules_of(await self.resolve(self._rule, request)))
        for name, rule in plan.items():
            if isinstance(rule, Keyed):
                plan[name] = Keyed(rule.rule, await self.resolve(rule.key, request))
        limits = self._limits(plan, key, await self.resolve(self._cost, request), address)
        return await self.engine.charge_anywhere(parts_of(limits, self.engine.id_life))

    @staticmethod
    async def resolve(option: Any, *arguments: Any) -> Any:
        """An option's value: itself, or what it returns if it is a function."""
        if not callable(option):
            return option
        value = option(*arguments)
        return await value if inspect.isawaitable(value) else value

    def _limits(self, plan: Plan, key: Caller, cost: Any, address: str | None) -> list[Limit]:
        limits = plan_limits(plan, key, cost, address=address, prefix=self._prefix)
        refuse_leases(limits)
        return limits


def as_seen_by_handler(decision: Decision) -> Decision | None:
    """An open outage counts nothing, so it has no figures to show."""
    return None if decision.source == "assumed" else decision
