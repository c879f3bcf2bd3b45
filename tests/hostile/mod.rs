//! Limiter keys edited by hand. None may crash or hang the server, or lock a key for good.

mod damage;
pub mod keys;
mod random_edits;

use keys::{Charge, format_1_hash, format_1_sorted_set};

use crate::support::*;

#[test]
fn scores_that_are_no_time_do_not_count() {
    for_each([LOG], |redis, _| {
        redis.run("ZADD k +inf a -inf b 1e300 c -5 d 1700000000000000 e 0 f");
        redis.run("EXPIRE k 3600");
        assert_eq!(info(redis, "SW.ACQUIRE k 1h 3 AT 0"), [1, 1, 0, 3_600_000]);
        redis.run("ZADD k +inf a");
        assert_eq!(info(redis, "SW.ACQUIRE k 1h 3 ID a AT 0"), [1, 0, 0, 3_600_000]);
        assert!((1..=7200).contains(&redis.int("TTL k")));
    });
}

#[test]
fn a_set_with_only_such_scores_is_refused() {
    for_each([LOG], |redis, _| {
        redis.run("ZADD k +inf a -inf b 1e300 c -5 d");
        redis.run("EXPIRE k 3600");
        assert!(redis.error("SW.ACQUIRE k 1h 2 AT 0").starts_with("WRONGTYPE"));
        assert_eq!(redis.int("ZCARD k"), 4);
    });
}

#[test]
fn a_format_1_set_with_costs_is_counted_as_a_person_or_a_script_left_it() {
    for count in [3, 2000] {
        for_each([LOG], |redis, _| {
            let charge =
                |index: i64| Charge { time: T0 + index, cost: 10 * index, is_named: false };
            format_1_sorted_set(redis, &Vec::from_iter((1..=count).map(charge)));
            let (rule, total) =
                (format!("k 1h 99999999 AT {}", T0 + count), 5 * count * (count + 1));
            assert_eq!(redis.int(&format!("SW.AVAILABLE {rule}")), 99_999_999 - total);
            redis.run(&format!("ZREMRANGEBYSCORE k {0} {0}", T0 + 2));
            assert_eq!(redis.int(&format!("SW.AVAILABLE {rule}")), 99_999_999 - total + 20);
            redis.run(&format!("ZADD k {T0} script-1 {T0} script-2"));
            assert_eq!(info(redis, &format!("SW.ACQUIRE {rule}"))[1], 99_999_999 - total + 17);
            assert_eq!(redis.text("TYPE k"), "string");
        });
    }
}

#[test]
fn a_hash_with_a_broken_link_keeps_its_newest_bucket_and_goes_on_limiting() {
    for is_format_1 in [false, true] {
        for_each([BUCKETS], |redis, _| {
            let charge =
                |minute: i64| Charge { time: T0 + minute * 60_000, cost: 1, is_named: false };
            let charges = Vec::from_iter((0..5).map(charge));
            if is_format_1 {
                format_1_hash(redis, &charges);
            } else {
                keys::charge_all(redis, BUCKETS, &charges);
            }
            assert_eq!(redis.int(&format!("HDEL k {}", T0 + 59_999)), 1);
            let line = format!("SWC.INCR k 1h 3 AT {}", T0 + 3_700_000);
            assert_eq!(redis.pipeline::<i64>(vec![line; 3]), [1, 1, 0]);
        });
    }
}

#[test]
fn a_cut_or_newer_packed_value_says_so() {
    for_each([LOG.packed()], |redis, kind| {
        redis.pipeline::<bool>((0..1000).map(|time| kind.charge(&format!("k 1h 5000 AT {time}"))));
        let value: Vec<u8> = redis.query("GET k");
        for len in [50, 300, value.len() - 256, value.len() - 1] {
            command("SET k").arg(&value[..len]).exec(&mut **redis).unwrap();
            assert!(redis.error("SW.ACQUIRE k 1h 5000").contains("damaged"), "{len}");
        }
        command("SETRANGE k 3").arg([4u8].as_slice()).exec(&mut **redis).unwrap();
        assert!(redis.error("SW.AVAILABLE k 1h 5000").contains("format 4"));
    });
}

#[test]
fn a_panic_becomes_an_error_and_is_logged_and_counted() {
    let server = Server::checked();
    let mut redis = server.connect();
    assert!(redis.error("SW.REFUND k sw:panic 1").starts_with("ERR internal error"));
    assert_eq!((redis.int("SW.ACQUIRE k 1h 1"), redis.info_number("sw", "sw_panics")), (1, 1.0));
    assert!(server.log().contains("sw panicked at src/command/amend.rs"));
    // The harness fails any test whose server logged a panic.
    std::fs::write(server.dir().join("server.log"), "").unwrap();
}
