//! Many calls at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use sliding_window_harness::{Cluster, Server, wait_until};
use sliding_window_service::protocol::{Code, Descriptor, Entry, Request};
use tokio::task::JoinHandle;

use crate::grpc::{Channel, RUNTIME, request};
use crate::instance::{Instance, rules};

pub fn cluster_url(cluster: &Cluster) -> String {
    let nodes = cluster.nodes.iter().map(|node| format!("127.0.0.1:{}", node.port));
    format!("redis+cluster://{}", Vec::from_iter(nodes).join(","))
}

/// Callers that repeat a request over gRPC until they are stopped. None may get an error.
pub struct Traffic {
    counts: Arc<Counts>,
    callers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Counts {
    answered: AtomicUsize,
    admitted: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Traffic {
    /// `each` callers for each instance, on two connections.
    pub fn start(instances: &[&Instance], each: usize, descriptors: &[&str]) -> Self {
        let counts = Arc::<Counts>::default();
        let channels = Vec::from_iter(instances.repeat(2).iter().map(|it| Channel::to(it.grpc)));
        let callers = channels.iter().cycle().take(each * instances.len()).map(|channel| {
            let (counts, channel, request) =
                (counts.clone(), channel.clone(), request(descriptors));
            RUNTIME.spawn(async move {
                while !counts.is_stopped.load(SeqCst) {
                    let code = channel.send(&request).await.unwrap().overall_code();
                    counts.admitted.fetch_add((code == Code::Ok).into(), SeqCst);
                    counts.answered.fetch_add(1, SeqCst);
                }
            })
        });
        Self { callers: callers.collect(), counts }
    }

    pub fn run_for(&self, calls: usize) {
        let end = self.counts.answered.load(SeqCst) + calls;
        wait_until("the calls are answered", || {
            assert!(!self.callers.iter().any(JoinHandle::is_finished), "a call was lost");
            self.counts.answered.load(SeqCst) >= end
        });
    }

    pub fn admitted(&self) -> usize {
        self.counts.admitted.load(SeqCst)
    }

    /// How many were admitted in all.
    pub fn stop(mut self) -> usize {
        self.counts.is_stopped.store(true, SeqCst);
        self.callers.drain(..).for_each(|caller| RUNTIME.block_on(caller).unwrap());
        self.admitted()
    }
}

fn two_instances_admit_exactly_the_limit(redis: &str) {
    let rules = rules(&[
        "key: org, rate_limit: { rule: 5000/d }",
        "key: user, rate_limit: { rule: 100/d }",
    ]);
    let [first, second] = [(); 2].map(|()| Instance::start(&rules, redis));
    let traffic = Traffic::start(&[&first, &second], 128, &["org=a", "user=a", "org=b"]);
    traffic.run_for(1000);
    assert_eq!(traffic.stop(), 100);
    let statuses = first.ask(&["org=a", "org=b"]).json()["statuses"].clone();
    assert_eq!([&statuses[0]["limitRemaining"], &statuses[1]["limitRemaining"]], [4899, 4899]);
}

#[test]
fn two_instances_are_exact_on_one_server() {
    two_instances_admit_exactly_the_limit(&Server::start().url());
}

#[test]
#[ignore = "slow: starts a cluster"]
fn two_instances_are_exact_on_a_cluster() {
    let cluster = Cluster::start();
    two_instances_admit_exactly_the_limit(&cluster_url(&cluster));
    let used = cluster.nodes.iter().filter(|node| node.connect().int("DBSIZE") > 0);
    assert!(used.count() > 1);
}

/// If the connection were dropped instead, Envoy would admit every call on it.
#[test]
#[ignore = "slow: thousands of refusals"]
fn an_overload_is_refused_without_an_error() {
    let (server, rules) = (Server::start(), rules(&["key: k, rate_limit: { rule: 0/d }"]));
    let service = Instance::with(&rules, &server.url(), &["--max-calls", "1"]);
    let traffic =
        Traffic::start(&[&service], 256, &["k=a", &format!("pad={}", "a".repeat(20_000))]);
    wait_until("many are refused", || service.metric(r#"refusals_total{reason="calls"}"#) > 5000);
    assert_eq!(traffic.stop(), 0);
}

#[test]
fn threads_share_one_count_in_memory() {
    let service = Instance::start(&rules(&["key: k, rate_limit: { rule: 50/d }"]), "memory");
    let traffic = Traffic::start(&[&service], 16, &["k=a"]);
    traffic.run_for(300);
    assert_eq!(traffic.stop(), 50);
}

fn ten_thousand_rules_fit_in_bounded_memory_with(values: usize) {
    let users = |n| {
        if n == 0 {
            "&u [{ key: user, detailed_metric: true, rate_limit: { rule: 1/d } }]"
        } else {
            "*u"
        }
    };
    let lines = Vec::from_iter(
        (0..10_000).map(|n| format!("key: org, value: {n}, descriptors: {}", users(n))),
    );
    let service = Instance::start(&rules(&Vec::from_iter(lines.iter().map(|it| &**it))), "memory");
    let channel = Channel::to(service.grpc);
    let entry = |key: &'static str, value: usize| Entry {
        key: key.into(),
        value: value.to_string().into(),
    };
    let user = |n| Descriptor {
        entries: vec![entry("org", n % 10_000), entry("user", n)],
        ..Default::default()
    };
    for first in (0..values).step_by(20) {
        let request =
            Request { descriptors: (first..first + 20).map(user).collect(), ..request(&[]) };
        assert_eq!(channel.ask(&request), Ok(Code::Ok));
    }
    assert_eq!(service.admits(1, &[&format!("org=9999 user={}", values - 1)]), 0);

    let metrics = service.request("GET /metrics", &[], "").body;
    assert_eq!(metrics.matches("detailed_decisions_total").count(), 2000);
    let status = std::fs::read_to_string(format!("/proc/{}/status", service.pid())).unwrap();
    let peak = status.split("VmHWM:").nth(1).and_then(|it| it.split_whitespace().next()).unwrap();
    assert!(peak.parse::<u64>().unwrap() < 200 << 10, "{peak} KiB");
}

#[test]
#[ignore = "slow: loads 10,000 rules"]
fn ten_thousand_rules_each_hold() {
    ten_thousand_rules_fit_in_bounded_memory_with(20_000);
}

mod soak {
    #[test]
    #[ignore = "slow: over a minute, unless it is optimised"]
    fn a_million_values_fit_in_bounded_memory() {
        super::ten_thousand_rules_fit_in_bounded_memory_with(1_000_000);
    }
}
