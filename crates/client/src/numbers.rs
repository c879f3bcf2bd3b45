//! Between the standard library's times and the commands' whole numbers.

use std::time::{Duration, SystemTime};

use sliding_window_core::Error;
use sliding_window_core::limit::Span;

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// A time before the epoch becomes one that is refused as out of range.
pub fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(u64::MAX, millis)
}

/// Rounded up, because a ban or an override of 0 is none.
pub fn span(duration: Duration, argument: &'static str) -> Result<Span, Error> {
    Span::from_millis(millis(duration.saturating_add(Duration::from_nanos(999_999))), argument)
}

pub fn duration(millis: i64) -> Duration {
    wait(millis).unwrap_or_default()
}

/// The commands give -1 for never.
pub fn wait(millis: i64) -> Option<Duration> {
    millis.try_into().ok().map(Duration::from_millis)
}

/// Rounds a product down, but not for its rounding error: 0.29 * 100 is 29.
pub fn round_down(product: f64) -> u64 {
    (product * (1.0 + 2.0 * f64::EPSILON)) as u64
}

/// Rounded up: a caller that comes back early is denied again.
pub fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs().saturating_add((duration.subsec_nanos() > 0).into())
}
