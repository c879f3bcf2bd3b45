//! `FOR`: names that do not pile up.

use crate::support::*;
use crate::transcript::*;

#[test]
fn the_name_goes_and_the_units_stay() {
    play_each(
        RECORDING,
        "CHARGE k 1h 9 COST 2 ID a FOR 10s AT 1000 RETURN allowed,receipt => 1 a
        CHARGE k 1h 9 COST 2 ID a FOR 10s AT 10999 RETURN repeat,used == 1 2
        SW.SETTLE k a 2 AT 10999 == 2
        INFO k 1h 9 COST 2 ID a AT 11000 RETURN repeat,used == 0 2
        SW.SETTLE k a 0 AT 11000 == nil
        SW.REFUND k a 1 AT 11000 == 0
        CHARGE k 1h 9 COST 3 ID a AT 11000 RETURN repeat,used => 0 5
        SW.SETTLE k a 0 AT 600000 => 3
        INFO k 1h 9 AT 600000 RETURN used == 2",
    );
}

#[test]
fn a_duration_of_zero_keeps_no_name() {
    play_each(
        RECORDING,
        "CHARGE k 1h 9 ID a FOR 0 AT 0 RETURN repeat,used => 0 1
        CHARGE k 1h 9 ID a FOR 0 AT 0 RETURN repeat,used => 0 2",
    );
}

#[test]
fn each_name_has_its_own_time() {
    play_each(
        RECORDING,
        "CHARGE k 1h 9 ID always AT 0
        CHARGE k 1h 9 ID long FOR 10m AT 0
        CHARGE k 1h 9 ID short FOR 1s AT 1
        CHARGE k 1h 9 ID short FOR 1s AT 2000 RETURN repeat => 0
        CHARGE k 1h 9 ID long AT 599999 RETURN repeat == 1
        CHARGE k 1h 9 ID long AT 600000 RETURN repeat => 0
        CHARGE k 1h 9 ID always AT 3000000 RETURN repeat,used == 1 5",
    );
}

#[test]
fn it_only_ever_shortens() {
    play_each(
        RECORDING,
        "CHARGE k 1h 9 ID a FOR 30d AT 0
        PTTL k => 3500000..7260000
        CHARGE k 1h 9 ID a FOR 30d AT 7200000 RETURN repeat,used => 0 1",
    );
}

#[test]
fn a_plain_repeat_does_not_set_it_afresh() {
    play_each(
        RECORDING,
        "CHARGE k 1h 9 ID a FOR 10s AT 0
        CHARGE k 1h 9 ID a FOR 1s AT 1000 RETURN repeat == 1
        CHARGE k 1h 9 ID a FOR 1h AT 9000 RETURN repeat == 1
        CHARGE k 1h 9 ID a AT 9999 RETURN repeat == 1
        CHARGE k 1h 9 ID a AT 10000 RETURN repeat => 0",
    );
}

#[test]
fn renew_and_settle_set_it_afresh_or_take_it_away() {
    for again in ["COST 2 RENEW", "COST 1 SETTLE", "COST 2 SETTLE", "COST 3 SETTLE"] {
        for (option, end) in [("FOR 10s", 19_000), ("FOR 500ms", 9500), ("", 2 * HOUR)] {
            let transcript = format!(
                "CHARGE k 1h 9 COST 2 ID a FOR 10s AT 0
                CHARGE k 1h 9 ID a {again} {option} AT 9000 RETURN allowed,used => 1 1..3
                INFO k 1h 9 ID a AT {} RETURN repeat == 1
                INFO k 1h 9 ID a AT {end} RETURN repeat == 0",
                (end - 1).min(HOUR / 2)
            );
            play_each(RECORDING, &transcript);
        }
    }
}

#[test]
fn settling_by_receipt_leaves_it() {
    play_each(
        RECORDING,
        "CHARGE k 1h 9 COST 2 ID a FOR 10s AT 0
        SW.SETTLE k a 5 AT 9000 => 2
        SW.REFUND k a 1 AT 9999 => 1
        SW.SETTLE k a 0 AT 10000 == nil",
    );
}

#[test]
fn once_the_name_has_gone_the_estimate_stands_beside_the_settlement() {
    play_each(
        RECORDING,
        "CHARGE k 1h 99 COST 20 ID a FOR 10s AT 0
        CHARGE k 1h 99 COST 30 ID a FOR 10s SETTLE AT 10000 RETURN used => 50",
    );
}

#[test]
fn it_runs_from_the_booked_turn() {
    play_each(
        &RESERVING[1..],
        "CHARGE k 1h 2 COST 2 AT 59999
        CHARGE k 1h 2 ID a FOR 10s RESERVE 1d AT 59999 RETURN wait_ms => 3600000
        CHARGE k 1h 2 ID a FOR 10s RESERVE 1d AT 3599999 RETURN repeat,wait_ms == 1 60000
        INFO k 1h 2 ID a AT 3669998 RETURN repeat == 1
        INFO k 1h 2 ID a AT 3669999 RETURN repeat == 0
        SW.BAN k 10m AT 3599999
        CHARGE k 1h 2 ID a FOR 10s RESERVE 1d AT 3659999 RETURN repeat,wait_ms => 1 540000
        CHARGE k 1h 2 ID a FOR 10s AT 4199999 RETURN allowed,repeat,used == 1 1 1",
    );
}

#[test]
fn a_sorted_set_cannot_forget_a_name() {
    play_alone(
        "SW.ACQUIRE k 1h 9 ID a FOR 10s AT 0
        TYPE k => zset
        SW.ACQUIRE k 1h 9 ID a FOR 10s AT 3599999 RETURN repeat == 1",
    );
}

#[test]
fn a_bad_duration_is_quoted() {
    play_alone(
        "SW.ACQUIRE k 5/h ID a FOR ever !! ERR FOR ... 'ever'
        SW.ACQUIRE k 5/h ID a FOR -1 !! ERR FOR ... '-1'
        SW.ACQUIRE k 5/h ID a FOR 367d !! ERR FOR ... '367d'
        SW.ACQUIRE k 5/h ID a FOR 1M !! ERR ... minute or month
        SWC.INCR k 5/month FIXED ID a FOR 1month !! ERR FOR ... '1month'
        SW.ACQUIRE k 5/h ID a FOR !! ERR ... FOR needs a value
        SW.ACQUIRE k 5/h ID a FOR 1s FOR 1s !! ERR ... FOR is given twice
        SW.TTL k 5/h FOR 1s !! ERR ... 'FOR'",
    );
}

/// Charges `calls`, ten a second, each with a new ID.
fn charge_with_new_ids(redis: &mut Connection, limit: &str, calls: std::ops::Range<i64>) {
    let charge = |call| format!("SW.ACQUIRE {limit} ID id{call} AT {}", T0 + 100 * call);
    assert!(!redis.pipeline::<bool>(calls.map(charge)).contains(&false));
}

#[test]
fn a_counter_stays_at_the_size_of_its_live_names() {
    let server = Server::start();
    let mut redis = server.connect();
    for rule in ["100000000/month FIXED", "100000000/30d BUCKETS 60", "100000000/30d WEIGHTED"] {
        redis.run("DEL k");
        // A name that stays must not hold the others.
        redis.run(&format!("SW.ACQUIRE k {rule} ID always AT {T0}"));
        for first in (0..20_000).step_by(1000) {
            charge_with_new_ids(&mut redis, &format!("k {rule} FOR 10s"), first..first + 1000);
            // A hundred names are live.
            play(&mut redis, "STRLEN k => 1..10000");
        }
        let last = T0 + 100 * 19_999;
        let repeats = (19_900..20_000).map(|call| format!("id{call}")).chain(["always".into()]);
        for id in repeats {
            play(
                &mut redis,
                &format!("SW.INFO k {rule} ID {id} AT {last} RETURN repeat,used => 1 20001"),
            );
        }
    }
}

/// `burst` IDs in one window, and then a hundredth as many in each of many more.
fn assert_memory_falls_after(burst: i64, windows: i64) {
    let server = Server::start();
    let mut redis = server.connect();
    for options in ["", "BUCKETS 60", "FIXED", "FOR 1m"] {
        redis.run("FLUSHALL");
        let mut fill = |key: &str, window: i64, count: i64| {
            let at = |call| T0 + window * HOUR + call * HOUR / count;
            let charge = |call| {
                format!("SW.ACQUIRE {key} 9999999/h {options} ID {window}:{call} AT {}", at(call))
            };
            assert!(!redis.pipeline::<bool>((0..count).map(charge)).contains(&false));
            redis.int(&format!("MEMORY USAGE {key}"))
        };
        let fresh = (0..4).map(|window| fill("fresh", window, burst / 100)).max().unwrap();
        fill("k", 0, burst);
        let after = (1..=windows).map(|window| fill("k", window, burst / 100)).last().unwrap();
        assert!(after <= 3 * fresh, "{options}: {after} bytes, and a fresh key has {fresh}");
    }
}

#[test]
fn memory_falls_after_a_burst_of_names() {
    assert_memory_falls_after(20_000, 20);
}

#[test]
#[ignore = "slow: twelve million calls"]
fn memory_falls_after_a_burst_of_a_million_names() {
    assert_memory_falls_after(1_000_000, 200);
}
