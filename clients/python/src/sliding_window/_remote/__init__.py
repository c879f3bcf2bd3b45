"""The way to the servers: connections, routing, outages and the calls that are sent again.

It is written once, as coroutines. A `Runtime` runs them on asyncio, or on the caller's thread.
"""
