//! The four algorithms: how each stamps a charge, sums a ledger and finds when room returns.

use super::ledger::Ledger;
use crate::limit::{Algorithm, Quota, Rule, Stamp, Window, plain_period};

/// One quota under one algorithm.
#[derive(Clone, Copy, Debug)]
pub struct Meter {
    pub limit: u64,
    window: Window,
    algorithm: Algorithm,
    /// The bucket of the call's own time, worked out once.
    present: (i64, i64),
}

/// What a ledger holds, as seen from one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The units that count.
    pub used: u64,
    /// The units booked too far ahead to share a window with that time.
    pub ahead: u64,
}

impl Meter {
    /// The meter of a rule's longest window, which rules a key's life.
    pub fn of(rule: &Rule, now: i64) -> Self {
        let (Quota { limit, window }, algorithm) = (rule.longest(), rule.algorithm);
        let present = match algorithm {
            Algorithm::Log => (now, now),
            counter => find_bucket(counter, window, now),
        };
        Self { limit: limit.get(), window, algorithm, present }
    }

    /// The meter for another quota of the same rule. Only a log has several, and it has no buckets.
    pub fn with(&self, quota: Quota) -> Self {
        Self { limit: quota.limit.get(), window: quota.window, ..*self }
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.algorithm, Algorithm::Fixed(_))
    }

    /// Whether the two would stamp and keep charges alike.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.window, self.algorithm) == (other.window, other.algorithm)
    }

    /// For months, the least that they can come to.
    pub fn window(&self) -> i64 {
        self.window.millis()
    }

    /// The window at the call's time, which differs from month to month.
    pub fn present_window(&self) -> i64 {
        if self.is_fixed() { self.present.1 - self.present.0 + 1 } else { self.window() }
    }

    /// The first and last of the times that share a stamp with `time`. The last is the stamp.
    pub fn bucket(&self, time: i64) -> (i64, Stamp) {
        if matches!(self.algorithm, Algorithm::Log) {
            (time, time)
        } else if (self.present.0..=self.present.1).contains(&time) {
            self.present
        } else {
            find_bucket(self.algorithm, self.window, time)
        }
    }

    /// The stamp of a charge made at `time`.
    pub fn stamp(&self, time: i64) -> Stamp {
        self.bucket(time).1
    }

    /// The latest stamp that has stopped counting at `time`.
    pub fn horizon(&self, time: i64) -> Stamp {
        match self.algorithm {
            Algorithm::Log | Algorithm::Buckets(_) => time - self.window(),
            Algorithm::Weighted => self.stamp(time) - 2 * self.window(),
            Algorithm::Fixed(_) => self.bucket(time).0 - 1,
        }
    }

    /// The latest stamp that is of no more use at `time`. `FIXED` still tells of the period before.
    pub fn droppable(&self, time: i64) -> Stamp {
        self.horizon(time) - if self.is_fixed() { self.longest_period() } else { 0 }
    }

    /// The furthest back from any time that an entry can be of use.
    pub fn lookback(&self) -> i64 {
        match self.algorithm {
            Algorithm::Log | Algorithm::Buckets(_) => self.window(),
            Algorithm::Weighted => 2 * self.window(),
            Algorithm::Fixed(_) => 2 * self.longest_period(),
        }
    }

    /// An eighth more covers a month of 31 days, and a day on which the clocks go back.
    fn longest_period(&self) -> i64 {
        self.window() + self.window() / 8
    }

    /// The first time at which an entry with this stamp is of no more use.
    pub fn last_use(&self, stamp: Stamp) -> i64 {
        if self.is_fixed() { self.end_of(self.end_of(stamp)) } else { self.end_of(stamp) }
    }

    /// The latest stamp that counts at `time`: that of a charge just under a window later, which
    /// could share a window with it. A period counts only its own.
    pub fn reach(&self, time: i64) -> Stamp {
        self.stamp(if self.is_fixed() { time } else { time + self.window() - 1 })
    }

    /// The first time at which an entry with this stamp is past the horizon.
    pub fn end_of(&self, stamp: Stamp) -> i64 {
        match self.algorithm {
            Algorithm::Log | Algorithm::Buckets(_) => stamp + self.window(),
            Algorithm::Weighted => self.stamp(stamp) + self.window() + 1,
            Algorithm::Fixed(_) => self.stamp(stamp) + 1,
        }
    }

    pub fn usage(&self, ledger: &mut impl Ledger, time: i64) -> Usage {
        let is_booked = ledger.has_after(self.stamp(time));
        let ahead = if is_booked { ledger.units_after(self.reach(time)) } else { 0 };
        self.usage_without(ledger, time, ahead)
    }

    /// The usage at `time` if the newest `ahead` units are left out.
    pub fn usage_without(&self, ledger: &mut impl Ledger, time: i64, ahead: u64) -> Usage {
        let used = if matches!(self.algorithm, Algorithm::Weighted) {
            let (previous, current) = self.two_counts(ledger, time, ahead);
            current + self.fade(previous, time)
        } else {
            ledger.units_after(self.horizon(time)).saturating_sub(ahead)
        };
        Usage { used, ahead }
    }

    /// How many of an entry's units still count at `time`.
    pub fn weigh(&self, stamp: Stamp, units: u64, time: i64) -> u64 {
        match self.algorithm {
            _ if stamp <= self.horizon(time) => 0,
            Algorithm::Weighted if stamp < self.bucket(time).0 => self.fade(units, time),
            _ => units,
        }
    }

    /// What units of the previous fixed window count for at `time`.
    fn fade(&self, units: u64, time: i64) -> u64 {
        let overlap = self.stamp(time) + 1 - time;
        (u128::from(units) * overlap as u128 / self.window() as u128) as u64
    }

    /// The units in the fixed window or period before that of `time`, if the algorithm has those,
    /// and the rest of those that count.
    pub fn two_counts(&self, ledger: &mut impl Ledger, time: i64, ahead: u64) -> (u64, u64) {
        let horizon = self.horizon(time);
        let (earlier, start) = match self.algorithm {
            Algorithm::Log | Algorithm::Buckets(_) => (horizon, horizon),
            Algorithm::Weighted => (horizon, horizon + self.window()),
            Algorithm::Fixed(_) => (self.horizon(horizon), horizon),
        };
        let (both, current) = (ledger.units_after(earlier), ledger.units_after(start));
        (both.saturating_sub(current), current.saturating_sub(ahead))
    }

    /// When the units that count at `time` will be down to `keep`, if no booking comes into reach.
    pub fn falls_to(&self, ledger: &mut impl Ledger, time: i64, usage: Usage, keep: u64) -> i64 {
        if usage.used <= keep {
            return time;
        }
        let keep = keep.saturating_add(usage.ahead);
        // Only a ledger edited by hand can lack this entry, or put its end in the past.
        let last = ledger.last_to_leave(keep).unwrap_or(time);
        let mut end = self.end_of(last);
        if matches!(self.algorithm, Algorithm::Weighted) {
            end -= self.tolerable_overlap(ledger, last, keep);
        }
        end.max(time + 1)
    }

    /// The fixed window that holds `last` fades out through the next one. This is the longest
    /// overlap with it at which `floor(fading * overlap / window) + later <= keep`.
    fn tolerable_overlap(&self, ledger: &mut impl Ledger, last: Stamp, keep: u64) -> i64 {
        let (window, end) = (self.window(), self.stamp(last));
        let later = ledger.units_after(end);
        let fading = ledger.units_after(end - window).saturating_sub(later);
        let room = u128::from(keep.saturating_sub(later));
        let overlap = ((room + 1) * window as u128 - 1) / u128::from(fading.max(1));
        overlap.min(window as u128) as i64
    }
}

fn find_bucket(algorithm: Algorithm, window: Window, time: i64) -> (i64, Stamp) {
    let width = match algorithm {
        Algorithm::Log => 1,
        Algorithm::Buckets(count) => (window.millis() as u64).div_ceil(count.get()) as i64,
        Algorithm::Weighted => window.millis(),
        Algorithm::Fixed(calendar) => return calendar.period(window, time),
    };
    plain_period(0, width, time)
}
