use std::time::Duration;

use sliding_window_core::{Algorithm, Buckets, Rule, Units, Window};

use crate::Error;

/// A limit, its window and how it is counted. The default is the exact log, in a sorted set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    pub(crate) rule: Rule,
    pub(crate) packed: bool,
}

impl Config {
    /// At most `limit` units in any `window`, which is whole milliseconds from 1 ms to 366 days.
    pub fn new(limit: u64, window: Duration) -> Result<Self, Error> {
        let whole = window.subsec_nanos().is_multiple_of(1_000_000);
        let window = Window::from_millis(if whole { millis(window) } else { 0 })?;
        let rule = Rule { window, limit: Units::new(limit, "limit")?, algorithm: Algorithm::Log };
        Ok(Self { rule, packed: false })
    }

    /// A limit of `per_second` times the window, rounded down. It must come to at least 1.
    pub fn from_rate(per_second: f64, window: Duration) -> Result<Self, Error> {
        match round_down(per_second * window.as_secs_f64()) {
            0 => Err(Error::Setting("the rate must allow at least one unit in the window")),
            limit => Self::new(limit, window),
        }
    }

    /// Counts in `count` buckets per window, from 1 to 3,600.
    pub fn buckets(self, count: u64) -> Result<Self, Error> {
        Ok(self.counted_by(Algorithm::Buckets(Buckets::new(count)?)))
    }

    /// Estimates from two fixed windows.
    pub fn weighted(self) -> Self {
        self.counted_by(Algorithm::Weighted)
    }

    /// Creates keys in the packed store, which is the smallest and fastest but keeps no IDs.
    pub fn packed(self) -> Self {
        Self { packed: true, ..self }
    }

    fn counted_by(self, algorithm: Algorithm) -> Self {
        Self { rule: Rule { algorithm, ..self.rule }, ..self }
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Rounds a product down, but not for its rounding error: 0.29 * 100 is 29.
pub(crate) fn round_down(product: f64) -> u64 {
    (product * (1.0 + 2.0 * f64::EPSILON)) as u64
}
