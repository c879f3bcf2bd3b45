//! The four algorithms: how each stamps a charge, sums a ledger and finds when room returns.

use crate::calendar;
use crate::ledger::Ledger;
use crate::rule::{Algorithm, Quota};
use crate::values::{Stamp, Window};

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
    #[inline(always)]
    pub fn new(quota: Quota, algorithm: Algorithm, now: i64) -> Self {
        let Quota { limit, window } = quota;
        let present = match algorithm {
            Algorithm::Log => (now, now),
            counter => find_bucket(counter, window, now),
        };
        Self { limit: limit.get(), window, algorithm, present }
    }

    /// The meter for another quota of the same rule. Only a log has several, and it has no buckets.
    #[inline(always)]
    pub fn with(&self, quota: Quota) -> Self {
        Self { limit: quota.limit.get(), window: quota.window, ..*self }
    }

    /// For months, the least that they can come to.
    #[inline]
    pub fn window(&self) -> i64 {
        self.window.millis()
    }

    /// The window at the call's time, which differs from month to month.
    pub fn present_window(&self) -> i64 {
        match self.algorithm {
            Algorithm::Fixed { .. } => self.present.1 - self.present.0 + 1,
            _ => self.window(),
        }
    }

    /// Whether every charge stops counting within a window and a half.
    pub fn is_fine_grained(&self) -> bool {
        match self.algorithm {
            Algorithm::Buckets(count) => count.get() > 1,
            algorithm => algorithm != Algorithm::Weighted,
        }
    }

    /// The first and last of the times that share a stamp with `time`. The last is the stamp.
    #[inline]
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
    #[inline]
    pub fn stamp(&self, time: i64) -> Stamp {
        self.bucket(time).1
    }

    /// The latest stamp that has stopped counting at `time`.
    #[inline]
    pub fn horizon(&self, time: i64) -> Stamp {
        match self.algorithm {
            Algorithm::Log | Algorithm::Buckets(_) => time - self.window(),
            Algorithm::Weighted => self.stamp(time) - 2 * self.window(),
            Algorithm::Fixed { .. } => self.bucket(time).0 - 1,
        }
    }

    /// The latest stamp that counts at `time`: that of a charge just under a window later.
    pub fn reach(&self, time: i64) -> Stamp {
        match (self.algorithm, self.bucket(time)) {
            (Algorithm::Fixed { .. }, (start, end)) => self.stamp(end + i64::from(time > start)),
            _ => self.stamp(time + self.window() - 1),
        }
    }

    /// The first time at which an entry with this stamp is past the horizon.
    #[inline]
    pub fn end_of(&self, stamp: Stamp) -> i64 {
        match self.algorithm {
            Algorithm::Log | Algorithm::Buckets(_) => stamp + self.window(),
            Algorithm::Weighted => self.stamp(stamp) + self.window() + 1,
            Algorithm::Fixed { .. } => self.stamp(stamp) + 1,
        }
    }

    #[inline(always)]
    pub fn usage(&self, ledger: &mut impl Ledger, time: i64) -> Usage {
        let is_booked = ledger.has_after(self.stamp(time));
        let ahead = if is_booked { ledger.units_after(self.reach(time)) } else { 0 };
        self.usage_without(ledger, time, ahead)
    }

    /// The usage at `time` if the newest `ahead` units are left out.
    #[inline(always)]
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
    #[inline]
    fn fade(&self, units: u64, time: i64) -> u64 {
        let overlap = self.stamp(time) + 1 - time;
        (u128::from(units) * overlap as u128 / self.window() as u128) as u64
    }

    /// The units in the previous fixed window and in this one, if the algorithm weighs them.
    pub fn weighted_counts(
        &self,
        ledger: &mut impl Ledger,
        time: i64,
        ahead: u64,
    ) -> Option<(u64, u64)> {
        (self.algorithm == Algorithm::Weighted).then(|| self.two_counts(ledger, time, ahead))
    }

    fn two_counts(&self, ledger: &mut impl Ledger, time: i64, ahead: u64) -> (u64, u64) {
        let horizon = self.horizon(time);
        let (both, current) =
            (ledger.units_after(horizon), ledger.units_after(horizon + self.window()));
        (both.saturating_sub(current), current.saturating_sub(ahead))
    }

    /// When the units that count at `time` will be down to `keep`, if no booking comes into reach.
    #[inline(always)]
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
    let (origin, width) = match (algorithm, window.months()) {
        (Algorithm::Log, _) => (0, 1),
        (Algorithm::Buckets(count), _) => {
            (0, (window.millis() as u64).div_ceil(count.get()) as i64)
        }
        (Algorithm::Weighted, _) => (0, window.millis()),
        (Algorithm::Fixed { from }, None) => (from.millis(), window.millis()),
        (Algorithm::Fixed { from }, Some(months)) => {
            return calendar::period(from.millis(), months, time);
        }
    };
    let start = time - (time - origin).rem_euclid(width);
    (start, start + width - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::{Buckets, Units};

    /// The stamp, horizon and reach at second 75 of a one-minute window, and when that stamp ends.
    fn at_75_seconds(algorithm: Algorithm) -> [i64; 4] {
        let quota = Quota { limit: Units::ONE, window: Window::from_millis(60_000).unwrap() };
        let meter = Meter::new(quota, algorithm, 75_000);
        let stamp = meter.stamp(75_000);
        [stamp, meter.horizon(75_000), meter.reach(75_000), meter.end_of(stamp)]
    }

    #[test]
    fn worked_cases() {
        assert_eq!(at_75_seconds(Algorithm::Log), [75_000, 15_000, 134_999, 135_000]);
        let six = Algorithm::Buckets(Buckets::new(6).unwrap());
        assert_eq!(at_75_seconds(six), [79_999, 15_000, 139_999, 139_999]);
        assert_eq!(at_75_seconds(Algorithm::Weighted), [119_999, -1, 179_999, 180_000]);
        let from_10_seconds = Algorithm::fixed_from(10_000).unwrap();
        assert_eq!(at_75_seconds(from_10_seconds), [129_999, 69_999, 189_999, 130_000]);
    }
}
