//! One seed's calls, made on the server and on the model.

use std::collections::BTreeMap;

use rand::prelude::*;
use redis::{FromRedisValue, Value};

use super::known::Known;
use super::lives::{After, Lives};
use super::traffic::{KEYS, Shape, Traffic};
use super::words;
use crate::model::{Counting, DAY, Key, Limit, Meter, Mode, Window};
use crate::support::*;
use crate::transcript::error_text;

/// How many calls each `NAME` has admitted, denied and shadowed.
pub type Tally = BTreeMap<String, [i64; 3]>;

pub struct Run<'a> {
    pub redis: Connection,
    pub traffic: Traffic,
    pub keys: Vec<Key>,
    pub known: Vec<Known>,
    pub now: i64,
    /// The key and the cost of each receipt that a reply gave.
    pub receipts: Vec<(usize, String, i64)>,
    pub tally: &'a mut Tally,
    lives: Lives,
    /// The calls on each key since it was last deleted, to show with a failure.
    history: Vec<Vec<String>>,
    last_keys: Vec<usize>,
    calls: usize,
}

impl<'a> Run<'a> {
    pub fn new(mut redis: Connection, shape: Shape, seed: u64, tally: &'a mut Tally) -> Self {
        redis.run("FLUSHALL");
        let can_age = shape.windows.iter().all(|&window| window >= 600_000);
        Self {
            redis,
            traffic: Traffic::new(shape, seed),
            keys: vec![Key::default(); KEYS],
            known: vec![Known::default(); KEYS],
            now: 0,
            receipts: Vec::new(),
            tally,
            lives: if can_age { Lives::default() } else { Lives::endless() },
            history: vec![Vec::new(); KEYS],
            last_keys: Vec::new(),
            calls: 0,
        }
    }

    pub fn step(&mut self) {
        self.now = self.traffic.tick();
        let upheaval = self.traffic.shape.upheaval;
        for key in 0..KEYS {
            let is_dead = self.lives.expire(&mut self.redis, &words::key(key), self.now);
            if is_dead || self.traffic.chance(upheaval / 10.0) {
                self.delete(key);
            } else if self.traffic.chance(upheaval / 10.0) {
                self.reset(key);
            }
            if self.known[key].key_type.is_empty() && self.traffic.chance(0.1) {
                self.bind_to_keep_all(key);
            }
        }
        match self.traffic.random.random_range(0..20) {
            0..=8 => self.charge(1),
            9..=12 => {
                let count = self.traffic.pick(&[2, 2, 2, 3, KEYS]);
                self.charge(count);
            }
            13..=15 => self.settle(),
            16 if self.traffic.chance(2.0 * self.traffic.shape.bans) => self.ban_or_override(),
            _ => self.read(),
        }
    }

    pub fn delete(&mut self, key: usize) {
        self.lives.delete(&mut self.redis, &words::key(key));
        (self.keys[key], self.known[key], self.history[key]) = Default::default();
    }

    /// Charges a missing key under a year's window, long before the run's other calls.
    fn bind_to_keep_all(&mut self, key: usize) {
        let (mut limit, now) = (self.traffic.limits_of(&[key]).remove(0), self.now);
        if now < T0 / 2 || limit.is_fixed() || self.traffic.shape.windows.iter().any(|&it| it > DAY)
        {
            return;
        }
        let counting = if limit.is_log() { Counting::Log } else { Counting::Buckets(3600) };
        (limit.meters, limit.cost) =
            (vec![Meter { limit: 1, window: Window::Millis(366 * DAY), counting }], 1);
        self.delete(key);
        self.now -= 100 * DAY;
        self.check_charge(&[limit], (self.now, Mode::Try));
        (self.now, self.known[key].keeps_all) = (now, true);
    }

    pub fn is_certain(&self, key: usize) -> bool {
        self.known[key].is_certain_at(&self.keys[key], self.now)
    }

    /// Whether the manual fixes the reply to a call with `limit`. If not, the key may start afresh.
    pub fn can_model(&mut self, limit: &Limit) -> bool {
        if self.is_certain(limit.key) && self.known[limit.key].is_certain_of(limit, self.now) {
            return true;
        }
        if self.traffic.chance(5.0 / self.traffic.shape.calls_per_window as f64) {
            self.delete(limit.key);
        }
        false
    }

    pub fn assert_most_calls_were_made(&self) {
        assert!(self.calls > self.traffic.shape.steps / 2, "only {} calls were made", self.calls);
    }

    /// Makes a call. A key may move to the packed store, but to no other.
    pub fn call(&mut self, keys: &[usize], line: &str) -> (Value, Vec<After>) {
        let names = Vec::from_iter(keys.iter().map(|&key| words::key(key)));
        let (reply, after) = self.lives.call(&mut self.redis, &names, line, self.now);
        (self.last_keys, self.calls) = (keys.to_vec(), self.calls + 1);
        for (&key, After { key_type, .. }) in keys.iter().zip(&after) {
            self.history[key].push(format!("{line} => {reply:?}"));
            let known = &mut self.known[key];
            known.latest = known.latest.max(self.now);
            if key_type == "none" {
                (known.key_type, known.rule, known.keeps_all) = Default::default();
            } else {
                let old = std::mem::replace(&mut known.key_type, key_type.clone());
                assert!(
                    old.is_empty() || [&old, "string"].contains(&&key_type[..]),
                    "a {old} became a {key_type}"
                );
            }
        }
        (reply, after)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        for &key in self.last_keys.iter().filter(|_| std::thread::panicking()) {
            let history = &self.history[key];
            let recent = history[history.len().saturating_sub(40)..].join("\n");
            println!("key {key}:\n{recent}\n{:?}\n", self.keys[key]);
        }
    }
}

#[track_caller]
pub fn assert_error(reply: &Value, words: &str) {
    assert!(error_text(reply).is_some_and(|text| text.contains(words)), "not {words}: {reply:?}");
}

#[track_caller]
pub fn parse<T: FromRedisValue>(reply: &Value) -> T {
    T::from_redis_value_ref(reply).unwrap_or_else(|error| panic!("{reply:?}: {error}"))
}
