//! When a key expires.

use sliding_window_core::{Rule, Stamp};

/// A charge, and the two clocks that it was made under.
pub struct Lifetime {
    pub rule: Rule,
    pub stamp: Stamp,
    /// How far ahead the charge was reserved.
    pub delay: i64,
    /// The call's time, which `AT` can put anywhere.
    pub now: i64,
    pub server_now: i64,
}

impl Lifetime {
    /// The expiry to set, on the server's clock, unless `current` will do.
    ///
    /// A key must outlive its units and may stay for two windows after a charge. Taking both
    /// windows means that most charges have no expiry to write or replicate.
    #[inline]
    pub fn expiry(&self, current: Option<i64>, newest: Stamp) -> Option<i64> {
        let on_server = |time: i64| time - self.now + self.server_now;
        let mut needed = on_server(self.rule.end_of(self.stamp));
        if newest > self.stamp
            && let Some(current) = current
        {
            // A stamp from past the key's own life is not a reservation: a wrong clock or a hand
            // put it there. Living until it leaves could hold its units for years.
            let is_reservation = on_server(newest) <= current;
            needed = needed.max(if is_reservation {
                on_server(self.rule.end_of(newest))
            } else {
                current
            });
        }
        let allowed = needed.max(self.server_now + self.delay + 2 * self.rule.window.millis());
        match current {
            Some(current) if (needed..=allowed).contains(&current) => None,
            _ => Some(allowed),
        }
    }
}
