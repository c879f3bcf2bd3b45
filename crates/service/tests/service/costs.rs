//! What a request charges, on a server, on a cluster and in memory.

use serde_json::{Value, json};
use sliding_window_harness::{Cluster, Server};

use crate::instance::{Instance, descriptor, rules};
use crate::load::cluster_url;

const RULES: [&str; 9] = [
    "key: user, rate_limit: { rule: 10/d }",
    "key: org, rate_limit: { rule: 3/d }",
    "key: learnt, rate_limit: { rule: 100/d }",
    "key: told, rate_limit: { rule: 100/d, charge_denied: true }",
    "key: strict, rate_limit: { rule: 100/d, charge_denied: false }",
    "key: trial, shadow_mode: true, rate_limit: { rule: 2/d, ban: 1h }",
    "key: cheap, quota_mode: true, rate_limit: { rule: 2/d, charge_denied: false }",
    "key: dear, quota_mode: true, rate_limit: { rule: 4/d }",
    "key: login, rate_limit: { rule: 1/h, ban: 2d, ban_after: 2 }",
];

/// What a check of cost 0 says is left.
fn left(service: &Instance, text: &str) -> u64 {
    let reply = service.ask(&[&format!("{text} x0")]).json();
    reply["statuses"][0]["limitRemaining"].as_u64().unwrap_or(0)
}

fn codes(service: &Instance, descriptors: &[&str]) -> Vec<Value> {
    let reply = service.ask(descriptors).json();
    let statuses = reply["statuses"].as_array().unwrap().iter().map(|it| it["code"].clone());
    [reply["overallCode"].clone()].into_iter().chain(statuses).collect()
}

fn a_denial_charges_nothing(service: &Instance) {
    assert_eq!(service.admits(6, &["user=a", "org=a"]), 3);
    assert_eq!(codes(service, &["user=a", "org=a"]), ["OVER_LIMIT", "OK", "OVER_LIMIT"]);
    assert_eq!(codes(service, &["user=a", "org=a x0"]), ["OVER_LIMIT", "OK", "OVER_LIMIT"]);
    assert_eq!(service.admits(10, &["user=a"]), 7);
}

fn repeats_add_up_and_negative_hits_are_ignored(service: &Instance) {
    assert_eq!(service.admits(3, &["user=b x3", "user=b"]), 2);
    let mut refund = descriptor("user=b x8");
    refund["isNegativeHits"] = true.into();
    assert_eq!(
        service.post("/json", &json!({ "domain": "api", "descriptors": [refund] })).status,
        200
    );
    assert_eq!((service.metric("negative_hits_total"), left(service, "user=b")), (1, 2));
}

fn a_report_that_does_not_fit_closes_a_metered_limit(service: &Instance) {
    let report = |key: &str| [60, 60].map(|cost| service.admits(1, &[&format!("{key} x{cost}")]));
    assert_eq!([report("learnt=a"), report("told=a")], [[1, 0]; 2]);
    assert_eq!([left(service, "learnt=a"), left(service, "told=a")], [40, 0]);
    assert_eq!(service.admits(1, &["told=a x0"]), 0);

    assert_eq!(left(service, "strict=b"), 100);
    assert_eq!([report("learnt=b"), report("strict=b")], [[1, 0]; 2]);
    assert_eq!([left(service, "learnt=b"), left(service, "strict=b")], [0, 40]);
    assert_eq!(service.log().matches("api:learnt:day was checked with a cost of 0").count(), 1);

    // One that another limit denies is recorded too, and once.
    assert_eq!(service.admits(1, &["told=c x30", "strict=c x101"]), 0);
    assert_eq!(left(service, "told=c"), 70);
    let largest = format!("told=c x{}", u64::MAX);
    assert_eq!(service.admits(2, &[&largest]), 0);
}

fn a_shadow_only_shows(service: &Instance) {
    assert_eq!(service.admits(5, &["trial=a", "org=d"]), 3);
    assert_eq!(codes(service, &["trial=a"]), ["OK", "OK"]);
    assert_eq!(codes(service, &["trial=a x0"]), ["OK", "OK"]);
    let series = r#"decisions_total{domain="api",limit="trial:day",result="shadowed"}"#;
    assert_eq!(service.metric(series), 5);
}

fn quotas_deny_only_together(service: &Instance) {
    let all = ["cheap=a", "dear=a", "user=e"];
    assert_eq!(service.admits(2, &all), 2);
    assert_eq!(codes(service, &all), ["OK", "OVER_LIMIT", "OK", "OK"]);
    assert_eq!(codes(service, &["cheap=a x0", "dear=a x0"]), ["OK", "OVER_LIMIT", "OK"]);
    assert_eq!(service.admits(3, &all), 1);
    assert_eq!(codes(service, &all), ["OVER_LIMIT", "OVER_LIMIT", "OVER_LIMIT", "OK"]);
    assert_eq!(service.admits(10, &["user=e"]), 6);
    assert_eq!(service.admits(1, &["cheap=b", "user=e"]), 0);
    assert_eq!(service.admits(3, &["cheap=b"]), 2);
}

fn denials_lead_to_a_ban(service: &Instance) {
    assert_eq!(service.admits(2, &["login=a"]), 1);
    assert_eq!(service.ask(&["login=a"]).json()["statuses"][0]["durationUntilReset"], "172800s");
}

fn all_on(redis: &str) {
    let service = Instance::start(&rules(&RULES), redis);
    quotas_deny_only_together(&service);
    a_shadow_only_shows(&service);
    a_denial_charges_nothing(&service);
    repeats_add_up_and_negative_hits_are_ignored(&service);
    a_report_that_does_not_fit_closes_a_metered_limit(&service);
    denials_lead_to_a_ban(&service);
}

#[test]
fn on_one_server() {
    all_on(&Server::start().url());
}

#[test]
fn in_memory() {
    all_on("memory");
}

#[test]
#[ignore = "slow: starts a cluster"]
fn on_a_cluster() {
    all_on(&cluster_url(&Cluster::start()));
}

#[test]
fn an_ordinary_request_is_one_command() {
    let server = Server::start();
    let service = Instance::start(&rules(&RULES), &server.url());
    let mut admin = server.connect();
    admin.run("CONFIG RESETSTAT");
    assert_eq!(service.admits(5, &["user=a", "org=a", "trial=a"]), 3);
    let statistics = admin.text("INFO commandstats").to_lowercase();
    let ours = Vec::from_iter(statistics.lines().filter(|it| it.starts_with("cmdstat_sw")));
    assert!(ours.len() == 1 && ours[0].starts_with("cmdstat_sw.macquire:calls=5,"), "{ours:?}");
}

#[test]
fn the_shadow_flag_enforces_nothing() {
    let service = Instance::with(&rules(&RULES), "memory", &["--shadow"]);
    assert_eq!(service.admits(5, &["org=a", "login=a"]), 5);
}
