//! Sums in a set with mixed costs. Ranks say nothing about units there, so the header keeps a few
//! marks, each the units after some time, and a query walks from the nearest one.

use arrayvec::ArrayVec;
use sliding_window_core::{MAX_STAMP, Stamp};

use super::count::{NEAR, count};
use super::names::{HEADER_SCORE, Tag};
use super::scores::{self, BEFORE_TIME};
use crate::host::{Direction, Key, Scores, Text};
use crate::store::numbers;

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub time: Stamp,
    pub units_after: u64,
}

const END: Mark = Mark { time: MAX_STAMP, units_after: 0 };

pub struct Mixed {
    pub tag: Tag,
    /// The header's member as it stands in the set.
    pub header: Option<Text>,
    /// In time order: one at the last charge's horizon and, while reservations queue, one on each
    /// side of the stamp that the last of them waited for.
    marks: ArrayVec<Mark, 3>,
}

impl Mixed {
    pub fn new() -> Self {
        Self { tag: Tag::random(), header: None, marks: ArrayVec::new() }
    }

    /// Reads the header, if the set has one.
    #[inline]
    pub fn read(key: &mut Key<'_>) -> Option<Self> {
        let place = Scores { above: (HEADER_SCORE - 1) as f64, through: HEADER_SCORE as f64 };
        let (_, header) = key.members(place, Direction::Up).next()?;
        let (tag, text) = Tag::of_header(header.bytes())?;
        let mut marks = ArrayVec::new();
        // If something else added or removed members, the marks are wrong. A walk replaces them.
        if let [members, pairs @ ..] = &numbers::split::<7>(text).unwrap_or_default()[..]
            && *members == key.len() as u64
        {
            let mut time = BEFORE_TIME;
            for &[gap, units_after] in pairs.as_chunks().0 {
                time = (time + gap as Stamp).min(MAX_STAMP);
                marks.push(Mark { time, units_after });
            }
        }
        Some(Self { tag, header: Some(header), marks })
    }

    /// The header for a set of `len` members, itself included.
    #[inline]
    pub fn encode(&self, len: usize) -> Text {
        let (mut fields, mut time) = (ArrayVec::<u64, 7>::new(), BEFORE_TIME);
        fields.push(len as u64);
        for mark in &self.marks {
            fields.extend([(mark.time - time) as u64, mark.units_after]);
            time = mark.time;
        }
        Text::new(&numbers::join(&self.tag.header_prefix(), &fields))
    }

    /// Moves the first mark to `edge` and, if a reservation waited for `awaited`, the others there.
    #[inline]
    pub fn move_marks(&mut self, key: &mut Key<'_>, edge: Mark, awaited: Option<Stamp>) {
        let edge = Mark { time: edge.time.max(BEFORE_TIME), ..edge };
        let mut marks = ArrayVec::new();
        marks.push(edge);
        if let Some(stamp) = awaited {
            let times = [stamp - 1, stamp].into_iter().filter(|&time| time > edge.time);
            marks.extend(times.map(|time| Mark { time, units_after: self.units_after(key, time) }));
        } else {
            marks.extend(self.marks.iter().skip(1).filter(|mark| mark.time > edge.time).copied());
        }
        self.marks = marks;
    }

    /// Notes that the entry at `stamp` gained or lost units.
    #[inline]
    pub fn adjust(&mut self, stamp: Stamp, change: i64) {
        for mark in self.marks.iter_mut().filter(|mark| mark.time < stamp) {
            mark.units_after = mark.units_after.saturating_add_signed(change);
        }
    }

    #[inline]
    pub fn units_after(&self, key: &mut Key<'_>, time: Stamp) -> u64 {
        let before = self.marks.iter().rev().find(|mark| mark.time <= time).copied();
        if let Some(mark) = before {
            // Usually few entries have left since the last charge.
            let mut left = mark.units_after;
            let mut members = key.members(scores::between(mark.time, MAX_STAMP), Direction::Up);
            for _ in 0..NEAR {
                match members.next() {
                    None => return 0,
                    Some((score, _)) if score > time as f64 => return left,
                    Some((_, member)) => {
                        left = left.saturating_sub(self.tag.weigh(member.bytes()).units)
                    }
                }
            }
        }
        self.sum_from_nearer_mark(key, before, time)
    }

    /// Nearer is by members, not by time: a burst can lie anywhere between the marks.
    #[cold]
    fn sum_from_nearer_mark(&self, key: &mut Key<'_>, before: Option<Mark>, time: Stamp) -> u64 {
        let after = self.marks.iter().find(|mark| mark.time > time).unwrap_or(&END);
        let later = scores::between(time, after.time);
        match before.map(|mark| (mark, scores::between(mark.time, time))) {
            Some((mark, earlier)) if count(key, earlier) < count(key, later) => {
                mark.units_after.saturating_sub(self.sum(key, earlier))
            }
            _ => after.units_after.saturating_add(self.sum(key, later)),
        }
    }

    fn sum(&self, key: &mut Key<'_>, range: Scores) -> u64 {
        let units = key
            .members(range, Direction::Up)
            .map(|(_, member)| self.tag.weigh(member.bytes()).units);
        units.fold(0, u64::saturating_add)
    }

    pub fn last_to_leave(&self, key: &mut Key<'_>, keep: u64) -> Option<Stamp> {
        let before = self.marks.iter().rev().find(|mark| mark.units_after > keep);
        let after = self.marks.iter().find(|mark| mark.units_after <= keep).unwrap_or(&END);
        let room = keep - after.units_after;
        let (start, direction, enough) = match before {
            Some(before) if before.time + 1 == after.time => return Some(after.time),
            Some(before) if before.units_after - keep <= room => {
                (before.time, Direction::Up, before.units_after - keep)
            }
            _ => (BEFORE_TIME, Direction::Down, room + 1),
        };
        let mut passed = 0u64;
        let (score, _) =
            key.members(scores::between(start, after.time), direction).find(|(_, member)| {
                passed = passed.saturating_add(self.tag.weigh(member.bytes()).units);
                passed >= enough
            })?;
        Some(scores::stamp(score))
    }
}
