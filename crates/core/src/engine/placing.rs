//! Writing a charge under a rule: its entry, and the notes and the life that the key needs for it.

use arrayvec::ArrayVec;

use super::ledger::{Charge, Edit, Event, Held, KEEP_ALL, Ledger, Write, stays_a_set};
use super::lifetime::Life;
use super::meter::Meter;
use super::record::Record;
use super::terms::Terms;
use super::{entries, notes, witness, writes};
use crate::limit::{Rule, Stamp};

/// Whether `held` would get a later entry by moving to `time`. A `FIXED` charge stays in its
/// period, and a booking never moves earlier.
pub fn moves_to(meter: &Meter, held: &Held, time: i64) -> bool {
    !meter.is_fixed() && held.entry < meter.stamp(time)
}

#[derive(Clone, Copy)]
pub struct Placing<'r> {
    pub record: &'r Record,
    pub rule: &'r Rule,
    /// That of the rule's longest window.
    pub meter: &'r Meter,
    pub event: Event,
    pub may_drop: bool,
}

impl Placing<'_> {
    /// Gives `held` an entry at its time.
    pub fn place<'a>(
        self,
        ledger: &mut impl Ledger,
        name: Option<&'a [u8]>,
        held: Held,
        replaces: Option<Held>,
    ) -> Write<'a> {
        let Self { record, meter, event, .. } = self;
        let (now, stamp) = (record.clock.now, meter.stamp(held.time));
        let (mut entry, mut absorbs, mut notes) = (stamp, None, None);
        let witness =
            ledger.salt().is_none().then(|| witness::after_charge(record, meter, ledger, stamp));
        let (expiry, droppable) = if let Some(witness) =
            witness.filter(|_| stays_a_set(ledger, held.units))
        {
            witness
        } else {
            let far = (held.time > now && stamp > meter.reach(now)).then_some(stamp);
            // A sorted set that moves to the packed store may know that it has no other window.
            let is_alone = witness.is_some_and(|(_, droppable)| droppable == Stamp::MAX);
            let revised = (far.is_some() || !self.is_recorded(ledger))
                .then(|| self.revise(ledger, far, is_alone));
            let terms = revised.as_deref().or(record.terms.as_deref());
            notes = revised.as_ref().map(|terms| notes::write(terms, Some(self.rule)));
            if meter.is_fixed() {
                (entry, absorbs) =
                    self.pool(ledger, terms.and_then(|terms| terms.frozen), held.time);
            }
            let booked = ledger.has_after(stamp).then(|| record.newest(meter, ledger)).flatten();
            let life = Life::of_charge(meter, record.clock, booked.unwrap_or(stamp).max(stamp));
            let life = terms.map_or(life, |terms| life.and(Life::of_terms(terms)));
            (life.expiry(record), terms.map_or(Stamp::MAX, Terms::droppable))
        };
        let horizon = if self.may_drop { self.horizon(ledger) } else { KEEP_ALL };
        let drop_through = horizon.min(droppable);
        let landmarks = landmarks(self.rule, meter, [now, held.time], drop_through);
        let held = Held { stamp, entry, is_pooled: meter.is_fixed(), ..held };
        let charge = Charge { held, name, replaces, absorbs, horizon, drop_through, landmarks };
        Write { event, now, edit: Some(Edit::Charge(charge)), notes, expiry }
    }

    /// Changes a charge where it is. The key must still keep it for as long as this rule counts it.
    #[inline(never)]
    pub fn amend<'a>(
        self,
        ledger: &mut impl Ledger,
        name: &'a [u8],
        change: [Held; 2],
    ) -> Option<Write<'a>> {
        let (Self { record, meter, rule, event, .. }, held) = (self, change[1]);
        let (now, drift) = (record.clock.now, record.clock.drift(meter.window()));
        let write = writes::in_place(name, change, event, now);
        if held.units == 0 || held.entry <= meter.horizon(now) {
            return write;
        }
        let is_new = !stays_a_set(ledger, held.units) && !record.has_rule(ledger, rule);
        let notes = is_new.then(|| notes::write(&self.revise(ledger, None, false), Some(rule)));
        let life = Life::of_charge(meter, record.clock.back_to(held.time), held.entry);
        let expiry = Life { least: life.least - drift, ..life }.expiry(record);
        let blank = (is_new || expiry.is_some()).then(|| Write { event, now, ..Write::default() });
        write.or(blank).map(|write| Write { notes, expiry, ..write })
    }

    /// A caller whose clock is ahead must not wipe what counts for everyone else.
    fn horizon(self, ledger: &mut impl Ledger) -> Stamp {
        let (now, server) = (self.record.clock.now, self.record.clock.server);
        let is_ahead = now > server && self.meter.usage(ledger, server).used > 0;
        self.meter.droppable(if is_ahead { server } else { now })
    }

    /// Whether the key's notes have the rule, and nothing that has ended.
    fn is_recorded(self, ledger: &impl Ledger) -> bool {
        let is_stale = |terms: &Terms| terms.is_stale || self.still_frozen(terms) != terms.frozen;
        !self.record.terms.as_deref().is_some_and(is_stale)
            && self.record.has_rule(ledger, self.rule)
    }

    fn still_frozen(self, terms: &Terms) -> Option<Stamp> {
        terms.frozen.filter(|&frozen| frozen > self.meter.horizon(self.record.clock.now))
    }

    /// The terms to record with the rule. The rule before it is now another window in use, and so
    /// is its own up to a `far` booking, which the key then knows of whatever is done to its expiry.
    #[cold]
    fn revise(self, ledger: &mut impl Ledger, far: Option<Stamp>, is_alone: bool) -> Box<Terms> {
        let Self { record, meter, .. } = self;
        let mut terms =
            Box::new(if is_alone { Terms::none(record.clock) } else { record.to_terms() });
        terms.frozen = self.still_frozen(&terms);
        let recorded = record.rule(ledger).map(|rule| Meter::of(&rule, record.clock.now));
        if !recorded.is_some_and(|recorded| recorded.is_like(meter)) {
            terms.frozen = meter.is_fixed().then(|| self.last_foreign(ledger)).flatten();
            if let Some(recorded) = &recorded
                && let Some(newest) = record.newest_in_use(recorded, ledger)
            {
                terms.keep_for(recorded, newest);
            }
        }
        far.into_iter().for_each(|stamp| terms.keep_for(meter, stamp));
        terms
    }

    /// The newest entry that a `FIXED` rule finds as it takes a key over. One at the period's very
    /// end, as format 2 made them, has nowhere to move and so can be passed over.
    fn last_foreign(self, ledger: &mut impl Ledger) -> Option<Stamp> {
        let end = self.meter.stamp(self.record.clock.now);
        let newest = self.record.newest(self.meter, ledger)?;
        if newest == end { entries::last_through(ledger, end - 1) } else { Some(newest) }
    }

    /// A period's usage is one entry, at the time of its latest charge. So a key of any traffic is
    /// small, and another rule finds that usage neither forgotten nor in its future. This gives
    /// the entry for a charge at `time`, and the earlier one that moves up to it.
    #[inline(never)]
    fn pool(
        self,
        ledger: &mut impl Ledger,
        frozen: Option<Stamp>,
        time: i64,
    ) -> (Stamp, Option<Stamp>) {
        let own = self.meter.horizon(time).max(frozen.unwrap_or(-1)) + 1..self.meter.stamp(time);
        match entries::first_from(ledger, time) {
            Some(later) if later == time || own.contains(&later) => (later, None),
            _ => (time, entries::last_through(ledger, time).filter(|it| own.contains(it))),
        }
    }
}

/// Where the next call will sum from, after a charge at `time` that leaves the entries past `dropped`.
pub fn landmarks(
    rule: &Rule,
    meter: &Meter,
    [now, time]: [i64; 2],
    dropped: Stamp,
) -> ArrayVec<Stamp, 3> {
    let mut marks = ArrayVec::new();
    let horizons = rule.quotas.iter().map(|&quota| meter.with(quota).horizon(now));
    for horizon in horizons.filter(|&horizon| horizon > dropped) {
        _ = marks.try_push(horizon);
    }
    // The next booking in a queue looks where this one did.
    if time > now && marks.is_empty() {
        marks.extend([meter.reach(now), meter.horizon(time) - 1]);
    }
    marks.sort_unstable_by(|earlier, later| later.cmp(earlier));
    marks
}
