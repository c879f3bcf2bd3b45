//! What a program hears of outages.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use redis::RedisError;

use crate::lock::lock;

/// A server whose keys are being decided by the fallback.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outage {
    /// Its address. If no cluster node or sentinel has answered yet, all of their addresses.
    pub server: String,
    /// When the first call failed.
    pub since: SystemTime,
    /// Why the latest call failed.
    pub cause: RedisError,
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.server, self.cause)
    }
}

/// What [`Client::on_outage`](crate::Client::on_outage) hears, once at each end of an outage.
#[derive(Clone, Debug)]
pub enum OutageEvent {
    /// The fallback now decides for this server.
    Started(Outage),
    /// The server is back, or another has its keys.
    Ended(Outage),
}

/// What outages have cost a client and its clones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutageCounts {
    /// The outages that have started.
    pub outages: u64,
    /// The give-backs and settlements that are now waiting to be sent.
    pub kept: u64,
    /// Those that were given up, for their age or their number.
    pub dropped: u64,
}

type Listener = Arc<dyn Fn(&OutageEvent) + Send + Sync>;

#[derive(Default)]
pub struct Monitor {
    pub counts: Mutex<OutageCounts>,
    listeners: Mutex<Vec<Listener>>,
}

impl Monitor {
    pub fn listen(&self, listener: Listener) {
        lock(&self.listeners).push(listener);
    }

    /// The caller holds no lock, so a listener may use the client.
    pub fn announce(&self, event: &OutageEvent) {
        lock(&self.counts).outages += u64::from(matches!(event, OutageEvent::Started(_)));
        let listeners = lock(&self.listeners).clone();
        listeners.iter().for_each(|listener| listener(event));
    }
}
