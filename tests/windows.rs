//! A call's own rule holds, whatever other windows, bookings and clocks the key has seen.

use crate::support::*;
use crate::transcript::*;

#[test]
fn two_windows_called_in_turn_both_hold() {
    for rules in [["1s 3", "5m 10"], ["5m 10", "1s 3"], ["2m 6", "5m 10"], ["5m 10", "4m 9"]] {
        each(VARIANTS, |redis, variant| {
            let mut passed = 0;
            for now in (T0..T0 + 5 * MINUTE).step_by(3072) {
                let mut admits =
                    |rule| redis.int(&variant.spell(&format!("CHARGE k {rule} AT {now}"))) == 1;
                passed += i64::from(admits(rules[0]) && admits(rules[1]));
                age(redis, 3072);
            }
            assert!((1..=10).contains(&passed), "{rules:?}: {passed} passed");
        });
    }
}

#[test]
fn a_shorter_window_neither_shortens_the_expiry_nor_drops_what_a_longer_counts() {
    for short in ["1m", "20m", "45m"] {
        each(RESERVING, |redis, variant| {
            variant.play(redis, "CHARGE k 1h 99 AT 0");
            for step in 1..=11 {
                age(redis, 307_200);
                let (now, expiry) = (step * 307_200, redis.int("PEXPIRETIME k"));
                let transcript = format!(
                    "CHARGE k {short} 99 AT {now} => 1
                    AVAILABLE k 1h 99 AT {now} == {}",
                    98 - step
                );
                variant.play(redis, &transcript);
                assert!(redis.int("PEXPIRETIME k") >= expiry);
            }
        });
    }
}

#[test]
fn a_lengthened_window_denies_for_as_long_as_it_says() {
    each(VARIANTS, |redis, variant| {
        let calls = ["CHARGE k 1s 2 AT 0", "CHARGE k 1s 2 AT 0", "CHARGE k 1h 2 AT 0"];
        assert_eq!(redis.pipeline::<i64>(calls.map(|call| variant.spell(call))), [1, 1, 0]);
        let wait = redis.int(&variant.spell("TTL k 1h 2 AT 0"));
        assert!((HOUR..HOUR + MINUTE).contains(&wait));
        let transcript = format!(
            "CHARGE k 1h 2 AT 0 RETURN allowed,wait_ms == 0 {wait}
            AGE 3072
            CHARGE k 1h 2 AT 3072 == 0
            AGE 3481600
            CHARGE k 1h 2 AT {} == 0
            CHARGE k 1h 2 AT {wait} => 1",
            wait - 1
        );
        variant.play(redis, &transcript);
    });
}

#[test]
fn a_read_quotes_no_wait_past_the_keys_life() {
    each(VARIANTS, |redis, variant| {
        variant.play(redis, "CHARGE k 1m 1 AT 0");
        let (life, before) = (redis.int("PTTL k"), state(redis));
        let wait = redis.int(&variant.spell("TTL k 1h 1 AT 0"));
        let fields: [i64; 3] =
            redis.query(&variant.spell("INFO k 1h 1 AT 0 RETURN wait_ms,reset_ms,next_ms"));
        let least = redis.int("PTTL k");
        assert!(fields.iter().chain([&wait]).all(|wait| (least..=life).contains(wait)));
        assert_eq!(state(redis), before);
    });
}

#[test]
fn a_shortened_window_applies_at_once() {
    play_each(
        VARIANTS,
        "CHARGE k 1d 500 COST 500 AT 0 => 1
        AGE 119808
        CHARGE k 1m 100 AT 120000 RETURN allowed,remaining => 1 99",
    );
}

#[test]
fn old_entries_go_within_two_old_windows_of_a_shortening() {
    each(VARIANTS, |redis, variant| {
        redis.pipeline::<bool>((0..500).map(|_| variant.spell("CHARGE k 1h 500 AT 0")));
        for now in (51_200..2 * HOUR).step_by(51_200) {
            age(redis, 51_200);
            redis.run(&variant.spell(&format!("CHARGE k 1m 1000 AT {now}")));
        }
        let [kept]: [i64; 1] = redis.query(&variant.spell("INFO k 1d 1 AT 7200000 RETURN used"));
        assert!((1..10).contains(&kept), "{kept} units are kept");
        assert!(redis.int("PTTL k") <= 2 * MINUTE);
    });
}

#[test]
fn a_key_keeps_at_most_100000_entries_for_another_window() {
    each(LOGS, |redis, variant| {
        variant.play(redis, "CHARGE k 1d 1 AT 0");
        let charge = |now| variant.spell(&format!("CHARGE k 1s 1000 AT {now}"));
        assert!(!redis.pipeline::<bool>((1..110_000).map(charge)).contains(&false));
        let [kept]: [i64; 1] = redis.query("SW.INFO k 1d 1 AT 110000 RETURN used");
        assert!((100_000..=101_000).contains(&kept), "{kept} entries are kept");
    });
}

#[test]
fn one_users_queue_does_not_close_a_shared_limit() {
    each(RESERVING, |redis, variant| {
        let call = |user: &str, now: i64| {
            variant.spell(&format!(
                "SW.MACQUIRE site 1s 10 OPTIONS AND {user} 1m 1 OPTIONS RESERVE 1h AT {now} \
                 RETURN allowed,wait_ms"
            ))
        };
        let turns = redis.pipeline::<[[i64; 2]; 2]>((0..30).map(|_| call("a", 999)));
        assert!(turns.iter().zip(0..).all(|(turn, place)| turn[1] == [1, place * MINUTE]));
        assert_eq!(redis.query::<[[i64; 2]; 2]>(&call("b", 5000)), [[1, 0]; 2]);
        variant.play(redis, "AVAILABLE site 1s 10 AT 5000 == 9");
    });
}

#[test]
fn a_booking_counts_against_exactly_the_calls_that_could_share_its_window() {
    play_each(
        LOGS,
        "CHARGE slow 10m 1 AT 0
        SW.MACQUIRE k 1m 1 OPTIONS AND slow 10m 1 RESERVE 1h AT 0 RETURN wait_ms => 600000 600000
        AVAILABLE k 1m 1 AT 540000 == 1
        AVAILABLE k 1m 1 AT 540001 == 0
        CHARGE k 1m 1 AT 540001 RETURN allowed,wait_ms == 0 119999
        CHARGE k 1m 1 AT 400000 => 1
        TTL k 1m 1 AT 400000 == 60000
        CHARGE k 1m 1 AT 490000 => 1
        TTL k 1m 1 AT 490000 == 170000",
    );
}

#[test]
fn a_stamp_from_a_wild_clock_holds_nothing() {
    for (cost, count) in [(90, 1), (1, 90)] {
        each(VARIANTS, |redis, variant| {
            let start = server_now(redis) / 200 * 200;
            let wild = format!("CHARGE wild 200ms 100 COST {cost} AT {}", start + 365 * DAY);
            let steady = |key: &'static str| {
                (0..1000).map(move |call| format!("CHARGE {key} 200ms 100 AT {}", start + call))
            };
            // No key expires inside a transaction, however slow the machine is.
            let mut calls = redis::pipe();
            for call in vec![wild; count].into_iter().chain(steady("wild")).chain(steady("sane")) {
                calls.add_command(command(&variant.spell(&call)));
            }
            let replies: Vec<i64> = calls.atomic().query(&mut **redis).unwrap();
            let (wild, sane) = replies[count..].split_at(1000);
            assert!(wild == sane && wild.iter().sum::<i64>() >= 490);
            assert!(redis.int("PTTL wild") <= 400);
        });
    }
}

#[test]
fn a_clock_that_is_ahead_wipes_nothing_that_counts_for_the_others() {
    each(VARIANTS, |redis, variant| {
        let now = server_now(redis);
        let transcript = format!(
            "CHARGE k 30d 1 AT {now} => 1
            CHARGE k 30d 1 AT {} => 1
            CHARGE k 30d 1 AT {now} => 0",
            now + 365 * DAY
        );
        variant.play(redis, &transcript);
    });
}
