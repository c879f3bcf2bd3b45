//! Data that a release stored must open in every later one. Add fixtures; never change them.
//!
//! A fixture is commands with percent-encoded words: native ones that rebuild a key, then calls,
//! each with the numbers that it replied with in the release that wrote the key.

use std::fmt::Write;

use redis::Value;
use sliding_window_harness::root;

use crate::support::*;

#[test]
fn every_fixture_gives_the_replies_it_gave_when_written() {
    let server = Server::start();
    let mut redis = server.connect();
    let mut replies = 0;
    for file in std::fs::read_dir(root().join("tests/fixtures")).unwrap() {
        redis.run("FLUSHALL");
        for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines() {
            let (call, expected) = line.split_once(" => ").unwrap_or((line, ""));
            let mut command = redis::Cmd::new();
            for word in call.split(' ') {
                command.arg(percent_encoding::percent_decode_str(word).collect::<Vec<u8>>());
            }
            let reply: Value = command.query(&mut *redis).unwrap();
            if !expected.is_empty() {
                assert_eq!(numbers(&reply).trim_end(), expected, "{call}");
                replies += 1;
            }
        }
    }
    assert!(replies > 100);
}

fn numbers(reply: &Value) -> String {
    let mut text = String::new();
    match reply {
        Value::Int(number) => write!(text, "{number} ").unwrap(),
        Value::Array(fields) => text.extend(fields.iter().map(numbers)),
        _ => {}
    }
    text
}
