//! A blocking connection over plain TCP.

use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::task::Poll;
use std::time::Duration;

use redis::{Parser, RedisConnectionInfo, RedisResult, Value, cmd};

use super::LateReply;

pub struct Socket {
    stream: TcpStream,
    parser: Parser,
    /// How many replies have yet to be read.
    owed: usize,
}

impl Socket {
    pub fn connect(address: impl ToSocketAddrs, timeout: Duration) -> io::Result<Self> {
        let mut stream = Err(io::Error::other("the host has no address"));
        for address in address.to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let stream = stream?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(timeout))?;
        stream.set_write_timeout(Some(timeout))?;
        Ok(Self { stream, parser: Parser::new(), owed: 0 })
    }

    /// Logs in and picks the database. It always has the server answer something, because a proxy
    /// accepts connections even when its server is gone.
    pub fn greet(&mut self, settings: &RedisConnectionInfo) -> RedisResult<()> {
        let mut greeting = redis::pipe();
        if let Some(password) = settings.password() {
            greeting.cmd("AUTH").arg(settings.username()).arg(password);
        }
        if settings.db() != 0 {
            greeting.cmd("SELECT").arg(settings.db());
        }
        if greeting.is_empty() {
            let reply = self.exchange(&cmd("PING").get_packed_command(), 1);
            // These two refuse a `PING`, and leave the connection fit for other commands.
            return match reply {
                Err(error) if !matches!(error.code(), Some("NOPERM" | "MISCONF")) => Err(error),
                _ => Ok(()),
            };
        }
        greeting
            .cmd_iter()
            .try_for_each(|command| self.exchange(&command.get_packed_command(), 1).map(drop))
    }

    /// Whether the server has neither closed the connection nor said anything unasked.
    pub fn is_quiet(&self) -> bool {
        let peeked = self.stream.set_nonblocking(true).and_then(|()| self.stream.peek(&mut [0]));
        peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            && self.stream.set_nonblocking(false).is_ok()
    }

    /// Sends `count` commands, and returns the last one's reply.
    pub fn exchange(&mut self, commands: &[u8], count: usize) -> RedisResult<Value> {
        self.stream.write_all(commands)?;
        self.owed = count;
        self.receive()
    }

    /// The reply that an exchange gave up on, if its commands were all sent.
    pub fn into_late_reply(mut self: Box<Self>) -> Option<LateReply> {
        self.stream.set_nonblocking(true).ok().filter(|()| self.owed > 0)?;
        Some(Box::pin(poll_fn(move |_| match self.receive() {
            Err(error) if error.is_timeout() => Poll::Pending,
            reply => Poll::Ready(reply.ok()),
        })))
    }

    fn receive(&mut self) -> RedisResult<Value> {
        loop {
            let reply = self.parser.parse_value(Uninterrupted(&self.stream))?;
            self.owed -= 1;
            if self.owed == 0 {
                return reply.extract_error();
            }
        }
    }
}

/// A read with a timeout is interrupted when this process is stopped and continued.
struct Uninterrupted<'a>(&'a TcpStream);

impl Read for Uninterrupted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

#[test]
fn commands_are_not_held_back() {
    let server = sliding_window_harness::Server::without_module("");
    let socket = Socket::connect(("127.0.0.1", server.port), Duration::from_secs(60)).unwrap();
    assert!(socket.stream.nodelay().unwrap());
}
