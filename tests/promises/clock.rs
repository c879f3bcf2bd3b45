//! The same test on the server's clock, with short windows, or on a simulated one with long ones.
//!
//! No check depends on how long a call takes: each goes by the time in the reply.

use std::time::{Duration, UNIX_EPOCH};

use redis::FromRedisValue;

use crate::properties::lives::Lives;
use crate::support::*;

pub const HOUR: i64 = 3_600_000;

pub struct Timeline {
    pub redis: Connection,
    pub key: String,
    /// The simulated time, and the key's life in it.
    simulated: Option<(i64, Lives)>,
}

impl Timeline {
    pub fn real(redis: Connection, key: String) -> Self {
        Self { redis, key, simulated: None }
    }

    pub fn simulated(redis: Connection, key: String) -> Self {
        Self { redis, key, simulated: Some((T0, Lives::default())) }
    }

    pub fn now(&self) -> i64 {
        let real = || UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        self.simulated.as_ref().map_or_else(real, |&(now, _)| now)
    }

    /// When the key expires, if that is simulated.
    pub fn death(&self) -> Option<i64> {
        self.simulated.as_ref()?.1.death(&self.key)
    }

    /// The real clock may overshoot.
    pub fn wait_until(&mut self, time: i64) {
        if let Some((now, lives)) = &mut self.simulated {
            *now = time.max(*now);
            lives.expire(&mut self.redis, &self.key, *now);
        }
        while self.now() < time {
            std::thread::sleep(Duration::from_micros(300));
        }
    }

    pub fn pass(&mut self, millis: i64) {
        self.wait_until(self.now() + millis);
    }

    /// Runs a command on the key. It must be one that takes `AT`.
    #[track_caller]
    pub fn call<T: FromRedisValue>(&mut self, name: &str, arguments: &str) -> T {
        let line = format!("{name} {} {arguments}", self.key);
        let Some((now, lives)) = &mut self.simulated else { return self.redis.query(&line) };
        let (keys, line) = (std::slice::from_ref(&self.key), format!("{line} AT {now}"));
        let (reply, _) = lives.call(&mut self.redis, keys, &line, *now);
        T::from_redis_value_ref(&reply).unwrap_or_else(|_| panic!("{line}: {reply:?}"))
    }
}

/// Runs `check` for each seed, a few at a time, since real time passes slowly.
pub fn in_real_time(own_seeds: std::ops::Range<u64>, check: impl Fn(Timeline, u64) + Sync) {
    let server = crate::properties::server();
    for seeds in Vec::from_iter(crate::properties::seeds(own_seeds)).chunks(16) {
        on_threads(seeds.len() as i64, |index| {
            let seed = seeds[index as usize];
            check(Timeline::real(server.connect(), format!("k{seed}")), seed);
        });
    }
}

pub fn in_simulated_time(own_seeds: std::ops::Range<u64>, check: impl Fn(Timeline, u64)) {
    let server = crate::properties::server();
    for seed in crate::properties::seeds(own_seeds) {
        check(Timeline::simulated(server.connect(), format!("k{seed}")), seed);
    }
}
