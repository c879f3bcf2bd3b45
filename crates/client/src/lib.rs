#![doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
#![warn(missing_docs)]

mod call;
mod client;
mod config;
mod decision;
mod error;
mod limiter;
mod local;
mod lock;
mod options;
mod remote;
mod request;
#[cfg(feature = "tower")]
mod tower;
#[cfg(feature = "tokio")]
mod turn;

pub use call::Backend;
#[cfg(feature = "tokio")]
pub use client::AsyncClient;
pub use client::Client;
pub use config::Config;
pub use decision::{Admitted, Decision, Denied, Reading, Receipt, Source, Status};
pub use error::Error;
pub use limiter::Limiter;
pub use local::Local;
pub use options::{Fallback, Options};
pub use redis;
pub use remote::Outage;
pub use request::Request;
#[cfg(feature = "tower")]
pub use tower::{RateLimit, RateLimitLayer};
