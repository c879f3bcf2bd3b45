//! One limit's part in a call: what it reads from its ledger, and what it plans to write.

use smallvec::SmallVec;

use crate::error::Error;
use crate::ledger::{Charge, Edit, Held, Ledger, Write};
use crate::meter::{Meter, Usage};
use crate::request::Limit;
use crate::values::{Clock, MAX_STAMP, Stamp, Units};
use crate::wait::{self, Sight, Step, Wait};
use crate::{ban, lifetime};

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

/// One of the limit's windows, and its usage at the call's time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gauge {
    pub meter: Meter,
    pub usage: Usage,
}

#[derive(Debug)]
pub struct Claim<'a, L> {
    pub(crate) limit: &'a Limit<'a>,
    pub(crate) ledger: &'a mut L,
    pub(crate) clock: Clock,
    pub(crate) gauges: SmallVec<[Gauge; 3]>,
    /// The gauge with the longest window, which rules the key's life.
    longest: usize,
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
    /// Reads how `limit`, of a request that has passed its check, stands in `ledger`.
    #[inline(always)]
    pub fn new(limit: &'a Limit<'a>, ledger: &'a mut L, clock: Clock) -> Self {
        let mut claim = Self {
            limit,
            ban_end: ban::end(ledger, clock),
            ledger,
            clock,
            gauges: SmallVec::new(),
            longest: 0,
            earlier: None,
            over: false,
            standing: Standing::Bystander,
            write: Write::default(),
        };
        claim.read();
        claim
    }

    #[inline]
    fn read(&mut self) {
        let (limit, now) = (self.limit, self.clock.now);
        for (index, &quota) in limit.rule.quotas.iter().enumerate() {
            let meter = Meter::new(quota, limit.rule.algorithm, now);
            let usage = meter.usage(self.ledger, now);
            self.over |= usage.used.saturating_add(limit.cost.get()) > meter.limit;
            self.gauges.push(Gauge { meter, usage });
            if quota.window > limit.rule.quotas[self.longest].window {
                self.longest = index;
            }
        }
        if let Some(id) = limit.id {
            let horizon = self.meter().horizon(now);
            self.earlier =
                self.ledger.named(id.bytes()).filter(|held| held.units > 0 && held.stamp > horizon);
            if self.earlier.is_some() {
                self.over = self.all_steps(now, Sight::Window).is_none_or(|step| step.time > now)
                    && self.renewal().is_some();
            }
        }
        self.over |= self.is_banned();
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

    #[inline]
    pub fn commit(&mut self) {
        if !self.write.is_empty() {
            self.ledger.commit(&self.write);
        }
    }

    fn meter(&self) -> &Meter {
        &self.gauges[self.longest].meter
    }

    pub(crate) fn is_banned(&self) -> bool {
        self.ban_end > self.clock.now
    }

    /// The entry that the call would move. A booking that has not come yet stays where it is.
    fn renewal(&self) -> Option<Held> {
        self.earlier.filter(|held| self.limit.renew && held.time <= self.clock.now)
    }

    /// Whether the limit lets the call go ahead at once.
    #[inline]
    pub(crate) fn is_ready(&mut self) -> bool {
        if self.earlier.is_none() { !self.over } else { self.wait() == Wait::NONE }
    }

    /// How long until this limit alone would let the call go ahead.
    pub(crate) fn wait(&mut self) -> Wait {
        first_fit(std::slice::from_mut(self), |_| true, None)
    }

    /// The units that the call needs room for in a window at `time`, if any.
    fn demand(&self, meter: &Meter, time: i64) -> Option<u64> {
        if self.earlier.is_none() {
            return Some(self.limit.cost.get());
        }
        let renewal = self.renewal()?;
        if renewal.stamp <= meter.horizon(time) {
            return Some(renewal.units);
        }
        // It counts already, but must not stay on in room that a booking has been promised.
        (self.ledger.newest() > Some(meter.stamp(self.clock.now))).then_some(0)
    }

    /// One window's step toward a time that lets the call go ahead. `None` if none will.
    pub(crate) fn step(&mut self, window: usize, time: i64, sight: Sight) -> Option<Step> {
        let time = time.max(self.earlier.map_or(self.ban_end, |held| held.time));
        let meter = &self.gauges[window].meter;
        let step = match self.demand(meter, time) {
            Some(units) => self.step_to(window, time, meter.limit.checked_sub(units)?, sight),
            None => Step::done(time),
        };
        // A renewal's demand changes with time.
        Some(Step { is_final: step.is_final && self.renewal().is_none(), ..step })
    }

    pub(crate) fn step_to(&mut self, window: usize, time: i64, keep: u64, sight: Sight) -> Step {
        let (Gauge { meter, usage }, clock) = (&self.gauges[window], self.clock);
        let usage = if time == clock.now { *usage } else { meter.usage(self.ledger, time) };
        let death = |ledger: &L| clock.death(ledger.expiry()).unwrap_or(MAX_STAMP);
        wait::step(meter, self.ledger, (time, usage), keep, sight, death)
    }

    fn all_steps(&mut self, time: i64, sight: Sight) -> Option<Step> {
        let mut windows = 0..self.gauges.len();
        windows.try_fold(Step::done(time), |all, window| {
            Some(all.and(self.step(window, time, sight)?))
        })
    }

    /// Plans the charge of a call that goes ahead at `time`.
    #[inline]
    pub(crate) fn plan_charge(&mut self, time: i64) -> Result<(), Error> {
        self.standing = Standing::Admitted;
        let (now, meter, cost) = (self.clock.now, *self.meter(), self.limit.cost.get());
        let (stamp, renews) = (meter.stamp(time), self.renewal());
        let held = match renews {
            Some(held) if held.stamp < stamp => Held { stamp, time, ..held },
            None if cost > 0 && self.earlier.is_none() => Held { stamp, time, cost, units: cost },
            _ => return Ok(()),
        };
        if renews.is_none() && self.gauges[self.longest].usage.used > Units::MAX.get() - cost {
            return Err(Error::Overflow);
        }

        let current = ban::usage_expiry(self.ledger, self.clock);
        let newest = self.newest_booking(current);
        let lifetime = lifetime::after_charge(&meter, self.clock, current, newest, stamp);
        if let Some(expiry) = lifetime.expiry {
            ban::keep_until(&mut self.write, self.ledger, self.clock, expiry);
        }
        if self.ledger.ban().is_some_and(|ban| ban::is_spent(ban, now, meter.present_window())) {
            self.write.ban = Some(None);
        }

        let mut drop_through = lifetime.drop_through;
        // A caller whose clock is ahead must not wipe what counts for everyone else.
        if now > self.clock.server && meter.usage(self.ledger, self.clock.server).used > 0 {
            drop_through = drop_through.min(meter.horizon(self.clock.server));
        }
        let (id, horizon) = (self.limit.id, meter.horizon(now));
        let mut charge = Charge {
            held,
            id,
            is_booked: time > now,
            renews,
            horizon,
            drop_through,
            ..Charge::default()
        };
        if self.gauges.len() > 1 || drop_through < horizon {
            let horizons = self.gauges.iter().map(|gauge| gauge.meter.horizon(now));
            charge.landmarks.extend(horizons.filter(|&horizon| horizon > drop_through).take(3));
        }
        // The next booking in a queue looks where this one did.
        if time > now && charge.landmarks.is_empty() {
            charge.landmarks.extend([meter.reach(now), meter.horizon(time) - 1]);
        }
        self.ledger.check(self.write.edit.insert(Edit::Charge(charge)))
    }

    /// Plans what a denial writes, which is usually nothing.
    #[inline]
    pub(crate) fn plan_denial(&mut self, standing: Standing) {
        self.standing = standing;
        if self.limit.cost.get() == 0 {
            return;
        }
        if let Some(current) = self.ledger.expiry()
            && let Some(newest) = self.newest_booking(Some(current))
            && let Some(expiry) = lifetime::after_denial(self.meter(), self.clock, current, newest)
        {
            ban::keep_until(&mut self.write, self.ledger, self.clock, expiry);
        }
        if let Some(rule) = self.limit.ban.filter(|rule| rule.duration.millis() > 0)
            && standing == Standing::Blocked
            && self.earlier.is_none()
            && !self.is_banned()
        {
            let window = self.meter().present_window();
            ban::strike(&mut self.write, self.ledger, self.clock, rule, window);
        }
    }

    /// The latest stamp that the key must outlive. One from past the key's own life is no booking:
    /// a wrong clock or an edit by hand put it there, and it could keep the key for years.
    #[inline]
    fn newest_booking(&mut self, expiry: Option<i64>) -> Option<Stamp> {
        let (newest, now) = (self.ledger.newest()?, self.clock.now);
        if newest <= self.meter().stamp(now) {
            return Some(newest);
        }
        let bound = self.meter().reach(now).max(self.clock.death(expiry).unwrap_or(now));
        if newest <= bound {
            return Some(newest);
        }
        let wild = self.ledger.units_after(bound);
        self.ledger.last_to_leave(wild).map(|stamp| stamp.min(bound))
    }
}

/// How long until the `chosen` claims would all let the call go ahead, from `start` or from now.
pub(crate) fn first_fit<L: Ledger>(
    claims: &mut [Claim<'_, L>],
    chosen: impl Fn(&Claim<'_, L>) -> bool,
    start: Option<i64>,
) -> Wait {
    let (now, mut is_possible) = (claims[0].clock.now, true);
    let time = wait::search(start.unwrap_or(now), |time, sight| {
        let mut chosen = claims.iter_mut().filter(|claim| chosen(claim));
        let step = chosen
            .try_fold(Step::done(time), |all, claim| Some(all.and(claim.all_steps(time, sight)?)));
        is_possible = step.is_some();
        step.unwrap_or(Step::done(time))
    });
    if is_possible { Wait::Millis(time - now) } else { Wait::Never }
}
