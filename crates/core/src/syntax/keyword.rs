//! The option words, and which of them each command accepts.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    At,
    Packed,
    Cost,
    WithInfo,
    Id,
    Buckets,
    Weighted,
    Force,
    Reserve,
    And,
}

use Keyword::*;

impl Keyword {
    const ALL: [Self; 10] =
        [At, Packed, Cost, WithInfo, Id, Buckets, Weighted, Force, Reserve, And];

    pub const fn name(self) -> &'static str {
        match self {
            At => "AT",
            Packed => "PACKED",
            Cost => "COST",
            WithInfo => "WITHINFO",
            Id => "ID",
            Buckets => "BUCKETS",
            Weighted => "WEIGHTED",
            Force => "FORCE",
            Reserve => "RESERVE",
            And => "AND",
        }
    }

    /// The option that cannot stand beside this one.
    pub const fn rival(self) -> Option<Self> {
        match self {
            Buckets => Some(Weighted),
            Weighted => Some(Buckets),
            Force => Some(Reserve),
            Reserve => Some(Force),
            _ => None,
        }
    }
}

/// A set of keywords.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Keywords(u16);

impl Keywords {
    /// The options that belong to a call, not to one of its limits.
    pub const OF_CALL: Self = Self(0).with(&[At, Force, Reserve, WithInfo]);

    pub const fn with(self, keywords: &[Keyword]) -> Self {
        match keywords {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first as u16).with(rest),
        }
    }

    pub const fn has(self, keyword: Keyword) -> bool {
        self.0 & 1 << keyword as u16 != 0
    }

    pub fn insert(&mut self, keyword: Keyword) {
        self.0 |= 1 << keyword as u16;
    }

    pub fn retain(&mut self, others: Self) {
        self.0 &= others.0;
    }

    /// The keyword of this set that `word` spells, in any letter case.
    #[inline]
    pub fn find(self, word: &[u8]) -> Result<Keyword, Error> {
        let spelled = |keyword: &Keyword| keyword.name().as_bytes().eq_ignore_ascii_case(word);
        match Keyword::ALL.into_iter().find(spelled) {
            Some(keyword) if self.has(keyword) => Ok(keyword),
            _ => Err(self.unknown(word)),
        }
    }

    #[cold]
    fn unknown(self, word: &[u8]) -> Error {
        let accepted = Keyword::ALL.into_iter().filter(|&keyword| self.has(keyword));
        Error::UnknownOption {
            // Cut and escaped: the word goes into a one-line reply.
            word: word[..word.len().min(32)].escape_ascii().to_string().into(),
            accepted: accepted.map(Keyword::name).collect::<Vec<_>>().join(", ").into(),
        }
    }
}

/// What a command accepts after `key window limit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grammar {
    pub(super) accepts: Keywords,
    /// Whether a limit that names no algorithm counts in buckets, not in a log.
    pub(super) counter: bool,
}

impl Grammar {
    pub const AVAILABLE: Self = Self { accepts: Keywords(0).with(&[Packed, At]), counter: false };
    pub const TTL: Self = Self::AVAILABLE.with(&[Cost]);
    pub const ACQUIRE: Self = Self::TTL.with(&[Id, Force, Reserve, WithInfo]);
    pub const COUNTER_AVAILABLE: Self =
        Self { counter: true, ..Self::AVAILABLE.with(&[Buckets, Weighted]) };
    pub const COUNTER_TTL: Self = Self::COUNTER_AVAILABLE.with(&[Cost]);
    pub const COUNTER_INCR: Self = Self::COUNTER_TTL.with(&[Force, Reserve, WithInfo]);
    pub(super) const MACQUIRE: Self = Self::ACQUIRE.with(&[Buckets, Weighted, And]);

    const fn with(self, keywords: &[Keyword]) -> Self {
        Self { accepts: self.accepts.with(keywords), ..self }
    }
}
