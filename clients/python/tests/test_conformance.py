"""The cases that every client runs."""

import json
from pathlib import Path
from typing import Any

import pytest
import redis

import servers
from blocking import PATIENT, Flavour
from servers import HOST
from sites import on_asgi, on_django, on_rest_framework
from sliding_window import Keyed, Limit, Limiter, Rule

CASES = json.loads((Path(__file__).parents[2] / "conformance/cases.json").read_text("utf-8"))


def cases(kind: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("case", CASES[kind], ids=lambda case: case["name"])


def setting(case: dict[str, Any], port: int) -> tuple[int, dict[str, Any]]:
    """The port and the outage options."""
    options = {"on_outage": case.get("policy", "closed"), "local_share": case.get("share", 1)}
    return servers.free_port() if case.get("fault") == "down" else port, options


def limit_of(data: dict[str, Any]) -> Limit:
    options = {
        name: data[name]
        for name in ("name", "shadow", "fixed", "tz", "ban", "lease")
        if name in data
    }
    rule = Rule(data["rule"], ban_after=data.get("after"), **options)
    return Limit(data["key"], rule, data.get("cost", 1), id=data.get("id"), renew="renew" in data)


@cases("calls")
def test_calls(flavour: Flavour, server: redis.Redis, port: int, case: dict[str, Any]) -> None:
    port, options = setting(case, port)
    limiter = flavour.at(port, **options)
    for step in case["steps"]:
        if step["call"] == "command":
            server.execute_command(*step["words"])
            continue
        first, *_ = limits = [*map(limit_of, step["limits"])]
        if step["call"] == "peek":
            decision = limiter.peek(first.key, first.rule, first.cost, at_ms=step["at"])
        else:
            decision = limiter.acquire_all(limits, at_ms=step["at"])
        got = {name: getattr(decision, name) for name in step["expect"]}
        assert {**got, "headers": decision.headers()} == step["expect"], step


@cases("plans")
@pytest.mark.parametrize("site", [on_asgi, on_django, on_rest_framework])
def test_plans(own_port: int, site: Any, case: dict[str, Any]) -> None:
    port, options = setting(case, own_port)
    rules = {each.get("name", "default"): each for each in case["plan"]}
    plan = {n: Keyed(r["rule"], r["key"]) if "key" in r else r["rule"] for n, r in rules.items()}
    get = site(
        redis=Flavour(site is on_asgi).redis.Redis(host=HOST, port=port),
        rule=plan if "name" in case["plan"][0] else plan["default"],
        cost={name: each.get("cost", 1) for name, each in rules.items()},
        timeout=PATIENT,
        **options,
    )
    for request in case["requests"]:
        status, headers = get(request["key"], request["address"])
        assert (status, headers.get("RateLimit-Policy")) == (
            request["status"],
            case.get("policy_header"),
        )
    keys = {each["key"]: each for each in case.get("keys", [])}
    assert {key.decode() for key in servers.connect(own_port).keys()} == keys.keys()  # noqa: SIM118
    assert all(
        servers.used(own_port, key, each["rule"]) == each["used"] for key, each in keys.items()
    )
    assert sorted(servers.names(own_port)) == case.get("names", [])


@cases("holds")
def test_holds(limiter: Limiter, server: redis.Redis, port: int, case: dict[str, Any]) -> None:
    limits = case["limits"]
    with limiter.hold([*map(limit_of, limits)]) as hold:
        if "meanwhile" in case:
            server.execute_command(*case["meanwhile"])
        hold.report({each["name"]: each["report"] for each in limits if "report" in each})
    used = [servers.used(port, each["key"], each["rule"]) for each in limits]
    assert used == [each["used"] for each in limits]
