//! Changing one entry of the log where it stands: a late charge, a renewal or a settlement.
//!
//! That is possible while the entry's node has room and keeps its last stamp, and the sums above it
//! fit their bytes. It is far cheaper than writing those nodes again.

use std::iter::once;
use std::ops::Range;

use arrayvec::ArrayVec;

use super::Packed;
use super::head::{MAX_HEIGHT, Root};
use super::image::Image;
use super::node::{CAPACITY, Level, NodeWriter, Record};
use crate::limit::Stamp;

/// A new value for a stored integer, which fits the same bytes.
struct Patch(Range<usize>, u64);

impl Patch {
    fn new(place: Range<usize>, old: u64, change: i64) -> Option<Self> {
        let new = old.checked_add_signed(change).filter(|&new| new > 0)?;
        ((1..=8).contains(&place.len()) && new >> (7 * place.len()) == 0)
            .then_some(Self(place, new))
    }

    fn apply(&self, image: &mut impl Image) {
        // LEB128 may be padded: every byte but the last has its high bit set.
        let (last, value) = (self.0.len() - 1, self.1);
        for (index, byte) in image.edit(self.0.clone()).iter_mut().enumerate() {
            *byte = (value >> (7 * index)) as u8 & 0x7f | u8::from(index < last) << 7;
        }
    }
}

/// New records for the `old` bytes of a leaf, or of the tail if `page` is 0. Those after them, up
/// to `end`, move along.
struct Splice {
    page: u32,
    old: Range<usize>,
    end: usize,
    /// The entry's units, and the entry after it if that has to count from another stamp.
    units: u64,
    next: Option<Record>,
    /// The stamp that the first record counts from.
    previous: Stamp,
}

impl<I: Image> Packed<I> {
    /// Adds to the entry at `stamp`, or takes from it. `None`, with nothing changed, if that takes a
    /// rewrite. The total is the caller's to keep.
    pub(super) fn patch_entry(&mut self, stamp: Stamp, change: i64) -> Option<()> {
        if stamp < self.head.front.stamp {
            return None;
        }
        let Root { mut page, height } =
            if self.belongs_in_tail(stamp) { Root::default() } else { self.head.log };
        // Each node above has a sum to change.
        let mut patches = ArrayVec::<_, { MAX_HEIGHT as usize }>::new();
        for height in (1..=height).rev() {
            let mut reader = self.node(page, height).seek(stamp);
            let (place, record) = (reader.units_place()?, reader.next()?);
            patches.push(Patch::new(place, record.units, change)?);
            page = Some(record.page).filter(|&page| page != 0)?;
        }

        let mut reader = if page == 0 { self.tail() } else { self.node(page, 0) }.seek(stamp);
        let (start, previous, place) = (reader.offset, reader.previous, reader.units_place());
        let found = reader.next().filter(|entry| entry.key >= stamp)?;
        let held = if found.key == stamp { found.units } else { 0 };
        let units = held.checked_add_signed(change)?;
        let next = match (held, units) {
            (0, 0) => return None,
            (0, _) => Some(found),
            (_, 0) => Some(reader.next()?),
            _ => None,
        };
        match place.filter(|_| next.is_none()).and_then(|place| Patch::new(place, held, change)) {
            Some(patch) => patch.apply(&mut self.image),
            None => {
                let (old, end) = (start..reader.offset, reader.offset + reader.rest().len());
                self.splice(stamp, Splice { page, old, end, units, next, previous })?;
            }
        }

        patches.iter().for_each(|patch| patch.apply(&mut self.image));
        for mark in self.head.marks.iter_mut().filter(|mark| mark.stamp > stamp) {
            mark.before = mark.before.saturating_add_signed(change);
        }
        // The entry after one that has gone now starts where that one did.
        if let (0, Some(next)) = (units, next) {
            let cursors = once(&mut self.head.front).chain(&mut self.head.marks);
            cursors
                .filter(|cursor| cursor.stamp == stamp)
                .for_each(|cursor| cursor.stamp = next.key);
        }
        Some(())
    }

    fn splice(&mut self, stamp: Stamp, splice: Splice) -> Option<()> {
        let Splice { page, old, end, units, next, previous } = splice;
        let mut new = NodeWriter::after(previous);
        let entry = (units > 0).then(|| Record::entry(stamp, units));
        entry.into_iter().chain(next).for_each(|entry| new.push(entry, Level::Leaf));
        let (rest, last) = (old.start + new.bytes().len(), old.start + new.last);
        let new_end = rest + (end - old.end);

        let head = &mut self.head;
        let first = if page == 0 { head.tail.start } else { head.offset_of(page) + 1 };
        if new_end - first > CAPACITY
            || (page == 0 && new_end + head.trailer_len(self.wanted_marks) > head.len)
        {
            return None;
        }
        if page == 0 {
            let moved = (head.last + rest).saturating_sub(old.end);
            head.last = if old.end == end { last - first } else { moved };
            (head.tail.end, head.end) = (new_end, head.end.max(new_end));
        }
        for cursor in once(&mut head.front).chain(&mut head.marks) {
            if next.is_some_and(|next| cursor.stamp == next.key) {
                cursor.offset = last;
            } else if (old.end..end).contains(&cursor.offset) {
                cursor.offset = cursor.offset - old.end + rest;
            }
        }

        // One write covers a leaf's length too.
        let from = if page == 0 { old.start } else { first - 1 };
        self.reserve(new_end);
        let bytes = self.image.edit(from..end.max(new_end));
        bytes.copy_within(old.end - from..end - from, rest - from);
        bytes[old.start - from..rest - from].copy_from_slice(new.bytes());
        if page != 0 {
            bytes[0] = (new_end - first) as u8;
        }
        Some(())
    }
}
