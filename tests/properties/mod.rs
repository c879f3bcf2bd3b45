//! Seeded random calls, with every reply checked against the model, and a replica without the
//! module checked against the primary.
//!
//! `SW_SEEDS=100..200` runs other seeds in every seeded test, and `SW_CHECKED=1` runs them on the
//! build that has run-time checks.

mod amendments;
mod charges;
mod known;
pub mod lives;
mod reads;
mod run;
mod traffic;
mod words;

use std::ops::Range;

use run::{Run, Tally};
use traffic::Shape;

use crate::model::{DAY, MAX_UNITS};
use crate::support::*;

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;

const SMALL: Shape = Shape {
    steps: 400,
    windows: &[1, 7, 100, 1000, MINUTE],
    limits: &[0, 1, 3, 3, 10, 10],
    costs: &[0, 1, 1, 1, 1, 2, 3, 11],
    calls_per_window: 30,
    grain: 1,
    upheaval: 0.05,
    bookings: 0.3,
    bans: 0.2,
    patience: 3,
};

const AGEING: Shape =
    Shape { windows: &[20 * MINUTE, HOUR, 90 * MINUTE, 6 * HOUR], grain: 5 * MINUTE, ..SMALL };

#[test]
fn small_limits_with_changing_rules_and_clocks() {
    check(SMALL, 0..12);
}

#[test]
fn keys_that_age_and_expire() {
    check(AGEING, 100..112);
}

#[test]
fn cost_one_only() {
    check(Shape { costs: &[1], limits: &[2, 5, 30], upheaval: 0.01, ..AGEING }, 200..206);
}

#[test]
fn long_queues_of_bookings() {
    let queues = Shape { calls_per_window: 200, bookings: 0.9, bans: 0.01, patience: 60, ..AGEING };
    check(
        Shape { steps: 800, limits: &[1, 2, 3], costs: &[1, 1, 2], upheaval: 0.01, ..queues },
        230..234,
    );
}

#[test]
fn months_and_years() {
    check(Shape { windows: &[28 * DAY, 31 * DAY, 92 * DAY], grain: DAY / 2, ..SMALL }, 400..408);
}

#[test]
fn the_largest_windows_limits_and_costs() {
    let largest = Shape {
        windows: &[366 * DAY, 30 * DAY],
        limits: &[MAX_UNITS, MAX_UNITS - 1, 1 << 40],
        costs: &[1, 1 << 33, MAX_UNITS / 7, MAX_UNITS / 2, MAX_UNITS],
        ..SMALL
    };
    check(largest, 500..506);
}

#[test]
fn keys_with_hundreds_of_entries() {
    let large = Shape {
        steps: 9000,
        windows: &[HOUR],
        calls_per_window: 3000,
        upheaval: 0.0005,
        bans: 0.001,
        ..SMALL
    };
    check(Shape { limits: &[300], costs: &[1], ..large }, 600..601);
    check(Shape { limits: &[200_000], costs: &[1, 2, 300, 2000], ..large }, 601..602);
}

#[test]
fn keys_that_grow_and_shrink_by_dozens_of_entries() {
    let dozens = Shape { steps: 2000, calls_per_window: 300, grain: 1, upheaval: 0.01, ..AGEING };
    check(Shape { limits: &[60, 100_000], costs: &[1, 1, 2, 200], bans: 0.03, ..dozens }, 800..803);
}

#[test]
fn many_calls_in_each_millisecond() {
    let dense =
        Shape { steps: 2000, calls_per_window: 1000, upheaval: 0.002, bans: 0.005, ..SMALL };
    check(Shape { windows: &[5], limits: &[150], ..dense }, 700..702);
}

/// A test's own seeds, unless `SW_SEEDS` gives others.
pub fn seeds(own: Range<u64>) -> impl Iterator<Item = u64> {
    let given = std::env::var("SW_SEEDS").ok().map(|range| {
        let (start, end) = range.split_once("..").expect("SW_SEEDS is a range");
        start.parse().unwrap()..end.parse().unwrap()
    });
    given.unwrap_or(own).inspect(|seed| println!("seed {seed}"))
}

pub fn server() -> Server {
    if std::env::var_os("SW_CHECKED").is_some() { Server::checked() } else { Server::start() }
}

fn check(shape: Shape, own_seeds: Range<u64>) {
    let server = server();
    let (replica, mut tally) = (server.replica(""), Tally::new());
    if version(&mut server.connect()) >= (8, 8) {
        // The server then checks `INFO keysizes` against its data after every command.
        server.connect().run("DEBUG KEYSIZES-HIST-ASSERT 1");
    }
    for seed in seeds(own_seeds) {
        let mut run = Run::new(server.connect(), shape, seed, &mut tally);
        for step in 1..=shape.steps {
            run.step();
            if step % (shape.steps / 4) == 0 {
                server.sync(&replica);
                assert_eq!(dataset(&mut replica.connect()), dataset(&mut run.redis));
            }
        }
        run.assert_most_calls_were_made();
        for (name, expected) in run.tally.iter() {
            assert_eq!(counts(&mut run.redis, name), *expected, "the calls named {name}");
        }
    }
}

/// The admitted, denied and shadowed calls that `INFO` gives for a `NAME`.
fn counts(redis: &mut Connection, name: &str) -> [i64; 3] {
    match redis.info("sw", &format!("sw_limit_{name}")) {
        Some(_) => named_counts(redis, name),
        None => [0; 3],
    }
}
