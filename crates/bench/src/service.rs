//! The service, by each way in, on one server. The load comes from one thread of this process.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use sliding_window_harness::{Server, free_port, root, wait_until};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::meter::{self, MAIN_SERVER};
use crate::table;

const WARM_UP: Duration = Duration::from_millis(300);
const TIMED: Duration = Duration::from_secs(2);
const KEYS: usize = 10_000;
const RULES: &str = "
domain: api
forward_auth: { descriptors: [[{ key: user, header: X-User }]] }
descriptors: [{ key: user, rate_limit: { unit: minute, requests_per_unit: 100000 } }]
";

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Grpc,
    Json,
    ForwardAuth,
}

/// A caller's connection. Those of gRPC share one, as Envoy's do.
enum Caller {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

struct Service {
    grpc: SocketAddr,
    http: SocketAddr,
    process: Child,
}

pub fn run() {
    let server = meter::start(MAIN_SERVER, "");
    let service = Service::start(&server);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let columns = ["Way in", "in flight", "calls a second", "median, µs", "99th percentile, µs"];
    table::heading(&format!("The service, over {} keys", table::grouped(KEYS as u64)), columns);
    for (label, way, in_flight) in [
        ("gRPC", Way::Grpc, 64),
        ("gRPC", Way::Grpc, 1),
        ("`/json`", Way::Json, 64),
        ("forward auth", Way::ForwardAuth, 64),
    ] {
        let address = if way == Way::Grpc { service.grpc } else { service.http };
        let mut times = runtime.block_on(load(way, address, in_flight));
        times.sort_unstable();
        let rate = times.len() as f64 / TIMED.as_secs_f64();
        let micros = |percent: usize| times[times.len() * percent / 100].as_micros() as u64;
        let cells = [in_flight as u64, rate as u64, micros(50), micros(99)];
        table::row(label, cells.map(table::grouped));
    }
}

/// How long each call took.
async fn load(way: Way, address: SocketAddr, in_flight: usize) -> Vec<Duration> {
    let (start, mut tasks) = (Instant::now() + WARM_UP, JoinSet::new());
    let first = Caller::connect(way, address).await;
    for place in 0..in_flight {
        let mut caller = match &first {
            Caller::Http2(shared) => Caller::Http2(shared.clone()),
            Caller::Http1(_) => Caller::connect(way, address).await,
        };
        tasks.spawn(async move {
            let (mut times, mut key) = (Vec::new(), place);
            while start.elapsed() < TIMED {
                let sent = Instant::now();
                let reply = caller.send(way.request(&format!("u{key:05}"))).await;
                assert!(way.is_counted(&reply), "not admitted under a limit: {reply:?}");
                times.extend((sent >= start).then(|| sent.elapsed()));
                key = (key + in_flight) % KEYS;
            }
            times
        });
    }
    tasks.join_all().await.concat()
}

impl Way {
    fn request(self, user: &str) -> Request<Full<Bytes>> {
        let (head, body) = match self {
            Self::Grpc => {
                let entry = [field(1, b"user"), field(2, user.as_bytes())].concat();
                let message = [field(1, b"api"), field(2, &field(1, &entry))].concat();
                let method = "envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
                let head = Request::post(format!("http://localhost/{method}"));
                let frame = [&[0, 0, 0, 0, message.len() as u8], &message[..]].concat();
                (head.header("content-type", "application/grpc").header("te", "trailers"), frame)
            }
            Self::Json => {
                let entries = format!(r#"[{{"key":"user","value":"{user}"}}]"#);
                let body = format!(r#"{{"domain":"api","descriptors":[{{"entries":{entries}}}]}}"#);
                (Request::post("/json"), body.into())
            }
            Self::ForwardAuth => (Request::get("/forward-auth/api").header("x-user", user), vec![]),
        };
        head.body(body.into()).expect("a valid request")
    }

    /// Whether a reply admits the call and describes a limit. One that matched no rule does not.
    fn is_counted(self, reply: &Response<Bytes>) -> bool {
        let body = &reply.body()[..];
        let is_counted = match self {
            // After the frame's head: OK, and then a status that is OK and has a limit.
            Self::Grpc => matches!(body, [0, _, _, _, _, 8, 1, 18, _, 8, 1, 18, ..]),
            Self::Json => body.windows(12).any(|word| word == b"currentLimit"),
            Self::ForwardAuth => reply.headers().contains_key("ratelimit"),
        };
        is_counted && reply.status() == 200
    }
}

/// A protobuf field of under 128 bytes.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
}

impl Caller {
    async fn connect(way: Way, address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).await.expect("the service listens");
        stream.set_nodelay(true).expect("a TCP socket");
        let stream = TokioIo::new(stream);
        if way == Way::Grpc {
            let opened = http2::handshake(TokioExecutor::new(), stream).await;
            let (sender, connection) = opened.expect("HTTP/2");
            tokio::spawn(connection);
            Self::Http2(sender)
        } else {
            let (sender, connection) = http1::handshake(stream).await.expect("HTTP/1");
            tokio::spawn(connection);
            Self::Http1(sender)
        }
    }

    async fn send(&mut self, request: Request<Full<Bytes>>) -> Response<Bytes> {
        let reply = match self {
            Self::Http1(sender) => {
                sender.ready().await.expect("the connection stays open");
                sender.send_request(request).await
            }
            Self::Http2(sender) => sender.send_request(request).await,
        };
        let (head, body) = reply.expect("a reply").into_parts();
        Response::from_parts(head, body.collect().await.expect("a body").to_bytes())
    }
}

impl Service {
    /// With `closed`, a call that the server did not decide cannot pass for speed.
    fn start(server: &Server) -> Self {
        let mut build = Command::new(env!("CARGO"));
        build.args("build --quiet --release --locked --package sliding-window-service".split(' '));
        let built = build.args(["--target-dir", "target"]).current_dir(root()).status();
        assert!(built.expect("cargo runs").success());
        let rules = server.dir().join("rules.yaml");
        std::fs::write(&rules, RULES).expect("the folder is writable");
        let [grpc, http] = [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
        let mut serve = Command::new(root().join("target/release/sliding-window"));
        serve.args(["serve", "--on-outage", "closed", "--log", "warn", "--redis", &server.url()]);
        serve.args(["--grpc", &grpc.to_string(), "--http", &http.to_string(), "--config"]);
        let process = serve.arg(rules).stdin(Stdio::null()).spawn().expect("the service starts");
        let service = Self { grpc, http, process };
        wait_until("the service listens", || std::net::TcpStream::connect(http).is_ok());
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
