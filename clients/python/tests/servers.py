"""Real servers on loopback, for the tests, the benchmark and the release check."""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
# Each pytest worker has its own ports, so none takes one that another has just found free.
_FIRST_PORT = 10_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_ports_given: set[int] = set()
_processes: dict[int, subprocess.Popen] = {}


def free_port() -> int:
    """A port below the range that outgoing connections draw on."""
    while True:
        port = _FIRST_PORT + secrets.randbelow(1000)
        if port not in _ports_given:
            _ports_given.add(port)
            with suppress(OSError), socket.create_server((HOST, port)):
                return port


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def python_environment() -> dict[str, str]:
    """Makes a program import the copies of the package and of redis-py that these tests do."""
    paths = Path(__file__).parents[1] / "src", Path(redis.__file__).parents[1]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}


def url(port: int) -> str:
    return f"redis://{HOST}:{port}"


def connect(port: int) -> redis.Redis:
    return redis.Redis.from_url(url(port), protocol=2, retry=Retry(NoBackoff(), 3))


def used(port: int, key: str, rule: str = "1/h") -> int:
    with connect(port) as client:
        return client.execute_command("SW.INFO", key, *rule.split(), "RETURN", "used")[0]


def names(port: int) -> dict[str, dict[str, int]]:
    """The counts of each `NAME`."""
    with connect(port) as client:
        info, start = client.info("sw"), "sw_limit_"
    return {name.removeprefix(start): info[name] for name in info if name.startswith(start)}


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
def server(
    *settings: str, module: bool = True, sentinel: bool = False, port: int | None = None
) -> Iterator[int]:
    """Starts `$SW_SERVER`, with `$SW_MODULE` unless told not to, and gives its port."""
    port = port or free_port()
    lines = [f"bind {HOST}", f"port {port}", *settings]
    if not sentinel:
        lines += 'save ""', "repl-diskless-sync-delay 0"
    if module and not sentinel:
        lines.append(f'loadmodule "{os.environ["SW_MODULE"]}"')
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "server.conf")
        config.write_text("\n".join(lines) + "\n")
        command = [os.environ["SW_SERVER"], str(config), *(["--sentinel"] if sentinel else [])]
        with listening(command, port, cwd=folder) as process:
            _processes[port] = process
            try:
                yield port
            finally:
                process.kill()  # A server that is busy with a script would not end otherwise.


def tls(folder: Path) -> tuple[int, list[str], Path]:
    """A port, the settings that serve TLS on it, and their self-signed certificate."""
    certificate, key, port = folder / "certificate", folder / "key", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = "-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    settings = [f"tls-port {port}", f"tls-cert-file {certificate}", f"tls-key-file {key}"]
    return port, [*settings, "tls-auth-clients no"], certificate


@contextmanager
def frozen(port: int) -> Iterator[None]:
    """Stops a server for the block. Its sockets stay open, and the kernel still takes data."""
    process = _processes[port]
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def kill(port: int) -> None:
    _processes[port].kill()
    _processes[port].wait()


@contextmanager
def cluster(*common: str, module: bool = True, size: int = 2) -> Iterator[list[int]]:
    with ExitStack() as stack:
        buses = [free_port() for _ in range(size)]
        settings = [("cluster-enabled yes", f"cluster-port {bus}") for bus in buses]
        ports = [stack.enter_context(server(*each, *common, module=module)) for each in settings]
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
def sentinel(primary: int, *settings: str) -> Iterator[int]:
    """Starts a Sentinel that watches `primary` under the name `limits`."""
    with server(f"sentinel monitor limits {HOST} {primary} 1", *settings, sentinel=True) as port:
        yield port
