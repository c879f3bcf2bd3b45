//! One server's outage: when it starts and ends, and which calls try the server meanwhile.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use redis::RedisError;

use super::failure::Trouble;
use super::monitor::{Monitor, Outage, OutageEvent};
use super::pace::Pace;
use crate::lock::lock;

/// A circuit breaker. In an outage it lets one call in each retry interval try the server, so that
/// the others need not wait for a timeout.
pub struct Health {
    server: String,
    retry_interval: Duration,
    outage: Mutex<Option<(Trouble, Outage)>>,
    retries: Pace,
    monitor: Arc<Monitor>,
}

impl Health {
    pub fn new(server: String, retry_interval: Duration, monitor: Arc<Monitor>) -> Self {
        Self { server, retry_interval, outage: Mutex::default(), retries: Pace::default(), monitor }
    }

    pub fn outage(&self) -> Option<Outage> {
        lock(&self.outage).as_ref().map(|(_, outage)| outage.clone())
    }

    pub fn trouble(&self) -> Option<Trouble> {
        lock(&self.outage).as_ref().map(|&(trouble, _)| trouble)
    }

    /// Whether a call should go to the server.
    pub fn lets_through(&self, is_charge: bool) -> bool {
        match self.trouble() {
            // A refused write costs no wait and no new connection, so every call may try.
            None | Some(Trouble::RefusesWrites) => true,
            Some(Trouble::Demoted) if !is_charge => true,
            Some(_) => self.retries.pass(self.retry_interval),
        }
    }

    pub fn failed(&self, trouble: Trouble, cause: RedisError) {
        self.retries.pause(self.retry_interval);
        let mut current = lock(&self.outage);
        let earlier = current.as_ref().map(|(_, outage)| outage.since);
        let since = earlier.unwrap_or_else(SystemTime::now);
        let outage = Outage { server: self.server.clone(), since, cause: cause.clone() };
        *current = Some((trouble, outage.clone()));
        drop(current);
        if earlier.is_none() {
            tracing::warn!(server = self.server, %cause, "outage started: the fallback decides");
            self.monitor.announce(&OutageEvent::Started(outage));
        }
    }

    /// A server that takes no charges still answers reads, so only a charge shows that it is back.
    pub fn answered(&self, is_charge: bool) {
        if self.trouble().is_some_and(|trouble| is_charge || trouble == Trouble::Down) {
            self.end_outage("the server answers again");
        }
    }

    pub fn end_outage(&self, reason: &str) {
        let Some((_, outage)) = lock(&self.outage).take() else { return };
        let lasted = outage.since.elapsed().unwrap_or_default();
        tracing::info!(server = self.server, ?lasted, "outage ended: {reason}");
        self.monitor.announce(&OutageEvent::Ended(outage));
    }
}
