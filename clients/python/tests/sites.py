"""One page behind each middleware. A request gives its key in the header `key`."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote

import django
from django.conf import settings
from django.http import HttpResponse
from django.test import RequestFactory
from starlette.responses import Response
from starlette.testclient import TestClient

from sliding_window.asgi import RateLimitMiddleware
from sliding_window.django import rate_limit_middleware

settings.configure(
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="test",
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
)
django.setup()

Get = Callable[..., tuple[int, Mapping[str, str]]]
"""Takes a key and an address, and gives a status and headers."""


def _key(request: Any) -> str | None:
    return unquote(request.headers.get("key", ""))


def _headers(key: str | None) -> dict[str, str]:
    return {} if key is None else {"key": quote(key)}


def on_asgi(**options: Any) -> Get:
    middleware = RateLimitMiddleware(Response(), key=_key, **options)

    def get(key: str | None, address: str | None) -> tuple[int, Mapping[str, str]]:
        client = TestClient(middleware, client=address and (address, 1))
        response = client.get("/", headers=_headers(key))
        return response.status_code, response.headers

    return get


def _getter(view: Callable[[Any], HttpResponse]) -> Get:
    def get(
        key: str | None, address: str | None, headers: Mapping[str, str] | None = None
    ) -> tuple[int, Mapping[str, str]]:
        headers = {**_headers(key), **(headers or {})}
        response = view(RequestFactory().get("/", headers=headers, REMOTE_ADDR=address or ""))
        return response.status_code, response.headers

    return get


def on_django(**options: Any) -> Get:
    return _getter(rate_limit_middleware(key=_key, **options)(lambda _: HttpResponse()))


def on_rest_framework(**options: Any) -> Get:
    # The framework reads Django's settings as it is imported.
    from rest_framework.views import APIView

    from sliding_window.rest_framework import rate_limit_throttle

    class Page(APIView):
        throttle_classes = (rate_limit_throttle(key=_key, **options),)

        def get(self, request: Any) -> HttpResponse:
            return HttpResponse()

    return _getter(Page.as_view())
