use std::sync::Arc;

use redis::{Cmd, ConnectionAddr, ConnectionInfo, RedisResult, Value};

use super::health::Health;
use super::link::Link;
use super::monitor::Monitor;
use crate::options::Options;

/// One server or sentinel.
pub struct Node<L> {
    pub address: ConnectionAddr,
    pub link: L,
    pub health: Health,
}

impl<L: Link> Node<L> {
    pub fn new(server: ConnectionInfo, options: &Options, monitor: &Arc<Monitor>) -> Self {
        let (address, tcp) = (server.addr().clone(), server.tcp_settings().clone());
        Self {
            health: Health::new(address.to_string(), options.retry_interval, monitor.clone()),
            link: L::new(server.set_tcp_settings(tcp.set_nodelay(true)), options.timeout),
            address,
        }
    }

    /// Sends a command that is no limiter's call, and so has no bearing on the node's health.
    pub async fn ask(&self, question: &Arc<Cmd>) -> RedisResult<Value> {
        let connection = match self.link.reuse().await {
            Some(connection) => connection,
            None => self.link.open().await?,
        };
        self.link.exchange(connection, question, false).await.map_err(|failed| failed.error)
    }
}
