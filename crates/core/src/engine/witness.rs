//! The life of a sorted set, which has no room for a rule. Its expiry is the witness of its windows.
//!
//! Every charge leaves the expiry at least two of its windows after the newest stamp. So no window
//! in use is longer than what the key has left to live, and it is always safe to drop the entries
//! older than that. A window drops all that it does not count only when it knows that it is alone:
//!
//! - A window that is alone leaves a gap of exactly two windows. Any other charge leaves an odd gap,
//!   so no window can take another's expiry for its own by chance.
//! - A gap of two windows and 1 ms says that the last to charge was this window, on trial. It drops
//!   nothing, so the oldest entry's age shows when the trial has lasted a window. Any longer window
//!   would have moved the expiry by then, or is out of use.

use super::entries;
use super::ledger::{KEEP_ALL, Ledger};
use super::meter::Meter;
use super::record::Record;
use crate::limit::Stamp;

/// One charge can drop this many entries.
const FEW: u64 = 100;

/// The expiry to set after a charge at `stamp`, and the latest stamp that no other window can need.
pub fn after_charge(
    record: &Record,
    meter: &Meter,
    ledger: &mut impl Ledger,
    stamp: Stamp,
) -> (Option<i64>, Stamp) {
    let set = |time| Some(record.clock.to_server(time)).filter(|_| Some(time) != record.death);
    let (now, window) = (record.clock.now, meter.window());
    let (Some(death), Some(newest)) = (record.death, record.newest(meter, ledger)) else {
        return (set(stamp + 2 * window), Stamp::MAX);
    };
    let (last, gap, life) = (newest.max(stamp), death - newest, death - now);
    let own = last + 2 * window;
    // With `AT`, the gap changes as the server's clock runs, so only a far expiry means anything.
    // It is set again only when half a window is gone, so a window may be twice the life left.
    if now != record.clock.server {
        return match gap.min(life) > 2 * window {
            true => (set(death.max(own)), now - 2 * life),
            false => (set(if death < own - window / 2 { own } else { death }), Stamp::MAX),
        };
    }
    let is_on_trial = gap == 2 * window + 1 && last == now;
    let has_passed = |ledger| entries::first_from(ledger, 0) < Some(now - gap - window);
    let (expiry, droppable) =
        if gap == 2 * window || life <= window || (is_on_trial && has_passed(ledger)) {
            (own, Stamp::MAX)
        } else if is_on_trial {
            (own + 1, KEEP_ALL)
        } else {
            // A trial must start with no entry older than the key has left to live. Bookings keep
            // such entries, and a charge drops only so many.
            let mut backlog =
                || ledger.units_after(-1).saturating_sub(ledger.units_after(now - life));
            let may_start = last == now && (death > own + 1 || backlog() <= FEW);
            let expiry = death.max(own + if may_start { 1 } else { 3 });
            let is_gap_even = (expiry - last) % 2 == 0;
            (expiry ^ i64::from(is_gap_even), now - life)
        };
    (set(expiry), droppable)
}
