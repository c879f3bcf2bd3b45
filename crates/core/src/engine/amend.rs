//! The calls that change a key without a rule: settling, refunds, bans, overrides and resets.

use super::clock::Clock;
use super::ledger::{Charge, Edit, Event, Held, KEEP_ALL, Ledger, Write};
use super::lifetime::Life;
use super::meter::Meter;
use super::placing::{Placing, moves_to};
use super::record::Record;
use super::request::Amendment;
use super::terms::{InUse, Term, Terms};
use super::{entries, writes};
use crate::error::Error;
use crate::limit::{MAX_SPAN, MAX_STAMP, Quotas, Span, rule_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amended {
    /// What the command replies with. `None` if the key no longer has the charge that was named.
    pub reply: Option<u64>,
    pub event: Option<Event>,
}

/// The reply, and what to write.
type Planned<'a> = (u64, Option<Write<'a>>);

pub fn amend(
    amendment: &Amendment<'_>,
    ledger: &mut impl Ledger,
    clock: Clock,
) -> Result<Amended, Error> {
    let (reply, write) = match *amendment {
        Amendment::Settle(name, units) | Amendment::Refund(name, units) => {
            let Some(held) = entries::by_receipt(ledger, name, clock.now) else {
                return Ok(Amended { reply: None, event: None });
            };
            match amendment {
                Amendment::Refund(..) => refund(clock, name, held, units.get()),
                _ if held.cost == 0 => return Err(Error::BucketReceipt),
                _ => (
                    held.units,
                    settle(ledger, clock, name, [held, Held { units: units.get(), ..held }]),
                ),
            }
        }
        Amendment::Ban(span) => ban(&Record::read(ledger, clock), ledger, span),
        Amendment::Override(span, ref quotas) => {
            set_override(&Record::read(ledger, clock), ledger, span, quotas)?
        }
        Amendment::Reset => reset(&Record::read(ledger, clock), ledger),
    };
    if let Some(write) = &write {
        write.edit.as_ref().map_or(Ok(()), |edit| ledger.check(edit))?;
        ledger.commit(write);
    }
    Ok(Amended { reply: Some(reply), event: write.map(|write| write.event) })
}

fn refund(clock: Clock, name: &[u8], held: Held, most: u64) -> Planned<'_> {
    let after = Held { units: held.units.saturating_sub(most), ..held };
    (held.units - after.units, writes::in_place(name, [held, after], Event::Refund, clock.now))
}

/// A charge that grows moves to the call's time, if that is later. Nothing is dropped, since a
/// replay that leaves `AT` out would lose everything.
fn settle<'a>(
    ledger: &mut impl Ledger,
    clock: Clock,
    name: &'a [u8],
    change @ [before, after]: [Held; 2],
) -> Option<Write<'a>> {
    let (now, event) = (clock.now, Event::Settle);
    if after.units <= before.units {
        return writes::in_place(name, change, event, now);
    }
    let mut record = Record::read(ledger, clock);
    // The charge may be of another window than the recorded one.
    record.terms.iter_mut().for_each(|terms| terms.keep_moved(before.time));
    let (record, held) = (&record, Held { time: now, stamp: now, entry: now, ..after });
    let mut terms = record.to_terms();
    if let Some(rule) = &record.rule(ledger) {
        let meter = &Meter::of(rule, now);
        let placing = Placing { record, rule, meter, event, may_drop: false };
        if !before.is_pooled && moves_to(meter, &before, now) {
            return Some(placing.place(ledger, Some(name), held, Some(before)));
        }
        // Format 2 did not pool its `FIXED` charges, but stamped them with their period's end.
        let is_fixed = before.is_pooled || before.entry == meter.stamp(before.entry);
        if !meter.is_fixed() || is_fixed || before.entry >= now {
            return placing.amend(ledger, name, change);
        }
        terms.frozen = terms.frozen.max(Some(now));
    } else if before.entry >= now {
        return writes::in_place(name, change, event, now);
    } else {
        // With no rule to go by, the key lives as long after the charge as it was going to.
        let life =
            record.death.map_or(0, |death| (death - before.time).clamp(0, 2 * MAX_SPAN as i64));
        terms.keep(InUse { lookback: MAX_STAMP, term: Term::starting(now, life) });
    }
    let (name, replaces, horizon, drop_through) = (Some(name), Some(before), KEEP_ALL, KEEP_ALL);
    let edit =
        Edit::Charge(Charge { held, name, replaces, horizon, drop_through, ..Charge::default() });
    Some(Write {
        edit: Some(edit),
        ..writes::of_terms(record, &terms, Life::default(), ledger, event)
    })
}

fn ban(record: &Record, ledger: &mut impl Ledger, span: Span) -> Planned<'static> {
    let (earlier, left) = (record.to_terms(), record.ban_end() - record.clock.now);
    let lifts = earlier.ban.is_some() || earlier.strikes.is_some();
    let terms = Terms { ban: term(record, span), strikes: None, ..earlier };
    let event = terms.ban.and(Some(Event::Ban)).or(lifts.then_some(Event::Unban));
    (left as u64, event.map(|event| replacing(record, &terms, ledger, event, left)))
}

fn set_override(
    record: &Record,
    ledger: &mut impl Ledger,
    span: Span,
    quotas: &Quotas,
) -> Result<Planned<'static>, Error> {
    let overriding = term(record, span).map(|term| (term, quotas.clone()));
    if let Some(rule) = overriding.as_ref().and_then(|_| record.rule(ledger))
        && !quotas.iter().all(|quota| rule.quotas.iter().any(|own| own.window == quota.window))
    {
        return Err(Error::OverrideWindow(rule_word(&rule.quotas).as_str().into()));
    }
    let (earlier, left) = (record.to_terms(), record.override_end() - record.clock.now);
    let changes = overriding.is_some() || earlier.overriding.is_some();
    let terms = Terms { overriding, ..earlier };
    Ok((left as u64, changes.then(|| replacing(record, &terms, ledger, Event::Override, left))))
}

fn term(record: &Record, span: Span) -> Option<Term> {
    (span.millis() > 0).then(|| Term::starting(record.clock.now, span.millis()))
}

/// Records `terms`, in which one that had `left` milliseconds to run has been replaced or lifted.
/// The key is not kept any longer for the sake of that one.
fn replacing(
    record: &Record,
    terms: &Terms,
    ledger: &mut impl Ledger,
    event: Event,
    left: i64,
) -> Write<'static> {
    let (write, now) =
        (writes::of_terms(record, terms, Life::default(), ledger, event), record.clock.now);
    let units = record.rule(ledger).map(|rule| Meter::of(&rule, now)).and_then(|meter| {
        Some(Life::of_charge(&meter, record.clock, record.newest(&meter, ledger)?.max(now)))
    });
    let needed = units.unwrap_or_default().and(Life::of_terms(terms)).given.max(now + 1);
    let sooner = (left > 0 && Some(needed) < record.death).then(|| record.clock.to_server(needed));
    Write { expiry: write.expiry.or(sooner), ..write }
}

fn reset(record: &Record, ledger: &mut impl Ledger) -> Planned<'static> {
    if !writes::exists(ledger) {
        return (0, None);
    }
    let terms = Terms { overriding: record.to_terms().overriding, ..Terms::none(record.clock) };
    let expiry =
        terms.overriding.is_some().then(|| record.clock.to_server(Life::of_terms(&terms).given));
    let write = writes::of_terms(record, &terms, Life::default(), ledger, Event::Reset);
    (1, Some(Write { edit: Some(Edit::Clear), expiry, ..write }))
}
