//! A leaf of the index of names: a base stamp, then records in no order, then a zero.
//!
//! A record is its length, a fingerprint, and LEB128 integers: the stamp less the base; four times
//! the cost, plus 1 if the units differ from it and 2 if the time differs from the stamp; and then
//! those units, and the stamp less that time. If it goes on, the last is twice one more than how
//! long after that time the name lapses, or 0 for never, plus 1 if the charge is pooled.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::node::PAGE;
use crate::engine::Held;
use crate::limit::{MAX_STAMP, Stamp, Units};
use crate::varint;

const BASE: usize = 6;
pub const MAX_RECORD: usize = 56;

/// The most bytes of records in a leaf.
pub const CAPACITY: usize = PAGE - BASE;

/// A charge, under the fingerprint of its name.
#[derive(Clone, Copy, Debug)]
pub struct Named {
    pub fingerprint: u64,
    pub held: Held,
}

/// Where a fingerprint goes in the tree.
pub fn key_of(fingerprint: u64) -> i64 {
    (fingerprint >> 32) as i64
}

impl Named {
    /// `base` is at or before the stamp.
    pub fn encode<'a>(&self, base: Stamp, bytes: &'a mut [u8; MAX_RECORD]) -> &'a [u8] {
        let (Held { stamp, time, cost, units, lapse, is_pooled, .. }, mut len) = (self.held, 9);
        bytes[1..9].copy_from_slice(&self.fingerprint.to_le_bytes());
        let mut integer = |value| varint::write(bytes, &mut len, value);
        integer((stamp - base) as u64);
        integer(cost << 2 | u64::from(units != cost) | u64::from(time != stamp) << 1);
        if units != cost {
            integer(units);
        }
        if time != stamp {
            integer((stamp - time) as u64);
        }
        if lapse.is_some() || is_pooled {
            integer(
                lapse.map_or(0, |lapse| 2 * ((lapse - time).max(0) as u64 + 1))
                    | u64::from(is_pooled),
            );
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
    pub fn base(self) -> Stamp {
        let mut word = [0; 8];
        word[..BASE].copy_from_slice(self.0.first_chunk::<BASE>().unwrap_or(&[0; BASE]));
        i64::from_le_bytes(word) & MAX_STAMP
    }

    /// Each record's fingerprint and bytes.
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

    pub fn held_at(self, place: Range<usize>) -> Option<Held> {
        let mut offset = place.start + 9;
        let mut integer = || varint::read(self.0.get(..place.end)?, &mut offset);
        let stamp = self.base().wrapping_add(integer()? as Stamp) & MAX_STAMP;
        let head = integer()?;
        let cost = (head >> 2).min(Units::MAX.get());
        let units = if head & 1 == 0 { cost } else { integer()?.min(Units::MAX.get()) };
        let lead = if head & 2 == 0 { 0 } else { integer()?.min(stamp as u64) };
        let (time, last) = (stamp - lead as i64, integer().unwrap_or(0));
        let lapse = (last / 2).checked_sub(1).map(|life| time + (life as i64 & MAX_STAMP));
        Some(Held { time, cost, lapse, is_pooled: last & 1 == 1, ..Held::new(stamp, units) })
    }

    /// The first record, which is the one that has been there longest.
    pub fn first(self) -> Option<Held> {
        self.held_at(self.places().next()?.1)
    }

    /// The charges stamped after `floor` whose names have not lapsed at `now`.
    pub fn live(self, floor: Stamp, now: i64) -> impl Iterator<Item = Named> {
        let read =
            move |(fingerprint, place)| Some(Named { fingerprint, held: self.held_at(place)? });
        self.places()
            .filter_map(read)
            .filter(move |it| it.held.stamp > floor && !it.held.has_lapsed(now))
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
