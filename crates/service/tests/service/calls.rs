//! What a request costs, and what its reply says.

use serde_json::json;
use sliding_window_harness::Server;

use crate::instance::Instance;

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
