"""Real servers on loopback, for the tests, the benchmark and the release check."""

import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis

HOST = "127.0.0.1"
_ports_given: set[int] = set()


def free_port() -> int:
    """A port below the range that outgoing connections draw on."""
    while True:
        port = 10_000 + secrets.randbelow(10_000)
        if port not in _ports_given:
            _ports_given.add(port)
            with suppress(OSError), socket.create_server((HOST, port)):
                return port


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def url(port: int) -> str:
    return f"redis://{HOST}:{port}"


def connect(port: int) -> redis.Redis:
    return redis.Redis.from_url(url(port), protocol=2)


@contextmanager
def listening(command: list[str], port: int, **options: object) -> Iterator[subprocess.Popen]:
    """Runs a program until the block ends, and waits for it to open its port."""

    def is_open() -> bool:
        output.seek(0)
        assert process.poll() is None, f"{command} exited: {output.read().decode()}"
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with (
        tempfile.TemporaryFile("a+b") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **options) as process,
    ):
        try:
            wait_until(is_open)
            yield process
        finally:
            process.terminate()


@contextmanager
def server(*settings: str, module: bool = True, sentinel: bool = False) -> Iterator[int]:
    """Starts `$SW_SERVER`, with `$SW_MODULE` unless told not to, and gives its port."""
    port = free_port()
    lines = [f"bind {HOST}", f"port {port}", *settings]
    if not sentinel:
        lines += 'save ""', "shutdown-on-sigterm now", "repl-diskless-sync-delay 0"
    if module and not sentinel:
        lines.append(f'loadmodule "{os.environ["SW_MODULE"]}"')
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "server.conf")
        config.write_text("\n".join(lines) + "\n")
        command = [os.environ["SW_SERVER"], str(config), *(["--sentinel"] if sentinel else [])]
        with listening(command, port, cwd=folder):
            yield port


@contextmanager
def cluster(*, module: bool = True, size: int = 2) -> Iterator[list[int]]:
    with ExitStack() as stack:
        buses = [free_port() for _ in range(size)]
        settings = [("cluster-enabled yes", f"cluster-port {bus}") for bus in buses]
        ports = [stack.enter_context(server(*each, module=module)) for each in settings]
        nodes = [stack.enter_context(connect(port)) for port in ports]
        for index, node in enumerate(nodes):
            slots = 16384 * index // size, 16384 * (index + 1) // size - 1
            node.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        for node in nodes[1:]:
            node.execute_command("CLUSTER", "MEET", HOST, ports[0], buses[0])
        wait_until(
            lambda: all(b"state:ok" in node.execute_command("CLUSTER", "INFO") for node in nodes)
        )
        yield ports


@contextmanager
def sentinel(primary: int) -> Iterator[int]:
    """Starts a Sentinel that watches `primary` under the name `limits`."""
    with server(f"sentinel monitor limits {HOST} {primary} 1", sentinel=True) as port:
        yield port
