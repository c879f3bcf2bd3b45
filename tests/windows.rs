//! A call's own rule holds, whatever other windows and bookings the key has seen.

use crate::support::*;
use crate::transcript::*;

#[test]
fn two_windows_called_in_turn_both_hold() {
    for (short, limit) in [(1000, 3), (2 * MINUTE, 6), (4 * MINUTE, 9)] {
        // With `AT`, a sorted set knows only of a window that is much longer.
        each(if short < 4 * MINUTE { VARIANTS } else { RECORDING }, |redis, variant| {
            let mut admitted = Vec::new();
            for (now, is_long) in
                (T0..T0 + 5 * MINUTE).step_by(3000).zip([true, false].iter().cycle())
            {
                let (window, limit) = if *is_long { (5 * MINUTE, 10) } else { (short, limit) };
                let call = format!("CHARGE k {window}ms {limit} AT {now} RETURN allowed,used");
                let (allowed, used): (bool, usize) = redis.query(&variant.spell(&call));
                let counting = admitted.iter().filter(|&&time| time > now - window).count();
                // A counter may hold the longer window's units against the shorter for a while.
                if *is_long || variant.is_log() {
                    let expected = (counting < limit, counting + usize::from(allowed));
                    assert_eq!((allowed, used), expected, "{call}");
                }
                admitted.extend(allowed.then_some(now));
                age(redis, 3000);
            }
            assert!(admitted.len() >= 10, "the longer window never filled");
        });
    }
}

/// Pairs of a window and a shorter one, in milliseconds.
const NEAR_PAIRS: [(i64, i64); 5] = [
    (HOUR, 22 * MINUTE),
    (305_000, 153_000),
    (90 * MINUTE, 52 * MINUTE),
    (60, 40),
    (90_000, 60_000),
];

#[test]
fn one_call_of_a_near_window_drops_nothing_whatever_was_done_to_the_expiry() {
    each(
        &[RECORDING, &[Variant("BUCKETS 1"), Variant("BUCKETS 1 PACKED")]].concat(),
        |redis, variant| {
            for ((long, short), tenths) in
                NEAR_PAIRS.into_iter().flat_map(|pair| (5..20).map(move |n| (pair, n)))
            {
                let (start, age) = (T0 / long * long, long * tenths / 10);
                let used = format!("INFO k {long}ms 10 AT {} RETURN used", start + age);
                let ageing = format!("PEXPIRE k {}", 2 * long - age);
                for upset in upsets("k", long).into_iter().chain([ageing]) {
                    let lines = [
                        "DEL k",
                        &format!("CHARGE k {long}ms 10 COST 9 AT {start}"),
                        &upset,
                        &used,
                        &format!("CHARGE k {short}ms 100 AT {}", start + age),
                        &used,
                    ];
                    let replies = transaction(redis, &lines.map(|line| variant.spell(line)));
                    let [before, charged, after] =
                        [3, 4, 5].map(|index| flatten(&replies[index])[0].parse::<i64>().unwrap());
                    assert_eq!((charged, after), (1, before + 1), "{lines:#?}");
                }
            }
        },
    );
}

#[test]
fn nor_does_it_from_a_sorted_set_on_the_servers_clock() {
    let server = Server::start();
    for (long, short) in NEAR_PAIRS.into_iter().filter(|&(long, _)| long > 5 * MINUTE) {
        let transcript = format!(
            "DEL k
            SW.ACQUIRE k {long}ms 10 => 1
            {}
            {}
            {}
            SW.ACQUIRE k {short}ms 100 => 1
            SW.ACQUIRE k {long}ms 10 COST 9 RETURN allowed,used => 0 10",
            rewind("k", long * 29 / 60),
            format!("SW.ACQUIRE k {long}ms 10 => 1\n").repeat(9),
            rewind("k", long * 49 / 60),
        );
        play(&mut server.connect(), &transcript);
    }
}

#[test]
fn a_shorter_window_neither_shortens_the_expiry_nor_drops_what_a_longer_counts() {
    for short in ["1m", "20m", "45m"] {
        // With `AT`, a sorted set knows only of a window that is much longer.
        each(&RESERVING[usize::from(short == "45m")..], |redis, variant| {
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
fn a_much_shorter_window_drops_nothing_late_in_the_life_of_a_key() {
    play_each(
        RESERVING,
        "CHARGE k 1d 9 AT 0
        AGE 39600000
        CHARGE k 1d 9 AT 39600000
        AGE 68400000
        CHARGE k 1h 9 AT 108000000
        INFO k 1d 9 AT 108000000 RETURN used == 2",
    );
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
        for now in (MINUTE..=2 * HOUR).step_by(MINUTE as usize) {
            age(redis, MINUTE);
            redis.run(&variant.spell(&format!("CHARGE k 1m 1000 AT {now}")));
        }
        let [kept]: [i64; 1] = redis.query(&variant.spell("INFO k 1d 1 AT 7200000 RETURN used"));
        assert!((1..10).contains(&kept), "{kept} units are kept");
        assert!(redis.int("PTTL k") <= 2 * MINUTE);
    });
}

#[test]
fn a_packed_key_keeps_any_number_of_entries_for_another_window() {
    let server = Server::start();
    let mut redis = server.connect();
    let charges = (0..150_000).map(|now| format!("SW.ACQUIRE k 150000/d AT {now}"));
    assert!(!redis.pipeline::<bool>(charges).contains(&false));
    play(
        &mut redis,
        "SW.ACQUIRE k 1000/s AT 200000 => 1
        SW.INFO k 150000/d AT 200000 RETURN remaining,used == 0 150001",
    );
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
fn windows_that_take_turns_for_years_both_hold() {
    let turn = |day: i64| {
        let now = day * DAY;
        format!("SW.ACQUIRE k 1000/200d AT {now} \n SW.ACQUIRE k 100/s AT {} \n", now + 1)
    };
    let turns = String::from_iter((0..=1100).step_by(100).map(turn));
    let later = 1102 * DAY;
    play_alone(&format!(
        "{turns} SW.ACQUIRE k 100/s AT {later} \n SW.AVAILABLE k 1000/200d AT {later} == 995"
    ));
}
