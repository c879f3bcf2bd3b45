//! `SETTLE`: usage that is reported late is never lost.

use crate::support::*;
use crate::transcript::*;

#[test]
fn a_charge_that_no_longer_counts_is_made_afresh_and_a_resend_changes_nothing() {
    // More than the estimate, the same, and less.
    for cost in [5000, 100, 40] {
        let transcript = format!(
            "CHARGE k 1h 1000 COST 100 ID a AT 0 => 1
            AGE 4000000
            CHARGE k 1h 1000 COST {cost} ID a SETTLE AT 4199999 => 1
            CHARGE k 1h 1000 COST {cost} ID a SETTLE AT 4259999 == 1
            INFO k 1h 1000 AT 4259999 RETURN used,reset_ms == {cost} 3540000"
        );
        play_each(RESERVING, &transcript);
    }
}

#[test]
fn a_charge_or_a_key_that_has_gone_is_charged_now() {
    for estimate in [
        "PING",
        "CHARGE k 1h 1000 COST 0 ID a AT 0",
        "CHARGE k 1h 1000 COST 9 ID a AT 0 \n DEL k",
        "CHARGE k 1h 1000 COST 9 ID a AT 0 \n SW.RESET k AT 0",
        "CHARGE k 1h 1000 COST 9 ID a AT 0 \n SW.SETTLE k a 0 AT 0",
    ] {
        let transcript = format!(
            "{estimate}
            SW.SETTLE k a 9000 AT 1000 == nil
            CHARGE k 1h 1000 COST 9000 ID a SETTLE AT 1000 RETURN allowed,used,receipt => 1 9000 a
            CHARGE k 1h 1000 COST 9000 ID a SETTLE AT 2000 RETURN allowed,used,receipt == 1 9000 a
            PTTL k => 3500000..7260000
            CHARGE k 1h 1000 AT 2000 == 0
            SW.REFUND k a 9999 AT 2000 => 9000"
        );
        play_each(VARIANTS, &transcript);
    }
}

#[test]
fn a_charge_that_counts_moves_when_it_is_raised_and_stays_when_it_is_lowered() {
    play_each(
        RESERVING,
        "CHARGE k 1h 100 COST 50 ID a AT 59999
        CHARGE k 1h 100 COST 50 ID a SETTLE AT 599999 RETURN used,reset_ms == 50 3060000
        CHARGE k 1h 100 COST 20 ID a SETTLE AT 599999 RETURN used,reset_ms => 20 3060000
        CHARGE k 1h 100 COST 21 ID a SETTLE AT 599999 RETURN used,reset_ms => 21 3600000
        CHARGE k 1h 100 COST 50 ID a AT 3900000 RETURN allowed,repeat,used == 1 1 21",
    );
}

#[test]
fn settling_to_zero_releases_the_charge_and_makes_no_key() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 100 COST 0 ID a SETTLE AT 0 == 1
        CHARGE k 1h 100 ID a AT 0
        CHARGE k 1h 100 COST 0 ID a SETTLE AT 1000 RETURN allowed,used => 1 0
        CHARGE k 1h 100 COST 0 ID a SETTLE AT 1000 RETURN allowed,used == 1 0
        EXISTS k => 0",
    );
}

#[test]
fn it_is_never_denied_and_is_no_denial() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 0 COST 5 ID a BAN 1h SETTLE AT 0 RETURN allowed,wait_ms,used,banned_ms => 1 0 5 0
        SW.BAN k 1m AT 0
        SW.OVERRIDE k 1m 0/h AT 0
        CHARGE k 1h 9 COST 6 ID b SETTLE AT 0 WITHINFO => 1 0 0 3600000..7200000 b
        INFO k 1h 99 AT 60000 RETURN allowed,used == 1 11",
    );
}

#[test]
fn one_call_settles_64_keys_each_to_its_own_cost() {
    let server = Server::start();
    let mut redis = server.connect();
    let call = |keys: usize, cost: fn(usize) -> usize| {
        let limit =
            |key: usize| format!("k{key} 1h 50 {} ID a COST {}", VARIANTS[key % 8].0, cost(key));
        format!("SW.MACQUIRE {}", Vec::from_iter((0..keys).map(limit)).join(" AND "))
    };
    let settle = call(64, |key| 3 * key);
    let used = Vec::from_iter((0..64).map(|key| (3 * key).to_string())).join(" ");
    let transcript = format!(
        "{} AT 0 => 1
        {settle} SETTLE AT 1000 RETURN used => {used}
        {settle} SETTLE AT 2000 == 1",
        call(40, |_| 30),
    );
    play(&mut redis, &transcript);
}

#[test]
fn an_error_in_one_limit_settles_none() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 100 COST 5 ID a AT 0
        SET other hello
        SW.MACQUIRE k 1h 100 OPTIONS COST 9 ID a AND other 1h 9 COST 1 ID a SETTLE AT 0 !! WRONGTYPE
        CHARGE k 1h 100 COST 9 ID a SETTLE SETTLE AT 0 !! ERR ... SETTLE is given twice",
    );
}

#[test]
fn the_longest_window_of_a_rule_says_whether_the_charge_still_counts() {
    play_alone(
        "SW.ACQUIRE k 100/m,1000/h COST 90 ID a AT 0
        SW.ACQUIRE k 100/m,1000/h COST 40 ID a SETTLE AT 120000 => 1
        SW.INFO k 100/m,1000/h AT 120000 ~= window_ms 60000 used 0 ... window_ms 3600000 used 40
        SW.ACQUIRE k 100/m,1000/h COST 300 ID a SETTLE AT 130000 => 1
        SW.INFO k 100/m,1000/h AT 130000 ~= window_ms 60000 used 300 ... window_ms 3600000 used 300",
    );
}

#[test]
fn a_longer_window_on_the_key_counts_the_settled_units_once() {
    play_each(
        LOGS,
        "CHARGE k 1d 1000 AT 0
        CHARGE k 10m 1000 COST 100 ID a AT 0
        CHARGE k 10m 1000 COST 70 ID a SETTLE AT 900000 RETURN used => 70
        INFO k 1d 1000 AT 900000 RETURN used == 71",
    );
}

#[test]
fn a_fixed_charge_from_periods_ago_is_not_lost() {
    play_each(
        FIXED,
        "CHARGE k 1d 1000 COST 100 ID a AT @2024-03-01T12:00
        CHARGE k 1d 1000 AT @2024-03-02T12:00
        CHARGE k 1d 1000 AT @2024-03-03T12:00
        CHARGE k 1d 1000 AT @2024-03-04T12:00
        CHARGE k 1d 1000 AT @2024-03-05T12:00
        CHARGE k 1d 1000 COST 700 ID a SETTLE AT @2024-03-05T13:00 RETURN previous,used => 1 701",
    );
}

#[test]
fn a_settlement_or_renewal_under_a_longer_rule_keeps_its_units_for_that_rule() {
    for words in ["COST 50 SETTLE", "COST 100 SETTLE", "COST 900 SETTLE", "COST 100 RENEW"] {
        let transcript = format!(
            "CHARGE k 5m 1000 COST 100 ID a AT 0
            CHARGE k 1d 1000 ID a {words} AT 0 => 1
            PTTL k => 86100000..{}
            CHARGE k 5m 1000 AT 3600000 => 1
            INFO k 1d 1000 AT 3600000 RETURN used == 51..901",
            2 * DAY + HOUR
        );
        play_each(VARIANTS, &transcript);
    }
}

#[test]
fn a_shadow_is_settled_as_any_limit_is() {
    play_each(VARIANTS, "CHARGE k 1h 1 COST 5 ID a SHADOW SETTLE AT 0 RETURN allowed,used => 1 5");
}

#[test]
fn a_raised_charge_counts_for_its_own_window_when_another_rule_charged_last() {
    play_alone(
        "SW.ACQUIRE k 10/h ID x AT 0
        SW.ACQUIRE k 100/s AT 60000
        SW.SETTLE k x 10 AT 3000000 => 1
        SW.ACQUIRE k 100/s AT 6599000
        SW.INFO k 10/h AT 6599000 RETURN used == 11
        SW.ACQUIRE day 1000/m COST 100 ID x AT 0
        SW.ACQUIRE day 100000/d FIXED AT 1000
        SW.SETTLE day x 5000 AT 50000 => 100
        SW.ACQUIRE day 100000/d FIXED AT 100000 RETURN used => 5002
        SW.INFO day 1000/m AT 109999 RETURN used == 5001
        SW.INFO day 1000/m AT 110000 RETURN used == 1",
    );
}
