//! The three algorithms: how each stamps a charge, sums a ledger and finds a wait.

use crate::{Buckets, Ledger, Stamp, Time, Units, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Exact: a charge is stamped with its own time.
    Log,
    /// A charge is stamped with the end of its bucket, so room returns up to one bucket late.
    Buckets(Buckets),
    /// An estimate from this fixed window and a shrinking share of the one before.
    Weighted,
}

/// How long until a cost may go ahead. Longer waits compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    Millis(i64),
    /// The cost is over the limit.
    Never,
}

impl Wait {
    pub const NONE: Self = Self::Millis(0);
}

/// At most `limit` units in any `window`, as counted by `algorithm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub window: Window,
    pub limit: Units,
    pub algorithm: Algorithm,
}

impl Rule {
    /// The stamp of a charge made at `time`.
    #[inline]
    pub fn stamp(&self, time: i64) -> Stamp {
        let window = self.window.millis();
        let width = match self.algorithm {
            Algorithm::Log => return time,
            Algorithm::Buckets(count) => (window as u64).div_ceil(count.get()) as i64,
            Algorithm::Weighted => window,
        };
        time - time % width + width - 1
    }

    /// The latest stamp that has stopped counting at `now`.
    #[inline]
    pub fn horizon(&self, now: Time) -> Stamp {
        let window = self.window.millis();
        match self.algorithm {
            Algorithm::Weighted => self.stamp(now.millis()) - 2 * window,
            _ => now.millis() - window,
        }
    }

    /// The first time at which an entry with this stamp is past the horizon.
    #[inline]
    pub fn end_of(&self, stamp: Stamp) -> i64 {
        let window = self.window.millis();
        match self.algorithm {
            Algorithm::Weighted => self.stamp(stamp) + window + 1,
            _ => stamp + window,
        }
    }

    #[inline]
    pub fn used(&self, ledger: &mut impl Ledger, now: Time) -> u64 {
        let horizon = self.horizon(now);
        let counting = ledger.units_after(horizon);
        if self.algorithm != Algorithm::Weighted {
            return counting;
        }
        let window = self.window.millis();
        let current = ledger.units_after(horizon + window);
        let previous = counting.saturating_sub(current);
        let overlap = window - now.millis() % window;
        current + (u128::from(previous) * overlap as u128 / window as u128) as u64
    }

    pub fn available(&self, used: u64) -> u64 {
        self.limit.get().saturating_sub(used)
    }

    /// How long until `cost` fits, when `used` units count at `now`.
    #[inline]
    pub fn wait(&self, ledger: &mut impl Ledger, now: Time, used: u64, cost: Units) -> Wait {
        match self.limit.get().checked_sub(cost.get()) {
            Some(keep) => Wait::Millis(self.time_to_fall(ledger, now, used, keep)),
            None => Wait::Never,
        }
    }

    /// Milliseconds until the `used` units that count at `now` are down to `keep`.
    #[inline]
    pub fn time_to_fall(&self, ledger: &mut impl Ledger, now: Time, used: u64, keep: u64) -> i64 {
        if used <= keep {
            return 0;
        }
        // Only a ledger edited by hand can lack this entry, or put its end in the past.
        let last = ledger.last_to_leave(keep).unwrap_or(now.millis());
        let mut time = self.end_of(last);
        if self.algorithm == Algorithm::Weighted {
            time -= self.tolerable_overlap(ledger, last, keep);
        }
        (time - now.millis()).max(1)
    }

    /// The fixed window that holds `last` fades out through the next one. This is the longest
    /// overlap with it at which `floor(fading * overlap / window) + later <= keep`.
    fn tolerable_overlap(&self, ledger: &mut impl Ledger, last: Stamp, keep: u64) -> i64 {
        let (window, end) = (self.window.millis(), self.stamp(last));
        let later = ledger.units_after(end);
        let fading = ledger.units_after(end - window).saturating_sub(later);
        let room = u128::from(keep.saturating_sub(later));
        let overlap = ((room + 1) * window as u128 - 1) / u128::from(fading.max(1));
        overlap.min(window as u128) as i64
    }
}
