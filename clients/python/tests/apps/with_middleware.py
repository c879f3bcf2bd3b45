import os

from fastapi import FastAPI
from redis.asyncio import Redis

from sliding_window.asgi import RateLimitMiddleware

app = FastAPI()
redis = Redis.from_url(os.environ["STORAGE_URI"])
app.add_middleware(RateLimitMiddleware, redis=redis, rule="1000/s,20/h", on_outage="closed")


@app.get("/")
async def hello() -> str:
    return "hello"
