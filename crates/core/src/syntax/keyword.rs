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
    /// Only one keyword of that group may be given.
    OneOf(Group),
    /// Only together with that keyword.
    With(Keyword),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Algorithm,
    Store,
    Mode,
    Reply,
}

impl Group {
    pub const fn name(self) -> &'static str {
        ["algorithm", "store", "mode", "reply"][self as usize]
    }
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
    spec(Buckets, "BUCKETS", Integer("buckets"), OneOf(Group::Algorithm), "Counts in this many buckets per window."),
    spec(Weighted, "WEIGHTED", Operand::None, OneOf(Group::Algorithm), "Estimates from two fixed windows."),
    spec(Fixed, "FIXED", Operand::None, OneOf(Group::Algorithm), "Counts in calendar periods."),
    spec(From, "FROM", Operand::Time, With(Fixed), "The time that periods are counted from."),
    spec(Packed, "PACKED", Operand::None, OneOf(Group::Store), "Stores a new key as a compact string."),
    spec(Scores, "SCORES", Text("unit"), OneOf(Group::Store), "The unit of a sorted set's scores: s, ms, us or ns."),
    spec(Ban, "BAN", Text("duration"), Alone, "Bans the key for this long when it is denied."),
    spec(After, "AFTER", Integer("denials"), With(Ban), "The denials in one window that bring the ban. Default 1."),
    spec(Shadow, "SHADOW", Operand::None, Alone, "Tries the limit without enforcing it."),
    spec(Name, "NAME", Text("name"), Alone, "Counts the limit's calls under this name in INFO."),
    spec(And, "AND", Operand::None, Alone, "Starts another limit, up to 64 in all."),
    spec(At, "AT", Operand::Time, Alone, "Stands in for the server's clock, in tests and replays."),
    spec(Force, "FORCE", Operand::None, OneOf(Group::Mode), "Charges even past the limit."),
    spec(Reserve, "RESERVE", Text("duration"), OneOf(Group::Mode), "Books the first time that the cost fits, if it is this soon."),
    spec(WithInfo, "WITHINFO", Operand::None, OneOf(Group::Reply), "Replies with allowed, remaining, wait_ms, reset_ms and receipt."),
    spec(Return, "RETURN", Text("fields"), OneOf(Group::Reply), "Replies with these fields, which have commas between."),
];

/// What the parser needs of each row, worked out once.
#[derive(Clone, Copy)]
struct Digest {
    /// The token as [`fold`] gives it.
    folded: u64,
    /// The keywords that it cannot follow, itself included, and the one that it needs.
    rivals: u32,
    needs: u32,
}

const DIGESTS: [Digest; KEYWORDS.len()] = {
    let mut digests = [Digest { folded: 0, rivals: 0, needs: 0 }; KEYWORDS.len()];
    let mut pair = 0;
    while pair < KEYWORDS.len() * KEYWORDS.len() {
        let (index, other) = (pair / KEYWORDS.len(), pair % KEYWORDS.len());
        assert!(KEYWORDS[index].keyword as usize == index);
        digests[index].folded = fold(KEYWORDS[index].token.as_bytes());
        match (KEYWORDS[index].place, KEYWORDS[other].place) {
            _ if index == other => digests[index].rivals |= 1 << other,
            (OneOf(group), OneOf(same)) if group as u8 == same as u8 => {
                digests[index].rivals |= 1 << other
            }
            (With(needed), _) => digests[index].needs = 1 << needed as u32,
            _ => {}
        }
        pair += 1;
    }
    digests
};

/// Leaves a different remainder of each folded token.
const MODULUS: u64 = 65;

const BY_REMAINDER: [Option<Keyword>; MODULUS as usize] = {
    let (mut table, mut index) = ([None; MODULUS as usize], 0);
    while index < KEYWORDS.len() {
        let slot = &mut table[(DIGESTS[index].folded % MODULUS) as usize];
        assert!(slot.replace(KEYWORDS[index].keyword).is_none(), "choose another modulus");
        index += 1;
    }
    table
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
    #[inline(always)]
    pub(super) fn add(&mut self, keyword: Keyword) -> Result<(), Error> {
        match Self(self.0 & DIGESTS[keyword as usize].rivals).iter().next() {
            None => self.0 |= 1 << keyword as u32,
            Some(rival) if rival.keyword == keyword => return Err(Error::Repeated(rival.token)),
            Some(rival) => return Err(Error::Conflict(rival.token, keyword.token())),
        }
        Ok(())
    }

    /// Checks that each keyword has the one it needs, and forgets those of the limit just read.
    #[inline]
    pub(super) fn end_limit(&mut self) -> Result<(), Error> {
        let lacks = |index: usize| self.0 & 1 << index != 0 && DIGESTS[index].needs & !self.0 != 0;
        if let Some(spec) =
            (0..KEYWORDS.len()).find(|&index| lacks(index)).map(|index| &KEYWORDS[index])
            && let With(needed) = spec.place
        {
            return Err(Error::Needs(spec.token, needed.token()));
        }
        self.0 &= !Self::OF_LIMIT.0;
        Ok(())
    }

    /// The keyword of this set that `word` spells, in any letter case.
    #[inline(always)]
    pub(super) fn find(self, word: &[u8]) -> Option<Keyword> {
        let folded = fold(word);
        BY_REMAINDER[(folded % MODULUS) as usize]
            .filter(|&keyword| DIGESTS[keyword as usize].folded == folded && self.has(keyword))
    }

    #[cold]
    pub(super) fn unknown(self, word: &[u8]) -> Error {
        let accepted = Vec::from_iter(self.iter().map(|spec| spec.token));
        Error::UnknownOption { word: quote(word), accepted: accepted.join(", ").into() }
    }
}
