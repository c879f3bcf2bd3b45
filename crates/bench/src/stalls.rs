//! The slowest single call on very large keys.

use redis::Value;
use sliding_window_harness::Connection;

use crate::meter::{self, MAIN_SERVER, measure, median};
use crate::table;

const START: u64 = 1_700_000_000_000;
const WINDOW: u64 = 3_600_000;
const RUNS: usize = 3;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    /// The options that pick the algorithm and the store.
    options: &'static str,
    entries: u64,
    /// Costs run from 1 to this.
    largest_cost: u64,
    has_ids: bool,
}

const LOG: Case = Case {
    name: "sorted set, 1,000,000 entries",
    options: "",
    entries: 1_000_000,
    largest_cost: 1,
    has_ids: false,
};
const NAMED: Case =
    Case { name: "packed, 1,000,000 IDs and costs", largest_cost: 5000, has_ids: true, ..LOG };

const CASES: [Case; 6] = [
    LOG,
    Case { name: "packed, 1,000,000 entries", options: "PACKED", ..LOG },
    Case { name: "packed, 10,000,000 costs", entries: 10_000_000, has_ids: false, ..NAMED },
    NAMED,
    Case {
        name: "hash, 120 buckets",
        options: "BUCKETS 120",
        entries: 120,
        has_ids: false,
        ..NAMED
    },
    Case {
        name: "packed, 3,600 buckets",
        options: "BUCKETS 3600",
        entries: 3600,
        has_ids: false,
        ..NAMED
    },
];

pub fn run() {
    let server = meter::start(
        MAIN_SERVER,
        "slowlog-log-slower-than 20\nslowlog-max-len 100000\nappendonly yes\nauto-aof-rewrite-percentage 0",
    );
    let redis = &mut server.connect();
    let columns =
        ["Key", "growing", "steady state", "read or denial", "half expired", "all expired"];
    table::heading("Slowest call, ms", columns);
    for case in CASES {
        let runs = Vec::from_iter(
            (0..if case.entries > LOG.entries { 1 } else { RUNS }).map(|_| case.run(redis)),
        );
        table::row(
            case.name,
            (0..5).map(|column| format!("{:.3}", median(runs.iter().map(|run| run[column])))),
        );
    }

    table::heading("A sorted set's one move to the packed store, ms", ["Entries", "move"]);
    for entries in [1000, 100_000, 1_000_000] {
        redis.run("FLUSHALL SYNC");
        let case = Case { entries, ..LOG };
        measure(redis, (0..entries).map(|entry| case.charge("k", entry)));
        let slowest =
            slowest(redis, [format!("SW.ACQUIRE k 1h 1 COST 2 FORCE AT {}", case.time(entries))]);
        table::row(&table::grouped(entries), [format!("{slowest:.1}")]);
    }

    table::heading("`SW.MACQUIRE` of 64 counters, half expired, ms", ["Counters", "call"]);
    for case in &CASES[4..] {
        redis.run("FLUSHALL SYNC");
        measure(
            redis,
            (0..64 * case.entries).map(|call| case.charge(&format!("k{}", call % 64), call / 64)),
        );
        let limits =
            Vec::from_iter((0..64).map(|key| format!("k{key} 1h 999999999 {}", case.options)));
        let call = format!("SW.MACQUIRE {} AT {}", limits.join(" AND "), START + WINDOW * 3 / 2);
        table::row(case.name, [format!("{:.2}", slowest(redis, [call]))]);
    }
}

impl Case {
    fn cost(&self, entry: u64) -> u64 {
        1 + entry % self.entries * 7919 % self.largest_cost
    }

    fn time(&self, entry: u64) -> u64 {
        START + entry * WINDOW / self.entries
    }

    fn charge(&self, key: &str, entry: u64) -> String {
        self.charge_at(key, entry, self.time(entry))
    }

    fn charge_at(&self, key: &str, entry: u64, time: u64) -> String {
        let id = if self.has_ids {
            format!("ID {}", uuid::Uuid::from_u128(entry.into()))
        } else {
            String::new()
        };
        format!(
            "SW.MACQUIRE {key} 1h 1000000000000 {} COST {} {id} AT {time}",
            self.options,
            self.cost(entry)
        )
    }

    fn run(&self, redis: &mut Connection) -> [f64; 5] {
        redis.run("FLUSHALL SYNC");
        let (entries, options) = (self.entries, self.options);
        let growing = slowest(redis, (0..entries).map(|entry| self.charge("k", entry)));
        // One window on, the key has been at its full size for a while.
        let turn = entries.min(LOG.entries);
        measure(redis, (entries..entries + turn).map(|entry| self.charge("k", entry)));
        let steady = slowest(
            redis,
            (entries + turn..entries + turn * 5 / 4).map(|entry| self.charge("k", entry)),
        );
        redis.run("COPY k copy");

        let (next, used) =
            (entries + turn * 5 / 4, (0..entries).map(|entry| self.cost(entry)).sum::<u64>());
        let now = self.time(next);
        // The limit is halved, the window is shortened, half has expired, or the cost is half the limit.
        let questions = [
            ("1h", used / 2, 1, now),
            ("30m", used / 4, 1, now),
            ("1h", used / 4, 1, now + WINDOW / 2),
            ("1h", used, used / 2, now),
        ];
        let mut slowest_read = 0f64;
        for (window, limit, cost, time) in questions {
            let rule = format!("k {window} {limit} {options} COST {cost} AT {time}");
            let id = if self.has_ids { "ID new" } else { "" };
            for line in [format!("SW.INFO {rule}"), format!("SW.MACQUIRE {rule} {id} WITHINFO")] {
                slowest_read = slowest_read.max(measure(redis, vec![line; 200]).cpu / 1000.0);
            }
        }
        let mut later = |key, time| {
            slowest(redis, (next..next + 600).map(|entry| self.charge_at(key, entry, time)))
        };
        [
            growing,
            steady,
            slowest_read,
            later("k", now + WINDOW / 2),
            later("copy", now + 2 * WINDOW),
        ]
    }
}

/// In milliseconds, from `SLOWLOG`. It leaves out calls under 0.02 ms.
fn slowest(redis: &mut Connection, lines: impl IntoIterator<Item = String>) -> f64 {
    redis.run("SLOWLOG RESET");
    let mut lines = lines.into_iter().peekable();
    while lines.peek().is_some() {
        measure(redis, lines.by_ref().take(100_000));
    }
    let entries: Vec<Vec<Value>> = redis.query("SLOWLOG GET -1");
    let micros = entries.iter().filter_map(|entry| match entry[2] {
        Value::Int(micros) => Some(micros),
        _ => None,
    });
    micros.max().unwrap_or(20) as f64 / 1000.0
}
