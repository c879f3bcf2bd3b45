//! The `sliding-window` program: rules from a file, decided by the Rust client, over gRPC and HTTP.

pub mod cli;
pub mod decide;
mod forward;
mod grpc;
mod holds;
mod http;
mod metrics;
pub mod protocol;
mod redis_target;
mod reload;
pub mod rules;
mod server;
mod service;

pub use service::Service;

/// A fault that ends the program, with a message for its operator.
pub type Fault = Box<dyn std::error::Error + Send + Sync>;
