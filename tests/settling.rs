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
                "SW.REFUND k {receipt} 900 => 100
                SW.REFUND k {receipt} 900 == 0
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
        SW.REFUND k $first 60 => 60
        SW.REFUND k $first 60 => 40
        SW.REFUND k $first 60 == 0
        AVAILABLE k 1h 1000 AT 0 == 900
        SW.REFUND k $second 1000 => 100",
    );
}

#[test]
fn a_resent_settlement_changes_nothing() {
    for id in ["", "ID job"] {
        let transcript = format!(
            "CHARGE k 1h 10000 COST 4000 {id} AT 0 RETURN receipt => $receipt
            SW.SETTLE k $receipt 2000 => 4000
            SW.SETTLE k $receipt 2000 == 2000
            AVAILABLE k 1h 10000 AT 0 == 8000
            CHARGE k 1h 10000 AT 0
            SW.SETTLE k $receipt 13000.0 => 2000
            SW.SETTLE k $receipt 13000 == 13000
            INFO k 1h 10000 AT 0 RETURN used,remaining == 13001 0
            SW.REFUND k $receipt 12000 => 12000
            SW.SETTLE k $receipt 0 => 1000
            SW.SETTLE k $receipt 0 == nil
            SW.SETTLE k $receipt 5 == nil
            AVAILABLE k 1h 10000 AT 0 == 9999"
        );
        play_each(VARIANTS, &transcript);
    }
}

#[test]
fn a_charge_is_settled_at_its_own_time() {
    play_each(
        RESERVING,
        "CHARGE k 1h 100 AT 59999 RETURN receipt => $early
        CHARGE k 1h 100 AT 1800000
        SW.SETTLE k $early 99 => 1
        TTL k 1h 100 AT 1800000 == 1859999
        AVAILABLE k 1h 100 AT 3659999 == 99",
    );
}

#[test]
fn settling_to_zero_frees_the_id() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 100 AT 0
        CHARGE k 1h 100 ID x AT 0
        SW.SETTLE k x 0 => 1
        CHARGE k 1h 100 COST 50 ID x AT 0 RETURN allowed,repeat,used => 1 0 51",
    );
}

#[test]
fn a_receipt_is_void_once_its_charge_has_gone_and_on_any_other_key() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 100 AT 0 RETURN receipt => $receipt
        CHARGE other 1h 100 AT 0
        SW.SETTLE other $receipt 0 == nil
        SW.REFUND other $receipt 1 == 0
        SW.SETTLE missing $receipt 5 == nil
        SW.SETTLE k nonsense 5 == nil
        SW.SETTLE k 0 5 == nil
        SW.REFUND k 0:1 1 == 0
        DEL k
        CHARGE k 1h 100 AT 0 RETURN receipt => $later
        SW.SETTLE k $receipt 0 == nil
        CHARGE k 1h 100 AT 36000000
        SW.SETTLE k $later 7 == nil
        AVAILABLE k 1h 100 AT 36000000 == 99",
    );
}
