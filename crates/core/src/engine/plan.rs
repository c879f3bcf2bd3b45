//! What each limit writes, once the call is decided.

use super::decide::{Standing, Verdict, own_delay};
use super::ledger::{Edit, Event, Held, Ledger, Write, stays_a_set};
use super::lifetime::Life;
use super::placing::{Placing, moves_to};
use super::reading::Reading;
use super::receipt::ReceiptText;
use super::request::Mode;
use super::writes;
use crate::error::Error;
use crate::limit::{BanRule, Stamp, Units};

#[derive(Debug)]
pub struct Plan<'a> {
    pub standing: Standing,
    pub write: Option<Write<'a>>,
}

/// What a call that goes ahead does with its charge.
enum Change {
    None,
    /// It gets an entry at its time, in place of any earlier charge of the call's ID.
    Place(Held),
    /// The earlier one becomes this, where it is.
    Amend(Held),
}

#[inline(never)]
pub fn plan<'a>(reading: &Reading<'a>, ledger: &mut impl Ledger, verdict: Verdict) -> Plan<'a> {
    let standing = match verdict {
        Verdict::Admitted { delay } if reading.limit.shadow => {
            return shadow(reading, ledger, delay);
        }
        Verdict::Admitted { delay } => return go_ahead(reading, ledger, delay),
        // Of limits with no turn in common, those that have no room now are the ones that block.
        Verdict::Denied { is_joint } => match (own_delay(reading, ledger, 0), reading.limit.shadow)
        {
            (None, true) => Standing::Shadowed,
            (None, false) => Standing::Blocked,
            (Some(_), false) if is_joint && !reading.is_ready() => Standing::Blocked,
            (Some(_), _) => Standing::Bystander,
        },
    };
    Plan { standing, write: denial(reading, ledger, standing) }
}

impl Plan<'_> {
    /// What names the charge that the call made or repeated, once it is committed.
    pub fn receipt(&self, reading: &Reading<'_>, ledger: &impl Ledger) -> Option<ReceiptText> {
        match (reading.demand.id, self.write.as_ref().and_then(|write| write.edit.as_ref())) {
            _ if !matches!(self.standing, Standing::Admitted | Standing::Settled) => None,
            (None, Some(Edit::Charge(charge))) => Some(ledger.receipt(&charge.held)),
            (_, Some(Edit::Amend { after, .. })) if after.units == 0 => None,
            (id, edit) => id
                .filter(|_| edit.is_some() || reading.earlier.is_some())
                .map(|id| id.bytes().into()),
        }
    }

    /// Refuses a write that the key has no room for.
    pub fn check(&self, reading: &Reading<'_>, ledger: &mut impl Ledger) -> Result<(), Error> {
        let Some(edit) = self.write.as_ref().and_then(|write| write.edit.as_ref()) else {
            return Ok(());
        };
        let room = Units::MAX.get() - reading.demand.cost.get();
        let is_new = matches!(edit, Edit::Charge(_)) && reading.earlier.is_none();
        if is_new
            && self.standing != Standing::Settled
            && reading.windows().any(|window| reading.usages[window].used > room)
        {
            return Err(Error::Overflow);
        }
        ledger.check(edit)
    }
}

/// A shadow must not stop the call, so what would be an error for it counts as a denial.
#[inline(never)]
fn shadow<'a>(reading: &Reading<'a>, ledger: &mut impl Ledger, least: i64) -> Plan<'a> {
    let plan = own_delay(reading, ledger, least).map(|delay| go_ahead(reading, ledger, delay));
    plan.filter(|plan| plan.check(reading, ledger).is_ok()).unwrap_or_else(|| Plan {
        standing: Standing::Shadowed,
        write: denial(reading, ledger, Standing::Shadowed),
    })
}

fn go_ahead<'a>(reading: &Reading<'a>, ledger: &mut impl Ledger, delay: i64) -> Plan<'a> {
    let Reading { record, meter, limit, demand, now, earlier, .. } = reading;
    let (standing, event, change) = match reading.mode {
        Mode::Settle => (Standing::Settled, Event::Settle, settlement(reading)),
        _ => (Standing::Admitted, Event::Charge, admission(reading, now + delay)),
    };
    let placing = Placing { record, rule: &limit.rule, meter, event, may_drop: true };
    let lapse = |held: Held| demand.id_life.map(|life| held.time.max(*now) + life.millis());
    let name = demand.id.map(|id| id.bytes());
    let write = match (change, name.zip(*earlier)) {
        (Change::Place(held), _) => {
            Some(placing.place(ledger, name, Held { lapse: lapse(held), ..held }, *earlier))
        }
        (Change::Amend(held), Some((name, before))) => {
            // A sorted set cannot forget a member's name.
            let lapse = lapse(held).filter(|_| !stays_a_set(ledger, held.units));
            placing.amend(ledger, name, [before, Held { lapse, ..held }])
        }
        _ => None,
    };
    Plan { standing, write }
}

/// For a call that goes ahead at `time`.
fn admission(reading: &Reading<'_>, time: i64) -> Change {
    let (cost, moves) = (reading.demand.cost.get(), reading.moving().is_some());
    match reading.earlier {
        None if cost > 0 => Change::Place(Held::new(time, cost)),
        Some(held) if moves && moves_to(&reading.meter, &held, time) => {
            Change::Place(Held { time, ..held })
        }
        // A turn can move within its bucket.
        Some(held) if moves && time > reading.now && !held.is_pooled => {
            Change::Amend(Held { time: time.max(held.time), ..held })
        }
        Some(held) if reading.demand.renew => Change::Amend(held),
        _ => Change::None,
    }
}

/// For the call option `SETTLE`.
#[inline(never)]
fn settlement(reading: &Reading<'_>) -> Change {
    let (now, units) = (reading.now, reading.demand.cost.get());
    match reading.earlier {
        None if units == 0 => Change::None,
        Some(held) if units == 0 => Change::Amend(Held { units, ..held }),
        Some(held) if reading.is_repeat() => {
            match units > held.units && moves_to(&reading.meter, &held, now) {
                true => Change::Place(Held { time: now, units, ..held }),
                false => Change::Amend(Held { units, ..held }),
            }
        }
        _ => Change::Place(Held::new(now, units)),
    }
}

/// A denial writes only to count toward a ban, or to make true the wait that it gives.
fn denial<'a>(
    reading: &Reading<'a>,
    ledger: &mut impl Ledger,
    standing: Standing,
) -> Option<Write<'a>> {
    let (Reading { record, meter, demand, .. }, now) = (reading, reading.now);
    if demand.cost.get() == 0 {
        return None;
    }
    let dies_before = |time| record.death.is_some_and(|death| death < time);
    let outlives_key =
        |stamp| dies_before(meter.end_of(stamp) - record.clock.drift(meter.window()));
    let may_outlive = outlives_key(meter.stamp(now)) || ledger.has_after(meter.stamp(now));
    let newest =
        may_outlive.then(|| record.newest(meter, ledger)).flatten().filter(|&it| outlives_key(it));
    let must_write = newest.is_some()
        || record
            .terms
            .as_ref()
            .is_some_and(|terms| terms.is_cut || dies_before(Life::of_terms(terms).least));
    let ban = reading.limit.ban.filter(|ban| {
        ban.duration.millis() > 0
            && standing == Standing::Blocked
            && reading.earlier.is_none()
            && !reading.is_banned()
    });
    (must_write || ban.is_some())
        .then(|| strike_or_extend(reading, ledger, ban, newest, must_write))?
}

/// `newest` is an entry that the key would not outlive.
#[inline(never)]
fn strike_or_extend(
    reading: &Reading<'_>,
    ledger: &mut impl Ledger,
    ban: Option<BanRule>,
    newest: Option<Stamp>,
    must_write: bool,
) -> Option<Write<'static>> {
    let Reading { record, meter, demand, .. } = reading;
    let mut terms = record.to_terms();
    let strike = ban.and_then(|ban| terms.strike(ban, meter.present_window(), demand.id));
    let event = strike.or(must_write.then_some(Event::Expire))?;
    // A script's set may have no expiry, and is about to get one.
    let newest = newest.or_else(|| record.death.is_none().then(|| record.newest(meter, ledger))?);
    newest.into_iter().for_each(|newest| terms.keep_for(meter, newest));
    let life = newest.map(|newest| Life::of_charge(meter, record.clock.back_to(newest), newest));
    Some(writes::of_terms(record, &terms, life.unwrap_or_default(), ledger, event))
}
