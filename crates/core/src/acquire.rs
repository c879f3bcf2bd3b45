//! The decision. A call with one limit is a call with several, of length one.

use crate::{
    Algorithm, Charge, Error, Id, Ledger, Patience, Receipt, Rule, Stamp, Time, Units, Wait,
};

/// What to do with a cost that does not fit now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Deny it.
    #[default]
    Try,
    /// Charge it anyway.
    Force,
    /// Charge it at the first time it fits, if that is soon enough.
    Reserve(Patience),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The caller may go after `delay` milliseconds, which is 0 unless it reserved.
    Admitted {
        delay: i64,
    },
    Denied,
}

/// One limit's state right after a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Info {
    pub remaining: u64,
    pub wait: Wait,
    /// Milliseconds until nothing counts.
    pub reset: i64,
}

/// One limit's part in a call.
#[derive(Debug)]
pub struct Claim<'a, L> {
    pub ledger: L,
    pub rule: Rule,
    cost: Units,
    id: Option<Id<'a>>,
    used: u64,
    entry: Entry,
}

/// The entry that stands for a claim in its ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Entry {
    None,
    /// An earlier call with the same ID made it, and it still counts.
    Earlier(Stamp),
    New(Stamp),
}

/// Charges every claim or none. After an error or a denial, no ledger has changed.
#[inline]
pub fn acquire<L: Ledger>(
    claims: &mut [Claim<'_, L>],
    now: Time,
    mode: Mode,
) -> Result<Verdict, Error> {
    for claim in claims.iter_mut() {
        claim.read(now, mode)?;
    }
    let delay = match mode {
        Mode::Force => 0,
        Mode::Try if claims.iter().all(Claim::fits) => 0,
        Mode::Try => return Ok(Verdict::Denied),
        Mode::Reserve(patience) => {
            // A retry keeps the place it was given, however far off that is.
            let retry = claims.iter().all(Claim::is_repeat);
            match claims.iter_mut().map(|claim| claim.wait(now, mode)).max() {
                Some(Wait::Millis(wait)) if retry || wait <= patience.millis() => wait,
                _ => return Ok(Verdict::Denied),
            }
        }
    };
    for claim in claims.iter().filter(|claim| claim.has_charge()) {
        claim.check_room(now)?;
    }
    for claim in claims.iter_mut().filter(|claim| claim.has_charge()) {
        claim.charge(now, delay);
    }
    Ok(Verdict::Admitted { delay })
}

impl<'a, L: Ledger> Claim<'a, L> {
    #[inline]
    pub fn new(ledger: L, rule: Rule, cost: Units, id: Option<Id<'a>>) -> Self {
        Self { ledger, rule, cost, id, used: 0, entry: Entry::None }
    }

    /// The stamp that this call charged, if it wrote to the ledger.
    pub fn charged(&self) -> Option<Stamp> {
        match self.entry {
            Entry::New(stamp) => Some(stamp),
            _ => None,
        }
    }

    /// The claim's ID, if it names an entry: the one just charged, or the one being retried.
    pub fn named_entry(&self) -> Option<Id<'a>> {
        self.id.filter(|_| self.entry != Entry::None)
    }

    /// What this call charged, for a store that finds entries by stamp.
    pub fn receipt(&self) -> Option<Receipt> {
        let own_share = (self.rule.algorithm == Algorithm::Log).then_some(self.cost.get());
        self.charged().map(|stamp| Receipt { stamp, own_share })
    }

    /// The limit's state after [`acquire`] gave `verdict` for the same `now` and `mode`.
    pub fn info(&mut self, now: Time, mode: Mode, verdict: Verdict) -> Info {
        Info {
            remaining: self.rule.available(self.used),
            wait: match verdict {
                Verdict::Admitted { delay } => Wait::Millis(delay),
                Verdict::Denied => self.wait(now, mode),
            },
            reset: self.rule.time_to_fall(&mut self.ledger, now, self.used, 0),
        }
    }

    #[inline]
    fn read(&mut self, now: Time, mode: Mode) -> Result<(), Error> {
        if matches!(mode, Mode::Reserve(_)) && self.rule.algorithm == Algorithm::Weighted {
            return Err(Error::ReserveWeighted);
        }
        if let Some(id) = self.id
            && let Some(stamp) = self.ledger.stamp_of(id)?
            && stamp > self.rule.horizon(now)
        {
            self.entry = Entry::Earlier(stamp);
        }
        self.used = self.rule.used(&mut self.ledger, now);
        Ok(())
    }

    fn is_repeat(&self) -> bool {
        matches!(self.entry, Entry::Earlier(_))
    }

    fn has_charge(&self) -> bool {
        self.cost.get() > 0 && !self.is_repeat()
    }

    fn fits(&self) -> bool {
        self.is_repeat() || self.used.saturating_add(self.cost.get()) <= self.rule.limit.get()
    }

    fn wait(&mut self, now: Time, mode: Mode) -> Wait {
        match (self.entry, mode) {
            (Entry::Earlier(stamp), Mode::Reserve(_)) => {
                Wait::Millis((stamp - now.millis()).max(0))
            }
            (Entry::Earlier(_), _) => Wait::NONE,
            _ => self.rule.wait(&mut self.ledger, now, self.used, self.cost),
        }
    }

    #[inline]
    fn check_room(&self, now: Time) -> Result<(), Error> {
        if self.used > Units::MAX.get() - self.cost.get() {
            Err(Error::Overflow)
        } else if self.ledger.is_full(self.rule.horizon(now)) {
            Err(Error::Full)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn charge(&mut self, now: Time, delay: i64) {
        let stamp = self.rule.stamp(now.millis() + delay);
        let (units, horizon) = (self.cost.get(), self.rule.horizon(now));
        self.ledger.record(Charge { stamp, units, id: self.id, horizon });
        self.used += units;
        self.entry = Entry::New(stamp);
    }
}
