//! What `/json` takes, and what replies and metrics say.

use serde_json::json;
use sliding_window_harness::Server;

use crate::instance::{Instance, descriptor, rules};

#[test]
fn json_has_a_status_for_each_descriptor() {
    let rules = "
domain: api
descriptors:
  - { key: user, rate_limit: { unit: day, requests_per_unit: 2, name: daily } }
  - { key: staff, rate_limit: { unlimited: true } }
";
    let server = Server::start();
    let service = Instance::start(rules, &server.url());
    let reply = service.ask(&["user=a", "staff=b", "other=c"]);
    let statuses = json!([
        {
            "code": "OK",
            "currentLimit": { "requestsPerUnit": 2, "unit": "DAY", "name": "daily" },
            "limitRemaining": 1,
            "durationUntilReset": "86400s",
        },
        { "code": "OK", "limitRemaining": u32::MAX },
        { "code": "OK" },
    ]);
    assert_eq!(reply.json(), json!({ "overallCode": "OK", "statuses": statuses }));
    assert_eq!((reply.status, reply.header("content-type")), (200, Some("application/json")));
    assert_eq!(service.admits(3, &["user=a"]), 1);
    assert_eq!(service.ask(&["user=a"]).json()["overallCode"], "OVER_LIMIT");
}

#[test]
fn json_is_read_as_protobuf_writes_it() {
    let service = Instance::start(&rules(&["key: k, rate_limit: { rule: 100/d }"]), "memory");
    let send = |body: &str| service.request("POST /json", &[], &body.replace('\'', "\""));
    let left = |top: &str, own: &str| {
        let descriptor = format!("{{'entries': [{{'key': 'k'}}] {own}}}");
        let reply = send(&format!("{{'domain': 'api', 'descriptors': [{descriptor}] {top}}}"));
        reply.json()["statuses"][0]["limitRemaining"].clone()
    };
    assert_eq!(left(", 'hitsAddend': 2", ""), 98);
    assert_eq!(left(", 'hits_addend': '3'", ", 'hitsAddend': null, 'limit': null"), 95);
    assert_eq!(left(", 'hitsAddend': 50", ", 'hitsAddend': '5'"), 90);
    assert_eq!(left(", 'hitsAddend': 0", ""), 89);
    assert_eq!(left("", ", 'limit': {'requestsPerUnit': 7.0, 'unit': 'HOUR'}"), 6);
    assert_eq!(left("", ", 'limit': {'requests_per_unit': 7, 'unit': 3}"), 5);

    for (body, cause) in [
        ("", "EOF"),
        ("{'descriptors': [{}]}", "domain must not be empty"),
        ("{'domain': 'api'}", "at least one descriptor"),
        ("{'domian': 'api'}", "unknown field `domian`"),
        ("{'hitsAddend': -1}", "whole number"),
        ("{'hitsAddend': 1.5}", "whole number"),
        ("{'hitsAddend': 4294967296}", "whole number"),
        ("{'descriptors': [{'limit': {'unit': 'EON'}}]}", "expected a unit"),
    ] {
        let reply = send(body);
        assert!(reply.status == 400 && reply.body.contains(cause), "{body}: {}", reply.body);
    }
    assert_eq!(left("", ""), 88);
}

#[test]
fn a_status_describes_the_tightest_window_and_rounds_its_wait_up() {
    let service = Instance::start(
        &rules(&[
            "key: odd, rate_limit: { rule: 5/2700ms }",
            "key: plan, rate_limit: [{ rule: '9/m,2/5h' }, { rule: 3/month, name: quota }]",
            "key: big, rate_limit: { rule: 9000000000/year }",
            "key: never, rate_limit: { unit: hour, requests_per_unit: 0 }",
        ]),
        "memory",
    );
    let status = |text| service.ask(&[text]).json()["statuses"][0].clone();
    let limit = |count: u32, unit, times: u32| json!({ "requestsPerUnit": count, "unit": unit, "unitMultiplier": times });
    let odd = status("odd=a");
    assert_eq!(odd["currentLimit"], limit(5, "SECOND", 3));
    assert_eq!(odd["durationUntilReset"], "3s");
    assert_eq!(status("plan=a")["currentLimit"], limit(2, "HOUR", 5));
    assert_eq!(
        status("big=a")["currentLimit"],
        json!({ "requestsPerUnit": u32::MAX, "unit": "YEAR" })
    );
    let never = json!({
        "code": "OVER_LIMIT", "currentLimit": { "unit": "HOUR" }, "durationUntilReset": "3600s",
    });
    assert_eq!(status("never=a"), never);
}

#[test]
fn metadata_comes_from_the_descriptors_that_are_not_over() {
    let rules = rules(&[
        "key: a, quota_mode: true, rate_limit: { rule: 1/d }, metadata: { to: { pool: a }, n: 1 }",
        "key: b, quota_mode: true, rate_limit: { rule: 9/d }, metadata: { to: { pool: b, x: [true] } }",
    ]);
    let service = Instance::with(&rules, "memory", &["--response-metadata"]);
    let metadata = || service.ask(&["a=1", "b=2 x3"]).json()["dynamicMetadata"].clone();
    let expected = json!({
        "domain": "api",
        "descriptors": [{ "entries": ["a=1"] }, { "entries": ["b=2"], "hitsAddend": 3 }],
        "metadata": { "to": { "pool": "a", "x": [true] }, "n": 1 },
    });
    assert_eq!(metadata(), expected);
    assert_eq!(metadata()["metadata"], json!({ "to": { "pool": "b", "x": [true] } }));
}

#[test]
fn metrics_count_by_limit_and_have_values_only_where_asked() {
    let nested = "descriptors: [{ key: user, rate_limit: { rule: 5/d } }]";
    let service = Instance::start(
        &rules(&[
            "key: ip, rate_limit: { rule: 1/d }",
            "key: path, detailed_metric: true, rate_limit: { rule: 5/d, name: paths }",
            &format!("key: org, value_to_metric: true, {nested}"),
        ]),
        "memory",
    );
    assert_eq!(service.admits(3, &["ip=secret"]), 1);
    assert_eq!(service.admits(1, &["path=/a\"}\n", "org=acme user=secret"]), 1);
    let count = |name, limit, result| {
        service
            .metric(&format!(r#"{name}_total{{domain="api",limit="{limit}",result="{result}"}}"#))
    };
    assert_eq!(["ok", "over_limit"].map(|result| count("decisions", "ip:day", result)), [1, 2]);
    assert_eq!(count("decisions", "path:paths", "ok"), 1);
    assert_eq!(count("detailed_decisions", "path=/a%22%7D%0A:paths", "ok"), 1);
    assert_eq!(count("detailed_decisions", "org=acme,user:day", "ok"), 1);
    assert_eq!(service.metric("decision_seconds_count"), 4);

    let mut brought = descriptor("secret=secret");
    brought["limit"] = json!({ "requestsPerUnit": 1, "unit": "DAY" });
    service.post("/json", &json!({ "domain": "api", "descriptors": [brought] }));
    assert_eq!(count("decisions", "override", "ok"), 1);
    assert!(!service.request("GET /metrics", &[], "").body.contains("secret"));
}
