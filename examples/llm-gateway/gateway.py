"""Limits the requests, tokens, money and open chats of each API key and its organisation."""

import os
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel, Field
from redis.asyncio import Redis

import provider
from sliding_window import AsyncLimiter, Denied, Keyed, Plan, Rule, plan_limits
from sliding_window.asgi import HeldResponse, handle_denied

# An API key is a secret, so usage is counted by the name of its owner.
ACCOUNTS = {"key-a": ("a", "acme"), "key-b": ("b", "acme"), "key-c": ("c", "other")}
PROMPT_PRICE, ANSWER_PRICE = 0.15, 0.6  # Millionths of a dollar for a token.

app = FastAPI(exception_handlers={Denied: handle_denied})
limiter = AsyncLimiter(Redis.from_url(os.environ["REDIS_URL"]), on_outage="closed")


class Chat(BaseModel):
    prompt: str
    max_tokens: int = Field(100, ge=1, le=100_000)


async def account(x_api_key: Annotated[str, Header()]) -> tuple[str, Plan]:
    if x_api_key not in ACCOUNTS:
        raise HTTPException(401)
    user, org = ACCOUNTS[x_api_key]
    return user, {
        "requests": "20/h",
        "tokens": "10000/h",
        "money": Rule("1000000/month", fixed=True),
        "chats": Rule("2/30s", lease=True),
        "org-requests": Keyed("30/h", org),
        "org-tokens": Keyed("15000/h", org),
        "org-money": Keyed(Rule("5000000/month", fixed=True), org),
    }


Account = Annotated[tuple[str, Plan], Depends(account)]


def costs(prompt: int, answer: int) -> dict[str, float]:
    tokens, money = prompt + answer, prompt * PROMPT_PRICE + answer * ANSWER_PRICE
    return {"tokens": tokens, "money": money, "org-tokens": tokens, "org-money": money}


@app.post("/chat")
async def chat(chat: Chat, account: Account) -> HeldResponse:
    user, plan = account
    prompt = provider.count_tokens(chat.prompt)
    hold = await limiter.hold(plan_limits(plan, user, costs(prompt, chat.max_tokens)))
    hold.report(costs(prompt, 0))

    async def answer() -> AsyncIterator[str]:
        tokens = 0
        async for token in provider.complete(chat.prompt, chat.max_tokens):
            tokens += 1
            hold.report(costs(prompt, tokens))
            yield token

    return HeldResponse(hold, answer(), media_type="text/plain")


@app.get("/usage")
async def usage(account: Account) -> dict[str | None, dict[str, int]]:
    user, plan = account
    return {
        limit.policy: {"used": window.used, "limit": window.limit}
        for limit in plan_limits(plan, user)
        for window in await limiter.info(limit.key, limit.rule)
    }
