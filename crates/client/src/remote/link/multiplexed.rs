use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, RedisResult, Value};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::{JoinHandle, unconstrained};

use super::{Failed, Link, PING_AFTER, after_asking, last_reply, select_apart, timed_out};
use crate::lock::lock;
use crate::remote::failure::spoils_connection;

/// A timeout is sat out in this many parts. A pause in this process uses up only one of them.
const PARTS: u32 = 4;

/// How often a call waits on because the calls ahead of it are being answered.
const MOST_EXTENSIONS: u32 = 8;

/// One connection that all tasks share.
pub struct Multiplexed {
    server: ConnectionInfo,
    timeout: Duration,
    /// The first task to need the connection fills the cell. A spoiled one gets a new cell.
    current: Mutex<Arc<OnceCell<Arc<Connection>>>>,
    replies: AtomicU64,
}

pub struct Connection {
    commands: MultiplexedConnection,
    watch: Watch,
}

/// How to tell that a connection has closed.
enum Watch {
    Plain { socket: std::net::TcpStream, driver: JoinHandle<()> },
    Opaque { last_used: Mutex<Instant> },
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Self::Plain { driver, .. } = self {
            driver.abort();
        }
    }
}

impl Multiplexed {
    async fn connect(&self) -> RedisResult<Arc<Connection>> {
        let (server, select) = select_apart(&self.server);
        // `in_time` has the only timer, and bounds the queue. A call that waited for room in the
        // queue would be sent only when its late reply is polled.
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None)
            .set_pipeline_buffer_size(Semaphore::MAX_PERMITS);
        let (mut commands, watch) = if let ConnectionAddr::Tcp(host, port) = server.addr() {
            let socket = TcpStream::connect((host.as_str(), *port)).await?.into_std()?;
            socket.set_nodelay(true)?;
            let stream = TcpStream::from_std(socket.try_clone()?)?;
            let (commands, driver) =
                MultiplexedConnection::new_with_config(server.redis_settings(), stream, config)
                    .await?;
            (commands, Watch::Plain { socket, driver: tokio::spawn(driver) })
        } else {
            let client = redis::Client::open(server)?;
            let commands = client.get_multiplexed_async_connection_with_config(&config).await?;
            (commands, Watch::Opaque { last_used: Instant::now().into() })
        };
        if let Some(select) = select {
            select.exec_async(&mut commands).await?;
        }
        Ok(Connection { commands, watch }.into())
    }

    async fn is_open(&self, connection: &Connection) -> bool {
        match &connection.watch {
            // The driver learns of a close only when the runtime next polls it.
            Watch::Plain { socket, driver } => {
                !driver.is_finished()
                    && socket.peek(&mut [0]).map_or_else(
                        |error| error.kind() == io::ErrorKind::WouldBlock,
                        |waiting| waiting > 0,
                    )
            }
            Watch::Opaque { last_used } if lock(last_used).elapsed() < PING_AFTER => true,
            Watch::Opaque { .. } => {
                let (mut commands, ping) = (connection.commands.clone(), redis::cmd("PING"));
                matches!(self.in_time(commands.req_packed_command(&ping)).await, Some(Ok(_)))
            }
        }
    }

    /// Gives up once the server has been silent for the timeout, so that neither a blocked runtime
    /// nor a burst of calls passes for an outage.
    async fn in_time<T>(&self, mut work: impl Future<Output = T> + Unpin) -> Option<T> {
        let (mut silent_parts, mut extensions) = (0, 0);
        let (mut part, mut heard) = (self.timeout / PARTS, self.replies.load(Relaxed));
        while silent_parts < PARTS && extensions <= MOST_EXTENSIONS {
            if let Ok(result) = tokio::time::timeout(part, &mut work).await {
                return Some(result);
            }
            let earlier = std::mem::replace(&mut heard, self.replies.load(Relaxed));
            if heard == earlier {
                (part, silent_parts) = (self.timeout / PARTS, silent_parts + 1);
            } else {
                // A long wait, or the timers of a burst would crowd out its replies.
                (part, silent_parts, extensions) = (self.timeout, 0, extensions + 1);
            }
        }
        None
    }

    fn discard(&self, spoiled: &Arc<Connection>) {
        let mut current = lock(&self.current);
        if current.get().is_some_and(|connection| Arc::ptr_eq(connection, spoiled)) {
            *current = Arc::default();
        }
    }
}

impl Link for Multiplexed {
    type Connection = Arc<Connection>;
    type Runtime = Handle;

    fn new(server: ConnectionInfo, timeout: Duration) -> Self {
        Self { server, timeout, current: Mutex::default(), replies: 0.into() }
    }

    async fn reuse(&self) -> Option<Arc<Connection>> {
        let connection = lock(&self.current).get()?.clone();
        if self.is_open(&connection).await {
            return Some(connection);
        }
        self.discard(&connection);
        None
    }

    async fn open(&self) -> RedisResult<Arc<Connection>> {
        let cell = lock(&self.current).clone();
        // Boxed, or every call's future would be as large as a connection attempt.
        let opened = self.in_time(pin!(cell.get_or_try_init(|| Box::pin(self.connect())))).await;
        opened.ok_or_else(|| timed_out(self.timeout))?.cloned()
    }

    async fn exchange(
        &self,
        connection: Arc<Connection>,
        command: &Arc<Cmd>,
        asking: bool,
    ) -> Result<Value, Failed> {
        let (mut commands, command) = (connection.commands.clone(), command.clone());
        // On the heap, so that it can outlive this call.
        let mut exchange = Box::pin(async move {
            let reply = if asking {
                commands.req_packed_commands(&after_asking(&command), 0, 2).await.map(last_reply)
            } else {
                commands.send_packed_command(&command).await
            };
            reply.and_then(Value::extract_error)
        });
        let Some(reply) = self.in_time(&mut exchange).await else {
            self.discard(&connection);
            let late = async move {
                let _stays_open = connection;
                unconstrained(exchange).await.ok()
            };
            return Err(Failed { error: timed_out(self.timeout), late: Some(Box::pin(late)) });
        };
        self.replies.fetch_add(1, Relaxed);
        if reply.as_ref().is_err_and(spoils_connection) {
            self.discard(&connection);
        } else if let Watch::Opaque { last_used } = &connection.watch {
            *lock(last_used) = Instant::now();
        }
        Ok(reply?)
    }
}

#[cfg(test)]
#[tokio::test]
async fn commands_are_not_held_back() {
    let server = sliding_window_harness::Server::without_module("");
    let link = Multiplexed::new(server.url().parse().unwrap(), Duration::from_secs(60));
    let connection = link.open().await.unwrap();
    assert!(matches!(&connection.watch, Watch::Plain { socket, .. } if socket.nodelay().unwrap()));
}
