use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sliding_window_core::engine::Amendment;

use crate::backend::{AnyBackend, Backend};
use crate::config::Config;
use crate::decision::{Decision, Reading};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::key::Key;
use crate::lock::lock;
use crate::operation::{Amend, Available, EachWindow, Question, Read, Tightest, Ttl};
use crate::plan::{self, Limit, Plan};
use crate::request::{Demand, Request};
use crate::runtime::finish;
use crate::status::{Receipt, Status, WindowInfo};

/// One limit: a key and its configuration, counted in `B`. It is cheap to make and to clone.
#[derive(Clone, Debug)]
pub struct Limiter<B> {
    key: Key<B>,
    config: Config,
}

impl<B: AnyBackend> Limiter<B> {
    /// `backend` is a [`Client`](crate::Client), an `AsyncClient` or a [`Local`](crate::Local).
    pub fn new(backend: &B, key: impl AsRef<[u8]>, config: Config) -> Self {
        Self { key: Key::new(backend, key), config }
    }

    /// The same limiter, with `time` standing in for the clock. It is for tests and replays.
    pub fn at(&self, time: SystemTime) -> Self {
        Self { key: self.key.at(time), config: self.config }
    }

    /// Its key, to override or reset.
    pub fn key(&self) -> &Key<B> {
        &self.key
    }

    /// Starts a charge that can take options and further limits. `submit` runs it.
    pub fn request(&self, cost: u64) -> Request {
        let demand = Demand::new(self.key.name.clone(), self.config, cost);
        Request::of(vec![Demand { backend: Some(self.dispatcher().id), ..demand }], self.key.at)
    }

    fn dispatcher(&self) -> &Arc<Dispatcher<B::Link>> {
        self.key.backend.dispatcher()
    }

    async fn read<Q: Question>(&self, question: Q, cost: u64) -> Result<Reading<Q::Answer>, Error> {
        self.dispatcher().run(Read::new(&self.request(cost), question)?).await
    }

    async fn wait_for(&self, cost: u64, max_wait: Duration) -> Result<Decision, Error> {
        let plan = Plan::from(Limit::new(&self.key.name, self.config).cost(cost)).wait(max_wait);
        let plan = self.key.at.into_iter().fold(plan, Plan::at);
        let id_life = *lock(&self.dispatcher().id_life);
        Ok(plan::take(self.dispatcher(), &plan, id_life).await?.0)
    }
}

/// The calls, written once for blocking and async limiters.
macro_rules! calls {
    ($finish:expr $(, $async:tt, $await:tt)?) => {
        /// Charges `cost` if it fits now.
        pub $($async)? fn try_acquire(&self, cost: u64) -> Result<Decision, Error> {
            self.submit(self.request(cost))$(.$await)?
        }

        /// Waits for a turn for `cost`. If that would take longer than `max_wait`, the call is denied
        /// at once. Dropping the async call gives the turn back.
        pub $($async)? fn acquire(&self, cost: u64, max_wait: Duration) -> Result<Decision, Error> {
            $finish(self.wait_for(cost, max_wait))$(.$await)?
        }

        /// Runs a request on this limiter's backend. It never sleeps.
        pub $($async)? fn submit(&self, request: Request) -> Result<Decision, Error> {
            $finish(self.dispatcher().charge(&request))$(.$await)?.map(|(decision, _)| decision)
        }

        /// The units left.
        pub $($async)? fn available(&self) -> Result<Reading<u64>, Error> {
            $finish(self.read(Available, 1))$(.$await)?
        }

        /// How long until `cost` fits, or `None` if it is over the limit.
        pub $($async)? fn ttl(&self, cost: u64) -> Result<Reading<Option<Duration>>, Error> {
            $finish(self.read(Ttl, cost))$(.$await)?
        }

        /// How the limit stands for a call of `cost`, with its details. Nothing is charged.
        pub $($async)? fn status(&self, cost: u64) -> Result<Reading<Status>, Error> {
            $finish(self.read(Tightest, cost))$(.$await)?
        }

        /// Each window of the rule, in its order, with its wait for `cost`.
        pub $($async)? fn info(&self, cost: u64) -> Result<Reading<Vec<WindowInfo>>, Error> {
            $finish(self.read(EachWindow, cost))$(.$await)?
        }

        /// Makes a charge hold exactly `units`, wherever it was made. 0 releases it. It is safe to
        /// repeat, and returns the units held before, or `None` if the key no longer has the charge.
        pub $($async)? fn settle(&self, receipt: &Receipt, units: u64) -> Result<Option<u64>, Error> {
            let settle = Amend::new(Amendment::Settle, &self.key.name, receipt, units, self.key.at)?;
            self.dispatcher().supersede(&vec![(self.key.name.clone(), receipt.name.clone())]);
            $finish(self.dispatcher().run(settle))$(.$await)?
        }

        /// Gives back up to `units` of a charge, wherever it was made, and returns how many.
        /// Unlike `settle`, it is not safe to repeat.
        pub $($async)? fn refund(&self, receipt: &Receipt, units: u64) -> Result<u64, Error> {
            let refund = Amend::new(Amendment::Refund, &self.key.name, receipt, units, self.key.at)?;
            $finish(self.dispatcher().run(refund))$(.$await)?.map(Option::unwrap_or_default)
        }

        /// Bans the key from now, or lifts its ban if `duration` is zero. It returns what the
        /// earlier ban had left. If the source is `Local`, only this process's ban has changed.
        pub $($async)? fn ban(&self, duration: Duration) -> Result<Reading<Duration>, Error> {
            self.key.ban(duration)$(.$await)?
        }
    };
}

impl<B: Backend> Limiter<B> {
    calls!(finish);
}

#[cfg(feature = "tokio")]
impl Limiter<crate::client::AsyncClient> {
    calls!(std::convert::identity, async, await);
}
