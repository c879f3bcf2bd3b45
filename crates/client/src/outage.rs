//! When to ask Redis, and what to answer when it cannot be asked.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use redis::{ErrorKind, RedisError, RedisResult, ServerErrorKind, Value};

use crate::call::Call;
use crate::config::millis;
use crate::local::Share;
use crate::{Error, Options};

const NO_OUTAGE: u64 = 0;

/// A circuit breaker. In an outage it lets one call in each retry interval try Redis, so that the
/// others need not wait for a timeout.
#[derive(Debug)]
pub struct Breaker {
    pub options: Options,
    share: Share,
    started: Instant,
    /// Milliseconds from `started` at which a call may next try Redis.
    next_try: AtomicU64,
}

impl Breaker {
    pub fn new(options: Options) -> Result<Self, Error> {
        if options.timeout.is_zero() {
            return Err(Error::Setting("the timeout must be over zero"));
        }
        let share = Share::new(&options)?;
        Ok(Self { options, share, started: Instant::now(), next_try: AtomicU64::new(NO_OUTAGE) })
    }

    /// The answer to `call`, unless it is to go to Redis.
    pub fn intercept<C: Call>(&self, call: &C) -> Option<Result<C::Output, Error>> {
        if call.is_local() {
            return Some(call.run_locally(&self.share));
        }
        let next_try = self.next_try.load(Relaxed);
        let may_try = next_try == NO_OUTAGE
            || (millis(self.started.elapsed()) >= next_try
                && self
                    .next_try
                    .compare_exchange(next_try, self.after_interval(), Relaxed, Relaxed)
                    .is_ok());
        (!may_try).then(|| call.fall_back(&self.share))
    }

    /// The answer to `call`, given what came of sending it.
    pub fn conclude<C: Call>(
        &self,
        call: &C,
        reply: RedisResult<Value>,
    ) -> Result<C::Output, Error> {
        if reply.as_ref().is_err_and(is_outage) {
            self.next_try.store(self.after_interval(), Relaxed);
            return call.fall_back(&self.share);
        }
        if self.next_try.load(Relaxed) != NO_OUTAGE {
            self.next_try.store(NO_OUTAGE, Relaxed);
        }
        Ok(C::parse(reply?)?)
    }

    fn after_interval(&self) -> u64 {
        millis(self.started.elapsed().saturating_add(self.options.retry_interval)).max(1)
    }
}

/// Whether Redis could not answer, as opposed to answering no.
fn is_outage(error: &RedisError) -> bool {
    use ServerErrorKind::{BusyLoading, ClusterDown, MasterDown, TryAgain};
    match error.kind() {
        // A cluster client reports every failure to connect as I/O, with the cause only as text.
        ErrorKind::Io => {
            let text = error.to_string();
            !["Authentication", "NOAUTH", "WRONGPASS", "cluster support disabled"]
                .iter()
                .any(|cause| text.contains(cause))
        }
        ErrorKind::Client | ErrorKind::ClusterConnectionNotFound => true,
        ErrorKind::Server(BusyLoading | ClusterDown | MasterDown | TryAgain) => true,
        _ => {
            error.code() == Some("BUSY")
                || error.detail().is_some_and(|detail| detail.starts_with("max number of clients"))
        }
    }
}

/// Whether to open a new connection after this error. A demoted primary says `READONLY`, and its
/// name may by now lead to the new one.
pub fn spoils_connection(error: &RedisError) -> bool {
    is_outage(error)
        || error.is_unrecoverable_error()
        || error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly)
}

/// Whether to send a call again at once. Servers close idle connections, and that is no outage.
pub fn deserves_retry<C: Call>(reply: &RedisResult<Value>, connection_was_idle: bool) -> bool {
    C::MAY_REPEAT
        && connection_was_idle
        && reply.as_ref().is_err_and(RedisError::is_connection_dropped)
}
