//! How units are counted.

use std::ops::Range;

use super::DAY;
use super::key::Entry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counting {
    Log,
    Buckets(i64),
    Weighted,
    /// With its `FROM`, if it has one.
    Fixed(Option<i64>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    Millis(i64),
    Months(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Meter {
    pub limit: i64,
    pub window: Window,
    pub counting: Counting,
}

impl Meter {
    /// The times that share a stamp with `time`.
    fn bucket(&self, time: i64) -> Range<i64> {
        let origin = match self.counting {
            Counting::Fixed(from) => from.unwrap_or(month_start(31 * 12)),
            _ => 0,
        };
        let width = match (self.window, self.counting) {
            (Window::Months(months), _) => return months_around(time, origin, months),
            (_, Counting::Log) => 1,
            (Window::Millis(window), Counting::Buckets(count)) => (window + count - 1) / count,
            (Window::Millis(window), _) => window,
        };
        let start = origin + (time - origin).div_euclid(width) * width;
        start..start + width
    }

    pub fn stamp(&self, time: i64) -> i64 {
        self.bucket(time).end - 1
    }

    pub fn length(&self, now: i64) -> i64 {
        match self.window {
            Window::Millis(window) => window,
            Window::Months(_) => self.bucket(now).end - self.bucket(now).start,
        }
    }

    /// The earliest stamp that counts at `now`.
    pub fn oldest(&self, now: i64) -> i64 {
        match self.counting {
            Counting::Log | Counting::Buckets(_) => now - self.length(now) + 1,
            Counting::Weighted => self.bucket(now).start - self.length(now),
            Counting::Fixed(_) => self.bucket(now).start,
        }
    }

    /// When `stamp` stops being one of those.
    pub fn end_of(&self, stamp: i64) -> i64 {
        match self.counting {
            Counting::Log | Counting::Buckets(_) => stamp + self.length(stamp),
            Counting::Weighted => self.bucket(stamp).end + self.length(stamp),
            Counting::Fixed(_) => self.bucket(stamp).end,
        }
    }

    /// The earliest stamp that a call at `now` shows, in `used` or in `previous`.
    pub fn oldest_shown(&self, now: i64) -> i64 {
        match self.counting {
            Counting::Fixed(_) => self.oldest(self.oldest(now) - 1),
            _ => self.oldest(now),
        }
    }

    /// The latest stamp that counts at `now`.
    pub fn reach(&self, now: i64) -> i64 {
        match self.counting {
            Counting::Fixed(_) => self.stamp(now),
            _ => self.stamp(now + self.length(now) - 1),
        }
    }

    /// `previous` and `current`, of the entries stamped up to `reach`.
    pub fn counts(&self, entries: &[Entry], now: i64, reach: i64) -> (i64, i64) {
        let oldest = self.oldest_shown(now);
        let start = match self.counting {
            Counting::Weighted | Counting::Fixed(_) => self.bucket(now).start,
            _ => oldest,
        };
        let (mut previous, mut current) = (0, 0);
        for entry in entries.iter().filter(|entry| oldest <= entry.stamp && entry.stamp <= reach) {
            *(if entry.stamp < start { &mut previous } else { &mut current }) += entry.units;
        }
        (previous, current)
    }

    pub fn used_within(&self, entries: &[Entry], now: i64, reach: i64) -> i64 {
        let ((previous, current), window) = (self.counts(entries, now, reach), self.length(now));
        if self.counting != Counting::Weighted {
            return current;
        }
        let share = i128::from(previous) * i128::from(window - now % window) / i128::from(window);
        share as i64 + current
    }

    pub fn used(&self, entries: &[Entry], now: i64) -> i64 {
        self.used_within(entries, now, self.reach(now))
    }

    /// The first time from `start` at which at most `keep` of the units up to `reach` are used.
    pub fn falls_to(&self, entries: &[Entry], start: i64, reach: i64, keep: i64) -> i64 {
        let fits = |time| self.used_within(entries, time, reach) <= keep;
        if fits(start) {
            return start;
        }
        let newest = entries.iter().map(|entry| entry.stamp).max().expect("some units");
        let (mut too_soon, mut enough) = (start, newest + 3 * self.length(start));
        while enough - too_soon > 1 {
            let middle = too_soon.midpoint(enough);
            *(if fits(middle) { &mut enough } else { &mut too_soon }) = middle;
        }
        enough
    }
}

/// When a month begins. January 1970 is month 0.
fn month_start(month: i64) -> i64 {
    const DAYS_BEFORE: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
    let (year, month) = (1970 + month.div_euclid(12), month.rem_euclid(12));
    let leap_days = |through: i64| through / 4 - through / 100 + through / 400;
    let leaps = leap_days(if month < 2 { year - 1 } else { year }) - leap_days(1969);
    (365 * (year - 1970) + leaps + DAYS_BEFORE[month as usize]) * DAY
}

fn month_of(time: i64) -> i64 {
    let too_early = time.div_euclid(DAY) * 4800 / 146_097 - 2;
    (too_early..).find(|&month| month_start(month + 1) > time).expect("a month")
}

fn months_around(time: i64, from: i64, months: i64) -> Range<i64> {
    let first = month_of(from);
    let day = (from - month_start(first)) / DAY;
    let boundary = |period: i64| {
        let month = first + period * months;
        (month_start(month) + day * DAY).min(month_start(month + 1) - DAY) + from % DAY
    };
    let too_early = (month_of(time) - first).div_euclid(months) - 1;
    let period = (too_early..).find(|&period| boundary(period + 1) > time).expect("a period");
    boundary(period)..boundary(period + 1)
}

#[test]
fn months_from_the_31st_are_clamped() {
    let (january_31, february_28) = (1_801_353_600_000, 1_803_772_800_000);
    assert_eq!(months_around(february_28, january_31, 1), february_28..february_28 + 31 * DAY);
    assert_eq!(month_start(31 * 12), 978_307_200_000);
}
