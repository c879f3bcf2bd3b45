//! Which limit a descriptor meets, and on which key.

use std::collections::HashMap;

use serde_json::json;
use sliding_window_harness::Server;

use crate::instance::{Instance, descriptor, rules};

fn keys(server: &Server) -> Vec<String> {
    let mut keys: Vec<String> = server.connect().query("KEYS *");
    keys.sort();
    keys
}

#[test]
fn an_entry_takes_its_value_then_the_first_pattern_then_the_bare_key() {
    let rules = "
domain: api
descriptors:
  - { key: path, rate_limit: { rule: 9/d, name: bare } }
  - { key: path, value: '/a*', rate_limit: { rule: 9/d, name: first } }
  - { key: path, value: '/ab*', rate_limit: { rule: 9/d, name: second } }
  - { key: path, value: '/x*/y*/x', rate_limit: { rule: 9/d, name: middle } }
  - { key: path, value: /abc, rate_limit: { rule: 9/d, name: exact } }
  - { key: path, value: /free }
  - { key: code, value: 0404, rate_limit: { rule: 9/d, name: number } }
  - { key: code, value: 1.10, rate_limit: { rule: 9/d, name: version } }
  - { key: code, value: True, rate_limit: { rule: 9/d, name: flag } }
  - { key: plan, descriptors: [{ key: user, rate_limit: { rule: 9/d, name: any } }] }
  - key: plan
    value: pro
    rate_limit: { rule: 9/d, name: pro }
    descriptors: [{ key: team, rate_limit: { rule: 9/d, name: team } }]
";
    let service = Instance::start(rules, "memory");
    for (text, expected) in [
        ("path=/abc", Some("exact")),
        ("path=/abd", Some("first")),
        ("path=/a", Some("first")),
        ("path=/x1/y2/y3/x", Some("middle")),
        ("path=/x/y/x", Some("middle")),
        ("path=/x", Some("bare")),
        ("path=/x/x", Some("bare")),
        ("path=", Some("bare")),
        ("path=/free", None),
        ("code=0404", Some("number")),
        ("code=404", None),
        ("code=1.10", Some("version")),
        ("code=True", Some("flag")),
        ("plan=free user=a", Some("any")),
        ("plan=free", None),
        ("plan=pro", Some("pro")),
        ("plan=pro team=a", Some("team")),
        ("plan=pro user=a", None),
        ("plan=pro team=a more=b", None),
        ("", None),
    ] {
        let reply = service.ask(&[text]);
        let name = reply.json()["statuses"][0]["currentLimit"]["name"].clone();
        assert_eq!((reply.status, name.as_str()), (200, expected), "{text}");
    }
}

#[test]
fn keys_are_readable_and_never_alike() {
    let server = Server::start();
    let daily = "rate_limit: { unit: day, requests_per_unit: 1 }";
    let rules = rules(&[
        &format!("key: a, {daily}, descriptors: [{{ key: b, {daily} }}]"),
        &format!("key: a_b, {daily}"),
        &format!("key: file, value: 'img/*', share_threshold: true, {daily}"),
        &format!("key: file, value: 'doc/*', {daily}"),
        "key: ip, rate_limit: [{ rule: '9/s,9/5m' }, { rule: 9/d, name: 'my:café' }]",
    ]);
    let service = Instance::with(&rules, &server.url(), &["--key-prefix", "p:"]);
    let distinct = [
        "a=b_c",
        "a_b=c",
        "a=1 b=2",
        "a=1,b=2",
        "file=doc/1",
        "file=doc/2",
        "file=img/1",
        "ip=::1",
    ];
    assert_eq!(distinct.map(|text| service.admits(1, &[text])), [1; 8]);
    assert_eq!(service.admits(1, &["file=img/2"]), 0);
    let expected = [
        "p:api:a=1%2Cb=2:day",
        "p:api:a=1,b=2:day",
        "p:api:a=b_c:day",
        "p:api:a_b=c:day",
        "p:api:file=doc/1:day",
        "p:api:file=doc/2:day",
        "p:api:file=img/*:day",
        "p:api:ip=::1:5minute",
        "p:api:ip=::1:my%3Acaf%C3%A9",
    ];
    assert_eq!(keys(&server), expected);
}

#[test]
fn units_and_options_choose_the_algorithm() {
    let server = Server::start();
    let cases = [
        ("unit: MINUTE, requests_per_unit: 1000000", "1000000/m", "log"),
        ("unit: Day, requests_per_unit: 1000001", "1000001/d", "buckets 60"),
        ("unit: day, requests_per_unit: 5, fixed: true", "5/d", "fixed"),
        ("unit: hour, unit_multiplier: 2, requests_per_unit: 5", "5/2h", "log"),
        ("unit: week, requests_per_unit: 5", "5/w", "fixed"),
        ("unit: month, requests_per_unit: 5, tz: Asia/Tokyo", "5/month", "fixed tz Asia/Tokyo"),
        ("unit: month, requests_per_unit: 5, fixed: false", "5/30d", "log"),
        ("unit: year, requests_per_unit: 5", "5/year", "fixed"),
        ("rule: 5/week", "5/w", "log"),
        ("rule: 5/month, fixed_from: 2001-09-09T01:46:40Z", "5/month", "fixed from 1000000000000"),
        ("rule: 5/h, buckets: 10", "5/h", "buckets 10"),
        ("rule: 5/h, weighted: true", "5/h", "weighted"),
    ];
    for (place, (written, rule, algorithm)) in cases.into_iter().enumerate() {
        let rules = rules(&[&format!("key: k, rate_limit: {{ name: n, {written} }}")]);
        Instance::start(&rules, &server.url()).ask(&[&format!("k={place}")]);
        let windows: Vec<HashMap<String, String>> =
            server.connect().query(&format!("SW.INFO ratelimit:api:k={place}:n"));
        assert_eq!([&windows[0]["rule"], &windows[0]["algorithm"]], [rule, algorithm], "{written}");
    }
}

#[test]
fn replaces_drops_a_named_limit_from_the_same_request() {
    let rules = rules(&[
        "key: user, rate_limit: [{ rule: 1/d, name: basic }, { rule: 4/d, name: cap }]",
        "key: pro, rate_limit: { rule: 3/d, replaces: [{ name: basic }] }",
        "key: staff, rate_limit: { unlimited: true, replaces: [{ name: basic }] }",
    ]);
    let service = Instance::start(&rules, "memory");
    assert_eq!(service.admits(5, &["user=a", "pro=a"]), 3);
    assert_eq!(service.admits(5, &["staff=b", "user=b"]), 4);
    assert_eq!(service.admits(5, &["user=c"]), 1);
}

#[test]
fn a_descriptors_own_limit_replaces_the_trees() {
    let rules = rules(&["key: k, shadow_mode: true, rate_limit: { rule: 1/d }"]);
    let service = Instance::start(&rules, "memory");
    let admits = |domain: &str, text: &str, counts: &[u32]| {
        let limited = counts.iter().map(|count| {
            let mut limited = descriptor(text);
            limited["limit"] = json!({ "requestsPerUnit": count, "unit": "DAY" });
            limited
        });
        let request = json!({ "domain": domain, "descriptors": Vec::from_iter(limited) });
        (0..5).filter(|_| service.post("/json", &request).status == 200).count()
    };
    assert_eq!(admits("api", "k=a", &[3]), 3);
    assert_eq!(admits("api", "k=a", &[4]), 1);
    assert_eq!(admits("api", "not=listed", &[2]), 2);
    assert_eq!(admits("api", "k=twice", &[100, 4]), 2);
    assert_eq!(admits("other", "k=a", &[2]), 5);
}

#[test]
fn a_request_meets_at_most_64_limits() {
    let rules = rules(&["key: k, rate_limit: [{ rule: 9/h }, { rule: 9/d }]"]);
    let service = Instance::start(&rules, "memory");
    let texts = Vec::from_iter((0..33).map(|value| format!("k={value}")));
    let texts = Vec::from_iter(texts.iter().map(String::as_str));
    assert_eq!([service.admits(1, &texts), service.admits(1, &texts[..32])], [0, 1]);
}
