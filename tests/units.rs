//! `SCORES`: sharing a key with scripts that count in any unit. And `AT` in the wrong one.

use rand::prelude::*;
use sliding_window_harness::lua;

use crate::support::*;
use crate::transcript::*;

/// How a script writes a time, given in nanoseconds, as a score.
struct Scale {
    unit: &'static str,
    name: &'static str,
    score: fn(i64) -> String,
}

const WHOLE_SECONDS: Scale =
    Scale { unit: "s", name: "seconds", score: |ns| (ns / 1_000_000_000).to_string() };
const FINE_SCALES: [Scale; 4] = [
    Scale {
        unit: "s",
        name: "seconds",
        score: |ns| format!("{}.{:06}", ns / 1_000_000_000, ns / 1000 % 1_000_000),
    },
    Scale { unit: "ms", name: "milliseconds", score: |ns| (ns / 1_000_000).to_string() },
    Scale { unit: "us", name: "microseconds", score: |ns| (ns / 1000).to_string() },
    Scale { unit: "ns", name: "nanoseconds", score: |ns| ns.to_string() },
];
const ORDERS: [&str; 3] = ["check", "add", "undo"];

impl Scale {
    /// The script's call at `nanos`, for 5 a minute.
    fn script(&self, sha: &str, key: &str, nanos: i64, order: &str) -> String {
        let (now, left) = ((self.score)(nanos), (self.score)(nanos - MINUTE * 1_000_000));
        format!("EVALSHA {sha} 1 {key} {now} {left} 5 {} {order}", rand::random::<u64>())
    }

    fn module(&self, key: &str, now: i64) -> String {
        format!("SW.ACQUIRE {key} 60 5 SCORES {} AT {now}", self.unit)
    }
}

#[test]
fn taking_turns_decides_as_scripts_alone_do() {
    let server = Server::start();
    let mut redis = server.connect();
    let sha = redis.load_script(lua::ANY_UNIT);
    let scales = FINE_SCALES.iter().map(|scale| (scale, 1)).chain([(&WHOLE_SECONDS, 1000)]);
    for ((scale, tick), order) in scales.flat_map(|scale| ORDERS.map(|order| (scale, order))) {
        redis.run("FLUSHALL");
        let (mut random, mut now) = (StdRng::seed_from_u64(7), T0 + 123 / tick);
        let (mut shared, mut alone) = (Vec::new(), Vec::new());
        for _ in 0..1000 {
            // Steps of about two seconds bring many calls to the very edge of an entry's window.
            now += random.random_range(1..10) * 2000 + random.random_range(-1..=1) * tick;
            if random.random() {
                let nanos = now * 1_000_000 + random.random_range(0..1_000_000);
                shared.push(scale.script(&sha, "shared", nanos, order));
                alone.push(scale.script(&sha, "alone", nanos, order));
            } else {
                shared.push(scale.module("shared", now));
                alone.push(scale.script(&sha, "alone", now * 1_000_000, "check"));
            }
        }
        let expected = redis.pipeline::<i64>(alone);
        assert!(redis.pipeline::<i64>(shared) == expected, "{} {order}", scale.name);
        assert!((300..900).contains(&expected.iter().sum::<i64>()));
        assert_eq!(redis.text("TYPE shared"), "zset");
    }
}

/// Such a script dates its entries up to a second early, so that is all that the limit may lose.
#[test]
fn a_script_in_whole_seconds_shares_a_key_between_the_seconds_too() {
    let server = Server::start();
    let mut redis = server.connect();
    let sha = redis.load_script(lua::ANY_UNIT);
    for order in ["check", "undo"] {
        let (mut random, mut admitted) = (StdRng::seed_from_u64(8), Vec::new());
        for now in (0..2000).map(|call| T0 + call * 317) {
            let call = match random.random() {
                true => WHOLE_SECONDS.script(&sha, order, now * 1_000_000, order),
                false => WHOLE_SECONDS.module(order, now),
            };
            admitted.extend((redis.int(&call) == 1).then_some(now));
        }
        assert!(admitted.len() >= 50);
        assert!(admitted.windows(6).all(|six| (59_000..62_000).contains(&(six[5] - six[0]))));
    }
}

#[test]
fn a_full_key_in_another_unit_is_an_error_that_names_it() {
    let server = Server::start();
    let mut redis = server.connect();
    let sha = redis.load_script(lua::ANY_UNIT);
    for scale in FINE_SCALES.iter().chain([&WHOLE_SECONDS]) {
        redis.run("FLUSHALL");
        let nanos = server_now(&mut redis) * 1_000_000;
        redis.pipeline::<i64>((0..5).map(|_| scale.script(&sha, "k", nanos, "check")));
        for (unit, option) in ["s", "ms", "us", "ns"].map(|unit| (unit, format!("SCORES {unit}"))) {
            let error = format!("!! WRONGTYPE ... Unix {} ... SCORES {}", scale.name, scale.unit);
            let reply = if unit == scale.unit { "=> 0" } else { &error };
            for option in [&option[..]].into_iter().chain((unit == "ms").then_some("")) {
                let transcript = format!(
                    "SW.ACQUIRE k 60 5 {option} {reply}
                    SW.MACQUIRE new 60 5 AND k 5/m {option} {reply}
                    SW.AVAILABLE k 60 5 {option} {reply}
                    SW.INFO k 60 5 {option} RETURN allowed {reply}
                    ZCARD k => 5"
                );
                play(&mut redis, &transcript);
            }
        }
    }
}

#[test]
fn a_shared_set_never_leaves_its_store() {
    play_each(
        &[Variant("SCORES s"), Variant("scores US"), Variant("SCORES ns")],
        "SW.ACQUIRE k 1h 5 OPTIONS ID a => 1
        SW.ACQUIRE k 1h 5 OPTIONS ID b RENEW => 1
        SW.ACQUIRE k 1h 5 OPTIONS ID b RENEW RETURN repeat,used => 1 2
        SW.ACQUIRE k 1h 5 OPTIONS COST 2 !! ERR ... SCORES ... COST
        SW.ACQUIRE k 1h 5 OPTIONS BAN 1m !! ERR ... SCORES ... BAN
        SW.TTL k 1h 5 OPTIONS COST 3 == 0
        SW.SETTLE k a 2 !! ERR ... SCORES
        SW.BAN k 1m !! WRONGTYPE ... SCORES
        SW.OVERRIDE k 1m 9/h !! WRONGTYPE ... SCORES
        SW.ACQUIRE k 1h 5 OPTIONS ID a COST 2 SETTLE !! ERR ... SCORES ... COST
        SW.ACQUIRE k 1h 5 OPTIONS ID a COST 1 SETTLE == 1
        SW.ACQUIRE k 1h 5 OPTIONS ID a FOR 1s RETURN repeat == 1
        SW.SETTLE k a 1 == 1
        SW.REFUND k a 1 => 1
        SW.AVAILABLE k 1h 5 OPTIONS == 4
        TYPE k => zset
        SW.RESET k => 1
        EXISTS k => 0",
    );
}

#[test]
fn at_in_seconds_is_an_error_that_says_so() {
    each(VARIANTS, |redis, variant| {
        let now = server_now(redis) / 1000;
        for at in [now, now + 61, now - 3000, now + 3000] {
            let transcript = format!(
                "CHARGE k 1m 1 AT {at} !! ERR AT ... seconds
                CHARGE k 1m 1 AT {at}.25 !! ERR AT ... seconds
                SW.MACQUIRE a 1m 1 OPTIONS AND b 1m 1 AT {at} !! ERR AT ... seconds
                AVAILABLE k 1m 1 AT {at} !! ERR AT ... seconds
                INFO k 1m 1 AT {at} !! ERR AT ... seconds
                SW.INFO k AT {at} !! ERR AT ... seconds
                SW.SETTLE k a 1 AT {at} !! ERR AT ... seconds
                SW.REFUND k a 1 AT {at} !! ERR AT ... seconds
                SW.OVERRIDE k 1m 5/m AT {at} !! ERR AT ... seconds
                SW.RESET k AT {at} !! ERR AT ... seconds
                SW.BAN k 1m AT {at} !! ERR AT ... seconds"
            );
            variant.play(redis, &transcript);
        }
        variant.play(redis, &format!("CHARGE k 1m 1 AT {} => 1", now - 3700));
    });
}

#[test]
fn the_script_fails_on_a_key_with_costs_and_the_count_stays_right() {
    let server = Server::start();
    let mut redis = server.connect();
    let sha = redis.load_script(lua::SORTED_SET);
    let transcript = format!(
        "SW.ACQUIRE k 60 100 COST 90 AT 0
        SW.ACQUIRE k 60 100 COST 2 AT 50000
        EVALSHA {sha} 1 k 70000 60 100 member !! WRONGTYPE
        SW.AVAILABLE k 60 100 AT 70000 == 98"
    );
    play(&mut redis, &transcript);
}
