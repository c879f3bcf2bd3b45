#![doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
#![warn(missing_docs)]

#[cfg(feature = "tokio")]
mod async_client;
mod call;
mod client;
mod cluster;
mod config;
mod decision;
mod error;
mod limiter;
mod local;
mod options;
mod outage;
mod request;
mod shared;

#[cfg(feature = "tokio")]
pub use async_client::AsyncClient;
pub use call::Backend;
pub use client::Client;
pub use config::Config;
pub use decision::{Admitted, Decision, Denied, Reading, Receipt, Source, Status};
pub use error::Error;
pub use limiter::Limiter;
pub use local::Local;
pub use options::{Fallback, Options};
pub use redis;
pub use request::Request;
