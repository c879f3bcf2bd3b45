//! redis-rs's cluster clients, set up so that no call outlasts its timeout by much.

use std::time::Duration;

use redis::cluster::{ClusterClient, Connect};
use redis::{
    Connection, ConnectionLike, ErrorKind, IntoConnectionInfo, RedisError, RedisResult, Value,
};

use crate::config::millis;

/// Enough for the redirections of a moving slot.
const RETRIES: u32 = 6;

pub fn client(
    nodes: impl IntoIterator<Item = impl IntoConnectionInfo>,
    timeout: Duration,
) -> RedisResult<ClusterClient> {
    let longest_pause = (millis(timeout) / u64::from(RETRIES)).max(2);
    ClusterClient::builder(nodes)
        .connection_timeout(timeout)
        .retries(RETRIES)
        .min_retry_wait(1)
        .max_retry_wait(longest_pause)
        .build()
}

/// A blocking connection to one node. With a plain [`Connection`], the cluster client waits for
/// ever on a frozen node's first `PING`, and sends a call again each time that it times out.
pub struct Node(Connection);

/// Gives a timeout a kind that the cluster client does not retry.
fn final_timeout(error: RedisError) -> RedisError {
    if error.is_timeout() { (ErrorKind::Client, "a cluster node timed out").into() } else { error }
}

/// Connects, with `timeout` on every read and write from then on.
pub fn connect(client: &redis::Client, timeout: Duration) -> RedisResult<Connection> {
    let connection = client.get_connection_with_timeout(timeout)?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    Ok(connection)
}

impl Connect for Node {
    fn connect<T: IntoConnectionInfo>(info: T, timeout: Option<Duration>) -> RedisResult<Self> {
        connect(&redis::Client::open(info)?, timeout.unwrap_or(Duration::MAX))
            .map(Self)
            .map_err(final_timeout)
    }

    fn send_packed_command(&mut self, command: &[u8]) -> RedisResult<()> {
        self.0.send_packed_command(command).map_err(final_timeout)
    }

    fn recv_response(&mut self) -> RedisResult<Value> {
        self.0.recv_response().map_err(final_timeout)
    }

    // Both timeouts stay as `connect` set them.
    fn set_write_timeout(&self, _: Option<Duration>) -> RedisResult<()> {
        Ok(())
    }

    fn set_read_timeout(&self, _: Option<Duration>) -> RedisResult<()> {
        Ok(())
    }
}

impl ConnectionLike for Node {
    fn req_packed_command(&mut self, command: &[u8]) -> RedisResult<Value> {
        // Left as a value, a refusal of `CLUSTER SLOTS` would pass for an outage.
        self.0.req_packed_command(command).map_err(final_timeout)?.extract_error()
    }

    fn req_packed_commands(
        &mut self,
        commands: &[u8],
        offset: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        self.0.req_packed_commands(commands, offset, count).map_err(final_timeout)
    }

    fn get_db(&self) -> i64 {
        self.0.get_db()
    }

    fn check_connection(&mut self) -> bool {
        self.0.check_connection()
    }

    fn is_open(&self) -> bool {
        self.0.is_open()
    }
}
