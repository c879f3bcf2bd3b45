"""A proxy in front of a test's server, which records commands and can lose replies."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from servers import HOST

_WRITES = b"SW.ACQUIRE", b"SWC.INCR", b"SW.MACQUIRE", b"SW.SETTLE", b"SW.REFUND", b"SW.BAN"


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target: int) -> None:
        super().__init__((HOST, 0), _Connection)
        self.target = target
        self.port = self.server_address[1]
        self.commands: list[list[bytes]] = []
        self.lossy = False
        """Every other write is run by the server, and its connection cut before the reply."""
        self.lost = 0
        self.down = False
        self.passing = threading.Event()
        """Commands are held back while this is clear."""
        self.passing.set()
        self._writes = 0

    def loses_reply_to(self, command: list[bytes]) -> bool:
        if not self.lossy or command[0] not in _WRITES:
            return False
        self._writes += 1
        return self._writes % 2 == 1

    def names(self) -> list[bytes]:
        return [command[0] for command in self.commands]


class _Connection(socketserver.StreamRequestHandler):
    server: Proxy
    disable_nagle_algorithm = True
    losing = False

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection((HOST, self.server.target)) as upstream:
            threading.Thread(target=self.pass_replies, args=(upstream,), daemon=True).start()
            while (command := _read_command(self.rfile)) and not self.server.down:
                self.server.commands.append(command)
                self.server.passing.wait()
                self.losing = self.server.loses_reply_to(command)
                words = (b"$%d\r\n%s\r\n" % (len(word), word) for word in command)
                upstream.sendall(b"*%d\r\n%s" % (len(command), b"".join(words)))
            upstream.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, upstream: socket.socket) -> None:
        with suppress(OSError):
            while (reply := upstream.recv(65536)) and not self.losing:
                self.request.sendall(reply)
            self.server.lost += self.losing
            self.request.shutdown(socket.SHUT_RDWR)


def _read_command(stream: BinaryIO) -> list[bytes]:
    count = int(stream.readline()[1:] or 0)
    return [stream.read(int(stream.readline()[1:]) + 2)[:-2] for _ in range(count)]


@contextmanager
def proxy_to(port: int) -> Iterator[Proxy]:
    with Proxy(port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.passing.set()
            proxy.shutdown()


def through(proxies: list[Proxy]) -> Callable[[tuple[str, int]], tuple[str, int]]:
    """A cluster client's `address_remap`."""
    ports = {proxy.target: proxy.port for proxy in proxies}
    return lambda address: (HOST, ports.get(address[1], address[1]))
