//! Calls and their replies written as text, and run for each algorithm in each store.
//!
//! | Line | Meaning |
//! |---|---|
//! | `call` | It must not fail |
//! | `call => 1 nil a` | The reply's values, with arrays flattened. `5..9` is any number from 5 to 9, and `$name` keeps a value for later calls |
//! | `call == 1 nil a` | The same, and it must write nothing |
//! | `call ~= a 1 ... b 2` | The reply has these runs of values, and it writes nothing |
//! | `call !! ERR ... a ... b` | An error with this start and these parts, which writes nothing |
//! | `AGE ms` | Every key's expiry comes that much nearer |
//!
//! In a call, `'quotes'` make one word, and `@2024-03-01T09:30+09` is that time in milliseconds.
//! `CHARGE`, `AVAILABLE`, `TTL` and `INFO` stand for the variant's command with its options, and
//! `OPTIONS` for the options alone.

use std::collections::HashMap;

use redis::{Cmd, ConnectionLike, Value};
use tz::UtcDateTime;

use crate::support::*;

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The options that pick an algorithm and a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant(pub &'static str);

pub const VARIANTS: &[Variant] = &[
    Variant(""),
    Variant("PACKED"),
    Variant("BUCKETS 60"),
    Variant("BUCKETS 60 PACKED"),
    Variant("WEIGHTED"),
    Variant("WEIGHTED PACKED"),
    Variant("FIXED"),
    Variant("FIXED PACKED"),
];
pub const LOGS: &[Variant] = VARIANTS.split_at(2).0;
pub const FIXED: &[Variant] = VARIANTS.split_at(6).1;
/// Those that can promise a turn.
pub const RESERVING: &[Variant] = VARIANTS.split_at(4).0;
/// Those whose keys record their rule: all but the sorted set.
pub const RECORDING: &[Variant] = VARIANTS.split_at(1).1;
pub const SORTED_SET: &[Variant] = &[Variant("")];
pub const HASHES: &[Variant] = &[Variant("BUCKETS 60"), Variant("WEIGHTED"), Variant("FIXED")];

impl Variant {
    pub fn is_log(self) -> bool {
        LOGS.contains(&self)
    }

    /// A word that no other variant has, for keys and names.
    pub fn key(self) -> String {
        format!("k{}", self.0.replace(' ', "-"))
    }

    /// A call with this variant's command and options in place of the words that stand for them.
    pub fn spell(self, call: &str) -> String {
        let (name, rest) = call.split_once(' ').unwrap_or((call, ""));
        let name = match (name, self.is_log()) {
            ("CHARGE", true) => "SW.ACQUIRE",
            ("CHARGE", false) => "SWC.INCR",
            ("AVAILABLE", true) => "SW.AVAILABLE",
            ("AVAILABLE", false) => "SWC.AVAILABLE",
            ("TTL", true) => "SW.TTL",
            ("TTL", false) => "SWC.TTL",
            ("INFO", _) => "SW.INFO",
            _ => return call.replace("OPTIONS", self.0),
        };
        format!("{name} {rest} {}", self.0)
    }

    #[track_caller]
    pub fn play(self, redis: &mut Connection, transcript: &str) {
        let mut kept = HashMap::<String, String>::new();
        for line in transcript.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let split = |sign| line.split_once(sign).map(|(call, reply)| (call, sign, reply));
            let (call, sign, expected) = [" => ", " == ", " ~= ", " !! "]
                .into_iter()
                .find_map(split)
                .unwrap_or((line, "", ""));
            if let Some(millis) = call.strip_prefix("AGE ") {
                age(redis, millis.parse().unwrap());
                continue;
            }
            let fill = |call: String, (name, value): (&String, &String)| call.replace(name, value);
            let call = kept.iter().fold(self.spell(call), fill);
            let before = matches!(sign, " == " | " ~= " | " !! ").then(|| state(redis));
            match (typed(&call).query::<Value>(&mut **redis), sign) {
                (Err(error), " !! ") => {
                    let error = format!("{} {}", error.code().unwrap(), error.detail().unwrap());
                    let mut parts = expected.split(" ... ");
                    let starts = error.starts_with(parts.next().unwrap());
                    assert!(starts && parts.all(|part| error.contains(part)), "{call}: {error}");
                }
                (Ok(_), "") => {}
                (Ok(reply), " ~= ") => {
                    let reply = format!(" {} ", flatten(&reply).join(" "));
                    let is_there = |run| reply.contains(&format!(" {run} "));
                    assert!(expected.split(" ... ").all(is_there), "{call}: {reply}");
                }
                (Ok(reply), " => " | " == ") => {
                    let reply = flatten(&reply);
                    let mut expected = Vec::from_iter(expected.split_whitespace());
                    for (word, value) in expected.iter_mut().zip(&reply) {
                        if word.starts_with('$') && value != "nil" {
                            kept.insert(word.to_string(), value.clone());
                            *word = value;
                        } else if is_in_range(value, word) {
                            *word = value;
                        }
                    }
                    assert_eq!(reply, expected, "{call}");
                }
                (reply, _) => panic!("{call}: {reply:?}"),
            }
            assert!(before.is_none_or(|before| before == state(redis)), "{call} wrote");
        }
    }
}

/// Runs `check` for each variant, on an empty database.
pub fn each(variants: &[Variant], mut check: impl FnMut(&mut Connection, Variant)) {
    let server = Server::start();
    let mut redis = server.connect();
    for &variant in variants {
        println!("{variant:?}");
        redis.run("FLUSHALL");
        check(&mut redis, variant);
    }
}

pub fn play_each(variants: &[Variant], transcript: &str) {
    each(variants, |redis, variant| variant.play(redis, transcript));
}

/// Plays a transcript that spells out its own commands.
#[track_caller]
pub fn play(redis: &mut Connection, transcript: &str) {
    Variant("").play(redis, transcript);
}

/// The same, on a server of its own.
#[track_caller]
pub fn play_alone(transcript: &str) {
    play(&mut Server::start().connect(), transcript);
}

/// A command from a line in which `'quotes'` make one word.
pub fn typed(line: &str) -> Cmd {
    let mut command = Cmd::new();
    for (index, part) in line.split('\'').enumerate() {
        let words = if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() };
        for word in words {
            match word.strip_prefix("@2") {
                Some(_) => command.arg(time(&word[1..])),
                None => command.arg(word),
            };
        }
    }
    command
}

/// Unix milliseconds from `2024-03-01`, `2024-03-01T09:30` or `2024-03-01T09:30:59.999-03:30`.
pub fn time(text: &str) -> i64 {
    let (date, clock) = text.split_once('T').unwrap_or((text, "0"));
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let millis = |clock: &str| -> i64 {
        let parts = clock.split([':', '.']).zip([HOUR, MINUTE, 1000, 1]);
        parts.map(|(part, unit)| part.parse::<i64>().expect(text).abs() * unit).sum()
    };
    let offset = match offset.chars().next() {
        Some('-') => -millis(offset),
        Some(_) => millis(offset),
        None => 0,
    };
    let date = Vec::from_iter(date.split('-').map(|part| part.parse::<i32>().expect(text)));
    let midnight = UtcDateTime::new(date[0], date[1] as u8, date[2] as u8, 0, 0, 0, 0).expect(text);
    midnight.unix_time() * 1000 + millis(clock) - offset
}

fn is_in_range(value: &str, range: &str) -> bool {
    let number = |text: &str| text.parse::<i64>().ok();
    let ends = range.split_once("..").and_then(|(least, most)| number(least).zip(number(most)));
    ends.zip(number(value)).is_some_and(|((least, most), value)| (least..=most).contains(&value))
}

/// The replies to `lines`, errors included, from one `MULTI`. No key expires inside it.
pub fn transaction(redis: &mut Connection, lines: &[String]) -> Vec<Value> {
    let all = ["MULTI"].into_iter().chain(lines.iter().map(String::as_str)).chain(["EXEC"]);
    let bytes = Vec::from_iter(all.flat_map(|line| typed(line).get_packed_command()));
    match redis.req_packed_commands(&bytes, lines.len() + 1, 1).unwrap().pop() {
        Some(Value::Array(replies)) => replies,
        other => panic!("{lines:?}: {other:?}"),
    }
}

/// The text of an error reply, code first.
pub fn error_text(reply: &Value) -> Option<String> {
    let Value::ServerError(error) = reply else { return None };
    Some(format!("{} {}", error.code(), error.details().unwrap_or("")))
}

pub fn flatten(reply: &Value) -> Vec<String> {
    match reply {
        Value::Nil => vec!["nil".into()],
        Value::Array(values) => values.iter().flat_map(flatten).collect(),
        value => vec![redis::from_redis_value_ref(value).unwrap()],
    }
}
