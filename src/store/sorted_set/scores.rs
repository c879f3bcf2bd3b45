//! Scores as stamps. A script may write fractions, and a hand anything at all.

use sliding_window_core::{MAX_STAMP, Stamp};

use crate::host::Scores;

/// Scores at or below this never count. In a set with mixed costs they are bookkeeping.
pub const BEFORE_TIME: Stamp = -1;

/// Scores that are no time, such as infinity. They never count, or they would hold room for good.
pub const AFTER_TIME: Scores = Scores { above: MAX_STAMP as f64, through: f64::INFINITY };

/// Rounded up, a score is after any whole time exactly when the score itself is.
#[inline]
pub fn stamp(score: f64) -> Stamp {
    let whole = score as Stamp;
    whole.saturating_add(((whole as f64) < score).into())
}

#[inline]
pub fn is_stamp(score: f64) -> bool {
    score > BEFORE_TIME as f64 && score <= MAX_STAMP as f64
}

/// The stamps after `after`, up to `through`.
#[inline]
pub fn between(after: Stamp, through: Stamp) -> Scores {
    Scores { above: after.max(BEFORE_TIME) as f64, through: through.min(MAX_STAMP) as f64 }
}

/// Every score that does not count once `time` is the horizon.
#[inline]
pub fn through(time: Stamp) -> Scores {
    Scores { above: f64::NEG_INFINITY, through: time.clamp(BEFORE_TIME, MAX_STAMP) as f64 }
}
