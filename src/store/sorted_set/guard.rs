//! Telling a limiter's sorted set from somebody's data. A charge deletes old members, so a call
//! that names the wrong key, or the wrong unit, must be refused.

use sliding_window_core::limit::{DAY, Limit, ScoreUnit, Stamp};

use super::scores::Scale;
use super::{MAX_MOVED, SortedSet};
use crate::error::Error;
use crate::host::{Direction, Scores};

pub const TEN_YEARS: i64 = 3653 * DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Charge,
    /// A change that does not say the unit of the scores, and takes a set in any.
    Amend,
    /// One that moves the key to the packed store: a ban or an override.
    Pack,
}

impl SortedSet<'_> {
    pub fn guard(&mut self, purpose: Purpose, limit: Option<&Limit<'_>>) -> Result<(), Error> {
        let window = limit.map_or(0, |limit| limit.rule.longest().window.millis());
        if self.has_early_strays || self.ceiling > self.now + TEN_YEARS {
            self.check_strays(window)?;
        }
        let may_move = purpose == Purpose::Pack || limit.is_some_and(|limit| limit.ban.is_some());
        match purpose {
            Purpose::Read => Ok(()),
            _ if may_move && self.len > MAX_MOVED => Err(sliding_window_core::Error::Full.into()),
            _ if self.key.expiry().is_some() || !self.exists() => Ok(()),
            Purpose::Charge if self.is_like_a_scripts(window) => Ok(()),
            _ => Err(Error::NoExpiry),
        }
    }

    /// The unit of the scores, for a call that does not give it.
    pub(super) fn find_scale(&mut self) -> Scale {
        let other = (!self.has_near(Scale::MILLIS, TEN_YEARS)).then(|| self.other_unit(TEN_YEARS));
        other.flatten().map_or(Scale::MILLIS, Scale)
    }

    /// A script may forget to set an expiry, but it keeps no future times and little of the past.
    #[cold]
    fn is_like_a_scripts(&mut self, window: i64) -> bool {
        let ends = [Direction::Up, Direction::Down]
            .map(|from| self.key.members(Scores::ALL, from).next().map(|(score, _)| score));
        let [Some(lowest), Some(highest)] = ends else { return false };
        // A script with a finer clock may be a fraction into this very millisecond.
        lowest >= 0.0
            && highest < self.scale.score(self.now + 1)
            && highest - lowest <= self.scale.score(2 * window)
    }

    #[cold]
    fn check_strays(&mut self, window: i64) -> Result<(), Error> {
        let has_times = self.has_near(self.scale, TEN_YEARS);
        match self.other_unit(if has_times { 2 * window + DAY } else { TEN_YEARS }) {
            Some(unit) => Err(Error::OtherUnit(unit)),
            None if has_times => Ok(()),
            None => Err(Error::NoTimes),
        }
    }

    /// A unit other than the call's in which some score is this near to the present.
    fn other_unit(&mut self, distance: i64) -> Option<ScoreUnit> {
        // Close to 1970, every small number is the present in every unit.
        let (own, is_clear) = (self.scale, self.now > 2 * TEN_YEARS);
        ScoreUnit::ALL
            .into_iter()
            .find(|&unit| is_clear && unit != own.0 && self.has_near(Scale(unit), distance))
    }

    fn has_near(&mut self, scale: Scale, distance: Stamp) -> bool {
        self.has(scale.between(self.now - distance - 1, self.now + distance))
    }
}
