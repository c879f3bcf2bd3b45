"""One app, with no limiter and with each limiter on the same plan of three windows."""

import os

from fastapi import FastAPI, Request, Response
from redis.asyncio import Redis
from slowapi import Limiter
from slowapi.util import get_remote_address

from sliding_window.asgi import RateLimitMiddleware

PLAN = "100000/second;1000000/minute;10000000/day"


async def hello(request: Request, response: Response) -> str:
    return "hello"


def bare() -> FastAPI:
    app = FastAPI()
    app.get("/")(hello)
    return app


def ours() -> FastAPI:
    app, redis = bare(), Redis.from_url(os.environ["STORAGE_URI"])
    app.add_middleware(RateLimitMiddleware, redis=redis, rule=PLAN, on_outage="closed")
    return app


def slowapi_moving(strategy: str = "moving-window") -> FastAPI:
    """As a decorator, which spares slowapi the route search of its middleware."""
    app, uri = FastAPI(), os.environ["STORAGE_URI"]
    options = {"strategy": strategy, "key_prefix": strategy, "headers_enabled": True}
    limiter = Limiter(get_remote_address, storage_uri=uri, **options)
    app.state.limiter = limiter
    app.get("/")(limiter.limit(PLAN)(hello))
    return app


def slowapi_fixed() -> FastAPI:
    return slowapi_moving("fixed-window")
