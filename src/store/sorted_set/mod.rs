//! The log as the usual Lua script keeps it: one member per unit request, scored with its time.

mod count;
mod format_1;
mod guard;
mod scores;

use count::NEAR;
pub use guard::Purpose;
use scores::{Scale, is_time};
use sliding_window_core::Error;
use sliding_window_core::engine::{Charge, Clock, Edit, Held, Ledger, ReceiptText, Salt, Write};
use sliding_window_core::limit::{Limit, MAX_STAMP, Stamp, Storage};
use sliding_window_core::packed::{self, Contents};
use smallvec::{SmallVec, smallvec};
use uuid::fmt::Hyphenated;

use crate::host::{Direction, Key, Scores, Text};

/// The most entries that one charge drops. Later charges drop the rest.
const DROP_BATCH: usize = 1024;

/// The most entries that a set keeps only because another window may count them.
const MAX_SPARE_ENTRIES: usize = 100_000;

/// A larger set would not fit the packed store.
const MAX_MOVED: usize = packed::MAX_LEN / 24;

type UuidText = [u8; Hyphenated::LENGTH];

pub struct SortedSet<'a> {
    key: Key<'a>,
    scale: Scale,
    now: i64,
    /// How many members are not past all times.
    len: usize,
    /// No stamp is later than this.
    ceiling: Stamp,
    /// Whether some score is too far in the past to be a limiter's.
    has_early_strays: bool,
    /// The last time asked about, and how many members are at or before it.
    counted: Option<(Stamp, usize)>,
    /// The stamp of the member that was last asked for by name.
    found: Option<Stamp>,
    /// The newest stamp, if the call has come across it.
    newest: Option<Stamp>,
    /// The lowest score and its member, if that was too old to count when the key was read.
    oldest: Option<(f64, Text)>,
    generated: UuidText,
    /// What the bookkeeping members start with, in a set of format 1 that has costs.
    tag: Option<format_1::Tag>,
}

impl<'a> SortedSet<'a> {
    pub fn open(key: Key<'a>, limit: Option<&Limit<'_>>, purpose: Purpose, clock: Clock) -> Self {
        let (now, len, generated) = (clock.now(), key.len(), [0; Hyphenated::LENGTH]);
        let (has_early_strays, counted, found, newest, oldest, tag) = Default::default();
        #[rustfmt::skip]
        let mut set = Self {
            key, scale: Scale::MILLIS, now, len, ceiling: now, has_early_strays, counted, found,
            newest, oldest, generated, tag,
        };
        if let Some(Limit { storage: Storage::Scores(unit), .. }) = limit {
            set.scale = Scale(*unit);
        } else if limit.is_none() && purpose != Purpose::Pack {
            set.scale = set.find_scale();
        }
        if len > 0 {
            set.read(limit);
        }
        set
    }

    /// The server sees at once that a range is empty, but must search one that is not. So the usual
    /// set is recognised by two that are empty or short: before the longest window, and after now.
    fn read(&mut self, limit: Option<&Limit<'_>>) {
        let (scale, now, early) = (self.scale, self.now, self.now - guard::TEN_YEARS - 1);
        let horizon = limit.map_or(early, |limit| now - limit.rule.longest().window.millis());
        let mut stale = self.key.members(scale.through(horizon), Direction::Up);
        self.oldest = stale.next();
        self.has_early_strays =
            self.oldest.as_ref().is_some_and(|&(score, _)| score <= scale.through(early).through);
        // A set with strays is mostly somebody's data or of format 1, and then needs no count.
        if !self.has_early_strays {
            let count = match usize::from(self.oldest.is_some()) + stale.pass(NEAR - 1) {
                NEAR => self.key.count_in(scale.through(horizon)),
                few => Some(few),
            };
            self.counted = count.map(|count| (horizon, count));
        }
        if self.has(scale.after(now)) {
            self.ceiling = self.first(Scores::ALL, Direction::Down).unwrap_or(now);
            self.newest = Some(self.ceiling).filter(|&highest| is_time(highest));
            self.count_members();
        }
    }

    pub fn exists(&self) -> bool {
        self.key.len() > 0
    }

    pub fn can_hold(edit: &Edit<'_>) -> bool {
        match edit {
            Edit::Charge(charge) => charge.held.units == 1,
            Edit::Amend { after, .. } => after.units == 0,
            Edit::Clear => true,
        }
    }

    pub fn unload(mut self, contents: &mut Contents) -> Key<'a> {
        contents.reserve(self.len);
        for (score, member) in
            self.key.members(self.scale.between(Stamp::MIN, MAX_STAMP), Direction::Up)
        {
            let (stamp, member) = (self.scale.stamp(score), member.bytes());
            let tagged = self.tag.and_then(|tag| format_1::charge(&tag, member, stamp));
            let (held, name) = tagged.unwrap_or((Held::new(stamp, 1), member));
            contents.push(held, Some(name));
        }
        self.key
    }

    /// The members of the oldest entries that `charge` drops.
    fn expired(&mut self, charge: &Charge<'_>) -> SmallVec<[Text; 4]> {
        let stale = self.count_through(charge.horizon);
        if stale == 0 {
            return SmallVec::new();
        }
        let excess = stale.saturating_sub(MAX_SPARE_ENTRIES);
        let last = self.scale.through(charge.drop_through).through;
        if let Some((_, only)) =
            self.oldest.take().filter(|&(score, _)| stale == 1 && score <= last)
        {
            return smallvec![only];
        }
        let oldest = self.key.members(Scores::ALL, Direction::Up).take(stale.min(DROP_BATCH));
        let dropped =
            oldest.enumerate().take_while(|&(rank, (score, _))| rank < excess || score <= last);
        dropped.map(|(_, (_, member))| member).collect()
    }

    /// Gives the expiry to put back, if the key was emptied on the way and so lost it.
    fn charge(&mut self, charge: &Charge<'_>) -> Option<i64> {
        let (stamp, found, expiry) =
            (charge.held.stamp, charge.name.zip(self.found), self.key.expiry());
        if self.len > NEAR
            && charge.drop_through == charge.horizon
            && self.count_through(charge.horizon) == self.len
        {
            self.key.unlink();
        } else {
            let mut removed = self.expired(charge);
            removed.extend(found.map(|(id, _)| Text::new(id)));
            self.key.remove_members(&removed);
        }
        let was_emptied = self.key.len() == 0;
        // The ID's earlier charge may still count for a longer window, so it stays, with a new name.
        if let Some((_, earlier)) = found.filter(|&(_, earlier)| {
            charge.replaces.is_none() && is_time(earlier) && earlier > charge.drop_through
        }) {
            self.key.add_member(self.scale.score(earlier), Text::new(&generate()));
        }
        if charge.name.is_none() {
            self.generated = generate();
        }
        let member = Text::new(charge.name.unwrap_or(&self.generated));
        self.key.add_member(self.scale.score(stamp), member);

        self.newest = if stamp >= self.ceiling { Some(stamp) } else { None };
        self.ceiling = self.ceiling.max(stamp);
        self.recount();
        expiry.filter(|_| was_emptied)
    }

    fn recount(&mut self) {
        self.counted = None;
        self.count_members();
    }
}

fn generate() -> UuidText {
    let mut text = [0; Hyphenated::LENGTH];
    uuid::Builder::from_random_bytes(rand::random::<u128>().to_le_bytes())
        .as_uuid()
        .as_hyphenated()
        .encode_lower(&mut text);
    text
}

impl Ledger for SortedSet<'_> {
    fn units_after(&mut self, time: Stamp) -> u64 {
        self.len.saturating_sub(self.count_through(time)) as u64
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        let newer = usize::try_from(keep).ok()?;
        let older = self.len.checked_sub(newer)?.checked_sub(1)?;
        if keep == 0 && self.newest.is_some() {
            return self.newest;
        }
        let (steps, direction) =
            if older < newer { (older, Direction::Up) } else { (newer, Direction::Down) };
        let by_rank = if steps > NEAR { self.key.score_at(older) } else { None };
        let score = by_rank.or_else(|| {
            Some(self.key.members(self.scale.through(MAX_STAMP), direction).nth(steps)?.0)
        })?;
        Some(self.scale.stamp(score)).filter(|&stamp| is_time(stamp))
    }

    fn has_after(&mut self, time: Stamp) -> bool {
        time < self.ceiling
            && (self.newest > Some(time) || self.has(self.scale.between(time, MAX_STAMP)))
    }

    fn named(&mut self, name: &[u8]) -> Option<Held> {
        self.found = self.key.score(&Text::new(name)).map(|score| self.scale.stamp(score));
        self.found.filter(|&stamp| is_time(stamp)).map(|stamp| Held::new(stamp, 1))
    }

    fn salt(&self) -> Option<Salt> {
        None
    }

    fn receipt(&self, _: &Held) -> ReceiptText {
        ReceiptText::from_slice(&self.generated)
    }

    fn notes(&self) -> &[u8] {
        &[]
    }

    fn expiry(&self) -> Option<i64> {
        self.key.expiry()
    }

    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error> {
        match edit {
            _ if Self::can_hold(edit) => Ok(()),
            _ if self.len > MAX_MOVED => Err(Error::Full),
            _ if self.scale != Scale::MILLIS => Err(Error::SharedSet(self.scale.0.name())),
            _ => Ok(()),
        }
    }

    fn commit(&mut self, write: &Write<'_>) {
        let lost_expiry = match &write.edit {
            Some(Edit::Charge(charge)) => self.charge(charge),
            Some(Edit::Amend { name, .. }) => {
                self.key.remove_members(&[Text::new(name)]);
                self.newest = None;
                return self.recount();
            }
            Some(Edit::Clear) => return self.key.unlink(),
            None => None,
        };
        if let Some(expiry) = write.expiry.or(lost_expiry) {
            self.key.set_expiry(expiry);
        }
    }
}
