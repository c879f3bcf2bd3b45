//! The log as the usual Lua script keeps it: one member per unit request, scored with its time.

mod guard;
mod mixed;
mod scores;

pub use guard::Purpose;
pub use mixed::MixedSet;
use scores::{Scale, is_time};
use sliding_window_core::packed::{self, Contents};
use sliding_window_core::{
    Ban, Charge, Clock, Edit, Error, Held, Ledger, Limit, MAX_SPARE_ENTRIES, MAX_STAMP,
    ReceiptText, Salt, Stamp, Storage, Write,
};
use smallvec::SmallVec;
use uuid::fmt::Hyphenated;

use crate::host::{Direction, Key, Scores, Text};

/// The most entries that one charge drops. Later charges drop the rest.
const DROP_BATCH: usize = 1024;

/// Stepping over this many members costs about as much as running a command that uses ranks.
const NEAR: usize = 48;

/// A larger set would not fit the packed store.
const MAX_MOVED: usize = packed::MAX_LEN / 24;

type Uuid = [u8; Hyphenated::LENGTH];

pub struct SortedSet<'a> {
    key: Key<'a>,
    scale: Scale,
    now: i64,
    expiry: Option<i64>,
    /// The lowest and highest scores, which may be no times.
    ends: Option<(Stamp, Stamp)>,
    newest: Option<Stamp>,
    /// How many members are not past all times.
    len: usize,
    /// The last time asked about, and how many members are at or before it.
    counted: Option<(Stamp, usize)>,
    /// The stamp of the member that was last asked for by name.
    found: Option<Stamp>,
    generated: Uuid,
}

impl<'a> SortedSet<'a> {
    #[inline]
    pub fn open(key: Key<'a>, limit: Option<&Limit<'_>>, clock: Clock) -> Self {
        let scale = match limit.map(|limit| limit.storage) {
            Some(Storage::Scores(unit)) => Scale(unit),
            _ => Scale::MILLIS,
        };
        let (now, expiry, len, generated) =
            (clock.now(), key.expiry(), key.len(), [0; Hyphenated::LENGTH]);
        let mut set = Self {
            key,
            scale,
            now,
            expiry,
            ends: None,
            newest: None,
            len,
            counted: None,
            found: None,
            generated,
        };
        if len > 0 {
            set.ends =
                set.first(Scores::ALL, Direction::Up).zip(set.first(Scores::ALL, Direction::Down));
            set.newest = set.ends.map(|(_, highest)| highest);
        }
        if set.newest.is_some_and(|highest| !is_time(highest)) {
            set.newest = set.first(scale.between(Stamp::MIN, MAX_STAMP), Direction::Down);
            set.len = set.count(scale.through(MAX_STAMP));
        }
        set
    }

    pub fn into_key(self) -> Key<'a> {
        self.key
    }

    #[inline]
    pub fn can_hold(edit: &Edit<'_>) -> bool {
        match edit {
            Edit::Charge(charge) => charge.held.units == 1,
            Edit::Settle { units, .. } => *units == 0,
        }
    }

    pub fn unload(mut self, contents: &mut Contents) -> Key<'a> {
        for (score, member) in
            self.key.members(self.scale.between(Stamp::MIN, MAX_STAMP), Direction::Up)
        {
            contents.push(Held::new(self.scale.stamp(score), 1), Some(member.bytes()));
        }
        self.key
    }

    #[inline]
    fn first(&mut self, range: Scores, direction: Direction) -> Option<Stamp> {
        self.key.members(range, direction).next().map(|(score, _)| self.scale.stamp(score))
    }

    #[inline]
    fn step_count(&mut self, range: Scores, most: usize) -> usize {
        let mut members = self.key.members(range, Direction::Up);
        (0..most).take_while(|_| members.advance()).count()
    }

    #[inline]
    fn count(&mut self, range: Scores) -> usize {
        match self.step_count(range, NEAR) {
            NEAR => self.key.count_in(range).unwrap_or_else(|| self.step_count(range, usize::MAX)),
            few => few,
        }
    }

    /// How many members are at or before `time`.
    #[inline]
    fn count_through(&mut self, time: Stamp) -> usize {
        let time = time.max(scores::BEFORE_TIME);
        match self.counted {
            _ if self.ends.is_some_and(|(lowest, _)| lowest > time) => 0,
            _ if self.newest.is_none_or(|newest| newest <= time) => self.len,
            Some((counted, count)) if counted == time => count,
            _ => {
                let count = self.count(self.scale.through(time));
                self.counted.insert((time, count)).1
            }
        }
    }

    /// The members of the oldest entries that `charge` drops.
    #[inline]
    fn expired(&mut self, charge: &Charge<'_>) -> SmallVec<[Text; 4]> {
        let stale = self.count_through(charge.horizon);
        let (excess, last) = (
            stale.saturating_sub(MAX_SPARE_ENTRIES),
            self.scale.through(charge.drop_through).through,
        );
        if stale == 0
            || (excess == 0 && self.ends.is_some_and(|(lowest, _)| lowest > charge.drop_through))
        {
            return SmallVec::new();
        }
        let members =
            self.key.members(Scores::ALL, Direction::Up).take(stale.min(DROP_BATCH)).enumerate();
        members
            .take_while(|&(rank, (score, _))| rank < excess || score <= last)
            .map(|(_, (_, member))| member)
            .collect()
    }

    /// Gives whether the key was emptied on the way, and so lost its expiry.
    #[inline]
    fn charge(&mut self, charge: &Charge<'_>) -> bool {
        let (stamp, found) = (charge.held.stamp, charge.id.zip(self.found));
        if self.len > NEAR && self.newest.is_some_and(|newest| newest <= charge.drop_through) {
            self.key.unlink();
        } else {
            let mut removed = self.expired(charge);
            removed.extend(found.map(|(id, _)| Text::new(id.bytes())));
            self.key.remove_members(&removed);
        }
        let was_emptied = self.key.len() == 0;
        // The ID's earlier charge may still count for a longer window, so it stays, with a new name.
        if let Some((_, earlier)) = found.filter(|&(_, earlier)| {
            charge.renews.is_none() && is_time(earlier) && earlier > charge.drop_through
        }) {
            self.key.add_member(self.scale.score(earlier), Text::new(&generate()));
        }
        let member = charge.id.map_or_else(
            || {
                Text::new({
                    self.generated = generate();
                    &self.generated
                })
            },
            |id| Text::new(id.bytes()),
        );
        self.key.add_member(self.scale.score(stamp), member);

        let strays = self.ends.is_some_and(|(_, highest)| highest > MAX_STAMP);
        self.len = if strays { self.count(self.scale.through(MAX_STAMP)) } else { self.key.len() };
        (self.newest, self.ends, self.counted) = (self.newest.max(Some(stamp)), None, None);
        was_emptied
    }
}

#[inline]
fn generate() -> Uuid {
    let mut text = [0; Hyphenated::LENGTH];
    uuid::Builder::from_random_bytes(rand::random::<u128>().to_le_bytes())
        .as_uuid()
        .as_hyphenated()
        .encode_lower(&mut text);
    text
}

impl Ledger for SortedSet<'_> {
    #[inline]
    fn units_after(&mut self, time: Stamp) -> u64 {
        self.len.saturating_sub(self.count_through(time)) as u64
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        let newer = usize::try_from(keep).ok()?;
        let older = self.len.checked_sub(newer)?.checked_sub(1)?;
        if let (0, Some((lowest, _))) = (older, self.ends) {
            return Some(lowest);
        }
        let (steps, direction) =
            if older < newer { (older, Direction::Up) } else { (newer, Direction::Down) };
        let by_rank = if steps > NEAR { self.key.score_at(older) } else { None };
        let score = by_rank.or_else(|| {
            Some(self.key.members(self.scale.through(MAX_STAMP), direction).nth(steps)?.0)
        })?;
        Some(self.scale.stamp(score))
    }

    #[inline]
    fn newest(&self) -> Option<Stamp> {
        self.newest
    }

    fn named(&mut self, name: &[u8]) -> Option<Held> {
        self.found = self.key.score(&Text::new(name)).map(|score| self.scale.stamp(score));
        // A refund does not say the unit of the scores, so it takes any member, as one that has left.
        self.found.map(|stamp| Held::new(if is_time(stamp) { stamp } else { Stamp::MIN }, 1))
    }

    fn salt(&self) -> Option<Salt> {
        None
    }

    fn receipt(&mut self, _: &Charge<'_>) -> ReceiptText {
        ReceiptText::from_slice(&self.generated)
    }

    fn ban(&self) -> Option<Ban> {
        None
    }

    fn expiry(&self) -> Option<i64> {
        self.expiry
    }

    #[inline]
    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error> {
        match edit {
            _ if Self::can_hold(edit) => Ok(()),
            _ if self.len > MAX_MOVED => Err(Error::Full),
            Edit::Settle { held, .. } => match self.other_unit(2 * 366 * 86_400_000) {
                None if is_time(held.stamp) => Ok(()),
                unit => Err(Error::SharedSet(unit.unwrap_or(self.scale.0).name())),
            },
            Edit::Charge(_) => Ok(()),
        }
    }

    #[inline]
    fn commit(&mut self, write: &Write<'_>) {
        let mut expiry = write.expiry;
        match &write.edit {
            Some(Edit::Charge(charge)) if self.charge(charge) => expiry = expiry.or(self.expiry),
            Some(Edit::Settle { name, .. }) => {
                self.key.remove_members(&[Text::new(name)]);
                self.newest = (self.key.len() > 0).then_some(self.newest.unwrap_or(0));
            }
            _ => {}
        }
        if let Some(expiry) = expiry {
            self.key.set_expiry(*self.expiry.insert(expiry));
        }
    }
}
