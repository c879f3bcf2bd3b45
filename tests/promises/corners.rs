//! Corners of the promises that random calls seldom reach.

use crate::support::*;
use crate::transcript::play;

/// Years ahead of the server's clock.
const WILD: i64 = 1 << 44;

#[test]
fn a_new_calendar_period_keeps_what_a_shorter_window_counts() {
    for_each([BUCKETS, BUCKETS.packed()], |redis, kind| {
        let mut calls = |now: i64| {
            let day = format!(
                "SWC.INCR k 1d 100 FIXED {} AT {now}",
                if kind.packed { "PACKED" } else { "" }
            );
            redis.pipeline::<i64>([day, kind.charge(&format!("k 1m 2 AT {now}"))])
        };
        assert_eq!([calls(T0 - 1000), calls(T0)], [[1, 1], [1, 0]]);
    });
}

#[test]
fn a_faded_weighted_entry_is_renewed_only_if_it_has_room() {
    for_each([WEIGHTED], |redis, kind| {
        redis.run(&kind.charge("k 1m 10 COST 10 ID a AT 0"));
        redis.run(&kind.charge("k 1m 10 COST 9 ID b AT 114000"));
        let renew = kind.charge("k 1m 10 COST 10 ID a RENEW AT 114000 RETURN allowed,used");
        assert_eq!(redis.query::<[i64; 2]>(&renew), [0, 10]);
        redis.run("SW.SETTLE k b 0 AT 114000");
        assert_eq!(redis.query::<[i64; 2]>(&renew), [1, 10]);
    });
}

#[test]
fn a_clock_far_ahead_neither_lifts_a_ban_nor_locks_a_key_or_an_id() {
    for_each([LOG, LOG.packed()], |redis, kind| {
        redis.run(&kind.charge("id 1h 5"));
        let ahead = (redis.query::<[i64; 2]>("TIME")[0] + 60 * 86_400) * 1000;
        redis.run(&format!("SW.ACQUIRE id 1h 5 ID a AT {ahead}"));
        assert_eq!(redis.query::<[i64; 2]>("SW.ACQUIRE id 1h 5 ID a RETURN allowed,used"), [1, 2]);
    });
    for_each([LOG.packed()], |redis, _| {
        redis.run("SW.BAN banned 1h");
        redis.run(&format!("SW.ACQUIRE banned 5/m AT {WILD}"));
        assert_eq!(redis.int("SW.ACQUIRE banned 5/m"), 0);

        redis.run("SW.ACQUIRE k 2/h");
        redis.run(&format!("SW.ACQUIRE k 2/h COST 3 BAN 1m AT {WILD}"));
        for mode in ["", "FORCE", "FORCE"] {
            let [banned]: [i64; 1] =
                redis.query(&format!("SW.ACQUIRE k 5/d {mode} RETURN banned_ms"));
            assert!(banned <= 2 * 3_600_000, "{banned}");
        }
    });
}

#[test]
fn denials_count_toward_a_ban_on_a_clock_that_is_behind_or_ahead() {
    for_each([LOG.packed()], |redis, _| {
        for now in [0, WILD] {
            let line = |cost| {
                format!(
                    "SW.ACQUIRE k{now} 1/m COST {cost} BAN 1h AFTER 2 AT {now} RETURN banned_ms"
                )
            };
            assert_eq!(redis.pipeline::<[i64; 1]>([2, 1, 1].map(line)), [[0], [0], [3_600_000]]);
        }
    });
}

#[test]
fn a_ban_or_an_override_from_a_clock_far_ahead_ends_when_a_denial_says() {
    let server = Server::start();
    let mut redis = server.connect();
    for closing in ["SW.BAN k 100ms", "SW.OVERRIDE k 100ms 0/d"] {
        play(&mut redis, &format!("DEL k \n SW.ACQUIRE k 5/d \n {closing} AT {WILD}"));
        let call = "SW.ACQUIRE k 5/d RETURN allowed,wait_ms,now_ms";
        let [_, wait, start]: [i64; 3] = redis.query(call);
        assert!(wait <= 100, "{closing}: a wait of {wait}");
        wait_until("the wait is over", || server_now(&mut redis) >= start + wait);
        assert_eq!(redis.query::<[i64; 3]>(call)[0], 1, "{closing}");
    }
}
