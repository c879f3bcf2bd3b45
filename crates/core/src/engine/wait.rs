//! Finding the first time at which a cost fits.
//!
//! Without bookings, usage only falls, and one step finds that time. With them, waiting brings
//! more of them into reach, so the search steps on from each time that it finds.

use super::ledger::Ledger;
use super::meter::{Meter, Usage};
use crate::limit::Stamp;

/// How many steps look for a gap among the bookings, before the search goes to their end.
const GAP_STEPS: usize = 16;

/// How many more steps check that time, before the search goes past every stamp.
const CHECK_STEPS: usize = 4;

/// How long until a cost may go ahead. Longer waits compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    Millis(i64),
    /// The cost is over the limit.
    Never,
}

impl Wait {
    pub const NONE: Self = Self::Millis(0);

    /// As the commands give it: -1 is never.
    pub fn to_reply(self) -> i64 {
        match self {
            Self::Millis(millis) => millis,
            Self::Never => -1,
        }
    }
}

/// Which later stamps a step takes into account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Those within a window of the step's time.
    Window,
    /// Those within the key's life. Only a wrong clock can have put any past that.
    Bookings,
    Everything,
}

/// No time before this one will do.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub time: i64,
    /// Whether this time, and every later one, is known to do.
    pub is_final: bool,
}

impl Step {
    pub fn done(time: i64) -> Self {
        Self { time, is_final: true }
    }

    pub fn to(time: i64) -> Self {
        Self { time, is_final: false }
    }

    /// The step that suits two limits.
    pub fn and(self, other: Self) -> Self {
        Self { time: self.time.max(other.time), is_final: self.is_final && other.is_final }
    }
}

/// Follows `step` from `time` until it comes to rest, and gives the wait from `now` until then.
/// A step of `None` says that no time will do.
pub fn search(now: i64, mut time: i64, mut step: impl FnMut(i64, Sight) -> Option<Step>) -> Wait {
    for count in 0.. {
        let sight = match count {
            GAP_STEPS => Sight::Bookings,
            _ if count > GAP_STEPS + CHECK_STEPS => Sight::Everything,
            _ => Sight::Window,
        };
        let Some(next) = step(time, sight) else { return Wait::Never };
        if next.is_final
            || sight == Sight::Everything
            || (next.time == time && sight == Sight::Window)
        {
            return Wait::Millis(next.time - now);
        }
        time = next.time;
    }
    unreachable!("a step that sees everything ends the search")
}

/// One window's step toward a time at which at most `keep` units count. `usage` is that at `time`,
/// and `death` is the end of the key's life.
pub fn step(
    meter: &Meter,
    ledger: &mut impl Ledger,
    (time, usage): (i64, Usage),
    keep: u64,
    sight: Sight,
    death: Stamp,
) -> Step {
    if usage.ahead == 0 {
        return Step::done(meter.falls_to(ledger, time, usage, keep));
    }
    if usage.used <= keep && sight != Sight::Everything {
        return Step::to(time);
    }
    let is_queued = usage.used > meter.limit && usage.ahead > keep;
    if sight != Sight::Window || is_queued {
        let wild = if sight == Sight::Everything { 0 } else { ledger.units_after(death) };
        let all = meter.usage_without(ledger, time, wild.min(usage.ahead));
        let end = meter.falls_to(ledger, time, all, keep);
        if sight != Sight::Window || is_dense(meter, end - time, usage.ahead - all.ahead, keep) {
            return Step { time: end, is_final: all.ahead == 0 };
        }
    }
    Step::to(meter.falls_to(ledger, time, usage, keep))
}

/// Whether a queue that has `ahead` units beyond reach, and takes `millis` to fall to `keep`, has no
/// gap worth a search. Joining its end is quick, and fair. A short queue must take the limit's whole
/// rate, and a long one half.
fn is_dense(meter: &Meter, millis: i64, ahead: u64, keep: u64) -> bool {
    let (limit, ahead) = (u128::from(meter.limit), u128::from(ahead));
    let units = if ahead > 4 * limit { 2 * ahead } else { ahead } + 3 * limit - u128::from(keep);
    ahead > 0 && millis as u128 * limit < units * meter.window() as u128
}
