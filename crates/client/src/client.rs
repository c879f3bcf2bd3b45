use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use redis::{Cmd, ConnectionLike, IntoConnectionInfo, RedisResult, Value};

use crate::call::Call;
use crate::cluster::{self, Node};
use crate::outage::{deserves_retry, spoils_connection};
use crate::shared::{Shared, Target};
use crate::{Backend, Error, Options};

type Connection = Box<dyn ConnectionLike + Send>;

/// A blocking client. Clones share a pool of connections, which it opens as threads need them.
#[derive(Clone, Debug)]
pub struct Client(Arc<Shared<Mutex<Vec<Connection>>>>);

impl Client {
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

    fn pool(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.0.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn connect(&self) -> RedisResult<Connection> {
        Ok(match &self.0.target {
            Target::Server(server) => {
                Box::new(cluster::connect(server, self.0.breaker.options.timeout)?)
            }
            Target::Cluster(cluster) => Box::new(cluster.get_generic_connection::<Node>()?),
        })
    }

    fn send(&self, command: &Cmd, idle: Option<Connection>) -> RedisResult<Value> {
        let mut connection = idle.map_or_else(|| self.connect(), Ok)?;
        let reply = command.query(&mut *connection);
        if reply.as_ref().is_err_and(spoils_connection) {
            self.pool().clear();
        } else {
            self.pool().push(connection);
        }
        reply
    }
}

impl Backend for Client {
    fn run<C: Call>(&self, call: C) -> Result<C::Output, Error> {
        if let Some(answer) = self.0.breaker.intercept(&call) {
            return answer;
        }
        let idle = self.pool().pop();
        let was_idle = idle.is_some();
        let mut reply = self.send(call.command(), idle);
        if deserves_retry::<C>(&reply, was_idle) {
            reply = self.send(call.command(), None);
        }
        self.0.breaker.conclude(&call, reply)
    }
}
