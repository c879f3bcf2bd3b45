//! A shortcut for the usual call: one limit with no ID, on a key that has recorded its rule and has
//! no ban, booking or other window. It takes the same measures as the steps of [`super::charge`],
//! but carries nothing from one to the next. A test holds it to the same replies and bytes.

use std::slice;

use super::clock::Clock;
use super::decide::{Standing, Verdict};
use super::ledger::{Charge, Edit, Event, Held, Ledger, Write};
use super::lifetime::Life;
use super::meter::Meter;
use super::placing::landmarks;
use super::reading::Reading;
use super::record::Record;
use super::request::{Claim, Mode, Options};
use super::status::{Field, Status};
use super::terms::Terms;
use super::{Effect, Outcome, report};

/// `None`, with nothing changed, for any other call.
pub fn charge_as_usual(
    claim: &Claim<'_>,
    options: &Options,
    ledger: &mut impl Ledger,
    clock: Clock,
) -> Option<Outcome<[Effect; 1]>> {
    let (Claim { limit, demand, .. }, now) = (claim, clock.now);
    let (rule, cost) = (&limit.rule, demand.cost.get());
    let has_options = demand.id.is_some() || limit.shadow || options.mode != Mode::Try;
    if has_options || cost == 0 || now > clock.server {
        return None;
    }
    let (longest, record) = (Meter::of(rule, now), Record::read(ledger, clock));
    let (stamp, death) = (longest.stamp(now), record.death?);
    let is_at_most_overridden = record.terms.as_deref().is_none_or(|terms| {
        let Terms { ban: None, frozen: None, is_stale: false, windows, .. } = terms else {
            return false;
        };
        windows.is_empty() && death >= Life::of_terms(terms).least
    });
    if longest.is_fixed() || ledger.has_after(stamp) || !is_at_most_overridden {
        return None;
    }
    let mut is_over = false;
    for &quota in &rule.quotas {
        let meter = longest.with(record.in_force(quota, now));
        is_over =
            is_over || meter.usage_without(ledger, now, 0).used.saturating_add(cost) > meter.limit;
    }

    let held = Held { time: now, ..Held::new(stamp, cost) };
    let (verdict, effect) = if is_over {
        (limit.ban.is_none() && death >= longest.end_of(stamp)).then_some(())?;
        (Verdict::Denied { is_joint: false }, (Standing::Blocked, None))
    } else {
        record.has_rule(ledger, rule).then_some(())?;
        let horizon = longest.droppable(now);
        let landmarks = landmarks(rule, &longest, [now, now], horizon);
        let charge =
            Charge { held, horizon, drop_through: horizon, landmarks, ..Charge::default() };
        let life = Life::of_charge(&longest, clock, stamp);
        let life = record.terms.as_deref().map_or(life, |terms| life.and(Life::of_terms(terms)));
        let (edit, expiry) = (Some(Edit::Charge(charge)), life.expiry(&record));
        let write = Write { event: Event::Charge, now, edit, notes: None, expiry };
        ledger.check(write.edit.as_ref()?).ok()?;
        ledger.commit(&write);
        (Verdict::Admitted { delay: 0 }, (Standing::Admitted, Some(Event::Charge)))
    };
    let statuses = match options.fields.is_empty() {
        true => Vec::new(),
        false => statuses(claim, options, ledger, clock, verdict, held),
    };
    Some(Outcome { verdict, limits: [effect], statuses })
}

#[inline(never)]
fn statuses(
    claim: &Claim<'_>,
    options: &Options,
    ledger: &mut impl Ledger,
    clock: Clock,
    verdict: Verdict,
    held: Held,
) -> Vec<Status> {
    let (mut after, fields) = (Reading::new(claim, Mode::Try, ledger, clock), options.fields);
    after.over = matches!(verdict, Verdict::Denied { .. });
    let mut statuses =
        report::report(slice::from_ref(&after), slice::from_mut(ledger), verdict, fields);
    if fields.has(Field::Receipt) && !after.over {
        statuses[0].receipt = Some(ledger.receipt(&held));
    }
    statuses
}
