//! A ledger in one byte string, edited in place. `docs/storage.md` gives the layout.
//!
//! The value is a head, which holds the newest entries, and then pages. These hold a tree of the
//! older entries, and a tree of names. The usual charge appends to the head and writes nothing else.
//!
//! Any bytes with a readable head give some answer in bounded time, never a panic.

mod build;
mod head;
mod image;
mod layout;
mod log;
mod name_leaf;
mod names;
mod node;
mod pages;
mod patch;
mod search;
mod tree;

use arrayvec::ArrayVec;
pub use build::Contents;
pub use head::FULL_HEAD;
use head::{Cursor, Head, MAX_MARKS};
pub use image::{Image, Memory};
pub use layout::Unreadable;
use node::{PAGE, Record};
use smallvec::{SmallVec, smallvec};

use crate::engine::{Charge, Edit, Held, Ledger, Receipt, Salt, Write, notes};
use crate::error::Error;
use crate::limit::Stamp;

/// The fewest bytes that a packed value can have.
pub const MIN_LEN: usize = Head::MIN_VALUE;

/// A value of this size takes a name only in place of an older one. A log of this size takes a
/// charge only in place of one that has expired.
pub const MAX_LEN: usize = 128 << 20;

/// A shorter tail is searched as fast with no marks.
const SHORT_TAIL: usize = 32;

/// Notes are padded by up to this much, so that callers who take turns do not move the tail.
const NOTES_SLACK: usize = 8;

#[derive(Debug)]
pub struct Packed<I> {
    image: I,
    head: Head,
    max_len: usize,
    /// The time of the call that is being committed.
    now: i64,
    /// How many marks the tail must leave room for.
    wanted_marks: usize,
    /// A time that was summed from, and the first entry after it. A charge drops through the same.
    last_found: Option<(Stamp, Option<Cursor>)>,
    last_home: Option<names::Home>,
    /// Whether the prefix may have changed since it was written.
    is_reshaped: bool,
}

impl Default for Packed<Memory> {
    fn default() -> Self {
        Self::blank(Memory::default())
    }
}

impl<I: Image> Packed<I> {
    /// Opens the ledger in `image`. An image with no bytes is an empty ledger.
    pub fn open(image: I) -> Result<Self, Unreadable> {
        let mut packed = Self::blank(image);
        packed.read().map(|()| packed)
    }

    /// A ledger that is empty until [`Self::read`]. The two steps let a caller open one in place.
    #[inline(always)]
    pub fn blank(image: I) -> Self {
        let (head, now, wanted_marks, last_found, last_home, is_reshaped) = Default::default();
        Self {
            image,
            head,
            max_len: MAX_LEN,
            now,
            wanted_marks,
            last_found,
            last_home,
            is_reshaped,
        }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<(), Unreadable> {
        self.head.read(self.image.bytes())
    }

    /// Lowers the size limit from [`MAX_LEN`].
    pub fn set_max_len(&mut self, len: usize) {
        self.max_len = len.min(MAX_LEN);
    }

    pub fn image(&self) -> &I {
        &self.image
    }

    pub fn into_image(self) -> I {
        self.image
    }

    fn used_len(&self) -> usize {
        self.head.space.top.saturating_sub(self.head.space.free) as usize * PAGE
    }

    /// Whether the log, without the names, takes `times` the size limit.
    fn is_log_over(&self, times: usize) -> bool {
        let pages = |log: head::Root| Record::summary(0, self.node(log.page, log.height)).pages;
        let limit = times * self.max_len;
        self.used_len() >= limit && pages(self.head.log) as usize * PAGE >= limit
    }

    fn charge(&mut self, charge: &Charge<'_>) {
        let (Held { entry, units, .. }, mut horizon) = (charge.held, charge.drop_through);
        // In a full log, a charge takes the place of an entry that only another window counts.
        if self.is_log_over(1) {
            horizon = horizon.max(self.head.front.stamp.min(charge.horizon));
        }
        self.drop_through(horizon);
        self.age_names(horizon, entry);
        if self.head.len == 0 {
            self.head.salt = Salt::new(self.image.random(), false);
            // The head is sized once, for the name too.
            self.head.names = charge.name.map(|_| self.new_names(entry));
        } else if charge.name.is_none() || self.head.names.is_some_and(|it| it.root.height > 0) {
            self.drop_dead_names();
        }
        if self.head.tail.len() > SHORT_TAIL || self.head.log.page != 0 {
            self.wanted_marks = charge.landmarks.len();
        }
        match charge.absorbs.filter(|&old| old > horizon) {
            Some(old) => self.add_and_move(old, entry, units),
            None => self.add(entry, units as i64),
        }
        if let Some(old) = charge.replaces.filter(|old| old.entry > horizon) {
            self.add(old.entry, -(old.units as i64));
        }
        if let Some(name) = charge.name {
            self.put_name(name, Some(charge.held));
        }
    }

    fn amend(&mut self, name: &[u8], before: &Held, after: &Held) {
        if after.units != before.units {
            self.add(before.entry, after.units as i64 - before.units as i64);
        }
        if self.head.total > 0 {
            // An emptied receipt keeps its note, or it would read as unsettled again.
            let is_kept = after.units > 0 || Receipt::parse(name).is_some();
            self.put_name(name, is_kept.then_some(*after));
        }
    }

    /// Forgets every charge, and keeps a small head to use again.
    fn clear(&mut self) {
        let head = &mut self.head;
        if head.space.top > 0 || head.len > head::HEAD_LENS[2] {
            return self.start_anew();
        }
        (head.total, head.newest, head.front, head.tail.end) =
            (0, 0, Cursor::default(), head.tail.start);
        head.marks.clear();
    }

    /// Leaves nothing but the notes. The names go, so a new salt voids the receipts they were for.
    fn start_anew(&mut self) {
        let (salt, new_notes) = (Salt::new(self.image.random(), false), Some(self.notes().into()));
        (self.head, self.last_home) = (Head { salt, new_notes, ..Head::default() }, None);
        self.image.replace(Vec::new());
    }

    /// Writes the head, with marks at the first entries after `landmarks` if there are any.
    fn save(&mut self, landmarks: Option<&[Stamp]>) {
        if self.is_reshaped && self.is_worth_compacting() {
            self.rebuild();
        }
        let head = &self.head;
        if head.prefix_len() != head.tail.start || head.tail.end + head.trailer_len(0) > head.len {
            self.refit_tail();
        }
        if let Some(landmarks) = landmarks.filter(|_| self.wanted_marks + self.head.marks.len() > 0)
        {
            let marks =
                landmarks[..self.wanted_marks].iter().filter_map(|&time| self.first_after(time));
            self.head.marks = ArrayVec::<_, MAX_MARKS>::from_iter(marks);
        }
        while self.head.tail.end + self.head.trailer_len(self.head.marks.len()) > self.head.len {
            self.head.marks.pop().expect("the tail was fitted with no marks");
        }
        if std::mem::take(&mut self.is_reshaped) || self.head.new_notes.is_some() {
            let mut prefix: SmallVec<[u8; 96]> = smallvec![0; self.head.tail.start];
            self.head.write_prefix(&mut prefix, self.image.bytes());
            self.write(0, &prefix);
        }
        let (start, len) = (self.head.tail.end, self.image.bytes().len());
        let end = start + self.head.trailer_len(self.head.marks.len());
        let stale_end = std::mem::replace(&mut self.head.end, end);
        self.head.write_trailer(self.image.edit(start..end.max(stale_end)), len);
    }
}

impl<I: Image> Ledger for Packed<I> {
    #[inline(always)]
    fn units_after(&mut self, time: Stamp) -> u64 {
        if self.head.front.stamp > time {
            return self.head.total;
        }
        let found = self.first_after(time);
        self.last_found = Some((time, found));
        found.map_or(0, |cursor| self.units_from(cursor))
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        let leaving = self.head.total.checked_sub(keep).filter(|&units| units > 0)?;
        if keep == 0 {
            return Some(self.head.newest);
        }
        // The usual wait is for one unit, which the oldest entry always has.
        if leaving == 1 {
            return Some(self.head.front.stamp);
        }
        let enough = self.head.front.before.saturating_add(leaving);
        self.find(move |_, through| through >= enough).map(|cursor| cursor.stamp)
    }

    fn named(&mut self, name: &[u8]) -> Option<Held> {
        self.find_name(name)
    }

    fn salt(&self) -> Option<Salt> {
        Some(self.head.salt)
    }

    #[inline(always)]
    fn notes(&self) -> &[u8] {
        self.head.notes(self.image.bytes())
    }

    #[inline(always)]
    fn expiry(&self) -> Option<i64> {
        self.image.expiry()
    }

    #[inline(always)]
    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error> {
        match edit {
            Edit::Charge(charge) if self.head.newest <= charge.drop_through => Ok(()),
            // Charges in place of others may take a log past its limit, but not far.
            Edit::Charge(charge)
                if self.is_log_over(1 + usize::from(self.head.front.stamp <= charge.horizon)) =>
            {
                Err(Error::Full)
            }
            _ => edit.check_total(self.head.total),
        }
    }

    fn commit(&mut self, write: &Write<'_>) {
        (self.now, self.wanted_marks) = (write.now, 0);
        if self.head.is_format_1 {
            self.rebuild();
        }
        if let Some(notes) = &write.notes {
            let (mut notes, old) = (notes.clone(), self.head.notes.len());
            if (notes.len()..=notes.len() + NOTES_SLACK).contains(&old) {
                notes.resize(old, 0);
            }
            self.head.new_notes = Some(notes);
        }
        let mut landmarks = None;
        match &write.edit {
            Some(Edit::Charge(charge)) => {
                self.charge(charge);
                landmarks = Some(&charge.landmarks[..]);
            }
            Some(Edit::Amend { name, before, after }) => self.amend(name, before, after),
            Some(Edit::Clear) => self.head.total = 0,
            None => {}
        }
        if self.head.total == 0 {
            self.start_anew();
        }
        if self.head.total > 0 || notes::stand_alone(self.notes()) {
            self.save(landmarks);
        } else {
            self.head.new_notes = None;
        }
        self.last_found = None;
        self.image.finish(write.expiry);
    }
}
