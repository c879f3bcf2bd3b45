//! The cases that every client runs, from `clients/conformance`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sliding_window_harness::{command, root};
use tower_layer::Layer;
use tower_service::Service;

use super::*;

fn cases(list: &str) -> Vec<Value> {
    let text = std::fs::read(root().join("clients/conformance/cases.json")).unwrap();
    let cases = serde_json::from_slice::<Value>(&text).unwrap()[list].as_array().unwrap().clone();
    assert!(!cases.is_empty());
    cases
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Where a case runs, and with which policy.
fn setting(case: &Value, server: &Server) -> (Vec<String>, Options) {
    let fallback = match case["policy"].as_str() {
        Some("local") => Fallback::Local { share: case["share"].as_f64().unwrap() },
        Some("open") => Fallback::Open,
        _ => Fallback::Closed,
    };
    let urls = if case["fault"] == "down" { nowhere() } else { vec![server.url()] };
    (urls, Options { retry_interval: SECOND, ..patient_or(fallback) })
}

fn config_of(limit: &Value) -> Config {
    let mut config = rule(text(&limit["rule"]));
    for (option, value) in limit.as_object().unwrap() {
        config = match option.as_str() {
            "shadow" => config.shadow(),
            "fixed" => config.fixed(),
            "tz" => config.time_zone(text(value)).unwrap(),
            "ban" => {
                assert_eq!(value, "1h");
                config.ban(HOUR, limit["after"].as_u64().unwrap_or(1)).unwrap()
            }
            _ => config,
        };
    }
    config
}

fn limit_of(case: &Value) -> Limit {
    let mut limit = Limit::new(text(&case["key"]), config_of(case));
    for (option, value) in case.as_object().unwrap() {
        limit = match option.as_str() {
            "cost" => limit.cost(value.as_u64().unwrap()),
            "name" => limit.named(text(value).to_owned()),
            "id" => limit.id(text(value)),
            "renew" | "lease" => limit.lease(),
            _ => limit,
        };
    }
    limit
}

fn send(server: &Server, words: &Value) {
    let words = Vec::from_iter(items(words).map(text));
    command("").arg(words).exec(&mut *server.connect()).unwrap();
}

fn assert_used(server: &Server, limit: &Value) {
    let mut read = command("SW.INFO");
    read.arg(&[text(&limit["key"]), text(&limit["rule"]), "RETURN", "used"]);
    let (used,): (u64,) = read.query(&mut *server.connect()).unwrap();
    assert_eq!(limit["used"], used, "{limit}");
}

/// A decision in the file's terms.
fn summary(plan: &Plan, decision: &Decision, headers: Headers) -> Value {
    let wait = match decision {
        Decision::Admitted(admitted) => Some(admitted.delay),
        Decision::Denied(denied) => denied.retry_after,
    };
    let limits = plan.limits().iter().zip(decision.limits());
    let enforced = limits.filter(|(limit, _)| !limit.is_shadow());
    json!({
        "allowed": decision.is_admitted(),
        "source": format!("{:?}", decision.source()).to_lowercase(),
        "wait_ms": wait.map(|wait| wait.as_millis()),
        "remaining": enforced.map(|(_, status)| status.remaining).min(),
        "headers": BTreeMap::from_iter(headers.into_pairs()),
    })
}

#[test]
fn calls() {
    let server = Server::start();
    for case in cases("calls") {
        let (urls, options) = setting(&case, &server);
        with_both_clients!(urls.clone(), options, |client, wait| {
            server.connect().run("FLUSHALL");
            for step in items(&case["steps"]) {
                if step["call"] == "command" {
                    send(&server, &step["words"]);
                    continue;
                }
                let plan = Plan::new(items(&step["limits"]).map(limit_of));
                let plan = plan.at(time(step["at"].as_u64().unwrap()));
                let decision = match text(&step["call"]) {
                    "acquire" => wait!(client.charge(&plan)).unwrap(),
                    "peek" => wait!(client.peek(&plan)).unwrap(),
                    other => panic!("unknown call {other}"),
                };
                let actual = summary(&plan, &decision, client.headers(&plan, &decision));
                let mut expected = step["expect"].clone();
                let headers = expected["headers"].as_object().unwrap().iter();
                expected["headers"] =
                    headers.map(|(name, it)| (name.to_lowercase(), it.clone())).collect();
                for (member, expected) in expected.as_object().unwrap() {
                    assert_eq!(&actual[member], expected, "{}: {step}", case["name"]);
                }
            }
        });
    }
}

#[tokio::test]
async fn plans() {
    for case in cases("plans") {
        let server = Server::start();
        let (urls, options) = setting(&case, &server);
        let plan_of = |request: &http::Request<()>| {
            let sender = request.extensions().get::<Value>().unwrap();
            let address = sender["address"].as_str().map(|address| address.parse().unwrap());
            Plan::new(items(&case["plan"]).map(|rule| {
                let caller = Caller::new(rule["key"].as_str().or(sender["key"].as_str()), address);
                let name = rule["name"].as_str().unwrap_or("default").to_owned();
                caller.limit(name, config_of(rule)).cost(rule["cost"].as_u64().unwrap_or(1))
            }))
        };
        let client = AsyncClient::open(urls[0].as_str(), options).unwrap();
        let mut service = RateLimitLayer::plans(&client, plan_of).layer(layer::Hello);
        for sender in items(&case["requests"]) {
            let request = http::Request::builder().extension(sender.clone()).body(()).unwrap();
            let response = service.call(request).await.unwrap();
            assert_eq!(sender["status"], response.status().as_u16(), "{}: {sender}", case["name"]);
            let policy = response.headers().get("ratelimit-policy").map(|it| it.to_str().unwrap());
            assert_eq!(policy, case["policy_header"].as_str(), "{}", case["name"]);
        }
        if case["fault"].is_null() {
            assert_eq!(server.connect().int("DBSIZE"), items(&case["keys"]).count() as i64);
            items(&case["keys"]).for_each(|key| assert_used(&server, key));
            let names = client.counts().await.unwrap().value;
            let names = BTreeSet::from_iter(names.keys().map(String::as_str));
            assert_eq!(names, items(&case["names"]).map(text).collect());
        }
    }
}

#[test]
fn holds() {
    let server = Server::start();
    for case in cases("holds") {
        with_both_clients!(vec![server.url()], patient(), |client, wait| {
            server.connect().run("FLUSHALL");
            let plan = Plan::new(items(&case["limits"]).map(limit_of));
            let mut hold = wait!(client.hold(&plan)).unwrap().1.unwrap();
            if !case["meanwhile"].is_null() {
                send(&server, &case["meanwhile"]);
            }
            for limit in items(&case["limits"]) {
                if let Some(units) = limit["report"].as_f64() {
                    hold.report(text(&limit["name"]), units).unwrap();
                }
            }
            assert_eq!(wait!(hold.settle()), Settlement::Recorded);
            items(&case["limits"]).for_each(|limit| assert_used(&server, limit));
        });
    }
}
