//! The blocking and the async client: Redis first, and the fallback when Redis cannot decide.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use redis::IntoConnectionInfo;

use crate::backend::{AnyBackend, Backend};
use crate::decision::Reading;
use crate::error::Error;
use crate::local::LocalLimits;
use crate::operation::{self, Operation, Survey};
use crate::options::Options;
use crate::remote::{Link, Outage, Pool, Router, Topology};
use crate::request::BackendId;
use crate::statistics::{DeniedKey, NameCounts};

/// What a client's clones have in common.
struct Inner<L> {
    id: BackendId,
    options: Options,
    router: Router<L>,
    fallback: LocalLimits,
}

impl<L: Link> Inner<L> {
    fn new(topology: Topology, options: Options) -> Result<Arc<Self>, Error> {
        if options.timeout.is_zero() {
            return Err(Error::Setting("the timeout must be over zero"));
        }
        let (id, fallback) =
            (BackendId::Redis(topology.fingerprint()), LocalLimits::new(&options)?);
        Ok(Self { id, options, router: Router::new(topology, options), fallback }.into())
    }

    async fn run<O: Operation>(&self, call: O) -> Result<O::Output, Error> {
        let Some(message) = call.message() else { return call.run_locally(&self.fallback) };
        call.conclude(self.router.send(call.key(), &message).await?, &self.fallback)
    }

    async fn survey<S: Survey>(&self, survey: S) -> Result<Reading<S::Output>, Error> {
        survey.conclude(self.router.broadcast(&survey.message()).await?, &self.fallback)
    }
}

/// What the two clients have in common.
macro_rules! client {
    ($(#[$attribute:meta])* $name:ident, $link:ty, $finish:expr $(, $async:tt, $await:tt)?) => {
        $(#[$attribute])*
        #[derive(Clone)]
        pub struct $name(Arc<Inner<$link>>);

        impl $name {
            /// A client for one server, such as `redis://127.0.0.1:6379`. Nothing connects until
            /// the first call.
            pub fn open(
                server: impl IntoConnectionInfo,
                options: impl Into<Options>,
            ) -> Result<Self, Error> {
                Inner::new(Topology::server(server)?, options.into()).map(Self)
            }

            /// A client for the cluster that `nodes` belong to. It reaches the other nodes with
            /// the first one's credentials and TLS settings.
            pub fn cluster(
                nodes: impl IntoIterator<Item = impl IntoConnectionInfo>,
                options: impl Into<Options>,
            ) -> Result<Self, Error> {
                Inner::new(Topology::cluster(nodes)?, options.into()).map(Self)
            }

            /// A client for whichever server the `sentinels` say is the primary. `primary` is the
            /// name that they monitor it under. If it needs a password or a database, give a URL
            /// with the name for its host: `redis://:password@mymaster/2`.
            pub fn sentinel(
                sentinels: impl IntoIterator<Item = impl IntoConnectionInfo>,
                primary: &str,
                options: impl Into<Options>,
            ) -> Result<Self, Error> {
                Inner::new(Topology::sentinel(sentinels, primary)?, options.into()).map(Self)
            }

            /// The servers that the fallback is standing in for, each with the cause.
            pub fn outages(&self) -> Vec<Outage> {
                self.0.router.outages()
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

        impl AnyBackend for $name {
            fn id(&self) -> BackendId {
                self.0.id
            }
        }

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

impl Backend for Client {
    fn run<O: Operation>(&self, call: O) -> Result<O::Output, Error> {
        finish(self.0.run(call))
    }
}

/// Runs a future that blocks where others would wait.
fn finish<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => answer,
        Poll::Pending => unreachable!("a pool blocks instead"),
    }
}

#[cfg(feature = "tokio")]
client! {
    /// A client for tokio. Clones share one multiplexed connection to each server.
    AsyncClient, crate::remote::Multiplexed, std::convert::identity, async, await
}

#[cfg(feature = "tokio")]
impl AsyncClient {
    pub(crate) async fn run<O: Operation>(&self, call: O) -> Result<O::Output, Error> {
        self.0.run(call).await
    }
}
