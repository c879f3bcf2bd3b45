//! Tokens, TLS, passwords and wrong settings.

use std::io::Read;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use sliding_window_harness::{Server, free_port, wait_until};
use sliding_window_service::protocol::Code;
use tempfile::TempDir;
use tokio_rustls::TlsConnector;

use crate::grpc::{Channel, RUNTIME, request};
use crate::instance::{Instance, exchange, refusal_to_start, rules, serve};

fn one_a_day() -> String {
    rules(&["key: k, rate_limit: { rule: 1/d }"])
}

/// Writes `name.pem` and `name.key`: a certificate for 127.0.0.1 that is its own authority.
fn certify(dir: &Path, name: &str) {
    let words = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
         -keyout {name}.key -out {name}.pem"
    );
    let made = Command::new("openssl").args(words.split(' ')).current_dir(dir).output().unwrap();
    assert!(made.status.success(), "{made:?}");
}

fn tls_client(service: &Instance, identity: Option<&str>) -> Arc<ClientConfig> {
    let certificate =
        |name| CertificateDer::from_pem_file(service.path(&format!("{name}.pem"))).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("server")).unwrap();
    #[allow(deprecated, reason = "it is the provider that the service has")]
    let builder = ClientConfig::builder().with_root_certificates(roots);
    let Some(name) = identity else { return builder.with_no_client_auth().into() };
    let key = PrivateKeyDer::from_pem_file(service.path(&format!("{name}.key"))).unwrap();
    builder.with_client_auth_cert(vec![certificate(name)], key).unwrap().into()
}

fn health_by_tls(service: &Instance, identity: Option<&str>) -> io::Result<u16> {
    let client = ClientConnection::new(tls_client(service, identity), service.http.ip().into());
    let stream = StreamOwned::new(client.unwrap(), TcpStream::connect(service.http)?);
    Ok(exchange(stream, "GET /healthcheck", &[], "")?.status)
}

fn with_tls(flags: &[&str]) -> Instance {
    let dir = TempDir::new().unwrap();
    ["server", "friend", "stranger"].iter().for_each(|name| certify(dir.path(), name));
    fs::write(dir.path().join("rules.yaml"), one_a_day()).unwrap();
    let mut command = serve("memory");
    command.args("--config rules.yaml --tls-cert server.pem --tls-key server.key".split(' '));
    command.args(flags);
    Instance::launch(dir, command)
}

#[test]
fn a_token_guards_all_but_health() {
    let service = Instance::with(&one_a_day(), "memory", &["--token", "s3cret\n"]);
    let body = r#"{"domain": "api", "descriptors": [{"entries": [{"key": "k"}]}]}"#;
    let status = |line, headers: &[&str]| service.request(line, headers, body).status;
    for wrong in ["authorization: Bearer s3cre", "authorization: s3cret", "sliding-window-token:"] {
        assert_eq!([status("POST /json", &[wrong]), status("GET /metrics", &[wrong])], [401; 2]);
    }
    assert_eq!(status("GET /healthcheck", &[]), 200);
    assert_eq!(status("POST /json", &["authorization: bearer s3cret"]), 200);
    let through_a_proxy = ["authorization: Bearer theirs", "sliding-window-token: s3cret"];
    assert_eq!(status("POST /json", &through_a_proxy), 429);

    let mut channel = Channel::to(service.grpc);
    assert!(channel.is_serving());
    assert_eq!(channel.ask(&request(&["k=a"])), Err(tonic::Code::Unauthenticated));
    channel.authorization = "Bearer s3cret";
    assert_eq!(channel.ask(&request(&["k=a"])), Ok(Code::Ok));
}

#[test]
fn tls_covers_both_addresses_and_sighup_renews_it() {
    let service = with_tls(&[]);
    assert_eq!(health_by_tls(&service, None).unwrap(), 200);
    assert!(
        exchange(TcpStream::connect(service.http).unwrap(), "GET /healthcheck", &[], "").is_err()
    );
    let stream = RUNTIME.block_on(async {
        let socket = tokio::net::TcpStream::connect(service.grpc).await?;
        let connector = TlsConnector::from(tls_client(&service, None));
        connector.connect(service.grpc.ip().into(), socket).await
    });
    assert_eq!(Channel::over(stream.unwrap()).ask(&request(&["k=a"])), Ok(Code::Ok));

    fs::write(service.path("server.key"), "").unwrap();
    service.signal("HUP");
    wait_until("the key is refused", || service.log().contains("kept the old certificates"));
    assert_eq!(health_by_tls(&service, None).unwrap(), 200);
    certify(&service.path("."), "server");
    assert!(health_by_tls(&service, None).is_err());
    service.signal("HUP");
    wait_until("the new certificate is served", || health_by_tls(&service, None).is_ok());
}

#[test]
fn a_client_certificate_can_be_required() {
    let service = with_tls(&["--tls-client-ca", "friend.pem"]);
    let outcomes =
        [Some("friend"), Some("stranger"), None].map(|it| health_by_tls(&service, it).ok());
    assert_eq!(outcomes, [Some(200), None, None]);
}

#[test]
fn redis_is_reached_by_tls_and_by_a_socket_file() {
    let (dir, port) = (TempDir::new().unwrap(), free_port());
    certify(dir.path(), "redis");
    let at = dir.path().display().to_string();
    let server = Server::with(&format!(
        "tls-port {port}\ntls-cert-file {at}/redis.pem\ntls-key-file {at}/redis.key\n\
         tls-auth-clients no\nunixsocket {at}/socket\n"
    ));
    fs::write(dir.path().join("rules.yaml"), one_a_day()).unwrap();
    let mut command = serve(&format!("rediss://127.0.0.1:{port}"));
    command.envs([("SW_CONFIG", "rules.yaml"), ("SSL_CERT_FILE", "redis.pem")]);
    let by_tls = Instance::launch(dir, command);
    let by_file = Instance::start(&one_a_day(), &format!("unix://{at}/socket"));
    assert_eq!([by_tls.admits(2, &["k=a"]), by_file.admits(2, &["k=a"])], [1, 0]);
    assert_eq!(server.connect().int("DBSIZE"), 1);
}

#[test]
fn a_connection_past_the_bound_is_closed() {
    let service = Instance::with(&one_a_day(), "memory", &["--max-connections", "1"]);
    let channel = Channel::to(service.grpc);
    assert!(channel.is_serving());
    assert_eq!(TcpStream::connect(service.grpc).unwrap().read(&mut [0]).unwrap(), 0);
    assert_eq!(service.metric(r#"refusals_total{reason="connections"}"#), 1);
    assert!(channel.is_serving());
}

#[test]
fn a_wrong_setting_stops_the_start_and_no_password_is_logged() {
    let (server, bare) =
        (Server::with("user app on >right ~* +@all\n"), Server::without_module(""));
    let host = format!("127.0.0.1:{}", server.port);
    let cases: &[(&str, &[&str], &str)] = &[
        (&format!("redis://app:hunter2@{host}"), &[], "cannot use Redis"),
        (&format!("redis://app:1/hunter2@{host}"), &[], "write / as %2F"),
        (&format!("redis://app:hunter2@{host}/x"), &[], "cannot use --redis"),
        (&format!("http://app:hunter2@{host}"), &[], "--redis takes"),
        (&format!("app:hunter2@{host}"), &[], "--redis takes"),
        (&format!("redis://:hunter2@{host},{host}"), &[], "--redis takes"),
        (&format!("redis+sentinel://:hunter2@{host}"), &[], "the primary's name"),
        (&format!("redis+cluster://{host}"), &[], "cluster"),
        (&bare.url(), &[], "module"),
        (&server.url(), &["--local-share", "2"], "share"),
        ("memory", &["--token", " "], "--token cannot be empty"),
        ("memory", &["--http", &host], "cannot listen on"),
        ("memory", &["--tls-cert", "rules.yaml", "--tls-key", "rules.yaml"], "no PEM private key"),
        ("memory", &["--tls-client-ca", "rules.yaml"], "--tls-cert"),
    ];
    for (redis, flags, cause) in cases {
        let log = refusal_to_start(redis, flags);
        assert!(log.contains(cause) && !log.contains("hunter2"), "{redis} {flags:?}: {log}");
    }

    let down = format!("redis://app:hunter2@127.0.0.1:{}", free_port());
    let service = Instance::with(&one_a_day(), &down, &["--log", "trace", "--token", "hunter2"]);
    assert!(service.log().contains(down.rsplit('@').next().unwrap()));
    assert!(!service.log().contains("hunter2"));
    let help = serve(&down).arg("--help").env("SW_TOKEN", "hunter2").output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    assert!(help.contains("SW_REDIS") && !help.contains("hunter2"));
}
