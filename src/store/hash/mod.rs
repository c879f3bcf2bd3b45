//! The counters' ledger: a list of buckets in a hash. Each query walks in from the nearest end.

mod list;

pub use list::Hash;
use list::{Bucket, Changes, Place};
use sliding_window_core::{Buckets, Charge, Ledger, Receipt, Stamp, Units};

/// Walking more buckets than this could stall the server. Only a long queue of reservations or a
/// clock that runs backward can put so many in a key.
const MAX_BUCKETS: usize = 2 * Buckets::MAX.get() as usize;

impl Hash<'_> {
    /// Whether the key has more buckets than a hash can serve in bounded time.
    #[inline]
    pub fn is_overgrown(&self) -> bool {
        self.key.len() > MAX_BUCKETS
    }

    /// Takes up to `units` off the bucket that `receipt` names, and returns how many.
    pub fn refund(&mut self, receipt: Receipt, units: Units) -> u64 {
        let Some(mut bucket) = self.get(receipt.stamp) else { return 0 };
        let taken = bucket.units.min(receipt.refundable(units));
        if taken == 0 {
            return 0;
        }
        let mut changes = Changes::default();
        bucket.units -= taken;
        if bucket.units > 0 {
            self.put(bucket, &mut changes);
        } else {
            self.remove(bucket, &mut changes);
        }
        self.adjust_sums(bucket.stamp, -(taken as i64));
        self.save(changes);
        taken
    }
}

impl Ledger for Hash<'_> {
    #[inline]
    fn units_after(&mut self, time: Stamp) -> u64 {
        if self.total == 0 || time >= self.newest.stamp {
            return 0;
        }
        if time - self.oldest < self.newest.stamp - time && self.newest.older > time {
            return self.walk_through(time, |_| ()).units_from;
        }
        let mut units = 0u64;
        for bucket in self.newest_first() {
            units = units.saturating_add(bucket.units);
            if bucket.older <= time {
                break;
            }
        }
        units
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        if self.total <= keep {
            return None;
        }
        if keep == 0 {
            return Some(self.newest.stamp);
        }
        let oldest = Place { stamp: self.oldest, units_from: self.total };
        let start = self.bookmark.filter(|place| place.units_from > keep).unwrap_or(oldest);
        self.bookmark = if start.units_from - keep <= keep {
            let mut left = start.units_from;
            self.upward_from(start.stamp).find_map(|Bucket { stamp, units, .. }| {
                let units_from = left;
                left = left.saturating_sub(units);
                (left <= keep).then_some(Place { stamp, units_from })
            })
        } else {
            let mut units_from = 0u64;
            self.newest_first().find_map(|Bucket { stamp, units, .. }| {
                units_from = units_from.saturating_add(units);
                (units_from > keep).then_some(Place { stamp, units_from })
            })
        };
        Some(self.bookmark.map_or(self.newest.stamp, |place| place.stamp))
    }

    #[inline]
    fn record(&mut self, Charge { stamp, units, horizon, .. }: Charge<'_>) {
        let mut changes = Changes::default();
        self.drop_through(horizon, &mut changes);
        match self.get(stamp) {
            Some(bucket) => {
                self.put(Bucket { units: bucket.units + units, ..bucket }, &mut changes)
            }
            None => self.insert(stamp, units, &mut changes),
        }
        self.adjust_sums(stamp, units as i64);
        self.save(changes);
    }
}
