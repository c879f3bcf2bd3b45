use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sliding_window_core::engine::Amendment;
use sliding_window_core::limit::Units;

use crate::backend::{AnyBackend, Backend};
use crate::config::Config;
use crate::decision::{Decision, Reading};
use crate::error::Error;
use crate::numbers::ban_span;
use crate::operation::{Acquire, Amend, Available, Ban, EachWindow, Read, Tightest, Ttl};
use crate::request::{Request, checked_time};
use crate::status::{Receipt, Status, WindowInfo};

/// One limit: a key and its configuration, counted in `B`. It is cheap to make and to clone.
#[derive(Clone, Debug)]
pub struct Limiter<B> {
    backend: B,
    key: Arc<[u8]>,
    config: Config,
    at: Option<SystemTime>,
}

impl<B: AnyBackend> Limiter<B> {
    /// `backend` is a [`Client`](crate::Client), an `AsyncClient` or a [`Local`](crate::Local).
    pub fn new(backend: &B, key: impl AsRef<[u8]>, config: Config) -> Self {
        Self { backend: backend.clone(), key: key.as_ref().into(), config, at: None }
    }

    /// The same limiter, with `time` standing in for the clock. It is for tests and replays.
    pub fn at(&self, time: SystemTime) -> Self {
        Self { at: Some(time), ..self.clone() }
    }

    /// Starts a charge that can take options and further limits. `submit` runs it.
    pub fn request(&self, cost: u64) -> Request {
        Request::new(self.backend.id(), self.key.clone(), self.config, cost, self.at)
    }

    fn amendment<'a>(
        &'a self,
        kind: fn(&'a [u8], Units) -> Amendment<'a>,
        receipt: &'a Receipt,
        units: u64,
    ) -> Result<Amend<'a>, Error> {
        let amendment = kind(receipt.as_bytes(), Units::new(units, "units")?);
        let (at, is_only_local) = (checked_time(self.at)?, receipt.is_only_local);
        Ok(Amend { key: &self.key, amendment, at, is_only_local })
    }
}

/// The calls, written once for blocking and async limiters.
macro_rules! calls {
    ($($async:tt, $await:tt)?) => {
        /// Charges `cost` if it fits now.
        pub $($async)? fn try_acquire(&self, cost: u64) -> Result<Decision, Error> {
            self.submit(self.request(cost))$(.$await)?
        }

        /// Runs a request on this limiter's backend. It never sleeps.
        pub $($async)? fn submit(&self, request: Request) -> Result<Decision, Error> {
            self.backend.run(Acquire(request.as_charge()?))$(.$await)?
        }

        /// The units left.
        pub $($async)? fn available(&self) -> Result<Reading<u64>, Error> {
            self.backend.run(Read::new(&self.request(1), Available)?)$(.$await)?
        }

        /// How long until `cost` fits, or `None` if it is over the limit.
        pub $($async)? fn ttl(&self, cost: u64) -> Result<Reading<Option<Duration>>, Error> {
            self.backend.run(Read::new(&self.request(cost), Ttl)?)$(.$await)?
        }

        /// How the limit stands for a call of `cost`, with its details. Nothing is charged.
        pub $($async)? fn status(&self, cost: u64) -> Result<Reading<Status>, Error> {
            self.backend.run(Read::new(&self.request(cost), Tightest)?)$(.$await)?
        }

        /// Each window of the rule, in its order, with its wait for `cost`.
        pub $($async)? fn info(&self, cost: u64) -> Result<Reading<Vec<WindowInfo>>, Error> {
            self.backend.run(Read::new(&self.request(cost), EachWindow)?)$(.$await)?
        }

        /// Makes a charge hold exactly `units`, wherever it was made. 0 releases it. It is safe to
        /// repeat, and returns the units held before, or `None` if the key no longer has the charge.
        pub $($async)? fn settle(&self, receipt: &Receipt, units: u64) -> Result<Option<u64>, Error> {
            self.backend.run(self.amendment(Amendment::Settle, receipt, units)?)$(.$await)?
        }

        /// Gives back up to `units` of a charge, wherever it was made, and returns how many.
        /// Unlike `settle`, it is not safe to repeat.
        pub $($async)? fn refund(&self, receipt: &Receipt, units: u64) -> Result<u64, Error> {
            let refund = self.amendment(Amendment::Refund, receipt, units)?;
            self.backend.run(refund)$(.$await)?.map(Option::unwrap_or_default)
        }

        /// Bans the key from now, or lifts its ban if `duration` is zero. It returns what the
        /// earlier ban had left. If the source is `Local`, only this process's ban has changed.
        pub $($async)? fn ban(&self, duration: Duration) -> Result<Reading<Duration>, Error> {
            let (duration, at) = (ban_span(duration)?, checked_time(self.at)?);
            self.backend.run(Ban { key: &self.key, duration, at })$(.$await)?
        }
    };
}

impl<B: Backend> Limiter<B> {
    calls!();

    /// Books a turn for `cost` and sleeps until it comes. If that would take longer than
    /// `max_wait`, the call is denied at once.
    pub fn acquire(&self, cost: u64, max_wait: Duration) -> Result<Decision, Error> {
        let mut decision = self.submit(self.request(cost).reserve(max_wait))?;
        std::thread::sleep(decision.take_delay());
        Ok(decision)
    }
}

#[cfg(feature = "tokio")]
impl Limiter<crate::client::AsyncClient> {
    calls!(async, await);
}
