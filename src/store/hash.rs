//! A counter's buckets as hash fields, charged in time order.
//!
//! - The header field is `total span newest units gap salt`. It holds the newest bucket itself, with
//!   the gaps back to the oldest and to the one before, so the usual charge uses one field.
//! - Each other bucket is a field named by its stamp: its units, and the gap to the next bucket.
//! - If an edit by hand breaks a link, the buckets up to the newest are forgotten. Links only lead
//!   forward, so no walk loops.

use std::cmp::Ordering;

use arrayvec::ArrayVec;
use sliding_window_core::packed::{Contents, Unreadable};
use sliding_window_core::{
    Ban, Charge, Edit, Error, Held, Ledger, MAX_STAMP, Receipt, ReceiptText, Salt, Stamp, Write,
    syntax,
};
use smallvec::SmallVec;

use crate::host::{Kept, Key, Text};

/// Marks a hash as a limiter's, and gives its format.
fn header_field<'a>(key: &Key<'a>) -> &'a Text {
    static FIELD: Kept = Kept::new();
    FIELD.get(key, || Text::new(b"sw:2"))
}

/// It had no salt, and the oldest stamp for the span. Each bucket also had a gap to the one before, in the middle.
const HEADER_OF_FORMAT_1: &[u8] = b"sw:1";

/// No walk is longer. A key that needs more buckets is packed.
const MAX_BUCKETS: usize = 128;

pub struct Hash<'a> {
    key: Key<'a>,
    is_format_1: bool,
    salt: Salt,
    /// 0 for a key with no buckets.
    total: u64,
    newest: Bucket,
    /// The stamp of the bucket before the newest.
    previous: Stamp,
    /// The oldest buckets, as far as this call has read them, and the stamp of the next.
    known: SmallVec<[Bucket; 4]>,
    unknown: Stamp,
}

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    stamp: Stamp,
    units: u64,
}

impl<'a> Hash<'a> {
    pub fn empty(key: Key<'a>) -> Self {
        let (salt, newest) = (Salt::default(), Bucket::default());
        Self {
            key,
            is_format_1: false,
            salt,
            total: 0,
            newest,
            previous: 0,
            known: SmallVec::new(),
            unknown: 0,
        }
    }

    #[inline]
    pub fn open(key: Key<'a>) -> Result<Self, Unreadable> {
        let current = key.hash_get(header_field(&key));
        let is_format_1 = current.is_none();
        let header = current
            .or_else(|| key.hash_get(&Text::new(HEADER_OF_FORMAT_1)))
            .ok_or(Unreadable::Foreign)?;
        let [total @ 1..=u64::MAX, span, newest, units @ 1..=u64::MAX, gap, ref rest @ ..] =
            split(&header)[..]
        else {
            return Err(Unreadable::Damaged);
        };
        if span > newest || newest > MAX_STAMP as u64 {
            return Err(Unreadable::Damaged);
        }
        let oldest = if is_format_1 { span } else { newest - span };
        let salt = if is_format_1 {
            Salt::new(rand::random(), true)
        } else {
            Salt::from_bits(rest.first().copied().unwrap_or(0))
        };
        let newest = Bucket { stamp: newest as Stamp, units };
        Ok(Self {
            key,
            is_format_1,
            salt,
            total,
            newest,
            previous: newest.stamp - gap as Stamp,
            known: SmallVec::new(),
            unknown: oldest as Stamp,
        })
    }

    #[inline]
    pub fn can_hold(&self, edit: &Edit<'_>) -> bool {
        let Edit::Charge(Charge { held, id: None, is_booked, .. }) = edit else { return false };
        match held.stamp.cmp(&self.newest.stamp) {
            Ordering::Less => false,
            Ordering::Equal => !self.is_format_1 || self.key.len() <= MAX_BUCKETS,
            Ordering::Greater => !is_booked && self.key.len() < MAX_BUCKETS,
        }
    }

    pub fn exists(&self) -> bool {
        self.total > 0
    }

    pub fn unload(mut self, contents: &mut Contents) -> Key<'a> {
        let count = if self.total > 0 { self.walk(|_, _| false).0 + 1 } else { 0 };
        for bucket in self.known.iter().chain([&self.newest]).take(count) {
            contents.push(Held::new(bucket.stamp, bucket.units), None);
        }
        self.key
    }

    /// Passes over buckets from the oldest until `stop`, which is given the next one's stamp and
    /// the units from it on, or until the newest. Gives how many it passed, and those units.
    #[inline]
    fn walk(&mut self, stop: impl Fn(Stamp, u64) -> bool) -> (usize, u64) {
        let (mut passed, mut left) = (0, self.total);
        loop {
            let stamp = self.stamp_at(passed);
            // Reaching the newest bucket also mends a total that a changed field has thrown off.
            if stamp == self.newest.stamp {
                return (passed, self.newest.units);
            }
            if stop(stamp, left) {
                return (passed, left.max(self.newest.units));
            }
            if passed == self.known.len() {
                self.read_next();
            }
            if let Some(bucket) = self.known.get(passed) {
                (passed, left) = (passed + 1, left.saturating_sub(bucket.units));
            }
        }
    }

    fn stamp_at(&self, index: usize) -> Stamp {
        self.known.get(index).map_or(self.unknown, |bucket| bucket.stamp)
    }

    fn read_next(&mut self) {
        let (stamp, newest) = (self.unknown, self.newest.stamp);
        self.unknown = newest;
        if let Some(value) = self.key.hash_get(&Text::from_integer(stamp))
            && let [units @ 1..=u64::MAX, .., gap @ 1..=u64::MAX] = split(&value)[..]
        {
            self.known.push(Bucket { stamp, units });
            self.unknown = newest.min(stamp + gap as Stamp);
        }
    }

    fn charge(
        &mut self,
        &Charge { held: Held { stamp, units, .. }, drop_through, .. }: &Charge<'_>,
    ) {
        let mut removed = SmallVec::<[Text; 2]>::new();
        let mut oldest = stamp;
        if self.total == 0 {
            self.salt = Salt::new(rand::random(), false);
        } else {
            let (passed, left) = self.walk(|stamp, _| stamp > drop_through);
            removed
                .extend(self.known[..passed].iter().map(|bucket| Text::from_integer(bucket.stamp)));
            self.total = if self.newest.stamp > drop_through { left } else { 0 };
            oldest = if self.total > 0 { self.stamp_at(passed) } else { stamp };
        }
        let closed = (self.total > 0 && stamp > self.newest.stamp).then(|| {
            let gap = (stamp - self.newest.stamp) as u64;
            [Text::from_integer(self.newest.stamp), join(&[self.newest.units, gap])]
        });
        if self.total == 0 || stamp > self.newest.stamp {
            self.previous = if self.total == 0 { stamp } else { self.newest.stamp };
        }
        let held = if self.total > 0 && stamp == self.newest.stamp { self.newest.units } else { 0 };
        (self.total, self.newest) = (self.total + units, Bucket { stamp, units: held + units });
        (self.known, self.unknown) = (SmallVec::new(), oldest);

        let header = [
            self.total,
            (stamp - oldest) as u64,
            stamp as u64,
            self.newest.units,
            (stamp - self.previous) as u64,
            self.salt.bits(),
        ];
        let header = [header_field(&self.key), &join(&header)];
        match &closed {
            Some(closed) => self.key.hash_set(&[closed.each_ref(), header]),
            None => self.key.hash_set(&[header]),
        }
        if std::mem::take(&mut self.is_format_1) {
            removed.push(Text::new(HEADER_OF_FORMAT_1));
        }
        self.key.hash_remove(&removed);
    }
}

impl Ledger for Hash<'_> {
    #[inline]
    fn units_after(&mut self, time: Stamp) -> u64 {
        if self.total == 0 || time >= self.newest.stamp {
            0
        } else if time >= self.previous {
            self.newest.units
        } else {
            self.walk(|stamp, _| stamp > time).1
        }
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        if keep < self.newest.units {
            return self.exists().then_some(self.newest.stamp);
        }
        let (passed, _) = self.walk(|_, left| left <= keep);
        Some(self.known[passed.checked_sub(1)?].stamp)
    }

    #[inline]
    fn has_after(&mut self, time: Stamp) -> bool {
        self.exists() && self.newest.stamp > time
    }

    fn named(&mut self, _: &[u8]) -> Option<Held> {
        None
    }

    fn salt(&self) -> Option<Salt> {
        Some(self.salt)
    }

    fn receipt(&mut self, charge: &Charge<'_>) -> ReceiptText {
        Receipt::new(charge.held.stamp, charge.held.cost, self.salt, rand::random()).to_text()
    }

    fn ban(&self) -> Option<Ban> {
        None
    }

    #[inline]
    fn expiry(&self) -> Option<i64> {
        self.key.expiry()
    }

    #[inline]
    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error> {
        edit.check_total(self.total)
    }

    #[inline]
    fn commit(&mut self, write: &Write<'_>) {
        if let Some(Edit::Charge(charge)) = &write.edit {
            self.charge(charge);
        }
        if let Some(expiry) = write.expiry {
            self.key.set_expiry(expiry);
        }
    }
}

/// Up to six numbers with spaces between.
#[inline]
fn join(numbers: &[u64]) -> Text {
    let (mut text, mut digits) = (ArrayVec::<u8, { 6 * 21 }>::new(), itoa::Buffer::new());
    for &number in numbers {
        text.try_extend_from_slice(digits.format(number).as_bytes()).expect("room for six numbers");
        text.push(b' ');
    }
    Text::new(&text[..text.len() - 1])
}

/// The first numbers of a field, while they are below 2^60, so that a few can be added.
#[inline]
fn split(text: &Text) -> ArrayVec<u64, 6> {
    let (mut numbers, mut rest) = (ArrayVec::new(), text.bytes());
    while let (Some(number), after @ ([] | [b' ', ..])) = syntax::leading_integer(rest)
        && number < 1 << 60
        && numbers.try_push(number).is_ok()
    {
        rest = after.get(1..).unwrap_or_default();
    }
    numbers
}
