//! The log in a sorted set.
//!
//! While every cost is 1, the set is what the usual Lua script keeps: one member per request,
//! scored with its time. The first other cost adds a header, which stays until the set empties:
//! see `names` for the members and `mixed` for the sums.

mod count;
mod ids;
mod mixed;
mod names;
mod plain;
mod scores;

use arrayvec::ArrayVec;
use mixed::{Mark, Mixed};
use names::HEADER_SCORE;
use sliding_window_core::{Charge, Error, Id, Ledger, MAX_STAMP, Stamp, Units};
use smallvec::SmallVec;

use crate::host::{Direction, Key, Text};

/// The most entries that one charge drops. Later charges drop the rest.
const DROP_BATCH: usize = 1024;

pub struct SortedSet<'a> {
    pub key: Key<'a>,
    mixed: Option<Mixed>,
    /// The ID that the last charge was given, if it came without one.
    pub generated_id: Option<ids::UuidText>,
    known: Known,
}

/// What this call has already read.
#[derive(Default)]
struct Known {
    timed_len: Option<usize>,
    newest: Option<Stamp>,
    sum: Option<Mark>,
    /// The stamp that a wait was last worked out from.
    awaited: Option<Stamp>,
    /// The entry that the call's ID names.
    named: Option<Entry>,
}

/// A charge as it stands in the set.
struct Entry {
    stamp: Stamp,
    units: u64,
    member: Text,
    index: Option<Text>,
}

impl Entry {
    fn into_members(self) -> impl Iterator<Item = Text> {
        [self.member].into_iter().chain(self.index)
    }
}

type Removals = SmallVec<[Text; 4]>;
type Additions = ArrayVec<(i64, Text), 3>;

impl<'a> SortedSet<'a> {
    #[inline]
    pub fn open(mut key: Key<'a>) -> Self {
        let mixed = Mixed::read(&mut key);
        Self { key, mixed, generated_id: None, known: Known::default() }
    }

    pub fn refund(&mut self, id: &[u8], units: Units) -> u64 {
        let Some(entry) = Id::new(id).ok().and_then(|id| self.find(id)) else { return 0 };
        let taken = entry.units.min(units.get());
        if taken == 0 {
            return 0;
        }
        let (stamp, left) = (entry.stamp, entry.units - taken);
        let removals = Removals::from_iter(entry.into_members());
        // Whether the entry is all that a mixed set holds besides its header.
        let is_only_entry = self.key.len() == removals.len() + 1;
        let mut additions = Additions::new();
        if let Some(mixed) = &mut self.mixed {
            mixed.adjust(stamp, -(taken as i64));
            if left > 0 {
                add_named(&mut additions, mixed, stamp, left, id);
            } else if is_only_entry {
                self.key.unlink();
                return taken;
            }
        }
        // Replacing every member deletes the key for a moment, and its expiry with it.
        let expiry = (!additions.is_empty() && is_only_entry).then(|| self.key.expiry());
        self.write(removals, additions);
        if let Some(expiry) = expiry.flatten() {
            self.key.set_expiry(expiry);
        }
        taken
    }

    fn find(&mut self, id: Id<'_>) -> Option<Entry> {
        let (id, tag) = (id.bytes(), self.mixed.as_ref().map(|mixed| mixed.tag));
        let entry = |member: Text, units, index| {
            let score = self.key.score(&member)?;
            let stamp = if scores::is_stamp(score) { scores::stamp(score) } else { Stamp::MIN };
            Some(Entry { stamp, units, member, index })
        };
        let plain = || entry(Text::new(id), 1, None);
        let Some(tag) = tag else { return plain() };
        let generated = || ids::cost_in(id).and_then(|units| entry(tag.generated(id), units, None));
        let named = || {
            let index = tag.index(id);
            let units = -self.key.score(&index)? as u64;
            entry(tag.named(units, id), units, Some(index)).filter(|_| units <= Units::MAX.get())
        };
        generated().or_else(named).or_else(|| if tag.starts(id) { None } else { plain() })
    }

    #[inline]
    fn timed_len(&mut self) -> usize {
        *self.known.timed_len.get_or_insert_with(|| plain::timed_len(&mut self.key))
    }

    /// The latest stamp, or one before all times if there is none.
    #[inline]
    fn newest(&mut self) -> Stamp {
        *self.known.newest.get_or_insert_with(|| {
            let mut members =
                self.key.members(scores::between(Stamp::MIN, MAX_STAMP), Direction::Down);
            members.next().map_or(scores::BEFORE_TIME, |(score, _)| scores::stamp(score))
        })
    }

    /// The members of the oldest entries that no longer count.
    #[inline]
    fn expired(&mut self, horizon: Stamp) -> Removals {
        let tag = self.mixed.as_ref().map(|mixed| mixed.tag);
        let range = if tag.is_some() {
            scores::between(Stamp::MIN, horizon)
        } else {
            scores::through(horizon)
        };
        let mut removals = Removals::new();
        for (_, member) in self.key.members(range, Direction::Up).take(DROP_BATCH) {
            removals
                .extend(tag.and_then(|tag| Some(tag.index(tag.weigh(member.bytes()).indexed?))));
            removals.push(member);
        }
        removals
    }

    /// Applies one call's changes, with a new header if the set has one.
    #[inline]
    fn write(&mut self, mut removals: Removals, mut additions: Additions) {
        removals.extend(self.mixed.as_mut().and_then(|mixed| mixed.header.take()));
        self.key.remove_members(&removals);
        if let Some(mixed) = &self.mixed {
            additions.push((HEADER_SCORE, mixed.encode(self.key.len() + additions.len() + 1)));
        }
        self.key.add_members(additions);
    }
}

fn add_named(additions: &mut Additions, mixed: &Mixed, stamp: Stamp, units: u64, id: &[u8]) {
    additions.push((stamp, mixed.tag.named(units, id)));
    additions.push((-(units as i64), mixed.tag.index(id)));
}

impl Ledger for SortedSet<'_> {
    #[inline]
    fn units_after(&mut self, time: Stamp) -> u64 {
        if let Some(sum) = self.known.sum.filter(|sum| sum.time == time) {
            return sum.units_after;
        }
        let units_after = match &self.mixed {
            Some(mixed) => mixed.units_after(&mut self.key, time),
            None => {
                let len = self.timed_len();
                plain::units_after(&mut self.key, len, time)
            }
        };
        self.known.sum = Some(Mark { time, units_after });
        units_after
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        if keep == 0 {
            return Some(self.newest()).filter(|&stamp| stamp > scores::BEFORE_TIME);
        }
        self.known.awaited = match &self.mixed {
            Some(mixed) => mixed.last_to_leave(&mut self.key, keep),
            None => {
                let len = self.timed_len();
                plain::last_to_leave(&mut self.key, len, keep)
            }
        };
        self.known.awaited
    }

    fn stamp_of(&mut self, id: Id<'_>) -> Result<Option<Stamp>, Error> {
        self.known.named = self.find(id);
        Ok(self.known.named.as_ref().map(|entry| entry.stamp))
    }

    #[inline]
    fn record(&mut self, Charge { stamp, units, id, horizon }: Charge<'_>) {
        let (live, len) = (self.units_after(horizon), self.key.len());
        let mut removals = Removals::new();
        if live == 0 && len > 0 {
            self.key.unlink();
            self.mixed = None;
        } else if self.mixed.is_some() || live < len as u64 {
            removals = self.expired(horizon);
            // An ID that is used again may lie beyond this batch.
            removals.extend(self.known.named.take().into_iter().flat_map(Entry::into_members));
        }

        if units > 1 && self.mixed.is_none() {
            self.mixed = Some(Mixed::new());
            self.known.awaited = None;
        }
        if let Some(mixed) = &mut self.mixed {
            let edge = Mark { time: horizon, units_after: live };
            mixed.move_marks(&mut self.key, edge, self.known.awaited);
            mixed.adjust(stamp, units as i64);
        }

        let mut additions = Additions::new();
        let name = match id {
            Some(id) => id.bytes(),
            None => self.generated_id.insert(ids::generate(units)),
        };
        match &self.mixed {
            Some(mixed) if id.is_none() && units > 1 => {
                additions.push((stamp, mixed.tag.generated(name)))
            }
            Some(mixed) if units > 1 || mixed.tag.starts(name) => {
                add_named(&mut additions, mixed, stamp, units, name)
            }
            _ => additions.push((stamp, Text::new(name))),
        }
        self.write(removals, additions);
        let is_newest = count::is_empty(&mut self.key, scores::between(stamp, MAX_STAMP));
        self.known = Known { newest: is_newest.then_some(stamp), ..Known::default() };
    }
}
