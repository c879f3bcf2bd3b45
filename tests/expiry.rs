//! A key outlives its units, and is gone within two windows of its latest charge.

use crate::support::*;
use crate::transcript::*;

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
fn a_charge_mends_an_expiry_that_is_missing_or_short_and_leaves_a_long_one() {
    for_each(KINDS, |redis, kind| {
        let charge = kind.charge("k 1h 50 AT 1800000");
        redis.run(&charge);
        for change in ["PERSIST k", "EXPIRE k 600"] {
            redis.run(change);
            let reset = info(redis, &charge)[3];
            assert_lives(redis, reset, 2 * HOUR);
        }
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
fn on_the_servers_clock_a_denial_ends_when_it_says_and_then_the_key_goes() {
    each(VARIANTS, |redis, variant| {
        let call = variant.spell("CHARGE k 50ms 1 RETURN allowed,wait_ms,now_ms");
        let mut denial = [1; 3];
        // A slow machine may let a whole window pass between two calls.
        wait_until("a call is denied", || {
            denial = redis.pipeline::<[i64; 3]>(vec![call.clone(); 2])[1];
            denial[0] == 0
        });
        wait_until("room returns", || {
            let [allowed, _, now]: [i64; 3] = redis.query(&call);
            assert_eq!(allowed == 1, now >= denial[2] + denial[1], "at {now}, after {denial:?}");
            allowed == 1
        });
        wait_until("the key expires", || redis.int("EXISTS k") == 0);
    });
}

#[test]
fn a_sorted_set_expires_two_windows_after_its_newest_stamp_as_the_scripts_does() {
    let server = Server::start();
    let mut redis = server.connect();
    for (pause, options) in
        [(0, ""), (1, ""), (MINUTE, "ID a"), (HOUR / 2, "RESERVE 1d"), (1, "FORCE")]
    {
        play(&mut redis, &format!("{} \n SW.ACQUIRE k 1h 3 {options}", rewind("k", pause)));
        let (_, newest): (String, i64) = redis.query("ZRANGE k -1 -1 WITHSCORES");
        assert_eq!(redis.int("PEXPIRETIME k"), newest + 2 * HOUR, "{options}");
    }
}
