//! Scores as stamps. A script may count in any unit and write fractions, and a person anything.

use sliding_window_core::limit::{MAX_STAMP, ScoreUnit, Stamp};

use crate::host::Scores;

/// Scores at or below this time never count. Nor do those past `MAX_STAMP`, such as infinity.
pub const BEFORE_TIME: Stamp = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale(pub ScoreUnit);

impl Scale {
    pub const MILLIS: Self = Self(ScoreUnit::Millis);

    pub fn score(self, stamp: Stamp) -> f64 {
        match self.0 {
            ScoreUnit::Millis => stamp as f64,
            ScoreUnit::Seconds => stamp as f64 / 1e3,
            ScoreUnit::Micros => stamp as f64 * 1e3,
            ScoreUnit::Nanos => stamp as f64 * 1e6,
        }
    }

    /// The first stamp whose score is not below `score`, so that a score is after a time exactly
    /// when its stamp is. One that is no time gives a stamp just out of range.
    pub fn stamp(self, score: f64) -> Stamp {
        let per_unit = [1e3, 1.0, 1e-3, 1e-6][self.0 as usize];
        let nearest = ((score * per_unit + 0.5) as Stamp).clamp(BEFORE_TIME, MAX_STAMP);
        let nearest = if score <= self.score(BEFORE_TIME) { BEFORE_TIME } else { nearest };
        nearest + Stamp::from(self.score(nearest) < score)
    }

    /// The stamps after `after`, up to `through`.
    pub fn between(self, after: Stamp, through: Stamp) -> Scores {
        Scores {
            above: self.score(after.max(BEFORE_TIME)),
            through: self.score(through.min(MAX_STAMP)),
        }
    }

    pub fn after(self, time: Stamp) -> Scores {
        Scores { above: self.score(time), through: f64::INFINITY }
    }

    /// Every score that does not count once `time` is the horizon.
    pub fn through(self, time: Stamp) -> Scores {
        Scores { above: f64::NEG_INFINITY, through: self.score(time.clamp(BEFORE_TIME, MAX_STAMP)) }
    }
}

pub fn is_time(stamp: Stamp) -> bool {
    (0..=MAX_STAMP).contains(&stamp)
}
