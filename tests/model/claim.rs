//! How one limit stands at one time, and the fields that describe it.

use std::cmp::Reverse;

use super::key::{Entry, Key};
use super::wait::{NEVER, Need, Room, Wait, first_fit};
use super::{Counting, Limit, Meter, Mode};

#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub key: &'a Key,
    pub limit: &'a Limit,
    pub now: i64,
    pub mode: Mode,
}

impl<'a> Claim<'a> {
    /// The charge that this call repeats.
    pub fn earlier(&self) -> Option<&'a Entry> {
        let entry = &self.key.entries[self.key.find(self.limit.id.as_ref()?, self.now)?];
        (entry.stamp >= self.limit.longest().oldest(self.now)).then_some(entry)
    }

    /// The same, if the call moves it: by renewing it, or by booking it past a ban.
    pub fn moved(&self) -> Option<&'a Entry> {
        let books = matches!(self.mode, Mode::Reserve(_)) && self.is_banned();
        let ban_end = self.now + self.key.banned(self.now);
        let moves = |entry: &&Entry| {
            (self.limit.renew && entry.time <= self.now) || (books && entry.time < ban_end)
        };
        self.earlier().filter(moves)
    }

    pub fn is_banned(&self) -> bool {
        self.key.banned(self.now) > 0
    }

    fn need(&self, meter: Meter) -> Need<'a> {
        let (key, now, cost) = (self.key, self.now, self.limit.cost);
        let not_before = now + key.banned(now);
        let Some(entry) = self.earlier() else {
            return Need { meter, key, not_before, room: Room::For(cost) };
        };
        // A caller who is denied calls again, and may be no repeat by then.
        let end = match self.mode {
            Mode::Reserve(_) => NEVER,
            _ => self.limit.longest().end_of(entry.stamp).min(entry.name_end.unwrap_or(NEVER)),
        };
        let has_later = key.newest() > Some(meter.stamp(now));
        let room = match self.moved() {
            Some(entry) => Room::ToRenew { entry, now, has_later, end, cost },
            None => Room::Repeat { end, cost },
        };
        Need { meter, key, not_before: not_before.max(entry.time), room }
    }

    fn needs(self) -> impl Iterator<Item = Need<'a>> {
        self.limit.meters.iter().map(move |&meter| self.need(meter))
    }

    pub fn fits(&self, time: i64) -> bool {
        self.needs().all(|need| need.fits(time))
    }

    pub fn is_over(&self) -> bool {
        let needs_room = self.earlier().is_none() || self.moved().is_some();
        self.is_banned() || (needs_room && !self.fits(self.now))
    }

    pub fn wait(&self) -> Wait {
        joint_wait(&[*self], 0)
    }

    pub fn window_wait(&self, meter: Meter) -> Wait {
        first_fit(&[self.need(meter)], self.now, self.now)
    }

    pub fn remaining(&self, meter: Meter) -> i64 {
        let free = self.key.limit(meter, self.now).0 - meter.used(&self.key.entries, self.now);
        if self.is_banned() { 0 } else { free.max(0) }
    }

    /// The window that a reply describes: any of them, if the module may choose their waits.
    pub fn tightest(&self, is_waiting: bool) -> Vec<Meter> {
        let meters = &self.limit.meters;
        let wait = |meter| if is_waiting { self.window_wait(meter) } else { Wait::exactly(0) };
        if meters.len() == 1 || meters.iter().any(|&meter| !wait(meter).is_exact()) {
            return meters.clone();
        }
        let tightness = |&meter: &Meter| {
            (wait(meter).least, Reverse(self.remaining(meter)), meter.length(self.now))
        };
        Vec::from_iter(meters.iter().copied().max_by_key(tightness))
    }

    /// A field that depends only on the key and the window.
    pub fn field(&self, meter: Meter, name: &str) -> Wait {
        let (entries, now, reach) = (&self.key.entries[..], self.now, meter.reach(self.now));
        let used = meter.used(entries, now);
        let (previous, current) = meter.counts(entries, now, reach);
        Wait::exactly(match name {
            "reset_ms" => {
                let all = Need { meter, key: self.key, not_before: now, room: Room::All };
                let wait = first_fit(&[all], now, now);
                let own_period = meter.falls_to(entries, now, reach, 0) - now;
                let is_fixed = matches!(meter.counting, Counting::Fixed(_));
                return if is_fixed { Wait { least: own_period, ..wait } } else { wait };
            }
            "remaining" => self.remaining(meter),
            "limit" => self.key.limit(meter, now).0,
            "window_ms" => meter.length(now),
            "used" => used,
            "next_ms" => meter.falls_to(entries, now, reach, (used - 1).max(0)) - now,
            "banned_ms" => self.key.banned(now),
            "override_ms" => self.key.override_left(now),
            "previous" => previous,
            "current" => current,
            "now_ms" => now,
            _ => panic!("no field is called {name}"),
        })
    }
}

/// The wait, of at least `least`, until all the claims fit.
pub fn joint_wait(claims: &[Claim], least: i64) -> Wait {
    let Some(&Claim { now, .. }) = claims.first() else { return Wait::exactly(least) };
    first_fit(&Vec::from_iter(claims.iter().flat_map(|claim| claim.needs())), now, now + least)
}
