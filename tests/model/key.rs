//! What a key holds, and the commands that change it without a rule.

use std::ops::Range;

use super::{Counting, Limit, Meter, Window};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub stamp: i64,
    /// When it went ahead, or is booked to.
    pub time: i64,
    /// What it was first charged.
    pub cost: i64,
    pub units: i64,
    /// Its ID, or its receipt if a reply gave that.
    pub name: Option<String>,
    /// When `FOR` takes the name.
    pub name_end: Option<i64>,
}

/// The denials that count toward a ban, with the ID of each.
#[derive(Clone, Debug)]
pub struct Strikes {
    pub term: Range<i64>,
    pub ids: Vec<Option<String>>,
}

#[derive(Clone, Debug)]
pub struct Override {
    pub term: Range<i64>,
    pub limits: Vec<(Window, i64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub entries: Vec<Entry>,
    pub ban: Option<Range<i64>>,
    pub strikes: Option<Strikes>,
    pub overridden: Option<Override>,
}

impl Entry {
    /// Makes it hold `units`. If that is more, it moves up to `now`, but stays in a `FIXED` period.
    pub fn settle(&mut self, units: i64, meter: Meter, now: i64) {
        let can_move =
            !matches!(meter.counting, Counting::Fixed(_)) && self.stamp < meter.stamp(now);
        if units > self.units && can_move {
            (self.stamp, self.time) = (meter.stamp(now), now);
        }
        self.units = units;
    }
}

impl Key {
    pub fn newest(&self) -> Option<i64> {
        self.entries.iter().map(|entry| entry.stamp).max()
    }

    pub fn find(&self, name: &str, now: i64) -> Option<usize> {
        let is_named = |entry: &Entry| {
            entry.name.as_deref() == Some(name) && entry.name_end.is_none_or(|end| now < end)
        };
        self.entries.iter().position(is_named)
    }

    /// The milliseconds that a ban has left.
    pub fn banned(&self, now: i64) -> i64 {
        self.ban.as_ref().map_or(0, |ban| (ban.end - now).max(0))
    }

    pub fn override_left(&self, now: i64) -> i64 {
        self.overridden.as_ref().map_or(0, |it| (it.term.end - now).max(0))
    }

    /// The limit that is in force at `time`, and when that ends if it is an override's.
    pub fn limit(&self, meter: Meter, time: i64) -> (i64, Option<i64>) {
        let overridden = self.overridden.iter().filter(|it| time < it.term.end).find_map(|it| {
            let (_, limit) = it.limits.iter().find(|(window, _)| *window == meter.window)?;
            Some((*limit, Some(it.term.end)))
        });
        overridden.unwrap_or((meter.limit, None))
    }

    /// The times for which it has a ban, denials or an override.
    pub fn terms(&self) -> impl Iterator<Item = &Range<i64>> {
        let strikes = self.strikes.iter().map(|strikes| &strikes.term);
        self.ban.iter().chain(strikes).chain(self.overridden.iter().map(|it| &it.term))
    }

    /// `SW.BAN`.
    pub fn ban(&mut self, now: i64, duration: i64) -> i64 {
        let left = self.banned(now);
        (self.ban, self.strikes) = ((duration > 0).then_some(now..now + duration), None);
        left
    }

    /// `SW.OVERRIDE`.
    pub fn set_override(&mut self, now: i64, duration: i64, meters: &[Meter]) -> i64 {
        let left = self.override_left(now);
        let limits = meters.iter().map(|meter| (meter.window, meter.limit)).collect();
        self.overridden = (duration > 0).then_some(Override { term: now..now + duration, limits });
        left
    }

    /// `SW.RESET`.
    pub fn reset(&mut self) {
        *self = Self { overridden: self.overridden.take(), ..Self::default() };
    }

    /// Makes the named charge hold `change` of its units, and gives what it held.
    pub fn settle(
        &mut self,
        name: &str,
        (meter, now): (Meter, i64),
        change: impl Fn(i64) -> i64,
    ) -> Option<i64> {
        let index = self.find(name, now)?;
        let before = self.entries[index].units;
        self.entries[index].settle(change(before), meter, now);
        self.entries.retain(|entry| entry.units > 0);
        Some(before)
    }

    pub(super) fn strike(&mut self, limit: &Limit, now: i64, (duration, after): (i64, i64)) {
        self.strikes.take_if(|strikes| strikes.term.end <= now);
        let strikes = self.strikes.get_or_insert(Strikes { term: now..now, ids: Vec::new() });
        if limit.id.is_some()
            && strikes.ids.iter().rev().flatten().take(8).any(|id| Some(id) == limit.id.as_ref())
        {
            return;
        }
        strikes.term.end = strikes.term.end.max(strikes.term.start + limit.longest().length(now));
        strikes.ids.push(limit.id.clone());
        if strikes.ids.len() as i64 >= after {
            self.ban(now, duration);
        }
    }

    /// An earlier charge of the same name loses it, but a longer window may still count its units.
    pub(super) fn add(&mut self, entry: Entry) {
        for old in self.entries.iter_mut().filter(|old| old.name == entry.name) {
            (old.name, old.name_end) = (None, None);
        }
        self.entries.extend((entry.units > 0).then_some(entry));
    }
}
