//! What a limiter counts in.

use std::sync::Arc;

use crate::dispatch::Dispatcher;
use crate::remote::{Link, Pool};

/// What a blocking [`Limiter`](crate::Limiter) counts in: a [`Client`](crate::Client) or a
/// [`Local`](crate::Local).
pub trait Backend: AnyBackend<Link = Pool> {}

/// A blocking or an async backend.
pub trait AnyBackend: Clone + 'static {
    type Link: Link;

    fn dispatcher(&self) -> &Arc<Dispatcher<Self::Link>>;
}

/// The calls of every backend, written once for blocking and async ones.
macro_rules! backend {
    ($name:ident, $link:ty, $finish:expr $(, $async:tt, $await:tt)?) => {
        impl $crate::backend::AnyBackend for $name {
            type Link = $link;

            fn dispatcher(&self) -> &std::sync::Arc<$crate::dispatch::Dispatcher<$link>> {
                &self.0
            }
        }

        impl $name {
            /// Sets for how long the receipt of a hold or of `acquire` lasts, for this backend and
            /// its clones. The default is an hour.
            pub fn with_id_life(self, life: std::time::Duration) -> Result<Self, $crate::Error> {
                $crate::request::checked_id_life(life)?;
                *$crate::lock::lock(&self.0.id_life) = life;
                Ok(self)
            }

            /// Charges all of the plan's limits, or none. The decision has a status with details
            /// for each. It has no receipts: to change a charge afterwards, take a hold.
            pub $($async)? fn charge(&self, plan: &$crate::Plan) -> Result<$crate::Decision, $crate::Error> {
                $finish($crate::plan::charge(&self.0, plan))$(.$await)?
            }

            /// The HTTP headers for a decision on `plan`. One that a fallback made has only `Retry-After`.
            pub fn headers(&self, plan: &$crate::Plan, decision: &$crate::Decision) -> $crate::Headers {
                plan.headers(decision, self.0.authority())
            }

            /// What `charge` would decide now. It charges nothing, and reads each limit in turn.
            pub $($async)? fn peek(&self, plan: &$crate::Plan) -> Result<$crate::Decision, $crate::Error> {
                $finish($crate::plan::peek(&self.0, plan))$(.$await)?
            }

            /// Sends the plan with costs of 0, so that a wrong password, permission or server is an
            /// error at start-up. An outage is none: the source then says that Redis did not answer.
            pub $($async)? fn check(&self, plan: &$crate::Plan) -> Result<$crate::Source, $crate::Error> {
                $finish($crate::plan::check(&self.0, plan))$(.$await)?
            }

            /// Charges the plan's costs as estimates, and takes its leases. There is a hold if the
            /// decision admits them.
            pub $($async)? fn hold(
                &self,
                plan: &$crate::Plan,
            ) -> Result<($crate::Decision, Option<$crate::Hold<Self>>), $crate::Error> {
                $finish($crate::Hold::take(self, plan))$(.$await)?
            }

            /// Rebuilds a hold from its plan and the ID that [`Hold::detach`](crate::Hold::detach)
            /// gave, in any process. It charges nothing.
            pub $($async)? fn resume(
                &self,
                plan: &$crate::Plan,
                id: &str,
            ) -> Result<$crate::Hold<Self>, $crate::Error> {
                $crate::Hold::resume(self, plan, id)
            }
        }
    };
}
pub(crate) use backend;
