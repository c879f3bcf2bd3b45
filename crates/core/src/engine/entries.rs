//! Finding a charge, and the entry that holds it.

use super::ledger::{Held, Ledger};
use super::receipt::Receipt;
use crate::limit::Stamp;

/// The stamp of the first entry at or after `time`.
pub fn first_from(ledger: &mut impl Ledger, time: i64) -> Option<Stamp> {
    let later = ledger.units_after(time - 1).checked_sub(1)?;
    ledger.last_to_leave(later)
}

/// The stamp of the last entry at or before `time`.
pub fn last_through(ledger: &mut impl Ledger, time: i64) -> Option<Stamp> {
    let later = if ledger.has_after(time) { ledger.units_after(time) } else { 0 };
    ledger.last_to_leave(later).filter(|&stamp| stamp <= time)
}

/// The charge that has this ID at `now`.
pub fn by_id(ledger: &mut impl Ledger, id: &[u8], now: i64) -> Option<Held> {
    let held = ledger.named(id)?;
    living(ledger, held, now)
}

/// The same for an ID or a receipt.
pub fn by_receipt(ledger: &mut impl Ledger, text: &[u8], now: i64) -> Option<Held> {
    let Some(held) = ledger.named(text) else {
        let most = Receipt::parse(text)?.charge(ledger.salt()?)?;
        return in_entry(ledger, most);
    };
    living(ledger, held, now)
}

fn living(ledger: &mut impl Ledger, held: Held, now: i64) -> Option<Held> {
    let held = Some(held).filter(|held| held.units > 0 && !held.has_lapsed(now))?;
    if held.is_pooled { in_entry(ledger, held) } else { Some(held) }
}

/// `held` with the stamp that its entry has now, and no more units than that has.
fn in_entry(ledger: &mut impl Ledger, held: Held) -> Option<Held> {
    let entry = first_from(ledger, held.time).filter(|&entry| entry <= held.stamp)?;
    let units = ledger.units_after(entry - 1).saturating_sub(ledger.units_after(entry));
    Some(Held { entry, units: units.min(held.units), ..held }).filter(|held| held.units > 0)
}
