import os

from fastapi import FastAPI, Request, Response
from slowapi import Limiter, _rate_limit_exceeded_handler
from slowapi.errors import RateLimitExceeded
from slowapi.util import get_remote_address

import sliding_window.limits  # noqa: F401

limiter = Limiter(
    get_remote_address,
    storage_uri=os.environ["STORAGE_URI"],
    strategy="moving-window",
    headers_enabled=True,
)
app = FastAPI()
app.state.limiter = limiter
app.add_exception_handler(RateLimitExceeded, _rate_limit_exceeded_handler)


@app.get("/")
@limiter.limit("20/hour")
async def hello(request: Request, response: Response) -> str:
    return "hello"
