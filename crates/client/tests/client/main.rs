//! The client on real servers. Each check runs through the blocking and the async client.

mod calls;
mod local;
mod outages;

use std::time::{Duration, SystemTime};

use sliding_window_client::*;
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
    Options { timeout: Duration::from_secs(60), ..Fallback::Closed.into() }
}

/// Runs `$body` twice: with `$client` blocking, then async. `$wait!(call)` gives a call's result.
/// One URL is a server, and several are a cluster.
macro_rules! with_both_clients {
    ($urls:expr, $options:expr, |$client:ident, $wait:ident| $body:block) => {{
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
