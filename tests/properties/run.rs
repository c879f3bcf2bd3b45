//! One seed's calls, made on the server and on the model.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;
use redis::{FromRedisValue, Value};

use super::lives::{After, Lives, error_text};
use super::traffic::{KEYS, Shape, Traffic};
use super::words;
use crate::model::{Counting, DAY, Key, Limit, MAX_UNITS, Meter, Store, Window};
use crate::support::*;

/// How many calls each `NAME` has admitted, denied and shadowed.
pub type Tally = BTreeMap<String, [u64; 3]>;

pub struct Run<'a> {
    pub redis: Connection,
    pub traffic: Traffic,
    pub keys: Vec<Key>,
    pub now: i64,
    /// The key and the cost of each receipt that a reply gave.
    pub receipts: Vec<(usize, String, i64)>,
    pub tally: &'a mut Tally,
    pub lives: Lives,
    /// For each key, the latest stamp that a charge was free to drop.
    horizons: [i64; KEYS],
    /// The key, name and stamp of every named charge.
    named: Vec<(usize, String, i64)>,
    /// The keys and stamps that were charged from behind the horizon.
    late: BTreeSet<(usize, i64)>,
    /// The calls on each key since it was last missing, to show with a failure.
    history: Vec<Vec<String>>,
    last_keys: Vec<usize>,
}

impl<'a> Run<'a> {
    pub fn new(mut redis: Connection, shape: Shape, seed: u64, tally: &'a mut Tally) -> Self {
        redis.run("FLUSHALL");
        let can_age = shape.windows.iter().all(|&window| window >= 600_000);
        Self {
            redis,
            traffic: Traffic::new(shape, seed),
            keys: vec![Key::default(); KEYS],
            now: 0,
            receipts: Vec::new(),
            tally,
            lives: if can_age { Lives::default() } else { Lives::endless() },
            horizons: [-1; KEYS],
            named: Vec::new(),
            late: BTreeSet::new(),
            history: vec![Vec::new(); KEYS],
            last_keys: Vec::new(),
        }
    }

    pub fn step(&mut self) {
        self.now = self.traffic.tick();
        for key in 0..KEYS {
            let is_dead = self.lives.expire(&mut self.redis, &words::key(key), self.now);
            if is_dead || self.traffic.chance(self.traffic.shape.upheaval / 10.0) {
                self.delete(key);
            }
        }
        match self.traffic.random.random_range(0..20) {
            0..=8 => self.charge(1),
            9..=12 => {
                let count = self.traffic.pick(&[2, 2, 2, 3, KEYS]);
                self.charge(count);
            }
            13..=15 => self.settle(),
            16 if self.traffic.chance(self.traffic.shape.bans) => self.ban(),
            _ => self.read(),
        }
    }

    pub fn delete(&mut self, key: usize) {
        self.lives.delete(&mut self.redis, &words::key(key));
        (self.keys[key], self.history[key]) = Default::default();
    }

    pub fn call(&mut self, keys: &[usize], line: &str) -> (Value, Vec<After>) {
        let names = Vec::from_iter(keys.iter().map(|&key| words::key(key)));
        let (reply, after) = self.lives.call(&mut self.redis, &names, line, self.now);
        for &key in keys {
            self.history[key].push(format!("{line} => {reply:?}"));
        }
        self.last_keys = keys.to_vec();
        (reply, after)
    }

    /// Checks the store of a key that the model has been brought up to date on.
    pub fn check_store(&self, key: usize, after: &After) {
        assert_eq!(after.key_type, self.keys[key].store.names().0, "the type of key {key}");
    }

    /// Whether the charge of this name is gone, and a clock that went back has charged its stamp
    /// after that could be dropped. A store with one entry a stamp may take the new units for it.
    pub fn is_revived(&self, key: usize, name: &str) -> bool {
        let is_late = |it: &(usize, String, i64)| {
            it.0 == key && it.1 == name && self.late.contains(&(key, it.2))
        };
        !matches!(self.keys[key].store, Store::SortedSet(_))
            && self.keys[key].find(name).is_none()
            && self.named.iter().any(is_late)
    }

    fn settle(&mut self) {
        let recent = self.traffic.shape.calls_per_window as usize * 2;
        let recent = &self.receipts[self.receipts.len().saturating_sub(recent)..];
        let Some((own, name, cost)) = recent.choose(&mut self.traffic.random).cloned() else {
            return;
        };
        let key = if self.traffic.chance(0.1) { (own + 1) % KEYS } else { own };
        if self.is_revived(key, &name) {
            return;
        }
        let is_refund = self.traffic.chance(0.5);
        let units = self.traffic.pick(&[0, 1, cost / 2, cost, (cost * 2).min(MAX_UNITS)]);
        let units = match self.keys[key].store {
            Store::Hash if self.traffic.spares(key) => {
                if is_refund {
                    0
                } else {
                    cost
                }
            }
            Store::SortedSet(unit) if unit != "ms" || self.traffic.spares(key) => units.min(1),
            _ => units,
        };
        let verb = if is_refund { "REFUND" } else { "SETTLE" };
        let (reply, after) = self.call(&[key], &format!("SW.{verb} k{key} {name} {units}"));
        let change = |held: i64| if is_refund { (held - units).max(0) } else { units };
        let expected = match self.keys[key].settle(&name, change) {
            held if is_refund => Value::Int(held.unwrap_or(0).min(units)),
            held => held.map_or(Value::Nil, Value::Int),
        };
        assert_eq!(reply, expected);
        self.check_store(key, &after[0]);
        assert!(!after[0].has_new_expiry);
    }

    fn ban(&mut self) {
        let (key, now) = (self.traffic.random.random_range(0..KEYS), self.now);
        let duration = if self.traffic.spares(key) { 0 } else { self.traffic.ban_duration() };
        let death = self.lives.death(&words::key(key));
        let (reply, after) = self.call(&[key], &format!("SW.BAN k{key} {duration}ms AT {now}"));
        // It may put back an expiry from inside the value, which has not followed the test's clock.
        self.lives.keep_until(&words::key(key), death.unwrap_or(0));
        if matches!(self.keys[key].store, Store::SortedSet(unit) if unit != "ms") {
            assert_error(&reply, "SCORES");
        } else {
            assert_eq!(reply, Value::Int(self.keys[key].ban(now, duration)));
            assert!(duration == 0 || *after[0].life.end() >= duration, "{after:?}");
        }
        self.check_store(key, &after[0]);
    }

    /// Asks the server which entries a charge has dropped. They must be the oldest, and before
    /// `oldest`, the first stamp that counts.
    pub fn learn_drops(&mut self, index: usize, oldest: i64) {
        let key = &mut self.keys[index];
        let charged = key.entries.last().expect("a charge");
        self.named.extend(charged.name.clone().map(|name| (index, name, charged.stamp)));
        if charged.stamp <= self.horizons[index] {
            self.late.insert((index, charged.stamp));
        }
        self.horizons[index] = self.horizons[index].max(oldest - 1);

        let counting = if key.store == Store::Hash { Counting::Buckets(1) } else { Counting::Log };
        let meter = Meter { limit: 0, window: Window::Millis(366 * DAY), counting };
        let scores = if let Store::SortedSet(unit) = key.store { Some(unit) } else { None };
        let rule =
            words::rule(&Limit { key: index, meters: vec![meter], scores, ..Limit::default() });
        while let Some(first) = key.entries.iter().map(|entry| entry.stamp).min()
            && first < oldest
        {
            let [used]: [i64; 1] =
                self.redis.query(&format!("SW.INFO {rule} AT {first} RETURN used"));
            if used == meter.used(&key.entries, first) {
                break;
            }
            key.entries.retain(|entry| entry.stamp > first);
            self.history[index].push(format!("dropped {first}"));
        }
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
