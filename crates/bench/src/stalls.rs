//! The slowest single call on very large keys, and on very many.

use std::time::Instant;

use redis::Value;
use sliding_window_harness::{Connection, Server};

use crate::features::{BUCKETS, LOG, PACKED_LOG, Store};
use crate::meter::{self, MAIN_SERVER, measure, median};
use crate::table;

const START: u64 = 1_700_000_000_000;
const WINDOW: u64 = 3_600_000;
const RUNS: usize = 3;

struct Case {
    name: &'static str,
    store: Store,
    entries: u64,
    /// Costs run from 1 to this.
    largest_cost: u64,
}

const FINE_BUCKETS: Store = Store { options: "BUCKETS 3600", ..BUCKETS };

const CASES: [Case; 6] = [
    Case { name: "log, 1,000,000 entries", store: LOG, entries: 1_000_000, largest_cost: 1 },
    Case { name: "log, 1,000,000 mixed costs", store: LOG, entries: 1_000_000, largest_cost: 5000 },
    Case {
        name: "packed log, 1,000,000 entries",
        store: PACKED_LOG,
        entries: 1_000_000,
        largest_cost: 1,
    },
    Case {
        name: "packed log, 1,000,000 mixed costs",
        store: PACKED_LOG,
        entries: 1_000_000,
        largest_cost: 5000,
    },
    Case { name: "3,600 buckets", store: FINE_BUCKETS, entries: 3600, largest_cost: 5000 },
    Case {
        name: "3,600 packed buckets",
        store: Store { options: "BUCKETS 3600 PACKED", ..BUCKETS },
        entries: 3600,
        largest_cost: 5000,
    },
];

pub fn run() {
    let server = meter::start(
        MAIN_SERVER,
        "slowlog-log-slower-than 20\nslowlog-max-len 100000\nappendonly yes\nauto-aof-rewrite-percentage 0",
    );
    let columns =
        ["Key", "while filling", "half expired: read", "half expired: charge", "all expired"];
    table::heading("Slowest call, ms", columns);
    for case in &CASES {
        let runs: Vec<_> = (0..RUNS).map(|_| case.run(&server)).collect();
        table::row(
            case.name,
            (0..4).map(|column| format!("{:.2}", median(runs.iter().map(|run| run[column])))),
        );
    }

    table::heading(
        "A million keys with one charge each",
        ["Store", "µs per new key", "µs per old key", "bytes per key", "slowest call, ms"],
    );
    for store in [LOG, BUCKETS, PACKED_LOG] {
        let mut redis = server.connect();
        reset(&mut redis);
        let memory = redis.info_number("memory", "used_memory");
        let charge = |key| format!("{} rate:{key} 1h 100 {}", store.charge, store.options);
        let new = measure(&mut redis, (0..1_000_000).map(charge)).cpu;
        let bytes = (redis.info_number("memory", "used_memory") - memory) / 1e6;
        let old = measure(&mut redis, (0..1_000_000).map(|key| charge(key * 7919 % 1_000_000))).cpu;
        let slowest = slowest_logged(&mut redis);
        table::row(
            store.name,
            [
                format!("{new:.2}"),
                format!("{old:.2}"),
                format!("{bytes:.0}"),
                format!("{slowest:.2}"),
            ],
        );
    }
}

impl Case {
    fn run(&self, server: &Server) -> [f64; 4] {
        let mut redis = server.connect();
        reset(&mut redis);
        let Store { charge, family, options, .. } = self.store;
        let cost = |entry: u64| 1 + entry * 7919 % self.largest_cost;
        let time = |entry: u64| START + entry * WINDOW / self.entries;
        let limit: u64 = (0..self.entries).map(cost).sum();
        let rule = |key: &str| format!("{key} {WINDOW}ms {limit} {options}");
        measure(
            &mut redis,
            (0..self.entries).map(|entry| {
                format!("{charge} {} COST {} AT {}", rule("half"), cost(entry), time(entry))
            }),
        );
        let filling = slowest_logged(&mut redis);
        redis.run("COPY half all");

        let reads = |key: &str, now: u64| {
            let wait = format!("{family}.TTL {} COST {} AT {now}", rule(key), limit / 4 * 3);
            [format!("{family}.AVAILABLE {} AT {now}", rule(key)), wait]
        };
        let charges =
            |key: &str, now: u64| vec![format!("{charge} {} AT {now} WITHINFO", rule(key)); 600];
        let (half_way, later) = (START + WINDOW * 3 / 2, START + WINDOW * 3);
        [
            filling,
            slowest_round_trip(&mut redis, reads("half", half_way)),
            slowest_round_trip(&mut redis, charges("half", half_way)),
            slowest_round_trip(
                &mut redis,
                reads("all", later).into_iter().chain(charges("all", later).into_iter().take(1)),
            ),
        ]
    }
}

fn reset(redis: &mut Connection) {
    redis.run("FLUSHALL SYNC");
    redis.run("SLOWLOG RESET");
}

/// As the client sees it, so with the write to the AOF.
fn slowest_round_trip(redis: &mut Connection, lines: impl IntoIterator<Item = String>) -> f64 {
    let timed = |line: String| {
        let start = Instant::now();
        redis.run(&line);
        start.elapsed().as_secs_f64() * 1000.0
    };
    lines.into_iter().map(timed).fold(0.0, f64::max)
}

/// From `SLOWLOG`, for calls that were pipelined.
fn slowest_logged(redis: &mut Connection) -> f64 {
    let entries: Vec<Vec<Value>> = redis.query("SLOWLOG GET -1");
    let micros = entries.iter().filter_map(|entry| match entry[2] {
        Value::Int(micros) => Some(micros),
        _ => None,
    });
    micros.max().unwrap_or(0) as f64 / 1000.0
}
