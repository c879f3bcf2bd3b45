"""RESP2, for connections whose replies may come long after their callers have left."""

from collections.abc import Callable, Sequence
from typing import Any

from redis.connection import DefaultParser
from redis.exceptions import InvalidResponse

from .._rule import Word

_INTEGER, _ARRAY, _BULK, _SIMPLE, _ERROR = b":*$+-"
_parse_error: Callable[[str], Exception] = DefaultParser.parse_error


class _Incomplete(Exception):
    pass


def pack(words: Sequence[Word], encode: Callable[[Word], bytes]) -> bytes:
    parts = [b"*%d\r\n" % len(words)]
    for word in words:
        data = word if type(word) is bytes else encode(word)
        parts.append(b"$%d\r\n%b\r\n" % (len(data), data))
    return b"".join(parts)


class Parser:
    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[Any]:
        """The replies that `data` completes. An error is redis-py's exception, not yet raised."""
        data = self._rest + data
        replies: list[Any] = []
        start = 0
        try:
            while start < len(data):
                start = _read(data, start, 1, replies)
        except _Incomplete:
            pass
        self._rest = data[start:]
        return replies


def _read(data: bytes, start: int, count: int, values: list[Any]) -> int:
    """Adds `count` values to the list, and returns where they end."""
    for _ in range(count):
        end = data.find(b"\r\n", start)
        if end < 0:
            raise _Incomplete
        kind, line, start = data[start], data[start + 1 : end], end + 2
        value: Any
        if kind == _INTEGER:
            value = int(line)
        elif line == b"-1":
            value = None
        elif kind == _ARRAY:
            value = []
            start = _read(data, start, int(line), value)
        elif kind == _BULK:
            end = start + int(line)
            if end + 2 > len(data):
                raise _Incomplete
            value, start = data[start:end], end + 2
        elif kind == _SIMPLE:
            value = line
        elif kind == _ERROR:
            value = _parse_error(line.decode(errors="replace"))
        else:
            raise InvalidResponse(f"the server's reply is not RESP2: {line[:100]!r}")
        values.append(value)
    return start
