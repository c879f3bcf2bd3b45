use std::collections::BTreeSet;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use tempfile::TempDir;

use crate::{Connection, checked_module, module, wait_until};

const DEFAULTS: &str = "bind 127.0.0.1\nlogfile server.log\n";
const DATA_DEFAULTS: &str = "save \"\"\nrepl-diskless-sync-delay 0\n";
const TEST_COMMANDS: &str = "enable-debug-command local\nenable-module-command local\n";

/// A loopback port that was free a moment ago. None is given twice, or one test's replica or
/// sentinel could find another test's server where its own stopped one was.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let address = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
        let port = address.expect("a port").port();
        if GIVEN.lock().expect("no holder panics").insert(port) {
            return port;
        }
    }
}

/// The line of configuration that loads a module.
pub fn load_line(module: &str) -> String {
    format!("loadmodule \"{module}\"\n")
}

pub struct Server {
    pub port: u16,
    program: String,
    arguments: Vec<String>,
    process: Option<Child>,
    dir: TempDir,
}

impl Server {
    /// A server with the module loaded.
    pub fn start() -> Self {
        Self::with("")
    }

    /// A server with the module loaded and more lines of configuration.
    pub fn with(config: &str) -> Self {
        Self::of(&Self::program(), config)
    }

    /// The same, for any server program.
    pub fn of(program: &str, config: &str) -> Self {
        Self::with_defaults(program, &(load_line(module()) + config))
    }

    /// A server with the build of the module that has run-time checks.
    pub fn checked() -> Self {
        Self::without_module(&load_line(checked_module()))
    }

    pub fn without_module(config: &str) -> Self {
        Self::with_defaults(&Self::program(), config)
    }

    fn with_defaults(program: &str, config: &str) -> Self {
        Self::launch(program, &format!("{DATA_DEFAULTS}{TEST_COMMANDS}{config}"), &[])
    }

    /// The server program under test.
    pub fn program() -> String {
        std::env::var("SW_SERVER").unwrap_or_else(|_| "redis-server".into())
    }

    /// Any server program, with only `config`. `{bus-port}` in it stands for a second free port.
    pub fn launch(program: &str, config: &str, arguments: &[&str]) -> Self {
        let mut server = Self {
            port: 0,
            program: program.into(),
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
            process: None,
            dir: TempDir::new().expect("a temporary folder"),
        };
        // Another process can take a free port before the server binds it.
        for _ in 0..5 {
            server.port = free_port();
            let config = config.replace("{bus-port}", &free_port().to_string());
            let config = format!("{config}\n{DEFAULTS}port {}\n", server.port);
            std::fs::write(server.dir().join("server.conf"), config)
                .expect("the folder is writable");
            if server.spawn() {
                return server;
            }
        }
        panic!("{program} did not start:\n{}", server.log());
    }

    /// A replica of this server, once it is in sync. It has the module if `config` loads it.
    pub fn replica(&self, config: &str) -> Self {
        let replica = Self::without_module(&format!("replicaof 127.0.0.1 {}\n{config}", self.port));
        self.sync(&replica);
        replica
    }

    /// Waits until `replica` has applied everything that this server has done.
    pub fn sync(&self, replica: &Self) {
        let (mut primary, mut replica) = (self.connect(), replica.connect());
        wait_until("the link is up", || {
            replica.info("replication", "master_link_status").as_deref() == Some("up")
        });
        let offset = primary.info_number("replication", "master_repl_offset");
        wait_until("the replica catches up", || {
            replica.info_number("replication", "slave_repl_offset") >= offset
        });
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> Connection {
        self.connect_with("")
    }

    /// `query` is the rest of the URL, such as `/?protocol=resp3`.
    pub fn connect_with(&self, query: &str) -> Connection {
        let connection = self.try_connect(query, Duration::from_secs(300));
        connection.unwrap_or_else(|error| panic!("cannot connect: {error}\n{}", self.log()))
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn log(&self) -> String {
        let log = std::fs::read(self.dir().join("server.log")).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a running server").id()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Sends a signal by name, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        let kill =
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]).status();
        assert!(kill.expect("sh runs").success());
    }

    /// Kills the server if it runs, and starts it again on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        assert!(self.spawn(), "the server did not restart:\n{}", self.log());
    }

    pub fn restart_without_module(&mut self) {
        self.restart_loading("");
    }

    /// Restarts the server with another build of the module.
    pub fn restart_with_module(&mut self, module: &str) {
        self.restart_loading(&load_line(module));
    }

    /// Waits for a server that was told to stop, and gives whether it exited cleanly.
    pub fn exits_cleanly(&mut self) -> bool {
        let (process, mut status) = (self.process.as_mut().expect("a running server"), None);
        wait_until("the server exits", || {
            status = process.try_wait().expect("the server's status");
            status.is_some()
        });
        status.is_some_and(|status| status.success())
    }

    fn restart_loading(&mut self, load_line: &str) {
        let path = self.dir().join("server.conf");
        let config = std::fs::read_to_string(&path).expect("the configuration");
        let kept: Vec<_> = config.lines().filter(|line| !line.starts_with("loadmodule")).collect();
        std::fs::write(path, load_line.to_owned() + &kept.join("\n"))
            .expect("the folder is writable");
        self.restart();
    }

    fn try_connect(&self, query: &str, timeout: Duration) -> redis::RedisResult<Connection> {
        let connection =
            redis::Client::open(self.url() + query)?.get_connection_with_timeout(timeout)?;
        connection.set_read_timeout(Some(timeout))?;
        Ok(Connection(connection))
    }

    /// Whether the server came up.
    fn spawn(&mut self) -> bool {
        let wrapper = std::env::var("SW_WRAPPER").unwrap_or_default();
        let mut words = wrapper.split_whitespace().chain([self.program.as_str(), "server.conf"]);
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words).args(&self.arguments).current_dir(self.dir()).stdin(Stdio::null());
        let mut process =
            command.spawn().unwrap_or_else(|error| panic!("cannot run {}: {error}", self.program));
        let mut exited = false;
        let pid = format!("process_id:{}\r", process.id());
        wait_until("the server starts", || {
            exited = process.try_wait().expect("the server's status").is_some();
            let info = self
                .try_connect("", Duration::from_secs(2))
                .and_then(|mut server| server.attempt::<String>("INFO"));
            exited || info.is_ok_and(|info| info.contains(&pid) && !info.contains("\nloading:1"))
        });
        self.process = Some(process);
        !exited
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let log = self.log();
        self.kill();
        // Whatever a test was checking, these fail it.
        let troubles = ["REDIS BUG REPORT", "VALKEY BUG REPORT", "sw panicked", "== CRITICAL =="];
        if troubles.iter().any(|trouble| log.contains(trouble)) {
            eprintln!("{log}");
            assert!(
                std::thread::panicking(),
                "the server's log shows a crash, a panic or bad replication"
            );
        }
    }
}
