//! Token budgets: what an ID, and settling, cost beside the same charge with neither.

use rand::prelude::*;
use sliding_window_harness::Connection;

use crate::meter::{self, MAIN_SERVER, measure, median};
use crate::table;
use crate::traffic::{Call, Shape};

const ROUNDS: usize = 9;
const CALLS_PER_ROUND: usize = 10_000;

fn cost(call: &Call) -> u128 {
    200 + call.random % 1800
}

pub fn run() {
    let server = meter::start(MAIN_SERVER, "");
    let mut redis = server.connect();
    let columns = [
        "Entries in a key",
        "no ID, µs",
        "ID ÷ no ID",
        "settle a recent one ÷ no ID",
        "settle any ÷ no ID",
        "bytes an entry, no ID",
        "with ID",
        "all settled",
    ];
    table::heading("Charges with costs and 36-byte IDs, at steady state", columns);
    for (entries, keys) in [(10, 2000), (100, 200), (10_000, 2), (40_000, 1), (1_000_000, 1)] {
        let row =
            budget(&mut redis, Shape { window_seconds: 3600, limit: entries, keys, load: 1.0 });
        table::row(&table::grouped(entries), row.map(|figure| format!("{figure:.2}")));
    }

    table::heading("Denials: µs of server CPU per call", ["Key", "full", "banned"]);
    for limit in [10, 10_000] {
        redis.run("FLUSHALL SYNC");
        let calls = |name: &'static str, count| {
            (0..count).map(move |call| format!("SW.ACQUIRE {name}:{} {limit}/h", call % 20))
        };
        measure(
            &mut redis,
            calls("a", 20 * limit)
                .chain(calls("b", 20 * limit))
                .chain((0..20).map(|key| format!("SW.BAN b:{key} 1h"))),
        );
        let rounds = Vec::from_iter(
            (0..ROUNDS)
                .map(|_| ["a", "b"].map(|name| measure(&mut redis, calls(name, 50_000)).cpu)),
        );
        let cell =
            |column: usize| format!("{:.2}", median(rounds.iter().map(|round| round[column])));
        table::row(&format!("limit {}", table::grouped(limit)), [cell(0), cell(1)]);
    }
}

fn budget(redis: &mut Connection, shape: Shape) -> [f64; 7] {
    redis.run("FLUSHALL SYNC");
    let (entries, mut random) = (shape.calls_per_window(), StdRng::seed_from_u64(0));
    let charge = |prefix: &str, call: &Call| {
        format!(
            "SW.ACQUIRE {prefix}:{} {}/h COST {} AT {}",
            call.key,
            shape.limit * 4000,
            cost(call),
            call.time
        )
    };
    let anonymous = |call: &Call| charge("a", call);
    let named = |call: &Call| format!("{} ID {}", charge("n", call), call.uuid());
    let settle = |call: &Call, now: u64, random: &mut StdRng| {
        format!(
            "SW.SETTLE n:{} {} {} AT {now}",
            call.key,
            call.uuid(),
            random.random_range(200..2000)
        )
    };
    let calls = Vec::from_iter(shape.calls().take(2 * entries + ROUNDS * CALLS_PER_ROUND));
    measure(redis, calls[..2 * entries].iter().map(anonymous));
    measure(redis, calls[..2 * entries].iter().map(named));
    let bytes = |redis: &mut Connection, prefix: &str| {
        let usage = redis.pipeline::<Option<f64>>(
            (0..shape.keys).map(|key| format!("MEMORY USAGE {prefix}:{key}")),
        );
        usage.iter().flatten().sum::<f64>() / entries as f64
    };
    let sizes = [bytes(redis, "a"), bytes(redis, "n")];

    let round = |round: usize| {
        let end = 2 * entries + (round + 1) * CALLS_PER_ROUND;
        let new = &calls[end - CALLS_PER_ROUND..end];
        let (plain, with_id) = (
            measure(redis, new.iter().map(anonymous)).cpu,
            measure(redis, new.iter().map(named)).cpu,
        );
        // Recent is the newest tenth of the window, and at most the last thousand charges of a key.
        let spans = [(entries / 10).min(1000 * shape.keys as usize), entries * 9 / 10];
        let settled = spans.map(|span| {
            let chosen = Vec::from_iter(calls[end - span..end].sample(&mut random, 2000));
            measure(
                redis,
                chosen.into_iter().map(|call| settle(call, calls[end - 1].time, &mut random)),
            )
            .cpu / plain
        });
        [plain, with_id / plain, settled[0], settled[1]]
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    let now = calls[calls.len() - 1].time;
    measure(
        redis,
        calls[calls.len() - entries..].iter().map(|call| settle(call, now, &mut random)),
    );
    let cpu = |column: usize| median(rounds.iter().map(|round| round[column]));
    [cpu(0), cpu(1), cpu(2), cpu(3), sizes[0], sizes[1], bytes(redis, "n")]
}
