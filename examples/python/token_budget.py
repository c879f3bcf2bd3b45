"""Requests and tokens per minute for an LLM call: charge an estimate, then settle."""

from collections.abc import Callable

from redis import Redis

REQUESTS_PER_MINUTE = 60
TOKENS_PER_MINUTE = 10_000


class OverBudget(Exception):
    """`wait_ms` is how long until the call fits, or None if it never will."""

    def __init__(self, wait_ms: int | None) -> None:
        super().__init__(wait_ms)
        self.wait_ms = wait_ms


def complete(redis: Redis, user: str, estimate: int, call: Callable[[], tuple[str, int]]) -> str:
    """Runs `call`, which returns an answer and the tokens it used, within the user's budget."""
    # The braces keep a user's keys in one cluster slot.
    requests = (f"{{llm:{user}}}:requests", "1m", REQUESTS_PER_MINUTE)
    tokens = (f"{{llm:{user}}}:tokens", "1m", TOKENS_PER_MINUTE)
    limits = redis.execute_command(
        "SW.MACQUIRE", *requests, "AND", *tokens, "COST", estimate, "WITHINFO"
    )
    allowed, _, _, _, receipt = limits[1]
    if not allowed:
        waits = [wait_ms for _, _, wait_ms, _, _ in limits]
        raise OverBudget(None if -1 in waits else max(waits))

    used = 0  # A call that fails gives its tokens back, but still counts as a request.
    try:
        answer, used = call()
        return answer
    finally:
        if used < estimate:
            redis.execute_command("SW.REFUND", tokens[0], receipt, estimate - used)
        elif used > estimate:
            redis.execute_command("SW.ACQUIRE", *tokens, "COST", used - estimate, "FORCE")
