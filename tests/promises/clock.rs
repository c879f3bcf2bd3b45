//! The same test on the server's clock, with short windows, or on a simulated one with long ones.
//! A sorted set has a third way: it stays on the server's clock, and is itself moved back in time.
//!
//! No check depends on how long a call takes: each goes by the time in the reply.

use std::time::{Duration, UNIX_EPOCH};

use redis::FromRedisValue;

use crate::properties::lives::Lives;
use crate::support::*;
use crate::transcript::play;

pub struct Timeline {
    pub redis: Connection,
    pub key: String,
    /// The simulated time, and the key's life in it.
    simulated: Option<(i64, Lives)>,
    /// How far the sorted set has been moved back.
    rewound: Option<i64>,
}

impl Timeline {
    pub fn real(redis: Connection, key: String) -> Self {
        Self { redis, key, simulated: None, rewound: None }
    }

    pub fn simulated(redis: Connection, key: String) -> Self {
        Self { simulated: Some((T0, Lives::default())), ..Self::real(redis, key) }
    }

    pub fn rewound(redis: Connection, key: String) -> Self {
        Self { rewound: Some(0), ..Self::real(redis, key) }
    }

    pub fn lives(&mut self) -> Option<&mut Lives> {
        self.simulated.as_mut().map(|(_, lives)| lives)
    }

    /// The time that a reply's `now_ms` stands for.
    pub fn time_of(&self, now_ms: i64) -> i64 {
        now_ms + self.rewound.unwrap_or(0)
    }

    pub fn now(&self) -> i64 {
        let real = || self.time_of(UNIX_EPOCH.elapsed().unwrap().as_millis() as i64);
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
        let ahead = (time - self.now()).max(0);
        if let Some(rewound) = &mut self.rewound {
            play(&mut self.redis, &rewind(&self.key, ahead));
            *rewound += ahead;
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

pub fn in_rewound_time(own_seeds: std::ops::Range<u64>, check: impl Fn(Timeline, u64)) {
    let server = crate::properties::server();
    for seed in crate::properties::seeds(own_seeds) {
        check(Timeline::rewound(server.connect(), format!("k{seed}")), seed);
    }
}
