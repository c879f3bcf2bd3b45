//! The client on real servers. Each check runs through the blocking and the async client.

mod agreement;
mod calls;
mod cluster;
#[cfg(feature = "tower")]
mod conformance;
mod failover;
mod holds;
#[cfg(feature = "tower")]
mod layer;
mod local;
mod log;
mod outages;
mod plans;
mod quotas;
mod released;
mod resends;
mod rules;
mod settings;
mod stalls;
mod turns;

use std::time::{Duration, SystemTime};

use log::{address, logged};
use sliding_window_client::*;
use sliding_window_harness::{Cluster, Server, free_port, wait_until};
use tokio::runtime::Runtime;

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

fn time(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}

fn config(limit: u64) -> Config {
    Config::new(limit, HOUR).unwrap()
}

/// No test machine is slow enough to pass for an outage under these.
fn patient() -> Options {
    patient_or(Fallback::Closed)
}

fn patient_or(fallback: Fallback) -> Options {
    Options { timeout: Duration::from_secs(60), retry_interval: HOUR, ..fallback.into() }
}

/// For a test that has to sit out timeouts.
fn hasty(fallback: Fallback) -> Options {
    let (timeout, retry_interval) = (Duration::from_secs(2), Duration::from_millis(20));
    Options { timeout, retry_interval, ..fallback.into() }
}

/// For one that sits out timeouts, and passes however many calls time out.
fn brisk(fallback: Fallback) -> Options {
    Options { timeout: Duration::from_millis(200), ..hasty(fallback) }
}

fn rule(text: &str) -> Config {
    text.parse().unwrap()
}

/// A limit that is named after its key.
fn limit(key: &'static str, text: &str) -> Limit {
    Limit::new(key, rule(text)).named(key)
}

/// What counts on `key` under `rule`.
fn used(server: &Server, key: &str, rule: &str) -> u64 {
    server.connect().query::<(u64,)>(&format!("SW.INFO {key} {rule} RETURN used")).0
}

/// How often the server has run `SW.ACQUIRE`, which is at least once.
fn acquires(server: &Server) -> u64 {
    let statistics = server.connect().info("commandstats", "cmdstat_sw.acquire").unwrap();
    statistics["calls=".len()..].split(',').next().unwrap().parse().unwrap()
}

fn nowhere() -> Vec<String> {
    vec![format!("redis://127.0.0.1:{}", free_port())]
}

/// Runs `$body` twice: with `$client` blocking, then async. `$wait!(call)` gives a call's result.
/// One URL is a server, and several are a cluster.
macro_rules! with_both_clients {
    ($urls:expr, $options:expr, |$client:ident, $wait:ident| $body:block) => {{
        crate::log::capture();
        {
            let urls: Vec<String> = $urls;
            let $client = match &urls[..] {
                [url] => Client::open(url.as_str(), $options),
                _ => Client::cluster(urls, $options),
            }
            .unwrap();
            macro_rules! $wait {
                ($call:expr) => {
                    $call
                };
            }
            println!("blocking");
            $body
        }
        {
            let (urls, runtime): (Vec<String>, _) = ($urls, Runtime::new().unwrap());
            let $client = match &urls[..] {
                [url] => AsyncClient::open(url.as_str(), $options),
                _ => AsyncClient::cluster(urls, $options),
            }
            .unwrap();
            macro_rules! $wait {
                ($call:expr) => {
                    runtime.block_on($call)
                };
            }
            println!("async");
            $body
        }
    }};
}
use with_both_clients;

/// Runs `$body` on `Local`, and on both clients for a server, for a cluster and in an outage.
macro_rules! on_every_backend {
    (|$backend:ident, $wait:ident| $body:block) => {{
        let (server, cluster) = ([Server::start()], Cluster::start());
        for nodes in [&server, &cluster.nodes[..]] {
            with_both_clients!(
                nodes.iter().map(Server::url).collect(),
                patient(),
                |$backend, $wait| {
                    nodes.iter().for_each(|node| node.connect().run("FLUSHALL"));
                    $body
                }
            );
        }
        let whole = patient_or(Fallback::Local { share: 1.0 });
        with_both_clients!(nowhere(), whole, |$backend, $wait| $body);
        let $backend = Local::new();
        macro_rules! $wait {
            ($call:expr) => {
                $call
            };
        }
        $body
    }};
}
use on_every_backend;
