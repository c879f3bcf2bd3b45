use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::call::{AnyBackend, Available, Charge, Refund, Ttl};
use crate::request::Cost;
use crate::{Backend, Config, Decision, Error, Reading, Receipt, Request};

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

    /// The same limiter, with `time` standing in for the clock.
    pub fn at(&self, time: SystemTime) -> Self {
        Self { at: Some(time), ..self.clone() }
    }

    /// Starts a charge that can take options and further limits. `submit` runs it.
    pub fn request(&self, cost: u64) -> Request {
        Request::new(
            Cost {
                backend: self.backend.id(),
                key: self.key.clone(),
                config: self.config,
                units: cost,
                id: None,
            },
            self.at,
        )
    }

    fn available_call(&self) -> Available<'_> {
        Available(self.request(1).read_command("SW.AVAILABLE", "SWC.AVAILABLE"), &self.key)
    }

    fn ttl_call(&self, cost: u64) -> Ttl<'_> {
        Ttl(self.request(cost).read_command("SW.TTL", "SWC.TTL"), &self.key)
    }

    fn refund_call<'a>(&'a self, receipt: &'a Receipt, units: u64) -> Refund<'a> {
        let mut command = redis::cmd("SW.REFUND");
        command.arg(&*self.key).arg(receipt.as_bytes()).arg(units);
        Refund { command, key: &self.key, receipt, units }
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
            if request.limits.iter().any(|limit| limit.backend != request.limits[0].backend) {
                return Err(Error::MixedBackends);
            }
            self.backend.run(Charge(request.command(), request))$(.$await)?
        }

        /// The units left.
        pub $($async)? fn available(&self) -> Result<Reading<u64>, Error> {
            self.backend.run(self.available_call())$(.$await)?
        }

        /// How long until `cost` fits, or `None` if it is over the limit.
        pub $($async)? fn ttl(&self, cost: u64) -> Result<Reading<Option<Duration>>, Error> {
            self.backend.run(self.ttl_call(cost))$(.$await)?
        }

        /// Gives back up to `units` of a charge, wherever it was made, and returns how many.
        pub $($async)? fn refund(&self, receipt: &Receipt, units: u64) -> Result<u64, Error> {
            self.backend.run(self.refund_call(receipt, units))$(.$await)?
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
impl Limiter<crate::AsyncClient> {
    calls!(async, await);
}
