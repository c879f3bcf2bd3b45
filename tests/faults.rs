//! Faults that other limiters have shipped, in every algorithm and store they could affect.
//! Those about saving, replicas and ACLs are with those topics.

use crate::support::*;

const LOGS: [Kind; 2] = [LOG, LOG.packed()];

fn charge_at(redis: &mut Connection, kind: Kind, rule: &str, times: &[i64]) -> Vec<i64> {
    times.iter().map(|time| redis.int(&kind.charge(&format!("k {rule} AT {time}")))).collect()
}

#[test]
fn a_limit_of_zero_denies_for_ever() {
    for_each(KINDS, |redis, kind| {
        assert_eq!(info(redis, &kind.charge("k 60 0")), [0, 0, -1, 0]);
        assert!(redis.error(&kind.charge("k 0 5")).contains("window"));
        assert_eq!(redis.int("DBSIZE"), 0);
    });
}

#[test]
fn large_numbers_do_not_overflow() {
    for_each(KINDS, |redis, kind| {
        assert_eq!(info(redis, &kind.charge("k 1d 1 COST 200000000")), [0, 1, -1, 0]);
    });
    for_each([WEIGHTED, WEIGHTED.packed()], |redis, kind| {
        let (rule, year) = ("k 366d 1000000000000000", 31_622_400_000_i64);
        assert_eq!(redis.int(&kind.charge(&format!("{rule} COST 1000000000000000 AT 0"))), 1);
        assert_eq!(redis.int(&kind.available(&format!("{rule} AT {}", year + 1))), 31_624);
        assert_eq!(
            redis.int(&kind.available(&format!("{rule} AT {}", year + year / 4))),
            250_000_000_000_000
        );
    });
}

#[test]
fn a_foreign_value_is_refused_and_untouched() {
    for_each(KINDS, |redis, kind| {
        redis.run("SET word hello");
        redis.run("SET number 12");
        redis.run(&format!("SET essay {}", "x".repeat(400)));
        command("SET empty").arg("").exec(&mut **redis).unwrap();
        redis.run("RPUSH list a");
        redis.run("SADD set a");
        redis.run("XADD stream 1-1 a b");
        redis.run("HSET profile name x 1700000000999 3");
        if version(redis) >= (8, 8) {
            redis.run("ARSET array 0 a");
        }
        let before = (dataset(redis), writes(redis));
        for key in before.0.keys() {
            let rule = format!("{key} 60 5");
            let both = format!("SW.MACQUIRE new 60 5 AND {rule} {}", kind.options());
            for line in [
                kind.charge(&rule),
                kind.available(&rule),
                kind.ttl(&rule),
                both,
                format!("SW.REFUND {key} 1 1"),
            ] {
                assert!(redis.error(&line).starts_with("WRONGTYPE"), "{line}");
            }
        }
        assert_eq!((dataset(redis), writes(redis)), before);
        assert_eq!(redis.text("OBJECT ENCODING number"), "int");
    });
}

#[test]
fn a_log_and_a_counter_refuse_each_others_native_store() {
    for_each([LOG], |redis, _| {
        redis.run("SW.ACQUIRE log 60 5");
        redis.run("SWC.INCR counter 60 5");
        assert!(redis.error("SWC.INCR log 60 5").starts_with("WRONGTYPE"));
        assert!(redis.error("SW.ACQUIRE counter 60 5").starts_with("WRONGTYPE"));
    });
}

#[test]
fn keys_and_ids_are_any_bytes() {
    let binary = b"\xff\x00\xfe\x6b";
    for_each(KINDS, |redis, kind| {
        let line = kind.charge("KEY 1h 1 AT 0");
        let mut call = redis::Cmd::new();
        for word in line.split_whitespace() {
            call.arg(if word == "KEY" { binary } else { word.as_bytes() });
        }
        assert_eq!([(); 2].map(|()| call.query::<i64>(&mut **redis).unwrap()), [1, 0]);
        assert_eq!(redis.query::<Vec<Vec<u8>>>("KEYS *"), [binary]);
    });
    for_each([LOG], |redis, _| {
        for cost in [1, 5] {
            let mut call = command(&format!("SW.ACQUIRE k 1h 5 COST {cost} WITHINFO ID"));
            for _ in 0..2 {
                let (_, remaining, _, _, receipt): (i64, i64, i64, i64, Vec<u8>) =
                    call.clone().arg(binary).query(&mut **redis).unwrap();
                assert_eq!((remaining, &receipt[..]), (5 - cost, &binary[..]));
            }
            call = command("SW.REFUND k");
            assert_eq!(call.arg(binary).arg(9).query(&mut **redis), Ok(cost));
        }
    });
}

#[test]
fn a_cost_over_the_limit_takes_nothing() {
    for_each(KINDS, |redis, kind| {
        assert_eq!(redis.int(&kind.charge("k 1m 10 COST 5 AT 0")), 1);
        assert_eq!(info(redis, &kind.charge("k 1m 10 COST 100 AT 0"))[..3], [0, 5, -1]);
    });
}

#[test]
fn a_large_cost_takes_constant_space() {
    for_each(KINDS, |redis, kind| {
        assert_eq!(info(redis, &kind.charge("k 1m 100000 COST 9000"))[..2], [1, 91_000]);
        assert!(redis.int("MEMORY USAGE k") < 300);
    });
}

#[test]
fn the_wait_is_for_the_oldest_entry() {
    for_each(LOGS, |redis, kind| {
        charge_at(redis, kind, "1m 2", &[0, 10_000]);
        assert_eq!(redis.int(&kind.ttl("k 1m 2 AT 20000")), 40_000);
    });
}

#[test]
fn a_lowered_limit_waits_for_enough_entries() {
    for_each(KINDS, |redis, kind| {
        charge_at(redis, kind, "10 3", &[0, 1000, 2000]);
        assert_eq!(redis.int(&kind.available("k 10 2 AT 2000")), 0);
        let expected = match kind.algorithm {
            Algorithm::Log => 9000,
            Algorithm::Buckets(_) => 9001,
            Algorithm::Weighted => 11_334,
        };
        assert_eq!(redis.int(&kind.ttl("k 10 2 AT 2000")), expected);
    });
}

#[test]
fn a_raised_limit_applies_at_once() {
    for_each(KINDS, |redis, kind| {
        assert_eq!(charge_at(redis, kind, "60 10", &[0; 11]).iter().sum::<i64>(), 10);
        assert_eq!(charge_at(redis, kind, "60 1000", &[0]), [1]);
    });
}

#[test]
fn the_weighted_remainder_counts_both_windows() {
    for_each([WEIGHTED, WEIGHTED.packed()], |redis, kind| {
        charge_at(redis, kind, "100 100 COST 50", &[0]);
        charge_at(redis, kind, "100 100 COST 10", &[100_000]);
        assert_eq!(redis.int(&kind.available("k 100 100 AT 110000")), 45);
    });
}

#[test]
fn denials_are_not_counted() {
    for_each(LOGS, |redis, kind| {
        let seconds = [0, 1000, 2000, 3000, 4000, 5000, 6000, 7000];
        assert_eq!(charge_at(redis, kind, "4 2", &seconds), [1, 1, 0, 0, 1, 1, 0, 0]);
    });
}

#[test]
fn calls_in_one_millisecond_all_count() {
    for_each(KINDS, |redis, kind| {
        assert_eq!(charge_at(redis, kind, "60 5", &[T0; 10]), [1, 1, 1, 1, 1, 0, 0, 0, 0, 0]);
    });
}

#[test]
fn a_window_under_a_second_has_an_expiry() {
    for_each(KINDS, |redis, kind| {
        let mut calls = redis::pipe();
        calls.atomic();
        for line in
            [kind.charge("k 0.25 1 AT 0"), kind.charge("k 0.25 1 AT 249"), "PEXPIRETIME k".into()]
        {
            calls.add_command(command(&line));
        }
        let (first, second, expiry): (i64, i64, i64) = calls.query(&mut **redis).unwrap();
        assert!((first, second) == (1, 0) && expiry > 0);
    });
}

#[test]
fn a_fractional_score_counts_until_it_is_wholly_out() {
    for_each([LOG], |redis, _| {
        redis.run("ZADD k 1000.5 a");
        assert_eq!(redis.int("SW.AVAILABLE k 1 1 AT 2000"), 0);
        assert_eq!(redis.int("SW.TTL k 1 1 AT 2000"), 1);
        assert_eq!(redis.int("SW.AVAILABLE k 1 1 AT 2001"), 1);
    });
}

#[test]
fn a_denial_by_one_limit_charges_no_other() {
    for_each(KINDS, |redis, kind| {
        let line = format!("SW.MACQUIRE group 60 10 {0} AND route 60 3 {0} AT 0", kind.options());
        assert_eq!([(); 6].map(|()| redis.int(&line)), [1, 1, 1, 0, 0, 0]);
        assert_eq!(redis.int(&kind.available("group 60 10 AT 0")), 7);
    });
}

#[test]
fn a_refunded_unit_does_not_come_back_again() {
    for_each(KINDS, |redis, kind| {
        let receipt = receipt(redis, &kind.charge("k 60 10 COST 4 AT 0"));
        charge_at(redis, kind, "60 10 COST 3", &[60_000]);
        let refunded = redis.int(&format!("SW.REFUND k {receipt} 4 AT 60000"));
        assert_eq!(refunded, if kind.algorithm == Algorithm::Log { 0 } else { 4 });
        assert_eq!(redis.int(&kind.available("k 60 10 AT 100000")), 7);
        assert_eq!(redis.int(&kind.available("k 60 10 AT 200000")), 10);
    });
}

#[test]
fn an_error_in_one_limit_leaves_all_untouched() {
    for_each(KINDS, |redis, kind| {
        redis.run(&kind.charge("full 1h 1 COST 1000000000000000 FORCE AT 0"));
        let before = dataset(redis);
        assert!(
            redis
                .error(&format!(
                    "SW.MACQUIRE a 1h 5 {0} AND full 1h 1 {0} FORCE AT 0",
                    kind.options()
                ))
                .contains("10^15")
        );
        assert_eq!(dataset(redis), before);
    });
}
