use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, RedisResult, Value};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use super::{Link, PING_AFTER, after_asking, last_reply, timed_out};
use crate::lock::lock;
use crate::remote::failure::spoils_connection;

/// One connection that all tasks share.
pub struct Multiplexed {
    server: ConnectionInfo,
    timeout: Duration,
    /// The first task to need the connection fills the cell. A spoiled one gets a new cell.
    current: Mutex<Arc<OnceCell<Arc<Connection>>>>,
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
        // `in_time` has the only timer.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let ConnectionAddr::Tcp(host, port) = self.server.addr() else {
            let client = redis::Client::open(self.server.clone())?;
            let commands = client.get_multiplexed_async_connection_with_config(&config).await?;
            let watch = Watch::Opaque { last_used: Instant::now().into() };
            return Ok(Connection { commands, watch }.into());
        };
        let socket = TcpStream::connect((host.as_str(), *port)).await?.into_std()?;
        socket.set_nodelay(true)?;
        let (settings, stream) =
            (self.server.redis_settings(), TcpStream::from_std(socket.try_clone()?)?);
        let (commands, driver) =
            MultiplexedConnection::new_with_config(settings, stream, config).await?;
        let watch = Watch::Plain { socket, driver: tokio::spawn(driver) };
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
                self.in_time(commands.req_packed_command(&ping)).await.is_ok()
            }
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
        let result = tokio::time::timeout(self.timeout, work).await;
        result.unwrap_or_else(|_| Err(timed_out(self.timeout)))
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

    fn new(server: ConnectionInfo, timeout: Duration) -> Self {
        Self { server, timeout, current: Mutex::default() }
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
        self.in_time(cell.get_or_try_init(|| Box::pin(self.connect()))).await.cloned()
    }

    async fn exchange(
        &self,
        connection: Arc<Connection>,
        command: &Cmd,
        asking: bool,
    ) -> RedisResult<Value> {
        let mut commands = connection.commands.clone();
        let exchange = async {
            if asking {
                commands.req_packed_commands(&after_asking(command), 0, 2).await.map(last_reply)
            } else {
                commands.send_packed_command(command).await
            }
        };
        let reply = self.in_time(exchange).await.and_then(Value::extract_error);
        if reply.as_ref().is_err_and(spoils_connection) {
            self.discard(&connection);
        } else if let Watch::Opaque { last_used } = &connection.watch {
            *lock(last_used) = Instant::now();
        }
        reply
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
