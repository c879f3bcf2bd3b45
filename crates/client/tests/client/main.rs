//! The client on real servers. Each check runs through the blocking and the async client.

mod agreement;
mod calls;
mod cluster;
mod failover;
#[cfg(feature = "tower")]
mod layer;
mod local;
mod log;
mod outages;
mod plans;
mod released;
mod resends;
mod turns;

use std::time::{Duration, SystemTime};

use log::{address, logged};
use sliding_window_client::*;
use sliding_window_harness::free_port;
use tokio::runtime::Runtime;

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
