//! A call as a value. The parser makes one from words, and the encoder makes words of one.

use smallvec::SmallVec;

use crate::error::Error;
use crate::field::Fields;
use crate::rule::{Algorithm, Quotas, Rule};
use crate::values::{Id, MAX_LIMITS, Name, ScoreUnit, Span, Time, Units};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request<'a> {
    pub limits: SmallVec<[Limit<'a>; 1]>,
    pub options: Options,
}

/// A key, its rule and the options that belong to them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit<'a> {
    pub key: &'a [u8],
    /// Where the parser found the key among the words. The module opens it by that word.
    pub position: usize,
    pub rule: Rule,
    pub cost: Units,
    pub id: Option<Id<'a>>,
    pub renew: bool,
    pub storage: Storage,
    pub ban: Option<BanRule>,
    pub shadow: bool,
    pub name: Option<Name<'a>>,
}

/// The options that belong to the whole call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub at: Option<Time>,
    pub mode: Mode,
    /// Empty for the command's plain reply.
    pub fields: Fields,
}

/// What to do with a cost that does not fit now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Deny it.
    #[default]
    Try,
    /// Charge it anyway.
    Force,
    /// Charge it at the first time it fits, if that is this soon.
    Reserve(Span),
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
    pub(crate) after: u32,
}

impl BanRule {
    pub fn new(duration: Span, after: u64) -> Result<Self, Error> {
        match after {
            1..=1_000_000_000 => Ok(Self { duration, after: after as u32 }),
            _ => Err(Error::Count("AFTER", 1, 1_000_000_000)),
        }
    }
}

impl<'a> Limit<'a> {
    /// A cost of 1, with no options.
    #[inline]
    pub fn new(key: &'a [u8], rule: Rule) -> Self {
        Self {
            key,
            position: 0,
            rule,
            cost: Units::ONE,
            id: None,
            renew: false,
            storage: Storage::Plain,
            ban: None,
            shadow: false,
            name: None,
        }
    }

    /// A limit for the parser to fill.
    #[inline]
    pub fn blank() -> Self {
        Self::new(&[], Rule { quotas: Quotas::new(), algorithm: Algorithm::Log })
    }

    #[inline(always)]
    pub(crate) fn check(&self, mode: Mode, charges: bool) -> Result<(), Error> {
        self.rule.check()?;
        let is_usual = !(matches!(mode, Mode::Reserve(_))
            | matches!(self.storage, Storage::Scores(_))
            | self.shadow
            | self.renew);
        if is_usual { Ok(()) } else { self.check_options(mode, charges) }
    }

    fn check_options(&self, mode: Mode, charges: bool) -> Result<(), Error> {
        let counter = match self.rule.algorithm {
            Algorithm::Log => None,
            Algorithm::Buckets(_) => Some("BUCKETS"),
            Algorithm::Weighted => Some("WEIGHTED"),
            Algorithm::Fixed { .. } => Some("FIXED"),
        };
        if let (Mode::Reserve(_), Some(algorithm @ ("WEIGHTED" | "FIXED"))) = (mode, counter) {
            return Err(Error::Reserve(algorithm));
        }
        if let Storage::Scores(_) = self.storage {
            let cost = (charges && self.cost > Units::ONE).then_some("a COST over 1");
            if let Some(option) = counter.or(cost).or(self.ban.map(|_| "BAN")) {
                return Err(Error::Conflict("SCORES", option));
            }
        }
        if self.shadow && self.ban.is_some() {
            return Err(Error::Conflict("SHADOW", "BAN"));
        }
        if self.renew && self.id.is_none() {
            return Err(Error::Needs("RENEW", "ID"));
        }
        Ok(())
    }
}

impl Request<'_> {
    /// Refuses the combinations that make no sense. A request must pass before it is run.
    /// `charges` is false for a read.
    #[inline]
    pub fn check(&self, charges: bool) -> Result<(), Error> {
        if !(1..=MAX_LIMITS).contains(&self.limits.len()) {
            return Err(Error::LimitCount);
        }
        for (index, limit) in self.limits.iter().enumerate() {
            limit.check(self.options.mode, charges)?;
            if self.limits[..index].iter().any(|earlier| earlier.key == limit.key) {
                return Err(Error::DuplicateKey.in_word(limit.key));
            }
        }
        Ok(())
    }
}
