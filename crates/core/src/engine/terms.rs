//! What holds on a key for a time: other windows, a ban, denials toward one, and an override.

use arrayvec::ArrayVec;
use siphasher::sip::SipHasher13;

use super::clock::Clock;
use super::entries;
use super::ledger::{Event, Ledger};
use super::meter::Meter;
use crate::limit::{BanRule, Id, Quota, Quotas, Stamp};

/// How many denials' IDs are remembered.
pub const RECENT_DENIALS: usize = 8;

/// A key's terms as they stand at one call. [`super::notes`] reads and writes them.
#[derive(Clone, Debug)]
pub struct Terms {
    pub clock: Clock,
    /// When the key expires, on the call's clock.
    pub death: Option<i64>,
    /// The longest window in use besides the recorded rule's, then one that stands for the rest.
    pub windows: ArrayVec<InUse, 2>,
    pub ban: Option<Term>,
    pub strikes: Option<Strikes>,
    pub overriding: Option<(Term, Quotas)>,
    /// The entries up to this were made before the key took its `FIXED` rule, and do not move.
    pub frozen: Option<Stamp>,
    /// Whether the key's notes say something else, such as a term that has ended.
    pub is_stale: bool,
    /// Where the rule starts in those notes.
    pub rule_start: usize,
}

/// A stretch of time on the callers' clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub from: i64,
    pub until: i64,
}

/// During the term, a caller may look this far back.
#[derive(Clone, Copy, Debug)]
pub struct InUse {
    pub lookback: i64,
    pub term: Term,
}

#[derive(Clone, Debug)]
pub struct Strikes {
    /// From the first of them.
    pub term: Term,
    /// The longest window that they count in.
    pub window: i64,
    pub count: u64,
    /// Fingerprints of the latest IDs.
    pub recent: ArrayVec<u32, RECENT_DENIALS>,
}

impl Term {
    pub fn starting(from: i64, millis: i64) -> Self {
        Self { from, until: from + millis }
    }

    /// `None` if it is over. A caller whose clock is ahead cannot end what still runs on the
    /// server's, and a term that such a caller began never has more left than its whole length.
    pub fn at(self, clock: Clock) -> Option<Self> {
        let term = Self::starting(self.from.min(clock.now.max(clock.server)), self.length());
        (term.until > clock.now || term.has(clock.server)).then_some(term)
    }

    pub fn length(self) -> i64 {
        self.until - self.from
    }

    fn has(self, time: i64) -> bool {
        (self.from..self.until).contains(&time)
    }

    fn join(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), until: self.until.max(other.until) }
    }
}

impl Terms {
    /// The call's own time if the key is not banned.
    pub fn ban_end(&self) -> i64 {
        self.ban.map_or(self.clock.now, |ban| ban.until.max(self.clock.now))
    }

    /// The same for its override.
    pub fn override_end(&self) -> i64 {
        let now = self.clock.now;
        self.overriding.as_ref().map_or(now, |(term, _)| term.until.max(now))
    }

    /// What the override puts in the place of `quota` at `time`, if anything.
    pub fn overridden(&self, quota: Quota, time: i64) -> Option<Quota> {
        let (_, quotas) = self.overriding.as_ref().filter(|(term, _)| time < term.until)?;
        let named = quotas.iter().filter(|other| other.window == quota.window);
        named.min_by_key(|other| other.limit).copied()
    }

    /// No booking is later than this, if the key can tell. Only a wrong clock or an edit by hand
    /// can have put a stamp past it.
    pub fn last_booking(&self) -> Option<i64> {
        self.windows.iter().map(|window| window.term.until).chain(self.death).max()
    }

    /// The latest stamp that the key must outlive. One from a wrong clock could keep it for years.
    pub fn newest(&self, meter: &Meter, ledger: &mut impl Ledger) -> Option<Stamp> {
        let bound = meter.reach(self.clock.now).max(self.last_booking().unwrap_or(0));
        entries::last_through(ledger, bound)
    }

    /// The latest stamp that no window in use looks back to.
    pub fn droppable(&self) -> Stamp {
        let Clock { now, server } = self.clock;
        let time = |term: Term| if term.has(server) { now.min(server) } else { now };
        self.windows.iter().map(|it| time(it.term) - it.lookback).min().unwrap_or(Stamp::MAX)
    }

    /// Notes that `meter` needs the key for as long as it has a use for the entry at `stamp`.
    pub fn keep_for(&mut self, meter: &Meter, stamp: Stamp) {
        let term = Term { from: stamp.min(self.clock.now), until: meter.last_use(stamp) };
        self.keep(InUse { lookback: meter.lookback(), term });
    }

    /// The longest window has a term of its own, so that shorter ones cannot keep it in use.
    pub fn keep(&mut self, new: InUse) {
        let Some(term) = new.term.at(self.clock) else { return };
        let all = self.windows.drain(..).chain([InUse { term, ..new }]);
        let mut all = ArrayVec::<_, 3>::from_iter(all);
        all.sort_unstable_by_key(|window| std::cmp::Reverse(window.lookback));
        for window in all {
            let is_full = self.windows.is_full();
            match self.windows.last_mut() {
                Some(longer) if is_full || longer.lookback == window.lookback => {
                    longer.term = longer.term.join(window.term);
                }
                _ => self.windows.push(window),
            }
        }
    }

    /// Counts a denial by a limit with this `window`, unless it has been counted already.
    pub fn strike(&mut self, rule: BanRule, window: i64, id: Option<Id<'_>>) -> Option<Event> {
        let term = Term::starting(self.clock.now, window);
        let counts = |it: &Strikes| (term.from - it.term.from).abs() < window.max(it.window);
        let first = || Strikes { term, window, count: 0, recent: ArrayVec::new() };
        let mut strikes = self.strikes.clone().filter(counts).unwrap_or_else(first);
        if let Some(id) = id {
            let fingerprint = (SipHasher13::new().hash(id.bytes()) >> 43) as u32;
            if strikes.recent.contains(&fingerprint) {
                return None;
            }
            strikes.recent.truncate(RECENT_DENIALS - 1);
            strikes.recent.insert(0, fingerprint);
        }
        (strikes.count, strikes.window) = (strikes.count + 1, strikes.window.max(window));
        strikes.term = Term::starting(strikes.term.from, strikes.window);
        if strikes.count < rule.after {
            self.strikes = Some(strikes);
            return Some(Event::Strike);
        }
        (self.ban, self.strikes) = (Some(Term::starting(term.from, rule.duration.millis())), None);
        Some(Event::Ban)
    }
}
