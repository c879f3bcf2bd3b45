"""Prints the package's speed beside the stock Redis storage: one client, one server."""

import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import limits
from limits.storage import storage_from_string
from limits.strategies import MovingWindowRateLimiter

import sliding_window.limits  # noqa: F401
from servers import HOST, connect, free_port, listening, server, url

ROUNDS = 400


def race(calls: dict[str, Callable[[], object]], batch: int) -> dict[str, float]:
    """Seconds a call: the median over rounds in which the calls take turns, to share any noise."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(batch):
                assert call(), f"{name} was denied"
            times[name].append((time.perf_counter() - start) / batch)
    return {name: median(seconds) for name, seconds in times.items()}


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def compared(figure: float, ratio: float) -> tuple[str, str]:
    return f"{figure:,.0f}", f"{ratio:,.2f}x"


def table(*heads: str) -> None:
    print()
    row(*heads)
    print("|---|" + "--:|" * (len(heads) - 1))


@contextmanager
def app_client(app: str, port: int) -> Iterator[Callable[[], bool]]:
    """Serves an app with uvicorn, and gives a function that requests its page."""

    def get() -> bool:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n")
        reply = connection.recv(4096)
        assert reply.startswith(b"HTTP/1.1 200"), reply
        while not reply.endswith(b'"hello"'):
            reply += connection.recv(4096)
        return (b"ratelimit" in reply) == (app != "bare")

    web = free_port()
    options = f"--factory --no-access-log --timeout-keep-alive 600 --host {HOST} --port {web}"
    command = [sys.executable, "-m", "uvicorn", *options.split(), f"apps:{app}"]
    environment = {**os.environ, "STORAGE_URI": url(port)}
    with (
        listening(command, web, cwd=Path(__file__).parent, env=environment),
        socket.create_connection((HOST, web)) as connection,
    ):
        yield get


def middleware(port: int) -> None:
    with ExitStack() as stack:
        apps = "bare", "ours", "slowapi_moving", "slowapi_fixed"
        seconds = race({app: stack.enter_context(app_client(app, port)) for app in apps}, 25)
    added = {app: (seconds[app] - seconds["bare"]) * 1e6 for app in apps}
    table("Time added to a request: three windows, with headers", "slowapi", "Ours", "Less by")
    for strategy in "moving", "fixed":
        stock, ours = added[f"slowapi_{strategy}"], added["ours"]
        row(
            f"Against its {strategy} window",
            f"{stock:.0f} µs",
            f"{ours:.0f} µs",
            f"{stock / ours:.2f}x",
        )


def storages(port: int) -> None:
    # A storage that may resend a call, as on a cluster, gives each charge an ID.
    uris = {
        "stock": url(port),
        "ours": f"sw+{url(port)}",
        "ids": f"sw+{url(port)}?retry_on_timeout=1",
    }
    limiters = {
        name: MovingWindowRateLimiter(storage_from_string(uri, key_prefix=name.ljust(6, "_")))
        for name, uri in uris.items()
    }
    item, client = limits.parse("10000000/minute"), connect(port)

    def hit(limiter: MovingWindowRateLimiter, cost: int = 1) -> bool:
        return limiter.hit(item, "user", cost=cost)

    def hit_with_stats(limiter: MovingWindowRateLimiter) -> object:
        return limiter.hit(item, "user") and limiter.get_window_stats(item, "user")

    with_ids = "Ours, with retries on", "By"
    table("`limits`, moving window: calls a second", "Stock", "Ours", "More by", *with_ids)
    for label, call, batch in (
        ("`hit`", hit, 100),
        ("`hit` with `get_window_stats`", hit_with_stats, 100),
        ("`hit` at cost 4,000", partial(hit, cost=4000), 5),
    ):
        client.flushall()
        seconds = race({name: partial(call, each) for name, each in limiters.items()}, batch)
        stock, ours, ids = (1 / each for each in seconds.values())
        row(label, f"{stock:,.0f}", *compared(ours, ours / stock), *compared(ids, ids / stock))

    def memory(name: str, hits: int, cost: int) -> int:
        client.flushall()
        for _ in range(hits):
            assert hit(limiters[name], cost)
            time.sleep(0.002)  # The module would merge the hits of one millisecond.
        (key,) = client.keys()
        return client.memory_usage(key, samples=0)

    table("`limits`, moving window: bytes in a key", "Stock", "Ours", "Less by", *with_ids)
    for hits, cost in (250, 4000), (25, 4000), (100, 1):
        stock, ours, ids = (memory(name, hits, cost) for name in limiters)
        label = f"{hits} hits at cost {cost:,}"
        row(label, f"{stock:,}", *compared(ours, stock / ours), *compared(ids, stock / ids))


def main() -> None:
    with server() as port:
        info = connect(port).info()
        name = info.get("server_name", "redis")
        packages = ", ".join(f"{each} {version(each)}" for each in ("redis", "limits", "slowapi"))
        python, release = sys.version.split()[0], info[f"{name}_version"]
        print(f"Python {python} with {packages}, on {name}-server {release}.")
        middleware(port)
        storages(port)


if __name__ == "__main__":
    main()
