//! The one move from a plain store to the packed one.

use crate::support::*;
use crate::transcript::*;

/// Checks that `call` moves a plain key with its receipts and expiry, on a replica too, and adds
/// `added` to the units that count at 20 minutes.
fn assert_moves(variants: &[Variant], call: &str, added: i64) {
    let server = Server::start();
    let (replica, mut redis) = (server.replica(""), server.connect());
    for &variant in variants {
        redis.run("FLUSHALL");
        let receipts = [0, 0, 10 * MINUTE, 20 * MINUTE]
            .map(|time| receipt(&mut redis, &variant.spell(&format!("CHARGE k 1h 9 AT {time}"))));
        assert_ne!(redis.text("TYPE k"), "string");
        let expiry = redis.int("PEXPIRETIME k");
        variant.play(
            &mut redis,
            &format!("{} \n TYPE k => string", call.replace("LAST", &receipts[3])),
        );
        assert!(redis.int("PEXPIRETIME k") >= expiry, "{variant:?}: {call}");
        server.sync(&replica);
        assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
        let transcript = format!(
            "INFO k 1h 9 AT 1200000 RETURN used == {used}
            SW.REFUND k {0} 9 AT 1200000 => 1
            SW.REFUND k {0} 9 AT 1200000 == 0
            SW.SETTLE k {1} 3 AT 1200000 => 1
            SW.SETTLE k {2} 0 AT 1200000 => 1
            INFO k 1h 9 AT 1200000 RETURN used == {used}
            TYPE k => string",
            receipts[0],
            receipts[1],
            receipts[2],
            used = 4 + added
        );
        variant.play(&mut redis, &transcript);
    }
}

#[test]
fn a_sorted_set_moves_for_another_cost_or_a_ban() {
    assert_moves(SORTED_SET, "CHARGE k 1h 9 COST 2 AT 1200000 => 1", 2);
    assert_moves(SORTED_SET, "SW.MACQUIRE a 1h 9 AND k 1h 9 COST 3 AT 1200000 => 1", 3);
    assert_moves(SORTED_SET, "SW.SETTLE k LAST 5 AT 1200000 => 1", 4);
    assert_moves(SORTED_SET, "SW.BAN k 1m AT 1200000 => 0", 0);
    assert_moves(SORTED_SET, "CHARGE k 1h 4 BAN 1m AFTER 2 AT 1200000 => 0", 0);
}

#[test]
fn a_hash_moves_for_an_id_a_refund_a_ban_or_a_charge_out_of_order() {
    assert_moves(HASHES, "CHARGE k 1h 9 ID a AT 1200000 => 1", 1);
    assert_moves(HASHES, "SW.REFUND k LAST 1 AT 1200000 => 1", -1);
    assert_moves(HASHES, "SW.SETTLE k LAST 5 AT 1200000 => 1", 4);
    assert_moves(HASHES, "SW.BAN k 1m AT 1200000 => 0", 0);
    assert_moves(HASHES, "CHARGE k 1h 4 BAN 1m AT 1200000 => 0", 0);
    assert_moves(&HASHES[..1], "CHARGE k 1h 9 AT 300000 => 1", 1);
    assert_moves(&HASHES[..1], "CHARGE k 1h 4 RESERVE 1h AT 1200000", 1);
}

#[test]
fn a_hash_moves_for_its_129th_bucket() {
    each(&[Variant("BUCKETS 3600")], |redis, variant| {
        let charge = |second: i64| variant.spell(&format!("CHARGE k 1h 200 AT {}", second * 1000));
        redis.pipeline::<bool>((0..128).map(charge));
        variant.play(
            redis,
            "TYPE k => hash
            CHARGE k 1h 200 AT 128000 RETURN used => 129
            TYPE k => string",
        );
    });
}

#[test]
fn ids_move_with_their_sorted_set() {
    play_alone(
        "SW.ACQUIRE k 1h 9 ID a AT 0
        SW.ACQUIRE k 1h 9 ID b AT 1000
        SW.ACQUIRE k 1h 9 ID b RENEW AT 2000
        SW.ACQUIRE k 1h 9 ID c AT 2000
        SW.SETTLE k c 0 AT 2000 => 1
        TYPE k => zset
        SW.ACQUIRE k 1h 9 COST 2 AT 3000
        SW.ACQUIRE k 1h 9 ID a AT 3000 RETURN repeat,used == 1 4
        SW.ACQUIRE k 1h 9 ID b COST 2 AT 3000 !! ERR ... ID
        SW.ACQUIRE k 1h 9 ID b AT 3601999 RETURN repeat == 1
        SW.ACQUIRE k 1h 9 ID a AT 3601999 RETURN repeat => 0",
    );
}

#[test]
fn a_call_that_changes_nothing_moves_nothing() {
    play_each(
        &[SORTED_SET, HASHES].concat(),
        "CHARGE k 1h 2 AT 0 RETURN receipt => $receipt
        CHARGE k 1h 2 COST 2 ID a AT 0 == 0
        CHARGE k 1h 2 COST 0 ID a AT 0 == 1
        CHARGE k 1h 2 COST 2 ID a SHADOW AT 0 == 1
        CHARGE k 1h 2 COST 1000000000000000 ID a FORCE AT 0 !! ERR ... 10^15
        SW.MACQUIRE k 1h 9 OPTIONS COST 2 ID a BAN 1h AND shut 1h 0 AT 0 == 0
        INFO k 9/h COST 2 AT 0 RETURN allowed == 1
        SW.SETTLE k $receipt 1 AT 1200000 == 1
        SW.REFUND k $receipt 0 AT 1200000 == 0
        SW.SETTLE k unknown 5 AT 1200000 == nil
        SW.BAN k 0 AT 0 == 0",
    );
}

#[test]
fn a_read_of_the_other_family_is_told_the_right_command() {
    play_each(
        HASHES,
        "CHARGE counter 1h 5
        SW.AVAILABLE counter 1h 5 !! WRONGTYPE ... SWC.AVAILABLE
        SW.ACQUIRE counter 1h 5 !! WRONGTYPE ... SWC.INCR
        SW.ACQUIRE log 1h 5
        AVAILABLE log 1h 5 !! WRONGTYPE ... SW.AVAILABLE",
    );
}
