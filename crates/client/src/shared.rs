use redis::IntoConnectionInfo;
use redis::cluster::ClusterClient;

use crate::outage::Breaker;
use crate::{Error, Options, cluster};

/// What a client's clones share. `C` holds their connections.
pub struct Shared<C> {
    pub target: Target,
    pub breaker: Breaker,
    pub connections: C,
}

pub enum Target {
    Server(Box<redis::Client>),
    Cluster(Box<ClusterClient>),
}

impl<C: Default> Shared<C> {
    pub fn for_server(server: impl IntoConnectionInfo, options: Options) -> Result<Self, Error> {
        Self::new(Target::Server(redis::Client::open(server)?.into()), options)
    }

    pub fn for_cluster(
        nodes: impl IntoIterator<Item = impl IntoConnectionInfo>,
        options: Options,
    ) -> Result<Self, Error> {
        Self::new(Target::Cluster(cluster::client(nodes, options.timeout)?.into()), options)
    }

    fn new(target: Target, options: Options) -> Result<Self, Error> {
        Ok(Self { target, breaker: Breaker::new(options)?, connections: C::default() })
    }
}

/// Leaves out the target, whose URL may hold a password.
impl<C> std::fmt::Debug for Shared<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.breaker.options.fmt(f)
    }
}
