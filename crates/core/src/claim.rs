//! One limit's part in a call: how it stands in its ledger, and how long it must wait.

use arrayvec::ArrayVec;

use crate::ban;
use crate::ledger::{Held, Ledger, Write};
use crate::meter::{Meter, Usage};
use crate::request::Limit;
use crate::values::{Clock, Id, MAX_STAMP, MAX_WINDOWS};
use crate::wait::{self, Sight, Step, Wait};

/// How one limit came out of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Admitted,
    /// It had room, but another limit blocked the call.
    Bystander,
    Blocked,
    /// It would have blocked the call, but is only a shadow.
    Shadowed,
}

#[derive(Debug)]
pub struct Claim<'a, L> {
    pub(crate) limit: &'a Limit<'a>,
    pub(crate) ledger: &'a mut L,
    pub(crate) clock: Clock,
    /// The meter of the longest window, which rules the key's life.
    pub(crate) meter: Meter,
    /// Each window's usage at the call's time.
    pub(crate) usages: ArrayVec<Usage, MAX_WINDOWS>,
    /// The call's own time if the key is not banned.
    pub(crate) ban_end: i64,
    /// What an earlier call with the same ID charged, if it still counts.
    pub(crate) earlier: Option<Held>,
    /// Whether, before the call, the key was banned or a window had no room for the cost.
    pub(crate) over: bool,
    pub(crate) standing: Standing,
    pub(crate) write: Write<'a>,
}

impl<'a, L: Ledger> Claim<'a, L> {
    /// `limit` is of a request that has passed its check.
    #[inline(always)]
    pub fn new(limit: &'a Limit<'a>, ledger: &'a mut L, clock: Clock) -> Self {
        Self {
            limit,
            ledger,
            clock,
            meter: Meter::new(limit.rule.longest(), limit.rule.algorithm, clock.now),
            usages: ArrayVec::new(),
            ban_end: clock.now,
            earlier: None,
            over: false,
            standing: Standing::Bystander,
            write: Write::default(),
        }
    }

    /// Reads how the limit stands in its ledger.
    #[inline(always)]
    pub(crate) fn read(&mut self) {
        let limit = self.limit;
        self.ban_end = ban::end(self.ledger, self.clock);
        self.usages.clear();
        self.over = self.is_banned();
        match &limit.rule.quotas[..] {
            [quota] => self.measure(self.meter.with(*quota)),
            quotas => quotas.iter().for_each(|&quota| self.measure(self.meter.with(quota))),
        }
        if let Some(id) = limit.id {
            self.read_earlier(id);
        }
    }

    #[inline(always)]
    fn measure(&mut self, meter: Meter) {
        let usage = meter.usage(self.ledger, self.clock.now);
        self.over |= usage.used.saturating_add(self.limit.cost.get()) > meter.limit;
        self.usages.push(usage);
    }

    #[inline(never)]
    fn read_earlier(&mut self, id: Id<'_>) {
        let horizon = self.meter.horizon(self.clock.now);
        let Some(held) = self.ledger.named(id.bytes()) else { return };
        // A booking from past the key's life is from a wrong clock, and must not lock its ID.
        let death = self.clock.death(self.ledger.expiry()).unwrap_or(MAX_STAMP);
        self.earlier =
            Some(held).filter(|held| held.units > 0 && held.stamp > horizon && held.time <= death);
        if self.earlier.is_some() {
            self.over = self.is_banned()
                || self.cheaper_first_cost().is_some()
                || (self.renewal().is_some() && self.wait() != Wait::NONE);
        }
    }

    pub fn limit(&self) -> &Limit<'a> {
        self.limit
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn standing(&self) -> Standing {
        self.standing
    }

    pub fn ledger(&self) -> &L {
        self.ledger
    }

    /// What [`crate::decide`] has planned for the key.
    pub fn write(&self) -> &Write<'a> {
        &self.write
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        if !self.write.is_empty() {
            self.ledger.commit(&self.write);
        }
    }

    #[inline]
    pub(crate) fn meter_of(&self, window: usize) -> Meter {
        self.meter.with(self.limit.rule.quotas[window])
    }

    /// Whether waiting longer than a window needs can leave the call without room in it again.
    pub(crate) fn can_stop_fitting(&self) -> bool {
        self.limit.renew || self.usages.iter().any(|usage| usage.ahead > 0)
    }

    pub(crate) fn is_banned(&self) -> bool {
        self.ban_end > self.clock.now
    }

    /// What the call's ID was first charged, if that is less than it now asks for.
    #[inline]
    pub(crate) fn cheaper_first_cost(&self) -> Option<u64> {
        self.earlier.map(|held| held.cost).filter(|&cost| cost < self.limit.cost.get())
    }

    /// The entry that the call would move. A booking that has not come yet stays where it is.
    pub(crate) fn renewal(&self) -> Option<Held> {
        self.earlier.filter(|held| self.limit.renew && held.time <= self.clock.now)
    }

    /// Whether the limit lets the call go ahead at once.
    #[inline]
    pub(crate) fn is_ready(&mut self) -> bool {
        match self.earlier {
            None => !self.over,
            Some(held) if self.renewal().is_none() => held.time <= self.clock.now,
            Some(_) => self.wait() == Wait::NONE,
        }
    }

    /// How long until this limit alone would let the call go ahead.
    #[inline(never)]
    pub(crate) fn wait(&mut self) -> Wait {
        first_fit(std::slice::from_mut(self), |_| true, None)
    }

    /// The units that the call needs room for in a window at `time`, if any.
    fn demand(&mut self, window: usize, time: i64) -> Option<u64> {
        if self.earlier.is_none() {
            return Some(self.limit.cost.get());
        }
        let (renewal, meter) = (self.renewal()?, self.meter_of(window));
        match renewal.units - meter.weigh(renewal.stamp, renewal.units, time) {
            0 => {}
            faded
                if time == self.clock.now
                    && self.usages[window].used.saturating_add(faded) <= meter.limit =>
            {
                return None;
            }
            _ => return Some(renewal.units),
        }
        // It counts already, but must not stay on in room that a booking has been promised.
        self.ledger.has_after(meter.stamp(self.clock.now)).then_some(0)
    }

    /// One window's step toward a time that lets the call go ahead. `None` if none will.
    pub(crate) fn step(&mut self, window: usize, time: i64, sight: Sight) -> Option<Step> {
        let time = time.max(self.earlier.map_or(self.ban_end, |held| held.time));
        let meter = &self.meter_of(window);
        let step = match self.demand(window, time) {
            Some(units) => self.step_to(window, time, meter.limit.checked_sub(units)?, sight),
            None => Step::done(time),
        };
        // A renewal's demand changes with time.
        Some(Step { is_final: step.is_final && self.renewal().is_none(), ..step })
    }

    pub(crate) fn step_to(&mut self, window: usize, time: i64, keep: u64, sight: Sight) -> Step {
        let (meter, clock) = (&self.meter_of(window), self.clock);
        let usage =
            if time == clock.now { self.usages[window] } else { meter.usage(self.ledger, time) };
        let death = |ledger: &L| clock.death(ledger.expiry()).unwrap_or(MAX_STAMP);
        wait::step(meter, self.ledger, (time, usage), keep, sight, death)
    }

    fn all_steps(&mut self, time: i64, sight: Sight) -> Option<Step> {
        let mut windows = 0..self.usages.len();
        windows.try_fold(Step::done(time), |all, window| {
            Some(all.and(self.step(window, time, sight)?))
        })
    }
}

/// How long until the `chosen` claims would all let the call go ahead, from `start` or from now.
pub(crate) fn first_fit<L: Ledger>(
    claims: &mut [Claim<'_, L>],
    chosen: impl Fn(&Claim<'_, L>) -> bool,
    start: Option<i64>,
) -> Wait {
    let now = claims[0].clock.now;
    wait::search(now, start.unwrap_or(now), |time, sight| {
        let mut chosen = claims.iter_mut().filter(|claim| chosen(claim));
        chosen.try_fold(Step::done(time), |all, claim| Some(all.and(claim.all_steps(time, sight)?)))
    })
}
