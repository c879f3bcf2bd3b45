//! The real program, on real servers.

mod calls;
mod instance;
