"""The middleware, inside a Starlette app."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest
import redis
import redis.asyncio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

import servers
from blocking import PATIENT, run
from proxy import Proxy
from servers import HOST, url, wait_until
from sliding_window import ModuleMissing, Rule
from sliding_window.asgi import RateLimitMiddleware

PLAN = {
    "burst": "1000/s,3/h,5000/d",
    "tokens": Rule("100/h", buckets=60),
    "trial": Rule("1/h", shadow=True),
}


async def echo(request: Request) -> Response:
    decision = getattr(request.state, "rate_limit", None)
    body = (await request.body()).decode()
    return JSONResponse({"remaining": decision and decision.remaining, "body": body})


async def greet(socket: WebSocket) -> None:
    await socket.accept()
    await socket.send_text("hello")
    await socket.close()


def limited(port: int, **options: Any) -> Starlette:
    routes = [WebSocketRoute("/ws", greet), Route("/{path:path}", echo, methods=["GET", "POST"])]
    app = Starlette(routes=routes)
    defaults = {"redis": redis.asyncio.from_url(url(port)), "rule": "2/h", "on_outage": "closed"}
    app.add_middleware(RateLimitMiddleware, **{"timeout": PATIENT, **defaults, **options})
    return app


@contextmanager
def client_of(port: int, **options: Any) -> Iterator[TestClient]:
    with TestClient(limited(port, **options)) as client:
        yield client


def start_up_failure(app: Starlette) -> str:
    sent = []

    async def receive() -> dict[str, str]:
        return {"type": "lifespan.shutdown" if sent else "lifespan.startup"}

    async def send(message: dict[str, str]) -> None:
        sent.append(message)

    with pytest.raises((redis.RedisError, TypeError, ValueError)):
        run(app({"type": "lifespan"}, receive, send))
    assert [message["type"] for message in sent] == ["lifespan.startup.failed"]
    return sent[0]["message"]


def test_it_counts_down_then_answers_429(port: int, server: redis.Redis) -> None:
    with client_of(port) as client:
        assert server.dbsize() == 0
        first, second, denied = (client.post("/", content="text") for _ in range(3))
    assert [first.status_code, second.status_code, denied.status_code] == [200, 200, 429]
    assert first.json() == {"remaining": 1, "body": "text"}
    assert first.headers["RateLimit-Policy"] == '"default";q=2;w=3600'
    assert first.headers["RateLimit"] == '"default";r=1;t=3600'
    assert "Retry-After" not in second.headers
    assert 3500 < int(denied.headers["Retry-After"]) <= 3600
    assert denied.headers["RateLimit"] == f'"default";r=0;t={denied.headers["Retry-After"]}'


def test_a_whole_plan_takes_one_round_trip(proxy: Proxy) -> None:
    async def cost(request: Request) -> dict[str, int]:
        return {"tokens": int(request.query_params["tokens"])}

    with client_of(proxy.port, rule=lambda _: PLAN, cost=cost) as client:
        proxy.commands.clear()
        replies = [client.get(f"/?tokens={tokens}") for tokens in (60, 60, 40)]
    assert proxy.names() == [b"SW.MACQUIRE"] * 3
    assert [reply.status_code for reply in replies] == [200, 429, 200]
    assert replies[2].headers["RateLimit-Policy"].endswith('q=5000;w=86400, "tokens";q=100;w=3600')
    assert replies[2].headers["RateLimit"].startswith('"burst-3600s";r=1;')


@pytest.mark.parametrize("key", ["alice", "", "}", "{}", "a}b{c", 7])
def test_a_plan_on_a_cluster_with_any_key(cluster: list[int], key: str) -> None:
    options = {"redis": redis.asyncio.RedisCluster(HOST, cluster[0]), "key": lambda _: key}
    with client_of(cluster[0], rule=PLAN, **options) as client:
        assert [client.get("/").status_code for _ in range(4)] == [200, 200, 200, 429]


def test_a_request_with_no_key_is_limited_by_its_address(port: int) -> None:
    with client_of(port, rule="1/h", key=lambda request: request.headers.get("key")) as client:
        keys = [{"key": "testclient"}, {"key": "ip:testclient"}, {}, {}, {"key": "testclient"}]
        assert [client.get("/", headers=key).status_code for key in keys] == [200] * 3 + [429] * 2


def test_a_new_plan_keeps_the_usage(port: int) -> None:
    with client_of(port, rule=lambda request: request.query_params["plan"]) as client:
        assert [client.get("/?plan=1/h").status_code for _ in range(2)] == [200, 429]
        assert client.get("/?plan=10/h").json()["remaining"] == 8


@pytest.mark.parametrize(
    ("option", "value"), [("rule", None), ("rule", {}), ("key", object()), ("cost", {"typo": 1})]
)
def test_a_bad_answer_from_a_function_lifts_no_limit(port: int, option: str, value: Any) -> None:
    with (
        client_of(port, on_outage="open", **{option: lambda _: value}) as client,
        pytest.raises((TypeError, ValueError), match=option),
    ):
        client.get("/")


def test_exemptions_and_a_reply_of_ones_own(port: int) -> None:
    options = {
        "exempt": lambda request: request.url.path == "/health",
        "on_denied": lambda _, decision: JSONResponse({"left": decision.remaining}, 429),
    }
    with client_of(port, rule="1/h", **options) as client:
        replies = [client.get(path) for path in ("/health", "/", "/", "/health")]
    assert [reply.status_code for reply in replies] == [200, 200, 429, 200]
    assert replies[2].json() == {"left": 0}
    assert "Retry-After" in replies[2].headers


def test_opening_a_websocket_is_a_request(port: int) -> None:
    with client_of(port, rule="1/h", key=lambda request: request.method) as client:
        with client.websocket_connect("/ws") as socket:
            assert socket.receive_text() == "hello"
        with pytest.raises(WebSocketDisconnect), client.websocket_connect("/ws"):
            pytest.fail("the socket opened")


def test_a_lost_reply_counts_once(proxy: Proxy) -> None:
    with client_of(proxy.port, redis=redis.asyncio.Redis(host=HOST, port=proxy.port)) as client:
        proxy.lossy = True
        assert [client.get("/").status_code for _ in range(3)] == [200, 200, 429]
    assert proxy.lost == 3


@pytest.mark.parametrize(("choice", "status"), [("open", 200), ("closed", 503)])
def test_an_outage_is_logged_once_and_ends(
    proxy: Proxy, caplog: pytest.LogCaptureFixture, choice: str, status: int
) -> None:
    with client_of(proxy.port, rule="1/h", on_outage=choice) as client:
        proxy.down = True
        replies = [client.get("/") for _ in range(3)]
        proxy.down = False
        wait_until(lambda: "RateLimit" in client.get("/").headers)
        assert client.get("/").status_code == 429
    assert [(each.status_code, "RateLimit" in each.headers) for each in replies] == [
        (status, False)
    ] * 3
    assert caplog.text.count("has started") == 1
    assert choice == "closed" or replies[0].json()["remaining"] is None


def test_it_starts_during_an_outage(caplog: pytest.LogCaptureFixture) -> None:
    with client_of(servers.free_port()) as client:
        assert HOST in caplog.text
        assert client.get("/").status_code == 503


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on_outage": "ajar"}, "on_outage"),
        ({"local_share": 4}, "local_share"),
        ({"rule": Rule("1/s", lease=True)}, "`hold`"),
        ({"rule": "5/fortnight"}, "fortnight"),
        ({"rule": 100}, "rule must be"),
        ({"rule": Rule("1/s", shadow=True, ban="1m")}, "SHADOW"),
        ({"cost": {"typo": 1}}, "typo"),
        ({"cost": -1}, "COST"),
        ({"key": "x-api-key"}, "key must be a function"),
    ],
)
def test_a_bad_option_stops_the_start(port: int, options: dict[str, Any], message: str) -> None:
    assert message in start_up_failure(limited(port, **options))


def test_a_blocking_client_stops_the_start(port: int) -> None:
    assert "asyncio client" in start_up_failure(limited(port, redis=redis.Redis(HOST, port)))


def test_a_rule_shared_with_a_script_starts(port: int) -> None:
    with client_of(port, rule=Rule("1/h", scores="s")) as client:
        assert [client.get("/").status_code for _ in range(2)] == [200, 429]


def test_two_limits_need_two_prefixes(port: int) -> None:
    def twice(**options: str) -> Starlette:
        app, client = limited(port), redis.asyncio.from_url(url(port))
        app.add_middleware(
            RateLimitMiddleware, redis=client, rule="9/h", on_outage="open", **options
        )
        return app

    assert "its own prefix" in start_up_failure(twice())
    with TestClient(twice(prefix="site:")) as client:
        assert [client.get("/").status_code for _ in range(3)] == [200, 200, 429]


def test_a_missing_module_never_fails_open(bare_port: int) -> None:
    assert "docs/installing.md" in start_up_failure(limited(bare_port, on_outage="open"))
    with pytest.raises(ModuleMissing):
        TestClient(limited(bare_port, on_outage="open")).get("/")
