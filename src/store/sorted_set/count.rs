//! Counting members without copying them.

use crate::host::{Direction, Key, Scores};

/// Stepping over this many members costs about as much as running a command that uses ranks.
pub const NEAR: usize = 48;

#[inline]
pub fn count(key: &mut Key<'_>, range: Scores) -> usize {
    match by_stepping(key, range, NEAR) {
        NEAR => by_rank(key, range),
        few => few,
    }
}

#[inline]
pub fn is_empty(key: &mut Key<'_>, range: Scores) -> bool {
    by_stepping(key, range, 1) == 0
}

#[inline]
fn by_stepping(key: &mut Key<'_>, range: Scores, most: usize) -> usize {
    let mut members = key.members(range, Direction::Up);
    (0..most).take_while(|_| members.advance()).count()
}

#[cold]
fn by_rank(key: &mut Key<'_>, range: Scores) -> usize {
    key.count_in(range).unwrap_or_else(|| by_stepping(key, range, usize::MAX))
}
