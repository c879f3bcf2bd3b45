//! The sorted set, as the Lua script keeps it.

use rand::prelude::*;
use sliding_window_harness::lua;
use uuid::Uuid;

use crate::support::*;
use crate::transcript::*;

#[test]
fn the_script_and_the_module_take_turns_as_the_script_alone_decides() {
    for_each([LOG], |redis, _| {
        let (sha, mut random, mut now) =
            (redis.load_script(lua::SORTED_SET), StdRng::seed_from_u64(7), T0);
        for limit in [3, 200] {
            let mut admitted = 0;
            for call in 0..3000 {
                now += random.random_range(0..60_000 / limit);
                let script =
                    |key: &str| format!("EVALSHA {sha} 1 {key}{limit} {now} 60 {limit} m{call}");
                let shared = if random.random() {
                    script("shared")
                } else {
                    format!("SW.ACQUIRE shared{limit} 60 {limit} AT {now}")
                };
                let expected = redis.int(&script("alone"));
                assert_eq!(redis.int(&shared), expected, "{shared}");
                admitted += expected;
            }
            assert!((1000..2000).contains(&admitted));
        }
    });
}

#[test]
fn at_cost_one_each_request_is_one_member() {
    for_each([LOG], |redis, _| {
        let generated = receipt(redis, "SW.ACQUIRE k 60 5 AT 1000");
        assert_eq!(Uuid::parse_str(&generated).unwrap().get_version_num(), 4);
        redis.run("SW.ACQUIRE k 60 5 ID ~job AT 2000");
        let members: Vec<(String, i64)> = redis.query("ZRANGE k 0 -1 WITHSCORES");
        assert_eq!(members, [(generated, 1000), ("~job".into(), 2000)]);
    });
}

#[test]
fn a_retry_is_free_and_does_not_move_its_entry() {
    for cost in [1, 3] {
        for_each([LOG], |redis, _| {
            let call = |now: i64| format!("SW.ACQUIRE k 60 {cost} COST {cost} ID job AT {now}");
            assert_eq!(info(redis, &call(0)), [1, 0, 0, 60_000]);
            let before = writes(redis);
            assert_eq!(info(redis, &call(59_999)), [1, 0, 0, 1]);
            assert_eq!((receipt(redis, &call(59_999)), writes(redis)), ("job".into(), before));
            assert_eq!(info(redis, &call(60_000)), [1, 0, 0, 60_000]);
        });
    }
}

#[test]
fn a_retried_reservation_keeps_its_turn() {
    for_each([LOG], |redis, _| {
        redis.run("SW.ACQUIRE k 60 1 AT 0");
        assert_eq!(
            info(redis, "SW.ACQUIRE k 60 1 ID job RESERVE 1m AT 0"),
            [1, 0, 60_000, 120_000]
        );
        assert_eq!(
            info(redis, "SW.ACQUIRE k 60 1 ID job RESERVE 1m AT 5000"),
            [1, 0, 55_000, 115_000]
        );
    });
}

#[test]
fn a_scripts_set_with_no_expiry_gets_one_that_outlives_its_ban_and_its_units() {
    for_each([LOG], |redis, _| {
        redis.run(&format!("ZADD k {T0} a"));
        assert_eq!(redis.int(&format!("SW.ACQUIRE k 1h 1 BAN 1s AT {T0}")), 0);
        assert!((HOUR..=2 * HOUR).contains(&redis.int("PTTL k")));
    });
}

#[test]
fn a_window_is_not_on_trial_until_a_backlog_has_gone() {
    for_each([LOG], |redis, _| {
        let now = server_now(redis);
        redis
            .pipeline::<i64>((0..1500).map(|member| format!("ZADD k {} {member}", now - 9 * HOUR)));
        redis.run(&format!("ZADD k {} longer", now - 90 * MINUTE));
        redis.run(&format!("PEXPIREAT k {}", now + 110 * MINUTE));
        assert_eq!(redis.pipeline::<i64>(vec!["SW.ACQUIRE k 1h 9".into(); 4]), [1; 4]);
        assert_eq!((redis.int("ZCARD k"), redis.int("ZRANK k longer")), (5, 0));
    });
}

#[test]
fn a_set_in_any_unit_asks_for_a_rule() {
    play_alone("SW.ACQUIRE k 1h 5 SCORES s \n SW.INFO k !! ERR ... rule");
}
