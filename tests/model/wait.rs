//! The first time at which a cost fits.

use super::key::Entry;
use super::meter::Meter;

pub const NEVER: i64 = i64::MAX;

/// A search of more steps than this may give up on the gaps among bookings, as may one that meets
/// a dense queue.
const SURE_STEPS: usize = 15;

/// The milliseconds that the module may quote. `least` is the true wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub least: i64,
    pub most: i64,
}

impl Wait {
    pub fn exactly(millis: i64) -> Self {
        Self { least: millis, most: millis }
    }

    pub fn is_exact(self) -> bool {
        self.least == self.most
    }

    pub fn allows(self, reply: i64) -> bool {
        (self.least..=self.most).contains(&if reply == -1 { NEVER } else { reply })
    }
}

/// What a call asks of one window.
#[derive(Clone, Copy)]
pub struct Need<'a> {
    pub meter: Meter,
    pub entries: &'a [Entry],
    pub not_before: i64,
    pub room: Room<'a>,
}

#[derive(Clone, Copy)]
pub enum Room<'a> {
    None,
    For(i64),
    /// For an entry that moves at `now`. It needs room for what no longer counts of it, or else
    /// waits for room for it all. While it counts in full, it gives way only to later stamps.
    ToRenew {
        entry: &'a Entry,
        now: i64,
        has_later: bool,
    },
}

impl Need<'_> {
    /// No time from `time` until this one will do. Stamps after `reach` are left out.
    fn next(&self, time: i64, reach: i64) -> i64 {
        let units = match self.room {
            Room::For(units) => units,
            Room::ToRenew { entry, now, has_later } => {
                let weight = self.meter.used_within(std::slice::from_ref(entry), time, i64::MAX);
                let room = self.meter.limit - self.meter.used_within(self.entries, time, reach);
                match entry.units - weight {
                    0 if has_later => 0,
                    0 => return time,
                    faded if time == now && faded <= room => return time,
                    _ => entry.units,
                }
            }
            Room::None => return time,
        };
        match self.meter.limit - units {
            ..0 => NEVER,
            keep => self.meter.falls_to(self.entries, time, reach, keep),
        }
    }

    pub fn fits(&self, time: i64) -> bool {
        time >= self.not_before && self.next(time, self.meter.reach(time)) == time
    }

    /// Whether far bookings keep the call waiting behind about half or more of the limit's rate.
    fn meets_dense_queue(&self, time: i64) -> bool {
        let time = time.max(self.not_before);
        let reach = self.meter.reach(time);
        if self.entries.iter().all(|entry| entry.stamp <= reach) || self.fits(time) {
            return false;
        }
        let span = i128::from(self.next(time, i64::MAX) - time);
        let units = i128::from(self.meter.used_within(self.entries, time, i64::MAX));
        let limit = i128::from(self.meter.limit);
        span * limit <= (2 * units + limit) * i128::from(self.meter.length(time))
    }
}

/// The wait at `now` for the first time from `start` that meets every need.
pub fn first_fit(needs: &[Need], now: i64, start: i64) -> Wait {
    let search = |reach: fn(&Need, i64) -> i64| {
        let mut steps = vec![start];
        loop {
            let time = steps[steps.len() - 1];
            let next = |need: &Need| {
                let time = time.max(need.not_before);
                need.next(time, reach(need, time))
            };
            match needs.iter().map(next).fold(time, i64::max) {
                NEVER => return (NEVER, steps),
                next if next == time => return (time - now, steps),
                next => steps.push(next),
            }
        }
    };
    let (least, steps) = search(|need, time| need.meter.reach(time));
    let is_dense = |&time: &i64| needs.iter().any(|need| need.meets_dense_queue(time));
    if steps.len() > SURE_STEPS || steps.iter().any(is_dense) {
        // From this time on, the cost would fit even if every booking counted at once.
        return Wait { least, most: search(|_, _| i64::MAX).0 };
    }
    Wait::exactly(least)
}
