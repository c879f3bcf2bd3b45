//! Starts the program on loopback, and stops it when the test ends.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use serde_json::{Value, json};
use sliding_window_harness::wait_until;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_sliding-window");

pub struct Instance {
    pub grpc: SocketAddr,
    pub http: SocketAddr,
    dir: TempDir,
    child: Child,
}

pub struct Reply {
    pub status: u16,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Instance {
    pub fn start(rules: &str, redis: &str) -> Self {
        Self::with(rules, redis, &[])
    }

    pub fn with(rules: &str, redis: &str, flags: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("rules.yaml"), rules).unwrap();
        let mut command = serve(redis);
        command.args(flags).env("SW_CONFIG", "rules.yaml");
        Self::launch(dir, command)
    }

    fn spawn(dir: TempDir, mut command: Command) -> Self {
        let log = File::create(dir.path().join(".log")).unwrap();
        let child = command.current_dir(&dir).stderr(log).spawn().unwrap();
        let unknown = ([127, 0, 0, 1], 0).into();
        Self { grpc: unknown, http: unknown, dir, child }
    }

    /// Runs `command` in `dir`, and waits until it listens.
    pub fn launch(dir: TempDir, command: Command) -> Self {
        let mut instance = Self::spawn(dir, command);
        wait_until("the service listens", || {
            assert!(instance.child.try_wait().unwrap().is_none(), "{}", instance.log());
            instance.log().split_once(" http=").is_some_and(|(_, rest)| rest.contains('\n'))
        });
        let log = instance.log();
        let address = |name| log.split_whitespace().find_map(|it| it.strip_prefix(name)).unwrap();
        (instance.grpc, instance.http) =
            (address("grpc=").parse().unwrap(), address("http=").parse().unwrap());
        instance
    }

    /// A file in its folder, such as `rules.yaml`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path(".log")).unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        let kill = Command::new("kill").args([format!("-{name}"), self.pid().to_string()]).status();
        assert!(kill.unwrap().success());
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        wait_until("the service exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Sends a request such as `GET /healthcheck`, with headers such as `x-plan: pro`.
    pub fn request(&self, line: &str, headers: &[&str], body: &str) -> Reply {
        exchange(TcpStream::connect(self.http).unwrap(), line, headers, body).unwrap()
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.request(&format!("POST {path}"), &[], &body.to_string())
    }

    /// Asks `/json` about [`descriptor`]s of the domain `api`.
    pub fn ask(&self, descriptors: &[&str]) -> Reply {
        let descriptors = Vec::from_iter(descriptors.iter().map(|text| descriptor(text)));
        self.post("/json", &json!({ "domain": "api", "descriptors": descriptors }))
    }

    /// How many of `times` such requests are admitted. The rest must be denied.
    pub fn admits(&self, times: usize, descriptors: &[&str]) -> usize {
        let replies = (0..times).map(|_| self.ask(descriptors));
        let checked = replies.inspect(|it| assert!(matches!(it.status, 200 | 429), "{}", it.body));
        checked.filter(|reply| reply.status == 200).count()
    }

    /// The value of a series such as `reloads_total{result="ok"}`, or 0 if there is none.
    pub fn metric(&self, series: &str) -> u64 {
        let page = self.request("GET /metrics", &[], "").body;
        let start = format!("sliding_window_{series} ");
        page.lines().find_map(|line| line.strip_prefix(&start)).map_or(0, |it| it.parse().unwrap())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}

impl Reply {
    /// Reads to the end of the connection.
    pub fn read(mut stream: impl Read) -> std::io::Result<Self> {
        let mut text = String::new();
        stream.read_to_string(&mut text)?;
        let (head, body) = text.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
        let fields = head.lines().filter_map(|line| line.split_once(": "));
        Ok(Self {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            headers: fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
            body: body.into(),
        })
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.body))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(its, _)| its == name).map(|(_, value)| value.as_str())
    }
}

/// `serve` on free ports, with settings that flags can replace. A loaded machine is no outage.
pub fn serve(redis: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg("serve").env_clear().envs([
        ("SW_REDIS", redis),
        ("SW_GRPC", "127.0.0.1:0"),
        ("SW_HTTP", "127.0.0.1:0"),
        ("SW_TIMEOUT", "30s"),
        ("SW_THREADS", "2"),
    ]);
    command
}

/// `plan=pro user=42` as JSON. A last word such as `x5` is its own `hits_addend`.
pub fn descriptor(text: &str) -> Value {
    let entries = text.split(' ').filter_map(|entry| entry.split_once('='));
    let entries = Vec::from_iter(entries.map(|(key, value)| json!({ "key": key, "value": value })));
    let cost = text.rsplit_once(" x").map(|(_, cost)| cost.parse::<u64>().unwrap());
    json!({ "entries": entries, "hits_addend": cost })
}

/// One HTTP request on a connection of its own.
pub fn exchange(
    mut stream: impl Read + Write,
    line: &str,
    headers: &[&str],
    body: &str,
) -> std::io::Result<Reply> {
    let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
    let own = format!("host: localhost\r\nconnection: close\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{line} HTTP/1.1\r\n{headers}{own}\r\n\r\n{body}").as_bytes())?;
    Reply::read(stream)
}

/// A file for the domain `api`, with one descriptor on each line.
pub fn rules(descriptors: &[&str]) -> String {
    let lines = descriptors.iter().map(|descriptor| format!("  - {{ {descriptor} }}\n"));
    format!("domain: api\ndescriptors:\n{}", String::from_iter(lines))
}

/// The log of a `serve` that must not start.
pub fn refusal_to_start(redis: &str, flags: &[&str]) -> String {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("rules.yaml"), "domain: api").unwrap();
    let mut command = serve(redis);
    command.args(["--config", "rules.yaml"]).args(flags);
    let mut instance = Instance::spawn(dir, command);
    assert!(!instance.exit_status().success());
    instance.log()
}
