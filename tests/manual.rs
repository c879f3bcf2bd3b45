//! Runs the manual's redis-cli examples through redis-cli.
//!
//! In a `redis` block, a line that starts with `> ` is typed, and the lines after it must come back.
//! Comments after `  #` are left out, as are the random parts of receipts. Each block gets a new server.

use std::io::Write;
use std::process::{Command, Stdio};

use sliding_window_core::limit::Zone;
use sliding_window_harness::root;
use uuid::Uuid;

use crate::support::*;

fn comparable(line: &str) -> String {
    let line = line.split("  #").next().unwrap().trim_end();
    let parts = line.split('"').map(|part| match part.rsplit_once(':') {
        Some((charge, tag)) if tag.len() == 16 && u64::from_str_radix(tag, 16).is_ok() => charge,
        _ if Uuid::parse_str(part).is_ok() => "UUID",
        _ => part,
    });
    Vec::from_iter(parts).join("\"")
}

fn redis_cli(server: &Server, typed: &str) -> String {
    let program = Server::program();
    let mut cli = Command::new(format!("{}cli", program.strip_suffix("server").unwrap()));
    cli.args(["--no-raw", "-p", &server.port.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut cli = cli.spawn().unwrap();
    cli.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    String::from_utf8(cli.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn every_example_gives_the_reply_that_it_shows() {
    let pages = std::fs::read_dir(root().join("docs")).unwrap().map(|page| page.unwrap().path());
    let mut blocks = 0;
    for page in pages.chain([root().join("README.md")]) {
        for block in std::fs::read_to_string(&page).unwrap().split("```redis\n").skip(1) {
            let lines = block.split("```").next().unwrap().lines().map(comparable);
            let (typed, expected): (Vec<_>, Vec<_>) =
                lines.filter(|line| !line.is_empty()).partition(|line| line.starts_with("> "));
            let typed = String::from_iter(typed.iter().map(|line| format!("{}\n", &line[2..])));
            let server = Server::start();
            let replies = Vec::from_iter(redis_cli(&server, &typed).lines().map(comparable));
            assert_eq!(replies, expected, "{}:\n{typed}", page.display());
            blocks += 1;
        }
    }
    assert!(blocks >= 12, "only {blocks} examples were found");
}

#[test]
fn it_names_the_zone_database_that_is_built_in() {
    let page = std::fs::read_to_string(root().join("docs/commands.md")).unwrap();
    assert!(page.contains(&format!("IANA database {}", Zone::database_version())));
}
