use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis::{Cmd, ConnectionAddr, ConnectionInfo, ConnectionLike, RedisError, RedisResult, Value};

use super::socket::Socket;
use super::{Failed, Link, PING_AFTER, after_asking, last_reply, select_apart, timed_out};
use crate::lock::lock;
use crate::remote::failure::spoils_connection;
use crate::runtime::Threads;

/// Blocking connections, opened as threads need them.
pub struct Pool {
    server: ConnectionInfo,
    timeout: Duration,
    idle: Mutex<Vec<Connection>>,
}

pub enum Connection {
    Plain(Box<Socket>),
    Opaque { connection: Box<redis::Connection>, last_used: Instant },
}

impl Connection {
    fn is_open(&mut self) -> bool {
        match self {
            Self::Plain(socket) => socket.is_quiet(),
            Self::Opaque { connection, last_used } => {
                last_used.elapsed() < PING_AFTER
                    || connection.req_command(&redis::cmd("PING")).is_ok()
            }
        }
    }

    fn exchange(&mut self, commands: &[u8], count: usize) -> RedisResult<Value> {
        match self {
            Self::Plain(socket) => socket.exchange(commands, count),
            Self::Opaque { connection, last_used } => {
                *last_used = Instant::now();
                if count == 1 {
                    connection.req_packed_command(commands)?.extract_error()
                } else {
                    last_reply(connection.req_packed_commands(commands, 0, count)?).extract_error()
                }
            }
        }
    }
}

impl Pool {
    fn connect(&self) -> RedisResult<Connection> {
        if let ConnectionAddr::Tcp(host, port) = self.server.addr() {
            let mut socket = Socket::connect((host.as_str(), *port), self.timeout)?;
            socket.greet(self.server.redis_settings())?;
            return Ok(Connection::Plain(socket.into()));
        }
        let (server, select) = select_apart(&self.server);
        let mut connection =
            redis::Client::open(server)?.get_connection_with_timeout(self.timeout)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        if let Some(select) = select {
            select.exec(&mut connection)?;
        }
        Ok(Connection::Opaque { connection: connection.into(), last_used: Instant::now() })
    }

    /// The system's words for a timeout are "Resource temporarily unavailable".
    fn explain(&self, error: RedisError) -> RedisError {
        if error.is_timeout() { timed_out(self.timeout) } else { error }
    }
}

impl Link for Pool {
    type Connection = Connection;
    type Runtime = Threads;

    fn new(server: ConnectionInfo, timeout: Duration) -> Self {
        Self { server, timeout, idle: Mutex::default() }
    }

    async fn reuse(&self) -> Option<Connection> {
        let mut connection = lock(&self.idle).pop()?;
        if connection.is_open() {
            return Some(connection);
        }
        // The others have been idle for longer.
        lock(&self.idle).clear();
        None
    }

    async fn open(&self) -> RedisResult<Connection> {
        self.connect().map_err(|error| self.explain(error))
    }

    async fn exchange(
        &self,
        mut connection: Connection,
        command: &Arc<Cmd>,
        asking: bool,
    ) -> Result<Value, Failed> {
        let reply = if asking {
            connection.exchange(&after_asking(command).get_packed_pipeline(), 2)
        } else {
            connection.exchange(&command.get_packed_command(), 1)
        };
        match reply {
            Err(error) if spoils_connection(&error) => {
                lock(&self.idle).clear();
                // redis-rs skips the late reply on a connection of its own.
                let late = match connection {
                    Connection::Plain(socket) if error.is_timeout() => socket.into_late_reply(),
                    _ => None,
                };
                Err(Failed { error: self.explain(error), late })
            }
            reply => {
                lock(&self.idle).push(connection);
                Ok(reply?)
            }
        }
    }
}
