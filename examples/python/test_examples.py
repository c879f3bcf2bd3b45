import math

import pytest
import redis
import redis.asyncio
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from middleware import RateLimit
from token_budget import OverBudget, complete


def service(socket_path: str, limit: int) -> TestClient:
    app = Starlette(routes=[Route("/", lambda _: PlainTextResponse("Hello"))])
    connection = redis.asyncio.Redis(unix_socket_path=socket_path)
    app.add_middleware(RateLimit, redis=connection, limit=limit, window="100.5s")
    return TestClient(app)


def test_the_middleware_counts_down_then_answers_429(socket_path: str) -> None:
    with service(socket_path, limit=2) as client:
        first, second, denied = (client.get("/") for _ in range(3))
    assert [first.status_code, second.status_code, denied.status_code] == [200, 200, 429]
    remaining = [reply.headers["X-RateLimit-Remaining"] for reply in (first, second, denied)]
    assert remaining == ["1", "0", "0"]
    assert first.headers["X-RateLimit-Reset"] == "101"
    assert "Retry-After" not in first.headers
    server = redis.Redis(unix_socket_path=socket_path)
    wait_ms = server.execute_command("SW.TTL", "http:testclient", "100.5s", 2)
    assert math.ceil(wait_ms / 1000) <= int(denied.headers["Retry-After"]) <= 101


def test_a_limit_of_zero_promises_no_retry(socket_path: str) -> None:
    with service(socket_path, limit=0) as client:
        reply = client.get("/")
    assert reply.status_code == 429
    assert "Retry-After" not in reply.headers


def test_the_budget_ends_at_what_was_really_used(socket_path: str) -> None:
    server = redis.Redis(unix_socket_path=socket_path)

    def tokens_left() -> int:
        return server.execute_command("SW.AVAILABLE", "{llm:a}:tokens", "1m", 10_000)

    def fail() -> tuple[str, int]:
        raise TimeoutError

    assert complete(server, "a", 4000, lambda: ("short", 1000)) == "short"
    assert tokens_left() == 9000
    assert complete(server, "a", 4000, lambda: ("long", 6000)) == "long"
    assert tokens_left() == 3000
    with pytest.raises(TimeoutError):
        complete(server, "a", 3000, fail)
    assert tokens_left() == 3000

    with pytest.raises(OverBudget) as later:
        complete(server, "a", 3001, fail)
    assert 0 < later.value.wait_ms <= 60_000
    with pytest.raises(OverBudget) as never:
        complete(server, "a", 10_001, fail)
    assert never.value.wait_ms is None
    assert server.execute_command("SW.AVAILABLE", "{llm:a}:requests", "1m", 60) == 57
