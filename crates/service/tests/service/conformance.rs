//! The clients' shared cases, as far as a proxy can make them: it cannot choose a time or an ID.

use serde_json::{Map, Value, json};
use sliding_window_harness::{Server, free_port, root};

use crate::instance::Instance;

/// A case's first call, unless it is a lease, depends on the date, or is a check of cost 0.
fn first_call(case: &Value) -> Option<&Value> {
    let step = &case["steps"][0];
    let applies = |it: &Value| it["id"].is_null() && it["fixed"].is_null() && it["cost"] != 0;
    (step["call"] == "acquire" && step["limits"].as_array()?.iter().all(applies)).then_some(step)
}

#[test]
fn first_calls_have_the_clients_decisions_and_headers() {
    let cases = std::fs::read(root().join("clients/conformance/cases.json")).unwrap();
    let cases: Value = serde_json::from_slice(&cases).unwrap();
    let cases = cases["calls"].as_array().unwrap().iter();
    let cases = Vec::from_iter(cases.filter_map(|case| Some((case, first_call(case)?))));
    assert!(cases.len() >= 12);
    let server = Server::start();
    for (case, step) in cases {
        server.connect().run("FLUSHALL");
        let limits = step["limits"].as_array().unwrap();
        let written = limits.iter().map(|it| {
            let limit = json!({
                "rule": it["rule"], "name": it["name"], "shadow": it["shadow"],
                "ban": it["ban"], "ban_after": it["after"],
            });
            json!({ "key": it["key"], "rate_limit": limit })
        });
        let rules = json!({ "domain": "api", "descriptors": Vec::from_iter(written) });
        let redis = match case["fault"].as_str() {
            Some(_) => format!("redis://127.0.0.1:{}", free_port()),
            None => server.url(),
        };
        let policy = case["policy"].as_str().unwrap_or("local");
        let share = case["share"].as_f64().unwrap_or(1.0).to_string();
        let flags = ["--response-headers", "--on-outage", policy, "--local-share", &share];
        let service = Instance::with(&rules.to_string(), &redis, &flags);

        let asked = limits
            .iter()
            .map(|it| json!({ "entries": [{ "key": it["key"] }], "hitsAddend": it["cost"] }));
        let reply = service
            .post("/json", &json!({ "domain": "api", "descriptors": Vec::from_iter(asked) }));
        assert_eq!(reply.status == 200, step["expect"]["allowed"], "{}", case["name"]);
        let added = reply.json()["responseHeadersToAdd"].as_array().cloned().unwrap_or_default();
        let added =
            added.iter().map(|it| (it["key"].as_str().unwrap().into(), it["value"].clone()));
        let expected = step["expect"]["headers"].as_object().unwrap().iter();
        let expected = expected.map(|(name, value)| (name.to_lowercase(), value.clone()));
        assert_eq!(Map::from_iter(added), Map::from_iter(expected), "{}", case["name"]);
    }
}
