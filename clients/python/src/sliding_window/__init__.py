"""Rate limits on the sliding-window module for Redis and Valkey.

The middleware is in `sliding_window.asgi`, `sliding_window.django` and
`sliding_window.rest_framework`, and the storages are in `sliding_window.limits`.
"""

from ._async_limiter import AsyncLimiter
from ._decision import Decision, Status, Window
from ._durations import Duration
from ._errors import Denied, ModuleMissing, Unavailable
from ._holds import AsyncHold, Hold, Lease, Usage
from ._limiter import Limiter
from ._plans import Keyed, Plan, plan_limits
from ._remote.outages import Health, Outage
from ._rule import Key, Limit, Rule

__all__ = [
    "AsyncHold",
    "AsyncLimiter",
    "Decision",
    "Denied",
    "Duration",
    "Health",
    "Hold",
    "Key",
    "Keyed",
    "Lease",
    "Limit",
    "Limiter",
    "ModuleMissing",
    "Outage",
    "Plan",
    "Rule",
    "Status",
    "Unavailable",
    "Usage",
    "Window",
    "plan_limits",
]
