//! The calls that change a key without a rule: settling, refunds, bans, overrides and resets.

use super::clock::Clock;
use super::entries;
use super::ledger::{Charge, Edit, Event, Held, Ledger, Write};
use super::lifetime::Life;
use super::meter::Meter;
use super::request::Amendment;
use super::terms::{InUse, Term, Terms};
use super::writes::{self, Placing};
use crate::error::Error;
use crate::limit::{MAX_SPAN, MAX_STAMP, Quotas, Span, rule_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amended {
    /// What the command replies with. `None` if the key no longer has the charge that was named.
    pub reply: Option<u64>,
    pub event: Option<Event>,
}

type Planned<'a> = (Option<u64>, Option<Write<'a>>);

pub fn amend(
    amendment: &Amendment<'_>,
    ledger: &mut impl Ledger,
    clock: Clock,
) -> Result<Amended, Error> {
    let (reply, write) = match *amendment {
        Amendment::Settle(name, units) => settle(ledger, clock, name, units.get())?,
        Amendment::Refund(name, units) => refund(ledger, clock, name, units.get())?,
        Amendment::Ban(span) => ban(ledger, clock, span),
        Amendment::Override(span, ref quotas) => set_override(ledger, clock, span, quotas)?,
        Amendment::Reset => reset(ledger, clock),
    };
    write.iter().for_each(|write| ledger.commit(write));
    Ok(Amended { reply, event: write.map(|write| write.event) })
}

fn refund<'a>(
    ledger: &mut impl Ledger,
    clock: Clock,
    name: &'a [u8],
    most: u64,
) -> Result<Planned<'a>, Error> {
    let Some(held) = entries::by_receipt(ledger, name, clock.now) else { return Ok((None, None)) };
    let change = [held, Held { units: held.units.saturating_sub(most), ..held }];
    Ok((
        Some(held.units.min(most)),
        writes::in_place(ledger, name, change, Event::Refund, clock.now)?,
    ))
}

fn settle<'a>(
    ledger: &mut impl Ledger,
    clock: Clock,
    name: &'a [u8],
    units: u64,
) -> Result<Planned<'a>, Error> {
    let Some(held) = entries::by_receipt(ledger, name, clock.now) else { return Ok((None, None)) };
    if held.cost == 0 {
        return Err(Error::BucketReceipt);
    }
    let may_move = units > held.units && !held.is_pooled;
    let write = match may_move.then(|| raise(ledger, clock, name, held, units)).flatten() {
        Some(moved) => Some(moved?),
        None => writes::in_place(
            ledger,
            name,
            [held, Held { units, ..held }],
            Event::Settle,
            clock.now,
        )?,
    };
    Ok((Some(held.units), write))
}

/// Moves a charge to the call's time with more units, if that is later. It drops nothing, since a
/// replay that leaves `AT` out would lose everything.
fn raise<'a>(
    ledger: &mut impl Ledger,
    clock: Clock,
    name: &'a [u8],
    before: Held,
    units: u64,
) -> Option<Result<Write<'a>, Error>> {
    let (mut terms, now, event) = (Terms::read(ledger, clock), clock.now, Event::Settle);
    let held = Held { cost: before.cost, lapse: before.lapse, ..Held::new(now, units) };
    let charge = Charge {
        held,
        name: Some(name),
        replaces: Some(before),
        horizon: -1,
        drop_through: -1,
        ..Charge::default()
    };
    if let Some(rule) = &terms.rule(ledger) {
        let meter = &Meter::of(rule, now);
        let placing = Placing { terms: &terms, rule, meter, event, may_drop: false };
        return writes::moves_to(meter, &before, now).then(|| placing.write(ledger, charge));
    }
    // With no rule to go by, the key lives as long after the charge as it was going to.
    (before.entry < now).then(|| {
        let life =
            terms.death.map_or(0, |death| (death - before.time).clamp(0, 2 * MAX_SPAN as i64));
        terms.keep(InUse { lookback: MAX_STAMP, term: Term::starting(now, life) });
        let edit = Edit::Charge(charge);
        ledger.check(&edit)?;
        Ok(Write { edit: Some(edit), ..writes::of_terms(&terms, Life::default(), ledger, event) })
    })
}

fn ban(ledger: &mut impl Ledger, clock: Clock, span: Span) -> Planned<'static> {
    let mut terms = Terms::read(ledger, clock);
    let left = terms.ban_end() - clock.now;
    let (earlier, strikes) =
        (std::mem::replace(&mut terms.ban, term(clock, span)), terms.strikes.take());
    let event = terms.ban.and(Some(Event::Ban));
    let event = event.or((earlier.is_some() || strikes.is_some()).then_some(Event::Unban));
    (Some(left as u64), event.map(|event| replacing(&terms, ledger, event, left)))
}

fn set_override(
    ledger: &mut impl Ledger,
    clock: Clock,
    span: Span,
    quotas: &Quotas,
) -> Result<Planned<'static>, Error> {
    let (mut terms, new) = (Terms::read(ledger, clock), term(clock, span));
    if let Some(rule) = new.and_then(|_| terms.rule(ledger))
        && !quotas.iter().all(|quota| rule.quotas.iter().any(|own| own.window == quota.window))
    {
        return Err(Error::OverrideWindow(rule_word(&rule.quotas).as_str().into()));
    }
    let left = terms.override_end() - clock.now;
    let earlier = std::mem::replace(&mut terms.overriding, new.map(|term| (term, quotas.clone())));
    let changes = new.is_some() || earlier.is_some();
    Ok((Some(left as u64), changes.then(|| replacing(&terms, ledger, Event::Override, left))))
}

fn term(clock: Clock, span: Span) -> Option<Term> {
    (span.millis() > 0).then(|| Term::starting(clock.now, span.millis()))
}

/// Records `terms`, in which one that had `left` milliseconds to run has been replaced or lifted.
/// The key is not kept any longer for the sake of that one.
fn replacing(terms: &Terms, ledger: &mut impl Ledger, event: Event, left: i64) -> Write<'static> {
    let (write, now) = (writes::of_terms(terms, Life::default(), ledger, event), terms.clock.now);
    if left == 0 {
        return write;
    }
    let units = terms.rule(ledger).map(|rule| Meter::of(&rule, now)).and_then(|meter| {
        Some(Life::of_charge(&meter, now, terms.newest(&meter, ledger)?.max(now)))
    });
    let needed = units.unwrap_or_default().and(Life::of_terms(terms)).given.max(now + 1);
    let sooner = (Some(needed) < terms.death).then(|| terms.clock.to_server(needed));
    Write { expiry: write.expiry.or(sooner), ..write }
}

fn reset(ledger: &mut impl Ledger, clock: Clock) -> Planned<'static> {
    if !writes::exists(ledger) {
        return (Some(0), None);
    }
    let (windows, ban, strikes, frozen, death) = Default::default();
    let terms = Terms { windows, ban, strikes, frozen, death, ..Terms::read(ledger, clock) };
    let expiry = terms.overriding.as_ref().and_then(|_| Life::of_terms(&terms).expiry(&terms));
    let write = writes::of_terms(&terms, Life::default(), ledger, Event::Reset);
    (Some(1), Some(Write { edit: Some(Edit::Clear), expiry, ..write }))
}
