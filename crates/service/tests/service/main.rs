//! The real program, on real servers.

mod calls;
mod forward;
mod holds;
mod instance;
mod proxies;
