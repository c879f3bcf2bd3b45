//! A rule: how many units may pass in which windows, and how they are counted.

use arrayvec::ArrayVec;

use super::{Buckets, Calendar, MAX_WINDOWS, Units, Window};
use crate::error::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// Exact: a charge is stamped with its own time.
    #[default]
    Log,
    /// A charge is stamped with the end of its bucket, so room returns up to one bucket late.
    Buckets(Buckets),
    /// An estimate from this fixed window and a shrinking share of the one before.
    Weighted,
    /// Calendar periods. All room returns when a period ends.
    Fixed(Calendar),
}

/// At most `limit` units in any `window`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub limit: Units,
    pub window: Window,
}

pub type Quotas = ArrayVec<Quota, MAX_WINDOWS>;

/// A charge must fit all the quotas, which share one ledger.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    pub quotas: Quotas,
    pub algorithm: Algorithm,
}

impl Rule {
    /// The quota with the longest window, of a rule that has passed its check.
    pub fn longest(&self) -> Quota {
        match self.quotas[..] {
            [only] => only,
            ref all => *all.iter().max_by_key(|quota| quota.window).expect("a rule has a window"),
        }
    }

    /// Whether the algorithm can count these windows.
    pub fn check(&self) -> Result<(), Error> {
        let has_months = self.quotas.iter().any(|quota| quota.window.months().is_some());
        match (self.algorithm, self.quotas.len()) {
            (_, 1) if !has_months => Ok(()),
            (_, 0) => Err(Error::Rule),
            (Algorithm::Fixed(_), 1) => Ok(()),
            (Algorithm::Log, _) | (_, 1) if has_months => Err(Error::Months),
            (Algorithm::Log, _) => Ok(()),
            _ => Err(Error::CounterWindows),
        }
    }
}
