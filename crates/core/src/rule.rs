//! A rule: how many units may pass in which windows, and how they are counted.

use arrayvec::ArrayVec;

use crate::error::Error;
use crate::values::{Buckets, MAX_WINDOWS, Time, Units, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Exact: a charge is stamped with its own time.
    Log,
    /// A charge is stamped with the end of its bucket, so room returns up to one bucket late.
    Buckets(Buckets),
    /// An estimate from this fixed window and a shrinking share of the one before.
    Weighted,
    /// Calendar periods, counted from a time. All room returns when a period ends.
    Fixed { from: Time },
}

impl Algorithm {
    /// Counts from 2001-01-01 00:00 UTC. It is a Monday, so weeks follow the calendar too.
    pub const FIXED: Self = Self::Fixed { from: Time(978_307_200_000) };

    /// Calendar periods that are counted from `millis`.
    pub fn fixed_from(millis: u64) -> Result<Self, Error> {
        match millis {
            1_000_000_000..10_000_000_000 => Err(Error::Seconds("FROM")),
            _ => Ok(Self::Fixed { from: Time::from_millis(millis, "FROM")? }),
        }
    }
}

/// At most `limit` units in any `window`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub limit: Units,
    pub window: Window,
}

pub type Quotas = ArrayVec<Quota, MAX_WINDOWS>;

/// A charge must fit all the quotas, which share one ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub quotas: Quotas,
    pub algorithm: Algorithm,
}

impl Rule {
    pub fn new(quota: Quota, algorithm: Algorithm) -> Self {
        Self { quotas: Quotas::from_iter([quota]), algorithm }
    }

    /// The quota with the longest window, of a rule that has passed its check.
    #[inline(always)]
    pub fn longest(&self) -> Quota {
        match self.quotas[..] {
            [only] => only,
            ref all => *all.iter().max_by_key(|quota| quota.window).expect("a rule has a window"),
        }
    }

    /// Whether the algorithm can count these windows.
    #[inline]
    pub fn check(&self) -> Result<(), Error> {
        match (self.algorithm, &self.quotas[..]) {
            (Algorithm::Fixed { .. }, [_]) => Ok(()),
            (_, [quota]) if quota.window.months().is_none() => Ok(()),
            (_, []) => Err(Error::Rule),
            (Algorithm::Log, quotas)
                if quotas.iter().all(|quota| quota.window.months().is_none()) =>
            {
                Ok(())
            }
            (Algorithm::Log, _) | (_, [_]) => Err(Error::Months),
            _ => Err(Error::CounterWindows),
        }
    }
}
