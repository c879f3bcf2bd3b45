//! Changing the log: its tail, and the tree of older entries.
//!
//! - There is one entry per stamp, and none has 0 units.
//! - Dropping moves the `front` cursor. Dropped records stay until their leaf is next rewritten,
//!   and only the first leaf, or the tail when there is no tree, has any.

use super::Packed;
use super::head::{Cursor, FULL_HEAD, HEAD_LENS, LONGEST_HEAD, OLD_FULL_HEAD, Root};
use super::image::Image;
use super::node::{CAPACITY, Level, NodeWriter, PAGE, Record, RecordWriter};
use super::tree::{Change, Fill};
use crate::engine::MAX_TOTAL;
use crate::limit::Stamp;

/// A full head that leaves its tail less room than this is made longer.
const LEAST_TAIL: usize = 48;

/// Sliding a tail pays for itself only if it leaves this much room.
const LEAST_ROOM: usize = 14;

/// The length of a tail's first record, which has a whole stamp, at a cost of 1.
const FIRST_RECORD: usize = 6;

impl<I: Image> Packed<I> {
    #[inline(always)]
    pub(super) fn drop_through(&mut self, horizon: Stamp) {
        if self.head.front.stamp > horizon || self.head.total == 0 {
            return;
        }
        let known = self.last_found.filter(|&(time, _)| time == horizon && !self.is_reshaped);
        let Some(front) = known.map_or_else(|| self.first_after(horizon), |(_, found)| found)
        else {
            return self.clear();
        };
        self.head.total = self.units_from(front);
        let left = std::mem::replace(&mut self.head.front, front);
        if front.before >= MAX_TOTAL {
            self.cut_front();
            self.rewrite_entry(front.stamp, 0);
        } else if !self.is_in_tail(left)
            && (left.offset - self.head.len) / PAGE
                != front.offset.wrapping_sub(self.head.len) / PAGE
        {
            self.cut_front();
        }
    }

    /// Frees the leaves before the front's.
    fn cut_front(&mut self) {
        let (front, log) = (self.head.front, self.head.log);
        if self.is_in_tail(front) {
            self.release(Record::summary(log.page, self.node(log.page, log.height)), log.height);
            self.head.log = Root::default();
        } else {
            self.edit_log(front.stamp, |_, _, _| ());
        }
        self.find_ends(front.stamp);
    }

    /// Adds to the entry at `stamp`, which need not exist, or takes from it.
    #[inline(always)]
    pub(super) fn add(&mut self, stamp: Stamp, change: i64) {
        let is_first = self.head.total == 0;
        self.head.total = self.head.total.saturating_add_signed(change);
        if change < 0 || !self.append(stamp, stamp, change as u64, is_first) {
            self.add_slowly(stamp, change, is_first);
        }
    }

    /// Adds `units` to the entry at `old`, and moves it up to `stamp`. No entry is in between.
    pub(super) fn add_and_move(&mut self, old: Stamp, stamp: Stamp, units: u64) {
        if old == self.head.newest
            && !self.head.tail.is_empty()
            && self.append(old, stamp, units, false)
        {
            self.head.total = self.head.total.saturating_add(units);
            let cursors = std::iter::once(&mut self.head.front).chain(&mut self.head.marks);
            return cursors
                .filter(|cursor| cursor.stamp == old)
                .for_each(|cursor| cursor.stamp = stamp);
        }
        let held = self.units_at(old).min(MAX_TOTAL);
        self.add(stamp, (held + units) as i64);
        self.add(old, -(held as i64));
    }

    fn add_slowly(&mut self, stamp: Stamp, change: i64, is_first: bool) {
        let is_done = if change > 0 && stamp >= self.head.newest {
            self.slide_tail() && self.append(stamp, stamp, change as u64, is_first)
        } else {
            self.patch_entry(stamp, change).is_some()
        };
        if !is_done {
            self.rewrite_entry(stamp, change);
        }
    }

    /// The usual charge: one at or after the newest entry, with room in the tail. It takes in the
    /// newest entry if that is stamped `joined`.
    #[inline(always)]
    fn append(&mut self, joined: Stamp, stamp: Stamp, units: u64, is_first: bool) -> bool {
        let (tail, newest) = (self.head.tail.clone(), self.head.newest);
        let (start, previous, held) = if tail.is_empty() {
            (tail.start, 0, 0)
        } else if joined == newest {
            let offset = (tail.start + self.head.last).min(tail.end - 1);
            let mut reader = self.read_from(Cursor { offset, stamp: newest, before: 0 });
            (offset, reader.previous, reader.next().map_or(0, |entry| entry.units))
        } else {
            (tail.end, newest, 0)
        };
        let mut record = RecordWriter::after(previous);
        record.push(Record::entry(stamp, held.saturating_add(units)), Level::Leaf);
        let end = start + record.bytes().len();
        let is_late = !is_first && stamp < newest + i64::from(tail.is_empty());
        if is_late
            || end - tail.start > CAPACITY
            || end + self.head.trailer_len(self.wanted_marks) > self.head.len
        {
            return false;
        }
        self.image.edit(start..end).copy_from_slice(record.bytes());
        self.head.end = self.head.end.max(end);
        (self.head.newest, self.head.last, self.head.tail.end) = (stamp, start - tail.start, end);
        if is_first {
            self.head.front = Cursor { offset: start, stamp, before: 0 };
        }
        true
    }

    /// Makes room in the tail by taking out its dropped records, if that is enough, or makes the head.
    fn slide_tail(&mut self) -> bool {
        let (front, mut tail) = (self.head.front, NodeWriter::after(0));
        if self.head.len == 0 {
            return self.set_tail(&tail, FIRST_RECORD);
        }
        if self.head.log.page != 0 || !self.head.tail.contains(&front.offset) {
            return false;
        }
        let mut reader = self.read_from(front);
        tail.push(reader.next().unwrap_or_default(), Level::Leaf);
        tail.extend(reader.rest(), self.head.tail.len().saturating_sub(self.head.last));
        let is_set = self.set_tail(&tail, LEAST_ROOM);
        if is_set {
            self.head.front =
                Cursor { offset: self.head.tail.start, stamp: front.stamp, before: 0 };
        }
        is_set
    }

    pub(super) fn belongs_in_tail(&self, stamp: Stamp) -> bool {
        self.head.log.page == 0
            || stamp >= self.tail().next().map_or(self.head.newest + 1, |entry| entry.key)
    }

    /// Any change to one entry. The total is the caller's to keep.
    fn rewrite_entry(&mut self, stamp: Stamp, change: i64) {
        let oldest = self.head.front.stamp;
        let apply = |entries: &mut Vec<Record>| {
            entries.retain(|entry| entry.key >= oldest);
            let index = entries.partition_point(|entry| entry.key < stamp);
            let held =
                entries.get(index).filter(|entry| entry.key == stamp).map(|entry| entry.units);
            let entry = Record::entry(stamp, held.unwrap_or(0).saturating_add_signed(change));
            entries.splice(index..index + held.iter().len(), (entry.units > 0).then_some(entry));
        };
        let mut entries = Vec::with_capacity(PAGE);
        if self.belongs_in_tail(stamp) {
            entries.extend(self.tail());
            apply(&mut entries);
            self.store_tail(&entries);
        } else {
            self.edit_log(stamp, |this, leaves, index| {
                let page = leaves[index].page;
                entries.extend(this.node(page, 0));
                apply(&mut entries);
                leaves.splice(
                    index..=index,
                    this.store(vec![page], &entries, Level::Leaf, Fill::Evenly),
                );
            });
        }
        self.find_ends(oldest.min(stamp));
    }

    /// Writes the tail again, for a prefix or a trailer that has changed its length.
    #[cold]
    pub(super) fn refit_tail(&mut self) {
        let oldest = self.head.front.stamp;
        self.store_tail(&Vec::from_iter(self.tail().filter(|entry| entry.key >= oldest)));
        self.find_ends(oldest);
    }

    /// Makes `entries` the tail. If they crowd it, all but the newest move to the tree.
    pub(super) fn store_tail(&mut self, entries: &[Record]) {
        let (tail, count) = NodeWriter::fill(entries, Level::Leaf);
        if count < entries.len() || !self.set_tail(&tail, 0) {
            let (older, newest) = entries.split_at(entries.len() - 1);
            self.fill_head();
            let new = self.store(Vec::new(), older, Level::Leaf, Fill::Tightly);
            self.edit_log(Stamp::MAX, |_, leaves, _| leaves.extend(new));
            self.set_tail(&NodeWriter::fill(newest, Level::Leaf).0, 0);
        }
        self.head.newest = entries.last().map_or(0, |entry| entry.key);
    }

    /// Writes `tail` after the prefix, in a head of a size to suit it and `more` bytes. False if it
    /// would crowd even a full one: appends must have room to pay for this rewrite.
    fn set_tail(&mut self, tail: &NodeWriter, more: usize) -> bool {
        let (start, len) = (self.head.prefix_len(), tail.bytes().len());
        let overhead = start + self.head.trailer_len(self.wanted_marks);
        let is_roomy = |head: &usize| {
            head.checked_sub(overhead + more).is_some_and(|room| len * 8 <= room.min(CAPACITY) * 7)
        };
        let has_pages = self.head.log.page != 0 || self.head.space.top > 1;
        let full = if has_pages { self.head.len.max(OLD_FULL_HEAD) } else { FULL_HEAD };
        let full = if overhead + LEAST_TAIL > full { LONGEST_HEAD } else { full };
        let mut lens = HEAD_LENS.into_iter().filter(|&len| len < full).chain([full]);
        let Some(fitted) = lens.find(is_roomy) else { return false };
        if self.head.len < fitted || (!has_pages && self.head.len > 2 * fitted) {
            self.resize_head(fitted);
        }
        self.image.edit(start..start + len).copy_from_slice(tail.bytes());
        (self.head.tail, self.head.last) = (start..start + len, tail.last);
        self.head.end = self.head.end.max(start + len);
        self.head.marks.clear();
        self.is_reshaped = true;
        true
    }

    fn edit_log(&mut self, key: Stamp, leaves: impl FnOnce(&mut Self, &mut Vec<Record>, usize)) {
        let log = self.head.log;
        let only_leaf = (log.page != 0 && log.height == 0)
            .then(|| Record::summary(log.page, self.node(log.page, 0)));
        let first_live = self.head.front.stamp;
        self.head.log = self.edit_tree(log, only_leaf, Change { key, first_live, leaves });
    }

    /// Finds the oldest and newest entries again, after records have moved.
    pub(super) fn find_ends(&mut self, oldest: Stamp) {
        self.head.marks.clear();
        self.is_reshaped = true;
        match self.find_from_root(|stamp, _| stamp >= oldest) {
            Some(front) => self.head.front = front,
            None => (self.head.total, self.head.front) = (0, Cursor::default()),
        }
        if self.head.tail.is_empty() {
            let log = self.head.log;
            self.head.newest = self.node(log.page, log.height).last().map_or(0, |last| last.key);
        }
    }
}
