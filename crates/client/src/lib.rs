#![doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
#![warn(missing_docs)]

mod backend;
mod client;
mod config;
mod decision;
mod dispatch;
mod error;
mod key;
mod limiter;
mod local;
mod lock;
mod numbers;
mod operation;
mod options;
mod plan;
mod remote;
mod request;
mod runtime;
mod statistics;
mod status;
#[cfg(feature = "tower")]
mod tower;

pub use backend::Backend;
#[cfg(feature = "tokio")]
pub use client::AsyncClient;
pub use client::Client;
pub use config::Config;
pub use decision::{Admitted, Decision, Denied, Reading, Source};
pub use error::Error;
pub use key::Key;
pub use limiter::Limiter;
pub use local::Local;
pub use options::{Fallback, Options};
pub use plan::{Amount, Caller, Headers, Hold, Limit, Plan, Settlement};
pub use redis;
pub use remote::{Outage, OutageCounts, OutageEvent};
pub use request::Request;
pub use sliding_window_core::limit::ScoreUnit;
pub use statistics::{DeniedKey, NameCounts};
pub use status::{Details, Receipt, Status, WindowInfo};
#[cfg(feature = "tower")]
pub use tower::{Plans, RateLimit, RateLimitLayer};
