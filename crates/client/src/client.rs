//! The blocking and the async client: Redis first, and the fallback when Redis cannot decide.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use redis::IntoConnectionInfo;

use crate::backend::{Backend, backend};
use crate::decision::Reading;
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::lock::lock;
use crate::operation;
use crate::options::Options;
use crate::remote::{Outage, OutageCounts, OutageEvent, Pool, Topology};
use crate::runtime::finish;
use crate::statistics::{DeniedKey, NameCounts};

/// What the two clients have in common.
macro_rules! client {
    ($(#[$attribute:meta])* $name:ident, $link:ty, $finish:expr $(, $async:tt, $await:tt)?) => {
        $(#[$attribute])*
        #[derive(Clone)]
        pub struct $name(Arc<Dispatcher<$link>>);

        impl $name {
            /// A client for one server, such as `redis://127.0.0.1:6379`. Nothing connects until
            /// the first call.
            pub fn open(
                server: impl IntoConnectionInfo,
                options: impl Into<Options>,
            ) -> Result<Self, Error> {
                Dispatcher::new(Topology::server(server)?, options.into()).map(Self)
            }

            /// A client for the cluster that `nodes` belong to. It reaches the other nodes with
            /// the first one's credentials and TLS settings.
            pub fn cluster(
                nodes: impl IntoIterator<Item = impl IntoConnectionInfo>,
                options: impl Into<Options>,
            ) -> Result<Self, Error> {
                Dispatcher::new(Topology::cluster(nodes)?, options.into()).map(Self)
            }

            /// A client for whichever server the `sentinels` say is the primary. `primary` is the
            /// name that they monitor it under. If it needs a password or a database, give a URL
            /// with the name for its host: `redis://:password@mymaster/2`.
            pub fn sentinel(
                sentinels: impl IntoIterator<Item = impl IntoConnectionInfo>,
                primary: &str,
                options: impl Into<Options>,
            ) -> Result<Self, Error> {
                Dispatcher::new(Topology::sentinel(sentinels, primary)?, options.into()).map(Self)
            }

            /// A client for another runtime, with connections of its own. It shares the local counts,
            /// the listeners and `outage_counts`. It finds and announces outages by itself.
            pub fn with_own_connections(&self) -> Self {
                Self(self.0.with_own_connections().into())
            }

            /// The servers that the fallback is standing in for, each with the cause.
            pub fn outages(&self) -> Vec<Outage> {
                self.0.outages()
            }

            /// How many outages there have been, and how many calls wait for one to end.
            pub fn outage_counts(&self) -> OutageCounts {
                *lock(&self.0.monitor.counts)
            }

            /// Calls `listener` when an outage starts or ends, for this client and its clones. It
            /// runs inside the call that finds out, so it should be quick.
            pub fn on_outage(self, listener: impl Fn(&OutageEvent) + Send + Sync + 'static) -> Self {
                self.0.monitor.listen(Arc::new(listener));
                self
            }

            /// The most-denied keys of the last minute or two, on all primaries, most first.
            /// `count` is from 1 to 100. The Redis user must be allowed `SW.TOP`.
            pub $($async)? fn top(&self, count: usize) -> Result<Reading<Vec<DeniedKey>>, Error> {
                $finish(self.0.survey(operation::Top::new(count)?))$(.$await)?
            }

            /// The calls under each [`Config::name`](crate::Config::name), summed over all
            /// primaries since each started. The Redis user must be allowed `INFO`.
            pub $($async)? fn counts(&self) -> Result<Reading<BTreeMap<String, NameCounts>>, Error> {
                $finish(self.0.survey(operation::Counts))$(.$await)?
            }
        }

        backend!($name, $link, $finish $(, $async, $await)?);

        /// Leaves out the addresses, whose URLs may hold a password.
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.0.options).finish()
            }
        }
    };
}

client! {
    /// A blocking client. Clones share a pool of connections, which it opens as threads need them.
    Client, Pool, finish
}

impl Backend for Client {}

#[cfg(feature = "tokio")]
client! {
    /// A client for tokio. Clones share one multiplexed connection to each server.
    AsyncClient, crate::remote::Multiplexed, std::convert::identity, async, await
}

/// A client that has no server, and shares the counts of `local`. Async code and the tower layer
/// then work the same with Redis or without.
#[cfg(feature = "tokio")]
impl From<crate::Local> for AsyncClient {
    fn from(local: crate::Local) -> Self {
        Self(Dispatcher::without_server(local.0.local.clone(), local.0.options).into())
    }
}
