"""The Django middleware and the REST Framework throttle."""

from collections.abc import Iterator
from typing import Any

import pytest
import redis
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.test import Client, RequestFactory, override_settings
from django.urls import path

import servers
from blocking import PATIENT, Flavour
from servers import connect, used
from sites import on_django, on_rest_framework
from sliding_window import Keyed, Limit, Rule
from sliding_window.django import rate_limit_middleware

urlpatterns = [path("", lambda request: JsonResponse({"left": request.rate_limit.remaining}))]


def options(port: int, **others: Any) -> dict[str, Any]:
    return {
        "redis": connect(port),
        "rule": "1/h",
        "on_outage": "closed",
        "timeout": PATIENT,
        **others,
    }


def test_it_is_named_in_the_settings(port: int, monkeypatch: pytest.MonkeyPatch) -> None:
    middleware = rate_limit_middleware(
        **options(port, rule="2/h", on_denied=lambda _, decision: HttpResponse("wait", status=429))
    )
    monkeypatch.setitem(globals(), "rate_limit", middleware)
    with override_settings(ROOT_URLCONF=__name__, MIDDLEWARE=[f"{__name__}.rate_limit"]):
        first, _, denied = (Client().get("/") for _ in range(3))
    assert first.json() == {"left": 1}
    assert (denied.status_code, denied.content) == (429, b"wait")
    assert 3500 < int(denied["Retry-After"]) <= 3600


@pytest.mark.parametrize("site", [on_django, on_rest_framework])
def test_a_plan_a_key_and_an_exemption_are_chosen_by_the_request(port: int, site: Any) -> None:
    def plan(request: HttpRequest) -> dict[str, Any]:
        return {"user": "2/h", "org": Keyed("3/h", lambda request: request.headers["key"][0])}

    def exempt(request: HttpRequest) -> bool:
        return request.headers["key"] == "admin"

    get = site(**options(port, rule=plan, exempt=exempt))
    replies = [get(key, None) for key in ("a1", "a1", "a2", "a2", "b1", "admin")]
    assert [status for status, _ in replies] == [200, 200, 200, 429, 200, 200]
    assert replies[3][1]["RateLimit"] == f'"org";r=0;t={replies[3][1]["Retry-After"]}'
    assert used(port, "ratelimit:{key:a2}:user") == 1


@pytest.mark.parametrize("site", [on_django, on_rest_framework])
def test_a_cost_that_never_fits_promises_no_retry(port: int, site: Any) -> None:
    get = site(**options(port, cost=2))
    status, headers = get("a", None)
    assert (status, "Retry-After" in headers) == (429, False)


@pytest.mark.parametrize("site", [on_django, on_rest_framework])
def test_an_empty_plan_lifts_no_limit(port: int, site: Any) -> None:
    with pytest.raises(TypeError, match="rule"):
        site(**options(port, rule=lambda _: {}))("a", None)


def test_a_forwarded_address_needs_num_proxies(port: int) -> None:
    get = on_rest_framework(**options(port))
    statuses = [get(None, "192.0.2.1", {"x-forwarded-for": name})[0] for name in "ab"]
    with override_settings(REST_FRAMEWORK={"NUM_PROXIES": 1}):
        statuses.append(get(None, "192.0.2.1", {"x-forwarded-for": "192.0.2.9"})[0])
    assert statuses == [200, 429, 200]


def test_a_wrong_setting_stops_the_start(port: int, bare_port: int) -> None:
    wrong = redis.Redis(host=servers.HOST, port=port, username="nobody", password="wrong")
    for bad, cause in (
        (options(bare_port), "sliding-window module"),
        (options(port, redis=wrong), "password"),
        (options(port, rule="5/fortnight"), "fortnight"),
    ):
        with pytest.raises(ImproperlyConfigured, match=cause):
            rate_limit_middleware(**bad)(HttpResponse)


def test_nested_limits_need_two_prefixes_and_show_both(port: int) -> None:
    def nested(**others: str) -> HttpResponse:
        inner = rate_limit_middleware(**options(port, rule={"inner": "9/h"}, **others))
        outer = rate_limit_middleware(**options(port, rule={"outer": "9/h"}))
        return outer(inner(lambda _: HttpResponse()))(RequestFactory().get("/"))

    with pytest.raises(ValueError, match="its own prefix"):
        nested()
    assert nested(prefix="site:")["RateLimit-Policy"] == '"inner";q=9;w=3600, "outer";q=9;w=3600'


def test_a_streamed_response_carries_a_hold(port: int) -> None:
    hold = (
        Flavour(False).at(port).hold([Limit("t", "99/h", 50), Limit("l", Rule("1/h", lease=True))])
    )

    def chunks() -> Iterator[str]:
        hold.used = 7
        yield from "abc"

    response = StreamingHttpResponse(hold.stream(chunks()), headers=hold.decision.headers())
    assert next(iter(response)) == b"a"
    response.close()
    assert (used(port, "t"), used(port, "l")) == (7, 0)
