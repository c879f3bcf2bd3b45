"""ASGI middleware that limits each address. FastAPI: `app.add_middleware(RateLimit, ...)`."""

import math

from redis.asyncio import Redis
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp


class RateLimit(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, redis: Redis, limit: int, window: str) -> None:
        super().__init__(app)
        self.redis, self.limit, self.window = redis, limit, window

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        key = f"http:{request.client.host if request.client else 'unknown'}"
        allowed, remaining, wait_ms, reset_ms, _ = await self.redis.execute_command(
            "SW.ACQUIRE", key, self.window, self.limit, "PACKED", "WITHINFO"
        )
        if allowed:
            response = await call_next(request)
        else:
            response = PlainTextResponse("Too many requests\n", status_code=429)
            # Rounded up: a client that comes back early is denied again. -1 is "never".
            if wait_ms >= 0:
                response.headers["Retry-After"] = str(math.ceil(wait_ms / 1000))
        response.headers["X-RateLimit-Limit"] = str(self.limit)
        response.headers["X-RateLimit-Remaining"] = str(remaining)
        response.headers["X-RateLimit-Reset"] = str(math.ceil(reset_ms / 1000))
        return response
