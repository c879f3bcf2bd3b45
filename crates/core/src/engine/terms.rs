//! What holds on a key for a time: other windows, a ban, denials toward one, and an override.

use arrayvec::ArrayVec;
use siphasher::sip::SipHasher13;

use super::clock::Clock;
use super::ledger::Event;
use super::meter::Meter;
use crate::limit::{BanRule, DAY, Id, MAX_STAMP, Quotas, Stamp};

/// How many denials' IDs are remembered.
pub const RECENT_DENIALS: usize = 8;

/// A year, and a day on which the clocks go back.
pub const LONGEST_TERM: i64 = 367 * DAY;

/// The furthest that a booking and two windows can reach.
pub const LONGEST_USE: i64 = 3 * LONGEST_TERM;

/// A key's terms as they stand at one call. [`super::notes`] reads and writes them.
#[derive(Clone, Debug)]
pub struct Terms {
    pub clock: Clock,
    /// The longest window in use besides the recorded rule's, then one that stands for the rest.
    pub windows: ArrayVec<InUse, 2>,
    pub ban: Option<Term>,
    pub strikes: Option<Strikes>,
    pub overriding: Option<(Term, Quotas)>,
    /// The entries up to this were made before the key took its `FIXED` rule, and do not move.
    pub frozen: Option<Stamp>,
    /// Whether the key's notes say something else, such as a term that has ended.
    pub is_stale: bool,
    /// Whether one of them was cut to its length, and would start afresh at each call until that is written.
    pub is_cut: bool,
}

/// A stretch of time on the callers' clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub from: i64,
    pub until: i64,
}

/// From a window's latest charge until it is out of use, a caller may look this far back.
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

    /// Its end, seen from `now`. To a clock that is far behind, it could seem to have years to run.
    pub fn end_from(self, now: i64) -> i64 {
        self.until.min(now + self.length())
    }

    fn has(self, time: i64) -> bool {
        (self.from..self.until).contains(&time)
    }

    /// From the later start, unless only that one is from a clock that is ahead of the server's.
    fn join(self, other: Self, server: i64) -> Self {
        let (earlier, later) = (self.from.min(other.from), self.from.max(other.from));
        let from = if (earlier..later).contains(&server) { earlier } else { later };
        Self { from, until: self.until.max(other.until) }
    }
}

impl Terms {
    pub fn none(clock: Clock) -> Self {
        let (windows, ban, strikes, overriding, frozen, is_stale, is_cut) = Default::default();
        Self { clock, windows, ban, strikes, overriding, frozen, is_stale, is_cut }
    }

    /// A key that has recorded nothing is taken to have some window in use `until` it expires.
    pub fn inherited(clock: Clock, until: Option<i64>) -> Self {
        let term = until.map(|until| Term::starting(clock.now, LONGEST_USE.min(until - clock.now)));
        let windows = term.map(|term| InUse { lookback: MAX_STAMP, term }).into_iter().collect();
        Self { windows, is_stale: true, ..Self::none(clock) }
    }

    /// A stored term as it stands now.
    pub fn current(&mut self, stored: Term) -> Option<Term> {
        let term = stored.at(self.clock);
        self.is_stale |= term != Some(stored);
        self.is_cut |= term.is_some_and(|term| term != stored);
        term
    }

    /// The latest stamp that no window in use looks back to.
    pub fn droppable(&self) -> Stamp {
        let Clock { now, server } = self.clock;
        let time = |term: Term| if term.has(server) { now.min(server) } else { now };
        self.windows.iter().map(|it| time(it.term) - it.lookback).min().unwrap_or(Stamp::MAX)
    }

    /// Notes that `meter` needs the key for as long as it has a use for the entry at `stamp`.
    pub fn keep_for(&mut self, meter: &Meter, stamp: Stamp) {
        let Clock { now, server } = self.clock;
        let latest = if meter.bucket(stamp).0 <= server { server } else { now.max(server) };
        let term = Term { from: stamp.min(latest), until: meter.last_use(stamp) };
        self.keep(InUse { lookback: meter.lookback(), term });
    }

    /// Notes that a charge has moved from `time` to now, for each window that may have made it.
    pub fn keep_moved(&mut self, time: i64) {
        for InUse { lookback, term } in self.windows.iter_mut().filter(|it| time <= it.term.from) {
            let more = if *lookback == MAX_STAMP { term.length() } else { *lookback };
            term.until = term.until.max(self.clock.now + more);
            self.is_stale = true;
        }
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
                    longer.term = longer.term.join(window.term, self.clock.server);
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
