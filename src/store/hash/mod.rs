//! A counter's buckets as hash fields, charged in time order.
//!
//! The header has the newest bucket. Each other one is a field named by its stamp: its units, and
//! the gap to the next bucket. If an edit by hand breaks a link, the buckets up to the newest are
//! forgotten. Links only lead forward, so no walk loops.

mod header;

use std::cmp::Ordering;

use header::{Bucket, Header, decimals};
use sliding_window_core::Error;
use sliding_window_core::engine::{Charge, Edit, Held, Ledger, Salt, Write};
use sliding_window_core::limit::Stamp;
use sliding_window_core::packed::{Contents, Unreadable};
use smallvec::SmallVec;

use crate::host::{Key, Text};

/// No walk is longer. A key that needs more buckets is packed.
const MAX_BUCKETS: usize = 128;

pub struct Hash<'a> {
    key: Key<'a>,
    header: Header,
    /// The oldest buckets, as far as this call has read them, and the stamp of the next.
    known: SmallVec<[Bucket; 4]>,
    unknown: Stamp,
}

impl<'a> Hash<'a> {
    pub fn empty(key: Key<'a>) -> Self {
        Self { key, header: Header::default(), known: SmallVec::new(), unknown: 0 }
    }

    pub fn open(key: Key<'a>) -> Result<Self, Unreadable> {
        let header = Header::read(&key)?;
        Ok(Self { key, unknown: header.oldest, header, known: SmallVec::new() })
    }

    pub fn can_hold(&self, write: &Write<'_>) -> bool {
        let is_format_1 = self.header.old_field == Some(b"sw:1");
        match &write.edit {
            Some(Edit::Charge(Charge { held, name: None, .. })) => {
                match held.entry.cmp(&self.header.newest.stamp) {
                    Ordering::Less => false,
                    Ordering::Equal => !is_format_1 || self.key.len() <= MAX_BUCKETS,
                    Ordering::Greater => held.time <= write.now && self.has_room(),
                }
            }
            Some(Edit::Charge(_) | Edit::Amend { .. }) => false,
            Some(Edit::Clear) => true,
            None => !is_format_1,
        }
    }

    /// Whether it can hold any charge that has no name and is not before its newest bucket.
    pub fn has_room(&self) -> bool {
        self.key.len() < MAX_BUCKETS
    }

    pub fn exists(&self) -> bool {
        self.header.total > 0
    }

    pub fn unload(mut self, contents: &mut Contents) -> Key<'a> {
        let count = if self.exists() { self.walk(|_, _| false).0 + 1 } else { 0 };
        for bucket in self.known.iter().chain([&self.header.newest]).take(count) {
            contents.push(Held::new(bucket.stamp, bucket.units), None);
        }
        self.key
    }

    /// Passes over buckets from the oldest until `stop`, which is given the next one's stamp and
    /// the units from it on, or until the newest. Gives how many it passed, and those units.
    fn walk(&mut self, stop: impl Fn(Stamp, u64) -> bool) -> (usize, u64) {
        let (mut passed, mut left, newest) = (0, self.header.total, self.header.newest);
        loop {
            let stamp = self.stamp_at(passed);
            // Reaching the newest bucket also mends a total that a changed field has thrown off.
            if stamp == newest.stamp {
                return (passed, newest.units);
            }
            if stop(stamp, left) {
                return (passed, left.max(newest.units));
            }
            if passed == self.known.len() {
                let (bucket, next) = self.read(stamp).unzip();
                self.known.extend(bucket);
                self.unknown =
                    next.filter(|_| stamp != self.header.previous).unwrap_or(newest.stamp);
            }
            if let Some(bucket) = self.known.get(passed) {
                (passed, left) = (passed + 1, left.saturating_sub(bucket.units));
            }
        }
    }

    fn stamp_at(&self, index: usize) -> Stamp {
        self.known.get(index).map_or(self.unknown, |bucket| bucket.stamp)
    }

    /// A bucket that has its own field, and the stamp that it links to.
    fn read(&self, stamp: Stamp) -> Option<(Bucket, Stamp)> {
        let value = self.key.hash_get(&Text::from_integer(stamp))?;
        // Format 1 had a third number, in the middle.
        let [units @ 1..=u64::MAX, .., gap @ 1..=u64::MAX] = decimals(&value)[..] else {
            return None;
        };
        Some((Bucket { stamp, units }, self.header.newest.stamp.min(stamp + gap as Stamp)))
    }

    /// Changes the header, and gives the fields to set and to remove.
    fn charge(&mut self, charge: &Charge<'_>) -> (SmallVec<[[Text; 2]; 2]>, SmallVec<[Text; 2]>) {
        let (Held { entry: stamp, units, .. }, last) = (charge.held, self.header.newest);
        let (mut set, mut removed) = (SmallVec::new(), SmallVec::new());
        let (passed, left) = self.walk(|stamp, _| stamp > charge.drop_through);
        removed.extend(self.known[..passed].iter().map(|bucket| Text::from_integer(bucket.stamp)));
        let (oldest, is_kept) =
            (self.stamp_at(passed), self.exists() && last.stamp > charge.drop_through);
        let is_joined = is_kept && (stamp == last.stamp || charge.absorbs == Some(last.stamp));
        if is_kept && !is_joined {
            let previous =
                (self.header.has_moved && oldest < last.stamp).then_some(self.header.previous);
            set.extend(
                previous.and_then(|stamp| self.read(stamp)).map(|(it, _)| field(it, last.stamp)),
            );
            set.push(field(last, stamp));
        }

        let header = &mut self.header;
        if header.total == 0 {
            header.salt = Salt::new(rand::random(), false);
        }
        let is_only = !is_kept || (is_joined && oldest == last.stamp);
        header.total = units + if is_kept { left } else { 0 };
        header.newest = Bucket { stamp, units: units + if is_joined { last.units } else { 0 } };
        header.has_moved = is_joined && (header.has_moved || stamp > last.stamp);
        (header.oldest, header.previous) = match (is_only, is_joined) {
            (true, _) => (stamp, stamp),
            (false, true) => (oldest, header.previous),
            (false, false) => (oldest, last.stamp),
        };
        (self.known, self.unknown) = (SmallVec::new(), header.oldest);
        (set, removed)
    }
}

/// The name and value of a bucket that links to the one at `next`.
fn field(bucket: Bucket, next: Stamp) -> [Text; 2] {
    let (mut text, mut digits) = (SmallVec::<[u8; 64]>::new(), itoa::Buffer::new());
    text.extend_from_slice(digits.format(bucket.units).as_bytes());
    text.push(b' ');
    text.extend_from_slice(digits.format(next - bucket.stamp).as_bytes());
    [Text::from_integer(bucket.stamp), Text::new(&text)]
}

impl Ledger for Hash<'_> {
    fn units_after(&mut self, time: Stamp) -> u64 {
        if !self.has_after(time) {
            0
        } else if time >= self.header.previous {
            self.header.newest.units
        } else {
            self.walk(|stamp, _| stamp > time).1
        }
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        if keep < self.header.newest.units {
            return Some(self.header.newest.stamp);
        }
        let (passed, _) = self.walk(|_, left| left <= keep);
        Some(self.known[passed.checked_sub(1)?].stamp)
    }

    fn named(&mut self, _: &[u8]) -> Option<Held> {
        None
    }

    fn salt(&self) -> Option<Salt> {
        Some(self.header.salt)
    }

    fn notes(&self) -> &[u8] {
        &self.header.notes
    }

    fn expiry(&self) -> Option<i64> {
        self.key.expiry()
    }

    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error> {
        edit.check_total(self.header.total)
    }

    fn commit(&mut self, write: &Write<'_>) {
        let (set, mut removed) = match &write.edit {
            Some(Edit::Charge(charge)) => self.charge(charge),
            Some(Edit::Amend { .. }) => unreachable!("the key has moved"),
            Some(Edit::Clear) => {
                self.header = Header::default();
                return self.key.unlink();
            }
            None => Default::default(),
        };
        if let Some(notes) = &write.notes {
            self.header.notes = SmallVec::from_slice(notes);
        }
        let header = [header::field(&self.key), &self.header.to_text()];
        let fields = set.iter().map(<[Text; 2]>::each_ref).chain([header]);
        self.key.hash_set(&SmallVec::<[_; 3]>::from_iter(fields));
        removed.extend(self.header.old_field.take().map(Text::new));
        self.key.hash_remove(&removed);
        if let Some(expiry) = write.expiry {
            self.key.set_expiry(expiry);
        }
    }
}
