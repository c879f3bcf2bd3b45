//! The reply as a value.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::ban;
use crate::claim::{Claim, Standing, first_fit};
use crate::decide::Verdict;
use crate::field::{Field, Fields};
use crate::ledger::{Edit, Held, Ledger, ReceiptText};
use crate::rule::Quota;
use crate::wait::{self, Wait};

/// One limit right after a call. `wait`, `reset`, `next`, `receipt`, `previous` and `current` take
/// work, and mean nothing unless they were asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub allowed: bool,
    pub remaining: u64,
    pub wait: Wait,
    /// Milliseconds until `used` is 0.
    pub reset: i64,
    pub receipt: Option<ReceiptText>,
    pub limit: u64,
    pub window: i64,
    pub used: u64,
    /// Milliseconds until `used` next falls.
    pub next: i64,
    pub over: bool,
    pub repeat: bool,
    /// Milliseconds that a ban has left.
    pub banned: i64,
    pub previous: u64,
    pub current: u64,
    pub now: i64,
}

impl Status {
    /// A field as the commands give it. `None` is for the receipt, which is no number.
    #[inline]
    pub fn number(&self, field: Field) -> Option<i64> {
        let units = |units: u64| units.min(i64::MAX as u64) as i64;
        Some(match field {
            Field::Allowed => self.allowed.into(),
            Field::Remaining => units(self.remaining),
            Field::Wait => self.wait.to_reply(),
            Field::Reset => self.reset,
            Field::Receipt => return None,
            Field::Limit => units(self.limit),
            Field::Window => self.window,
            Field::Used => units(self.used),
            Field::Next => self.next,
            Field::Over => self.over.into(),
            Field::Repeat => self.repeat.into(),
            Field::Banned => self.banned,
            Field::Previous => units(self.previous),
            Field::Current => units(self.current),
            Field::Now => self.now,
        })
    }
}

pub type Statuses = SmallVec<[Status; 1]>;

/// Fills the empty `statuses` with each claim's, once all are committed.
#[inline(always)]
pub fn report<L: Ledger>(
    claims: &mut [Claim<'_, L>],
    verdict: Verdict,
    fields: Fields,
    statuses: &mut Statuses,
) {
    statuses.reserve(claims.len());
    for claim in claims.iter_mut() {
        catch_up(claim);
        let is_waiting = verdict == Verdict::Denied && !claim.limit.shadow;
        statuses.push(describe_tightest(claim, is_waiting, fields));
        if let (Verdict::Admitted { delay }, Some(status)) = (verdict, statuses.last_mut()) {
            (status.allowed, status.wait) = (true, Wait::Millis(delay));
            if fields.has(Field::Receipt) && claim.standing == Standing::Admitted {
                status.receipt = receipt(claim);
            }
        }
    }
    // Waiting for one limit can bring another's bookings into reach. The longest wait allows for that.
    if claims.len() > 1
        && verdict == Verdict::Denied
        && fields.has(Field::Wait)
        && claims.iter().any(Claim::can_stop_fitting)
        && let Some(longest) = statuses.iter_mut().max_by_key(|status| status.wait)
        && let Wait::Millis(own) = longest.wait
    {
        longest.wait = first_fit(claims, |claim| !claim.limit.shadow, Some(longest.now + own));
    }
}

/// The units that a call could take now.
#[inline]
pub fn available<L: Ledger>(claim: &mut Claim<'_, L>) -> u64 {
    claim.read();
    (0..claim.usages.len()).map(|window| remaining(claim, window)).min().unwrap_or(0)
}

/// A limit's status for a read: `allowed` says whether its cost would pass.
#[inline]
pub fn inspect<L: Ledger>(claim: &mut Claim<'_, L>, fields: Fields) -> Status {
    claim.read();
    let status = describe_tightest(claim, true, fields);
    as_read(claim, status)
}

/// The same for each of its windows, in the rule's order.
pub fn inspect_windows<L: Ledger>(claim: &mut Claim<'_, L>, fields: Fields) -> Statuses {
    claim.read();
    let windows = 0..claim.usages.len();
    let of_window = |window| {
        let wait = window_wait(claim, window);
        let status = describe(claim, window, wait, fields);
        as_read(claim, status)
    };
    windows.map(of_window).collect()
}

/// A read cannot keep the key alive, so all room returns when the key expires, if not before.
#[inline]
fn as_read<L: Ledger>(claim: &Claim<'_, L>, mut status: Status) -> Status {
    if let Some(death) = claim.clock.death(claim.ledger.expiry()) {
        let (life, drift) = ((death - claim.clock.now).max(1), claim.clock.drift(status.window));
        let within_life = |millis: i64| if millis > life + drift { life } else { millis };
        (status.reset, status.next) = (within_life(status.reset), within_life(status.next));
        if let Wait::Millis(wait) = &mut status.wait {
            *wait = within_life(*wait);
        }
    }
    status.allowed = !claim.over;
    status
}

/// Brings what the claim read up to date with what it has written.
#[inline]
fn catch_up<L: Ledger>(claim: &mut Claim<'_, L>) {
    if claim.write.ban.is_some() {
        claim.ban_end = ban::end(claim.ledger, claim.clock);
    }
    let Some(Edit::Charge(charge)) = &claim.write.edit else { return };
    let (now, Held { stamp, time, units, .. }) = (claim.clock.now, charge.held);
    for (usage, &quota) in claim.usages.iter_mut().zip(&claim.limit.rule.quotas) {
        if charge.renews.is_some() {
            *usage = claim.meter.with(quota).usage(claim.ledger, now);
        } else if time == now || stamp <= claim.meter.with(quota).reach(now) {
            usage.used = usage.used.saturating_add(units);
        } else {
            usage.ahead = usage.ahead.saturating_add(units);
        }
    }
}

#[inline(always)]
fn receipt<L: Ledger>(claim: &mut Claim<'_, L>) -> Option<ReceiptText> {
    match (claim.limit.id, &claim.write.edit) {
        (None, Some(Edit::Charge(charge))) => Some(claim.ledger.receipt(charge)),
        (Some(id), edit) if edit.is_some() || claim.earlier.is_some() => Some(id.bytes().into()),
        _ => None,
    }
}

#[inline]
fn remaining<L: Ledger>(claim: &Claim<'_, L>, window: usize) -> u64 {
    let limit = claim.limit.rule.quotas[window].limit.get();
    if claim.is_banned() { 0 } else { limit.saturating_sub(claim.usages[window].used) }
}

#[inline(always)]
fn window_wait<L: Ledger>(claim: &mut Claim<'_, L>, window: usize) -> Wait {
    let (now, meter, usage) = (claim.clock.now, claim.meter_of(window), claim.usages[window]);
    if usage.ahead > 0 || claim.earlier.is_some() {
        return search_window(claim, window);
    }
    match meter.limit.checked_sub(claim.limit.cost.get()) {
        Some(keep) => {
            Wait::Millis(meter.falls_to(claim.ledger, now, usage, keep).max(claim.ban_end) - now)
        }
        None => Wait::Never,
    }
}

#[inline(never)]
fn search_window<L: Ledger>(claim: &mut Claim<'_, L>, window: usize) -> Wait {
    let now = claim.clock.now;
    wait::search(now, now, |time, sight| claim.step(window, time, sight))
}

/// The window with the longest wait, then the least remaining, then the longest length. And the
/// wait for them all.
fn tightest<L: Ledger>(claim: &mut Claim<'_, L>, is_waiting: bool) -> (usize, Wait) {
    let quotas = claim.limit.rule.quotas.iter();
    let tightness = |(window, quota): (usize, &Quota)| {
        let wait = if is_waiting { window_wait(claim, window) } else { Wait::NONE };
        (wait, Reverse(remaining(claim, window)), quota.window, window)
    };
    let (wait, .., window) = quotas.enumerate().map(tightness).max().expect("a rule has a window");
    (window, if wait > Wait::NONE && claim.can_stop_fitting() { claim.wait() } else { wait })
}

#[inline(always)]
fn describe_tightest<L: Ledger>(
    claim: &mut Claim<'_, L>,
    is_waiting: bool,
    fields: Fields,
) -> Status {
    let (window, wait) = match claim.usages.len() {
        1 if is_waiting && fields.has(Field::Wait) => (0, window_wait(claim, 0)),
        1 => (0, Wait::NONE),
        _ => tightest(claim, is_waiting),
    };
    describe(claim, window, wait, fields)
}

#[inline(always)]
fn describe<L: Ledger>(
    claim: &mut Claim<'_, L>,
    window: usize,
    wait: Wait,
    fields: Fields,
) -> Status {
    let (now, mut reset, mut next) = (claim.clock.now, 0, 0);
    let (meter, usage) = (claim.meter_of(window), claim.usages[window]);
    if fields.has(Field::Reset) {
        reset = if usage.ahead == 0 {
            meter.falls_to(claim.ledger, now, usage, 0) - now
        } else {
            wait::search(now, now, |time, sight| Some(claim.step_to(window, time, 0, sight)))
                .to_reply()
        };
    }
    if fields.has(Field::Next) {
        next = meter.falls_to(claim.ledger, now, usage, usage.used.saturating_sub(1)) - now;
    }
    let wants_counts = fields.has(Field::Previous) || fields.has(Field::Current);
    let counts = wants_counts.then(|| meter.weighted_counts(claim.ledger, now, usage.ahead));
    let (previous, current) = counts.flatten().unwrap_or((0, usage.used));
    Status {
        allowed: false,
        remaining: remaining(claim, window),
        wait,
        reset,
        receipt: None,
        limit: meter.limit,
        window: meter.present_window(),
        used: usage.used,
        next,
        over: claim.over,
        repeat: claim.earlier.is_some(),
        banned: claim.ban_end - now,
        previous,
        current,
        now,
    }
}
