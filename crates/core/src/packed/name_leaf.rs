//! A leaf of the index of names: a base stamp, then records in no order, then a zero.
//!
//! A record is its length, a fingerprint, and LEB128 integers: the stamp less the base; four times
//! the cost, plus 1 if the units differ from it and 2 if the time differs from the stamp; and then
//! those units, and the stamp less that time.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::node::{PAGE, read_integer, write_integer};
use crate::ledger::Held;
use crate::values::{MAX_STAMP, Stamp, Units};

const BASE: usize = 6;
pub const MAX_RECORD: usize = 48;

/// The most bytes of records in a leaf.
pub const CAPACITY: usize = PAGE - BASE;

/// A charge, under the fingerprint of its name.
#[derive(Clone, Copy, Debug)]
pub struct Named {
    pub fingerprint: u64,
    pub held: Held,
}

/// Where a fingerprint goes in the tree.
#[inline]
pub fn key_of(fingerprint: u64) -> i64 {
    (fingerprint >> 32) as i64
}

impl Named {
    /// `base` is at or before the stamp.
    #[inline]
    pub fn encode<'a>(&self, base: Stamp, bytes: &'a mut [u8; MAX_RECORD]) -> &'a [u8] {
        let (Held { stamp, time, cost, units }, mut len) = (self.held, 9);
        bytes[1..9].copy_from_slice(&self.fingerprint.to_le_bytes());
        let mut integer = |value| write_integer(bytes, &mut len, value);
        integer((stamp - base) as u64);
        integer(cost << 2 | u64::from(units != cost) | u64::from(time != stamp) << 1);
        if units != cost {
            integer(units);
        }
        if time != stamp {
            integer((stamp - time) as u64);
        }
        bytes[0] = len as u8;
        &bytes[..len]
    }
}

/// Any bytes read as some leaf.
#[derive(Clone, Copy)]
pub struct Leaf<'a>(pub &'a [u8]);

impl Leaf<'_> {
    /// No record has an earlier stamp.
    #[inline]
    pub fn base(self) -> Stamp {
        let mut word = [0; 8];
        word[..BASE].copy_from_slice(self.0.first_chunk::<BASE>().unwrap_or(&[0; BASE]));
        i64::from_le_bytes(word) & MAX_STAMP
    }

    /// Each record's fingerprint and bytes.
    #[inline]
    fn places(self) -> impl Iterator<Item = (u64, Range<usize>)> {
        let mut start = BASE;
        std::iter::from_fn(move || {
            let &[len, ref fingerprint @ ..] = self.0.get(start..)?.first_chunk::<9>()?;
            let place = start..start + usize::from(len);
            start = place.end;
            (len > 9 && place.end <= self.0.len())
                .then(|| (u64::from_le_bytes(*fingerprint), place))
        })
    }

    /// The bytes of the record with this fingerprint, or none at the end. Then where the records end.
    #[inline]
    pub fn find(self, wanted: u64) -> (Range<usize>, usize) {
        let (mut found, mut end) = (None, BASE);
        for (fingerprint, place) in self.places() {
            end = place.end;
            if fingerprint == wanted {
                found = Some(place);
            }
        }
        (found.unwrap_or(end..end), end)
    }

    #[inline]
    pub fn held_at(self, place: Range<usize>) -> Option<Held> {
        let mut offset = place.start + 9;
        let mut integer = || read_integer(self.0.get(..place.end)?, &mut offset);
        let stamp = self.base().wrapping_add(integer()? as Stamp) & MAX_STAMP;
        let head = integer()?;
        let cost = (head >> 2).min(Units::MAX.get());
        let units = if head & 1 == 0 { cost } else { integer()?.min(Units::MAX.get()) };
        let lead = if head & 2 == 0 { 0 } else { integer()?.min(stamp as u64) };
        Some(Held { stamp, time: stamp - lead as i64, cost, units })
    }

    /// The charges stamped after `floor`.
    #[inline]
    pub fn live(self, floor: Stamp) -> impl Iterator<Item = Named> {
        let read =
            move |(fingerprint, place)| Some(Named { fingerprint, held: self.held_at(place)? });
        self.places().filter_map(read).filter(move |named| named.held.stamp > floor)
    }
}

/// The earliest stamp in `names`.
pub fn base_of(names: &[Named]) -> Stamp {
    names.iter().map(|named| named.held.stamp).min().unwrap_or(0)
}

/// A leaf of `names`, if they fit one.
pub fn encode(names: &[Named]) -> Option<ArrayVec<u8, PAGE>> {
    let base = base_of(names);
    let mut leaf = ArrayVec::from_iter(base.to_le_bytes().into_iter().take(BASE));
    for named in names {
        leaf.try_extend_from_slice(named.encode(base, &mut [0; MAX_RECORD])).ok()?;
    }
    // A full leaf needs no end mark.
    let _ = leaf.try_push(0);
    Some(leaf)
}
