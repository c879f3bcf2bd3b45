//! Finding an entry of the log by its stamp, or by the units up to it.

use super::Packed;
use super::head::Cursor;
use super::image::Image;
use super::node::{Level, PAGE, Reader, Record};
use crate::limit::Stamp;

/// How many entries of a leaf to try before descending the tree instead.
const NEAR: usize = 16;

/// A test on an entry's stamp and on the sum stored up to and including it.
/// Once true of an entry, it must be true of all later ones.
pub trait Test: Fn(Stamp, u64) -> bool + Copy {}
impl<F: Fn(Stamp, u64) -> bool + Copy> Test for F {}

impl<I: Image> Packed<I> {
    pub(super) fn tail(&self) -> Reader<'_> {
        Reader::new(self.image.bytes(), self.head.tail.clone(), Level::Leaf)
    }

    pub(super) fn is_in_tail(&self, cursor: Cursor) -> bool {
        cursor.offset < self.head.len
    }

    /// Reads from `cursor` to the end of its leaf, or of the tail.
    #[inline(always)]
    pub(super) fn read_from(&self, cursor: Cursor) -> Reader<'_> {
        let value = self.image.bytes();
        let end = match cursor.offset.checked_sub(self.head.len) {
            None => self.head.tail.end,
            Some(distance) => {
                let start = cursor.offset - distance % PAGE;
                value.get(start).map_or(0, |&len| start + 1 + usize::from(len))
            }
        };
        Reader::resume(value, cursor.offset..end, cursor.stamp)
    }

    pub(super) fn first_after(&self, time: Stamp) -> Option<Cursor> {
        if self.head.newest <= time {
            return None;
        }
        self.find(move |stamp, _| stamp > time)
    }

    /// The first live entry that passes `test`.
    pub(super) fn find(&self, test: impl Test) -> Option<Cursor> {
        let front = self.head.front;
        if self.head.total == 0 {
            return None;
        }
        // A leaf's first record does not show the stamp before it.
        let before = |mark: Cursor| {
            Some(self.read_from(mark).previous).filter(|&stamp| stamp > 0).unwrap_or(mark.stamp - 1)
        };
        let is_early =
            |mark: &Cursor| mark.stamp > front.stamp && !test(before(*mark), mark.before);
        let start = self.head.marks.iter().copied().find(is_early).unwrap_or(front);
        let most = if self.is_in_tail(start) { usize::MAX } else { NEAR };
        match scan(self.read_from(start), start.before, most, test) {
            Ok((cursor, _)) => Some(cursor),
            Err(_) => self
                .find_from_root(move |stamp, through| stamp >= front.stamp && test(stamp, through)),
        }
    }

    /// The first stored entry, dropped or not, that passes `test`.
    pub(super) fn find_from_root(&self, test: impl Test) -> Option<Cursor> {
        let (mut page, mut before) = (self.head.log.page, 0);
        for height in (1..=self.head.log.height).rev() {
            (page, before) = match scan(self.node(page, height), before, usize::MAX, test) {
                Ok((cursor, child)) => (child.page, cursor.before),
                // No page has this number, so the search falls through to the tail.
                Err(through) => (0, through),
            };
        }
        let in_leaf = scan(self.node(page, 0), before, usize::MAX, test);
        let found = in_leaf.or_else(|before| scan(self.tail(), before, usize::MAX, test));
        found.ok().map(|(cursor, _)| cursor)
    }

    /// The units of the entry at `cursor` and all later ones.
    pub(super) fn units_from(&self, cursor: Cursor) -> u64 {
        self.head.total.saturating_sub(cursor.before.saturating_sub(self.head.front.before))
    }

    pub(super) fn units_at(&self, stamp: Stamp) -> u64 {
        let entry = self.first_after(stamp - 1).filter(|entry| entry.stamp == stamp);
        entry.and_then(|entry| self.read_from(entry).next()).map_or(0, |entry| entry.units)
    }
}

/// The first of at most `most` records that passes `test`, or else the sum through them all.
#[inline(always)]
fn scan(
    mut reader: Reader<'_>,
    mut before: u64,
    most: usize,
    test: impl Test,
) -> Result<(Cursor, Record), u64> {
    for _ in 0..most {
        let offset = reader.offset;
        let Some(record) = reader.next() else { break };
        let through = before.saturating_add(record.units);
        if test(record.key, through) {
            return Ok((Cursor { offset, stamp: record.key, before }, record));
        }
        before = through;
    }
    Err(before)
}
