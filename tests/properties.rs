//! Seeded random calls, with every reply checked against the model, and a replica without the
//! module checked against the primary.

use rand::prelude::*;
use redis::{FromRedisValue, RedisResult, Value};

use crate::model::{self, Entry, Limit, MAX_UNITS, Mode};
use crate::support::*;

/// The shape of one run's traffic.
#[derive(Clone, Copy)]
struct Traffic {
    steps: usize,
    windows: &'static [i64],
    limits: &'static [i64],
    costs: &'static [i64],
    /// About how many calls fall in one window.
    calls_per_window: i64,
    /// The chance that the clock jumps, forward or back, and that a limit changes its rule.
    upheaval: f64,
}

const SMALL: Traffic = Traffic {
    steps: 400,
    windows: &[1, 7, 100, 1000, 60_000],
    limits: &[0, 1, 3, 10],
    costs: &[0, 1, 1, 1, 1, 2, 3, 11],
    calls_per_window: 20,
    upheaval: 0.05,
};

#[test]
fn small_limits_with_changing_rules_and_clocks() {
    check(SMALL, 0..30);
}

#[test]
fn cost_one_only() {
    check(Traffic { costs: &[1], limits: &[2, 5, 30], ..SMALL }, 100..110);
}

#[test]
fn the_largest_windows_limits_and_costs() {
    let traffic = Traffic {
        windows: &[366 * 86_400_000, 86_400_000],
        limits: &[MAX_UNITS, MAX_UNITS - 1, 1 << 40],
        costs: &[1, 1 << 33, MAX_UNITS / 7, MAX_UNITS / 2, MAX_UNITS],
        ..SMALL
    };
    check(traffic, 200..210);
}

#[test]
fn keys_with_hundreds_of_entries() {
    let large = Traffic {
        steps: 9000,
        windows: &[3_600_000],
        calls_per_window: 3000,
        upheaval: 0.0005,
        ..SMALL
    };
    check(Traffic { limits: &[300], costs: &[1], ..large }, 300..301);
    check(Traffic { limits: &[200_000], costs: &[1, 2, 300, 2000], ..large }, 301..302);
}

#[test]
fn many_calls_in_each_millisecond() {
    check(
        Traffic {
            steps: 2000,
            windows: &[5],
            limits: &[150],
            calls_per_window: 1000,
            upheaval: 0.002,
            ..SMALL
        },
        400..403,
    );
}

fn check(traffic: Traffic, seeds: std::ops::Range<u64>) {
    let server = Server::start();
    let replica = server.replica("");
    if version(&mut server.connect()) >= (8, 8) {
        // The server then checks `INFO keysizes` against its data after every command.
        server.connect().run("DEBUG KEYSIZES-HIST-ASSERT 1");
    }
    for seed in seeds {
        println!("seed {seed}");
        let mut run = Run::new(server.connect(), traffic, seed);
        for step in 1..=traffic.steps {
            run.step();
            if step % (traffic.steps / 4) == 0 {
                server.sync(&replica);
                assert_eq!(dataset(&mut replica.connect()), dataset(&mut run.redis));
            }
        }
    }
}

/// A charge that can be refunded.
#[derive(Clone)]
struct Issued {
    limit: Limit,
    stamp: i64,
    receipt: String,
}

struct Run {
    redis: Connection,
    random: StdRng,
    traffic: Traffic,
    now: i64,
    /// The rule that each key is now called with.
    rules: Vec<Limit>,
    keys: Vec<Vec<Entry>>,
    issued: Vec<Issued>,
}

impl Run {
    fn new(mut redis: Connection, traffic: Traffic, seed: u64) -> Self {
        redis.run("FLUSHALL");
        let mut random = StdRng::seed_from_u64(seed);
        let now = *[0, T0].choose(&mut random).unwrap();
        let window = *traffic.windows.choose(&mut random).unwrap();
        let rule = |(key, kind)| {
            let limit = *traffic.limits.choose(&mut random).unwrap();
            Limit { key, kind, window, limit, cost: 1, id: None }
        };
        let rules = KINDS.into_iter().enumerate().map(rule).collect();
        Self {
            redis,
            random,
            traffic,
            now,
            rules,
            keys: vec![Vec::new(); KINDS.len()],
            issued: Vec::new(),
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn step(&mut self) {
        let window = self.rules[0].window;
        let calls = self.traffic.calls_per_window;
        self.now +=
            (self.random.random_range(0..=2 * window) + self.random.random_range(0..calls)) / calls;
        if self.random.random_bool(self.traffic.upheaval) {
            self.now += self.random.random_range(-2 * window..=2 * window);
        }
        self.now = self.now.clamp(0, 1 << 45);
        if self.random.random_bool(self.traffic.upheaval) {
            self.change_a_rule();
        }
        // Some callers' clocks are behind.
        let lag =
            if self.random.random_bool(0.1) { self.random.random_range(0..=window) } else { 0 };
        let now = (self.now - lag).max(0);
        match self.random.random_range(0..10) {
            0..=4 => self.charge(1, now),
            5..=6 => {
                let count = self.random.random_range(2..=KINDS.len());
                self.charge(count, now);
            }
            7 => self.refund(),
            _ => self.read(now),
        }
    }

    fn change_a_rule(&mut self) {
        let key = self.random.random_range(0..KINDS.len());
        let buckets = Algorithm::Buckets(self.pick(&[1, 2, 7, 60, 3600]));
        self.rules[key].kind.algorithm = match KINDS[key] {
            LOG => Algorithm::Log,
            Kind { packed: true, .. } => self.pick(&[Algorithm::Log, buckets, Algorithm::Weighted]),
            _ => self.pick(&[buckets, buckets, Algorithm::Weighted]),
        };
        self.rules[key].window = self.pick(self.traffic.windows);
        self.rules[key].limit = self.pick(self.traffic.limits);
    }

    fn limits(&mut self, count: usize) -> Vec<Limit> {
        let mut limits: Vec<_> = self.rules.sample(&mut self.random, count).cloned().collect();
        for limit in &mut limits {
            limit.cost = self.pick(self.traffic.costs);
            // A key that exists keeps its store, whatever the call asks for.
            if !self.keys[limit.key].is_empty() && self.random.random_bool(0.2) {
                limit.kind.packed ^= true;
            }
        }
        limits
    }

    fn read(&mut self, now: i64) {
        let limit = self.limits(1).remove(0);
        let (entries, arguments) =
            (&self.keys[limit.key], format!("{} AT {now}", rule_text(&limit)));
        let line = limit.kind.available(&arguments);
        assert_eq!(self.redis.int(&line), limit.available(entries, now), "{line}");
        let line = limit.kind.ttl(&format!("{arguments} COST {}", limit.cost));
        assert_eq!(self.redis.int(&line), limit.wait(entries, now), "{line}");
    }

    fn charge(&mut self, count: usize, now: i64) {
        let mut limits = self.limits(count);
        let patience = (self.pick(&[0, 1, 3]) * limits[0].window).min(366 * 86_400_000);
        let mode = match self.random.random_range(0..10) {
            0 => Mode::Force,
            1..=3 if limits.iter().all(|limit| limit.kind.algorithm != Algorithm::Weighted) => {
                Mode::Reserve(patience)
            }
            _ => Mode::Try,
        };
        for limit in limits.iter_mut().filter(|limit| limit.key == 0 && limit.kind == LOG) {
            let ids = self.traffic.calls_per_window / 4;
            limit.id = self
                .random
                .random_bool(0.4)
                .then(|| format!("id{}", self.random.random_range(0..ids)));
        }
        let with_info = self.random.random_bool(0.8);
        let line = charge_text(&limits, now, mode, with_info);
        let reply = self.call(&line);
        let Some(expected) = model::acquire(&mut self.keys, &limits, now, mode) else {
            return assert!(
                reply.is_err_and(|error| error.to_string().contains("10^15")),
                "{line}"
            );
        };
        let reply = reply.unwrap_or_else(|error| panic!("{line}: {error}"));
        if !with_info && !matches!(mode, Mode::Reserve(_)) {
            return assert_eq!(reply, Value::Int(expected[0].info[0]), "{line}");
        }
        let reply = if count == 1 { Value::Array(vec![reply]) } else { reply };
        let infos = Vec::<Info>::from_redis_value(reply).unwrap();
        assert_eq!(infos.len(), count);
        for ((limit, expected), (allowed, remaining, wait, reset, receipt)) in
            limits.into_iter().zip(expected).zip(infos)
        {
            assert_eq!(
                [allowed, remaining, wait, reset],
                expected.info,
                "{line} (key {})",
                limit.key
            );
            assert_eq!(receipt.is_some(), expected.charged.is_some() || expected.repeat, "{line}");
            assert!(limit.id.is_none() || receipt.is_none() || receipt == limit.id, "{line}");
            if let (Some(stamp), Some(receipt)) = (expected.charged, receipt) {
                self.keys[limit.key].last_mut().unwrap().name = Some(receipt.clone());
                self.issued.push(Issued { limit, stamp, receipt });
            }
        }
    }

    fn refund(&mut self) {
        let recent = self.issued.len().saturating_sub(self.traffic.calls_per_window as usize);
        let Some(Issued { limit, stamp, receipt }) =
            self.issued[recent..].choose(&mut self.random).cloned()
        else {
            return;
        };
        let units = self.pick(&[0, 1, limit.cost / 2, limit.cost, MAX_UNITS]);
        let entries = &mut self.keys[limit.key];
        let expected = match (KINDS[limit.key], limit.kind.algorithm) {
            (LOG, _) => {
                model::refund(entries, |entry| entry.name.as_ref() == Some(&receipt), units)
            }
            (_, Algorithm::Log) => {
                model::refund(entries, |entry| entry.stamp == stamp, units.min(limit.cost))
            }
            _ => model::refund(entries, |entry| entry.stamp == stamp, units),
        };
        let line = format!("SW.REFUND k{} {receipt} {units}", limit.key);
        assert_eq!(self.call(&line), Ok(Value::Int(expected)), "{line}");
        let key_type =
            if self.keys[limit.key].is_empty() { "none" } else { KINDS[limit.key].key_type() };
        assert_eq!(self.redis.text(&format!("TYPE k{}", limit.key)), key_type, "{line}");
    }

    /// Runs a write, checks that every key has an expiry, and puts the expiries off: the test's
    /// clock is not the server's.
    fn call(&mut self, line: &str) -> RedisResult<Value> {
        let mut transaction = redis::pipe();
        transaction.atomic().add_command(command(line));
        for key in 0..KINDS.len() {
            transaction.add_command(command(&format!("PTTL k{key}")));
            transaction.add_command(command(&format!("EXPIRE k{key} 3600")));
        }
        let mut replies: Vec<Value> = transaction.query(&mut *self.redis)?;
        assert!(!replies[1..].contains(&Value::Int(-1)), "{line} left a key with no expiry");
        Ok(replies.remove(0))
    }
}

fn rule_text(limit: &Limit) -> String {
    format!("k{} {}ms {}", limit.key, limit.window, limit.limit)
}

fn charge_text(limits: &[Limit], now: i64, mode: Mode, with_info: bool) -> String {
    let arguments = |limit: &Limit| {
        let id = limit.id.as_ref().map_or(String::new(), |id| format!("ID {id}"));
        format!("{} COST {} {id}", rule_text(limit), limit.cost)
    };
    let call = match limits {
        [limit] => limit.kind.charge(&arguments(limit)),
        _ => {
            let each: Vec<_> = limits
                .iter()
                .map(|limit| format!("{} {}", arguments(limit), limit.kind.options()))
                .collect();
            format!("SW.MACQUIRE {}", each.join(" AND "))
        }
    };
    let mode = match mode {
        Mode::Try => String::new(),
        Mode::Force => "FORCE".into(),
        Mode::Reserve(patience) => format!("RESERVE {patience}ms"),
    };
    format!("{call} AT {now} {mode} {}", if with_info { "WITHINFO" } else { "" })
}
