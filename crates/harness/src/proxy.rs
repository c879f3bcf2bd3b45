use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::{Connection, Server, free_port};

/// Stands in front of a server, and loses a reply when told to. It stops when it is dropped.
pub struct Proxy {
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// The next command that holds this text loses its reply.
    doomed_text: Mutex<Option<String>>,
    dropped: AtomicUsize,
    stopped: AtomicBool,
}

impl Proxy {
    pub fn start(server: &Server) -> Self {
        // Another process can take a free port before it is bound here.
        let bind = |_| TcpListener::bind((Ipv4Addr::LOCALHOST, free_port())).ok();
        let listener = (0..5).find_map(bind).expect("a port");
        let port = listener.local_addr().expect("a bound socket").port();
        let (proxy, server_port) = (Self { port, state: Arc::default() }, server.port);
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.stopped.load(SeqCst))
            {
                if let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)) {
                    let state = state.clone();
                    thread::spawn(move || state.relay(&client, &server));
                }
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> Connection {
        let connection = redis::Client::open(self.url()).and_then(|proxy| proxy.get_connection());
        Connection(connection.expect("the proxy accepts"))
    }

    /// The server runs the next command, and the client's connection is closed instead of answered.
    pub fn drop_next_reply(&self) {
        self.drop_next_reply_to("");
    }

    /// The same for the next command that holds `text`, so that a new connection's greeting passes.
    pub fn drop_next_reply_to(&self, text: &str) {
        *self.state.doomed_text.lock().expect("no holder panics") = Some(text.into());
    }

    /// How many replies have been dropped.
    pub fn dropped(&self) -> usize {
        self.state.dropped.load(SeqCst)
    }
}

impl State {
    fn relay(&self, client: &TcpStream, server: &TcpStream) {
        let doomed = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                self.copy(client, server, |commands| {
                    doomed.fetch_or(self.dooms(commands), SeqCst);
                    true
                });
            });
            self.copy(server, client, |_| {
                let doomed = doomed.load(SeqCst);
                self.dropped.fetch_add(doomed.into(), SeqCst);
                !doomed
            });
        });
    }

    fn dooms(&self, commands: &[u8]) -> bool {
        let mut text = self.doomed_text.lock().expect("no holder panics");
        text.take_if(|text| String::from_utf8_lossy(commands).contains(text.as_str())).is_some()
    }

    /// Copies bytes for as long as they pass, and then closes both sides.
    fn copy(&self, mut from: &TcpStream, mut to: &TcpStream, passes: impl Fn(&[u8]) -> bool) {
        let _ = to.set_nodelay(true);
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && !self.stopped.load(SeqCst)
            && passes(&buffer[..length])
            && to.write_all(&buffer[..length]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        // Wakes the thread that waits for connections.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

#[test]
fn a_command_runs_once_and_its_reply_is_lost() {
    let server = Server::without_module("");
    let proxy = Proxy::start(&server);
    let mut connection = proxy.connect();
    assert_eq!(connection.int("INCR n"), 1);
    proxy.drop_next_reply();
    assert!(connection.attempt::<i64>("INCR n").unwrap_err().is_connection_dropped());

    proxy.drop_next_reply_to("INCR");
    let mut connection = proxy.connect();
    assert_eq!(connection.int("GET n"), 2);
    assert!(connection.attempt::<i64>("INCR n").is_err());
    assert_eq!((proxy.connect().int("GET n"), proxy.dropped()), (3, 2));
}
