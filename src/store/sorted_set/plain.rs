//! Sums in a set where every member is one unit, so that a sum is a count.

use sliding_window_core::Stamp;

use super::count::{NEAR, count};
use super::scores;
use crate::host::{Direction, Key};

/// How many of the set's members have a score that is a time, or is before all times.
#[inline]
pub fn timed_len(key: &mut Key<'_>) -> usize {
    key.len() - count(key, scores::AFTER_TIME)
}

#[inline]
pub fn units_after(key: &mut Key<'_>, timed_len: usize, time: Stamp) -> u64 {
    timed_len.saturating_sub(count(key, scores::through(time))) as u64
}

pub fn last_to_leave(key: &mut Key<'_>, timed_len: usize, keep: u64) -> Option<Stamp> {
    let newer = usize::try_from(keep).ok()?;
    let older = timed_len.checked_sub(newer)?.checked_sub(1)?;
    let (steps, direction) =
        if older < newer { (older, Direction::Up) } else { (newer, Direction::Down) };
    let by_rank = if steps > NEAR { key.score_at(older) } else { None };
    let score = by_rank
        .or_else(|| Some(key.members(scores::through(Stamp::MAX), direction).nth(steps)?.0))?;
    Some(scores::stamp(score).max(scores::BEFORE_TIME))
}
