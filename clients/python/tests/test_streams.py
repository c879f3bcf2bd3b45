"""Holds that a streamed response carries."""

import asyncio
import gc
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

import pytest
import redis.asyncio
from starlette.requests import ClientDisconnect

from blocking import PATIENT, Flavour, run
from servers import url, used, wait_until
from sliding_window import AsyncHold, AsyncLimiter, Hold, Limit, Rule
from sliding_window.asgi import HeldResponse

LIMITS = [Limit("tokens", "100/h", 50), Limit("slots", Rule("1/h", lease=True))]
# The tokens that stand after each way to end. A stream that never started has reported nothing.
ENDINGS = [("read", 3), ("fails", 2), ("closed", 1), ("dropped", 1), ("unread", 50)]


def chunks(hold: Hold | AsyncHold, fails: bool) -> Iterator[str]:
    count = 0
    try:
        for count in 1, 2, 3:
            if fails and count == 2:
                raise KeyError
            yield "chunk"
    finally:
        hold.used = count


async def async_chunks(hold: AsyncHold, fails: bool = False) -> AsyncIterator[str]:
    source = chunks(hold, fails)
    try:
        for chunk in source:
            yield chunk
    finally:
        source.close()


def state(port: int) -> tuple[int, int]:
    return used(port, "tokens"), used(port, "slots")


def async_limiter(port: int) -> AsyncLimiter:
    return AsyncLimiter(redis.asyncio.from_url(url(port)), timeout=PATIENT)


@pytest.mark.parametrize(("ending", "tokens"), ENDINGS)
def test_a_blocking_stream(port: int, ending: str, tokens: int) -> None:
    hold = Flavour(False).at(port).hold(LIMITS)
    stream = hold.stream(chunks(hold, ending == "fails"))
    assert state(port) == (50, 1)
    if ending in ("read", "fails"):
        with suppress(KeyError):
            assert list(stream) == ["chunk"] * 3
    elif ending != "unread":
        next(stream)
    if ending == "dropped":
        del stream, hold
        wait_until(lambda: state(port) == (tokens, 0))
    elif ending in ("closed", "unread"):
        stream.close()
    assert state(port) == (tokens, 0)


@pytest.mark.parametrize(("ending", "tokens"), ENDINGS)
def test_an_asyncio_stream(port: int, ending: str, tokens: int) -> None:
    async def scenario() -> Any:
        hold = await async_limiter(port).hold(LIMITS)
        stream = hold.stream(async_chunks(hold, ending == "fails"))
        if ending in ("read", "fails"):
            with suppress(KeyError):
                assert [chunk async for chunk in stream] == ["chunk"] * 3
        elif ending != "unread":
            await anext(stream)
        return None if ending == "dropped" else stream

    stream = run(scenario())
    if ending in ("closed", "unread"):
        stream.close()  # From another thread, as Django does.
    wait_until(lambda: state(port) == (tokens, 0))


def test_a_hold_that_is_dropped_does_not_keep_its_lease(port: int) -> None:
    async def forget() -> None:
        (await async_limiter(port).hold(LIMITS)).used = 7

    run(forget())
    gc.collect()
    wait_until(lambda: state(port) == (7, 0))


@pytest.mark.parametrize("spec", ["2.3", "2.4"])
@pytest.mark.parametrize(("messages", "tokens"), [(0, 50), (1, 1), (99, 3)])
def test_a_response_ends_its_hold_when_its_reader_goes(
    port: int, spec: str, messages: int, tokens: int
) -> None:
    sent, gone = [], asyncio.Event()

    async def receive() -> dict[str, str]:
        await gone.wait()
        return {"type": "http.disconnect"}

    async def send(message: dict[str, Any]) -> None:
        sent.append(message)
        if len(sent) > messages:
            if spec == "2.4":
                raise BrokenPipeError
            gone.set()
            await asyncio.Event().wait()

    async def scenario() -> tuple[int, int]:
        hold = await async_limiter(port).hold(LIMITS)
        response = HeldResponse(hold, async_chunks(hold))
        with suppress(ClientDisconnect):
            await response({"type": "http", "asgi": {"spec_version": spec}}, receive, send)
        return state(port)

    assert run(scenario()) == (tokens, 0)
    assert b"ratelimit" in dict(sent[0]["headers"])
