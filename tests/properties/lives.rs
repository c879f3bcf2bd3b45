//! Keys that age on a test's own clock.
//!
//! Between calls a key is parked with a far expiry. Each call runs in a transaction that first
//! gives the key the life that it has left at the call's `AT`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::UNIX_EPOCH;

use redis::{FromRedisValue, Value};

use crate::support::*;
use crate::transcript::transaction;

const PARKED: i64 = 50 * 365 * 86_400_000;

/// No key is given less, so that it cannot expire while a slow machine runs the transaction.
const SHORTEST_LIFE: i64 = 30_000;

#[derive(Default)]
pub struct Lives {
    /// Keys then stay parked during calls too, which suits windows too short to simulate.
    is_endless: bool,
    /// When each key dies on the test's clock.
    deaths: BTreeMap<String, i64>,
    /// Which of the [`upsets`] comes just before the next call.
    pub upset: Option<usize>,
}

/// A key right after a call.
#[derive(Debug)]
pub struct After {
    pub key_type: String,
    /// Its `PTTL` at the call's time is in this range.
    pub life: RangeInclusive<i64>,
    pub has_new_expiry: bool,
}

impl Lives {
    pub fn endless() -> Self {
        Self { is_endless: true, ..Self::default() }
    }

    pub fn death(&self, key: &str) -> Option<i64> {
        self.deaths.get(key).copied().filter(|_| !self.is_endless)
    }

    /// Deletes the key if it has expired by `now`, and says whether it did.
    pub fn expire(&mut self, redis: &mut Connection, key: &str, now: i64) -> bool {
        let is_dead = self.death(key).is_some_and(|death| death < now);
        if is_dead {
            self.delete(redis, key);
        }
        is_dead
    }

    pub fn keep_until(&mut self, key: &str, time: i64) {
        if let Some(death) = self.deaths.get_mut(key) {
            *death = time.max(*death);
        }
    }

    pub fn delete(&mut self, redis: &mut Connection, key: &str) {
        self.deaths.remove(key);
        redis.run(&format!("DEL {key}"));
    }

    /// Runs `line`, which uses `keys` at `now`. An error is a reply like any other.
    pub fn call(
        &mut self,
        redis: &mut Connection,
        keys: &[String],
        line: &str,
        now: i64,
    ) -> (Value, Vec<After>) {
        let system = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        let given = Vec::from_iter(keys.iter().map(|key| match self.deaths.get_mut(key) {
            Some(death) if !self.is_endless => {
                *death = (now + SHORTEST_LIFE).max(*death);
                system + *death - now
            }
            _ => system + PARKED,
        }));
        let mut lines = Vec::from_iter(
            keys.iter().zip(&given).map(|(key, expiry)| format!("PEXPIREAT {key} {expiry}")),
        );
        let upset = self.upset.take();
        lines.extend(upset.map(|index| upsets(&keys[0], SHORTEST_LIFE)[index].clone()));
        let call = lines.len();
        lines.push(line.into());
        for key in keys {
            lines.extend(["TYPE", "PEXPIRETIME"].map(|name| format!("{name} {key}")));
            lines.push(format!("PEXPIRE {key} {PARKED}"));
        }
        let mut replies = transaction(redis, &lines).split_off(call);
        let elapsed = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - system;

        let reply = replies.remove(0);
        let after = |((key, given), replies): ((&String, i64), &[Value])| {
            let expiry = i64::from_redis_value_ref(&replies[1]).unwrap();
            assert!(expiry != -1 || upset.is_some(), "{line} left {key} with no expiry");
            let (life, has_new_expiry) = (expiry - system, expiry > 0 && expiry != given);
            if expiry == -2 {
                self.deaths.remove(key);
            } else if expiry == -1 {
                self.deaths.insert(key.clone(), now + PARKED);
            } else if has_new_expiry {
                self.deaths.insert(key.clone(), now + life);
            }
            let key_type = String::from_redis_value_ref(&replies[0]).unwrap();
            After { key_type, life: life - elapsed..=life, has_new_expiry }
        };
        (reply, keys.iter().zip(given).zip(replies.chunks(3)).map(after).collect())
    }
}
