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
use node::PAGE;

use crate::error::Error;
use crate::ledger::{Ban, Charge, Edit, Held, Ledger, MAX_SPARE_ENTRIES, ReceiptText, Salt, Write};
use crate::receipt::Receipt;
use crate::values::Stamp;

/// The fewest bytes that a packed value can have.
pub const MIN_LEN: usize = Head::MIN_VALUE;

/// The size at which a value takes a charge only in place of one that has expired.
pub const MAX_LEN: usize = 128 << 20;

/// A shorter tail is searched as fast with no marks.
const SHORT_TAIL: usize = 32;

#[derive(Debug)]
pub struct Packed<I> {
    image: I,
    head: Head,
    max_len: usize,
    /// How many marks the tail must leave room for.
    wanted_marks: usize,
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
    #[inline]
    pub fn open(image: I) -> Result<Self, Unreadable> {
        let mut packed = Self::blank(image);
        packed.read()?;
        Ok(packed)
    }

    /// A ledger that is empty until [`Self::read`]. The two steps let a caller open one in place.
    #[inline(always)]
    pub fn blank(image: I) -> Self {
        Self {
            image,
            head: Head::default(),
            max_len: MAX_LEN,
            wanted_marks: 0,
            last_home: None,
            is_reshaped: false,
        }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<(), Unreadable> {
        if self.image.bytes().is_empty() { Ok(()) } else { self.head.read(self.image.bytes()) }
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

    /// The stamp that `charge` drops the entries through.
    #[inline]
    fn drop_limit(&self, charge: &Charge<'_>) -> Stamp {
        if charge.drop_through == charge.horizon || self.used_len() < MAX_SPARE_ENTRIES {
            charge.drop_through
        } else if self.used_len() > self.max_len / 2 {
            // What is kept for another window must never fill the key.
            charge.horizon
        } else {
            self.stamp_leaving(MAX_SPARE_ENTRIES, charge.horizon)
                .unwrap_or(Stamp::MIN)
                .max(charge.drop_through)
        }
    }

    #[inline]
    fn charge(&mut self, charge: &Charge<'_>) {
        let (Held { stamp, units, .. }, horizon) = (charge.held, self.drop_limit(charge));
        self.drop_through(horizon);
        if self.head.len == 0 {
            self.head.salt = Salt::new(self.image.random(), false);
            // The head is sized once, for the name too.
            self.head.names = charge.id.map(|_| self.new_names(stamp));
        }
        if self.head.tail.len() > SHORT_TAIL || self.head.log.page != 0 {
            self.wanted_marks = charge.landmarks.len();
        }
        self.add(stamp, units as i64);
        self.age_names(horizon, stamp);
        if let Some(old) = charge.renews.filter(|old| old.stamp > horizon) {
            self.add(old.stamp, -(old.units as i64));
        }
        match charge.id {
            Some(id) => self.put_name(id.bytes(), Some(charge.held)),
            None => self.drop_dead_names(),
        }
    }

    fn settle(&mut self, name: &[u8], held: Held, units: u64) {
        self.add(held.stamp, units as i64 - held.units as i64);
        if self.head.total > 0 {
            // An emptied receipt keeps its note, or it would read as unsettled again.
            let is_kept = units > 0 || Receipt::parse(name).is_some();
            self.put_name(name, is_kept.then_some(Held { units, ..held }));
        }
    }

    /// Forgets every charge, and keeps a small head to use again.
    fn clear(&mut self) {
        let head = &mut self.head;
        if head.space.top > 0 || head.len > head::HEAD_LENS[1] {
            return self.start_anew();
        }
        (head.total, head.newest, head.front, head.tail.end) =
            (0, 0, Cursor::default(), head.tail.start);
        head.marks.clear();
    }

    /// Leaves nothing but the ban. The notes go, so a new salt voids the receipts they were for.
    fn start_anew(&mut self) {
        let salt = Salt::new(self.image.random(), false);
        (self.head, self.last_home) = (Head { ban: self.head.ban, salt, ..Head::default() }, None);
        self.image.replace(Vec::new());
    }

    /// Writes the head, with marks at the first entries after `landmarks` if there are any.
    #[inline]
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
        if std::mem::take(&mut self.is_reshaped) {
            let mut prefix = [0; 64];
            self.head.write_prefix(&mut prefix);
            self.write(0, &prefix[..self.head.tail.start]);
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
        self.first_after(time).map_or(0, |cursor| self.units_from(cursor))
    }

    #[inline(always)]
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

    #[inline]
    fn has_after(&mut self, time: Stamp) -> bool {
        self.head.newest > time && self.head.total > 0
    }

    #[inline]
    fn named(&mut self, name: &[u8]) -> Option<Held> {
        self.find_name(name)
    }

    fn salt(&self) -> Option<Salt> {
        Some(self.head.salt)
    }

    #[inline]
    fn receipt(&mut self, charge: &Charge<'_>) -> ReceiptText {
        Receipt::new(charge.held.stamp, charge.held.cost, self.head.salt, self.image.random())
            .to_text()
    }

    #[inline]
    fn ban(&self) -> Option<Ban> {
        self.head.ban
    }

    #[inline]
    fn expiry(&self) -> Option<i64> {
        self.image.expiry()
    }

    #[inline(always)]
    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error> {
        let used = self.used_len();
        let is_full = match edit {
            Edit::Charge(charge) if self.head.newest <= charge.drop_through => return Ok(()),
            _ if used < self.max_len => false,
            // Charges in place of others, and notes, may take a key past its limit, but not far.
            _ if used >= 2 * self.max_len => edit.added() > 0,
            Edit::Charge(charge) => {
                self.head.front.stamp > charge.horizon
                    && !charge.id.is_some_and(|id| self.has_dead_name_near(id.bytes()))
            }
            Edit::Settle { .. } => false,
        };
        if is_full { Err(Error::Full) } else { edit.check_total(self.head.total) }
    }

    #[inline]
    fn commit(&mut self, write: &Write<'_>) {
        if write.edit.is_some() || write.ban.is_some() {
            if self.head.is_format_1 {
                self.rebuild();
            }
            if let Some(ban) = write.ban {
                (self.head.ban, self.is_reshaped) = (ban, true);
            }
            self.wanted_marks = 0;
            let mut landmarks = None;
            match &write.edit {
                Some(Edit::Charge(charge)) => {
                    self.charge(charge);
                    landmarks = Some(&charge.landmarks[..]);
                }
                Some(Edit::Settle { name, held, units }) => self.settle(name, *held, *units),
                None => {}
            }
            if self.head.total == 0 {
                self.start_anew();
            }
            if self.head.total > 0 || self.head.ban.is_some() {
                self.save(landmarks);
            }
        }
        self.image.finish(write.expiry);
    }
}
