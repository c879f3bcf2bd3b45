//! The option words. The parser, the encoder and `COMMAND DOCS` all read this table.

use crate::error::Error;

pub struct KeywordSpec {
    pub keyword: Keyword,
    pub token: &'static str,
    pub operand: Operand,
    pub topic: Topic,
    pub place: Place,
    pub summary: &'static str,
}

/// What follows a keyword, with the name that the docs give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Flag,
    Integer(&'static str),
    Text(&'static str),
    UnixTime,
}

/// A command takes all the keywords of a topic, or none. Those before `More` belong to one limit,
/// and those after it to the whole call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Cost,
    Algorithm,
    Store,
    Limit,
    More,
    Time,
    Charge,
    Fields,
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

macro_rules! keywords {
    ($($keyword:ident $token:literal $operand:expr, $topic:ident, $place:expr, $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Keyword { $($keyword),* }

        pub const KEYWORDS: &[KeywordSpec] = {
            use {Group::*, Keyword::*, Operand::*, Place::*};
            &[$(KeywordSpec {
                keyword: $keyword,
                token: $token,
                operand: $operand,
                topic: Topic::$topic,
                place: $place,
                summary: $summary,
            }),*]
        };

        impl Keyword {
            /// The keyword that `word` spells, in any letter case.
            pub(super) fn find(word: &[u8]) -> Option<Self> {
                $(if word.eq_ignore_ascii_case($token.as_bytes()) { return Some(Self::$keyword); })*
                None
            }
        }
    };
}

keywords! {
    Cost "COST" Integer("cost"), Cost, Alone, "The units that this call needs. Default 1.";
    Id "ID" Text("id"), Limit, Alone, "Names the charge, so that a retry is free.";
    Renew "RENEW" Flag, Limit, With(Id), "Makes a repeat move its entry to the call's time.";
    For "FOR" Text("duration"), Limit, With(Id), "The longest that the key remembers the ID.";
    Buckets "BUCKETS" Integer("buckets"), Algorithm, OneOf(Algorithm), "Counts in this many buckets per window.";
    Weighted "WEIGHTED" Flag, Algorithm, OneOf(Algorithm), "Estimates from two fixed windows.";
    Fixed "FIXED" Flag, Algorithm, OneOf(Algorithm), "Counts in calendar periods.";
    From "FROM" UnixTime, Algorithm, With(Fixed), "The time that periods are counted from.";
    Tz "TZ" Text("zone"), Algorithm, With(Fixed), "The zone whose calendar they follow: an IANA name or an offset.";
    Packed "PACKED" Flag, Store, OneOf(Store), "Stores a new key as a compact string.";
    Scores "SCORES" Text("unit"), Store, OneOf(Store), "The unit of a sorted set's scores: s, ms, us or ns.";
    Ban "BAN" Text("duration"), Limit, Alone, "Bans the key for this long when it is denied.";
    After "AFTER" Integer("denials"), Limit, With(Ban), "The denials in one window that bring the ban. Default 1.";
    Shadow "SHADOW" Flag, Limit, Alone, "Tries the limit without enforcing it.";
    Name "NAME" Text("name"), Limit, Alone, "Counts the limit's calls under this name in INFO.";
    And "AND" Flag, More, Alone, "Starts another limit, up to 64 in all.";
    At "AT" UnixTime, Time, Alone, "Stands in for the server's clock, in tests and replays.";
    Force "FORCE" Flag, Charge, OneOf(Mode), "Charges even past the limit.";
    Reserve "RESERVE" Text("duration"), Charge, OneOf(Mode), "Books the first time that the cost fits, if it is this soon.";
    Settle "SETTLE" Flag, Charge, OneOf(Mode), "Settles each limit's ID to its COST, or charges that now if it has gone.";
    WithInfo "WITHINFO" Flag, Charge, OneOf(Reply), "Replies with allowed, remaining, wait_ms, reset_ms and receipt.";
    Return "RETURN" Text("fields"), Fields, OneOf(Reply), "Replies with these fields, which have commas between.";
}

impl Keyword {
    pub const fn spec(self) -> &'static KeywordSpec {
        &KEYWORDS[self as usize]
    }

    pub const fn token(self) -> &'static str {
        self.spec().token
    }
}

/// The keywords that a caller has given so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Given(u64);

impl Given {
    pub fn has(self, keyword: Keyword) -> bool {
        self.0 & 1 << keyword as u32 != 0
    }

    /// Adds a keyword, unless it clashes with one before it.
    pub fn add(&mut self, keyword: Keyword) -> Result<(), Error> {
        if self.has(keyword) {
            return Err(Error::Repeated(keyword.token()));
        }
        if let place @ Place::OneOf(_) = keyword.spec().place
            && let Some(rival) = self.specs().find(|other| other.place == place)
        {
            return Err(Error::Conflict(rival.token, keyword.token()));
        }
        self.0 |= 1 << keyword as u32;
        Ok(())
    }

    /// Checks that each keyword has the one it needs, and gives those that outlast the limit.
    pub fn end_limit(self) -> Result<Self, Error> {
        self.specs().try_fold(self, |left, spec| match spec.place {
            Place::With(needed) if !self.has(needed) => {
                Err(Error::Needs(spec.token, needed.token()))
            }
            _ if spec.topic > Topic::More => Ok(left),
            _ => Ok(Self(left.0 & !(1 << spec.keyword as u32))),
        })
    }

    fn specs(self) -> impl Iterator<Item = &'static KeywordSpec> {
        let sets = std::iter::successors(Some(self.0), |set| Some(set & set.wrapping_sub(1)));
        sets.map_while(|set| KEYWORDS.get(set.trailing_zeros() as usize))
    }
}
