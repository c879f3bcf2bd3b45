//! What a claim writes, once the call is decided.

use crate::claim::{Claim, Standing};
use crate::error::Error;
use crate::ledger::{Charge, Edit, Held, Ledger};
use crate::values::{Stamp, Units};
use crate::{ban, lifetime};

impl<L: Ledger> Claim<'_, L> {
    /// Plans the charge of a call that goes ahead at `time`.
    #[inline(always)]
    pub(crate) fn plan_charge(&mut self, time: i64) -> Result<(), Error> {
        self.standing = Standing::Admitted;
        let (now, meter, cost) = (self.clock.now, self.meter, self.limit.cost.get());
        let (stamp, renews) = (meter.stamp(time), self.renewal());
        let held = match renews {
            Some(held) if held.stamp < stamp => Held { stamp, time, ..held },
            None if cost > 0 && self.earlier.is_none() => Held { stamp, time, cost, units: cost },
            _ => return Ok(()),
        };
        if renews.is_none() && self.usages.iter().any(|usage| usage.used > Units::MAX.get() - cost)
        {
            return Err(Error::Overflow);
        }

        let current = ban::usage_expiry(self.ledger, self.clock);
        let newest = if self.is_booked() { self.newest(current) } else { None };
        let lifetime = lifetime::after_charge(&meter, self.clock, current, newest, stamp);
        if let Some(expiry) = lifetime.expiry {
            ban::keep_until(&mut self.write, self.ledger, self.clock, expiry);
        }
        // A caller whose clock is ahead must not lift a ban, or wipe what counts for everyone else.
        let is_spent = |ban| {
            [now, now.min(self.clock.server)]
                .iter()
                .all(|&time| ban::is_spent(ban, time, meter.present_window()))
        };
        if self.ledger.ban().is_some_and(is_spent) {
            self.write.ban = Some(None);
        }
        let mut drop_through = lifetime.drop_through;
        if now > self.clock.server && meter.usage(self.ledger, self.clock.server).used > 0 {
            drop_through = drop_through.min(meter.horizon(self.clock.server));
        }
        let (id, horizon) = (self.limit.id, meter.horizon(now));
        let charge = Charge {
            held,
            id,
            is_booked: time > now,
            renews,
            horizon,
            drop_through,
            ..Charge::default()
        };
        let edit = self.write.edit.insert(Edit::Charge(charge));
        let Edit::Charge(charge) = edit else { unreachable!("just set") };
        if self.usages.len() > 1 || drop_through < horizon {
            let horizons =
                self.limit.rule.quotas.iter().map(|&quota| meter.with(quota).horizon(now));
            charge.landmarks.extend(horizons.filter(|&horizon| horizon > drop_through).take(3));
        }
        // The next booking in a queue looks where this one did.
        if time > now && charge.landmarks.is_empty() {
            charge.landmarks.extend([meter.reach(now), meter.horizon(time) - 1]);
        }
        charge.landmarks.sort_unstable_by(|earlier, later| later.cmp(earlier));
        self.ledger.check(edit)
    }

    /// Plans what a denial writes, which is usually nothing.
    #[inline(always)]
    pub(crate) fn plan_denial(&mut self, standing: Standing) {
        self.standing = standing;
        if self.limit.cost.get() == 0 {
            return;
        }
        if let Some(current) = self.ledger.expiry()
            && (self.is_booked()
                || current
                    < self.clock.to_server(self.meter.end_of(self.meter.stamp(self.clock.now))))
            && let Some(newest) = self.newest(Some(current))
            && let Some(expiry) = lifetime::after_denial(&self.meter, self.clock, current, newest)
        {
            ban::keep_until(&mut self.write, self.ledger, self.clock, expiry);
        }
        if let Some(rule) = self.limit.ban.filter(|rule| rule.duration.millis() > 0)
            && standing == Standing::Blocked
            && self.earlier.is_none()
            && !self.is_banned()
        {
            let window = self.meter.present_window();
            ban::strike(&mut self.write, self.ledger, self.clock, rule, window);
        }
    }

    /// The latest stamp that the key must outlive. One from past the key's own life is no booking:
    /// a wrong clock or an edit by hand put it there, and it could keep the key for years.
    #[inline(never)]
    fn newest(&mut self, expiry: Option<i64>) -> Option<Stamp> {
        let now = self.clock.now;
        let bound = self.meter.reach(now).max(self.clock.death(expiry).unwrap_or(now));
        let wild = if self.ledger.has_after(bound) { self.ledger.units_after(bound) } else { 0 };
        self.ledger.last_to_leave(wild).filter(|&stamp| stamp <= bound)
    }

    /// Whether the key has stamps later than the call's own.
    #[inline(always)]
    fn is_booked(&mut self) -> bool {
        self.ledger.has_after(self.meter.stamp(self.clock.now))
    }
}
