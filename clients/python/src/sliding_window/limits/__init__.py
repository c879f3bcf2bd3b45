"""Storages for `limits`, slowapi and Flask-Limiter. Importing this registers their schemes.

Put `sw+` before `redis` in a storage's URI. The moving window and the sliding window counter then
run on the module. The fixed window is inherited, keys and all, from the stock storage.
"""

from ._async_storage import AsyncClusterStorage, AsyncSentinelStorage, AsyncStorage
from ._storage import ClusterStorage, SentinelStorage, Storage

__all__ = [
    "AsyncClusterStorage",
    "AsyncSentinelStorage",
    "AsyncStorage",
    "ClusterStorage",
    "SentinelStorage",
    "Storage",
]
