//! Holds over HTTP.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sliding_window_harness::{Cluster, Server, wait_until};

use crate::instance::{Instance, Reply, descriptor};

/// Two limits have no name, so the client calls both `default`.
const RULES: &str = "
domain: api
descriptors:
  - { key: calls, rate_limit: { rule: 10/d } }
  - { key: tokens, rate_limit: { rule: 1000/d } }
  - { key: quota, quota_mode: true, rate_limit: { rule: 100/d, name: quota } }
";

fn hold(service: &Instance, descriptors: &[&str]) -> Reply {
    let descriptors = Vec::from_iter(descriptors.iter().map(|text| descriptor(text)));
    service.post("/holds", &json!({ "domain": "api", "descriptors": descriptors }))
}

fn token(service: &Instance, descriptors: &[&str]) -> String {
    hold(service, descriptors).json()["token"].as_str().unwrap().into()
}

fn settle(service: &Instance, token: &str, usage: Value) -> u16 {
    service.post("/holds/settle", &json!({ "token": token, "usage": usage })).status
}

fn left(service: &Instance, entry: &str) -> u64 {
    let reply = service.ask(&[&format!("{entry} x0")]).json();
    reply["statuses"][0]["limitRemaining"].as_u64().unwrap_or_default()
}

fn settles_on_another_instance(redis: &str) {
    let (one, other) = (Instance::start(RULES, redis), Instance::start(RULES, redis));
    let token = token(&one, &["calls=a", "tokens=a x600", "tokens=b x600"]);
    let all = || ["calls=a", "tokens=a", "tokens=b"].map(|entry| left(&one, entry));
    assert_eq!(all(), [9, 400, 400]);
    // The second time is a resend.
    for _ in 0..2 {
        assert_eq!(settle(&other, &token, json!([null, 99.2, 700])), 200);
        assert_eq!(all(), [9, 900, 300]);
    }
}

#[test]
fn any_instance_settles_each_descriptor_to_its_usage() {
    settles_on_another_instance(&Server::start().url());
}

#[test]
#[ignore = "slow: starts a cluster"]
fn a_hold_spans_a_cluster() {
    let cluster = Cluster::start();
    settles_on_another_instance(&format!("redis+cluster://127.0.0.1:{}", cluster.nodes[0].port));
}

#[test]
fn a_denied_hold_takes_nothing_and_usage_past_the_limit_is_recorded() {
    let service = Instance::start(RULES, "memory");
    let first = hold(&service, &["tokens=a x600"]);
    assert_eq!(
        (first.status, first.header("ratelimit")),
        (200, Some(r#""default";r=400;t=86400"#))
    );
    let denial = hold(&service, &["calls=a", "tokens=a x600"]);
    assert_eq!((denial.status, denial.json().get("token")), (429, None));
    assert_eq!(denial.json()["statuses"][1]["code"], "OVER_LIMIT");
    assert!(denial.header("retry-after").is_some());
    assert_eq!((left(&service, "calls=a"), left(&service, "tokens=a")), (10, 400));

    assert_eq!(settle(&service, first.json()["token"].as_str().unwrap(), json!([5000])), 200);
    assert_eq!(hold(&service, &["tokens=a x0"]).status, 429);
}

#[test]
fn a_token_reaches_only_its_own_charges() {
    let server = Server::start();
    let service = Instance::start(RULES, &server.url());
    let [own, _, _] =
        ["ann", "ann", "bob"].map(|it| token(&service, &[&format!("tokens={it} x300")]));
    assert_eq!(settle(&service, &own, json!([0])), 200);

    let mut edited = BASE64_URL_SAFE_NO_PAD.decode(&own).unwrap();
    let name = edited.windows(3).rposition(|it| it == b"ann").unwrap();
    edited[name..name + 3].copy_from_slice(b"bob");
    for wrong in [&*BASE64_URL_SAFE_NO_PAD.encode(&edited), &own[..own.len() - 4], "", "é"] {
        assert_eq!(settle(&service, wrong, json!([0])), 400);
    }
    // Even with its checksum made good, it takes nothing off another's usage.
    let sum = ring::digest::digest(&ring::digest::SHA256, &edited[12..]);
    edited[..12].copy_from_slice(&sum.as_ref()[..12]);
    assert_eq!(settle(&service, &BASE64_URL_SAFE_NO_PAD.encode(&edited), json!([0])), 200);
    assert_eq!((left(&service, "tokens=ann"), left(&service, "tokens=bob")), (700, 700));
}

#[test]
fn a_wrong_report_changes_nothing() {
    let service = Instance::start(RULES, "memory");
    let token = token(&service, &["calls=a x2", "tokens=a x600"]);
    for usage in [json!([0]), json!([0, 0, 0]), json!([0, -1]), json!([0, "many"]), json!(0)] {
        assert_eq!(settle(&service, &token, usage), 400);
    }
    assert_eq!((left(&service, "calls=a"), left(&service, "tokens=a")), (8, 400));
    let huge = format!("tokens={}", "a".repeat(600_000));
    assert_eq!(hold(&service, &["calls=a", &huge]).status, 429);
    assert_eq!(left(&service, "calls=a"), 8);
}

#[test]
fn descriptors_that_repeat_or_took_nothing_settle_rightly() {
    let service = Instance::start(RULES, "memory");
    let twice = token(&service, &["tokens=a x100", "other=a", "tokens=a x200"]);
    assert_eq!(settle(&service, &twice, json!([10, 5, null])), 200);
    assert_eq!(left(&service, "tokens=a"), 790);
    assert_eq!(settle(&service, &token(&service, &["other=a"]), json!([5])), 200);
    assert_eq!(settle(&service, &token(&service, &["tokens=b x0"]), json!([5])), 200);
    assert_eq!(left(&service, "tokens=b"), 995);

    let one_quota = token(&service, &["quota=a x101", "quota=b x50"]);
    assert_eq!(settle(&service, &one_quota, json!([null, 20])), 200);
    assert_eq!((left(&service, "quota=a"), left(&service, "quota=b")), (100, 80));
}

#[test]
fn usage_follows_an_edit_of_the_rules() {
    let server = Server::start();
    let token = token(&Instance::start(RULES, &server.url()), &["tokens=a x600"]);
    let service = Instance::start(&RULES.replace("1000/d", "2000/d"), &server.url());
    assert_eq!(settle(&service, &token, json!([50])), 200);
    assert_eq!(left(&service, "tokens=a"), 1950);
}

#[test]
fn a_hold_from_an_outage_is_recorded_when_the_server_is_back() {
    let mut server = Server::start();
    let service = Instance::start(RULES, &server.url());
    server.kill();
    let token = token(&service, &["calls=a", "tokens=a x600"]);
    assert_eq!(settle(&service, &token, json!([null, 50])), 202);
    server.restart();
    let witness = Instance::start(RULES, &server.url());
    wait_until("the settlement is sent", || left(&witness, "tokens=a") == 950);
    assert_eq!(left(&witness, "calls=a"), 9);
}

#[test]
fn the_openapi_examples_work() {
    let service = Instance::start(crate::proxies::EXAMPLE_RULES, "memory");
    let description = service.request("GET /openapi.yaml", &[], "").body;
    let description: Value = serde_saphyr::from_str(&description).unwrap();
    let mut token = Value::Null;
    for path in ["/json", "/holds", "/holds/settle"] {
        let operation = &description["paths"][path]["post"];
        let mut body = operation["requestBody"]["content"]["application/json"]["example"].clone();
        body.get_mut("token").into_iter().for_each(|example| *example = token.take());
        let reply = service.post(path, &body);
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        token = reply.json()["token"].take();
    }
    assert_eq!(left(&service, "tokens_of=acme"), 10_000 - 1234);
}
