//! The writes that need no rule.

use super::ledger::{Edit, Event, Held, Ledger, Write};
use super::lifetime::Life;
use super::notes;
use super::record::Record;
use super::terms::Terms;

/// Changes a charge in the entry where it is. `None` if nothing changes.
pub fn in_place(
    name: &[u8],
    [before, after]: [Held; 2],
    event: Event,
    now: i64,
) -> Option<Write<'_>> {
    let edit = (before != after).then_some(Edit::Amend { name, before, after })?;
    Some(Write { event, now, edit: Some(edit), ..Write::default() })
}

/// Records `terms`, and makes the key outlive them and `life`. If a key that has notes has no
/// expiry, someone removed it, and only a charge sets it again.
pub fn of_terms(
    record: &Record,
    terms: &Terms,
    life: Life,
    ledger: &mut impl Ledger,
    event: Event,
) -> Write<'static> {
    let may_expire = record.death.is_some() || ledger.notes().is_empty();
    let expiry = life.and(Life::of_terms(terms)).expiry(record).filter(|_| may_expire);
    let notes = Some(notes::write(terms, record.rule(ledger).as_ref()));
    Write { event, now: record.clock.now, edit: None, notes, expiry }
}

pub fn exists(ledger: &mut impl Ledger) -> bool {
    !ledger.notes().is_empty() || ledger.has_after(-1)
}
