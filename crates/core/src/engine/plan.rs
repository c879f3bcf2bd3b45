//! What each limit writes, once the call is decided.

use super::decide::{Standing, Verdict, own_delay};
use super::ledger::{Charge, Event, Held, Ledger, Write};
use super::lifetime::Life;
use super::reading::Reading;
use super::request::Mode;
use super::writes::{self, Placing};
use crate::error::Error;
use crate::limit::Units;

#[derive(Debug)]
pub struct Plan<'a> {
    pub standing: Standing,
    pub write: Option<Write<'a>>,
}

pub fn plan<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
    verdict: Verdict,
) -> Result<Plan<'a>, Error> {
    let is_shadow = reading.limit.shadow;
    let standing = match verdict {
        Verdict::Admitted { delay } if !is_shadow => return go_ahead(reading, ledger, delay),
        Verdict::Admitted { delay } => {
            // A shadow must not stop the call, so what would be an error for it counts as a denial.
            match own_delay(reading, ledger, delay).map(|delay| go_ahead(reading, ledger, delay)) {
                Some(Ok(plan)) => return Ok(plan),
                _ => Standing::Shadowed,
            }
        }
        // Of limits with no turn in common, those that have no room now are the ones that block.
        Verdict::Denied { is_joint } => match (own_delay(reading, ledger, 0), is_shadow) {
            (None, true) => Standing::Shadowed,
            (None, false) => Standing::Blocked,
            (Some(_), false) if is_joint && !reading.is_ready() => Standing::Blocked,
            (Some(_), _) => Standing::Bystander,
        },
    };
    Ok(Plan { standing, write: denial(reading, ledger, standing) })
}

fn go_ahead<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
    delay: i64,
) -> Result<Plan<'a>, Error> {
    Ok(match reading.mode {
        Mode::Settle => Plan { standing: Standing::Settled, write: settlement(reading, ledger)? },
        _ => Plan {
            standing: Standing::Admitted,
            write: admission(reading, ledger, reading.now + delay)?,
        },
    })
}

/// For a call that goes ahead at `time`.
fn admission<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
    time: i64,
) -> Result<Option<Write<'a>>, Error> {
    let (cost, moves) = (reading.demand.cost.get(), reading.moving().is_some());
    let held = match reading.earlier {
        None if cost == 0 => return Ok(None),
        None if reading.usages.iter().any(|usage| usage.used > Units::MAX.get() - cost) => {
            return Err(Error::Overflow);
        }
        None => Held::new(time, cost),
        Some(held) if moves && writes::moves_to(&reading.meter, &held, time) => {
            Held { time, ..held }
        }
        // A turn can move within its bucket.
        Some(held) if moves && time > reading.now && !held.is_pooled => {
            return in_place(reading, ledger, held, Held { time: time.max(held.time), ..held });
        }
        Some(held) if reading.demand.renew => return in_place(reading, ledger, held, held),
        Some(_) => return Ok(None),
    };
    place(reading, ledger, held).map(Some)
}

/// For the call option `SETTLE`.
fn settlement<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
) -> Result<Option<Write<'a>>, Error> {
    let (Reading { meter, now, .. }, units) = (reading, reading.demand.cost.get());
    let held = match reading.earlier {
        None if units == 0 => return Ok(None),
        None => Held::new(*now, units),
        Some(held) => {
            let is_late = units > held.units || (units > 0 && !reading.counts(&held, *now));
            if !is_late || !writes::moves_to(meter, &held, *now) {
                return in_place(reading, ledger, held, Held { units, ..held });
            }
            Held { time: *now, units, ..held }
        }
    };
    place(reading, ledger, held).map(Some)
}

/// Puts `held` at its time, in place of any earlier charge of the call's ID.
fn place<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
    held: Held,
) -> Result<Write<'a>, Error> {
    let Reading { terms, meter, limit, demand, .. } = reading;
    let held = Held { lapse: lapse(reading, held.time), ..held };
    let name = demand.id.map(|id| id.bytes());
    let charge = Charge { held, name, replaces: reading.earlier, ..Charge::default() };
    let placing =
        Placing { terms, rule: &limit.rule, meter, event: event(reading), may_drop: true };
    placing.write(ledger, charge)
}

/// Changes the earlier charge of the call's ID where it is, and gives its name a fresh life.
fn in_place<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
    before: Held,
    after: Held,
) -> Result<Option<Write<'a>>, Error> {
    // A sorted set cannot forget a member's name.
    let can_forget = ledger.salt().is_some() || after.units > 1;
    let after = Held { lapse: lapse(reading, after.time).filter(|_| can_forget), ..after };
    let name = reading.demand.id.map_or(&[][..], |id| id.bytes());
    writes::in_place(ledger, name, [before, after], event(reading), reading.now)
}

/// When the name of a charge that goes ahead at `time` is to be forgotten.
fn lapse(reading: &Reading<'_>, time: i64) -> Option<i64> {
    reading.demand.id_life.map(|life| time.max(reading.now) + life.millis())
}

fn event(reading: &Reading<'_>) -> Event {
    if reading.mode == Mode::Settle { Event::Settle } else { Event::Charge }
}

/// A denial writes only to count toward a ban, or to keep the key for as long as it says to wait.
fn denial<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
    standing: Standing,
) -> Option<Write<'a>> {
    let (Reading { terms, meter, demand, .. }, now) = (reading, reading.now);
    if demand.cost.get() == 0 {
        return None;
    }
    let outlived = |stamp| {
        terms
            .death
            .is_some_and(|death| death < meter.end_of(stamp) - terms.clock.drift(meter.window()))
    };
    let may_be_outlived = outlived(meter.stamp(now)) || ledger.has_after(meter.stamp(now));
    let newest =
        may_be_outlived.then(|| terms.newest(meter, ledger)).flatten().filter(|&it| outlived(it));
    let dies_early =
        newest.is_some() || terms.death.is_some_and(|death| death < Life::of_terms(terms).least);
    let ban = reading.limit.ban.filter(|ban| {
        ban.duration.millis() > 0
            && standing == Standing::Blocked
            && reading.earlier.is_none()
            && !reading.is_banned()
    });
    if !dies_early && ban.is_none() {
        return None;
    }

    let mut terms = terms.clone();
    let strike = ban.and_then(|ban| terms.strike(ban, meter.present_window(), demand.id));
    let event = strike.or(dies_early.then_some(Event::Expire))?;
    let mut life = Life::default();
    if let Some(newest) = newest {
        terms.keep_for(meter, newest);
        life = Life::of_charge(meter, newest.min(now), newest);
    }
    Some(writes::of_terms(&terms, life, ledger, event))
}
