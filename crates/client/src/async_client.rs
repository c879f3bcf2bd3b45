use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use redis::aio::MultiplexedConnection;
use redis::cluster_async::ClusterConnection;
use redis::{AsyncConnectionConfig, Cmd, IntoConnectionInfo, RedisResult, Value};
use tokio::sync::OnceCell;

use crate::call::Call;
use crate::outage::{deserves_retry, spoils_connection};
use crate::shared::{Shared, Target};
use crate::{Error, Options};

#[derive(Clone)]
enum Connection {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// A connection that the first task to need it opens. A spoiled one gets a new slot.
type Slot = Arc<OnceCell<Connection>>;

/// A client for tokio. Clones share one multiplexed connection to each server.
#[derive(Clone, Debug)]
pub struct AsyncClient(Arc<Shared<Mutex<Slot>>>);

impl AsyncClient {
    /// A client for one server, such as `redis://127.0.0.1:6379`. Nothing connects until the first call.
    pub fn open(
        server: impl IntoConnectionInfo,
        options: impl Into<Options>,
    ) -> Result<Self, Error> {
        Ok(Self(Shared::for_server(server, options.into())?.into()))
    }

    /// A client for the cluster that `nodes` belong to.
    pub fn cluster(
        nodes: impl IntoIterator<Item = impl IntoConnectionInfo>,
        options: impl Into<Options>,
    ) -> Result<Self, Error> {
        Ok(Self(Shared::for_cluster(nodes, options.into())?.into()))
    }

    pub(crate) async fn run<C: Call>(&self, call: C) -> Result<C::Output, Error> {
        if let Some(answer) = self.0.breaker.intercept(&call) {
            return answer;
        }
        let was_idle = self.slot().initialized();
        let mut reply = self.send(call.command()).await;
        if deserves_retry::<C>(&reply, was_idle) {
            reply = self.send(call.command()).await;
        }
        self.0.breaker.conclude(&call, reply)
    }

    fn slot(&self) -> MutexGuard<'_, Slot> {
        self.0.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn connect(&self) -> RedisResult<Connection> {
        // `send` has the only timer.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Ok(match &self.0.target {
            Target::Server(server) => Connection::Server(
                server.get_multiplexed_async_connection_with_config(&config).await?,
            ),
            Target::Cluster(cluster) => Connection::Cluster(cluster.get_async_connection().await?),
        })
    }

    async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        let slot = self.slot().clone();
        let exchange = async {
            // Boxed, or every call's future would be as large as a connection attempt.
            match slot.get_or_try_init(|| Box::pin(self.connect())).await?.clone() {
                Connection::Server(mut connection) => command.query_async(&mut connection).await,
                Connection::Cluster(mut connection) => command.query_async(&mut connection).await,
            }
        };
        let reply = tokio::time::timeout(self.0.breaker.options.timeout, exchange).await;
        let reply = reply.unwrap_or_else(|elapsed| Err(io::Error::from(elapsed).into()));
        if reply.as_ref().is_err_and(spoils_connection) {
            let mut current = self.slot();
            if Arc::ptr_eq(&current, &slot) {
                *current = Slot::default();
            }
        }
        reply
    }
}
