"""A stand-in for a model's API, which streams one token for each word of the prompt."""

import asyncio
from collections.abc import AsyncIterator


def count_tokens(text: str) -> int:
    return len(text.split())


async def complete(prompt: str, max_tokens: int) -> AsyncIterator[str]:
    for word in prompt.split()[:max_tokens]:
        await asyncio.sleep(0.02)
        yield f"{word} "
