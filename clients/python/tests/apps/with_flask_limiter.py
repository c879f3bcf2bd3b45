import os

from flask import Flask
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address

import sliding_window.limits  # noqa: F401

app = Flask(__name__)
limiter = Limiter(
    get_remote_address,
    app=app,
    storage_uri=os.environ["STORAGE_URI"],
    strategy="moving-window",
    headers_enabled=True,
)


@app.get("/")
@limiter.limit("20/hour")
def hello() -> str:
    return "hello"
