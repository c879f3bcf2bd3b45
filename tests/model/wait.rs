//! The first time at which a cost fits.

use super::key::{Entry, Key};
use super::meter::Meter;

pub const NEVER: i64 = i64::MAX;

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
    pub key: &'a Key,
    pub not_before: i64,
    pub room: Room<'a>,
}

#[derive(Clone, Copy)]
pub enum Room<'a> {
    /// For a repeat, which needs none while its charge counts, and room for `cost` from `end` on.
    Repeat {
        end: i64,
        cost: i64,
    },
    For(i64),
    /// The window must be empty.
    All,
    /// For an entry that moves at `now`. It needs room for what no longer counts of it, or else
    /// waits for room for it all. While it counts in full, it gives way only to later stamps.
    ToRenew {
        entry: &'a Entry,
        now: i64,
        has_later: bool,
        end: i64,
        cost: i64,
    },
}

impl Need<'_> {
    /// No time from `time` until this one will do. Stamps after `reach` are left out.
    fn next(&self, time: i64, reach: i64) -> i64 {
        let (limit, override_end) = self.key.limit(self.meter, time);
        let entries = &self.key.entries;
        let units = match self.room {
            Room::Repeat { end, .. } if time < end => return time,
            Room::For(units) | Room::Repeat { cost: units, .. } => units,
            Room::All => return self.meter.falls_to(entries, time, reach, 0),
            Room::ToRenew { end, cost, .. } if time >= end => cost,
            Room::ToRenew { entry, now, has_later, .. } => {
                let weight = self.meter.used_within(std::slice::from_ref(entry), time, i64::MAX);
                let room = limit - self.meter.used_within(entries, time, reach);
                match entry.units - weight {
                    0 if has_later => 0,
                    0 => return time,
                    faded if time == now && faded <= room => return time,
                    _ => entry.units,
                }
            }
        };
        let next = match limit - units {
            ..0 => NEVER,
            keep => self.meter.falls_to(entries, time, reach, keep),
        };
        next.min(override_end.unwrap_or(NEVER))
    }

    pub fn fits(&self, time: i64) -> bool {
        time >= self.not_before && self.next(time, self.meter.reach(time)) == time
    }
}

/// The wait at `now` for the first time from `start` that meets every need. Among bookings more
/// than a window ahead, the module may miss a gap and give any time up to the end of the queue.
pub fn first_fit(needs: &[Need], now: i64, start: i64) -> Wait {
    let search = |reach: fn(&Need, i64) -> i64| {
        let mut time = start;
        loop {
            let next = |need: &Need| {
                let time = time.max(need.not_before);
                need.next(time, reach(need, time))
            };
            match needs.iter().map(next).fold(time, i64::max) {
                NEVER => return NEVER,
                next if next == time => return time - now,
                next => time = next,
            }
        }
    };
    let least = search(|need, time| need.meter.reach(time));
    if least == start - now {
        return Wait::exactly(least);
    }
    let most = search(|_, _| i64::MAX);
    Wait { least, most: most.max(least) }
}
