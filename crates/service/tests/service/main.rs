//! The real program, on real servers.

mod calls;
mod demo;
mod forward;
mod holds;
mod instance;
mod proxies;
