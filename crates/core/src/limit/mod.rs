//! What a limit is, apart from any key or call.

mod calendar;
mod rule;
pub(crate) mod spelling;
mod values;
mod zone;

pub use calendar::Calendar;
pub(crate) use calendar::plain_period;
pub use rule::{Algorithm, Quota, Quotas, Rule};
pub use spelling::rule_word;
pub use values::*;
pub use zone::Zone;

use crate::error::Error;

/// A rule, and the options that hold for every call of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limit<'a> {
    pub rule: Rule,
    pub storage: Storage,
    pub ban: Option<BanRule>,
    pub shadow: bool,
    pub name: Option<Name<'a>>,
}

/// The store that a new key gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// A sorted set for a log and a hash for a counter, until the key needs more.
    #[default]
    Plain,
    Packed,
    /// A sorted set that is shared with a script, and so must stay one.
    Scores(ScoreUnit),
}

/// The denial that makes `after` of them within one window bans the key for `duration`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BanRule {
    pub duration: Span,
    pub(crate) after: u64,
}

impl BanRule {
    pub fn new(duration: Span, after: u64) -> Result<Self, Error> {
        match after {
            1..=1_000_000_000 => Ok(Self { duration, after }),
            _ => Err(Error::Count("AFTER", 1, 1_000_000_000)),
        }
    }
}
