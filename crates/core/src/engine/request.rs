//! A call as a value. The parser makes one from words, and the encoder makes words of one.

use smallvec::SmallVec;

use super::status::Fields;
use crate::error::Error;
use crate::limit::{Algorithm, Id, Limit, MAX_LIMITS, Quotas, Span, Storage, Time, Units};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request<'a> {
    pub claims: Claims<'a>,
    pub options: Options,
}

pub type Claims<'a> = SmallVec<[Claim<'a>; 1]>;

/// One limit's part in a call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim<'a> {
    pub limit: Limit<'a>,
    pub demand: Demand<'a>,
    /// Where the parser found the key among the words. The module opens it by that word.
    pub position: usize,
}

/// What a call asks of a limit. The default cost is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand<'a> {
    pub key: &'a [u8],
    pub cost: Units,
    pub id: Option<Id<'a>>,
    pub renew: bool,
    /// The longest that the key remembers the ID.
    pub id_life: Option<Span>,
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
    /// Make it what the ID's charge holds, or else charge it anyway.
    Settle,
}

/// A change to a key that needs no rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Amendment<'a> {
    /// Makes the charge with this receipt or ID hold exactly these units.
    Settle(&'a [u8], Units),
    /// Takes up to these units off it.
    Refund(&'a [u8], Units),
    /// A span of 0 lifts the ban, or the override.
    Ban(Span),
    Override(Span, Quotas),
    Reset,
}

impl Request<'_> {
    /// Refuses the combinations that make no sense. A request must pass before it is run.
    /// `charges` is false for a read.
    pub fn check(&self, charges: bool) -> Result<(), Error> {
        if !(1..=MAX_LIMITS).contains(&self.claims.len()) {
            return Err(Error::LimitCount);
        }
        let claims = &self.claims[..];
        claims.iter().try_for_each(|claim| claim.check(self.options.mode, charges))?;
        for (index, Claim { demand, .. }) in claims.iter().enumerate().skip(1) {
            if claims[..index].iter().any(|earlier| earlier.demand.key == demand.key) {
                return Err(Error::DuplicateKey.in_word(demand.key));
            }
        }
        Ok(())
    }
}

impl Claim<'_> {
    pub(crate) fn check(&self, mode: Mode, charges: bool) -> Result<(), Error> {
        let Self { limit, demand, .. } = self;
        limit.rule.check()?;
        let counter = || match limit.rule.algorithm {
            Algorithm::Log => None,
            Algorithm::Buckets(_) => Some("BUCKETS"),
            Algorithm::Weighted => Some("WEIGHTED"),
            Algorithm::Fixed(_) => Some("FIXED"),
        };
        if let Mode::Reserve(_) = mode
            && let Some(algorithm @ ("WEIGHTED" | "FIXED")) = counter()
        {
            return Err(Error::Reserve(algorithm));
        }
        if let Storage::Scores(_) = limit.storage {
            let cost = (charges && demand.cost > Units::ONE).then_some("a COST over 1");
            if let Some(option) = counter().or(cost).or(limit.ban.map(|_| "BAN")) {
                return Err(Error::Conflict("SCORES", option));
            }
        }
        match demand.id {
            _ if limit.shadow && limit.ban.is_some() => Err(Error::Conflict("SHADOW", "BAN")),
            None if demand.renew => Err(Error::Needs("RENEW", "ID")),
            None if demand.id_life.is_some() => Err(Error::Needs("FOR", "ID")),
            None if mode == Mode::Settle => Err(Error::Needs("SETTLE", "an ID for each limit")),
            _ => Ok(()),
        }
    }
}
