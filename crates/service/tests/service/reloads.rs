//! Changing the rules, and stopping, while calls go on.

use std::fs;
use std::os::unix::fs::symlink;

use sliding_window_harness::{Server, wait_until};
use sliding_window_service::protocol::Code;
use tempfile::TempDir;

use crate::grpc::{Channel, RUNTIME, request};
use crate::instance::{Instance, rules, serve};
use crate::load::Traffic;

const RELOADS: &str = r#"reloads_total{result="ok"}"#;
const FAILURES: &str = r#"reloads_total{result="failed"}"#;

fn daily(count: usize) -> String {
    rules(&[&format!("key: k, rate_limit: {{ unit: day, requests_per_unit: {count} }}")])
}

/// Does something, and waits until it shows in a counter.
fn until_counted(service: &Instance, series: &str, action: impl FnOnce()) {
    let before = service.metric(series);
    action();
    wait_until(series, || service.metric(series) > before);
}

fn write(service: &Instance, text: &str) {
    fs::write(service.path("rules.yaml"), text).unwrap();
}

#[test]
fn usage_survives_edits_under_load() {
    let server = Server::start();
    let service = Instance::start(&daily(10), &server.url());
    let traffic = Traffic::start(&[&service], 8, &["k=a"]);
    let with_burst = rules(&["key: k, rate_limit: { rule: '1000/s,30/d' }"]);
    let counter = rules(&["key: k, rate_limit: { rule: 40/d, buckets: 60 }"]);
    for (text, limit) in [(daily(20), 20), (with_burst, 30), (counter, 40)] {
        until_counted(&service, RELOADS, || write(&service, &text));
        until_counted(&service, RELOADS, || service.signal("HUP"));
        traffic.run_for(100);
        wait_until("the new room is taken", || traffic.admitted() >= limit);
        assert_eq!(traffic.admitted(), limit);
    }
    assert_eq!(traffic.stop(), 40);
}

#[test]
fn a_swapped_symlink_reloads() {
    let dir = TempDir::new().unwrap();
    for (version, count) in [("..1", 1), ("..2", 3)] {
        fs::create_dir(dir.path().join(version)).unwrap();
        fs::write(dir.path().join(version).join("api.yaml"), daily(count)).unwrap();
    }
    symlink("..1", dir.path().join("..data")).unwrap();
    symlink("..data/api.yaml", dir.path().join("api.yaml")).unwrap();
    let mut command = serve("memory");
    command.args(["--config", "."]);
    let service = Instance::launch(dir, command);
    assert_eq!(service.admits(5, &["k=a"]), 1);

    symlink("..2", service.path("..next")).unwrap();
    let swap = || fs::rename(service.path("..next"), service.path("..data")).unwrap();
    until_counted(&service, RELOADS, swap);
    assert_eq!(service.admits(5, &["k=a"]), 2);
}

#[test]
fn a_bad_empty_or_missing_file_keeps_the_old_rules() {
    let service = Instance::start(&daily(0), "memory");
    let misspelt = daily(5).replace("unit:", "units:");
    let cut =
        "domain: api\ndescriptors:\n  - { key: other, rate_limit: { rule: 1/d } }\n  - key: k";
    for text in [&misspelt, "", cut, "domain: api\n", "domain: api\ndescriptors:\n  - key: k\n"] {
        until_counted(&service, FAILURES, || write(&service, text));
        assert_eq!((service.admits(1, &["k=a"]), service.metric("config_current")), (0, 0));
    }
    until_counted(&service, FAILURES, || fs::remove_file(service.path("rules.yaml")).unwrap());
    until_counted(&service, FAILURES, || service.signal("HUP"));
    assert_eq!(service.admits(1, &["k=a"]), 0);
    assert!(service.log().contains("kept the old rules: rules.yaml:3: unknown word `units`"));

    write(&service, "domain: api\ndescriptors: []\n");
    until_counted(&service, RELOADS, || service.signal("HUP"));
    assert_eq!((service.admits(1, &["k=a"]), service.metric("config_current")), (1, 1));
    assert!(!service.request("GET /metrics", &[], "").body.contains("k:day"));
}

#[test]
#[ignore = "slow: waits for a file to be finished"]
fn the_first_half_of_a_file_has_to_stand_for_a_while() {
    let whole = daily(0) + "  - { key: last, rate_limit: { rule: 0/d } }\n";
    let service = Instance::start(&whole, "memory");
    let start = std::time::Instant::now();
    write(&service, &daily(0));
    wait_until("the limit is gone", || service.admits(1, &["last=a"]) == 1);
    assert!(start.elapsed().as_secs() >= 10);
    assert!(service.log().contains("may be half written"));
}

#[test]
fn a_reload_remembers_which_limits_are_metered() {
    let service = Instance::start(&daily(10), "memory");
    assert_eq!(service.admits(1, &["k=a x0"]), 1);
    until_counted(&service, RELOADS, || service.signal("HUP"));
    assert_eq!([service.admits(1, &["k=a x11"]), service.admits(1, &["k=a x0"])], [0, 0]);
}

#[test]
fn sigterm_fails_the_health_checks_and_goes_on_answering() {
    let mut service = Instance::with(&daily(20), "memory", &["--drain", "1h"]);
    let channel = Channel::to(service.grpc);
    let health = || service.request("GET /healthcheck", &[], "").status;
    assert!(health() == 200 && channel.is_serving());
    let watcher = channel.clone();
    let watch =
        RUNTIME.spawn(async move { watcher.call("/grpc.health.v1.Health/Watch", &[]).await });
    let traffic = Traffic::start(&[&service], 8, &["k=a"]);
    traffic.run_for(50);
    service.signal("TERM");
    wait_until("it drains", || health() == 503 && !channel.is_serving());
    traffic.run_for(100);
    assert_eq!((service.admits(1, &["k=b"]), traffic.stop()), (1, 20));
    service.signal("INT");
    assert!(RUNTIME.block_on(watch).unwrap().is_ok(), "a watcher's stream ends cleanly");
    assert!(service.exit_status().success());
}

#[test]
fn calls_in_flight_are_answered_before_it_exits() {
    let server = Server::start();
    let mut service = Instance::with(&daily(1), &server.url(), &["--drain", "0"]);
    let (channel, mut admin) = (Channel::to(service.grpc), server.connect());
    admin.run("CLIENT PAUSE 100000 WRITE");
    let call = RUNTIME.spawn(async move { channel.send(&request(&["k=a"])).await });
    wait_until("the charge waits", || admin.info_number("clients", "blocked_clients") > 0.0);
    service.signal("TERM");
    wait_until("it stops listening", || std::net::TcpStream::connect(service.grpc).is_err());
    admin.run("CLIENT UNPAUSE");
    assert_eq!(RUNTIME.block_on(call).unwrap().unwrap().overall_code(), Code::Ok);
    assert!(service.exit_status().success());
}

#[test]
fn a_file_that_is_cut_in_its_forward_auth_is_refused() {
    let cut = daily(0)
        + "  - { key: method, rate_limit: { rule: 9/d } }\nforward_auth:\n  descriptors:\n    - [method]";
    let service = Instance::start(&format!("{cut}\n    - [{{ key: k, value: a }}]\n"), "memory");
    until_counted(&service, FAILURES, || write(&service, &cut));
    assert!(service.log().contains("rules.yaml: it seems cut short"));
    let headers = ["x-forwarded-method: GET", "x-forwarded-for: 192.0.2.1"];
    assert_eq!(service.request("GET /forward-auth/api", &headers, "").status, 429);
}
