//! A receipt names one charge: `SW.REFUND` and `SW.SETTLE`.

use crate::support::*;
use crate::transcript::*;

#[test]
fn a_refund_does_not_reach_the_rest_of_its_bucket() {
    each(VARIANTS, |redis, variant| {
        let charge = variant.spell("CHARGE k 1h 1000 COST 100 AT 0");
        let receipts = [(); 10].map(|()| receipt(redis, &charge));
        for (refunded, receipt) in (1..).zip(&receipts) {
            let transcript = format!(
                "SW.REFUND k {receipt} 900 AT 0 => 100
                SW.REFUND k {receipt} 900 AT 0 == 0
                AVAILABLE k 1h 1000 AT 0 == {}",
                refunded * 100
            );
            variant.play(redis, &transcript);
        }
    });
}

#[test]
fn repeated_refunds_stop_at_what_the_charge_holds() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 1000 COST 100 AT 0 RETURN receipt => $first
        CHARGE k 1h 1000 COST 100 AT 0 RETURN receipt => $second
        SW.REFUND k $first 60 AT 0 => 60
        SW.REFUND k $first 60 AT 0 => 40
        SW.REFUND k $first 60 AT 0 == 0
        AVAILABLE k 1h 1000 AT 0 == 900
        SW.REFUND k $second 1000 AT 0 => 100",
    );
}

#[test]
fn a_resent_settlement_changes_nothing() {
    for id in ["", "ID job"] {
        let transcript = format!(
            "CHARGE k 1h 10000 COST 4000 {id} AT 0 RETURN receipt => $receipt
            SW.SETTLE k $receipt 2000 AT 0 => 4000
            SW.SETTLE k $receipt 2000 AT 0 == 2000
            AVAILABLE k 1h 10000 AT 0 == 8000
            CHARGE k 1h 10000 AT 0
            SW.SETTLE k $receipt 13000.0 AT 0 => 2000
            SW.SETTLE k $receipt 13000 AT 0 == 13000
            INFO k 1h 10000 AT 0 RETURN used,remaining == 13001 0
            SW.REFUND k $receipt 12000 AT 0 => 12000
            SW.SETTLE k $receipt 0 AT 0 => 1000
            SW.SETTLE k $receipt 0 AT 0 == nil
            SW.SETTLE k $receipt 5 AT 0 == nil
            AVAILABLE k 1h 10000 AT 0 == 9999"
        );
        play_each(VARIANTS, &transcript);
    }
}

#[test]
fn a_raised_charge_moves_to_the_calls_time() {
    for id in ["", "ID job"] {
        let transcript = format!(
            "CHARGE k 1h 100 {id} AT 59999 RETURN receipt => $early
            CHARGE k 1h 100 AT 599999
            SW.SETTLE k $early 99 AT 1799999 => 1
            SW.SETTLE k $early 99 AT 2399999 == 99
            TTL k 1h 100 COST 2 AT 1799999 == 3600000
            AVAILABLE k 1h 100 AT 5399998 == 1
            AVAILABLE k 1h 100 AT 5399999 == 100
            SW.REFUND k $early 500 AT 2399999 => 99
            AVAILABLE k 1h 100 AT 2399999 == 99"
        );
        play_each(RESERVING, &transcript);
    }
    play_each(
        &VARIANTS[4..6],
        "CHARGE k 1h 100 COST 10 AT 0 RETURN receipt => $early
        CHARGE k 1h 100 COST 4 AT 0
        SW.SETTLE k $early 50 AT 5400000 => 10
        INFO k 1h 100 AT 5400000 RETURN previous,current == 4 50",
    );
}

#[test]
fn a_lowered_charge_stays_where_it_is() {
    play_each(
        RESERVING,
        "CHARGE k 1h 100 COST 90 AT 59999 RETURN receipt => $early
        SW.SETTLE k $early 50 AT 1800000 => 90
        SW.REFUND k $early 10 AT 1800000 => 10
        INFO k 1h 100 AT 1800000 RETURN used,reset_ms == 40 1859999",
    );
}

#[test]
fn a_raised_booking_never_moves_earlier() {
    play_each(
        RESERVING,
        "CHARGE k 1h 5 COST 5 AT 59999
        CHARGE k 1h 5 ID b RESERVE 1d AT 59999 RETURN wait_ms => 3600000
        SW.SETTLE k b 3 AT 119999 => 1
        CHARGE k 1h 5 ID b COST 4 SETTLE AT 119999 => 1
        CHARGE k 1h 5 ID b AT 119999 RETURN allowed,wait_ms == 0 3540000
        INFO k 1h 5 AT 3659999 RETURN used,reset_ms == 4 3600000",
    );
}

#[test]
fn a_fixed_charge_stays_in_its_period() {
    play_each(
        FIXED,
        "CHARGE k 1d 100 COST 10 AT @2024-03-01T09:00 RETURN receipt => $morning
        CHARGE k 1d 100 COST 5 ID night AT @2024-03-01T23:59
        SW.SETTLE k $morning 20 AT @2024-03-01T23:59:30 => 10
        CHARGE k 1d 100 AT @2024-03-02T00:00 RETURN previous,used => 25 1
        SW.SETTLE k $morning 40 AT @2024-03-02T00:01 => 20
        CHARGE k 1d 100 COST 50 ID night SETTLE AT @2024-03-02T00:02 RETURN previous,used => 90 1
        CHARGE k 1d 100 COST 50 ID night SETTLE AT @2024-03-02T00:03 RETURN previous,used == 90 1
        SW.REFUND k night 7 AT @2024-03-02T00:04 => 7
        INFO k 1d 100 AT @2024-03-01T12:00 RETURN used == 83",
    );
}

#[test]
fn usage_that_is_settled_after_its_window_counts_for_a_whole_one() {
    each(RESERVING, |redis, variant| {
        variant.play(
            redis,
            "CHARGE k 1h 10000 COST 100 ID a AT 59999
            AGE 6000000
            SW.SETTLE k a 50000 AT 6059999 => 100
            PTTL k => 3600000..7260000
            AVAILABLE k 1h 10000 AT 9659998 == 0
            AVAILABLE k 1h 10000 AT 9659999 == 10000",
        );
    });
}

#[test]
fn a_sorted_set_whose_charge_is_raised_lives_as_long_as_the_units_count() {
    let transcript = format!(
        "SW.ACQUIRE k 1h 10 ID a
        {}
        SW.SETTLE k a 50 => 1
        PTTL k => 3500000..7200000
        SW.TTL k 1h 10 => 3500000..3600000",
        rewind("k", 100 * MINUTE)
    );
    play_alone(&transcript);
}

#[test]
fn settling_to_zero_frees_the_id() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 100 AT 0
        CHARGE k 1h 100 ID x AT 0
        SW.SETTLE k x 0 AT 0 => 1
        CHARGE k 1h 100 COST 50 ID x AT 0 RETURN allowed,repeat,used => 1 0 51",
    );
}

#[test]
fn a_receipt_is_void_once_its_charge_has_gone_and_on_any_other_key() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 100 AT 0 RETURN receipt => $receipt
        CHARGE other 1h 100 AT 0
        SW.SETTLE other $receipt 0 AT 0 == nil
        SW.REFUND other $receipt 1 AT 0 == 0
        SW.SETTLE missing $receipt 5 AT 0 == nil
        SW.SETTLE k nonsense 5 AT 0 == nil
        SW.SETTLE k 0 5 AT 0 == nil
        SW.REFUND k 0:1 1 AT 0 == 0
        DEL k
        CHARGE k 1h 100 AT 0 RETURN receipt => $later
        SW.SETTLE k $receipt 0 AT 0 == nil
        CHARGE k 1h 100 AT 36000000
        SW.SETTLE k $later 7 AT 36000000 == nil
        AVAILABLE k 1h 100 AT 36000000 == 99",
    );
}
