//! Data that a release stored must open in every later one. Add fixtures; never change them.
//!
//! A fixture is commands with percent-encoded words: native ones that rebuild a key with its
//! expiry, then calls, each with the numbers that it replied with in the release that wrote the
//! key. A reply is changed only where the contract has changed.

use std::fmt::Write;

use percent_encoding::percent_decode_str;
use redis::{Cmd, Value};
use sliding_window_harness::{load_line, lua, module, root};

use crate::support::*;
use crate::transcript::*;

/// The time of the last charge in the fixtures.
const THEN: i64 = 1_700_011_800_000;

struct Fixture {
    name: String,
    setup: Vec<String>,
    calls: Vec<(String, String)>,
}

impl Fixture {
    fn all() -> Vec<Self> {
        let files = std::fs::read_dir(root().join("tests/fixtures")).unwrap();
        let all =
            Vec::from_iter(files.map(|file| {
                Self::read(file.unwrap().path().file_stem().unwrap().to_str().unwrap())
            }));
        assert!(all.len() >= 19 && all.iter().all(|fixture| fixture.calls.len() >= 15));
        all
    }

    /// Those of the formats that are no longer written.
    fn older() -> impl Iterator<Item = Self> {
        Self::all().into_iter().filter(|fixture| !fixture.name.starts_with("3-"))
    }

    fn read(name: &str) -> Self {
        let text = std::fs::read_to_string(root().join(format!("tests/fixtures/{name}.txt")));
        let mut fixture = Self { name: name.into(), setup: Vec::new(), calls: Vec::new() };
        for line in text.unwrap().lines() {
            match line.split_once(" => ") {
                // Before format 3 these took no time, which a sorted set now needs in a replay.
                Some((call, reply)) if !call.contains(" AT ") => {
                    fixture.calls.push((format!("{call} AT {THEN}"), reply.into()));
                }
                Some((call, reply)) => fixture.calls.push((call.into(), reply.into())),
                None => fixture.setup.push(line.into()),
            }
        }
        fixture
    }

    fn restore(&self, redis: &mut Connection) {
        println!("{}", self.name);
        redis.run("FLUSHALL");
        self.setup.iter().for_each(|line| decoded(line).exec(&mut **redis).unwrap());
    }

    /// The calls before the first that writes.
    fn reads(&self) -> &[(String, String)] {
        let is_read =
            |call: &str| ["AVAILABLE ", "TTL ", "INFO k"].iter().any(|name| call.contains(name));
        &self.calls[..self.calls.iter().take_while(|(call, _)| is_read(call)).count()]
    }
}

fn decoded(line: &str) -> Cmd {
    let mut command = Cmd::new();
    for word in line.split(' ') {
        command.arg(percent_decode_str(word).collect::<Vec<u8>>());
    }
    command
}

fn assert_replies(redis: &mut Connection, calls: &[(String, String)]) {
    for (call, expected) in calls {
        let reply = decoded(call).query(&mut **redis).unwrap();
        assert_eq!(numbers(&reply).trim_end(), expected, "{call}");
    }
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

#[test]
fn every_fixture_gives_the_replies_it_gave_when_written() {
    let server = Server::start();
    let (replica, mut redis) = (server.replica(""), server.connect());
    for fixture in Fixture::all() {
        fixture.restore(&mut redis);
        assert_replies(&mut redis, &fixture.calls);
        server.sync(&replica);
        assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
    }
}

#[test]
fn every_fixture_is_read_without_a_write_and_on_a_replica() {
    let server = Server::start();
    let replica = server.replica(&load_line(module()));
    for fixture in Fixture::all() {
        fixture.restore(&mut server.connect());
        server.sync(&replica);
        assert!(fixture.reads().len() >= 9);
        for mut redis in [server.connect(), replica.connect()] {
            let before = state(&mut redis);
            assert_replies(&mut redis, fixture.reads());
            assert_eq!(state(&mut redis), before);
        }
    }
}

#[test]
fn every_older_key_keeps_all_that_it_holds_when_it_is_rewritten() {
    let server = Server::start();
    let mut redis = server.connect();
    for fixture in Fixture::older() {
        fixture.restore(&mut redis);
        let transcript =
            format!("SW.OVERRIDE k 1s 5/h AT {THEN} \n SW.OVERRIDE k 0 AT {THEN} => 1000");
        play(&mut redis, &transcript);
        assert_eq!(redis.query::<Vec<u8>>("GETRANGE k 0 3"), b"\xffSW\x03");
        assert_replies(&mut redis, &fixture.calls);
    }
}

#[test]
fn an_older_key_has_no_rule_and_a_window_in_use_for_as_long_as_it_has_left_to_live() {
    let server = Server::start();
    let mut redis = server.connect();
    for fixture in Fixture::older() {
        fixture.restore(&mut redis);
        let algorithm = if redis.text("TYPE k") == "hash" { "BUCKETS 60" } else { "" };
        let read = format!("SW.INFO k 366d 0 {algorithm} AT {THEN} RETURN used");
        let [before]: [i64; 1] = redis.query(&read);
        let transcript = format!(
            "SW.INFO k AT {THEN} !! ERR ... rule
            SW.ACQUIRE k 10m 9 {algorithm} FORCE AT {} => 1
            AGE 1800000
            SW.ACQUIRE k 10m 9 {algorithm} FORCE AT {} => 1
            {read} == {}",
            THEN + MINUTE,
            THEN + 31 * MINUTE,
            before + 2
        );
        play(&mut redis, &transcript);
    }
}

#[test]
fn a_replica_knows_the_ids_and_bans_of_older_keys() {
    let server = Server::start();
    let replica = server.replica(&load_line(module()));
    for (name, limit, reply) in [
        ("1-sorted-set-plain", "1h 1 ID job20", "1 1 0"),
        ("1-sorted-set-mixed", "1h 1 ID job28", "1 1 0"),
        ("2-sorted-set-ids", "1h 1 ID job200", "1 1 0"),
        ("2-packed-names", "1h 1 ID job200", "1 1 0"),
        ("2-packed-names", "1h 1 ID job201", "0 0 0"),
        ("2-packed-names-month", "1/month FIXED ID job1", "1 1 0"),
        ("2-packed-names-ban", "1h 1 ID job200", "0 1 1500000"),
    ] {
        Fixture::read(name).restore(&mut server.connect());
        server.sync(&replica);
        let read =
            format!("SW.INFO k {limit} AT {THEN} RETURN allowed,repeat,banned_ms == {reply}");
        play(&mut replica.connect(), &read);
    }
}

#[test]
fn the_ids_of_format_1_are_repeats_before_and_after_the_move() {
    let server = Server::start();
    let mut redis = server.connect();
    for (name, id, cost) in [("1-sorted-set-plain", "job20", 1), ("1-sorted-set-mixed", "job28", 4)]
    {
        Fixture::read(name).restore(&mut redis);
        let repeat = format!(
            "SW.ACQUIRE k 1h 1 COST {cost} ID {id} AT {THEN} RETURN allowed,repeat == 1 1
            SW.ACQUIRE k 1h 99 COST 9 ID {id} AT {THEN} !! ERR ... ID
            SW.SETTLE k {id} {cost} AT {THEN} == {cost}"
        );
        let transcript = format!(
            "{repeat}
            TYPE k => zset
            SW.ACQUIRE k 1h 999 COST 2 AT {THEN} => 1
            TYPE k => string
            {repeat}
            SW.SETTLE k {id} 0 AT {THEN} => {cost}
            SW.ACQUIRE k 1h 999 ID {id} AT {THEN} RETURN allowed,repeat => 1 0"
        );
        play(&mut redis, &transcript);
    }
}

#[test]
fn a_receipt_of_format_1_settles_only_if_it_names_one_charge() {
    let server = Server::start();
    let mut redis = server.connect();
    Fixture::read("1-packed-tree").restore(&mut redis);
    play(
        &mut redis,
        "SW.SETTLE k 1700011792800:5 9 AT 1700011800000 => 5
        SW.SETTLE k 1700011792800:5 9 AT 1700011800000 == 9
        SW.REFUND k 1700011792800:5 99 AT 1700011800000 => 9
        SW.REFUND k 1700011792800:5 99 AT 1700011800000 == 0",
    );
    Fixture::read("1-hash-buckets").restore(&mut redis);
    play(&mut redis, "SW.SETTLE k 1700011799999 0 !! ERR ... SW.REFUND");
}

#[test]
fn the_script_running_once_on_a_set_with_costs_leaves_the_count_right() {
    let server = Server::start();
    let mut redis = server.connect();
    Fixture::read("1-sorted-set-mixed").restore(&mut redis);
    let (sha, now) = (redis.load_script(lua::SORTED_SET), THEN + 20 * MINUTE);
    // The script drops what has left, and adds one unit.
    let transcript = format!(
        "SW.AVAILABLE k 1h 270 AT {now} == 192
        EVALSHA {sha} 1 k {now} 3600 270 member => 1
        SW.AVAILABLE k 1h 270 AT {now} == 191
        SW.ACQUIRE k 1h 270 AT {now} RETURN remaining => 190"
    );
    play(&mut redis, &transcript);
}
