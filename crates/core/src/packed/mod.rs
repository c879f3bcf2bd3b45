//! A ledger in one byte string, edited in place. `docs/storage.md` gives the layout.
//!
//! - There is one entry per stamp, and none has 0 units.
//! - The newest entries are in the tail, and the rest in a tree.
//! - Dropping moves the header's `front` cursor. Dropped records stay until their leaf is next
//!   rewritten, and only the first leaf, or the tail when there is no tree, has any.
//! - So the usual charge, one that appends and drops a little, writes only the header and the tail.
//! - Any bytes past a readable header give some answer in bounded time, never a panic.

mod header;
mod image;
mod node;
mod search;
mod tree;

pub use header::Unreadable;
use header::{Cursor, HEADER, Header};
pub use image::Image;
use node::{CAPACITY, NodeWriter, PAGE, Reader, Record, RecordWriter, TAIL, page_at};
use tree::Tree;

use crate::{Charge, Ledger, Receipt, Stamp, Units};

/// The fewest bytes that a packed value can have.
pub const MIN_LEN: usize = Header::MIN_VALUE;

/// The header and the tail end here at the latest.
pub const HEAD_LEN: usize = HEADER + PAGE;

/// A value of this size takes a charge only in place of one that it drops.
const MAX_LEN: usize = 64 << 20;

/// The lengths of a value with no tree. They fill the server allocator's size classes.
const SMALL_LENS: [usize; 5] = [60, 92, 156, 220, HEAD_LEN];

#[derive(Debug, Default)]
pub struct Packed<I> {
    image: I,
    header: Header,
}

impl<I: Image> Packed<I> {
    /// Opens the ledger in `image`. An image with no bytes is an empty ledger.
    #[inline]
    pub fn open(image: I) -> Result<Self, Unreadable> {
        let header = match image.bytes() {
            [] => Header::default(),
            value => Header::read(value)?,
        };
        Ok(Self { image, header })
    }

    pub fn image(&self) -> &I {
        &self.image
    }

    /// The image's bytes must be left as they are.
    #[inline]
    pub fn image_mut(&mut self) -> &mut I {
        &mut self.image
    }

    /// Whether any entry is stamped at or before `time`.
    pub fn has_entry_through(&self, time: Stamp) -> bool {
        self.header.total > 0 && self.header.front.stamp <= time
    }

    /// Takes up to `units` off the entry that `receipt` names, and returns how many.
    pub fn refund(&mut self, receipt: Receipt, units: Units) -> u64 {
        let stamp = receipt.stamp;
        let Some(entry) = self.find(|at, _| at >= stamp).filter(|entry| entry.stamp == stamp)
        else {
            return 0;
        };
        let held = Reader::resume(self.image.bytes(), entry.offset, stamp).next();
        let taken = held.map_or(0, |entry| entry.units).min(receipt.refundable(units));
        if taken > 0 {
            self.header.total = self.header.total.saturating_sub(taken);
            self.change_entry(stamp, |units| units.saturating_sub(taken));
            self.save();
        }
        taken
    }

    #[inline]
    fn drop_through(&mut self, horizon: Stamp) {
        if self.header.front.stamp > horizon {
            return;
        }
        let Some(front) = self.first_after(horizon) else {
            self.header = Header::default();
            return;
        };
        self.header.total = self.units_from(front);
        let left = std::mem::replace(&mut self.header.front, front);
        if page_at(left.offset) != page_at(front.offset) {
            if page_at(front.offset) == TAIL {
                (self.header.root, self.header.height) = (TAIL, 0);
            }
            // Rewriting the new first leaf cuts off the ones before it.
            self.change_entry(front.stamp, |units| units);
        }
    }

    /// The usual charge: one at or after the newest entry, with room in the tail.
    #[inline]
    fn append(&mut self, stamp: Stamp, units: u64) -> Option<()> {
        let (value, newest) = (self.image.bytes(), self.header.newest);
        let tail_len = usize::from(*value.get(HEADER)?);
        if stamp < newest || tail_len == 0 || self.header.is_blank() {
            return None;
        }
        let (start, previous, held) = if stamp == newest {
            let start = usize::from(self.header.last);
            let mut reader = Reader::resume(value, HEADER + 1 + start.min(tail_len - 1), newest);
            (start, reader.previous_stamp(), reader.next()?.units)
        } else {
            (tail_len, newest, 0)
        };
        let mut record = RecordWriter::after(previous);
        record.push(Record::entry(stamp, held.saturating_add(units)), 0);
        let end = start + record.bytes().len();
        if HEADER + 1 + end > value.len().min(HEAD_LEN) {
            return None;
        }
        let tail = self.image.edit(HEADER..HEADER + 1 + end);
        tail[0] = end as u8;
        tail[1 + start..].copy_from_slice(record.bytes());
        (self.header.newest, self.header.last) = (stamp, start as u8);
        Some(())
    }

    /// Any change to one entry: `change` maps its units, 0 if there is none, to its new units.
    /// The header's total is the caller's to keep.
    fn change_entry(&mut self, stamp: Stamp, change: impl FnOnce(u64) -> u64) {
        let apply = |entries: &mut Vec<Record>| {
            let index = entries.partition_point(|entry| entry.stamp < stamp);
            let held =
                entries.get(index).filter(|entry| entry.stamp == stamp).map(|entry| entry.units);
            let entry = Record::entry(stamp, change(held.unwrap_or(0)));
            entries.splice(index..index + held.iter().len(), (entry.units > 0).then_some(entry));
        };
        let tail_start = Reader::new(self.image.bytes(), TAIL, 0).next();
        let tail_start = tail_start.map_or(self.header.newest + 1, |entry| entry.stamp);
        if self.header.root == TAIL || stamp >= tail_start {
            self.edit_tail(apply);
        } else {
            self.tree().edit_leaf(stamp, apply);
            if self.header.root == TAIL {
                // The tree emptied, so the value shrinks to fit its tail.
                self.edit_tail(|_| ());
            }
        }
        self.tree().compact();
        self.find_ends(stamp);
    }

    /// Lets `change` rewrite the tail's live entries. If they crowd it, they move to the tree.
    fn edit_tail(&mut self, change: impl FnOnce(&mut Vec<Record>)) {
        let mut entries = Vec::with_capacity(PAGE);
        if !self.header.is_blank() {
            let tail = Reader::new(self.image.bytes(), TAIL, 0);
            entries.extend(tail.filter(|entry| entry.stamp >= self.header.front.stamp));
        }
        change(&mut entries);
        let roomy =
            NodeWriter::encode(&entries, 0).filter(|tail| is_roomy(tail.bytes().len(), CAPACITY));
        let tail = roomy.unwrap_or_else(|| {
            let (newest, older) = entries.split_last().expect("entries that crowd a page");
            self.tree().append(older);
            NodeWriter::encode(&[*newest], 0).expect("one entry fits a page")
        });
        let len = tail.bytes().len();
        if self.header.root == TAIL {
            self.fit_to_tail(len);
        }
        tail.copy_to(self.image.edit(HEADER..HEADER + 1 + len));
        self.header.last = tail.last as u8;
        self.header.newest = entries.last().map_or(0, |entry| entry.stamp);
    }

    /// Resizes a value with no tree, if a tail of `len` bytes crowds it or rattles in it.
    fn fit_to_tail(&mut self, len: usize) {
        let current = self.image.bytes().len();
        let roomy = |value_len: &usize| is_roomy(len, value_len - MIN_LEN);
        let fitted = SMALL_LENS.into_iter().find(roomy).unwrap_or(HEAD_LEN);
        if current < fitted || current > HEAD_LEN.min(2 * fitted) {
            self.image.replace(vec![0; fitted]);
        }
    }

    /// Finds the oldest and newest entries again, after the entry at `changed` was rewritten.
    fn find_ends(&mut self, changed: Stamp) {
        let oldest =
            if self.header.is_blank() { changed } else { self.header.front.stamp.min(changed) };
        match self.find_from_root(|stamp, _| stamp >= oldest) {
            Some(front) => self.header.front = front,
            None => self.header.total = 0,
        }
        if Reader::new(self.image.bytes(), TAIL, 0).next().is_none() {
            self.header.newest = self.tree().summary().map_or(0, |tree| tree.stamp);
        }
    }

    #[inline]
    fn save(&mut self) {
        if self.header.total == 0 {
            self.header = Header::default();
            return self.image.replace(Vec::new());
        }
        let len = self.image.bytes().len();
        self.header.write(self.image.edit(0..HEADER), len);
    }

    fn tree(&mut self) -> Tree<'_, I> {
        Tree { image: &mut self.image, header: &mut self.header }
    }

    /// The units of the entry at `cursor` and all later ones.
    #[inline]
    fn units_from(&self, cursor: Cursor) -> u64 {
        self.header.total.saturating_sub(cursor.before.saturating_sub(self.header.front.before))
    }
}

/// Whether enough of `capacity` is free that appends will pay for the rewrite that fills it.
fn is_roomy(len: usize, capacity: usize) -> bool {
    len * 8 <= capacity * 7
}

impl<I: Image> Ledger for Packed<I> {
    #[inline]
    fn units_after(&mut self, time: Stamp) -> u64 {
        if self.header.front.stamp > time {
            return self.header.total;
        }
        self.first_after(time).map_or(0, |cursor| self.units_from(cursor))
    }

    #[inline]
    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        let leaving = self.header.total.checked_sub(keep).filter(|&units| units > 0)?;
        if keep == 0 {
            return Some(self.header.newest);
        }
        let enough = self.header.front.before.saturating_add(leaving);
        self.find(|_, through| through >= enough).map(|cursor| cursor.stamp)
    }

    #[inline]
    fn is_full(&self, horizon: Stamp) -> bool {
        self.image.bytes().len() >= MAX_LEN && !self.has_entry_through(horizon)
    }

    #[inline]
    fn record(&mut self, Charge { stamp, units, horizon, .. }: Charge<'_>) {
        self.drop_through(horizon);
        self.header.total = self.header.total.saturating_add(units);
        if self.append(stamp, units).is_none() {
            self.change_entry(stamp, |held| held.saturating_add(units));
        }
        self.save();
    }
}
