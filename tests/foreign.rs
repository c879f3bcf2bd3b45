//! A sorted set that is not a limiter's is never changed.

use crate::support::*;
use crate::transcript::*;

/// Every call that could write to `k` gets `error`.
fn assert_no_write_passes(redis: &mut Connection, error: &str) {
    let transcript = format!(
        "SW.ACQUIRE k 1m 10 !! {error}
        SW.ACQUIRE k 10/m COST 2 FORCE !! {error}
        SW.ACQUIRE k 1m 10 ID a RENEW RESERVE 1h !! {error}
        SW.ACQUIRE k 1m 0 BAN 1h !! {error}
        SW.ACQUIRE k 1m 10 SHADOW !! {error}
        SW.MACQUIRE new 1m 10 AND k 1m 10 !! {error}
        SW.ACQUIRE k 1m 10 ID a COST 0 SETTLE !! {error}
        SW.BAN k 1h !! {error}
        SW.BAN k 0 !! {error}
        SW.OVERRIDE k 1h 10/m !! {error}
        SW.OVERRIDE k 0 !! {error}
        SW.RESET k !! {error}
        SW.REFUND k a 1 !! {error}
        SW.SETTLE k b 5 !! {error}
        SWC.INCR k 1m 10 !! WRONGTYPE"
    );
    play(redis, &transcript);
}

#[test]
fn a_set_with_no_times_is_refused_even_with_an_expiry() {
    let server = Server::start();
    let mut redis = server.connect();
    for members in ["100 a 250 b", "0 a 0 b", "-5 a 0.5 b", "-inf a +inf b", "3471579339700058 a"] {
        play(&mut redis, &format!("DEL k \n ZADD k {members}"));
        for error in ["WRONGTYPE", "WRONGTYPE ... ten years"] {
            assert_no_write_passes(&mut redis, error);
            play(
                &mut redis,
                "SW.AVAILABLE k 1m 10 !! WRONGTYPE ... ten years
                SW.TTL k 1m 10 !! WRONGTYPE ... ten years
                SW.INFO k 10/m !! WRONGTYPE ... ten years
                SW.ACQUIRE k 1m 10 SCORES s !! WRONGTYPE ... ten years
                EXPIRE k 1000",
            );
        }
    }
}

#[test]
fn a_set_of_times_with_no_expiry_is_refused_until_expire_hands_it_over() {
    let server = Server::start();
    let mut redis = server.connect();
    let now = server_now(&mut redis);
    let past_jobs = Vec::from_iter((0..49).map(|hours| now - hours * HOUR));
    for times in [past_jobs, vec![now + DAY], vec![now, now - 2 * MINUTE - 1]] {
        redis.run("DEL k");
        redis.pipeline::<i64>(times.iter().map(|time| format!("ZADD k {time} job{time}")));
        assert_no_write_passes(&mut redis, "WRONGTYPE ... EXPIRE");
        let transcript = format!(
            "SW.REFUND k job{0} 1 !! WRONGTYPE ... EXPIRE
            SW.SETTLE k job{0} 0 !! WRONGTYPE ... EXPIRE
            EXPIRE k 100
            SW.ACQUIRE k 1m 10 => 1",
            times[0]
        );
        play(&mut redis, &transcript);
    }
}

#[test]
fn the_set_of_a_script_that_sets_no_expiry_is_taken_but_only_by_a_charge() {
    let transcript = format!(
        "ZADD k {} a {T0} b
        SW.REFUND k b 1 AT {T0} !! WRONGTYPE ... EXPIRE
        SW.RESET k AT {T0} !! WRONGTYPE ... EXPIRE
        SW.OVERRIDE k 1h 5/m AT {T0} !! WRONGTYPE ... EXPIRE
        SW.BAN k 1h AT {T0} !! WRONGTYPE ... EXPIRE
        SW.ACQUIRE k 1m 10 AT {T0} RETURN allowed,used => 1 2
        SW.REFUND k b 1 AT {T0} => 1",
        T0 - 2 * MINUTE
    );
    play_alone(&transcript);
}

#[test]
fn a_few_stray_scores_in_a_limiters_set_are_ignored() {
    play_alone(
        "SW.ACQUIRE k 1h 3
        ZADD k -inf a -5 b 250 c 1e300 d +inf e
        SW.AVAILABLE k 1h 3 == 2
        SW.ACQUIRE k 1h 3 RETURN allowed,used => 1 2
        SW.ACQUIRE k 1h 9 COST 2 RETURN allowed,used => 1 4",
    );
}

#[test]
fn no_new_command_touches_another_type() {
    for value in ["SET k hello", "SET k 12", "RPUSH k a", "SADD k a", "HSET k name x"] {
        let transcript = format!(
            "{value}
            EXPIRE k 1000
            SW.BAN k 1h !! WRONGTYPE
            SW.BAN k 0 !! WRONGTYPE
            SW.SETTLE k a 0 !! WRONGTYPE
            SW.OVERRIDE k 1h 5/m !! WRONGTYPE
            SW.OVERRIDE k 0 !! WRONGTYPE
            SW.RESET k !! WRONGTYPE
            SW.INFO k !! WRONGTYPE
            SW.INFO k 5/m !! WRONGTYPE
            SW.ACQUIRE k 5/m ID a COST 1 SETTLE !! WRONGTYPE
            SW.ACQUIRE k 0/m BAN 1h !! WRONGTYPE
            SWC.INCR k 5/month FIXED ID a !! WRONGTYPE"
        );
        play_alone(&transcript);
    }
}

#[test]
fn a_replay_far_from_the_present_amends_a_sorted_set_only_with_at() {
    play_alone(
        "SW.ACQUIRE k 1h 9 ID a AT 0
        SW.ACQUIRE k 1h 9 ID b AT 0
        SW.REFUND k a 1 !! WRONGTYPE ... ten years
        SW.SETTLE k b 5 !! WRONGTYPE ... ten years
        SW.RESET k !! WRONGTYPE
        SW.REFUND k a 1 AT 0 => 1
        SW.RESET k AT 0 => 1",
    );
}
