//! A gRPC client, and what is particular to that way in.

use std::net::SocketAddr;
use std::sync::LazyLock;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use serde_json::json;
use sliding_window_harness::{Server, wait_until};
use sliding_window_service::protocol::{Code, Request, Response};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::{self, Runtime};
use tonic::Status;
use tonic_health::pb::HealthCheckResponse;
use tonic_health::pb::health_check_response::ServingStatus;

use crate::instance::{Instance, descriptor, rules};

const METHOD: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

#[derive(Clone)]
pub struct Channel {
    sender: SendRequest<Full<Bytes>>,
    pub authorization: &'static str,
}

impl Channel {
    pub fn to(address: SocketAddr) -> Self {
        let socket = RUNTIME.block_on(TcpStream::connect(address)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self::over(socket)
    }

    pub fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        let handshake = http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
        let (sender, connection) = RUNTIME.block_on(handshake).unwrap();
        RUNTIME.spawn(connection);
        Self { sender, authorization: "" }
    }

    pub async fn call(&self, method: &str, message: &[u8]) -> Result<Bytes, Status> {
        let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
        let request = hyper::Request::post(format!("http://localhost{method}"))
            .header("content-type", "application/grpc")
            .header("authorization", self.authorization);
        let broken = |cause: hyper::Error| Status::unavailable(format!("{cause:?}"));
        let sent = self.sender.clone().send_request(request.body(frame.into()).unwrap());
        let (head, body) = sent.await.map_err(broken)?.into_parts();
        let body = body.collect().await.map_err(broken)?;
        let status = Status::from_header_map(body.trailers().unwrap_or(&head.headers)).unwrap();
        if status.code() == tonic::Code::Ok { Ok(body.to_bytes().slice(5..)) } else { Err(status) }
    }

    pub async fn send(&self, request: &Request) -> Result<Response, Status> {
        Ok(Response::decode(self.call(METHOD, &request.encode_to_vec()).await?).unwrap())
    }

    pub fn ask(&self, request: &Request) -> Result<Code, tonic::Code> {
        let reply = RUNTIME.block_on(self.send(request));
        reply.map(|response| response.overall_code()).map_err(|status| status.code())
    }

    pub fn is_serving(&self) -> bool {
        let reply = RUNTIME.block_on(self.call("/grpc.health.v1.Health/Check", &[])).unwrap();
        HealthCheckResponse::decode(reply).unwrap().status() == ServingStatus::Serving
    }
}

/// For [`descriptor`]s of the domain `api`.
pub fn request(descriptors: &[&str]) -> Request {
    let descriptors = Vec::from_iter(descriptors.iter().map(|text| descriptor(text)));
    serde_json::from_value(json!({ "domain": "api", "descriptors": descriptors })).unwrap()
}

fn one_a_day(redis: &str, flags: &[&str]) -> Instance {
    Instance::with(&rules(&["key: k, rate_limit: { rule: 1/d }"]), redis, flags)
}

/// The bytes follow the field numbers in Envoy's `.proto` files, and not our declarations.
#[test]
fn messages_have_envoys_field_numbers() {
    let service = one_a_day("memory", &[]);
    let request = [
        &b"\x0a\x03api\x12\x16"[..],                 // domain, and a descriptor:
        b"\x0a\x06\x0a\x01k\x12\x01v",               // k=v,
        b"\x12\x08\x08\x09\x10\x02\x1a\x02\x08\x02", // 9 in 2 minutes,
        b"\x1a\x02\x08\x04",                         // cost 4
        b"\x18\x07",                                 // the request's cost
    ];
    let reply = [
        &b"\x08\x01\x12\x12\x08\x01"[..],            // OK, and a status: OK,
        b"\x12\x08\x08\x09\x10\x02\x22\x02\x08\x02", // 9 in 2 minutes,
        b"\x18\x05\x22\x02\x08\x78",                 // 5 left, 120 seconds
    ];
    let channel = Channel::to(service.grpc);
    assert_eq!(RUNTIME.block_on(channel.call(METHOD, &request.concat())).unwrap(), reply.concat());
    let other = RUNTIME.block_on(channel.call("/other.Service/Method", &[]));
    assert_eq!(other.unwrap_err().code(), tonic::Code::Unimplemented);
}

#[test]
fn only_an_empty_domain_or_no_descriptors_is_an_error() {
    let service = one_a_day("memory", &[]);
    let channel = Channel::to(service.grpc);
    let of_domain = |domain: &'static str| Request { domain: domain.into(), ..request(&["k=a"]) };
    assert_eq!(channel.ask(&of_domain("")), Err(tonic::Code::InvalidArgument));
    assert_eq!(channel.ask(&request(&[])), Err(tonic::Code::InvalidArgument));
    assert_eq!([(); 2].map(|()| channel.ask(&of_domain("other"))), [Ok(Code::Ok); 2]);
    assert_eq!(service.metric("unknown_domains_total"), 2);
}

#[test]
fn any_bytes_are_a_value_with_a_count_of_its_own() {
    let server = Server::start();
    let service = one_a_day(&server.url(), &["--response-metadata"]);
    let channel = Channel::to(service.grpc);
    let long = |end: u8| [vec![b'a'; 200_000], vec![end]].concat();
    let values = [&b"\xff"[..], b"\xfe", b"%FF", b"", b"a\r\nb\0", b"{a}", &long(1), &long(2)];
    for value in values {
        let mut request = request(&["k=v"]);
        request.descriptors[0].entries[0].value = Bytes::copy_from_slice(value);
        assert_eq!([(); 2].map(|()| channel.ask(&request)), [Ok(Code::Ok), Ok(Code::OverLimit)]);
    }
    let keys: Vec<String> = server.connect().query("KEYS *");
    assert_eq!(keys.len(), values.len());
    let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'{';
    assert!(keys.iter().all(|key| key.len() < 128 && key.bytes().all(is_plain)), "{keys:?}");
}

#[test]
fn a_request_past_a_bound_is_over_the_limit_and_charges_nothing() {
    let service = one_a_day("memory", &[]);
    let channel = Channel::to(service.grpc);
    let (huge, deep) = (format!("other={}", "a".repeat(1 << 20)), ["a=b"; 33].join(" "));
    let many = [vec!["k=a"], vec!["other=b"; 64]].concat();
    for descriptors in [&["k=a", &huge][..], &["k=a", &deep], &many] {
        assert_eq!(channel.ask(&request(descriptors)), Ok(Code::OverLimit));
        assert_eq!(service.ask(descriptors).status, 429);
    }
    assert_eq!(service.metric(r#"refusals_total{reason="size"}"#), 6);
    assert_eq!(channel.ask(&request(&[&format!("k=a x{}", u64::MAX)])), Ok(Code::OverLimit));
    assert_eq!(channel.ask(&request(&many[..64])), Ok(Code::Ok));
}

#[test]
fn calls_past_the_bound_are_refused_without_waiting() {
    let server = Server::start();
    let service = one_a_day(&server.url(), &["--max-calls", "1"]);
    let channel = Channel::to(service.grpc);
    server.signal("STOP");
    let calls = ["k=a", "k=b"].map(|text| {
        let channel = channel.clone();
        RUNTIME.spawn(async move { channel.send(&request(&[text])).await.unwrap().overall_code() })
    });
    wait_until("one is refused", || calls.iter().any(|call| call.is_finished()));
    assert_eq!(service.ask(&["k=c"]).status, 429);
    assert_eq!(service.metric(r#"refusals_total{reason="calls"}"#), 2);
    server.signal("CONT");
    let codes = calls.map(|call| RUNTIME.block_on(call).unwrap());
    assert!(codes.contains(&Code::Ok) && codes.contains(&Code::OverLimit));
    assert_eq!(service.ask(&["k=c"]).status, 200);
}

/// Envoy admits a request when it stops waiting.
#[test]
fn a_call_that_its_caller_abandons_stays_charged() {
    let server = Server::start();
    let service = one_a_day(&server.url(), &[]);
    let (channel, mut admin) = (Channel::to(service.grpc), server.connect());
    admin.run("CLIENT PAUSE 100000 WRITE");
    let caller = channel.clone();
    let call = RUNTIME.spawn(async move { caller.send(&request(&["k=a"])).await });
    wait_until("the charge waits", || admin.info_number("clients", "blocked_clients") > 0.0);
    call.abort();
    assert!(RUNTIME.block_on(call).is_err());
    // These follow the reset on the same connection.
    assert!(channel.is_serving() && channel.is_serving());
    admin.run("CLIENT UNPAUSE");
    wait_until("it is decided", || {
        service.metric(r#"requests_total{result="ok",source="redis"}"#) == 1
    });
    assert_eq!(channel.ask(&request(&["k=a"])), Ok(Code::OverLimit));
}
