//! Real servers on loopback for the tests and the benchmark. Each stops when it is dropped.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `SW_SERVER` | the server program | `redis-server` |
//! | `SW_MODULE` | the module file | a fresh release build |
//! | `SW_WRAPPER` | a command to run the server under, such as valgrind | none |

mod cluster;
mod connection;
mod proxy;
mod server;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use connection::{Connection, command};
pub use proxy::Proxy;
pub use server::{Server, free_port, load_line};

/// The commit of release 0.1.
const RELEASE: &str = "939107c";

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

/// The module file, built if `SW_MODULE` does not name one.
pub fn module() -> &'static str {
    static MODULE: LazyLock<String> = LazyLock::new(|| {
        std::env::var("SW_MODULE").unwrap_or_else(|_| build(root(), "release", "release"))
    });
    &MODULE
}

/// A build of the module in which an integer overflow or a debug assertion panics.
pub fn checked_module() -> &'static str {
    static MODULE: LazyLock<String> = LazyLock::new(|| build(root(), "dev", "debug"));
    &MODULE
}

/// The module of release 0.1, built from the repository's history. Upgrades start from it.
pub fn released_module() -> &'static str {
    static MODULE: LazyLock<String> = LazyLock::new(|| {
        let source = root().join("target/release-0.1");
        let archive = source.with_file_name("release-0.1.tar");
        std::fs::create_dir_all(&source).expect("the target folder is writable");
        run(Command::new("git").current_dir(root()).args(["archive", RELEASE, "-o"]).arg(&archive));
        run(Command::new("tar").current_dir(&source).arg("-xf").arg(&archive));
        build(&source, "release", "release")
    });
    &MODULE
}

fn build(source: &Path, profile: &str, folder: &str) -> String {
    let target = source.join("target");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package", "sliding-window", "--profile", profile]);
    run(cargo.arg("--target-dir").arg(&target).current_dir(source));
    target.join(folder).join("libsliding_window.so").display().to_string()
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
