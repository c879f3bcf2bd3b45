"""Middleware that limits the requests of any ASGI app."""

import inspect
import ipaddress
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar
from uuid import UUID

from redis import RedisError
from redis.asyncio import Redis, RedisCluster
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ._async_limiter import AsyncLimiter
from ._decision import Decision
from ._errors import Unavailable
from ._rule import Limit, Rule

__all__ = ["Plan", "RateLimitMiddleware"]

T = TypeVar("T")
OfRequest: TypeAlias = Callable[[Request], T | Awaitable[T]]
Plan: TypeAlias = str | Rule | Mapping[str, str | Rule]
"""One rule, or several by name, which are charged together or not at all."""
Cost: TypeAlias = int | Mapping[str, int]

log = logging.getLogger("sliding_window")

_SECONDS_BETWEEN_LOGS = 10
_PREFIXES_IN_USE = "sliding_window.prefixes"


def _too_many_requests(request: Request, decision: Decision) -> Response:
    return PlainTextResponse("Too many requests\n", status_code=429)


class RateLimitMiddleware:
    """Charges each request in one round trip, answers 429 if it is denied, and adds the headers.

    `on_outage` has no default: `"open"` lets requests through unlimited while the server is
    unavailable, and `"closed"` answers 503. A request that has no `key` is limited by its address.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        redis: Redis | RedisCluster,
        rule: Plan | OfRequest[Plan],
        on_outage: Literal["open", "closed"],
        key: OfRequest[str | bytes | int | UUID | None] | None = None,
        cost: Cost | OfRequest[Cost] = 1,
        exempt: OfRequest[bool] | None = None,
        on_denied: Callable[[Request, Decision], ASGIApp | Awaitable[ASGIApp]] = _too_many_requests,
        prefix: str = "ratelimit:",
    ) -> None:
        self._app = app
        self._redis = redis
        self._rule = rule
        self._on_outage = on_outage
        self._key = key
        self._cost = cost
        self._exempt = exempt
        self._on_denied = on_denied
        self._prefix = prefix
        self._logged_at = -math.inf
        # Starlette builds its middleware inside the lifespan call, and servers take an exception
        # there to mean "no lifespan support" and carry on. So `_start` is what reports a fault.
        self._limiter: AsyncLimiter | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._start(scope, receive, send)
        limiter = self._limiter or self._configure()
        self._claim_prefix(scope)
        # A WebSocket opens with a GET, and is charged as one.
        is_http = scope["type"] == "http"
        request = Request(scope if is_http else {**scope, "type": "http", "method": "GET"})
        if self._exempt is not None and await _resolve(self._exempt, request):
            return await self._app(scope, receive, send)

        limits = self._limits(
            _caller(await _resolve(self._key, request), scope),
            await _resolve(self._rule, request),
            await _resolve(self._cost, request),
        )
        answer: ASGIApp = self._app
        decision = None
        try:
            decision = await limiter.acquire_all(limits)
        except Unavailable as outage:
            self._log(outage)
            if self._on_outage == "closed":
                answer = PlainTextResponse("Service unavailable\n", status_code=503)
        else:
            send = _adding(decision.headers(), send)
            if not decision:
                answer = await _resolve(self._on_denied, request, decision)
        scope.setdefault("state", {})["rate_limit"] = decision
        if is_http or answer is self._app:
            await answer(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    def _configure(self) -> AsyncLimiter:
        if self._on_outage not in ("open", "closed"):
            raise ValueError(f"on_outage must be 'open' or 'closed': {self._on_outage!r}")
        for option, value in ("key", self._key), ("exempt", self._exempt):
            if value is not None and not callable(value):
                raise TypeError(f"{option} must be a function of the request: {value!r}")
        self._limiter = AsyncLimiter(self._redis)
        return self._limiter

    async def _start(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Stops the server's start-up over a bad option or a missing module, not an outage."""
        try:
            limiter = self._configure()
            self._claim_prefix(scope)
            plan = "1/s" if callable(self._rule) else self._rule
            if not callable(self._rule) and not callable(self._cost):
                for limit in self._limits("start-up", plan, self._cost):
                    await limiter.peek(limit.key, limit.rule, limit.cost)
            # The server checks every word of a charge of 0, and stores nothing.
            await limiter.acquire_all(self._limits("start-up", plan, 0))
        except Unavailable as outage:
            self._log(outage)
        except (RedisError, TypeError, ValueError) as error:
            await receive()
            message = f"RateLimitMiddleware: {error}"
            await send({"type": "lifespan.startup.failed", "message": message})
            raise
        log.info("in an outage, the rate limit fails %s", self._on_outage)
        await self._app(scope, receive, send)

    def _claim_prefix(self, scope: Scope) -> None:
        owners = scope.setdefault(_PREFIXES_IN_USE, {})
        if owners.setdefault(self._prefix, self) is not self:
            raise ValueError(
                f"two limits with the prefix {self._prefix!r} would count each other's charges: "
                "give each its own prefix"
            )

    def _limits(self, caller: str, plan: Plan, cost: Cost) -> list[Limit]:
        if isinstance(plan, str | Rule):
            plan = {"default": plan}
        elif not isinstance(plan, Mapping) or not plan:
            raise TypeError(f"rule must be text, a Rule or a dict of them by name: {plan!r}")
        costs = dict.fromkeys(plan, cost) if not isinstance(cost, Mapping) else cost
        if unknown := costs.keys() - plan.keys():
            raise ValueError(f"cost names rules that are not in the plan: {sorted(unknown)}")
        # The braces keep one caller's keys in one cluster slot.
        return [
            Limit(f"{self._prefix}{{{caller}}}:{name}", rule, costs.get(name, 1), policy=name)
            for name, rule in plan.items()
        ]

    def _log(self, outage: Unavailable) -> None:
        if time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LOGS:
            self._logged_at = time.monotonic()
            effect = "pass unlimited" if self._on_outage == "open" else "get 503"
            log.error("failing %s, so requests %s: %s", self._on_outage, effect, outage)


async def _resolve(option: Any, *arguments: Any) -> Any:
    """An option's value: itself, or what it returns if it is a function."""
    if not callable(option):
        return option
    value = option(*arguments)
    return await value if inspect.isawaitable(value) else value


def _caller(key: object, scope: Scope) -> str:
    """Keeps keys and addresses apart, so that nobody can send another's address as a key."""
    if key is not None and key != "":
        # An object's default text holds its address, which would give each request a new limit.
        if not isinstance(key, str | bytes | int | UUID):
            raise TypeError(f"key must return text, a number, a UUID or None: got {type(key)}")
        return f"key:{key.decode('latin-1') if isinstance(key, bytes) else key}"
    client = scope.get("client")
    return f"ip:{_network(client[0]) if client else 'unknown'}"


def _network(host: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses to choose from."""
    if ":" not in host:
        return host
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def _adding(headers: Mapping[str, str], send: Send) -> Send:
    fields = [(name.lower().encode(), value.encode()) for name, value in headers.items()]

    def send_with_headers(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message.get("headers", ()), *fields]}
        return send(message)

    return send_with_headers
