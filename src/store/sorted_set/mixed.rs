//! Reads a format 1 sorted set with costs. Its first change moves it to the packed store.
//!
//! Its bookkeeping members start with a tag that is in its header. `docs/storage.md` lists them.

use sliding_window_core::packed::Contents;
use sliding_window_core::{
    Ban, Charge, Edit, Error, Held, Ledger, MAX_STAMP, ReceiptText, Salt, Stamp, Units, Write,
    syntax,
};

use super::SortedSet;
use super::scores::{Scale, is_time};
use crate::host::{Direction, Key, Scores, Text};

const HEADER_SCORE: f64 = -(1i64 << 52) as f64;
const TAG_LEN: usize = 13;

/// A smaller set is always summed afresh. A script may have changed it since its mark was made.
const MIN_MARKED: usize = 1024;

pub struct MixedSet<'a> {
    key: Key<'a>,
    header: Header,
    newest: Option<Stamp>,
}

#[derive(Clone, Copy)]
pub struct Header {
    tag: [u8; TAG_LEN],
    /// A time, and the units stamped after it.
    mark: Option<(Stamp, u64)>,
}

impl SortedSet<'_> {
    #[inline]
    pub fn mixed_header(&mut self) -> Option<Header> {
        self.has_early_strays.then_some(())?;
        let place = Scores { above: HEADER_SCORE - 1.0, through: HEADER_SCORE };
        let (_, member) = self.key.members(place, Direction::Up).next()?;
        let (&tag, rest) = member.bytes().split_first_chunk().filter(|(tag, _)| tag[0] == b'~')?;
        let mut numbers =
            rest.strip_prefix(b"#1 ")?.split(|&byte| byte == b' ').map_while(syntax::integer);
        let is_current = numbers
            .next()
            .is_some_and(|len| len == self.key.len() as u64 && len >= MIN_MARKED as u64);
        let mark = numbers
            .next()
            .zip(numbers.next())
            .filter(|&(gap, _)| is_current && gap <= MAX_STAMP as u64);
        Some(Header { tag, mark: mark.map(|(gap, units)| (gap as Stamp - 1, units)) })
    }
}

impl Header {
    /// The units and the name of a member that is scored with a time.
    fn read<'m>(&self, member: &'m [u8]) -> (u64, &'m [u8]) {
        let tagged = || match member.strip_prefix(&self.tag)? {
            [b'+', uuid @ ..] => Some((cost_in(uuid)?, uuid)),
            [b'*', rest @ ..] => {
                let colon = rest.iter().take(20).position(|&byte| byte == b':')?;
                Some((syntax::integer(&rest[..colon])?, &rest[colon + 1..]))
            }
            _ => None,
        };
        tagged().filter(|(units, _)| (1..=Units::MAX.get()).contains(units)).unwrap_or((1, member))
    }
}

/// A generated receipt is a UUID of version 8 that ends in its cost.
fn cost_in(name: &[u8]) -> Option<u64> {
    let uuid = uuid::Uuid::try_parse_ascii(name).ok().filter(|uuid| uuid.get_version_num() == 8)?;
    Some(uuid.as_u128() as u64 & ((1 << 50) - 1))
}

impl<'a> MixedSet<'a> {
    pub fn new(key: Key<'a>, header: Header) -> Self {
        let mut set = Self { key, header, newest: None };
        let newest = set.entries(Stamp::MIN, MAX_STAMP, Direction::Down).next();
        Self { newest: newest.map(|(stamp, _)| stamp), ..set }
    }

    pub fn unload(mut self, contents: &mut Contents) -> Key<'a> {
        for (score, member) in
            self.key.members(Scale::MILLIS.between(Stamp::MIN, MAX_STAMP), Direction::Up)
        {
            let (units, name) = self.header.read(member.bytes());
            // The first cost of a refunded receipt is in its name. That of a refunded ID is lost.
            let cost = cost_in(name).map_or(units, |cost| cost.clamp(units, Units::MAX.get()));
            contents
                .push(Held { cost, ..Held::new(Scale::MILLIS.stamp(score), units) }, Some(name));
        }
        self.key
    }

    fn entries(
        &mut self,
        after: Stamp,
        through: Stamp,
        direction: Direction,
    ) -> impl Iterator<Item = (Stamp, u64)> {
        let (members, header) =
            (self.key.members(Scale::MILLIS.between(after, through), direction), self.header);
        members
            .map(move |(score, member)| (Scale::MILLIS.stamp(score), header.read(member.bytes()).0))
    }

    fn sum(&mut self, after: Stamp, through: Stamp) -> u64 {
        self.entries(after, through, Direction::Up)
            .fold(0, |sum, (_, units)| sum.saturating_add(units))
    }

    fn score_of(&self, parts: &[&[u8]]) -> Option<f64> {
        self.key.score(&Text::new(&parts.concat()))
    }
}

impl Ledger for MixedSet<'_> {
    fn units_after(&mut self, time: Stamp) -> u64 {
        match self.header.mark.zip(self.newest) {
            Some(((mark, units), _)) if time < mark => units.saturating_add(self.sum(time, mark)),
            Some(((mark, units), newest)) if time - mark < newest - time => {
                units.saturating_sub(self.sum(mark, time))
            }
            _ => self.sum(time, MAX_STAMP),
        }
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        let (after, direction, mut left) = match self.header.mark {
            Some((mark, units)) if units > keep && units - keep <= keep => {
                (mark, Direction::Up, units - keep)
            }
            _ => (Stamp::MIN, Direction::Down, keep.saturating_add(1)),
        };
        self.entries(after, MAX_STAMP, direction).find_map(|(stamp, units)| {
            left = left.saturating_sub(units);
            (left == 0).then_some(stamp)
        })
    }

    fn has_after(&mut self, time: Stamp) -> bool {
        self.newest > Some(time)
    }

    fn named(&mut self, name: &[u8]) -> Option<Held> {
        let tag = &self.header.tag[..];
        let generated = || cost_in(name).zip(self.score_of(&[tag, b"+", name]));
        let indexed = || {
            let units = -self.score_of(&[tag, b"@", name])? as u64;
            Some((units, self.score_of(&[tag, b"*", units.to_string().as_bytes(), b":", name])?))
        };
        let plain = || Some((1, self.score_of(&[name]).filter(|_| !name.starts_with(tag))?));
        let (units, score) = generated().or_else(indexed).or_else(plain)?;
        Some(Held::new(Scale::MILLIS.stamp(score), units))
            .filter(|held| is_time(held.stamp) && units <= Units::MAX.get())
    }

    fn salt(&self) -> Option<Salt> {
        None
    }

    fn receipt(&mut self, _: &Charge<'_>) -> ReceiptText {
        unreachable!("a charge moves the key")
    }

    fn ban(&self) -> Option<Ban> {
        None
    }

    fn expiry(&self) -> Option<i64> {
        self.key.expiry()
    }

    fn check(&mut self, _: &Edit<'_>) -> Result<(), Error> {
        if self.key.len() > 2 * super::MAX_MOVED { Err(Error::Full) } else { Ok(()) }
    }

    fn commit(&mut self, write: &Write<'_>) {
        if let Some(expiry) = write.expiry {
            self.key.set_expiry(expiry);
        }
    }
}
