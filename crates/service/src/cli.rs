//! The commands and their flags.

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, Parser, ValueEnum};
use sliding_window_client::{Fallback, Options};

use crate::rules::{Rules, Sources, duration};
use crate::{Fault, server};

/// Sliding-window rate limits for proxies and HTTP clients, from one file of rules.
#[derive(Parser)]
#[command(name = "sliding-window", version)]
pub enum Command {
    /// Answers rate-limit requests over gRPC and HTTP
    Serve(Box<Serve>),
    /// Checks the rules, and fails with the file and line of a mistake
    Check(Config),
}

#[derive(Args)]
pub struct Config {
    /// The rules: a YAML file, or a folder of them
    #[arg(long = "config", env = "SW_CONFIG")]
    pub path: PathBuf,
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    pub config: Config,
    /// Where to count
    ///
    /// One server: redis://[USER:PASSWORD@]HOST[:PORT][/DB], or unix:///PATH
    /// A cluster:  redis+cluster://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]
    /// Sentinel:   redis+sentinel://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]/NAME[/DB]
    /// With TLS:   rediss, rediss+cluster or rediss+sentinel
    /// No server:  memory
    #[arg(
        long,
        env = "SW_REDIS",
        value_name = "URL",
        hide_env_values = true,
        verbatim_doc_comment
    )]
    pub redis: String,
    /// The sentinels' own password, or USER:PASSWORD, written as in a URL
    #[arg(long, env = "SW_SENTINEL_AUTH", value_name = "SECRET", hide_env_values = true)]
    pub sentinel_auth: Option<String>,
    /// The address for gRPC
    #[arg(long, env = "SW_GRPC", value_name = "ADDR", default_value = "127.0.0.1:8081")]
    pub grpc: SocketAddr,
    /// The address for HTTP
    #[arg(long, env = "SW_HTTP", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub http: SocketAddr,
    /// What to do while Redis does not answer
    #[arg(long, env = "SW_ON_OUTAGE", value_name = "POLICY", default_value = "local")]
    pub on_outage: Policy,
    /// This instance's part of each limit under `local`, over 0 and up to 1
    #[arg(long, env = "SW_LOCAL_SHARE", value_name = "SHARE", default_value_t = 1.0)]
    pub local_share: f64,
    /// How long to wait for Redis before it counts as an outage
    #[arg(long, env = "SW_TIMEOUT", value_name = "TIME", default_value = "250ms")]
    #[arg(value_parser = duration)]
    pub timeout: Duration,
    /// What every key in Redis starts with
    #[arg(long, env = "SW_KEY_PREFIX", value_name = "TEXT", default_value = "ratelimit:")]
    pub key_prefix: String,
    /// Tries every limit without enforcing it
    #[arg(long, env = "SW_SHADOW", value_parser = BoolishValueParser::new())]
    pub shadow: bool,
    /// Has Envoy add the RateLimit, RateLimit-Policy and Retry-After headers
    #[arg(long, env = "SW_RESPONSE_HEADERS", value_parser = BoolishValueParser::new())]
    pub response_headers: bool,
    /// Gives Envoy the request and the rules' `metadata` as dynamic metadata
    #[arg(long, env = "SW_RESPONSE_METADATA", value_parser = BoolishValueParser::new())]
    pub response_metadata: bool,
    #[command(flatten)]
    pub tls: Tls,
    /// The bearer token that callers must send, except to check health
    #[arg(long, env = "SW_TOKEN", value_name = "SECRET", hide_env_values = true)]
    pub token: Option<String>,
    /// The most open connections on each address
    #[arg(long, env = "SW_MAX_CONNECTIONS", value_name = "N", default_value = "4096")]
    pub max_connections: NonZero<u32>,
    /// The most calls in flight
    #[arg(long, env = "SW_MAX_CALLS", value_name = "N", default_value = "4096")]
    pub max_calls: NonZero<u32>,
    /// The threads that answer calls [default: one for each core]
    #[arg(long, env = "SW_THREADS", value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// After SIGTERM, how long to fail the health check and go on answering
    #[arg(long, env = "SW_DRAIN", value_name = "TIME", default_value = "5s")]
    #[arg(value_parser = duration)]
    pub drain: Duration,
    /// The least level to log: error, warn, info or debug
    #[arg(long, env = "SW_LOG", value_name = "LEVEL", default_value = "info")]
    pub log: tracing::Level,
}

#[derive(Args)]
pub struct Tls {
    /// Serves both addresses over TLS, with this PEM certificate chain
    #[arg(long, env = "SW_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "SW_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Requires a client certificate from one of these PEM authorities
    #[arg(long, env = "SW_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_client_ca: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Policy {
    /// Count in this instance
    Local,
    /// Admit
    Open,
    /// Deny
    Closed,
}

impl Command {
    pub fn run(self) -> Result<(), Fault> {
        let level = if let Self::Serve(flags) = &self { flags.log } else { tracing::Level::WARN };
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level);
        log.with_target(false).init();
        match self {
            Self::Serve(flags) => server::run(*flags),
            Self::Check(config) => {
                println!("{}", Rules::load(&Sources::read(&config.path)?)?);
                Ok(())
            }
        }
    }
}

impl Serve {
    pub fn client_options(&self) -> Options {
        let fallback = match self.on_outage {
            Policy::Local => Fallback::Local { share: self.local_share },
            Policy::Open => Fallback::Open,
            Policy::Closed => Fallback::Closed,
        };
        Options { timeout: self.timeout, ..fallback.into() }
    }
}
