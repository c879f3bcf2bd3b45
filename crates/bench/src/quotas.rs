//! What zones, overrides, `FOR` and `SETTLE` cost, each beside the same call without it.

use redis::Value;
use sliding_window_harness::Connection;

use crate::meter::{self, MAIN_SERVER, PIPELINE, measure, median};
use crate::table;
use crate::traffic::{Call, Shape};

const ROUNDS: usize = 200;

/// A call, given the prefix of its key.
type Wording = fn(&str, &Call) -> String;

fn month(prefix: &str, call: &Call) -> String {
    format!("SWC.INCR {prefix}:{} 100000000/month FIXED AT {}", call.key, call.time)
}

fn day(prefix: &str, call: &Call) -> String {
    format!("SWC.INCR {prefix}:{} 100000000/d FIXED AT {}", call.key, call.time)
}

/// Each key has its own billing day.
fn billing_month(prefix: &str, call: &Call) -> String {
    format!("{} FROM {}", month(prefix, call), 1_600_000_000_000 + call.key * 86_461_000)
}

fn log(prefix: &str, call: &Call) -> String {
    format!("SW.ACQUIRE {prefix}:{} 100000000/h AT {}", call.key, call.time)
}

fn named_log(prefix: &str, call: &Call) -> String {
    format!("{} COST 1000 ID {}", log(prefix, call), call.uuid())
}

fn named_month(prefix: &str, call: &Call) -> String {
    format!("{} ID {}", month(prefix, call), call.uuid())
}

#[derive(Clone, Copy)]
enum With {
    Options(&'static str),
    Zone,
    Override,
    /// Each charge is settled after those of its pipeline, up or down.
    Settle,
}

const PAIRS: [(&str, Wording, With); 7] = [
    ("`TZ`, a month", month, With::Zone),
    ("`TZ`, a day", day, With::Zone),
    ("`TZ`, a month from each key's own day", billing_month, With::Zone),
    ("an overridden log", log, With::Override),
    ("`FOR 10s` on a month's IDs", named_month, With::Options("FOR 10s")),
    ("`FOR 2h` on a log's IDs", named_log, With::Options("FOR 2h")),
    ("`SETTLE`, against the charge with its ID", named_log, With::Settle),
];

const ZONES: [&str; 5] =
    ["America/New_York", "Europe/Amsterdam", "Asia/Tokyo", "Australia/Lord_Howe", "+05:30"];

pub fn run() {
    let server = meter::start(MAIN_SERVER, "slowlog-log-slower-than 20\nslowlog-max-len 100000");
    let redis = &mut server.connect();
    let columns = ["Option", "2,000 keys of 20 an hour", "1 key of 40,000 an hour"];
    table::heading("Server CPU per call, against the same call without the option", columns);
    for (name, wording, with) in PAIRS {
        let shapes = [(20, 2000), (40_000, 1)].map(|(limit, keys)| Shape {
            window_seconds: 3600,
            limit,
            keys,
            load: 1.0,
        });
        table::row(name, shapes.map(|shape| format!("{:.2}", ratio(redis, shape, wording, with))));
    }
    names_that_lapse(redis);
}

fn ratio(redis: &mut Connection, shape: Shape, wording: Wording, with: With) -> f64 {
    redis.run("FLUSHALL SYNC");
    if let With::Override = with {
        let line = |key| format!("SW.OVERRIDE b:{key} 1d 200000000/h AT 1700000000000");
        measure(redis, (0..shape.keys).map(line));
    }
    let calls = Vec::from_iter(shape.calls().take(2 * ROUNDS * PIPELINE));
    let round = |calls: &[Call]| {
        let now = calls[calls.len() - 1].time;
        let variant = |call: &Call| match with {
            With::Options(options) => format!("{} {options}", wording("b", call)),
            With::Zone => format!("{} TZ {}", wording("b", call), ZONES[call.key as usize % 5]),
            With::Override => wording("b", call),
            With::Settle => format!(
                "{} COST {} ID {} SETTLE",
                log("a", &Call { time: now, ..*call }),
                call.random % 2000,
                call.uuid()
            ),
        };
        let plain = measure(redis, calls.iter().map(|call| wording("a", call)));
        let other = measure(redis, calls.iter().map(variant));
        assert!(plain.replies.iter().chain(&other.replies).all(|reply| *reply == Value::Int(1)));
        other.cpu / plain.cpu
    };
    // The first half fills the keys.
    median(Vec::from_iter(calls.chunks(PIPELINE).map(round)).split_off(ROUNDS))
}

fn names_that_lapse(redis: &mut Connection) {
    const CALLS: usize = 10_000_000;
    const BATCH: usize = 100_000;
    redis.run("FLUSHALL SYNC");
    redis.run("SLOWLOG RESET");
    let mut calls = Shape { window_seconds: 1, limit: 100, keys: 1, load: 1.0 }.calls();
    let (mut largest, mut times) = (0, Vec::new());
    for _ in 0..CALLS / BATCH {
        measure(redis, calls.by_ref().take(BATCH).map(|call| named_month("a", &call) + " FOR 10s"));
        largest = largest.max(redis.int("MEMORY USAGE a:0"));
        let slow: Vec<Vec<Value>> = redis.query("SLOWLOG GET -1");
        times.extend(
            slow.iter().filter_map(|entry| redis::from_redis_value_ref::<u64>(&entry[2]).ok()),
        );
        redis.run("SLOWLOG RESET");
    }
    let columns = ["Key", "most bytes", "slowest call, ms", "calls over 1 ms"];
    table::heading("Ten million calls with `ID ... FOR 10s`, at 100 a second", columns);
    let slowest =
        format!("{:.2}", times.iter().max().map_or(0.0, |&micros| micros as f64 / 1000.0));
    let over = times.iter().filter(|&&micros| micros > 1000).count();
    table::row("a month's counter", [table::grouped(largest as u64), slowest, over.to_string()]);
}
