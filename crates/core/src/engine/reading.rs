//! How one limit stands in its ledger at a call's time, and how long the call would have to wait.

use arrayvec::ArrayVec;

use super::clock::Clock;
use super::entries;
use super::ledger::{Held, Ledger};
use super::meter::{Meter, Usage};
use super::record::Record;
use super::request::{Claim, Demand, Mode};
use super::wait::{self, Sight, Step, Wait};
use crate::error::Error;
use crate::limit::{Limit, MAX_STAMP, MAX_WINDOWS};

#[derive(Debug)]
pub struct Reading<'a> {
    pub limit: &'a Limit<'a>,
    pub demand: &'a Demand<'a>,
    pub mode: Mode,
    pub now: i64,
    /// The meter of the longest window.
    pub meter: Meter,
    pub record: Record,
    /// Each window's usage.
    pub usages: ArrayVec<Usage, MAX_WINDOWS>,
    /// What an earlier call with the same ID charged, if it still counts or is to be settled.
    pub earlier: Option<Held>,
    /// Whether, before the call, the key was banned or a window had no room for the cost.
    pub over: bool,
}

impl<'a> Reading<'a> {
    /// `claim` is of a request that has passed its check.
    #[inline(always)]
    pub fn new(claim: &'a Claim<'a>, mode: Mode, ledger: &mut impl Ledger, clock: Clock) -> Self {
        let (Claim { limit, demand, .. }, now) = (claim, clock.now);
        let (meter, record) = (Meter::of(&limit.rule, now), Record::read(ledger, clock));
        let (usages, earlier, over) = (ArrayVec::new(), None, false);
        let mut reading = Self { limit, demand, mode, now, meter, record, usages, earlier, over };
        reading.measure(ledger);
        if let Some(id) = demand.id {
            // A booking from past the key's life is from a wrong clock, and must not lock its ID.
            reading.earlier = entries::by_id(ledger, id.bytes(), now).filter(|held| {
                held.time <= reading.last_booking()
                    && (mode == Mode::Settle || reading.counts(held, now))
            });
        }
        reading.over = reading.is_banned() || reading.lacks_room(ledger);
        reading
    }

    /// Refuses a repeat that costs more than the charge that it repeats.
    pub fn check(&self) -> Result<(), Error> {
        let first = self.cheaper_first_cost().filter(|_| !self.limit.shadow);
        first.map_or(Ok(()), |first| Err(Error::RepeatCostsMore(first)))
    }

    /// The same limit and call, once the ledger has been written to.
    pub fn again(&self, ledger: &mut impl Ledger) -> Self {
        let record = Record::read(ledger, self.record.clock);
        let mut reading = Self { record, usages: ArrayVec::new(), ..*self };
        reading.measure(ledger);
        reading
    }

    #[inline(always)]
    fn measure(&mut self, ledger: &mut impl Ledger) {
        for &quota in &self.limit.rule.quotas {
            self.usages.push(self.meter.with(quota).usage(ledger, self.now));
        }
    }

    #[inline(always)]
    fn lacks_room(&self, ledger: &mut impl Ledger) -> bool {
        let needed = match self.earlier.filter(|held| self.counts(held, self.now)) {
            None => self.demand.cost.get(),
            Some(held) if self.mode == Mode::Settle => {
                self.demand.cost.get().saturating_sub(held.units)
            }
            Some(_) if self.cheaper_first_cost().is_some() => return true,
            Some(_) => return self.moving().is_some() && self.wait(ledger) != Wait::NONE,
        };
        let is_full = |(window, usage): (usize, &Usage)| {
            usage.used.saturating_add(needed) > self.meter_at(window, self.now).limit
        };
        self.usages.iter().enumerate().any(is_full)
    }

    /// Whether the call's ID has a charge that stands. `SETTLE` reaches one in an earlier period too.
    pub fn is_repeat(&self) -> bool {
        self.earlier.is_some_and(|held| self.meter.is_fixed() || self.counts(&held, self.now))
    }

    /// Whether a call at `time` would be a repeat of `held`.
    fn counts(&self, held: &Held, time: i64) -> bool {
        held.entry > self.meter.horizon(time) && !held.has_lapsed(time)
    }

    fn last_booking(&self) -> i64 {
        self.record.last_booking().unwrap_or(MAX_STAMP)
    }

    /// A window's meter, with the limit that is in force at `time`.
    pub fn meter_at(&self, window: usize, time: i64) -> Meter {
        let quota = self.limit.rule.quotas[window];
        self.meter.with(self.record.overridden(quota, time).unwrap_or(quota))
    }

    /// When the key's override ends, if it applies to the call.
    pub fn override_end(&self) -> Option<i64> {
        let applies = |&quota| self.record.overridden(quota, self.now).is_some();
        self.limit.rule.quotas.iter().any(applies).then(|| self.record.override_end())
    }

    pub fn is_banned(&self) -> bool {
        self.record.ban_end() > self.now
    }

    /// What the call's ID was first charged, if that is less than a repeat now asks for.
    pub fn cheaper_first_cost(&self) -> Option<u64> {
        let first = self.earlier.filter(|_| self.mode != Mode::Settle)?.cost;
        (first < self.demand.cost.get()).then_some(first)
    }

    /// The charge that the call would move: a renewal, or a turn that a ban has taken away. A
    /// booking that has not come yet otherwise stays where it is.
    pub fn moving(&self) -> Option<Held> {
        let may_book = matches!(self.mode, Mode::Reserve(_)) && self.is_banned();
        self.earlier.filter(|held| {
            (self.demand.renew && held.time <= self.now)
                || (may_book && held.time < self.record.ban_end())
        })
    }

    /// Whether the limit lets the call go ahead at once.
    pub fn is_ready(&self) -> bool {
        !self.over && self.earlier.is_none_or(|held| held.time <= self.now)
    }

    /// Whether every window only gains room as time passes, so that one step finds the wait.
    pub fn is_simple(&self) -> bool {
        self.earlier.is_none()
            && self.override_end().is_none()
            && self.usages.iter().all(|usage| usage.ahead == 0)
    }

    /// How long until this limit alone would let the call go ahead.
    pub fn wait(&self, ledger: &mut impl Ledger) -> Wait {
        wait::search(self.now, self.now, |time, sight| self.all_steps(ledger, time, sight))
    }

    /// The units that the call needs room for in a window at `time`, if any.
    fn needed(&self, ledger: &mut impl Ledger, window: usize, time: i64) -> Option<u64> {
        // A caller who books is answered now. Any other must call again, and may be no repeat by then.
        let books = matches!(self.mode, Mode::Reserve(_));
        if !self.earlier.is_some_and(|held| books || self.counts(&held, time)) {
            return Some(self.demand.cost.get());
        }
        let (held, meter) = (self.moving()?, self.meter_at(window, time));
        match held.units - meter.weigh(held.entry, held.units, time) {
            // It counts already, but must not stay on in room that a booking has been promised.
            0 => ledger.has_after(meter.stamp(self.now)).then_some(0),
            faded
                if time == self.now
                    && self.usages[window].used.saturating_add(faded) <= meter.limit =>
            {
                None
            }
            _ => Some(held.units),
        }
    }

    /// One window's step toward a time that lets the call go ahead. `None` if none will.
    pub fn step(
        &self,
        ledger: &mut impl Ledger,
        window: usize,
        time: i64,
        sight: Sight,
    ) -> Option<Step> {
        let time = time.max(self.record.ban_end()).max(self.earlier.map_or(0, |held| held.time));
        let step = match self.needed(ledger, window, time) {
            Some(units) => (self.meter_at(window, time).limit.checked_sub(units))
                .map(|keep| self.step_to(ledger, window, (time, keep), sight)),
            None => Some(Step::done(time)),
        };
        // An override's limit, and what a repeat needs, both change with time.
        if self.record.overridden(self.limit.rule.quotas[window], time).is_some() {
            let end = self.record.override_end();
            return Some(Step::to(step.map_or(end, |step| step.time.min(end))));
        }
        step.map(|step| if self.earlier.is_some() { Step::to(step.time) } else { step })
    }

    /// One window's step from `time` toward a time at which at most `keep` units count.
    pub fn step_to(
        &self,
        ledger: &mut impl Ledger,
        window: usize,
        (time, keep): (i64, u64),
        sight: Sight,
    ) -> Step {
        let meter = &self.meter_at(window, time);
        let usage = if time == self.now { self.usages[window] } else { meter.usage(ledger, time) };
        wait::step(meter, ledger, (time, usage), keep, sight, self.last_booking())
    }

    pub fn all_steps(&self, ledger: &mut impl Ledger, time: i64, sight: Sight) -> Option<Step> {
        (0..self.usages.len()).try_fold(Step::done(time), |all, window| {
            Some(all.and(self.step(ledger, window, time, sight)?))
        })
    }
}
