//! Buckets as hash fields, linked in stamp order so that no call reads them all.
//!
//! - The field `sw:1` is `total oldest newest units gap`, then the bookmark if there is one. It
//!   holds the newest bucket itself, so the usual charge reads and writes one field.
//! - Each other bucket is a field named by its stamp: `units gap-to-older gap-to-newer`.
//! - No bucket has 0 units. The oldest bucket's gap to an older one means nothing.
//! - If a hand breaks a link, the buckets beyond it are forgotten. Links only lead away from a
//!   bucket, so no walk loops.

use arrayvec::ArrayVec;
use sliding_window_core::packed::Unreadable;
use sliding_window_core::{MAX_STAMP, Stamp};
use smallvec::SmallVec;

use crate::host::{Key, Text};
use crate::store::numbers;

/// Marks a hash as a limiter's, and gives its format version.
const HEADER_FIELD: &[u8] = b"sw:1";

pub struct Hash<'a> {
    pub key: Key<'a>,
    /// 0 for a key with no buckets.
    pub total: u64,
    pub oldest: Stamp,
    pub newest: Bucket,
    /// The bucket that the last reservation waited for. The next one starts looking there.
    pub bookmark: Option<Place>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Bucket {
    pub stamp: Stamp,
    pub units: u64,
    pub older: Stamp,
    pub newer: Stamp,
}

/// A bucket, and the units in it and all newer ones.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub stamp: Stamp,
    pub units_from: u64,
}

/// The fields that one call changes, besides the header.
#[derive(Default)]
pub struct Changes {
    removed: SmallVec<[Text; 2]>,
    /// Fields and their values, in turn.
    written: SmallVec<[Text; 4]>,
}

impl<'a> Hash<'a> {
    pub fn empty(key: Key<'a>) -> Self {
        Self { key, total: 0, oldest: 0, newest: Bucket::default(), bookmark: None }
    }

    #[inline]
    pub fn open(key: Key<'a>) -> Result<Self, Unreadable> {
        let header = key.hash_get(&Text::new(HEADER_FIELD)).ok_or(Unreadable::Foreign)?;
        let fields = numbers::split::<7>(header.bytes()).unwrap_or_default();
        let [total, oldest, newest, units, gap, ref bookmark @ ..] = fields[..] else {
            return Err(Unreadable::Damaged);
        };
        if total == 0 || units == 0 || oldest > newest || newest > MAX_STAMP as u64 {
            return Err(Unreadable::Damaged);
        }
        let (oldest, stamp) = (oldest as Stamp, newest as Stamp);
        let newest = Bucket { stamp, units, older: stamp - gap as Stamp, newer: stamp };
        let bookmark = bookmark
            .first_chunk()
            .map(|&[gap, units_from]| Place { stamp: stamp - gap as Stamp, units_from });
        Ok(Self { key, total, oldest, newest, bookmark })
    }

    /// Notes that the bucket at `stamp` gained or lost units.
    #[inline]
    pub fn adjust_sums(&mut self, stamp: Stamp, change: i64) {
        self.total = self.total.saturating_add_signed(change);
        if let Some(place) = self.bookmark.as_mut().filter(|place| place.stamp <= stamp) {
            place.units_from = place.units_from.saturating_add_signed(change);
        }
    }

    #[inline]
    pub fn get(&self, stamp: Stamp) -> Option<Bucket> {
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
    pub fn put(&mut self, bucket: Bucket, changes: &mut Changes) {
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

    /// The buckets from `stamp` on, each read only when it is asked for. The newest is always last.
    pub fn upward_from(&self, stamp: Stamp) -> impl Iterator<Item = Bucket> {
        let mut next = Some(stamp);
        std::iter::from_fn(move || {
            let bucket = self.get(next?).unwrap_or(self.newest);
            next = (bucket.stamp < self.newest.stamp).then_some(bucket.newer);
            Some(bucket)
        })
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Bucket> {
        let mut next = Some(self.newest.stamp);
        std::iter::from_fn(move || {
            let bucket = self.get(next?)?;
            next = (bucket.older < bucket.stamp).then_some(bucket.older);
            Some(bucket)
        })
    }

    /// Passes the stamp of each bucket up to `time` to `visit`, and returns the next bucket's
    /// place. The newest bucket must be later than `time`.
    #[inline]
    pub fn walk_through(&self, time: Stamp, mut visit: impl FnMut(Stamp)) -> Place {
        let (mut stamp, mut left) = (self.oldest, self.total);
        while stamp <= time {
            visit(stamp);
            (stamp, left) = match self.get(stamp) {
                Some(bucket) => (bucket.newer, left.saturating_sub(bucket.units)),
                None => (self.newest.stamp, 0),
            };
        }
        // Reaching the newest bucket also mends a total that a changed field has thrown off.
        let newest = Place { stamp: self.newest.stamp, units_from: self.newest.units };
        if stamp >= newest.stamp {
            newest
        } else {
            Place { stamp, units_from: left.max(newest.units_from) }
        }
    }

    #[inline]
    pub fn drop_through(&mut self, horizon: Stamp, changes: &mut Changes) {
        self.bookmark.take_if(|place| place.stamp <= horizon);
        if self.total > 0 && self.newest.stamp > horizon {
            let front =
                self.walk_through(horizon, |stamp| changes.removed.push(Text::from_integer(stamp)));
            (self.oldest, self.total) = (front.stamp, front.units_from);
            return;
        }
        if self.key.len() > 1 {
            self.key.unlink();
        }
        self.total = 0;
    }

    /// Links a new bucket in.
    pub fn insert(&mut self, stamp: Stamp, units: u64, changes: &mut Changes) {
        let mut bucket = Bucket { stamp, units, older: stamp, newer: stamp };
        if self.total == 0 {
            (self.oldest, self.newest) = (stamp, bucket);
        } else if stamp > self.newest.stamp {
            bucket.older = self.newest.stamp;
            let older = std::mem::replace(&mut self.newest, bucket);
            self.put(Bucket { newer: stamp, ..older }, changes);
        } else {
            let newer = if stamp - self.oldest < self.newest.stamp - stamp {
                self.upward_from(self.oldest).find(|bucket| bucket.stamp > stamp)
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
    pub fn remove(&mut self, bucket: Bucket, changes: &mut Changes) {
        self.bookmark.take_if(|place| place.stamp == bucket.stamp);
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
    pub fn save(&mut self, mut changes: Changes) {
        if self.total == 0 {
            return self.key.unlink();
        }
        let Bucket { stamp, units, older, .. } = self.newest;
        let mut header = ArrayVec::<u64, 7>::new();
        header.extend([
            self.total,
            self.oldest as u64,
            stamp as u64,
            units,
            (stamp - older) as u64,
        ]);
        if let Some(place) = self.bookmark.filter(|place| place.stamp <= stamp) {
            header.extend([(stamp - place.stamp) as u64, place.units_from]);
        }
        changes.written.extend([Text::new(HEADER_FIELD), Text::new(&numbers::join(b"", &header))]);
        self.key.hash_remove(&changes.removed);
        self.key.hash_set(&changes.written);
    }
}
