//! The commands as the manual states them, by brute force. It shares no code with the module.

use crate::support::{Algorithm, Kind};

pub const MAX_UNITS: i64 = 1_000_000_000_000_000;

#[derive(Clone, Debug)]
pub struct Limit {
    pub key: usize,
    pub kind: Kind,
    pub window: i64,
    pub limit: i64,
    pub cost: i64,
    pub id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Try,
    Force,
    Reserve(i64),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub stamp: i64,
    pub units: i64,
    /// Its name in a sorted set, once known.
    pub name: Option<String>,
}

/// What a call does to one limit.
#[derive(Debug)]
pub struct Outcome {
    pub info: [i64; 4],
    /// The stamp of a new charge.
    pub charged: Option<i64>,
    pub repeat: bool,
}

impl Limit {
    fn stamp(&self, time: i64) -> i64 {
        let width = match self.kind.algorithm {
            Algorithm::Log => 1,
            Algorithm::Buckets(count) => (self.window + count - 1) / count,
            Algorithm::Weighted => self.window,
        };
        (time / width + 1) * width - 1
    }

    fn counts(&self, entry: &Entry, now: i64) -> bool {
        match self.kind.algorithm {
            Algorithm::Weighted => entry.stamp / self.window >= now / self.window - 1,
            _ => entry.stamp > now - self.window,
        }
    }

    pub fn used(&self, entries: &[Entry], now: i64) -> i64 {
        let (mut previous, mut current) = (0, 0);
        for entry in entries.iter().filter(|entry| self.counts(entry, now)) {
            if self.kind.algorithm == Algorithm::Weighted && entry.stamp < now - now % self.window {
                previous += i128::from(entry.units);
            } else {
                current += entry.units;
            }
        }
        (previous * i128::from(self.window - now % self.window) / i128::from(self.window)) as i64
            + current
    }

    pub fn available(&self, entries: &[Entry], now: i64) -> i64 {
        (self.limit - self.used(entries, now)).max(0)
    }

    pub fn wait(&self, entries: &[Entry], now: i64) -> i64 {
        if self.cost > self.limit {
            -1
        } else {
            self.time_until(entries, now, self.limit - self.cost)
        }
    }

    /// Searches for the first moment at which at most `units` are used.
    fn time_until(&self, entries: &[Entry], now: i64, units: i64) -> i64 {
        let latest = entries.iter().map(|entry| entry.stamp).max().unwrap_or(0).max(now);
        let (mut too_soon, mut enough) = (-1, latest - now + 2 * self.window);
        while enough - too_soon > 1 {
            let middle = (too_soon + enough) / 2;
            if self.used(entries, now + middle) <= units {
                enough = middle;
            } else {
                too_soon = middle;
            }
        }
        enough
    }

    fn earlier_charge(&self, entries: &[Entry], now: i64) -> Option<i64> {
        let named =
            |entry: &&Entry| self.id.is_some() && entry.name == self.id && self.counts(entry, now);
        entries.iter().find(named).map(|entry| entry.stamp)
    }
}

/// Runs a charging call against `keys`. `None` is an overflow error.
pub fn acquire(
    keys: &mut [Vec<Entry>],
    limits: &[Limit],
    now: i64,
    mode: Mode,
) -> Option<Vec<Outcome>> {
    let earlier: Vec<_> =
        limits.iter().map(|limit| limit.earlier_charge(&keys[limit.key], now)).collect();
    let own_wait = |(limit, earlier): (&Limit, &Option<i64>)| match (earlier, mode) {
        (Some(stamp), Mode::Reserve(_)) => (stamp - now).max(0),
        (Some(_), _) | (_, Mode::Force) => 0,
        _ => limit.wait(&keys[limit.key], now),
    };
    let waits: Vec<_> = limits.iter().zip(&earlier).map(own_wait).collect();
    let delay = *waits.iter().max().expect("a limit");
    let patience = if let Mode::Reserve(patience) = mode { patience } else { 0 };
    let allowed =
        !waits.contains(&-1) && (delay <= patience || earlier.iter().all(Option::is_some));
    let charges = |index: usize| allowed && earlier[index].is_none() && limits[index].cost > 0;

    let overflows = |(index, limit): (usize, &Limit)| {
        charges(index) && limit.used(&keys[limit.key], now) + limit.cost > MAX_UNITS
    };
    if limits.iter().enumerate().any(overflows) {
        return None;
    }
    let outcome = |(index, limit): (usize, &Limit)| {
        let entries = &mut keys[limit.key];
        let charged = charges(index).then(|| limit.stamp(now + delay));
        if let Some(stamp) = charged {
            entries.retain(|entry| limit.counts(entry, now));
            entries.push(Entry { stamp, units: limit.cost, name: limit.id.clone() });
        }
        let wait = if allowed { delay } else { waits[index] };
        let info = [
            allowed.into(),
            limit.available(entries, now),
            wait,
            limit.time_until(entries, now, 0),
        ];
        Outcome { info, charged, repeat: allowed && earlier[index].is_some() }
    };
    Some(limits.iter().enumerate().map(outcome).collect())
}

/// Takes up to `units` off the entries that `named` picks, and returns how many.
pub fn refund(entries: &mut Vec<Entry>, named: impl Fn(&Entry) -> bool, units: i64) -> i64 {
    let mut taken = 0;
    for entry in entries.iter_mut().filter(|entry| named(entry)) {
        let part = entry.units.min(units - taken);
        entry.units -= part;
        taken += part;
    }
    entries.retain(|entry| entry.units > 0);
    taken
}
