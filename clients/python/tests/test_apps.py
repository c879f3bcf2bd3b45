"""Real apps over HTTP, with several worker processes on one limit."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from servers import HOST, free_port, listening, python_environment, url

pytestmark = pytest.mark.slow

APPS = Path(__file__).parent / "apps"


def command(app: str, port: int) -> list[str]:
    if app == "with_flask_limiter":
        # The workers fork after the storage has connected.
        server = f"gunicorn --preload --workers 2 --no-control-socket --bind {HOST}:{port}"
    else:
        server = f"uvicorn --host {HOST} --port {port}"
    return [sys.executable, "-m", *server.split(), f"{app}:app"]


def environment(uri: str) -> dict[str, object]:
    return {"cwd": APPS, "env": {**python_environment(), "STORAGE_URI": uri}}


@contextmanager
def serving(app: str, uri: str) -> Iterator[list[int]]:
    """Two servers on a port each, so that both are sure to get requests."""
    ports = [free_port(), free_port()]
    with ExitStack() as stack:
        for port in ports:
            stack.enter_context(listening(command(app, port), port, **environment(uri)))
        yield ports


def get_all(ports: list[int], count: int, threads: int) -> list[httpx.Response]:
    with httpx.Client(timeout=60, trust_env=False) as client, ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda n: client.get(f"http://{HOST}:{ports[n % 2]}"), range(count)))


@pytest.mark.parametrize("app", ["with_slowapi", "with_flask_limiter"])
def test_workers_share_a_limit_as_on_the_stock_storage(app: str, port: int) -> None:
    with serving(app, url(port)) as stock, serving(app, f"sw+{url(port)}") as ours:
        for ports in stock, ours:
            in_turn = get_all(ports, 4, threads=1)
            remaining = [reply.headers["X-RateLimit-Remaining"] for reply in in_turn]
            assert remaining == ["19", "18", "17", "16"]
            at_once = get_all(ports, 60, threads=8)
            assert sorted(reply.status_code for reply in at_once) == [200] * 16 + [429] * 44
            waits = [int(each.headers["Retry-After"]) for each in at_once if each.is_error]
            assert 3500 < min(waits) <= max(waits) <= 3601


def test_workers_share_the_middlewares_limit(port: int) -> None:
    with serving("with_middleware", url(port)) as ports:
        replies = get_all(ports, 60, threads=8)
    assert sorted(reply.status_code for reply in replies) == [200] * 20 + [429] * 40
    remaining = {reply.headers["RateLimit"].split(";")[1] for reply in replies}
    assert remaining == {f"r={left}" for left in range(20)}


@pytest.mark.parametrize(
    ("app", "scheme"),
    [("with_middleware", ""), ("with_slowapi", "sw+"), ("with_flask_limiter", "sw+")],
)
def test_an_app_does_not_start_without_the_module(app: str, scheme: str, bare_port: int) -> None:
    options = {"capture_output": True, "timeout": 60, **environment(scheme + url(bare_port))}
    result = subprocess.run(command(app, free_port()), check=False, **options)
    assert result.returncode != 0
    assert b"does not have the sliding-window module" in result.stderr
