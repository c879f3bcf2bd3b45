"""The example in examples/llm-gateway, with two workers."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import pytest

import servers
from proxy import Proxy, proxy_to
from servers import HOST, free_port, listening, url, wait_until

pytestmark = pytest.mark.slow

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE.parents[1]
ENDLESS = {"prompt": "word " * 2000, "max_tokens": 2000}


@pytest.fixture(scope="module")
def running(shared_port: int) -> Iterator[tuple[int, Proxy]]:
    web = free_port()
    command = f"-m uvicorn --workers 2 --timeout-worker-healthcheck 60 --host {HOST} --port {web}"
    with proxy_to(shared_port) as proxy:
        environment = {**servers.python_environment(), "REDIS_URL": url(proxy.port)}
        options = {"cwd": ROOT / "examples/llm-gateway", "env": environment}
        with listening([sys.executable, *command.split(), "gateway:app"], web, **options):
            yield web, proxy


def client_of(web: int) -> httpx.Client:
    # A connection for each request reaches both workers.
    limits = httpx.Limits(max_keepalive_connections=0)
    options = {"timeout": 60, "trust_env": False, "limits": limits}
    return httpx.Client(base_url=f"http://{HOST}:{web}", headers={"x-api-key": "key-a"}, **options)


@pytest.fixture
def gateway(running: tuple[int, Proxy], port: int) -> Iterator[httpx.Client]:
    with client_of(running[0]) as client:
        yield client


def usage(gateway: httpx.Client, key: str = "key-a") -> dict[str, int]:
    limits = gateway.get("/usage", headers={"x-api-key": key}).json()
    return {name: each["used"] for name, each in limits.items()}


def chat(gateway: httpx.Client, key: str = "key-a", **body: Any) -> httpx.Response:
    reply = gateway.post("/chat", json={"prompt": "hi", **body}, headers={"x-api-key": key})
    wait_until(lambda: usage(gateway, key)["chats"] == 0)
    return reply


def test_a_chat_is_settled_in_two_round_trips(
    gateway: httpx.Client, running: tuple[int, Proxy]
) -> None:
    proxy = running[1]
    proxy.commands.clear()
    reply = chat(gateway, prompt="one two three four five", max_tokens=3)
    assert reply.text == "one two three "
    assert '"tokens";r=9992;t=3600' in reply.headers["RateLimit"]
    writes = [name for name in proxy.names() if name.startswith(b"SW") and name != b"SW.INFO"]
    assert writes == [b"SW.MACQUIRE"] * 2
    chat(gateway, "key-b", max_tokens=5000)
    own = {"requests": 1, "tokens": 8, "money": 3, "chats": 0}
    assert usage(gateway) == {**own, "org-requests": 2, "org-tokens": 10, "org-money": 4}


def test_the_organisations_denial_is_a_429_that_costs_the_key_nothing(
    gateway: httpx.Client, port: int
) -> None:
    words = "SW.ACQUIRE", "ratelimit:{key:acme}:org-tokens", "15000/h", "COST", 14_950
    servers.connect(port).execute_command(*words)
    reply = chat(gateway)
    assert reply.status_code == 429
    assert reply.headers["RateLimit"] == f'"org-tokens";r=50;t={reply.headers["Retry-After"]}'
    assert usage(gateway)["requests"] == 0
    assert chat(gateway, "key-c").status_code == 200


def test_chats_are_capped_and_an_abandoned_one_pays_for_what_it_got(gateway: httpx.Client) -> None:
    with (
        gateway.stream("POST", "/chat", json=ENDLESS) as first,
        gateway.stream("POST", "/chat", json=ENDLESS) as second,
    ):
        third = gateway.post("/chat", json={"prompt": "hi"})
        assert [each.status_code for each in (first, second, third)] == [200, 200, 429]
        assert (third.headers["RateLimit"], third.headers.get("Retry-After")) == (
            '"chats";r=0',
            None,
        )
        assert usage(gateway)["tokens"] == 8000
        next(first.iter_text())
    wait_until(lambda: usage(gateway)["chats"] == 0)
    assert 4000 < usage(gateway)["tokens"] < 8000


def test_it_shares_a_limit_with_an_express_app(gateway: httpx.Client, port: int) -> None:
    web, script = free_port(), (PACKAGE / "tests/apps/with_express.mjs").read_text()
    options = {
        "cwd": ROOT / "clients/node",
        "env": {**os.environ, "PORT": str(web), "REDIS_URL": url(port)},
    }
    with (
        listening(["node", "--input-type=module", "--eval", script], web, **options),
        client_of(web) as express,
    ):
        replies = []
        for _ in range(11):
            replies += express.get("/", headers={"x-user": "a"}), chat(gateway)
    assert [each.status_code for each in replies] == [200] * 20 + [429] * 2
    for reply in replies:
        assert reply.headers["RateLimit-Policy"].startswith('"requests";q=20;w=3600')
