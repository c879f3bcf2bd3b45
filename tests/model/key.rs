//! What a key holds, and the commands that change it without a rule.

use std::collections::BTreeSet;
use std::time::UNIX_EPOCH;

use super::Limit;

#[derive(Clone, Debug)]
pub struct Entry {
    pub stamp: i64,
    /// When it went ahead, or is booked to.
    pub time: i64,
    /// What it was first charged.
    pub cost: i64,
    pub units: i64,
    /// Its ID, or its receipt if a reply gave that.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Store {
    #[default]
    None,
    /// With the unit of its scores.
    SortedSet(&'static str),
    Hash,
    Packed,
}

#[derive(Clone, Copy, Debug)]
pub enum Penalty {
    Strikes { count: i64, first: i64 },
    Ban { until: i64 },
}

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub entries: Vec<Entry>,
    pub store: Store,
    pub penalty: Option<Penalty>,
}

impl Penalty {
    /// Whether the ban has ended, or the first denial is a window away.
    fn is_spent(self, now: i64, window: i64) -> bool {
        match self {
            Self::Strikes { first, .. } => (now - first).abs() >= window,
            Self::Ban { until } => until <= now,
        }
    }
}

impl Store {
    /// As `TYPE` gives it, and as `SW.INFO` does.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::None => ("none", "none"),
            Self::SortedSet(_) => ("zset", "zset"),
            Self::Hash => ("hash", "hash"),
            Self::Packed => ("string", "packed"),
        }
    }
}

impl Key {
    pub fn is_wrong_type(&self, limit: &Limit) -> bool {
        match self.store {
            Store::SortedSet(_) => !limit.is_log(),
            Store::Hash => limit.is_log(),
            _ => false,
        }
    }

    pub fn newest(&self) -> Option<i64> {
        self.entries.iter().map(|entry| entry.stamp).max()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.name.as_deref() == Some(name))
    }

    /// The milliseconds that a ban has left.
    pub fn banned(&self, now: i64) -> i64 {
        if let Some(Penalty::Ban { until }) = self.penalty { (until - now).max(0) } else { 0 }
    }

    /// `SW.BAN`.
    pub fn ban(&mut self, now: i64, duration: i64) -> i64 {
        let left = self.banned(now);
        self.penalty = (duration > 0).then_some(Penalty::Ban { until: now + duration });
        self.tidy(duration > 0);
        left
    }

    /// Makes the named charge hold `change` of its units, and gives what it held.
    pub fn settle(&mut self, name: &str, change: impl Fn(i64) -> i64) -> Option<i64> {
        let index = self.find(name)?;
        let before = self.entries[index].units;
        let after = change(before);
        self.entries[index].units = after;
        self.tidy(after != before && (after > 0 || self.store == Store::Hash));
        Some(before)
    }

    pub(super) fn strike(&mut self, now: i64, window: i64, (duration, after): (i64, i64)) {
        let (count, first) = match self.penalty.filter(|penalty| !penalty.is_spent(now, window)) {
            Some(Penalty::Strikes { count, first }) => (count + 1, first),
            _ => (1, now),
        };
        let ban = Penalty::Ban { until: now + duration };
        self.penalty = Some(if count >= after { ban } else { Penalty::Strikes { count, first } });
        self.tidy(true);
    }

    /// Forgets a spent penalty, unless the call's clock is ahead and it is live on the server's.
    pub(super) fn forgive(&mut self, now: i64, window: i64) {
        let server = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        self.penalty.take_if(|it| it.is_spent(now, window) && it.is_spent(now.min(server), window));
    }

    pub(super) fn add(&mut self, limit: &Limit, now: i64, entry: Entry) {
        if self.store == Store::None {
            self.store = match limit.scores {
                Some(unit) => Store::SortedSet(unit),
                None if limit.packed || limit.is_one_word => Store::Packed,
                None if limit.is_log() => Store::SortedSet("ms"),
                None => Store::Hash,
            };
        }
        let needs_more = match self.store {
            Store::Hash if Some(entry.stamp) == self.newest() => limit.id.is_some(),
            Store::Hash => {
                let buckets = BTreeSet::from_iter(self.entries.iter().map(|entry| entry.stamp));
                limit.id.is_some()
                    || entry.time > now
                    || Some(entry.stamp) < self.newest()
                    || buckets.len() >= 128
            }
            _ => entry.units != 1,
        };
        // The ID's earlier charge has stopped counting here, but a longer window may count it.
        if let Some(index) = limit.id.as_ref().and_then(|id| self.find(id)) {
            self.entries[index].name = None;
        }
        self.entries.push(entry);
        self.tidy(needs_more);
    }

    fn tidy(&mut self, needs_more: bool) {
        self.entries.retain(|entry| entry.units > 0);
        if self.entries.is_empty() && self.penalty.is_none() {
            self.store = Store::None;
        } else if needs_more {
            self.store = Store::Packed;
        }
    }
}
