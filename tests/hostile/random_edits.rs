//! Random damage to every store, between calls of every kind.

use rand::prelude::*;
use redis::{FromRedisValue, Value};

use super::damage::vandalise;
use super::keys::{self, Charge};
use crate::properties::seeds;
use crate::support::*;

const HOUR: i64 = 3_600_000;

/// No stamp is later, so no wait is longer.
const LATEST: i64 = 1 << 47;

#[test]
fn random_edits_give_an_error_or_a_consistent_answer_and_the_key_still_limits_and_expires() {
    let server = Server::checked();
    let replica = server.replica("");
    let mut redis = server.connect();
    let mut answers = Vec::new();
    for seed in seeds(0..180) {
        redis.run("DEL k");
        let mut random = StdRng::seed_from_u64(seed);
        let (kind, receipts, total) = fill(&mut redis, seed as usize % 9, &mut random);
        // A key that is spared IDs, costs, bookings and bans stays in its store to be damaged again.
        let stays = random.random_bool(0.4);
        let mut key = Damaged { redis: &mut redis, kind, limit: total / 2 + 1, now: 0 };
        for step in 0..30 {
            if step % 5 == 0 {
                vandalise(key.redis, &mut random);
            }
            key.now = T0
                + 3_000_000
                + step * 100_000
                + if stays { 0 } else { random.random_range(0..1_000_000) };
            answers.push(key.charge(stays, &mut random));
            if !stays {
                key.amend(receipts.choose(&mut random).unwrap(), &mut random);
            }
        }
        // Damage can lengthen a ban or a window in use, but not past what a caller could have set.
        let ttl = key.redis.int("TTL k");
        assert!(ttl == -2 || (1..=longest_life(key.redis) / 1000).contains(&ttl), "{ttl}");
        key.flood();
        server.sync(&replica);
        assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
    }
    let answered = answers.iter().filter(|&&is_answered| is_answered).count();
    assert!(answered > answers.len() / 3, "too few calls were answered");
    assert_eq!(redis.info_number("sw", "sw_panics"), 0.0);
}

/// No call could give a key more: a booking and two windows, from the server's time.
fn longest_life(redis: &mut Connection) -> i64 {
    server_now(redis) - T0 + 4 * 367 * 24 * HOUR
}

/// Gives the kind of call that suits the key, its receipts, and its units.
fn fill(redis: &mut Connection, store: usize, random: &mut StdRng) -> (Kind, Vec<String>, i64) {
    let kind = *KINDS.iter().chain(&[LOG, BUCKETS, LOG.packed()]).nth(store).unwrap();
    let count = *[5, 400, 1200].choose(random).unwrap();
    let largest = if store == 0 { 1 } else { *[1, 9].choose(random).unwrap() };
    let has_ids = kind.key_type() != "hash" && random.random();
    let charge = |index| Charge {
        time: T0 + index * HOUR / count,
        cost: 1 + index % largest,
        is_named: has_ids && index % 2 == 0,
    };
    let charges = Vec::from_iter((0..count).map(charge));
    let receipts = match store {
        6 => keys::format_1_sorted_set(redis, &charges),
        7 => keys::format_1_hash(redis, &charges),
        8 => {
            keys::format_1_packed(redis);
            return (kind, Vec::from_iter(charges.iter().map(|it| format!("{}:1", it.time))), 1000);
        }
        _ => keys::charge_all(redis, kind, &charges),
    };
    let total = charges.iter().map(|charge| charge.cost).sum();
    let read = format!("SW.INFO k 1h 0 {} AT {} RETURN used", kind.options(), T0 + HOUR - 1);
    assert_eq!((redis.query(&read), &redis.text("TYPE k")[..]), ([total], kind.key_type()));
    if kind.packed && random.random() {
        redis.run(&format!("SW.SETTLE k {} 7 AT {T0}", receipts[1]));
        redis.run(&format!("SW.BAN k 10m AT {}", T0 + 3_000_000));
    }
    (kind, receipts, total)
}

struct Damaged<'a> {
    redis: &'a mut Connection,
    kind: Kind,
    limit: i64,
    now: i64,
}

impl Damaged<'_> {
    /// The reply, or `None` for an error that damage can explain and that changed nothing.
    fn attempt<T: FromRedisValue>(&mut self, line: &str) -> Option<T> {
        let before = writes(self.redis);
        let error = match self.redis.attempt::<Value>(line) {
            Ok(reply) => return Some(T::from_redis_value(reply).expect(line)),
            Err(error) => error.to_string(),
        };
        let causes = ["WRONGTYPE", "10^15", "cost more", "whole bucket", "0 or 1"];
        assert!(causes.iter().any(|cause| error.contains(cause)), "{line}: {error}");
        assert_eq!(writes(self.redis), before, "{line} failed, but wrote");
        None
    }

    /// Reads the key and charges it. The replies must agree with each other, if there are any.
    fn charge(&mut self, stays: bool, random: &mut StdRng) -> bool {
        let (kind, limit, cost) = (self.kind, self.limit, if stays { 1 } else { 2 });
        let rule = format!("k 1h {limit} AT {}", self.now);
        let id = format!("ID id{}", random.random_range(0..20));
        let options = ["", &id, &format!("{id} RENEW"), "BAN 5m AFTER 2", "FORCE", "RESERVE 1h"];
        let count = if stays { 1 } else { 5 + usize::from(kind.algorithm != Algorithm::Weighted) };
        let options = *options[..count].choose(random).unwrap();

        let available = self.attempt::<i64>(&kind.available(&rule));
        let quoted = self.attempt::<i64>(&kind.ttl(&format!("{rule} COST {cost}")));
        let fields = "allowed,repeat,remaining,used,wait_ms,reset_ms,banned_ms,receipt";
        let line = kind.charge(&format!("{rule} COST {cost} {options} RETURN {fields}"));
        type Reply = (bool, bool, i64, i64, i64, i64, i64, Option<String>);
        let Some(reply) = self.attempt::<Reply>(&line) else { return false };
        let (is_allowed, is_repeat, remaining, used, wait, reset, banned, receipt) = &reply;
        let (available, quoted) = available.zip(quoted).expect("what can be charged can be read");
        let check = |is_true: bool, what: &str| {
            assert!(is_true, "{what}: {available} available, wait {quoted}; {line}: {reply:?}");
        };
        check((0..=limit).contains(&available), "available");
        check([*wait, quoted].iter().all(|wait| (-1..LATEST).contains(wait)), "waits");
        check((quoted == 0) == (available >= cost), "the reads disagree");
        check(*remaining == if *banned > 0 { 0 } else { (limit - used).max(0) }, "remaining");
        check((0..LATEST).contains(reset) && (*reset > 0) == (*used > 0), "reset");
        check(receipt.is_some() == *is_allowed, "receipt");
        let is_now = *is_allowed && *wait == 0;
        // A denial that counts toward a ban moves the key, and its units are then counted afresh.
        let is_recounted = options.contains("BAN") && *remaining >= cost;
        let may_wait = options.contains("RESERVE");
        check(if *is_allowed { is_now || may_wait } else { *wait != 0 || is_recounted }, "wait");
        if !is_repeat {
            check(is_now == (available >= cost || options == "FORCE"), "the read disagrees");
            // A damaged stamp can hide a packed key's charges for a while: see `flood`.
            let is_counted = !is_now || *used >= cost || self.redis.text("TYPE k") == "string";
            check(is_counted, "the charge was not counted");
        }
        true
    }

    fn amend(&mut self, receipt: &str, random: &mut StdRng) {
        let (units, now) = (random.random_range(0..4), self.now);
        match random.random_range(0..14) {
            10 => {
                let rule = if units == 0 { String::new() } else { format!("{}/h", self.limit) };
                // Damage may change the recorded rule, which the error then quotes.
                let _ =
                    self.redis.attempt::<i64>(&format!("SW.OVERRIDE k {units}m {rule} AT {now}"));
                let _ = self.redis.attempt::<Value>(&format!("SW.INFO k AT {now}"));
            }
            11..=13 => {
                let words = format!("k 1h {} ID id{units} COST {units} FOR 5m SETTLE", self.limit);
                let line = self.kind.charge(&format!("{words} AT {now}"));
                assert_ne!(self.attempt(&line), Some(false), "{line}");
            }
            0 => {
                let line = format!("SW.BAN k {}m AT {}", units, self.now);
                let left = self.attempt::<i64>(&line).unwrap_or(0);
                assert!((0..=longest_life(self.redis)).contains(&left), "{line}: {left}");
            }
            1..=4 => {
                let given = self.attempt::<i64>(&format!("SW.REFUND k {receipt} {units} AT {now}"));
                assert!((0..=units).contains(&given.unwrap_or(0)), "{receipt}: {given:?}");
            }
            _ => {
                let held =
                    self.attempt::<Option<i64>>(&format!("SW.SETTLE k {receipt} {units} AT {now}"));
                assert!(held.flatten().is_none_or(|held| held > 0), "{receipt}: {held:?}");
            }
        }
    }

    /// Damage may hide charges for a while. Once it is old enough to drop, the key limits again.
    fn flood(&mut self) {
        self.redis.run("EXPIRE k 3600");
        let line = self.kind.charge(&format!("k 1h 5 AT {}", T0 + 24 * HOUR));
        let admitted = (0..12).filter(|_| self.attempt(&line) == Some(true)).count();
        assert!(admitted <= 5, "{admitted} passed a limit of 5");
    }
}
