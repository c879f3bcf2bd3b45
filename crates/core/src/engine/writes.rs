//! The three kinds of write: a charge that takes a place in the ledger, one that changes where it
//! is, and new terms.

use super::ledger::{Charge, Edit, Event, Held, Ledger, Write};
use super::lifetime::Life;
use super::meter::Meter;
use super::terms::Terms;
use super::{entries, witness};
use crate::error::Error;
use crate::limit::{MAX_STAMP, Rule, Stamp};

/// Whether `held` would get a later entry by moving to `time`. A `FIXED` charge stays in its
/// period, and a booking never moves earlier.
pub fn moves_to(meter: &Meter, held: &Held, time: i64) -> bool {
    !meter.is_fixed() && held.entry < meter.stamp(time)
}

/// `None` if nothing changes.
pub fn in_place<'a>(
    ledger: &mut impl Ledger,
    name: &'a [u8],
    [before, after]: [Held; 2],
    event: Event,
    now: i64,
) -> Result<Option<Write<'a>>, Error> {
    if before == after {
        return Ok(None);
    }
    let edit = Edit::Amend { name, before, after };
    ledger.check(&edit)?;
    Ok(Some(Write { event, now, edit: Some(edit), ..Write::default() }))
}

/// Records `terms`, and makes the key outlive them and `life`. An expiry that was removed stays so.
pub fn of_terms(
    terms: &Terms,
    life: Life,
    ledger: &mut impl Ledger,
    event: Event,
) -> Write<'static> {
    let may_expire = terms.death.is_some() || !exists(ledger);
    let expiry = life.and(Life::of_terms(terms)).expiry(terms).filter(|_| may_expire);
    let notes = Some(terms.to_notes(terms.rule(ledger).as_ref()));
    Write { event, now: terms.clock.now, edit: None, notes, expiry }
}

pub fn exists(ledger: &mut impl Ledger) -> bool {
    !ledger.notes().is_empty() || ledger.has_after(-1)
}

/// Gives a charge its entry under a rule, and the key its notes and its life.
#[derive(Clone, Copy)]
pub struct Placing<'r> {
    pub terms: &'r Terms,
    pub rule: &'r Rule,
    /// That of the rule's longest window.
    pub meter: &'r Meter,
    pub event: Event,
    pub may_drop: bool,
}

impl Placing<'_> {
    /// The charge has its name, its time and its units, and says which it replaces.
    pub fn write<'a>(
        &self,
        ledger: &mut impl Ledger,
        mut charge: Charge<'a>,
    ) -> Result<Write<'a>, Error> {
        let (Self { meter, event, .. }, clock) = (*self, self.terms.clock);
        let (now, stamp) = (clock.now, meter.stamp(charge.held.time));
        charge.held = Held { stamp, entry: stamp, is_pooled: meter.is_fixed(), ..charge.held };
        charge.horizon = if self.may_drop { self.horizon(ledger) } else { -1 };

        let (notes, expiry, droppable);
        let is_set = ledger.salt().is_none();
        let witness = is_set.then(|| witness::after_charge(self.terms, meter, ledger, stamp));
        if let Some((death, spare)) = witness.filter(|_| charge.held.units == 1) {
            (notes, expiry, droppable) = (None, death.map(|death| clock.to_server(death)), spare);
        } else {
            let mut revised = self.revised_terms(ledger, &charge.held);
            // A sorted set that moves to the packed store may know that it has no other window.
            if let (Some(terms), Some((_, Stamp::MAX))) = (&mut revised, witness) {
                terms.windows.retain(|window| window.lookback < MAX_STAMP);
            }
            let terms = revised.as_ref().unwrap_or(self.terms);
            let booked = ledger.has_after(stamp).then(|| terms.newest(meter, ledger)).flatten();
            let life = Life::of_charge(meter, now, booked.unwrap_or(stamp).max(stamp));
            notes = revised.as_ref().map(|terms| terms.to_notes(Some(self.rule)));
            (expiry, droppable) =
                (life.and(Life::of_terms(terms)).expiry(terms), terms.droppable());
            if meter.is_fixed() {
                (charge.held.entry, charge.absorbs) = self.pool(terms, ledger, &charge.held);
            }
        }
        charge.drop_through = charge.horizon.min(droppable);
        self.add_landmarks(&mut charge);
        let edit = Edit::Charge(charge);
        ledger.check(&edit)?;
        Ok(Write { event, now, edit: Some(edit), notes, expiry })
    }

    /// A caller whose clock is ahead must not wipe what counts for everyone else.
    fn horizon(&self, ledger: &mut impl Ledger) -> Stamp {
        let (now, server) = (self.terms.clock.now, self.terms.clock.server);
        let is_ahead = now > server && self.meter.usage(ledger, server).used > 0;
        self.meter.droppable(if is_ahead { server } else { now })
    }

    /// The terms to record with the rule, unless the key's notes will do as they are.
    fn revised_terms(&self, ledger: &mut impl Ledger, held: &Held) -> Option<Terms> {
        let (Self { terms, meter, .. }, now) = (*self, self.terms.clock.now);
        let is_far = held.time > now && held.stamp > meter.reach(now);
        let frozen = terms.frozen.filter(|&frozen| frozen > meter.horizon(now));
        if !terms.is_stale && !is_far && frozen == terms.frozen && terms.has_rule(ledger, self.rule)
        {
            return None;
        }
        let mut terms = Terms { frozen, ..terms.clone() };
        let recorded = terms.rule(ledger).map(|rule| Meter::of(&rule, now));
        if !recorded.is_some_and(|recorded| recorded.is_like(meter)) {
            terms.frozen = meter.is_fixed().then(|| self.last_foreign(ledger, held)).flatten();
            if let Some(recorded) = &recorded
                && let Some(newest) = terms.newest(recorded, ledger)
            {
                terms.keep_for(recorded, newest);
            }
        }
        // So that the key knows of the booking, whatever is done to its expiry.
        if is_far {
            terms.keep_for(meter, held.stamp);
        }
        Some(terms)
    }

    /// The newest entry that a `FIXED` rule finds as it takes a key over. One at the period's very
    /// end, as format 2 made them, has nowhere to move and so can be passed over.
    fn last_foreign(&self, ledger: &mut impl Ledger, held: &Held) -> Option<Stamp> {
        match self.terms.newest(self.meter, ledger)? {
            newest if newest == held.stamp => entries::last_through(ledger, newest - 1),
            newest => Some(newest),
        }
    }

    /// A period's usage is one entry, at the time of its latest charge. So a key of any traffic is
    /// small, and another rule finds that usage neither forgotten nor in its future. This gives
    /// the charge's entry, and the earlier one that moves up to it.
    fn pool(&self, terms: &Terms, ledger: &mut impl Ledger, held: &Held) -> (Stamp, Option<Stamp>) {
        let own = self.meter.horizon(held.time).max(terms.frozen.unwrap_or(-1)) + 1..held.stamp;
        match entries::first_from(ledger, held.time) {
            Some(later) if later == held.time || own.contains(&later) => (later, None),
            _ => {
                (held.time, entries::last_through(ledger, held.time).filter(|it| own.contains(it)))
            }
        }
    }

    fn add_landmarks(&self, charge: &mut Charge<'_>) {
        let (meter, now, oldest) = (self.meter, self.terms.clock.now, charge.drop_through);
        let horizons = self.rule.quotas.iter().map(|&quota| meter.with(quota).horizon(now));
        charge.landmarks.extend(horizons.filter(|&horizon| horizon > oldest).take(3));
        // The next booking in a queue looks where this one did.
        if charge.held.time > now && charge.landmarks.is_empty() {
            charge.landmarks.extend([meter.reach(now), meter.horizon(charge.held.time) - 1]);
        }
        charge.landmarks.sort_unstable_by(|earlier, later| later.cmp(earlier));
    }
}
