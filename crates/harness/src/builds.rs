//! The module's files: this tree's, and those of earlier releases.

use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::{root, run};

/// The module file, built if `SW_MODULE` does not name one.
pub fn module() -> &'static str {
    static MODULE: LazyLock<String> = LazyLock::new(|| named_or_built("SW_MODULE", "release"));
    &MODULE
}

/// A build of the module in which an integer overflow or a debug assertion panics.
pub fn checked_module() -> &'static str {
    static MODULE: LazyLock<String> = LazyLock::new(|| named_or_built("SW_CHECKED_MODULE", "dev"));
    &MODULE
}

fn named_or_built(variable: &str, profile: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| build(root(), &root().join("target"), profile))
}

/// An earlier release, by the stored format that it writes. Upgrades start from these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Format1,
    Format2,
}

impl Release {
    pub const ALL: [Self; 2] = [Self::Format1, Self::Format2];

    fn commit(self) -> &'static str {
        match self {
            Self::Format1 => "939107c",
            Self::Format2 => "167ab41",
        }
    }

    /// Its module file, built once from the git history. A test that needs it is marked as slow.
    pub fn module(self) -> String {
        // The releases share a target folder, so that their dependencies are built once.
        static BUILDING: Mutex<()> = Mutex::new(());
        let _turn = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = root().join("target/releases");
        let source = folder.join(self.commit());
        let (archive, module) = (source.with_extension("tar"), source.with_extension("so"));
        if !module.exists() {
            std::fs::create_dir_all(&source).expect("the target folder is writable");
            let mut git = Command::new("git");
            run(git.current_dir(root()).args(["archive", self.commit(), "-o"]).arg(&archive));
            // With the commit's dates, Cargo could take the other release's build for this one's.
            run(Command::new("tar").current_dir(&source).args(["--touch", "-xf"]).arg(&archive));
            let built = build(&source, &folder.join("target"), "release");
            std::fs::rename(built, &module).expect("the target folder is writable");
        }
        module.display().to_string()
    }
}

fn build(source: &Path, target: &Path, profile: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--package", "sliding-window"]);
    run(cargo.args(["--profile", profile, "--target-dir"]).arg(target).current_dir(source));
    let folder = if profile == "dev" { "debug" } else { profile };
    target.join(folder).join("libsliding_window.so").display().to_string()
}
