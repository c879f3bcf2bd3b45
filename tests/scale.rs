//! Large keys stay exact, small and cheap to replicate. `make bench` times them.

use crate::support::*;
use crate::transcript::*;

const ENTRIES: i64 = 70_000;

/// One entry a millisecond from time 0, costing `1 + time % spread`.
fn fill(redis: &mut Connection, kind: Kind, entries: i64, spread: i64) {
    let charge =
        |time| kind.charge(&format!("k 1h 1000000000 COST {} AT {time}", 1 + time % spread));
    assert!(redis.pipeline::<bool>((0..entries).map(charge)).iter().all(|&admitted| admitted));
}

#[test]
fn answers_stay_exact_while_a_backlog_drains() {
    for spread in [1, 5] {
        for_each([LOG, LOG.packed()], |redis, kind| {
            fill(redis, kind, ENTRIES, spread);
            let full = redis.int("MEMORY USAGE k SAMPLES 0");
            let now = 3_600_000 + ENTRIES / 2 - 1;
            let live: i64 = (ENTRIES / 2..ENTRIES).map(|time| 1 + time % spread).sum();
            for charged in 0..40 {
                assert_eq!(
                    redis.int(&kind.available(&format!("k 1h {} AT {now}", 2 * live))),
                    live - charged
                );
                assert_eq!(
                    redis.int(&kind.ttl(&format!(
                        "k 1h {} COST {} AT {now}",
                        live + charged,
                        live / 2
                    ))),
                    ENTRIES / 4
                );
                assert_eq!(redis.int(&kind.charge(&format!("k 1h {} AT {now}", 2 * live))), 1);
            }
            assert!(redis.int("MEMORY USAGE k SAMPLES 0") < full * 3 / 4);
            assert_eq!(info(redis, &kind.charge("k 1h 5 AT 9000000")), [1, 4, 0, 3_600_000]);
            assert!(redis.int("MEMORY USAGE k") < 200);
        });
    }
}

#[test]
fn a_large_log_is_counted_by_rank_and_dropped_in_batches() {
    for_each([LOG], |redis, kind| {
        fill(redis, kind, ENTRIES, 1);
        redis.run("CONFIG RESETSTAT");
        assert_eq!(redis.int("SW.AVAILABLE k 1h 70000 AT 3634999"), 35_000);
        assert!(
            redis
                .info("commandstats", "cmdstat_zcount")
                .is_some_and(|stats| stats.starts_with("calls=1,"))
        );
        redis.run("SW.ACQUIRE k 1h 70000 ID late AT 3634999");
        assert_eq!(redis.int("ZCARD k"), ENTRIES - 1024 + 1);
    });
}

#[test]
fn a_large_log_with_costs_is_packed_and_denies_without_a_write_or_a_command() {
    for_each([LOG, LOG.packed()], |redis, kind| {
        fill(redis, kind, 100_000, 2);
        assert!(redis.text("TYPE k") == "string" && redis.int("STRLEN k") < 400_000);
        let before = state(redis);
        redis.run("CONFIG RESETSTAT");
        assert_eq!(info(redis, "SW.ACQUIRE k 1h 75000 AT 100000"), [0, 0, 3_550_000, 3_599_999]);
        assert_eq!(redis.info_number("stats", "total_commands_processed"), 2.0);
        assert_eq!(state(redis), before);
    });
}

#[test]
fn a_call_on_64_half_expired_counters_of_3600_buckets_writes_little() {
    let server = Server::start();
    let mut redis = server.connect();
    let limits = Vec::from_iter((0..64).map(|key| format!("k{key} 1h 3600 BUCKETS 3600")));
    let call = |second: i64| format!("SW.MACQUIRE {} AT {second}000", limits.join(" AND "));
    assert!(!redis.pipeline::<bool>((0..3600).map(call)).contains(&false));
    assert!((0..64).all(|key| redis.text(&format!("TYPE k{key}")) == "string"));
    let _replica = server.replica("");
    let before = replicated(&mut redis);
    assert_eq!(redis.query::<Vec<[i64; 1]>>(&(call(5400) + " RETURN used")), [[1801]; 64]);
    // In a hash, the names of the buckets that left would come to more than 20,000 bytes a key.
    let per_key = (replicated(&mut redis) - before) / 64;
    assert!(per_key < 8000, "{per_key} bytes");
}

#[test]
fn an_id_deep_in_a_backlog_can_be_used_again() {
    for cost in [1, 7] {
        for_each([LOG], |redis, kind| {
            fill(redis, kind, 3000, 1);
            redis.run(&format!("SW.ACQUIRE k 1h 9999 COST {cost} ID job AT 3000"));
            redis.run("SW.ACQUIRE k 1h 9999 AT 9000");
            assert_eq!(
                info(redis, &format!("SW.ACQUIRE k 1h 20 COST {} ID job AT 3605000", cost * 2))[1],
                19 - cost * 2
            );
            assert_eq!([(); 2].map(|()| redis.int("SW.REFUND k job 99 AT 3605000")), [cost * 2, 0]);
        });
    }
}

#[test]
fn a_key_with_one_charge_is_small() {
    let server = Server::start();
    play(
        &mut server.connect(),
        "SW.ACQUIRE plain 100/h
        STRLEN plain => 60
        SW.ACQUIRE long 1000000000/366d
        STRLEN long => 76
        SW.ACQUIRE named 100/h COST 2 ID job
        STRLEN named => 122",
    );
}

#[test]
fn a_packed_key_follows_its_live_entries() {
    for_each([LOG.packed()], |redis, kind| {
        fill(redis, kind, ENTRIES, 1);
        assert!(redis.int("MEMORY USAGE k") < 3 * ENTRIES);
        // A trickle keeps the key from ever being wholly expired.
        for time in [3_000_000, 3_700_000] {
            redis.run(&kind.charge(&format!("k 1h 1000000000 AT {time}")));
        }
        assert!(redis.int("MEMORY USAGE k") < 250);
    });
}

#[test]
fn replication_traffic_does_not_grow_with_the_key() {
    let server = Server::start();
    let _replica = server.replica("");
    let mut redis = server.connect();
    for kind in [LOG, LOG.packed(), BUCKETS] {
        for (entries, lag) in [(100, 0), (30_000, 0), (30_000, 40_000)] {
            redis.run("FLUSHALL");
            // Every tenth caller's clock is `lag` behind.
            let charge = |call: i64| {
                let time = T0 + call * 60_000 / entries - if call % 10 == 0 { lag } else { 0 };
                kind.charge(&format!("k 60 999999 AT {time}"))
            };
            redis.pipeline::<bool>((0..entries).map(charge));
            let before = redis.info_number("replication", "master_repl_offset");
            redis.pipeline::<bool>((entries..3 * entries).map(charge));
            let per_charge = (redis.info_number("replication", "master_repl_offset") - before)
                / (2 * entries) as f64;
            assert!(
                per_charge < 400.0,
                "{kind:?}, {entries} entries, lag {lag}: {per_charge} bytes"
            );
        }
    }
}

/// A leaf of the index sheds its dead names only when it is full. So a key with IDs goes on filling
/// for some windows after its log has, at a pace that depends on its random fingerprints.
#[test]
fn a_key_at_steady_state_neither_grows_nor_is_replicated_whole() {
    let server = Server::start();
    let (replica, mut redis) = (server.replica(""), server.connect());
    let named = "SW.ACQUIRE k 9999999/m COST 7 ID job-CALL";
    for (entries, calls) in [
        (40_000, &["SW.ACQUIRE k 999999/s,99999999/m COST 300"][..]),
        (15_000, &[named]),
        (15_000, &[named, "SW.SETTLE k job-CALL 300"]),
    ] {
        redis.run("FLUSHALL");
        let spell = |call: i64| {
            let at = format!(" AT {}", call * MINUTE / entries);
            calls.iter().map(move |line| line.replace("CALL", &call.to_string()) + &at)
        };
        redis.pipeline::<i64>((0..2 * entries).flat_map(spell));
        let (early, mut offset) = (redis.int("STRLEN k"), replicated(&mut redis));
        let [settled, late] = [2..5, 5..7].map(|windows| {
            for first in (windows.start * entries..windows.end * entries).step_by(50) {
                assert!(!redis.pipeline::<i64>((first..first + 50).flat_map(spell)).contains(&0));
                let written = replicated(&mut redis) - offset;
                offset += written;
                assert!(written < early / 2, "{calls:?}: {written} bytes for a key of {early}");
            }
            redis.int("STRLEN k")
        });
        // A value grows in steps of a sixteenth, and one page more can always take it over a step.
        let is_steady = late <= settled + settled / 15 && late <= early + early / 4;
        assert!(is_steady, "{calls:?}: {early}, {settled} and {late} bytes");
        server.sync(&replica);
        assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
    }
}

#[test]
fn all_3600_buckets_count() {
    let fine = Kind { algorithm: Algorithm::Buckets(3600), packed: false };
    for_each([fine, fine.packed()], |redis, kind| {
        redis.pipeline::<bool>(
            (0..3600).map(|second| kind.charge(&format!("k 1h 3600 AT {}", second * 1000))),
        );
        assert_eq!(redis.int(&kind.ttl("k 1h 3600 COST 1800 AT 3600000")), 1_799_999);
        assert_eq!(info(redis, &kind.charge("k 1h 3600 AT 5400000"))[..2], [1, 1799]);
        assert_eq!(redis.text("TYPE k"), "string");
    });
}

#[test]
fn a_counter_keeps_a_queue_of_thousands() {
    let server = Server::start();
    let replica = server.replica("");
    let mut redis = server.connect();
    let turns: Vec<Info> =
        redis.pipeline((0..8000).map(|_| "SWC.INCR k 1m 1 RESERVE 366d AT 999".into()));
    assert!(turns.iter().zip(0..).skip(1).all(|(info, turn)| info.2 == turn * 60_000));
    assert_eq!(redis.text("TYPE k"), "string");
    assert!(redis.int("TTL k") > 7999 * 60);
    assert_eq!(redis.int(&format!("SW.REFUND k {} 1", turns[5].4.as_ref().unwrap())), 1);
    server.sync(&replica);
    assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
}
