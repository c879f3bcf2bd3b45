//! Timelines worked out by hand.

use crate::support::*;
use crate::transcript::play_alone;

fn timeline(kind: Kind, rule: &str, steps: &[(&str, i64, [i64; 4])]) {
    for_each([kind, kind.packed()], |redis, kind| {
        for (options, time, expected) in steps {
            let line = kind.charge(&format!("k {rule} {options} AT {time}"));
            assert_eq!(info(redis, &line), *expected, "{line}");
        }
        assert_eq!(redis.text("TYPE k"), kind.key_type());
    });
}

#[test]
fn a_log_frees_each_unit_one_window_later() {
    let steps = [
        ("", 0, [1, 2, 0, 5000]),
        ("", 0, [1, 1, 0, 5000]),
        ("", 2000, [1, 0, 0, 5000]),
        ("", 3000, [0, 0, 2000, 4000]),
        ("", 4999, [0, 0, 1, 2001]),
        ("", 5000, [1, 1, 0, 5000]),
    ];
    timeline(LOG, "5 3", &steps);
}

#[test]
fn buckets_free_units_one_window_after_their_end() {
    let steps = [
        ("COST 10", 5000, [1, 0, 0, 64999]),
        ("", 65000, [0, 0, 4999, 4999]),
        ("", 69998, [0, 0, 1, 1]),
        ("", 69999, [1, 9, 0, 60000]),
    ];
    timeline(Kind { algorithm: Algorithm::Buckets(6), packed: false }, "60 10", &steps);
}

#[test]
fn the_weighted_estimate_fades_the_previous_window() {
    let steps = [
        ("COST 5", 10000, [1, 2, 0, 98001]),
        ("COST 3", 75000, [1, 1, 0, 85001]),
        ("", 78000, [1, 0, 0, 87001]),
        ("", 78000, [0, 0, 6001, 87001]),
    ];
    timeline(WEIGHTED, "1m 7", &steps);
}

#[test]
fn reservations_queue_until_the_wait_is_too_long() {
    let replies = [
        [1, 1, 0, 1000],
        [1, 0, 0, 1000],
        [1, 0, 1000, 2000],
        [1, 0, 1000, 2000],
        [0, 0, 2000, 2000],
    ];
    timeline(LOG, "1 2 RESERVE 1500ms", &replies.map(|reply| ("", 0, reply)));
}

#[test]
fn a_counter_has_sixty_buckets_by_default() {
    let server = Server::start();
    assert_eq!(info(&mut server.connect(), "SWC.INCR k 60 1 AT 0"), [1, 0, 0, 60999]);
}

#[test]
fn replies_are_the_same_in_resp2_and_resp3() {
    let server = Server::start();
    let replies = ["", "/?protocol=resp3"].map(|protocol| {
        let mut redis = server.connect_with(protocol);
        redis.run("FLUSHALL");
        let lines = [
            "SW.ACQUIRE k 60 1 ID a AT 0 WITHINFO",
            "SW.ACQUIRE k 60 1 AT 0 WITHINFO",
            "SW.ACQUIRE k 60 1 AT 0",
        ];
        lines.map(|line| redis.query::<redis::Value>(line))
    });
    assert_eq!(replies[0], replies[1]);
    assert_eq!(
        format!("{:?}", replies[0][1]),
        "array([int(0), int(0), int(60000), int(60000), nil])"
    );
}

#[test]
fn two_windows_give_the_tighter_one() {
    play_alone(
        "SW.ACQUIRE a 2/s,3/m RETURN allowed,limit,remaining,wait_ms AT 0 => 1 2 1 0
        SW.ACQUIRE a 2/s,3/m RETURN allowed,limit,remaining,wait_ms AT 0 => 1 2 0 0
        SW.ACQUIRE a 2/s,3/m RETURN allowed,limit,remaining,wait_ms AT 500 == 0 2 0 500
        SW.ACQUIRE a 2/s,3/m RETURN allowed,limit,remaining,wait_ms AT 1000 => 1 3 0 0
        SW.ACQUIRE a 2/s,3/m RETURN allowed,limit,remaining,wait_ms AT 2000 == 0 3 0 58000",
    );
}

#[test]
fn the_second_denial_bans_for_a_minute() {
    let call =
        |at| format!("SW.ACQUIRE b 1/s BAN 1m AFTER 2 RETURN allowed,wait_ms,banned_ms AT {at}");
    assert_eq!(
        Server::start().connect().pipeline::<[i64; 3]>([0, 100, 200, 30_200, 60_200].map(call)),
        [[1, 0, 0], [0, 900, 0], [0, 60_000, 60_000], [0, 30_000, 30_000], [1, 0, 0]]
    );
}

#[test]
fn a_monthly_quota_returns_on_the_first() {
    play_alone(
        "SWC.INCR c 1/month FIXED RETURN allowed,wait_ms AT 1801439999000 => 1 0
        SWC.INCR c 1/month FIXED RETURN allowed,wait_ms AT 1801439999000 == 0 1000",
    );
}

#[test]
fn an_estimate_is_settled_down_and_then_past_the_limit() {
    play_alone(
        "SW.ACQUIRE d 100/m COST 40 ID x AT 0 => 1
        SW.SETTLE d x 25 AT 0 => 40
        SW.SETTLE d x 25 AT 0 == 25
        SW.SETTLE d x 130 AT 0 => 25
        SW.INFO d 100/m AT 0 RETURN used == 130",
    );
}
