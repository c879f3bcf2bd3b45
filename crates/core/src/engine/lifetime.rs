//! How long a key must live. Times here are on the call's clock.
//!
//! A key is given more life than it needs. So most charges have no expiry to write.

use super::clock::Clock;
use super::meter::Meter;
use super::record::Record;
use super::terms::{Term, Terms};
use crate::limit::Stamp;

/// How much longer than a ban, an override or a count of denials the key is kept, at most.
const MARGIN: i64 = 60_000;

/// The least life that is left alone, and what is given in place of less.
#[derive(Clone, Copy, Debug, Default)]
pub struct Life {
    pub least: i64,
    pub given: i64,
}

impl Life {
    /// For a charge at `stamp`: two windows, or through the next period. Half a window is kept in hand
    /// for `AT`, which may run somewhat slower than the server's clock.
    pub fn of_charge(meter: &Meter, clock: Clock, stamp: Stamp) -> Self {
        let window = meter.window();
        if meter.is_fixed() {
            let given = meter.last_use(stamp);
            return Self { least: given - window / 64, given };
        }
        let given = meter.bucket(stamp).0.max(clock.now) + 2 * window;
        let spare = if clock.now == clock.server { 0 } else { given - window / 2 };
        Self { least: spare.max(meter.end_of(stamp)), given }
    }

    pub fn of_terms(terms: &Terms) -> Self {
        let life = |term: Term, margin: i64| {
            let until = term.end_from(terms.clock.now);
            Self {
                least: until - terms.clock.drift(term.length()),
                given: until + term.length().min(margin),
            }
        };
        let windows = terms.windows.iter().map(|window| life(window.term, 0));
        let strikes = terms.strikes.as_ref().map(|strikes| strikes.term);
        let overriding = terms.overriding.as_ref().map(|&(term, _)| term);
        let others = [terms.ban, strikes, overriding].into_iter().flatten();
        windows.chain(others.map(|term| life(term, MARGIN))).fold(Self::default(), Self::and)
    }

    pub fn and(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), given: self.given.max(other.given) }
    }

    /// The expiry to set, on the server's clock, if the key has none or too near a one.
    pub fn expiry(self, record: &Record) -> Option<i64> {
        record
            .death
            .is_none_or(|death| death < self.least)
            .then(|| record.clock.to_server(self.given))
    }
}
