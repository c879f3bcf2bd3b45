//! How one limit stands in its ledger at a call's time, and how long the call would have to wait.

use std::ops::Range;

use super::clock::Clock;
use super::entries;
use super::ledger::{Held, Ledger};
use super::meter::{Meter, Usage};
use super::record::Record;
use super::request::{Claim, Demand, Mode};
use super::wait::{self, Sight, Step, Wait};
use crate::error::Error;
use crate::limit::{Id, Limit, MAX_STAMP, MAX_WINDOWS};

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
    pub usages: [Usage; MAX_WINDOWS],
    /// What an earlier call with the same ID charged, if it still counts or is to be settled.
    pub earlier: Option<Held>,
    /// Whether, before the call, the key was banned or a window had no room for the cost.
    pub over: bool,
}

impl<'a> Reading<'a> {
    /// `claim` is of a request that has passed its check.
    pub fn new(claim: &'a Claim<'a>, mode: Mode, ledger: &mut impl Ledger, clock: Clock) -> Self {
        match claim.demand.id {
            None => Self::without_id(&claim.limit, &claim.demand, mode, ledger, clock),
            Some(id) => Self::with_id(claim, id, mode, ledger, clock),
        }
    }

    fn without_id(
        limit: &'a Limit<'a>,
        demand: &'a Demand<'a>,
        mode: Mode,
        ledger: &mut impl Ledger,
        clock: Clock,
    ) -> Self {
        let (now, meter, record) =
            (clock.now, Meter::of(&limit.rule, clock.now), Record::read(ledger, clock));
        let (mut usages, mut over) = ([Usage::default(); MAX_WINDOWS], record.ban_end() > now);
        for (&quota, usage) in limit.rule.quotas.iter().zip(&mut usages) {
            let meter = meter.with(record.in_force(quota, now));
            *usage = meter.usage(ledger, now);
            over |= usage.used.saturating_add(demand.cost.get()) > meter.limit;
        }
        Self { limit, demand, mode, now, meter, record, usages, earlier: None, over }
    }

    #[inline(never)]
    fn with_id(
        claim: &'a Claim<'a>,
        id: Id<'_>,
        mode: Mode,
        ledger: &mut impl Ledger,
        clock: Clock,
    ) -> Self {
        let mut reading = Self::without_id(&claim.limit, &claim.demand, mode, ledger, clock);
        // A booking from past the key's life is from a wrong clock, and must not lock its ID.
        reading.earlier = entries::by_id(ledger, id.bytes(), clock.now).filter(|held| {
            held.time <= reading.last_booking()
                && (mode == Mode::Settle || reading.counts(held, clock.now))
        });
        if let Some(held) = reading.earlier.filter(|held| reading.counts(held, clock.now)) {
            reading.over = reading.is_banned() || reading.lacks_room_again(ledger, &held);
        }
        reading
    }

    /// Refuses a repeat that costs more than the charge that it repeats.
    pub fn check(&self) -> Result<(), Error> {
        let first = self.cheaper_first_cost().filter(|_| !self.limit.shadow);
        first.map_or(Ok(()), |first| Err(Error::RepeatCostsMore(first)))
    }

    /// The same limit and call, once the ledger has been written to.
    pub fn again(&self, ledger: &mut impl Ledger) -> Self {
        let Self { limit, demand, mode, earlier, over, .. } = *self;
        Self { earlier, over, ..Self::without_id(limit, demand, mode, ledger, self.record.clock) }
    }

    /// The indexes of the rule's windows.
    pub fn windows(&self) -> Range<usize> {
        0..self.limit.rule.quotas.len()
    }

    /// Whether a repeat of `held` needs room that it does not have.
    fn lacks_room_again(&self, ledger: &mut impl Ledger, held: &Held) -> bool {
        if self.mode != Mode::Settle {
            return self.cheaper_first_cost().is_some()
                || (self.moving().is_some() && self.wait(ledger) != Wait::NONE);
        }
        let more = self.demand.cost.get().saturating_sub(held.units);
        let is_full = |window: usize| {
            self.usages[window].used.saturating_add(more) > self.meter_at(window, self.now).limit
        };
        self.windows().any(is_full)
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
        self.meter.with(self.record.in_force(self.limit.rule.quotas[window], time))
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

    /// The charge that the call would repeat if it went ahead at `time`. A caller who books is
    /// answered now. Any other must call again, and may be no repeat by then.
    fn repeat_at(&self, time: i64) -> Option<Held> {
        self.earlier.filter(|held| matches!(self.mode, Mode::Reserve(_)) || self.counts(held, time))
    }

    /// The units that the call needs room for in a window at `time`, if any.
    fn needed(&self, ledger: &mut impl Ledger, window: usize, time: i64) -> Option<u64> {
        if self.repeat_at(time).is_none() {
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
        // An override's limit, and what a repeat needs, both hold only for a time.
        let quota = self.limit.rule.quotas[window];
        let override_end = self.record.overridden(quota, time).map(|_| self.record.override_end());
        let repeat_end = self.repeat_at(time).map(|held| match self.mode {
            Mode::Reserve(_) => MAX_STAMP,
            _ => self.meter.end_of(held.entry).min(held.lapse.unwrap_or(MAX_STAMP)),
        });
        match override_end.into_iter().chain(repeat_end).min() {
            None => step,
            Some(MAX_STAMP) => step.map(|step| Step::to(step.time)),
            Some(end) => Some(Step::to(step.map_or(end, |step| step.time.min(end)))),
        }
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
        self.windows().try_fold(Step::done(time), |all, window| {
            Some(all.and(self.step(ledger, window, time, sight)?))
        })
    }
}
