//! `make serve`, after its build.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use sliding_window_harness::{Server, install, module, root};

use crate::instance::PROGRAM;

#[test]
#[ignore = "slow: may install curl"]
fn make_serve_prints_a_curl_that_shows_a_429() {
    install("curl");
    let mut script = Command::new(root().join("scripts/serve"));
    script.arg(PROGRAM).env("SW_MODULE", module()).env("SW_SERVER", Server::program());
    script.envs([("SW_HTTP", "127.0.0.1:0"), ("SW_GRPC", "127.0.0.1:0"), ("SW_TIMEOUT", "30s")]);
    let mut script = script.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(script.stdout.take().unwrap()).lines().map(Result::unwrap);
    let curl = Vec::from_iter(lines.by_ref().skip_while(|line| !line.contains("curl")).take(2));
    let shown = Command::new("sh").args(["-c", &curl.join("\n")]).env("no_proxy", "*").output();

    Command::new("kill").arg(script.id().to_string()).status().unwrap();
    script.wait().unwrap();
    // The output ends only when the service, which shares it, has stopped too.
    lines.for_each(drop);
    let shown = String::from_utf8(shown.unwrap().stdout).unwrap();
    let statuses = shown.lines().filter_map(|line| line.strip_prefix("HTTP/1.1 ")?.get(..3));
    assert_eq!(Vec::from_iter(statuses), ["200", "200", "200", "429"]);
}
