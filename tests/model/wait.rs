//! The first time at which a cost fits.

use super::key::Entry;
use super::meter::Meter;

pub const NEVER: i64 = i64::MAX;

/// A search of more steps than this may give up on the gaps among bookings.
const SURE_STEPS: usize = 14;

/// So may one that meets a queue of more than this many limits' worth.
const SHORT_QUEUE: i64 = 2;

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

    fn has_long_queue(&self, time: i64) -> bool {
        let reach = self.meter.reach(time);
        let ahead = self.entries.iter().filter(|entry| entry.stamp > reach);
        ahead.map(|entry| entry.units).sum::<i64>() > SHORT_QUEUE * self.meter.limit
    }
}

/// The wait at `now` for the first time from `start` that meets every need.
pub fn first_fit(needs: &[Need], now: i64, start: i64) -> Wait {
    let is_queued = needs.iter().any(|need| need.has_long_queue(start))
        && !needs.iter().all(|need| need.fits(start));
    let start = needs.iter().map(|need| need.not_before).fold(start, i64::max);
    let search = |reach: fn(&Need, i64) -> i64| {
        let (mut time, mut steps) = (start, 0);
        loop {
            let each = needs.iter().map(|need| need.next(time, reach(need, time)));
            match each.fold(time, i64::max) {
                NEVER => return (NEVER, steps),
                next if next == time => return (time - now, steps),
                next => (time, steps) = (next, steps + 1),
            }
        }
    };
    let (least, steps) = search(|need, time| need.meter.reach(time));
    if steps > SURE_STEPS || is_queued {
        // From this time on, the cost would fit even if every booking counted at once.
        return Wait { least, most: search(|_, _| i64::MAX).0 };
    }
    Wait::exactly(least)
}
