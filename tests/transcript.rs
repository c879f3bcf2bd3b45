//! Calls and their replies written as text, and run for each algorithm in each store.
//!
//! | Line | Meaning |
//! |---|---|
//! | `call` | It must not fail |
//! | `call => 1 nil a` | The reply's values, with arrays flattened. `$name` keeps one for later calls |
//! | `call == 1 nil a` | The same, and it must write nothing |
//! | `call !! ERR ... a ... b` | An error with this start and these parts, which writes nothing |
//! | `AGE ms` | Every key's expiry comes that much nearer |
//!
//! In a call, `'quotes'` make one word. `CHARGE`, `AVAILABLE`, `TTL` and `INFO` stand for the
//! variant's command with its options, and `OPTIONS` for the options alone.

use std::collections::HashMap;

use redis::{Cmd, Value};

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
            let (call, sign, expected) =
                [" => ", " == ", " !! "].into_iter().find_map(split).unwrap_or((line, "", ""));
            if let Some(millis) = call.strip_prefix("AGE ") {
                age(redis, millis.parse().unwrap());
                continue;
            }
            let fill = |call: String, (name, value): (&String, &String)| call.replace(name, value);
            let call = kept.iter().fold(self.spell(call), fill);
            let before = matches!(sign, " == " | " !! ").then(|| state(redis));
            match (typed(&call).query::<Value>(&mut **redis), sign) {
                (Err(error), " !! ") => {
                    let error = format!("{} {}", error.code().unwrap(), error.detail().unwrap());
                    let mut parts = expected.split(" ... ");
                    let starts = error.starts_with(parts.next().unwrap());
                    assert!(starts && parts.all(|part| error.contains(part)), "{call}: {error}");
                }
                (Ok(_), "") => {}
                (Ok(reply), " => " | " == ") => {
                    let reply = flatten(&reply);
                    let mut expected = Vec::from_iter(expected.split_whitespace());
                    for (word, value) in expected.iter_mut().zip(&reply) {
                        if word.starts_with('$') && value != "nil" {
                            kept.insert(word.to_string(), value.clone());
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
        command.arg(if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
    }
    command
}

pub fn flatten(reply: &Value) -> Vec<String> {
    match reply {
        Value::Nil => vec!["nil".into()],
        Value::Array(values) => values.iter().flat_map(flatten).collect(),
        value => vec![redis::from_redis_value_ref(value).unwrap()],
    }
}

/// What any write would change. A cluster node gives it too.
pub fn state(redis: &mut Connection) -> (String, f64) {
    (redis.text("DEBUG DIGEST"), writes(redis))
}

/// Lets time pass for every key's expiry, as `AT` does for its entries. The low bits of an expiry
/// show which window set it, and a multiple of 1,024 ms keeps them.
pub fn age(redis: &mut Connection, millis: i64) {
    assert_eq!(millis % 1024, 0);
    for key in redis.query::<Vec<String>>("KEYS *") {
        let expiry = redis.int(&format!("PEXPIRETIME {key}"));
        assert_ne!(expiry, -1, "{key} has no expiry");
        redis.run(&format!("PEXPIREAT {key} {}", expiry - millis));
    }
}

pub fn server_now(redis: &mut Connection) -> i64 {
    let (seconds, micros): (i64, i64) = redis.query("TIME");
    seconds * 1000 + micros / 1000
}

/// How many bytes the server has given its replicas.
pub fn replicated(redis: &mut Connection) -> i64 {
    redis.info_number("replication", "master_repl_offset") as i64
}

/// The admitted, denied and shadowed calls under `name`.
pub fn named_counts(redis: &mut Connection, name: &str) -> [i64; 3] {
    let counts = redis.info("sw", &format!("sw_limit_{name}")).expect(name);
    let mut parts = counts.split(',');
    ["admitted=", "denied=", "shadowed="]
        .map(|label| parts.next().unwrap().strip_prefix(label).unwrap().parse().unwrap())
}
