"""Rate limits on the sliding-window module for Redis and Valkey.

The middleware is in `sliding_window.asgi`, and the storages in `sliding_window.limits`.
"""

from ._async_limiter import AsyncLimiter
from ._decision import Decision, Status, Window
from ._errors import Denied, ModuleMissing, Unavailable
from ._holds import Lease, Usage
from ._limiter import Limiter
from ._rule import Duration, Key, Limit, Rule

__all__ = [
    "AsyncLimiter",
    "Decision",
    "Denied",
    "Duration",
    "Key",
    "Lease",
    "Limit",
    "Limiter",
    "ModuleMissing",
    "Rule",
    "Status",
    "Unavailable",
    "Usage",
    "Window",
]
