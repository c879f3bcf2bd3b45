//! What a key records besides its charges, as one call finds it.

use super::clock::Clock;
use super::ledger::Ledger;
use super::meter::Meter;
use super::terms::Terms;
use super::{entries, notes};
use crate::limit::{Quota, Rule, Stamp};

#[derive(Clone, Debug)]
pub struct Record {
    pub clock: Clock,
    /// When the key expires, on the call's clock.
    pub death: Option<i64>,
    /// Most keys have none.
    pub terms: Option<Box<Terms>>,
    /// Where the rule starts in the key's notes, or 0 if it has no notes.
    rule_start: usize,
}

/// The rule of the key's latest charge, if it has recorded one.
pub fn recorded_rule(ledger: &impl Ledger, clock: Clock) -> Option<Rule> {
    Record::read(ledger, clock).rule(ledger)
}

impl Record {
    pub fn read(ledger: &impl Ledger, clock: Clock) -> Self {
        let death = ledger.expiry().map(|expiry| clock.to_call(expiry));
        let (terms, rule_start) = match ledger.notes() {
            [] => (None, 0),
            [0, ..] => (None, 1),
            bytes => notes::read_terms(bytes, clock, death),
        };
        Self { clock, death, terms, rule_start }
    }

    /// The recorded rule, from the ledger that this was read from.
    pub fn rule(&self, ledger: &impl Ledger) -> Option<Rule> {
        notes::read_rule(&ledger.notes()[self.rule_start..])
    }

    /// Whether that is `rule`. Every charge asks, and comparing is quicker than decoding.
    pub fn has_rule(&self, ledger: &impl Ledger, rule: &Rule) -> bool {
        notes::is_rule(&ledger.notes()[self.rule_start..], rule)
    }

    /// The key's terms, to be changed and written back.
    pub fn to_terms(&self) -> Terms {
        match &self.terms {
            Some(terms) => Terms::clone(terms),
            None if self.rule_start == 0 => Terms::inherited(self.clock, self.death),
            None => Terms::none(self.clock),
        }
    }

    /// The call's own time if the key is not banned.
    pub fn ban_end(&self) -> i64 {
        let ban = self.terms.as_ref().and_then(|terms| terms.ban);
        ban.map_or(self.clock.now, |ban| ban.until.max(self.clock.now))
    }

    /// The same for its override.
    pub fn override_end(&self) -> i64 {
        let overriding = self.terms.as_ref().and_then(|terms| terms.overriding.as_ref());
        overriding.map_or(self.clock.now, |(term, _)| term.until.max(self.clock.now))
    }

    /// `quota`, with the limit that is in force at `time`.
    pub fn in_force(&self, quota: Quota, time: i64) -> Quota {
        self.terms.as_ref().and_then(|_| self.overridden(quota, time)).unwrap_or(quota)
    }

    /// What the override puts in the place of `quota` at `time`, if anything.
    pub fn overridden(&self, quota: Quota, time: i64) -> Option<Quota> {
        let (term, quotas) = self.terms.as_ref()?.overriding.as_ref()?;
        let named = quotas.iter().filter(|other| other.window == quota.window && time < term.until);
        named.min_by_key(|other| other.limit).copied()
    }

    /// No booking is later than this, if the key can tell. Only a wrong clock or an edit by hand
    /// can have put a stamp past it.
    pub fn last_booking(&self) -> Option<i64> {
        let windows = self.terms.iter().flat_map(|terms| &terms.windows);
        windows.map(|window| window.term.end_from(self.clock.now)).max().max(self.death)
    }

    /// The latest stamp that the key must outlive. One from a wrong clock could keep it for years.
    pub fn newest(&self, meter: &Meter, ledger: &mut impl Ledger) -> Option<Stamp> {
        let bound = meter.reach(self.clock.now).max(self.last_booking().unwrap_or(0));
        entries::last_through(ledger, bound)
    }

    /// The same, or a later one that counts on the server's clock while the call's is behind.
    pub fn newest_in_use(&self, meter: &Meter, ledger: &mut impl Ledger) -> Option<Stamp> {
        let server = self.clock.server;
        let on_server = entries::last_through(ledger, meter.reach(server));
        self.newest(meter, ledger).max(on_server.filter(|&stamp| meter.last_use(stamp) > server))
    }
}
