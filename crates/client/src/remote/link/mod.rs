//! Connections to one server.
//!
//! A charge that was sent may have run, so it cannot be sent again. Servers close idle
//! connections, so a link has to notice that before it sends. For plain TCP it opens the socket
//! itself, and looks at it. redis-rs hides the socket of a TLS or Unix connection, so a link pings
//! one of those that has been idle.

mod blocking;
#[cfg(feature = "tokio")]
mod multiplexed;
mod socket;

use std::io;
use std::time::Duration;

use redis::{Cmd, ConnectionInfo, RedisError, RedisResult, Value};

pub use blocking::Pool;
#[cfg(feature = "tokio")]
pub use multiplexed::Multiplexed;

/// Half of the shortest `timeout` that a server can be given.
const PING_AFTER: Duration = Duration::from_millis(500);

/// A blocking link's futures are ready when first polled, so all that is above links is written once.
pub trait Link {
    type Connection;

    fn new(server: ConnectionInfo, timeout: Duration) -> Self;

    /// A connection that is open already.
    async fn reuse(&self) -> Option<Self::Connection>;

    async fn open(&self) -> RedisResult<Self::Connection>;

    /// Sends `command` once, with `ASKING` before it if need be.
    async fn exchange(
        &self,
        connection: Self::Connection,
        command: &Cmd,
        asking: bool,
    ) -> RedisResult<Value>;
}

fn after_asking(command: &Cmd) -> redis::Pipeline {
    let mut pipeline = redis::pipe();
    pipeline.cmd("ASKING").add_command(command.clone());
    pipeline
}

fn last_reply(mut replies: Vec<Value>) -> Value {
    replies.pop().unwrap_or(Value::Nil)
}

fn timed_out(timeout: Duration) -> RedisError {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {timeout:?}")).into()
}
