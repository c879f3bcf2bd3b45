//! The decision. A call with one limit is a call with several, of length one.

use crate::claim::{Claim, Standing, first_fit};
use crate::error::Error;
use crate::ledger::{Ledger, Write};
use crate::request::Mode;
use crate::values::MAX_SPAN;
use crate::wait::Wait;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The caller may go after `delay` milliseconds, which is 0 unless it reserved.
    Admitted {
        delay: i64,
    },
    Denied,
}

/// Plans to charge every claim or none. No ledger changes until [`Claim::commit`], which must not
/// follow an error.
#[inline(always)]
pub fn decide<L: Ledger>(claims: &mut [Claim<'_, L>], mode: Mode) -> Result<Verdict, Error> {
    let mut is_ready = true;
    for claim in claims.iter_mut() {
        claim.read();
        if let Some(first) = claim.cheaper_first_cost().filter(|_| !claim.limit.shadow) {
            return Err(Error::RepeatCostsMore(first));
        }
        is_ready &= claim.limit.shadow || claim.is_ready();
    }
    let delay = match mode {
        _ if is_ready => Some(0),
        Mode::Force => Some(0),
        Mode::Try => None,
        Mode::Reserve(_) => booking(claims, |claim| !claim.limit.shadow, mode, 0),
    };
    let Some(delay) = delay else {
        deny(claims, mode);
        return Ok(Verdict::Denied);
    };
    for claim in claims {
        if claim.limit.shadow {
            try_shadow(claim, mode, delay);
        } else {
            claim.plan_charge(claim.clock.now + delay)?;
        }
    }
    Ok(Verdict::Admitted { delay })
}

/// A shadow must not stop the call, so what would be an error for it counts as a denial.
#[inline(never)]
fn try_shadow<L: Ledger>(claim: &mut Claim<'_, L>, mode: Mode, least: i64) {
    let delay = own_delay(claim, mode, least).filter(|_| claim.cheaper_first_cost().is_none());
    if delay.is_none_or(|delay| claim.plan_charge(claim.clock.now + delay).is_err()) {
        claim.write = Write::default();
        claim.plan_denial(Standing::Shadowed);
    }
}

#[inline(always)]
fn deny<L: Ledger>(claims: &mut [Claim<'_, L>], mode: Mode) {
    let blocks = |claim: &mut Claim<'_, L>| {
        own_delay(claim, mode, 0).is_none() || claim.cheaper_first_cost().is_some()
    };
    // Limits may each have a turn in time, but none in common. Then those with no room now block.
    let is_joint =
        mode != Mode::Try && !claims.iter_mut().any(|claim| !claim.limit.shadow && blocks(claim));
    for claim in claims {
        let standing = match (claim.limit.shadow, blocks(claim), is_joint && !claim.is_ready()) {
            (true, true, _) => Standing::Shadowed,
            (false, true, _) | (false, _, true) => Standing::Blocked,
            _ => Standing::Bystander,
        };
        claim.plan_denial(standing);
    }
}

/// The delay, of at least `least`, with which this limit alone would admit the call.
#[inline(always)]
fn own_delay<L: Ledger>(claim: &mut Claim<'_, L>, mode: Mode, least: i64) -> Option<i64> {
    match mode {
        Mode::Force => Some(least),
        Mode::Try => claim.is_ready().then_some(least),
        Mode::Reserve(_) => booking(std::slice::from_mut(claim), |_| true, mode, least),
    }
}

/// The delay, of at least `least`, with which the `chosen` claims would admit a reservation.
#[inline(never)]
fn booking<L: Ledger>(
    claims: &mut [Claim<'_, L>],
    chosen: fn(&Claim<'_, L>) -> bool,
    mode: Mode,
    least: i64,
) -> Option<i64> {
    let Mode::Reserve(patience) = mode else { return None };
    let members = || claims.iter().filter(|claim| chosen(claim));
    if members().any(|claim| claim.earlier.is_none() && claim.is_banned()) {
        return None;
    }
    // A repeat keeps the turn it was given, however far off that is.
    let is_booked = |claim: &Claim<'_, L>| {
        claim.earlier.is_some_and(|held| !claim.limit.renew || held.time > claim.clock.now)
    };
    let keeps_turn = claims.iter().all(|claim| !chosen(claim) || is_booked(claim));
    match first_fit(claims, chosen, Some(claims[0].clock.now + least)) {
        Wait::Millis(delay) if delay <= patience.millis() || (keeps_turn && delay <= MAX_DELAY) => {
            Some(delay)
        }
        _ => None,
    }
}

/// No reservation is further off. Past it, a repeat's entry is from a wrong clock.
const MAX_DELAY: i64 = MAX_SPAN as i64;
