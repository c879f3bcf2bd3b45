//! The `sw` Redis module. A call flows one way: `command` parses it, `store` opens its keys as
//! ledgers, `sliding_window_core` decides, and `host`, which has all the unsafe code, talks to the
//! server.

mod command;
mod error;
#[allow(unsafe_code)]
mod host;
mod stats;
mod store;

struct SlidingWindow;

impl host::Module for SlidingWindow {
    fn commands() -> Vec<host::Registration> {
        command::registrations()
    }

    fn info(info: &mut host::Info) {
        stats::describe(info);
    }
}

host::export!(SlidingWindow);
