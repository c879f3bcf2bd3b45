"""A throttle for Django REST Framework."""

from typing import Any

from rest_framework.exceptions import APIException
from rest_framework.settings import api_settings
from rest_framework.throttling import BaseThrottle

from ._gate import Gate, as_seen_by_handler
from ._remote.on_threads import Threads, finish
from .django import add_headers

__all__ = ["rate_limit_throttle"]


class _Unavailable(APIException):
    status_code = 503
    default_detail = "Service unavailable."
    default_code = "service_unavailable"


def rate_limit_throttle(**options: Any) -> type[BaseThrottle]:
    """Makes a throttle class. It takes the ASGI middleware's options, but for `on_denied`."""
    gate = Gate(Threads(), **options)

    class RateLimitThrottle(BaseThrottle):
        _wait: int | None = None

        def allow_request(self, request: Any, view: Any) -> bool:
            gate.claim_prefix(request.META)
            # Without `NUM_PROXIES`, `get_ident` believes any `X-Forwarded-For`.
            is_proxied = api_settings.NUM_PROXIES is not None
            address = self.get_ident(request) if is_proxied else request.META.get("REMOTE_ADDR")
            decision = finish(gate.decide(request, address))
            if decision is None:
                return True
            request.rate_limit = as_seen_by_handler(decision)
            add_headers(view.headers, decision)
            if decision.http_status == 503:
                raise _Unavailable
            # The framework sends the longest wait of the view's throttles.
            if wait := view.headers.pop("Retry-After", None):
                self._wait = int(wait)
            return decision.allowed

        def wait(self) -> int | None:
            return self._wait

    return RateLimitThrottle
