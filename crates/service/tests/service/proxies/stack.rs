//! A real proxy with its shipped configuration, between a caller and an app, all on loopback.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sliding_window_harness::{Server, free_port, root, wait_until};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::instance::{Instance, Reply};

pub const EXAMPLE_RULES: &str = include_str!("../../../../../examples/rules.yaml");

pub struct Stack {
    pub name: &'static str,
    pub server: Server,
    pub service: Instance,
    served: Arc<AtomicUsize>,
    callers: AtomicU8,
    port: u16,
    proxy: Child,
    dir: TempDir,
}

/// Somebody at one address.
pub struct Caller<'s> {
    pub address: IpAddr,
    stack: &'s Stack,
}

impl Stack {
    /// `name` is the proxy's folder in `examples`, and `arguments` start it in a copy of that.
    pub fn start(name: &'static str, arguments: &str) -> Self {
        let (program, server) = (program(name), Server::start());
        let service = Instance::with(EXAMPLE_RULES, &server.url(), &["--on-outage", "closed"]);
        let (served, port, dir) = (Arc::default(), free_port(), TempDir::new().unwrap());
        let ports = [
            ("8000", port),
            ("3000", start_app(Arc::clone(&served))),
            ("8080", service.http.port()),
            ("8081", service.grpc.port()),
        ];
        for file in fs::read_dir(root().join("examples").join(name)).unwrap().flatten() {
            let text = with_ports(&fs::read_to_string(file.path()).unwrap(), &ports);
            fs::write(dir.path().join(file.file_name()), text).unwrap();
        }
        let log = File::create(dir.path().join("log")).unwrap();
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).env_clear().env("HOME", dir.path()).current_dir(&dir);
        let proxy = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut stack = Self { name, server, service, served, callers: 2.into(), port, proxy, dir };
        wait_until("the proxy serves", || {
            assert!(stack.proxy.try_wait().unwrap().is_none(), "{name} has exited");
            let first = Caller { address: Ipv4Addr::LOCALHOST.into(), stack: &stack };
            first.send("GET /", b"", "").is_ok_and(|reply| reply.status == 200)
        });
        stack
    }

    /// A caller whose address has not been seen before.
    pub fn caller(&self) -> Caller<'_> {
        let address = [127, 0, 0, self.callers.fetch_add(1, Ordering::Relaxed)].into();
        Caller { address, stack: self }
    }

    pub fn ipv6_caller(&self) -> Caller<'_> {
        Caller { address: Ipv6Addr::LOCALHOST.into(), stack: self }
    }

    /// How many requests reach the app during `work`.
    pub fn served_by(&self, work: impl FnOnce()) -> usize {
        let before = self.served.load(Ordering::SeqCst);
        work();
        self.served.load(Ordering::SeqCst) - before
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // Killed outright, nginx would leave its worker behind.
        if self.name == "nginx" && self.proxy.try_wait().is_ok_and(|status| status.is_none()) {
            _ = Command::new("kill").arg(self.proxy.id().to_string()).status();
        } else {
            _ = self.proxy.kill();
        }
        _ = self.proxy.wait();
        if std::thread::panicking() {
            let log = fs::read(self.dir.path().join("log")).unwrap_or_default();
            eprintln!("{}'s log:\n{}", self.name, String::from_utf8_lossy(&log));
        }
    }
}

impl Caller<'_> {
    /// `headers` are whole lines, in any bytes.
    pub fn send(&self, line: &str, headers: &[u8], body: &str) -> io::Result<Reply> {
        let host = match self.address {
            IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            address => address,
        };
        let proxy = SocketAddr::new(host, self.stack.port);
        let socket = Socket::new(Domain::for_address(proxy), Type::STREAM, None)?;
        socket.bind(&SocketAddr::new(self.address, 0).into())?;
        socket.connect(&proxy.into())?;
        socket.set_read_timeout(Some(Duration::from_secs(120)))?;
        let start = format!("{line} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n");
        let end = format!("content-length: {}\r\n\r\n{body}", body.len());
        let mut stream = TcpStream::from(socket);
        stream.write_all(&[start.as_bytes(), headers, end.as_bytes()].concat())?;
        Reply::read(stream)
    }

    pub fn get(&self, path: &str, headers: &[&str]) -> Reply {
        let lines = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
        self.send(&format!("GET {path}"), lines.as_bytes(), "").unwrap()
    }

    /// How many of `times` requests get a 200. The rest must get a 429.
    pub fn admitted(&self, times: usize, path: &str, headers: &[&str]) -> usize {
        let statuses = Vec::from_iter((0..times).map(|_| self.get(path, headers).status));
        assert!(statuses.iter().all(|it| matches!(it, 200 | 429)), "{headers:?}: {statuses:?}");
        statuses.iter().filter(|&&status| status == 200).count()
    }
}

fn program(name: &str) -> String {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _turn = INSTALLING.lock().unwrap_or_else(PoisonError::into_inner);
    let found = Command::new(root().join("scripts/proxy")).arg(name).output().unwrap();
    assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
    String::from_utf8(found.stdout).unwrap().trim().into()
}

fn with_ports(text: &str, ports: &[(&str, u16)]) -> String {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let swap = |run: &str| match ports.iter().find(|(shipped, _)| *shipped == run) {
        Some((_, port)) => port.to_string(),
        None => run.into(),
    };
    runs.map(|run| swap(str::from_utf8(run).unwrap())).collect()
}

/// Starts an app that echoes each request, and gives its port.
fn start_app(served: Arc<AtomicUsize>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let served = Arc::clone(&served);
            std::thread::spawn(move || echo(&stream, &served));
        }
    });
    port
}

/// A request for `/chat` uses 6,000 tokens.
fn echo(mut stream: &TcpStream, served: &AtomicUsize) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Ok(());
        }
    }
    let mut request = String::from_utf8_lossy(&head).to_lowercase();
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
    reader.take(length.map_or(0, |it| it.parse().unwrap())).read_to_string(&mut request)?;
    served.fetch_add(1, Ordering::SeqCst);
    let tokens = if request.starts_with("get /chat ") { "x-tokens-used: 6000\r\n" } else { "" };
    let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n{tokens}");
    stream.write_all(format!("{head}content-length: {}\r\n\r\n{request}", request.len()).as_bytes())
}
