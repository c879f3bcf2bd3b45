use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sliding_window_core::engine::Amendment;
use sliding_window_core::limit::Quotas;
use sliding_window_core::syntax;

use crate::backend::{AnyBackend, Backend};
use crate::decision::Reading;
use crate::error::Error;
use crate::numbers::span;
use crate::operation::{Describe, Manage};
use crate::request::checked_time;
use crate::runtime::finish;
use crate::status::WindowInfo;

/// A key in `B`, for the calls that need no rule. If a change's source is `Local` and the backend
/// is a client, Redis was unreachable and only this process's count has changed.
#[derive(Clone, Debug)]
pub struct Key<B> {
    pub(crate) backend: B,
    pub(crate) name: Arc<[u8]>,
    pub(crate) at: Option<SystemTime>,
}

impl<B: AnyBackend> Key<B> {
    /// `backend` is a [`Client`](crate::Client), an `AsyncClient` or a [`Local`](crate::Local).
    pub fn new(backend: &B, key: impl AsRef<[u8]>) -> Self {
        Self { backend: backend.clone(), name: key.as_ref().into(), at: None }
    }

    /// The same key, with `time` standing in for the clock. It is for tests and replays.
    pub fn at(&self, time: SystemTime) -> Self {
        Self { at: Some(time), ..self.clone() }
    }

    async fn manage<T>(
        &self,
        amendment: Amendment<'_>,
        meaning: fn(u64) -> T,
    ) -> Result<Reading<T>, Error> {
        let call = Manage { key: &self.name, amendment, at: checked_time(self.at)? };
        let Reading { value, source } = self.backend.dispatcher().run(call).await?;
        Ok(Reading { value: meaning(value), source })
    }
}

/// The calls, written once for blocking and async keys.
macro_rules! calls {
    ($finish:expr $(, $async:tt, $await:tt)?) => {
        /// Each window of the rule that the key has recorded, or `None` for a missing key. It is an
        /// error if the key has recorded none, as a sorted set never does.
        pub $($async)? fn describe(&self) -> Result<Reading<Option<Vec<WindowInfo>>>, Error> {
            let call = Describe { key: &self.name, at: checked_time(self.at)? };
            $finish(self.backend.dispatcher().run(call))$(.$await)?
        }

        /// Bans the key from now, or lifts its ban if `duration` is zero. It returns what the
        /// earlier ban had left.
        pub $($async)? fn ban(&self, duration: Duration) -> Result<Reading<Duration>, Error> {
            let ban = Amendment::Ban(span(duration, "a ban")?);
            $finish(self.manage(ban, Duration::from_millis))$(.$await)?
        }

        /// Gives the windows that `rule` names, such as `500/m`, its limits for `duration`. It returns
        /// what the earlier override had left.
        pub $($async)? fn set_override(&self, duration: Duration, rule: &str) -> Result<Reading<Duration>, Error> {
            let (duration, quotas) = (span(duration, "an override")?, syntax::quotas(rule.as_bytes())?);
            $finish(self.manage(Amendment::Override(duration, quotas), Duration::from_millis))$(.$await)?
        }

        /// Ends the key's override, and returns what it had left.
        pub $($async)? fn lift_override(&self) -> Result<Reading<Duration>, Error> {
            let lifted = Amendment::Override(span(Duration::ZERO, "an override")?, Quotas::new());
            $finish(self.manage(lifted, Duration::from_millis))$(.$await)?
        }

        /// Forgets the key's usage, IDs, ban and denials, and keeps its override. It returns whether
        /// there was such a key.
        pub $($async)? fn reset(&self) -> Result<Reading<bool>, Error> {
            $finish(self.manage(Amendment::Reset, |found| found > 0))$(.$await)?
        }
    };
}

impl<B: Backend> Key<B> {
    calls!(finish);
}

#[cfg(feature = "tokio")]
impl Key<crate::client::AsyncClient> {
    calls!(std::convert::identity, async, await);
}
