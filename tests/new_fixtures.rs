//! Writes the fixtures of the present format that `tests/fixtures` lacks. It changes none.
//!
//! `cargo test --test server -- --ignored write_missing_fixtures`

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use sliding_window_harness::root;

use crate::support::*;
use crate::transcript::*;

const FORMAT: u8 = 3;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// The time of each fixture's last charge.
const END: i64 = T0 + 90 * MINUTE;

struct Sample {
    name: &'static str,
    variant: Variant,
    rule: &'static str,
    charges: i64,
    /// The options of each charge, by its number.
    options: fn(i64) -> String,
    /// The last calls before the key is stored.
    finish: &'static [&'static str],
    /// The first calls that write to the stored key.
    probes: &'static [&'static str],
    /// A rule that admits nothing, and the time between the calls that follow the data.
    closed: &'static str,
    step: i64,
}

const SMALL: Sample = Sample {
    name: "packed-small",
    variant: Variant("PACKED"),
    rule: "1h 90",
    charges: 45,
    options: |_| String::new(),
    finish: &[],
    probes: &[],
    closed: "1h 0",
    step: 10 * MINUTE,
};
const COSTS: Sample = Sample { options: |call| format!("COST {}", 1 + call % 5), ..SMALL };
const NAMES: Sample = Sample {
    name: "packed-names",
    rule: "1h 600",
    charges: 300,
    options: |call| format!("COST {} {}", 1 + call % 5, id(call)),
    ..SMALL
};
/// Its day ends 45 minutes after the first charge.
const ZONED: Variant = Variant("FIXED FROM 1686359700000 TZ Australia/Lord_Howe");
const DAILY: Sample =
    Sample { rule: "1d 270", closed: "1d 0", charges: 135, step: 7 * HOUR, ..COSTS };
const SAMPLES: [Sample; 17] = [
    SMALL,
    Sample { name: "packed-tree", rule: "1h 1500", charges: 750, ..COSTS },
    Sample { name: "packed-marks", rule: "40/m,300/10m,1500/h", charges: 750, ..COSTS },
    NAMES,
    Sample { name: "packed-ban", finish: &["SW.BAN k 25m"], ..SMALL },
    Sample {
        name: "packed-strikes",
        finish: &["CHARGE k 1h 0 ID r BAN 1h AFTER 3"],
        probes: &["CHARGE k 1h 0 ID r BAN 1h AFTER 2 RETURN allowed,banned_ms"],
        ..SMALL
    },
    Sample {
        name: "packed-windows",
        finish: &["CHARGE k 20m 90", "CHARGE k 10m 90"],
        probes: &["CHARGE k 10m 90 RETURN used", "INFO k 1h 90 RETURN used"],
        ..SMALL
    },
    Sample { name: "packed-override", finish: &["SW.OVERRIDE k 25m 40/h"], ..SMALL },
    Sample {
        name: "packed-names-for",
        options: |call| format!("COST {} ID job{call} FOR {}m", 1 + call % 5, 10 + call % 2 * 25),
        probes: &[
            "INFO k 1h 600 ID job183 RETURN repeat",
            "INFO k 1h 600 ID job185 RETURN repeat",
            "INFO k 1h 600 ID job266 RETURN repeat",
            "INFO k 1h 600 ID job268 RETURN repeat",
        ],
        ..NAMES
    },
    Sample { name: "hash-zone", variant: ZONED, ..DAILY },
    Sample { name: "packed-zone", variant: ZONED, options: NAMES.options, ..DAILY },
    Sample {
        name: "hash-buckets",
        variant: Variant("BUCKETS 60"),
        rule: "1h 270",
        charges: 135,
        ..COSTS
    },
    Sample {
        name: "hash-fixed-two-periods",
        variant: Variant("FIXED"),
        rule: "1h 270",
        charges: 135,
        ..COSTS
    },
    Sample {
        name: "hash-weighted",
        variant: Variant("WEIGHTED"),
        rule: "1h 270",
        charges: 135,
        ..COSTS
    },
    Sample { name: "sorted-set-ids", variant: Variant(""), rule: "1h 220", options: id, ..NAMES },
    Sample { name: "packed-names-ban", finish: &["SW.BAN k 25m"], ..NAMES },
    Sample {
        name: "packed-names-month",
        variant: Variant("FIXED"),
        rule: "930/month",
        closed: "0/month",
        step: 6 * DAY,
        ..NAMES
    },
];

/// Two charges in three have one.
fn id(call: i64) -> String {
    if call % 3 > 0 { format!("ID job{call}") } else { "".into() }
}

impl Sample {
    /// Makes the key, and gives the receipts of its newest charges.
    fn build(&self, redis: &mut Connection) -> Vec<String> {
        let charge = |call: i64| {
            let (time, options) = (T0 + call * (END - T0) / self.charges, (self.options)(call));
            let line = format!("CHARGE k {} {options} FORCE AT {time}", self.rule);
            receipt(redis, &self.variant.spell(&line))
        };
        let mut receipts = Vec::from_iter((1..=self.charges).map(charge));
        receipts.drain(..receipts.len() - 8);
        if self.name.starts_with("packed-names") {
            for (receipt, units) in receipts.iter().zip([9, 0, 7, 8, 0]) {
                redis.run(&format!("SW.SETTLE k {receipt} {units} AT {END}"));
            }
        }
        self.finish
            .iter()
            .for_each(|call| redis.run(&self.variant.spell(&format!("{call} AT {END}"))));
        receipts
    }

    fn calls(&self, receipts: &[String]) -> Vec<String> {
        let (rule, times) = (self.rule, |count| (0..count).map(|step| END + step * self.step));
        let fields = "RETURN allowed,remaining,wait_ms,reset_ms,used,next_ms,banned_ms";
        let mut calls =
            Vec::from_iter(times(9).map(|now| format!("INFO k {rule} AT {now} {fields}")));
        calls.extend([1, 20, 40, 90].map(|cost| format!("TTL k {rule} COST {cost} AT {END}")));
        if !SORTED_SET.contains(&self.variant) {
            let recorded = "RETURN limit,window_ms,used,previous,reset_ms,override_ms";
            calls.extend(times(4).map(|now| format!("SW.INFO k AT {now} {recorded}")));
        }
        calls.extend(self.probes.iter().map(|call| format!("{call} AT {END}")));
        calls.extend(receipts.iter().map(|receipt| format!("SW.REFUND k {receipt} 2 AT {END}")));
        calls.push(format!("SW.REFUND k {} 9 AT {END}", receipts[0]));
        calls.push(format!("CHARGE k {rule} ID job200 AT {END} {fields},repeat"));
        calls.extend(times(4).map(|now| format!("CHARGE k {rule} COST 5 AT {now} {fields}")));
        calls.extend(vec![
            format!(
                "CHARGE k {} BAN 1h AFTER 3 AT {} {fields}",
                self.closed,
                END + 3 * self.step
            );
            2
        ]);
        let tidy = |call: String| Vec::from_iter(call.split_whitespace()).join(" ");
        calls.iter().map(|call| tidy(self.variant.spell(call))).collect()
    }
}

/// The native commands that rebuild the key.
fn dump(redis: &mut Connection) -> Vec<String> {
    let text = |bytes: &[u8]| percent_encode(bytes, ESCAPED).to_string();
    let mut lines: Vec<_> = match &*redis.text("TYPE k") {
        "hash" => {
            let fields: BTreeMap<String, Vec<u8>> = redis.query("HGETALL k");
            fields.iter().map(|(field, value)| format!("HSET k {field} {}", text(value))).collect()
        }
        "zset" => {
            let members: Vec<(String, i64)> = redis.query("ZRANGE k 0 -1 WITHSCORES");
            members.iter().map(|(member, score)| format!("ZADD k {score} {member}")).collect()
        }
        _ => {
            let value: Vec<u8> = redis.query("GET k");
            assert_eq!(value[3], FORMAT);
            value.chunks(32).map(|bytes| format!("APPEND k {}", text(bytes))).collect()
        }
    };
    lines.push(format!("PEXPIRE k {}", redis.int("PTTL k")));
    lines
}

#[test]
#[ignore = "writes to the source tree: run it once for each new format"]
fn write_missing_fixtures() {
    let server = Server::start();
    let mut redis = server.connect();
    for sample in SAMPLES {
        let path = root().join(format!("tests/fixtures/{FORMAT}-{}.txt", sample.name));
        if !path.exists() {
            redis.run("FLUSHALL");
            let receipts = sample.build(&mut redis);
            let mut lines = dump(&mut redis);
            for call in sample.calls(&receipts) {
                lines.push(format!("{call} => {}", flatten(&redis.query(&call)).join(" ")));
            }
            std::fs::write(path, lines.join("\n") + "\n").unwrap();
        }
    }
}
