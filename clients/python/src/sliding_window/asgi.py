"""Middleware that limits the requests of any ASGI app, and responses for holds."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from redis import RedisError
from redis.asyncio import Redis, RedisCluster
from starlette.requests import Request
from starlette.responses import ContentStream, PlainTextResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ._decision import Decision
from ._durations import Duration
from ._engine import ID_LIFE
from ._errors import Denied
from ._gate import BODIES, Gate, OfRequest, as_seen_by_handler
from ._holds import AsyncHold, AsyncStream
from ._local import Policy
from ._plans import PREFIX, Caller, Cost, Plan
from ._remote.on_asyncio import Asyncio
from ._remote.outages import Outage

__all__ = ["HeldResponse", "Plan", "RateLimitMiddleware", "handle_denied"]


def _refusal(request: Request, decision: Decision) -> Response:
    return PlainTextResponse(BODIES[decision.http_status], decision.http_status)


async def handle_denied(request: Request, error: Exception) -> Response:
    """An exception handler that answers `Denied` as the middleware would."""
    if not isinstance(error, Denied):
        raise error
    response = _refusal(request, error.decision)
    response.headers.update(error.decision.headers())
    return response


class HeldResponse(StreamingResponse):
    """A streamed response with a hold's headers. It ends the hold, however the stream ends."""

    def __init__(self, hold: AsyncHold, content: ContentStream, **options: Any) -> None:
        super().__init__(content, **options)
        self.headers.update(hold.decision.headers())
        self.body_iterator = self._stream = AsyncStream(hold, self.body_iterator)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette does not close a stream whose reader has gone.
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._stream.aclose()


class RateLimitMiddleware:
    """Charges each request in one round trip, answers 429 if it is denied, and adds the headers.

    `on_outage` has no default. While the server is unavailable, `"local"` counts in this process,
    `"open"` lets requests through and `"closed"` answers 503. A request that has no `key` is
    limited by its address.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        redis: Redis | RedisCluster,
        rule: Plan | OfRequest[Plan],
        on_outage: Policy,
        key: OfRequest[Caller] | None = None,
        cost: Cost | OfRequest[Cost] = 1,
        exempt: OfRequest[bool] | None = None,
        on_denied: Callable[[Request, Decision], ASGIApp | Awaitable[ASGIApp]] = _refusal,
        prefix: str = PREFIX,
        local_share: float = 1,
        timeout: Duration | None = None,
        notify: Callable[[Outage], object] | None = None,
        id_life: Duration = ID_LIFE,
    ) -> None:
        self._app = app
        self._on_denied = on_denied
        # Starlette builds its middleware inside the lifespan call, and servers take an exception
        # there to mean "no lifespan support" and carry on. So `_start` is what reports a fault.
        self._gate: Gate | None = None
        self._make_gate = partial(
            Gate,
            Asyncio(),
            redis=redis,
            rule=rule,
            on_outage=on_outage,
            key=key,
            cost=cost,
            exempt=exempt,
            prefix=prefix,
            local_share=local_share,
            timeout=timeout,
            notify=notify,
            id_life=id_life,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._start(scope, receive, send)
        gate = self._gate_for(scope)
        # A WebSocket opens with a GET, and is charged as one.
        is_http = scope["type"] == "http"
        request = Request(scope if is_http else {**scope, "type": "http", "method": "GET"})
        client = scope.get("client")
        decision = await gate.decide(request, client[0] if client else None)
        if decision is None:
            return await self._app(scope, receive, send)

        scope.setdefault("state", {})["rate_limit"] = as_seen_by_handler(decision)
        answer: ASGIApp = self._app
        if not decision:
            refuse = self._on_denied if decision.http_status == 429 else _refusal
            answer = await gate.resolve(refuse, request, decision)
        if is_http or decision:
            await answer(scope, receive, _adding(decision.headers(), send))
        else:
            await send({"type": "websocket.close"})

    def _gate_for(self, scope: Scope) -> Gate:
        if self._gate is None:
            self._gate = self._make_gate()
        self._gate.claim_prefix(scope)
        return self._gate

    async def _start(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Stops the server's start-up over a bad option or a missing module, not an outage."""
        try:
            gate = self._gate_for(scope)
            await gate.check()
        except (RedisError, TypeError, ValueError) as error:
            await receive()
            message = f"RateLimitMiddleware: {error}"
            await send({"type": "lifespan.startup.failed", "message": message})
            raise

        async def send_after_closing(message: Message) -> None:
            if message["type"] == "lifespan.shutdown.complete":
                await gate.engine.router.close()
            await send(message)

        await self._app(scope, receive, send_after_closing)


def _adding(headers: Mapping[str, str], send: Send) -> Send:
    fields = [(name.lower().encode(), value.encode()) for name, value in headers.items()]

    def send_with_headers(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message.get("headers", ()), *fields]}
        return send(message)

    return send_with_headers
