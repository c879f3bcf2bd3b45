//! Real servers on loopback for the tests and the benchmark. Each stops when it is dropped.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `SW_SERVER` | the server program | `redis-server` |
//! | `SW_MODULE` | the module file | a fresh release build |
//! | `SW_CHECKED_MODULE` | the module with run-time checks | a fresh debug build |
//! | `SW_WRAPPER` | a command to run the server under, such as valgrind | none |

mod builds;
mod cluster;
mod connection;
mod proxy;
mod server;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

pub use builds::{Release, checked_module, module};
pub use cluster::Cluster;
pub use connection::{Connection, command};
pub use proxy::Proxy;
pub use server::{Server, free_port, load_line};

/// The scripts that the module replaces.
pub mod lua {
    pub const SORTED_SET: &str = include_str!("../lua/sorted_set.lua");
    pub const ANY_UNIT: &str = include_str!("../lua/any_unit.lua");
    pub const BUCKET_HASH: &str = include_str!("../lua/bucket_hash.lua");
    pub const LIST: &str = include_str!("../lua/list.lua");
}

/// The top of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("crates/harness")
}

/// Installs a program that `scripts/setup` knows by name, if it is missing.
pub fn install(name: &str) {
    run(Command::new(root().join("scripts/setup")).arg(name));
}

fn run(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}

/// The path of a server that `scripts/server` knows by name, installed if need be.
pub fn server_program(name: &str) -> String {
    let found =
        Command::new(root().join("scripts/server")).arg(name).stderr(std::io::stderr()).output();
    let found = found.expect("scripts/server runs");
    assert!(found.status.success(), "cannot get {name}");
    String::from_utf8_lossy(&found.stdout).trim().into()
}

/// Polls until something that a server does in its own time has happened.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
