//! A rule: how many units may pass in which windows, and how they are counted.

use smallvec::SmallVec;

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

/// A charge must fit all the quotas, which share one ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub quotas: SmallVec<[Quota; 3]>,
    pub algorithm: Algorithm,
}

impl Rule {
    pub fn new(quota: Quota, algorithm: Algorithm) -> Self {
        Self { quotas: SmallVec::from_slice(&[quota]), algorithm }
    }

    /// Whether the algorithm can count these windows.
    #[inline]
    pub fn check(&self) -> Result<(), Error> {
        let has_months = || self.quotas.iter().any(|quota| quota.window.months().is_some());
        match (self.algorithm, self.quotas.len()) {
            (Algorithm::Fixed { .. }, 1) => Ok(()),
            (Algorithm::Log, 1..=MAX_WINDOWS) | (_, 1) if has_months() => Err(Error::Months),
            (Algorithm::Log, 1..=MAX_WINDOWS) | (_, 1) => Ok(()),
            (Algorithm::Log, _) | (_, 0) => Err(Error::Rule),
            _ => Err(Error::CounterWindows),
        }
    }
}
