//! One caller's wrong clock does no harm to the others.

use crate::support::*;
use crate::transcript::*;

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

#[test]
fn nor_does_one_that_is_ahead_or_behind_with_another_rule() {
    for lead in [90 * DAY, -90 * DAY] {
        each(RECORDING, |redis, variant| {
            let now = server_now(redis);
            let transcript = format!(
                "CHARGE k 30d 10 COST 10 => 1
                SW.ACQUIRE k 100/1ms BUCKETS 1 FORCE AT {}
                SW.ACQUIRE k 100/1ms BUCKETS 1 FORCE AT {}
                CHARGE k 30d 10 => 0",
                now + lead,
                server_now(redis) + 10
            );
            variant.play(redis, &transcript);
        });
    }
}

#[test]
fn a_clock_that_is_behind_does_not_keep_a_key_for_years() {
    let server = Server::start();
    let mut redis = server.connect();
    for term in ["SW.BAN k 1h", "SW.OVERRIDE k 1h 5/m", "SW.ACQUIRE k 9/h \n SW.ACQUIRE k 9/m"] {
        play(&mut redis, &format!("DEL k \n {term} \n SW.ACQUIRE k 9/m AT 0"));
        assert!((HOUR - MINUTE..=2 * HOUR).contains(&redis.int("PTTL k")), "{term}");
    }
}
