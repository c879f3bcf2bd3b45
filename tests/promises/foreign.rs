//! A key that is not a limiter's is byte for byte what it was, whatever call names it.

use rand::prelude::*;
use redis::Value;

use crate::properties::{seeds, server};
use crate::support::*;
use crate::transcript::{DAY, HOUR, error_text, transaction};

/// Somebody's data. Its members and fields are `m0`, `m1` and so on.
struct Data {
    /// A read cannot tell it from a limiter's, so it need not be refused.
    is_readable: bool,
    /// A script's live key is a limiter's, in any unit, to the commands that take no `SCORES`.
    is_refundable: bool,
}

fn write_data(redis: &mut Connection, random: &mut StdRng, now: i64) -> Data {
    let (count, mut expires) = (*[2, 3, 49, 300].choose(random).unwrap(), random.random::<bool>());
    let kind = random.random_range(0..12);
    let mut write = redis::Cmd::new();
    write.arg(["SET", "SET", "RPUSH", "SADD", "HSET"].get(kind).unwrap_or(&"ZADD")).arg("k");
    let scale = *[1e-3, 1e3, 1e6].choose(random).unwrap();
    for member in 0..if kind < 2 { 1 } else { count } {
        let name = format!("m{member}");
        match kind {
            0 => write.arg(random.random::<u32>()),
            1 => write.arg(Vec::from_iter((0..count).map(|_| random.random::<u8>()))),
            2 | 3 => write.arg(name),
            // The counts of a script's buckets.
            4 => write.arg(now - member * 60_000).arg(random.random_range(1..9)),
            // A leaderboard, an index with equal scores, and one of places.
            5 => write.arg(random.random_range(-500.0..1e6)).arg(name),
            6 => write.arg(0).arg(name),
            7 => write
                .arg(random.random_range(3_400_000_000_000_000_i64..3_700_000_000_000_000))
                .arg(name),
            // A script's live key in another unit.
            8 => write.arg((now - random.random_range(0..HOUR)) as f64 * scale).arg(name),
            // Jobs of the last days, jobs to come, and both with a few odd scores.
            9 => write.arg(now - member * DAY / 8 - random.random_range(0..1000)).arg(name),
            10 => write.arg(now + (member - 1) * HOUR + DAY / 2).arg(name),
            _ => write.arg([0, now - member][member as usize % 2]).arg(name),
        };
    }
    write.exec(&mut **redis).unwrap();
    expires &= kind < 9;
    if expires {
        redis.run("EXPIRE k 100000");
    }
    Data { is_readable: kind >= 9, is_refundable: expires && kind == 8 }
}

/// A call that names the key, and whether it must be refused.
fn mistake(random: &mut StdRng, data: &Data, at: &str) -> (String, bool) {
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let rule = pick(&["1m 10", "1h 1000", "1s 0", "10/s,100/m", "5/h"]);
    let counter = pick(&["1m 10", "1h 10 WEIGHTED", "5/month FIXED", "1m 10 BUCKETS 6 PACKED"]);
    let options =
        pick(&["", "COST 3", "ID m1", "ID m0 RENEW", "BAN 1m", "SHADOW", "FORCE", "PACKED"]);
    let receipt = if data.is_refundable { "nobody" } else { pick(&["m0", "m1", "59999:1", "0"]) };
    let (units, duration) = (pick(&["0", "1", "5"]), pick(&["0", "1m"]));
    match random.random_range(0..14) {
        0 | 1 => (format!("SW.ACQUIRE k {rule} {options} {at}"), true),
        2 => (format!("SW.ACQUIRE k {rule} RESERVE 1h {at}"), true),
        3 => (format!("SWC.INCR k {counter} {at}"), true),
        4 => (format!("SW.MACQUIRE other 1m 10 AND k {rule} {options} {at}"), true),
        5 => (format!("SW.BAN k {duration} {at}"), true),
        6 => (format!("SW.REFUND k {receipt} {units} {at}"), !data.is_refundable),
        7 => (format!("SW.SETTLE k {receipt} {units} {at}"), !data.is_refundable),
        8 => (format!("SWC.TTL k {counter} {at}"), true),
        9 => (format!("SW.OVERRIDE k 1h {rule} {at}"), true),
        10 => (format!("SW.ACQUIRE k {rule} ID m0 COST {units} SETTLE {at}"), true),
        11 if !data.is_refundable => (format!("SW.RESET k {at}"), true),
        12 => (format!("SW.INFO k {at}"), false),
        _ => (format!("SW.INFO k {rule} {at}"), !data.is_readable),
    }
}

#[test]
fn a_key_that_is_not_a_limiters_is_refused_and_never_changed() {
    let server = server();
    let mut redis = server.connect();
    for seed in seeds(0..200) {
        redis.run("FLUSHALL");
        let mut random = StdRng::seed_from_u64(seed);
        let (now, at) = match random.random() {
            true => (T0, format!("AT {T0}")),
            false => (redis.query::<[i64; 2]>("TIME")[0] * 1000, String::new()),
        };
        let data = write_data(&mut redis, &mut random, now);
        let state = |redis: &mut Connection| {
            (redis.query::<Value>("DUMP k"), dataset(redis), writes(redis))
        };
        let before = state(&mut redis);
        let (lines, refusals): (Vec<_>, Vec<_>) =
            (0..30).map(|_| mistake(&mut random, &data, &at)).unzip();
        for ((line, is_refused), reply) in
            lines.iter().zip(refusals).zip(transaction(&mut redis, &lines))
        {
            let is_wrong_type =
                error_text(&reply).is_some_and(|text| text.starts_with("WRONGTYPE"));
            assert!(is_wrong_type || !is_refused, "{line}: {reply:?}");
        }
        assert_eq!(state(&mut redis), before, "{lines:#?}");
    }
}
