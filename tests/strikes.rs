//! The denials that count toward a ban.

use crate::support::*;
use crate::transcript::*;

#[test]
fn a_shorter_window_does_not_wipe_the_denials_of_a_longer() {
    for upset in upsets("k", 10 * MINUTE).into_iter().chain(["PING".into()]) {
        let transcript = format!(
            "CHARGE k 1h 1 BAN 1d AFTER 2 AT 0 => 1
            CHARGE k 1h 1 BAN 1d AFTER 2 AT 1000 RETURN allowed,banned_ms => 0 0
            {upset}
            CHARGE k 5m 100 AT 1800000 => 1
            PTTL k => 1700000..{DAY}
            CHARGE k 1h 1 BAN 1d AFTER 2 AT 3500000 RETURN allowed,banned_ms => 0 86400000"
        );
        play_each(VARIANTS, &transcript);
    }
}

#[test]
fn denials_share_one_count_that_lasts_for_the_longest_window_that_added_to_it() {
    for (first, second) in [("1h", "5m"), ("5m", "1h")] {
        for (last, banned) in [(HOUR - 1, DAY), (HOUR, 0)] {
            let transcript = format!(
                "CHARGE k {first} 0 BAN 1d AFTER 3 AT 0 RETURN banned_ms => 0
                CHARGE k {second} 0 BAN 1d AFTER 3 AT 1000 RETURN banned_ms => 0
                CHARGE k 5m 0 BAN 1d AFTER 3 AT {last} RETURN banned_ms => {banned}"
            );
            play_each(VARIANTS, &transcript);
        }
    }
}

#[test]
fn a_resent_denial_counts_once() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 1 AT 0 => 1
        CHARGE k 1h 1 ID r BAN 15m AFTER 3 AT 1 RETURN allowed,banned_ms => 0 0
        CHARGE k 1h 1 ID r BAN 15m AFTER 3 AT 2 RETURN allowed,banned_ms == 0 0
        CHARGE k 1h 1 ID s BAN 15m AFTER 3 AT 3 RETURN allowed,banned_ms => 0 0
        SW.MACQUIRE free 1h 9 AND k 1h 1 OPTIONS ID r BAN 15m AFTER 3 AT 4 RETURN banned_ms == 0 0
        CHARGE k 1h 1 ID s BAN 15m AFTER 3 AT 5 RETURN allowed,banned_ms == 0 0
        CHARGE k 1h 1 ID t BAN 15m AFTER 3 AT 6 RETURN allowed,banned_ms => 0 900000",
    );
}

#[test]
fn the_ids_of_the_last_eight_denials_are_remembered() {
    each(VARIANTS, |redis, variant| {
        let denial =
            |id: i64| format!("CHARGE k 1h 0 ID r{id} BAN 15m AFTER 21 AT 0 RETURN banned_ms");
        (0..20).for_each(|id| variant.play(redis, &format!("{} => 0", denial(id))));
        (12..20).for_each(|id| variant.play(redis, &format!("{} == 0", denial(id))));
        variant.play(redis, &format!("{} => 900000", denial(11)));
    });
}

#[test]
fn a_denied_id_is_forgotten_with_its_count_and_is_no_charge() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 0 ID r BAN 15m AFTER 2 AT 0 RETURN banned_ms => 0
        CHARGE k 1h 0 ID r BAN 15m AFTER 2 AT 3600000 RETURN banned_ms => 0
        SW.SETTLE k r 1 AT 3600000 == nil
        CHARGE k 1h 0 BAN 15m AFTER 2 AT 3600000 RETURN banned_ms => 900000
        SW.BAN k 0 AT 3600000 => 900000
        CHARGE k 1h 0 ID r BAN 15m AFTER 2 AT 3600000 RETURN banned_ms => 0
        CHARGE k 1h 1 ID r BAN 15m AFTER 2 AT 3600000 RETURN allowed,repeat,used => 1 0 1
        CHARGE k 1h 1 ID s BAN 15m AFTER 2 AT 3600000 RETURN banned_ms => 900000",
    );
}

#[test]
fn denials_count_for_one_window_from_the_first_of_them() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 0 BAN 1d AFTER 3 AT 1000 RETURN banned_ms => 0
        CHARGE k 1h 0 BAN 1d AFTER 3 AT 3600000 RETURN banned_ms => 0
        CHARGE k 1h 0 BAN 1d AFTER 3 AT 3601000 RETURN banned_ms => 0
        CHARGE k 1h 0 BAN 1d AFTER 3 AT 3602000 RETURN banned_ms => 0
        CHARGE k 1h 9 BAN 1d AFTER 3 AT 3603000 => 1
        CHARGE k 1h 0 BAN 1d AFTER 3 AT 7200999 RETURN banned_ms => 86400000",
    );
    play_alone(
        "SW.ACQUIRE k 1/m,9/h BAN 1d AFTER 2 COST 2 AT 0 RETURN banned_ms => 0
        AGE 3584000
        SW.ACQUIRE k 1/m,9/h BAN 1d AFTER 2 COST 2 AT 3599999 RETURN banned_ms => 86400000",
    );
}

#[test]
fn only_the_limit_that_denied_counts_the_denial() {
    play_each(
        VARIANTS,
        "SW.MACQUIRE ip 1h 9 OPTIONS BAN 1d AND user 1h 1 OPTIONS BAN 1h AFTER 2 AT 0 => 1
        SW.MACQUIRE ip 1h 9 OPTIONS BAN 1d AND user 1h 1 OPTIONS BAN 1h AFTER 2 AT 0 => 0
        SW.MACQUIRE ip 1h 9 OPTIONS BAN 1d AND user 1h 1 OPTIONS BAN 1h AFTER 2 AT 0 RETURN used,banned_ms => 1 0 1 3600000
        SW.MACQUIRE ip 1h 9 OPTIONS BAN 1d AND user 1h 1 OPTIONS BAN 1h AFTER 2 AT 0 == 0
        AVAILABLE ip 1h 9 AT 0 == 8",
    );
}
