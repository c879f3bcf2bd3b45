//! Buckets in a hash, linked in stamp order so that no call reads them all.
//!
//! - The field `sw:1` is `total oldest newest units gap`. It holds the newest bucket itself, so
//!   the usual charge reads and writes one field.
//! - Each other bucket is a field named by its stamp: `units gap-to-older gap-to-newer`.
//! - No bucket has 0 units. The oldest bucket's gap to an older one means nothing.
//! - If a hand breaks a link, the buckets beyond it are forgotten. Gaps are positive, so no walk loops.

use sliding_window_core::packed::Unreadable;
use sliding_window_core::{Buckets, Charge, Ledger, MAX_STAMP, Receipt, Stamp, Units};
use smallvec::SmallVec;

use super::numbers;
use crate::error::Error;
use crate::host::{Key, Text};

/// Marks a hash as a limiter's, and gives its format version.
const HEADER_FIELD: &[u8] = b"sw:1";

/// Walking more buckets than this could stall the server. Only a long queue of reservations or a
/// clock that runs backward can put so many in a key.
const MAX_BUCKETS: usize = 2 * Buckets::MAX.get() as usize;

pub struct Hash<'a> {
    pub key: Key<'a>,
    /// 0 for a key with no buckets.
    total: u64,
    oldest: Stamp,
    newest: Bucket,
}

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    stamp: Stamp,
    units: u64,
    older: Stamp,
    newer: Stamp,
}

/// The fields that one call changes, besides the header.
#[derive(Default)]
struct Changes {
    removed: SmallVec<[Text; 2]>,
    /// Fields and their values, in turn.
    written: SmallVec<[Text; 4]>,
}

impl<'a> Hash<'a> {
    pub fn empty(key: Key<'a>) -> Self {
        Self { key, total: 0, oldest: 0, newest: Bucket::default() }
    }

    #[inline]
    pub fn open(key: Key<'a>) -> Result<Self, Error> {
        let mut hash = Self::empty(key);
        let header = hash.key.hash_get(&Text::new(HEADER_FIELD)).ok_or(Error::WRONG_TYPE)?;
        match numbers::split::<5>(header.bytes()).as_deref() {
            Some(&[total @ (1..), oldest, newest, units @ (1..), gap])
                if oldest <= newest && newest <= MAX_STAMP as u64 =>
            {
                let stamp = newest as Stamp;
                hash.newest = Bucket { stamp, units, older: stamp - gap as Stamp, newer: stamp };
                (hash.total, hash.oldest) = (total, oldest as Stamp);
                Ok(hash)
            }
            _ => Err(Unreadable::Damaged.into()),
        }
    }

    /// Whether the key has more buckets than a hash can serve in bounded time.
    #[inline]
    pub fn is_overgrown(&self) -> bool {
        self.key.len() > MAX_BUCKETS
    }

    /// Every `(stamp, units)`, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = (Stamp, u64)> {
        self.oldest_first().map(|bucket| (bucket.stamp, bucket.units))
    }

    pub fn refund(&mut self, receipt: Receipt, units: Units) -> u64 {
        let Some(mut bucket) = self.get(receipt.stamp) else { return 0 };
        let taken = bucket.units.min(receipt.refundable(units));
        if taken == 0 {
            return 0;
        }
        let mut changes = Changes::default();
        bucket.units -= taken;
        self.total = self.total.saturating_sub(taken);
        if bucket.units > 0 {
            self.put(bucket, &mut changes);
        } else {
            self.remove(bucket, &mut changes);
        }
        self.save(changes);
        taken
    }

    #[inline]
    fn get(&self, stamp: Stamp) -> Option<Bucket> {
        if stamp < self.oldest || stamp >= self.newest.stamp {
            return (stamp == self.newest.stamp && self.total > 0).then_some(self.newest);
        }
        let value = self.key.hash_get(&Text::from_integer(stamp))?;
        let [units @ (1..), back, forward @ (1..)] = *numbers::split::<3>(value.bytes())? else {
            return None;
        };
        Some(Bucket { stamp, units, older: stamp - back as Stamp, newer: stamp + forward as Stamp })
    }

    #[inline]
    fn put(&mut self, bucket: Bucket, changes: &mut Changes) {
        if bucket.stamp == self.newest.stamp {
            self.newest = bucket;
            return;
        }
        let Bucket { stamp, units, older, newer } = bucket;
        let value = numbers::join(b"", &[units, (stamp - older) as u64, (newer - stamp) as u64]);
        changes.written.extend([Text::from_integer(stamp), Text::new(&value)]);
    }

    fn older(&self, bucket: &Bucket) -> Option<Bucket> {
        (bucket.older < bucket.stamp).then(|| self.get(bucket.older))?
    }

    fn newer(&self, bucket: &Bucket) -> Option<Bucket> {
        (bucket.stamp < self.newest.stamp).then(|| self.get(bucket.newer).unwrap_or(self.newest))
    }

    /// Reads each bucket only when it is asked for, and always ends with the newest.
    fn oldest_first(&self) -> impl Iterator<Item = Bucket> {
        let mut next = (self.total > 0).then_some(self.oldest);
        std::iter::from_fn(move || {
            let bucket = self.get(next?).unwrap_or(self.newest);
            next = (bucket.stamp < self.newest.stamp).then_some(bucket.newer);
            Some(bucket)
        })
    }

    fn newest_first(&self) -> impl Iterator<Item = Bucket> {
        let mut next = Some(self.newest.stamp);
        std::iter::from_fn(move || {
            let bucket = self.get(next?)?;
            next = (bucket.older < bucket.stamp).then_some(bucket.older);
            Some(bucket)
        })
    }

    /// Passes each bucket stamped up to `time` to `visit`. Returns the stamp of the next bucket,
    /// and the units from it on. The newest bucket must be later than `time`.
    #[inline]
    fn walk_through(&self, time: Stamp, mut visit: impl FnMut(Stamp)) -> (Stamp, u64) {
        let (mut stamp, mut left) = (self.oldest, self.total);
        while stamp <= time {
            visit(stamp);
            (stamp, left) = match self.get(stamp) {
                Some(bucket) => (bucket.newer, left.saturating_sub(bucket.units)),
                None => (self.newest.stamp, 0),
            };
        }
        // This also mends a total that a changed field has thrown off.
        if stamp >= self.newest.stamp {
            (self.newest.stamp, self.newest.units)
        } else {
            (stamp, left.max(self.newest.units))
        }
    }

    #[inline]
    fn drop_through(&mut self, horizon: Stamp, changes: &mut Changes) {
        if self.total > 0 && self.newest.stamp <= horizon {
            if self.key.len() > 1 {
                self.key.unlink();
            }
            self.total = 0;
        } else if self.total > 0 {
            (self.oldest, self.total) =
                self.walk_through(horizon, |stamp| changes.removed.push(Text::from_integer(stamp)));
        }
    }

    /// Links a new bucket in.
    fn insert(&mut self, stamp: Stamp, units: u64, changes: &mut Changes) {
        let mut bucket = Bucket { stamp, units, older: stamp, newer: stamp };
        if self.total == 0 {
            (self.oldest, self.newest) = (stamp, bucket);
        } else if stamp > self.newest.stamp {
            bucket.older = self.newest.stamp;
            let older = std::mem::replace(&mut self.newest, bucket);
            self.put(Bucket { newer: stamp, ..older }, changes);
        } else {
            let newer = if stamp - self.oldest < self.newest.stamp - stamp {
                self.oldest_first().find(|bucket| bucket.stamp > stamp)
            } else {
                self.newest_first()
                    .find(|bucket| bucket.older < stamp || bucket.stamp == self.oldest)
            };
            let newer = newer.filter(|newer| newer.stamp > stamp).unwrap_or(self.newest);
            if let Some(older) = self.older(&newer).filter(|older| older.stamp < stamp) {
                bucket.older = older.stamp;
                self.put(Bucket { newer: stamp, ..older }, changes);
            }
            self.put(Bucket { newer: newer.stamp, ..bucket }, changes);
            self.put(Bucket { older: stamp, ..newer }, changes);
            self.oldest = self.oldest.min(stamp);
        }
    }

    /// Links a bucket out.
    fn remove(&mut self, bucket: Bucket, changes: &mut Changes) {
        match (self.older(&bucket), self.newer(&bucket)) {
            (None, None) => self.total = 0,
            (Some(older), None) => {
                changes.removed.push(Text::from_integer(older.stamp));
                self.newest = older;
            }
            (older, Some(newer)) => {
                changes.removed.push(Text::from_integer(bucket.stamp));
                if let Some(older) = older {
                    self.put(Bucket { newer: newer.stamp, ..older }, changes);
                    self.put(Bucket { older: older.stamp, ..newer }, changes);
                } else {
                    self.oldest = newer.stamp;
                }
            }
        }
    }

    #[inline]
    fn save(&mut self, mut changes: Changes) {
        if self.total == 0 {
            return self.key.unlink();
        }
        let Bucket { stamp, units, older, .. } = self.newest;
        let header = [self.total, self.oldest as u64, stamp as u64, units, (stamp - older) as u64];
        changes.written.extend([Text::new(HEADER_FIELD), Text::new(&numbers::join(b"", &header))]);
        self.key.hash_remove(&changes.removed);
        self.key.hash_set(&changes.written);
    }
}

impl Ledger for Hash<'_> {
    #[inline]
    fn units_after(&mut self, time: Stamp) -> u64 {
        if self.total == 0 || time >= self.newest.stamp {
            0
        } else if time - self.oldest < self.newest.stamp - time && self.newest.older > time {
            self.walk_through(time, |_| ()).1
        } else {
            let mut units = 0u64;
            for bucket in self.newest_first() {
                units = units.saturating_add(bucket.units);
                if bucket.older <= time {
                    break;
                }
            }
            units
        }
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        let leaving = self.total.checked_sub(keep).filter(|&units| units > 0)?;
        let mut sum = 0u64;
        let mut add = |bucket: &Bucket| {
            sum = sum.saturating_add(bucket.units);
            sum
        };
        let last = if leaving <= keep {
            self.oldest_first().find(|bucket| add(bucket) >= leaving)
        } else {
            self.newest_first().find(|bucket| add(bucket) > keep)
        };
        Some(last.unwrap_or(self.newest).stamp)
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
        self.total += units;
        self.save(changes);
    }
}
