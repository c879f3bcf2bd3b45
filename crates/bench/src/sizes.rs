//! Memory for a million keys, and bytes sent to a replica.

use redis::Value;
use sliding_window_harness::Connection;

use crate::meter::{self, MAIN_SERVER, measure};
use crate::race::{self, Contender};
use crate::table;
use crate::traffic::Shape;

/// Words a charge, given its key and its number.
type Wording = fn(&str, u64) -> String;

const LIMITERS: [(&str, Wording); 4] = [
    ("packed log", |key, _| format!("SW.ACQUIRE {key} 100/h")),
    ("packed log with IDs", |key, number| {
        format!("SW.ACQUIRE {key} 100/h ID {}", uuid::Uuid::from_u128(number.into()))
    }),
    ("sorted set", |key, _| format!("SW.ACQUIRE {key} 1h 100")),
    ("hash", |key, _| format!("SWC.INCR {key} 1h 100")),
];

pub fn run() {
    let server = meter::start(MAIN_SERVER, "");
    let redis = &mut server.connect();
    table::heading(
        "Bytes per key, which is MB per million keys",
        ["Store", "1 charge", "10 charges", "100 charges"],
    );
    for (name, line) in LIMITERS {
        table::row(
            name,
            [1, 10, 100].map(|charges| table::grouped(bytes_per_key(redis, line, charges) as u64)),
        );
    }

    redis.run("FLUSHALL SYNC");
    let replica = meter::start(MAIN_SERVER, &format!("replicaof 127.0.0.1 {}", server.port));
    server.sync(&replica);
    let contenders = [
        Contender::SortedSetScript,
        Contender::Log,
        Contender::PackedLog,
        Contender::BucketScript,
        Contender::Buckets,
    ];
    table::heading(
        "Bytes replicated per admitted charge",
        ["Shape"].into_iter().chain(contenders.map(Contender::name)),
    );
    for shape in race::headline_shapes().into_iter().filter(|shape| shape.load < 1.0) {
        let cells =
            contenders.map(|contender| format!("{:.0}", replicated(redis, contender, shape)));
        table::row(&format!("limit {}", table::grouped(shape.limit)), cells);
    }
}

/// By the server's `used_memory`, so with its tables. A million charges are spread over half an hour.
fn bytes_per_key(redis: &mut Connection, line: Wording, charges: u64) -> f64 {
    redis.run("FLUSHALL SYNC");
    let (before, keys) = (redis.info_number("memory", "used_memory"), 1_000_000 / charges);
    let call = |number: u64| {
        format!(
            "{} AT {}",
            line(&format!("user:{}", number % keys), number),
            1_700_000_000_000 + number * 9 / 5
        )
    };
    measure(redis, (0..1_000_000).map(call));
    (redis.info_number("memory", "used_memory") - before) / keys as f64
}

fn replicated(redis: &mut Connection, contender: Contender, shape: Shape) -> f64 {
    redis.run("FLUSHALL SYNC");
    let wording = contender.prepare(redis, shape);
    let mut lines = shape.calls().map(|call| wording(&call));
    measure(redis, lines.by_ref().take(2 * shape.calls_per_window()));
    let before = redis.info_number("replication", "master_repl_offset");
    let admitted = measure(redis, lines.take(50_000))
        .replies
        .iter()
        .filter(|&reply| *reply == Value::Int(1))
        .count();
    (redis.info_number("replication", "master_repl_offset") - before) / admitted as f64
}
