//! Finding and counting members by score, with an API that has no ranks.

use sliding_window_core::limit::{MAX_STAMP, Stamp};

use super::SortedSet;
use crate::host::{Direction, Scores};

/// Stepping over this many members costs about as much as running a command that uses ranks.
pub const NEAR: usize = 48;

impl SortedSet<'_> {
    pub(super) fn first(&mut self, range: Scores, direction: Direction) -> Option<Stamp> {
        self.key.members(range, direction).next().map(|(score, _)| self.scale.stamp(score))
    }

    pub(super) fn has(&mut self, range: Scores) -> bool {
        self.key.members(range, Direction::Up).advance()
    }

    fn step_count(&mut self, range: Scores, most: usize) -> usize {
        self.key.members(range, Direction::Up).pass(most)
    }

    /// Steps over up to `near` members, before it counts by rank.
    fn count(&mut self, range: Scores, near: usize) -> usize {
        match self.step_count(range, near) {
            few if few < near => few,
            _ => self.key.count_in(range).unwrap_or_else(|| self.step_count(range, usize::MAX)),
        }
    }

    pub(super) fn count_members(&mut self) {
        let strays = if self.ceiling > MAX_STAMP {
            self.count(self.scale.after(MAX_STAMP), NEAR)
        } else {
            0
        };
        self.len = self.key.len() - strays;
    }

    /// How many members are at or before `time`.
    pub(super) fn count_through(&mut self, time: Stamp) -> usize {
        match self.counted {
            _ if time >= self.ceiling || self.len == 0 => self.len,
            Some((counted, count)) if counted == time => count,
            // That is all of the past and some bookings, so seldom a few.
            _ if time >= self.now => {
                self.count(self.scale.through(time), if self.len > NEAR { 0 } else { NEAR })
            }
            _ => {
                let count = self.count(self.scale.through(time), NEAR);
                self.counted.insert((time, count)).1
            }
        }
    }
}
