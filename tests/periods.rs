//! A `FIXED` period counts its own usage, also when the period changes.

use crate::support::*;
use crate::transcript::*;

#[test]
fn a_read_in_the_last_period_gives_its_total() {
    play_each(
        FIXED,
        "CHARGE k 1mo 1000 COST 300 AT @2026-12-01
        CHARGE k 1mo 1000 COST 400 AT @2026-12-31T23:59:59.999 RETURN previous,current => 0 700
        INFO k 1mo 1000 AT @2027-01-01 RETURN previous,current,used == 700 0 0
        CHARGE k 1mo 1000 COST 5 AT @2027-01-01 RETURN previous,current,used => 700 5 5
        CHARGE k 1mo 1000 COST 6 AT @2027-01-31T23:59 RETURN previous,used => 700 11
        INFO k 1mo 1000 AT @2026-12-01 RETURN used == 700
        INFO k 1mo 1000 AT @2026-12-31T12:00 RETURN used,remaining,next_ms == 700 300 43200000
        SW.INFO k AT @2026-12-31 RETURN used == 700
        AVAILABLE k 1mo 1000 AT @2026-12-31 == 300
        INFO k 1mo 1000 AT @2027-02-28 RETURN previous,used == 11 0
        INFO k 1mo 1000 AT @2027-03-01 RETURN previous,used == 0 0",
    );
}

#[test]
fn a_late_charge_counts_in_its_own_period_and_needs_room_only_there() {
    play_each(
        FIXED,
        "CHARGE k 1d 10 COST 4 AT @2024-03-01T12:00
        CHARGE k 1d 10 COST 10 AT @2024-03-02T00:00 => 1
        CHARGE k 1d 10 COST 5 AT @2024-03-01T23:59 RETURN allowed,used => 1 9
        CHARGE k 1d 10 AT @2024-03-01T06:00 RETURN allowed,used => 1 10
        INFO k 1d 10 AT @2024-03-02T00:01 RETURN previous,used == 10 10
        CHARGE k 1d 10 AT @2024-03-01T23:00 RETURN allowed,wait_ms == 0 90000000",
    );
}

#[test]
fn the_key_lives_through_the_period_after_its_latest_charge() {
    each(FIXED, |redis, variant| {
        for (rule, now, end) in [
            ("1d 9", "2024-03-01", "2024-03-03"),
            ("1d 9", "2024-03-01T23:00", "2024-03-03"),
            ("1mo 9", "2023-02-01", "2023-04-01"),
            ("1mo 9", "2023-02-28T23:00", "2023-04-01"),
            ("1mo 9", "2023-07-01", "2023-09-01"),
            ("1year 9", "2023-01-01", "2025-01-01"),
            ("1d 9 TZ Europe/Amsterdam", "2023-10-28T00:00+02", "2023-10-30T00:00+01"),
        ] {
            let (life, start) = (time(end) - time(now), server_now(redis));
            variant.play(redis, &format!("DEL k \n CHARGE k {rule} AT @{now} => 1"));
            let expiry = redis.int("PEXPIRETIME k");
            assert!(expiry >= start + life - 1, "{rule} at {now}");
            let [window]: [i64; 1] =
                redis.query(&format!("SW.INFO k AT {} RETURN window_ms", time(now)));
            assert!(expiry <= server_now(redis) + 2 * window + window / 8, "{rule} at {now}");
        }
    });
}

#[test]
fn a_shorter_period_is_closed_now_and_never_later() {
    play_each(
        FIXED,
        "CHARGE k 1mo 1000 COST 900 AT @2027-01-04T12:00 => 1
        CHARGE k 1d 100 AT @2027-01-04T13:00 RETURN allowed,used,wait_ms => 0 900 39600000
        CHARGE k 1d 100 AT @2027-01-05 RETURN allowed,used,previous => 1 1 900
        CHARGE k 1d 100 AT @2027-01-30 RETURN allowed,used => 1 1
        CHARGE k 1d 100 AT @2027-01-31T23:59:59.999 RETURN allowed,used => 1 1",
    );
}

#[test]
fn the_old_periods_usage_counts_as_if_charged_at_its_latest_charge() {
    play_each(
        FIXED,
        "CHARGE k 1mo 1000 COST 500 AT @2024-03-01 RETURN receipt => $first
        CHARGE k 1mo 1000 COST 300 ID second AT @2024-03-02
        CHARGE k 1mo 1000 COST 100 AT @2024-03-04T12:00
        INFO k 1d 100 AT @2024-03-04T13:00 RETURN used == 900
        INFO k 1d 100 AT @2024-03-02T13:00 RETURN used == 0
        CHARGE k 1d 2000 AT @2024-03-04T13:00 RETURN used => 901
        CHARGE k 1d 2000 COST 300 ID second AT @2024-03-04T13:00 RETURN repeat,used == 1 901
        SW.REFUND k $first 50 AT @2024-03-04T13:00 => 50
        SW.SETTLE k second 0 AT @2024-03-04T13:00 => 300
        INFO k 1d 100 AT @2024-03-04T13:00 RETURN used == 551
        INFO k 1mo 1000 AT @2024-03-31 RETURN used == 551",
    );
}

#[test]
fn a_longer_period_takes_over_the_usage() {
    play_each(
        FIXED,
        "CHARGE k 1d 100 COST 70 AT @2024-03-03T12:00
        CHARGE k 1d 100 COST 100 AT @2024-03-04T12:00
        CHARGE k 1mo 170 AT @2024-03-04T13:00 RETURN allowed,used,wait_ms => 0 170 2372400000
        AGE 2300000000
        CHARGE k 1mo 170 AT @2024-03-31T23:59 => 0
        CHARGE k 1mo 170 AT @2024-04-01 RETURN allowed,previous => 1 170",
    );
}

#[test]
fn only_usage_since_the_last_change_moves_forward() {
    play_each(
        FIXED,
        "CHARGE k 1mo 1000 COST 900 AT @2024-03-04T12:00
        CHARGE k 1d 100 COST 7 AT @2024-03-10T12:00 RETURN used => 7
        CHARGE k 1mo 1000 COST 20 AT @2024-03-15T12:00 RETURN used => 927
        CHARGE k 1mo 1000 COST 30 AT @2024-03-20T12:00 RETURN used => 957
        CHARGE k 1d 100 AT @2024-03-20T13:00 RETURN allowed,used => 1 51",
    );
}

#[test]
fn a_new_limit_is_no_change_of_period() {
    play_each(
        FIXED,
        "CHARGE k 1mo 1000 COST 900 AT @2024-03-04T12:00
        CHARGE k 1mo 2000 COST 20 AT @2024-03-20T12:00
        INFO k 1d 100 AT @2024-03-20T13:00 RETURN used == 920",
    );
}

#[test]
fn a_new_from_or_zone_closes_only_the_period_of_the_latest_charge() {
    play_each(
        FIXED,
        "CHARGE month 1mo 9 COST 9 AT @2027-01-04T12:00
        CHARGE month 1mo 9 FROM @2026-12-10 AT @2027-01-09 RETURN allowed,wait_ms => 0 86400000
        CHARGE month 1mo 9 FROM @2026-12-10 AT @2027-01-10 RETURN allowed,used => 1 1
        CHARGE day 1d 9 COST 9 AT @2024-03-01T12:00
        CHARGE day 1d 9 FROM @2024-01-01T23:00 AT @2024-03-01T22:00 RETURN allowed,wait_ms => 0 3600000
        CHARGE day 1d 9 FROM @2024-01-01T23:00 AT @2024-03-01T23:00 RETURN allowed,used => 1 1
        CHARGE zone 1d 9 COST 9 AT @2024-03-01T12:00
        CHARGE zone 1d 9 TZ Asia/Tokyo AT @2024-03-01T23:00+09 RETURN allowed,wait_ms => 0 3600000
        CHARGE zone 1d 9 TZ Asia/Tokyo AT @2024-03-02T00:00+09 RETURN allowed,used => 1 1",
    );
}

#[test]
fn a_sliding_rule_counts_the_period_from_its_latest_charge() {
    each(FIXED, |redis, variant| {
        for sliding in ["PACKED", "BUCKETS 60"] {
            if sliding == "PACKED" && HASHES.contains(&variant) {
                continue;
            }
            let transcript = format!(
                "DEL k
                CHARGE k 1mo 1000 COST 800 AT @2024-03-01
                CHARGE k 1mo 1000 COST 100 AT @2024-03-04T12:00
                SW.ACQUIRE k 1h 100 {sliding} AT @2024-03-04T12:10 RETURN allowed,used,wait_ms => 0 900 3000000
                SW.ACQUIRE k 1h 100 {sliding} AT @2024-03-04T13:00 RETURN allowed,used => 1 1
                SW.ACQUIRE k 1h 100 {sliding} AT @2024-03-31T23:30 RETURN allowed,used => 1 1
                INFO k 1mo 1000 AT @2024-03-31T23:40 RETURN used == 902"
            );
            variant.play(redis, &transcript);
        }
    });
}

#[test]
fn a_period_is_one_entry_however_many_charges_it_has() {
    each(FIXED, |redis, variant| {
        let charge = |call| variant.spell(&format!("CHARGE k 1d 9999 AT {}", T0 + call * MINUTE));
        assert!(!redis.pipeline::<bool>((0..5 * 1440).map(charge)).contains(&false));
        assert_eq!(redis.text("TYPE k") == "hash", HASHES.contains(&variant));
        play(redis, "MEMORY USAGE k => 1..300");
    });
}

#[test]
fn a_renewal_in_the_next_period_leaves_the_last_periods_total() {
    play_each(
        FIXED,
        "CHARGE k 1d 9 COST 4 ID a AT @2024-03-01T23:00
        CHARGE k 1d 9 COST 4 ID a RENEW AT @2024-03-02T01:00 RETURN repeat,previous,used => 0 4 4",
    );
}
