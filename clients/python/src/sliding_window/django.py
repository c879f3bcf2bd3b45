"""Middleware that limits the requests of a Django site."""

from collections.abc import Callable
from typing import Any, TypeAlias

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from redis import RedisError

from ._decision import Decision
from ._gate import BODIES, Gate, as_seen_by_handler
from ._remote.on_threads import Threads, finish

__all__ = ["rate_limit_middleware"]

Handler: TypeAlias = Callable[[HttpRequest], HttpResponseBase]


def _refusal(request: HttpRequest, decision: Decision) -> HttpResponseBase:
    status = decision.http_status
    return HttpResponse(BODIES[status], status=status, content_type="text/plain; charset=utf-8")


def rate_limit_middleware(
    *, on_denied: Callable[[HttpRequest, Decision], HttpResponseBase] = _refusal, **options: Any
) -> Callable[[Handler], Handler]:
    """Makes a middleware, to name in `MIDDLEWARE`. It takes the ASGI middleware's options."""
    gate = Gate(Threads(), **options)

    def start(get_response: Handler) -> Handler:
        try:
            finish(gate.check())
        except RedisError as error:
            raise ImproperlyConfigured(f"rate_limit_middleware: {error}") from error

        def handle(request: HttpRequest) -> HttpResponseBase:
            gate.claim_prefix(request.META)
            decision = finish(gate.decide(request, request.META.get("REMOTE_ADDR")))
            if decision is None:
                return get_response(request)
            vars(request)["rate_limit"] = as_seen_by_handler(decision)
            if decision:
                response = get_response(request)
            else:
                refuse = on_denied if decision.http_status == 429 else _refusal
                response = refuse(request, decision)
            add_headers(response.headers, decision)
            return response

        return handle

    return start


def add_headers(headers: Any, decision: Decision) -> None:
    """Django keeps one value for a field, so the items of nested limits are joined."""
    for name, value in decision.headers().items():
        is_list = name != "Retry-After" and name in headers
        headers[name] = f"{headers[name]}, {value}" if is_list else value
