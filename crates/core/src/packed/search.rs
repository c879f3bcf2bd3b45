//! Finding an entry by its stamp or by the units up to it.

use super::Packed;
use super::header::Cursor;
use super::image::Image;
use super::node::{Reader, Record, TAIL, page_at};
use crate::Stamp;

/// How many entries to try from the front before descending the tree instead.
const NEAR: usize = 16;

/// A test on an entry's stamp and on the units stored up to and including it.
/// Once true of an entry, it must be true of all later ones.
pub trait Test: Fn(Stamp, u64) -> bool + Copy {}
impl<F: Fn(Stamp, u64) -> bool + Copy> Test for F {}

impl<I: Image> Packed<I> {
    #[inline]
    pub(super) fn first_after(&self, time: Stamp) -> Option<Cursor> {
        if self.header.newest <= time {
            return None;
        }
        self.find(|stamp, _| stamp > time)
    }

    /// The first live entry that passes `test`.
    #[inline]
    pub(super) fn find(&self, test: impl Test) -> Option<Cursor> {
        let front = self.header.front;
        if self.header.total == 0 {
            return None;
        }
        let reader = Reader::resume(self.image.bytes(), front.offset, front.stamp);
        if page_at(front.offset) == TAIL {
            return scan(reader, front.before, usize::MAX, test).ok().map(|(cursor, _)| cursor);
        }
        match scan(reader, front.before, NEAR, test) {
            Ok((cursor, _)) => Some(cursor),
            Err(_) => self
                .find_from_root(move |stamp, through| stamp >= front.stamp && test(stamp, through)),
        }
    }

    /// The first stored entry, dropped or not, that passes `test`.
    #[inline(never)]
    pub(super) fn find_from_root(&self, test: impl Test) -> Option<Cursor> {
        let value = self.image.bytes();
        let (mut page, mut height, mut before) = (self.header.root, self.header.height, 0);
        loop {
            match scan(Reader::new(value, page, height), before, usize::MAX, test) {
                Ok((cursor, _)) if height == 0 => return Some(cursor),
                Ok((cursor, child)) => {
                    (page, height, before) = (child.page, height - 1, cursor.before)
                }
                Err(_) if page == TAIL => return None,
                Err(units) => (page, height, before) = (TAIL, 0, units),
            }
        }
    }
}

/// The first of at most `most` records that passes `test`, or else the units through them all.
#[inline]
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
        if test(record.stamp, through) {
            return Ok((Cursor { offset, stamp: record.stamp, before }, record));
        }
        before = through;
    }
    Err(before)
}
