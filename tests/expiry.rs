//! A key outlives its units, and is gone within two windows of its latest charge.

use crate::support::*;
use crate::transcript::{DAY, HOUR, server_now};

/// Allows for the time that the test itself takes.
#[track_caller]
fn assert_lives(redis: &mut Connection, at_least: i64, at_most: i64) {
    let ttl = redis.int("PTTL k");
    assert!((at_least - 60_000..=at_most).contains(&ttl), "{ttl} is not in {at_least}..={at_most}");
}

#[test]
fn the_expiry_is_on_the_servers_clock_whatever_at_says() {
    for at in ["", "AT 0", "AT 35184372088832"] {
        for_each(KINDS, |redis, kind| {
            let reset = info(redis, &kind.charge(&format!("k 1h 5 {at}")))[3];
            assert_lives(redis, reset, 2 * HOUR);
        });
    }
}

#[test]
fn a_charge_mends_an_expiry_that_is_missing_or_short_and_leaves_a_good_one() {
    for_each(KINDS, |redis, kind| {
        let charge = kind.charge("k 1h 50 AT 1800000");
        redis.run(&charge);
        for change in ["PERSIST k", "EXPIRE k 600"] {
            redis.run(change);
            let reset = info(redis, &charge)[3];
            assert_lives(redis, reset, 2 * HOUR);
        }
        let expiry = redis.int("PEXPIRETIME k");
        redis.run(&charge);
        assert_eq!(redis.int("PEXPIRETIME k"), expiry);
        // It may be a longer window's.
        redis.run("EXPIRE k 999999");
        redis.run(&charge);
        assert_lives(redis, 999_999_000, 999_999_000);
    });
}

#[test]
fn the_expiry_follows_the_longest_window() {
    for_each(KINDS, |redis, kind| {
        redis.run(&kind.charge("k 1h 5 AT 0"));
        let reset = info(redis, &kind.charge("k 1d 5 AT 0"))[3];
        assert_lives(redis, reset, 48 * HOUR);
        redis.run(&kind.charge("k 1h 5 AT 0"));
        assert_lives(redis, reset, 48 * HOUR);
    });
}

#[test]
fn reservations_keep_the_key_through_later_charges() {
    for_each(STRICT_KINDS, |redis, kind| {
        for _ in 0..10 {
            redis.run(&kind.charge("k 1h 1 RESERVE 1d AT 0"));
        }
        for (window, hours) in [("1h", 12), ("5h", 20)] {
            let reset = info(redis, &kind.charge(&format!("k {window} 1 FORCE AT 0")))[3];
            assert!(reset >= 10 * HOUR);
            assert_lives(redis, reset, hours * HOUR);
        }
    });
}

#[test]
fn one_call_from_a_wrong_clock_does_not_keep_a_key_for_years() {
    for_each(KINDS, |redis, kind| {
        let in_nine_years = server_now(redis) + 9 * 365 * DAY;
        redis.run(&kind.charge(&format!("k 1h 5 AT {in_nine_years}")));
        assert_eq!(info(redis, &kind.charge("k 1h 5"))[..2], [1, 4]);
        assert_lives(redis, HOUR, 2 * HOUR);
    });
}

#[test]
fn a_refund_keeps_the_expiry_and_leaves_no_empty_key() {
    for_each(KINDS, |redis, kind| {
        let receipt = receipt(redis, &kind.charge("k 1h 10 COST 5"));
        let expiry = redis.int("PEXPIRETIME k");
        for _ in 0..2 {
            assert_eq!(redis.int(&format!("SW.REFUND k {receipt} 2")), 2);
            assert_eq!(redis.int("PEXPIRETIME k"), expiry);
        }
        assert_eq!(redis.int(&format!("SW.REFUND k {receipt} 2")), 1);
        assert_eq!(redis.int("EXISTS k"), 0);
        assert_eq!(redis.int(&format!("SW.REFUND k {receipt} 2")), 0);
    });
}

#[test]
fn on_the_servers_clock_room_returns_and_the_key_goes() {
    for_each(KINDS, |redis, kind| {
        assert_eq!(redis.int(&kind.charge("k 20ms 1")), 1);
        wait_until("room returns", || redis.int(&kind.charge("k 20ms 1")) == 1);
        wait_until("the key expires", || redis.int("EXISTS k") == 0);
    });
}
