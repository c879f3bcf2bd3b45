//! `SW.RESET`.

use crate::transcript::*;

#[test]
fn a_key_with_nothing_but_usage_goes() {
    play_each(
        VARIANTS,
        "SW.RESET k == 0
        CHARGE k 1h 1 AT 0 => 1
        SW.RESET k AT 0 => 1
        EXISTS k => 0
        SW.RESET k AT 0 == 0
        CHARGE k 1h 1 AT 0 => 1",
    );
}

#[test]
fn usage_names_receipts_the_ban_and_denials_go_and_the_override_stays() {
    for (overriding, left) in [("PING", 0), ("SW.OVERRIDE k 1d 3/h AT 0", DAY)] {
        for denials in [1, 2] {
            let transcript = format!(
                "CHARGE k 1h 3 AT 0 RETURN receipt => $receipt
                CHARGE k 1h 3 COST 2 ID a AT 0
                {overriding}
                CHARGE k 1h 3 ID r BAN 1h AFTER {denials} AT 0 => 0
                SW.RESET k AT 0 => 1
                INFO k 1h 3 AT 0 RETURN allowed,used,banned_ms,override_ms == 1 0 0 {left}
                CHARGE k 1h 3 AT 0 => 1
                SW.REFUND k $receipt 1 AT 0 == 0
                SW.SETTLE k a 1 AT 0 == nil
                CHARGE k 1h 3 COST 2 ID a AT 0 RETURN allowed,repeat,used => 1 0 3
                CHARGE k 1h 3 ID r BAN 1h AFTER 2 AT 0 RETURN allowed,banned_ms => 0 0
                CHARGE k 1h 3 ID s BAN 1h AFTER 2 AT 0 RETURN allowed,banned_ms => 0 3600000"
            );
            play_each(VARIANTS, &transcript);
        }
    }
}

#[test]
fn bookings_and_the_last_period_go_too() {
    play_each(
        RESERVING,
        "SW.OVERRIDE k 1d 1/h AT 0
        CHARGE k 1h 9 AT 0
        CHARGE k 1h 9 RESERVE 1d AT 0
        SW.RESET k AT 0 => 1
        INFO k 1h 9 AT 3600000 RETURN used,limit == 0 1",
    );
    play_each(
        FIXED,
        "CHARGE k 1h 9 AT 0
        SW.OVERRIDE k 1d 5/h AT 0
        SW.RESET k AT 3600000 => 1
        INFO k 1h 9 AT 3600000 RETURN previous,limit == 0 5",
    );
}

#[test]
fn a_key_that_keeps_its_override_lives_as_long_as_that_and_is_small() {
    each(VARIANTS, |redis, variant| {
        let charge = |call| variant.spell(&format!("CHARGE k 1d 999 ID {call} AT {call}"));
        redis.pipeline::<bool>((0..500).map(charge));
        variant.play(
            redis,
            "SW.OVERRIDE k 1h 5/d AT 1000
            SW.BAN k 30d AT 1000
            SW.RESET k AT 1000 => 1
            PTTL k => 3300000..172800000
            STRLEN k => 1..200
            SW.RESET k AT 3601000 => 1
            EXISTS k => 0",
        );
    });
}

#[test]
fn bad_words_are_quoted() {
    play_alone(
        "SW.ACQUIRE k 5/h
        SW.RESET !! ERR wrong number of arguments
        SW.RESET k other !! ERR ... 'other'
        SW.RESET k 5/h !! ERR ... '5/h'
        SW.RESET k AT !! ERR ... AT needs a value
        SW.RESET k AT now !! ERR AT ... 'now'",
    );
}
