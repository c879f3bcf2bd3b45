//! The decision. A call with one limit is a call with several, of length one.

use std::slice::{from_mut, from_ref};

use super::ledger::Ledger;
use super::reading::Reading;
use super::request::Mode;
use super::wait::{self, Step, Wait};
use crate::limit::MAX_SPAN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The caller may go after `delay` milliseconds, which is 0 unless it reserved.
    Admitted { delay: i64 },
    /// If `is_joint`, each limit has a turn in time, but they have none in common.
    Denied { is_joint: bool },
}

/// How one limit came out of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Admitted,
    /// It had room, but another limit blocked the call.
    Bystander,
    Blocked,
    /// It would have blocked the call, but is only a shadow.
    Shadowed,
    /// The call was a settlement, which is neither admitted nor denied.
    Settled,
}

/// Which of a call's limits a search is for.
pub type Choice = fn(&Reading<'_>) -> bool;

pub const ENFORCED: Choice = |reading| !reading.limit.shadow;

pub fn verdict<L: Ledger>(readings: &[Reading<'_>], ledgers: &mut [L]) -> Verdict {
    if let Some(delay) = delay(readings, ledgers, ENFORCED, 0) {
        return Verdict::Admitted { delay };
    }
    let has_turn =
        |(reading, ledger)| !ENFORCED(reading) || own_delay(reading, ledger, 0).is_some();
    Verdict::Denied { is_joint: readings.len() > 1 && readings.iter().zip(ledgers).all(has_turn) }
}

/// The delay, of at least `least`, with which this limit alone would admit the call.
pub fn own_delay<L: Ledger>(reading: &Reading<'_>, ledger: &mut L, least: i64) -> Option<i64> {
    delay(from_ref(reading), from_mut(ledger), |_| true, least)
        .filter(|_| reading.cheaper_first_cost().is_none())
}

/// The same for all the `chosen` limits.
fn delay<L: Ledger>(
    readings: &[Reading<'_>],
    ledgers: &mut [L],
    chosen: Choice,
    least: i64,
) -> Option<i64> {
    let is_ready = readings.iter().all(|reading| !chosen(reading) || reading.is_ready());
    match readings[0].mode {
        Mode::Reserve(patience) if !is_ready || least > 0 => {
            booking(readings, ledgers, chosen, least..=patience.millis())
        }
        Mode::Try if !is_ready => None,
        _ => Some(least),
    }
}

fn booking<L: Ledger>(
    readings: &[Reading<'_>],
    ledgers: &mut [L],
    chosen: Choice,
    delays: std::ops::RangeInclusive<i64>,
) -> Option<i64> {
    let now = readings[0].now;
    let Wait::Millis(delay) = first_fit(readings, ledgers, chosen, now + delays.start()) else {
        return None;
    };
    // A repeat keeps the turn it was given, unless that is so far off that a wrong clock gave it.
    let keeps_turn =
        |reading: &Reading<'_>| reading.earlier.is_some() && reading.moving().is_none();
    let may_book = |reading: &Reading<'_>| {
        delay <= *delays.end() && reading.override_end().is_none_or(|end| now + delay < end)
    };
    let accepts = |reading| !chosen(reading) || keeps_turn(reading) || may_book(reading);
    (delay <= MAX_SPAN as i64 && readings.iter().all(accepts)).then_some(delay)
}

/// How long until the `chosen` limits would all let the call go ahead, from `start` on.
pub fn first_fit<L: Ledger>(
    readings: &[Reading<'_>],
    ledgers: &mut [L],
    chosen: Choice,
    start: i64,
) -> Wait {
    wait::search(readings[0].now, start, |time, sight| {
        let mut members = readings.iter().zip(&mut *ledgers).filter(|(reading, _)| chosen(reading));
        members.try_fold(Step::done(time), |all, (reading, ledger)| {
            Some(all.and(reading.all_steps(ledger, time, sight)?))
        })
    })
}
