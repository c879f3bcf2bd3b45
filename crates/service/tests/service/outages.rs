//! Servers that freeze, fail over or were never there.

use sliding_window_harness::{Cluster, Server, free_port, load_line, module, wait_until};
use sliding_window_service::protocol::Code;

use crate::grpc::{Channel, request};
use crate::instance::{Instance, rules};
use crate::load::{Traffic, cluster_url};

const BY_REDIS: &str = r#"requests_total{result="over_limit",source="redis"}"#;

fn twenty_a_day(redis: &str, flags: &[&str]) -> Instance {
    Instance::with(&rules(&["key: k, rate_limit: { rule: 20/d }"]), redis, flags)
}

fn until_redis_denies(service: &Instance) {
    let before = service.metric(BY_REDIS);
    wait_until("Redis decides", || {
        service.metric("servers_out") == 0 && service.metric(BY_REDIS) > before
    });
}

#[test]
fn it_starts_without_a_server_and_follows_its_policy() {
    let nowhere = format!("redis://127.0.0.1:{}", free_port());
    for (flags, admitted) in [
        (&[][..], 20),
        (&["--local-share", "0.25"], 5),
        (&["--on-outage", "open"], 25),
        (&["--on-outage", "closed"], 0),
    ] {
        let service = twenty_a_day(&nowhere, flags);
        // Each connection goes to the next thread.
        assert_eq!(service.admits(25, &["k=a"]), admitted, "{flags:?}");
        let check = Channel::to(service.grpc).ask(&request(&["k=a x0"]));
        assert_eq!(check, Ok(Code::of(admitted == 25)), "{flags:?}");
        assert_eq!(service.request("GET /healthcheck", &[], "").status, 200);
        assert_eq!(service.metric("servers_out"), 1);
        assert_eq!(service.metric("outages_total"), 1);
    }
}

#[test]
fn an_outage_ends_without_traffic() {
    let mut server = Server::start();
    server.kill();
    let service = twenty_a_day(&server.url(), &[]);
    assert_eq!((service.admits(2, &["k=a"]), service.metric("servers_out")), (2, 1));
    server.restart();
    wait_until("the outage ends", || service.metric("servers_out") == 0);
    assert_eq!(service.admits(2, &["k=a"]), 2);
    assert_eq!(service.metric(r#"requests_total{result="ok",source="redis"}"#), 2);
}

#[test]
fn a_frozen_server_loses_no_call_and_switches_no_limit_off() {
    let server = Server::start();
    let service = twenty_a_day(&server.url(), &["--timeout", "1s"]);
    let traffic = Traffic::start(&[&service], 8, &["k=a"]);
    until_redis_denies(&service);
    server.signal("STOP");
    traffic.run_for(300);
    assert_eq!(service.metric("servers_out"), 1);
    server.signal("CONT");
    until_redis_denies(&service);
    assert!(traffic.stop() <= 40, "the server's twenty, and the instance's own");
    assert_eq!(service.metric(r#"requests_total{result="ok",source="local"}"#), 20);
}

#[test]
#[ignore = "slow: starts a cluster"]
fn a_lost_node_switches_off_no_limit_of_a_request() {
    let mut cluster = Cluster::with(2, "cluster-require-full-coverage no\n");
    let [sound, lost] = [0, 1].map(|node| {
        let mut entries = (0..).map(|value| format!("k={value}"));
        entries.find(|it| cluster.owner(&format!("ratelimit:api:{it}:day")) == node).unwrap()
    });
    let service = twenty_a_day(&cluster_url(&cluster), &[]);
    cluster.nodes[1].kill();
    assert_eq!(service.admits(3, &[&sound, &format!("{lost} x10")]), 2);
    assert_eq!(service.admits(3, &[&format!("{sound} x9")]), 2);
    assert_eq!(service.metric("servers_out"), 1);
}

#[test]
#[ignore = "slow: waits for a failover"]
fn a_failover_loses_no_call_and_no_usage() {
    let user = "user app on >p@ss ~* +@all\n";
    let mut primary = Server::with(user);
    let replica = primary.replica(&(load_line(module()) + user));
    let config = format!(
        "user watcher on >other +@all\nsentinel monitor Limits 127.0.0.1 {} 1\n\
         sentinel down-after-milliseconds Limits 2000\nsentinel failover-timeout Limits 5000",
        primary.port
    );
    let sentinel = Server::launch(&Server::program(), &config, &["--sentinel"]);
    wait_until("the sentinel sees the replica", || {
        let fields: Vec<Vec<String>> = sentinel.connect().query("SENTINEL REPLICAS Limits");
        fields.concat().join(" ").contains("master-link-status ok")
    });
    let sentinels = format!("127.0.0.1:{},127.0.0.1:{}", free_port(), sentinel.port);
    let url = format!("redis+sentinel://app:p%40ss@{sentinels}/Limits/2");
    let service =
        twenty_a_day(&url, &["--on-outage", "closed", "--sentinel-auth", "watcher:other"]);
    let traffic = Traffic::start(&[&service], 4, &["k=a"]);
    until_redis_denies(&service);
    assert_eq!(primary.connect_with("/2").int("EXISTS ratelimit:api:k=a:day"), 1);
    assert!(primary.connect().text("CLIENT LIST").contains("user=app"));

    primary.sync(&replica);
    primary.kill();
    wait_until("the outage starts", || service.metric("outages_total") > 0);
    until_redis_denies(&service);
    assert_eq!(traffic.stop(), 20);
    wait_until("a new key has room", || service.admits(1, &["k=b"]) == 1);
    assert_eq!(replica.connect_with("/2").int("EXISTS ratelimit:api:k=b:day"), 1);
}

#[test]
fn a_servers_refusal_is_an_error_that_names_its_cause() {
    let server = Server::start();
    let service = twenty_a_day(&server.url(), &[]);
    server.connect().run("LPUSH ratelimit:api:k=a:day other");
    let reply = service.ask(&["k=a"]);
    assert!(reply.status == 500 && reply.body.contains("WRONGTYPE"), "{}", reply.body);
    let by_grpc = Channel::to(service.grpc).ask(&request(&["k=a"]));
    assert_eq!(by_grpc, Err(tonic::Code::FailedPrecondition));
    assert_eq!([service.metric("redis_errors_total"), service.metric("outages_total")], [2, 0]);
    assert!(service.log().contains("WRONGTYPE"));
}
