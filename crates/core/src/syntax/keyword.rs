//! The option words. The parser, the encoder and `COMMAND DOCS` all read this table.

use crate::error::{Error, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    Cost,
    Id,
    Renew,
    Buckets,
    Weighted,
    Fixed,
    From,
    Packed,
    Scores,
    Ban,
    After,
    Shadow,
    Name,
    And,
    At,
    Force,
    Reserve,
    WithInfo,
    Return,
}

/// What follows a keyword, with the name that the docs give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    None,
    Integer(&'static str),
    Text(&'static str),
    Time,
}

/// Where a keyword may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Alone,
    /// Only one keyword of the group with this name may be given.
    OneOf(&'static str),
    /// Only together with that keyword.
    With(Keyword),
}

pub struct KeywordSpec {
    pub keyword: Keyword,
    pub token: &'static str,
    pub operand: Operand,
    pub place: Place,
    pub summary: &'static str,
}

const fn spec(
    keyword: Keyword,
    token: &'static str,
    operand: Operand,
    place: Place,
    summary: &'static str,
) -> KeywordSpec {
    KeywordSpec { keyword, token, operand, place, summary }
}

use Keyword::*;
use Operand::{Integer, Text};
use Place::*;

/// In the order of [`Keyword`]. Those before `AND` belong to one limit, and those after it to the call.
#[rustfmt::skip]
pub const KEYWORDS: [KeywordSpec; 19] = [
    spec(Cost, "COST", Integer("cost"), Alone, "The units that this call needs. Default 1."),
    spec(Id, "ID", Text("id"), Alone, "Names the charge, so that a retry is free."),
    spec(Renew, "RENEW", Operand::None, With(Id), "Makes a repeat move its entry to the call's time."),
    spec(Buckets, "BUCKETS", Integer("buckets"), OneOf("algorithm"), "Counts in this many buckets per window."),
    spec(Weighted, "WEIGHTED", Operand::None, OneOf("algorithm"), "Estimates from two fixed windows."),
    spec(Fixed, "FIXED", Operand::None, OneOf("algorithm"), "Counts in calendar periods."),
    spec(From, "FROM", Operand::Time, With(Fixed), "The time that periods are counted from."),
    spec(Packed, "PACKED", Operand::None, OneOf("store"), "Stores a new key as a compact string."),
    spec(Scores, "SCORES", Text("unit"), OneOf("store"), "The unit of a sorted set's scores: s, ms, us or ns."),
    spec(Ban, "BAN", Text("duration"), Alone, "Bans the key for this long when it is denied."),
    spec(After, "AFTER", Integer("denials"), With(Ban), "The denials in one window that bring the ban. Default 1."),
    spec(Shadow, "SHADOW", Operand::None, Alone, "Tries the limit without enforcing it."),
    spec(Name, "NAME", Text("name"), Alone, "Counts the limit's calls under this name in INFO."),
    spec(And, "AND", Operand::None, Alone, "Starts another limit, up to 64 in all."),
    spec(At, "AT", Operand::Time, Alone, "Stands in for the server's clock, in tests and replays."),
    spec(Force, "FORCE", Operand::None, OneOf("mode"), "Charges even past the limit."),
    spec(Reserve, "RESERVE", Text("duration"), OneOf("mode"), "Books the first time that the cost fits, if it is this soon."),
    spec(WithInfo, "WITHINFO", Operand::None, OneOf("reply"), "Replies with allowed, remaining, wait_ms, reset_ms and receipt."),
    spec(Return, "RETURN", Text("fields"), OneOf("reply"), "Replies with these fields, which have commas between."),
];

/// Each token as [`fold`] gives it.
const FOLDED: [u64; KEYWORDS.len()] = {
    let (mut folded, mut index) = ([0; KEYWORDS.len()], 0);
    while index < KEYWORDS.len() {
        assert!(KEYWORDS[index].keyword as usize == index);
        folded[index] = fold(KEYWORDS[index].token.as_bytes());
        index += 1;
    }
    folded
};

/// A word of up to eight letters as one number, whatever their case. Any other word gives a number
/// that no such word does.
#[inline]
pub const fn fold(word: &[u8]) -> u64 {
    let (mut folded, mut index) = (0, 0);
    if word.len() > 8 {
        return 0;
    }
    while index < word.len() {
        // Only a letter is a lower-case letter with this bit set.
        folded = folded << 8 | (word[index] | 0x20) as u64;
        index += 1;
    }
    folded
}

impl Keyword {
    pub const fn spec(self) -> &'static KeywordSpec {
        &KEYWORDS[self as usize]
    }

    pub const fn token(self) -> &'static str {
        self.spec().token
    }
}

/// A set of keywords.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keywords(u32);

impl Keywords {
    pub const NONE: Self = Self(0);
    pub const OF_LIMIT: Self = Self((1 << And as u32) - 1);

    pub const fn with(self, keywords: &[Keyword]) -> Self {
        match keywords {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first as u32).with(rest),
        }
    }

    pub const fn has(self, keyword: Keyword) -> bool {
        self.0 & 1 << keyword as u32 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = &'static KeywordSpec> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let spec = KEYWORDS.get(left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(spec)
        })
    }

    /// Adds a keyword that a caller gave, unless it clashes with one before it.
    #[inline]
    pub(super) fn add(&mut self, keyword: Keyword) -> Result<(), Error> {
        let place = keyword.spec().place;
        if self.has(keyword) {
            return Err(Error::Repeated(keyword.token()));
        }
        if matches!(place, OneOf(_))
            && let Some(rival) = self.iter().find(|rival| rival.place == place)
        {
            return Err(Error::Conflict(rival.token, keyword.token()));
        }
        self.0 |= 1 << keyword as u32;
        Ok(())
    }

    /// Checks that each keyword has the one it needs, and forgets those of the limit just read.
    #[inline]
    pub(super) fn end_limit(&mut self) -> Result<(), Error> {
        for spec in self.iter() {
            if let With(needed) = spec.place
                && !self.has(needed)
            {
                return Err(Error::Needs(spec.token, needed.token()));
            }
        }
        self.0 &= !Self::OF_LIMIT.0;
        Ok(())
    }

    /// The keyword of this set that `word` spells, in any letter case.
    #[inline]
    pub(super) fn find(self, word: &[u8]) -> Result<Keyword, Error> {
        let folded = fold(word);
        match FOLDED.iter().position(|&token| token == folded).map(|index| KEYWORDS[index].keyword)
        {
            Some(keyword) if self.has(keyword) => Ok(keyword),
            _ => Err(self.unknown(word)),
        }
    }

    #[cold]
    fn unknown(self, word: &[u8]) -> Error {
        let accepted = Vec::from_iter(self.iter().map(|spec| spec.token));
        Error::UnknownOption { word: quote(word), accepted: accepted.join(", ").into() }
    }
}
