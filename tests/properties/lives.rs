//! Keys that age on a test's own clock.
//!
//! Between calls a key is parked with a far expiry. Each call runs in a transaction that first
//! gives the key the life that it has left at the call's `AT`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::UNIX_EPOCH;

use redis::{ConnectionLike, FromRedisValue, Value};

use crate::support::*;

const PARKED: i64 = 50 * 365 * 86_400_000;

/// No key is given less, so that it cannot expire while a slow machine runs the transaction.
const SHORTEST_LIFE: i64 = 30_000;

/// The module signs an expiry in its remainder by this, so expiries move by multiples of it.
pub const SIGNATURE: i64 = 1024;

#[derive(Default)]
pub struct Lives {
    /// Keys then stay parked during calls too, which suits windows too short to simulate.
    is_endless: bool,
    /// When each key dies on the test's clock, and the expiry that the module last gave it.
    deaths: BTreeMap<String, (i64, i64)>,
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
        self.deaths.get(key).map(|&(death, _)| death).filter(|_| !self.is_endless)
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
        if let Some((death, _)) = self.deaths.get_mut(key) {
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
            Some((death, signed)) if !self.is_endless => {
                *death = (now + SHORTEST_LIFE).max(*death);
                let expiry = system + *death - now;
                expiry - (expiry - *signed).rem_euclid(SIGNATURE)
            }
            _ => system + PARKED,
        }));
        let mut lines = Vec::from_iter(
            keys.iter().zip(&given).map(|(key, expiry)| format!("PEXPIREAT {key} {expiry}")),
        );
        lines.push(line.into());
        for key in keys {
            lines.extend(["TYPE", "PEXPIRETIME"].map(|name| format!("{name} {key}")));
            lines.push(format!("PEXPIRE {key} {PARKED}"));
        }
        let mut replies = transaction(redis, &lines).split_off(keys.len());
        let elapsed = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - system;

        let reply = replies.remove(0);
        let after = |((key, given), replies): ((&String, i64), &[Value])| {
            let expiry = i64::from_redis_value_ref(&replies[1]).unwrap();
            assert_ne!(expiry, -1, "{line} left {key} with no expiry");
            let (life, has_new_expiry) = (expiry - system, expiry > 0 && expiry != given);
            if expiry < 0 {
                self.deaths.remove(key);
            } else if has_new_expiry {
                self.deaths.insert(key.clone(), (now + life, expiry));
            }
            let key_type = String::from_redis_value_ref(&replies[0]).unwrap();
            After { key_type, life: life - elapsed..=life, has_new_expiry }
        };
        (reply, keys.iter().zip(given).zip(replies.chunks(3)).map(after).collect())
    }
}

/// The replies to `lines`, errors included, from one `MULTI`.
pub fn transaction(redis: &mut Connection, lines: &[String]) -> Vec<Value> {
    let all = ["MULTI"].into_iter().chain(lines.iter().map(String::as_str)).chain(["EXEC"]);
    let bytes = Vec::from_iter(all.flat_map(|line| command(line).get_packed_command()));
    match redis.req_packed_commands(&bytes, lines.len() + 1, 1).unwrap().pop() {
        Some(Value::Array(replies)) => replies,
        other => panic!("{lines:?}: {other:?}"),
    }
}

/// The text of an error reply, code first.
pub fn error_text(reply: &Value) -> Option<String> {
    let Value::ServerError(error) = reply else { return None };
    Some(format!("{} {}", error.code(), error.details().unwrap_or("")))
}
