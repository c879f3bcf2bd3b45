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
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, ConnectionInfo, RedisError, RedisResult, Value};

use crate::runtime::Runtime;
pub use blocking::Pool;
#[cfg(feature = "tokio")]
pub use multiplexed::Multiplexed;

/// Half of the shortest `timeout` that a server can be given.
const PING_AFTER: Duration = Duration::from_millis(500);

/// The reply to a command that timed out, or `None` if it is an error or its connection closes.
/// It wakes nobody, and has to be polled.
pub type LateReply = Pin<Box<dyn Future<Output = Option<Value>> + Send>>;

pub struct Failed {
    pub error: RedisError,
    pub late: Option<LateReply>,
}

impl From<RedisError> for Failed {
    fn from(error: RedisError) -> Self {
        Self { error, late: None }
    }
}

/// A blocking link's futures are ready when first polled, so all that is above links is written once.
pub trait Link: Send + Sync + 'static {
    type Connection: Send;
    type Runtime: Runtime;

    fn new(server: ConnectionInfo, timeout: Duration) -> Self;

    /// A connection that is open already.
    fn reuse(&self) -> impl Future<Output = Option<Self::Connection>> + Send;

    fn open(&self) -> impl Future<Output = RedisResult<Self::Connection>> + Send;

    /// Sends `command` once, with `ASKING` before it if need be.
    fn exchange(
        &self,
        connection: Self::Connection,
        command: &Arc<Cmd>,
        asking: bool,
    ) -> impl Future<Output = Result<Value, Failed>> + Send;
}

/// Takes the database out of the settings, and gives the command that picks it. redis-rs would
/// reword that command's error, and a busy server would then pass for a wrong setting.
fn select_apart(server: &ConnectionInfo) -> (ConnectionInfo, Option<Cmd>) {
    let settings = server.redis_settings();
    let select = (settings.db() != 0).then(|| redis::cmd("SELECT").arg(settings.db()).take());
    (server.clone().set_redis_settings(settings.clone().set_db(0)), select)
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
