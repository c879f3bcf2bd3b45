//! Finding the first time at which a cost fits.
//!
//! Without bookings, usage only falls, and one step finds that time. With them, waiting brings
//! more of them into reach, so the search steps on from each time that it finds.

use crate::ledger::Ledger;
use crate::meter::{Meter, Usage};
use crate::values::Stamp;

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

    /// The step that suits two limits.
    pub fn and(self, other: Self) -> Self {
        Self { time: self.time.max(other.time), is_final: self.is_final && other.is_final }
    }
}

/// Follows `step` from `time` until it comes to rest.
#[inline]
pub fn search(mut time: i64, mut step: impl FnMut(i64, Sight) -> Step) -> i64 {
    for count in 0.. {
        let sight = match count {
            GAP_STEPS => Sight::Bookings,
            _ if count > GAP_STEPS + CHECK_STEPS => Sight::Everything,
            _ => Sight::Window,
        };
        let next = step(time, sight);
        if next.is_final
            || sight == Sight::Everything
            || (next.time == time && sight == Sight::Window)
        {
            return next.time;
        }
        time = next.time;
    }
    unreachable!("a step that sees everything ends the search")
}

/// One window's step toward a time at which at most `keep` units count. `usage` is that at `time`,
/// and `death` gives the end of the key's life.
#[inline]
pub fn step<L: Ledger>(
    meter: &Meter,
    ledger: &mut L,
    (time, usage): (i64, Usage),
    keep: u64,
    sight: Sight,
    death: impl Fn(&L) -> Stamp,
) -> Step {
    if usage.ahead == 0 {
        return Step::done(meter.falls_to(ledger, time, usage, keep));
    }
    if usage.used <= keep && sight != Sight::Everything {
        return Step { time, is_final: false };
    }
    let wild = if sight == Sight::Everything { 0 } else { ledger.units_after(death(ledger)) };
    let all = meter.usage_without(ledger, time, wild.min(usage.ahead));
    let end = meter.falls_to(ledger, time, all, keep);
    // A queue that takes the limit's whole rate has no gap worth a search, nor has a long one that
    // takes half. Joining its end is quick, and fair.
    let slack = if usage.ahead / 4 > meter.limit { 2 } else { 1 };
    let is_dense = (end - time) as u128 * u128::from(meter.limit)
        <= slack * u128::from(all.used) * meter.window() as u128;
    if sight != Sight::Window || is_dense {
        return Step { time: end, is_final: all.ahead == 0 };
    }
    Step { time: meter.falls_to(ledger, time, usage, keep), is_final: false }
}
