//! The real program, on real servers.

mod calls;
mod conformance;
mod costs;
mod demo;
mod files;
mod forward;
mod grpc;
mod holds;
mod instance;
mod load;
mod matching;
mod outages;
mod proxies;
mod reloads;
mod security;
