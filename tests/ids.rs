//! `ID` and `RENEW`, in every algorithm and store.

use crate::transcript::*;

#[test]
fn a_repeat_is_free_while_its_entry_counts() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 1 ID job AT 0 RETURN allowed,repeat,used,receipt => 1 0 1 job
        CHARGE k 1h 1 ID job AT 1000 RETURN allowed,repeat,used,receipt,wait_ms == 1 1 1 job 0
        CHARGE k 1h 1 ID other AT 1000 == 0
        CHARGE k 1h 1 ID job AT 7200000 RETURN allowed,repeat,used => 1 0 1",
    );
}

#[test]
fn a_repeat_cannot_cost_more_than_it_first_did() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 100 COST 1 ID x AT 0 => 1
        CHARGE k 1h 100 COST 5000 ID x AT 0 !! ERR ... ID ... SW.SETTLE
        CHARGE k 1h 100 COST 2 ID x FORCE AT 0 !! ERR ... ID
        CHARGE k 1h 100 COST 2 ID x RENEW AT 0 !! ERR ... ID
        SW.MACQUIRE new 1h 100 OPTIONS AND k 1h 100 OPTIONS COST 2 ID x AT 0 !! ERR ... ID
        CHARGE k 1h 100 COST 40 ID y AT 0 => 1
        CHARGE k 1h 100 COST 30 ID y AT 0 RETURN allowed,used == 1 41
        SW.SETTLE k y 10 AT 0 => 40
        CHARGE k 1h 100 COST 40 ID y AT 0 RETURN allowed,used == 1 11
        SW.SETTLE k y 90 AT 0 => 10
        CHARGE k 1h 100 COST 41 ID y AT 0 !! ERR ... ID",
    );
}

#[test]
fn a_repeat_cannot_jump_its_own_queue() {
    play_each(
        RESERVING,
        "CHARGE k 1m 1 AT 999 => 1
        CHARGE k 1m 1 ID b RESERVE 5m AT 999 RETURN allowed,wait_ms => 1 60000
        CHARGE k 1m 1 ID b AT 1000 RETURN allowed,wait_ms == 0 59999
        CHARGE k 1m 1 ID b RENEW AT 1000 RETURN allowed,wait_ms == 0 59999
        CHARGE k 1m 1 ID b RESERVE 5m AT 1000 RETURN allowed,wait_ms == 1 59999
        CHARGE k 1m 1 ID b AT 60998 RETURN allowed,wait_ms == 0 1
        CHARGE k 1m 1 ID b AT 60999 RETURN allowed,repeat == 1 1",
    );
}

#[test]
fn renew_keeps_a_lease_alive() {
    play_each(
        RESERVING,
        "CHARGE k 30s 1 ID a AT 0 => 1
        CHARGE k 30s 1 ID a RENEW AT 25499 RETURN allowed,repeat,used => 1 1 1
        CHARGE k 30s 1 ID b AT 30000 == 0
        CHARGE k 30s 1 ID b AT 31000 RETURN allowed,wait_ms == 0 24499
        CHARGE k 30s 1 ID b RENEW AT 55499 RETURN allowed,repeat => 1 0
        CHARGE k 30s 1 ID a RENEW AT 56000 == 0
        SW.SETTLE k b 0 AT 56000 => 1
        CHARGE k 30s 1 ID a RENEW AT 56000 RETURN allowed,repeat => 1 0",
    );
}

#[test]
fn renew_moves_the_units_and_the_expiry_in_every_algorithm() {
    each(VARIANTS, |redis, variant| {
        redis.run(&variant.spell("CHARGE k 1h 5 COST 3 ID a AT 0"));
        for step in 1..=8 {
            let now = step * 2_048_000;
            let transcript = format!(
                "AGE 2048000
                SW.MACQUIRE k 1h 5 OPTIONS COST 3 ID a RENEW AT {now} RETURN allowed,used => 1 3
                AVAILABLE k 1h 5 AT {now} == 2"
            );
            variant.play(redis, &transcript);
        }
        variant
            .play(redis, "SW.SETTLE k a 0 AT 16384000 => 3 \n AVAILABLE k 1h 5 AT 16384000 == 5");
        // FIXED does not renew across a period's end, and keeps that period's entry for a while.
        let is_kept = u8::from(variant.spell("OPTIONS").contains("FIXED"));
        play(redis, &format!("SW.SETTLE k a 0 AT 16384000 => nil \n EXISTS k => {is_kept}"));
    });
}

#[test]
fn a_resent_call_on_several_keys_charges_only_those_without_an_id() {
    play_each(
        VARIANTS,
        "SW.MACQUIRE a 1h 1 OPTIONS ID x AND b 1h 9 OPTIONS COST 9 ID x AT 0 => 1
        SW.MACQUIRE a 1h 1 OPTIONS ID x AND b 1h 9 OPTIONS COST 9 ID x AT 0 RETURN allowed,repeat == 1 1 1 1
        SW.MACQUIRE a 1h 1 OPTIONS ID x AND c 1h 9 OPTIONS AT 0 RETURN repeat,used => 1 1 0 1",
    );
}
