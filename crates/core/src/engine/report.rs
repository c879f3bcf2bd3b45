//! How each limit stands after a call, and the calls that only ask that.

use std::cmp::Reverse;

use super::clock::Clock;
use super::decide::{ENFORCED, Verdict, first_fit};
use super::ledger::Ledger;
use super::reading::Reading;
use super::request::{Claim, Mode};
use super::status::{Field, Fields, Status};
use super::wait::{self, Wait};
use crate::error::Error;

/// The status of each limit, but for its receipt, from readings that were taken `after` the commit.
pub fn report<L: Ledger>(
    after: &[Reading<'_>],
    ledgers: &mut [L],
    verdict: Verdict,
    fields: Fields,
) -> Vec<Status> {
    let mut statuses = Vec::from_iter(after.iter().zip(&mut *ledgers).map(|(reading, ledger)| {
        let is_waiting = matches!(verdict, Verdict::Denied { .. }) && !reading.limit.shadow;
        describe_tightest(reading, ledger, is_waiting, fields)
    }));
    if let Verdict::Admitted { delay } = verdict {
        statuses
            .iter_mut()
            .for_each(|status| (status[Field::Allowed], status[Field::Wait]) = (1, delay));
    }
    // Waiting for one limit can bring another's bookings into reach. The longest wait allows for that.
    if after.len() > 1
        && matches!(verdict, Verdict::Denied { .. })
        && fields.has(Field::Wait)
        && !after.iter().all(Reading::is_simple)
        && statuses.iter().all(|status| status[Field::Wait] >= 0)
        && let Some(longest) = statuses.iter_mut().max_by_key(|status| status[Field::Wait])
    {
        let start = after[0].now + longest[Field::Wait];
        longest[Field::Wait] = first_fit(after, ledgers, ENFORCED, start).to_reply();
    }
    statuses
}

/// The units that a call could take now.
pub fn available(claim: &Claim<'_>, ledger: &mut impl Ledger, clock: Clock) -> Result<u64, Error> {
    let reading = Reading::new(claim, Mode::Try, ledger, clock);
    reading.check()?;
    Ok(reading.windows().map(|window| remaining(&reading, window)).min().unwrap_or(0))
}

/// What a charge would say of the limit, with nothing charged.
pub fn inspect(
    claim: &Claim<'_>,
    ledger: &mut impl Ledger,
    clock: Clock,
    fields: Fields,
) -> Result<Status, Error> {
    let reading = Reading::new(claim, Mode::Try, ledger, clock);
    reading.check()?;
    Ok(as_read(&reading, describe_tightest(&reading, ledger, !claim.limit.shadow, fields)))
}

/// The same for each of its windows, in the rule's order, with [`Fields::OF_WINDOW`].
pub fn inspect_windows(
    claim: &Claim<'_>,
    ledger: &mut impl Ledger,
    clock: Clock,
) -> Result<Vec<Status>, Error> {
    let reading = Reading::new(claim, Mode::Try, ledger, clock);
    reading.check()?;
    let of_window = |window| {
        let wait =
            if claim.limit.shadow { Wait::NONE } else { window_wait(&reading, ledger, window) };
        as_read(&reading, describe(&reading, ledger, window, wait, Fields::OF_WINDOW))
    };
    Ok(reading.windows().map(of_window).collect())
}

/// A read cannot keep the key alive, so all room returns when the key expires, if not before.
fn as_read(reading: &Reading<'_>, mut status: Status) -> Status {
    if let Some(death) = reading.record.death {
        let life = (death - reading.now).max(1);
        let most = life + reading.record.clock.drift(reading.meter.present_window());
        for field in [Field::Wait, Field::Reset, Field::Next] {
            status[field] = if status[field] > most { life } else { status[field] };
        }
    }
    status[Field::Allowed] = (reading.limit.shadow || reading.is_ready()).into();
    status
}

fn remaining(reading: &Reading<'_>, window: usize) -> u64 {
    let limit = reading.meter_at(window, reading.now).limit;
    if reading.is_banned() { 0 } else { limit.saturating_sub(reading.usages[window].used) }
}

fn window_wait(reading: &Reading<'_>, ledger: &mut impl Ledger, window: usize) -> Wait {
    wait::search(reading.now, reading.now, |time, sight| reading.step(ledger, window, time, sight))
}

/// Describes the window with the longest wait, then the least remaining, then the longest length.
/// Its wait is for them all.
fn describe_tightest(
    reading: &Reading<'_>,
    ledger: &mut impl Ledger,
    is_waiting: bool,
    fields: Fields,
) -> Status {
    let quotas = &reading.limit.rule.quotas;
    let needs_wait = is_waiting && (quotas.len() > 1 || fields.has(Field::Wait));
    let tightness = |window: usize| {
        let wait = if needs_wait { window_wait(reading, ledger, window) } else { Wait::NONE };
        (wait, Reverse(remaining(reading, window)), quotas[window].window, window)
    };
    let (mut wait, .., window) =
        (0..quotas.len()).map(tightness).max().expect("a rule has a window");
    if wait > Wait::NONE && quotas.len() > 1 && !reading.is_simple() {
        wait = reading.wait(ledger);
    }
    describe(reading, ledger, window, wait, fields)
}

fn describe(
    reading: &Reading<'_>,
    ledger: &mut impl Ledger,
    window: usize,
    wait: Wait,
    fields: Fields,
) -> Status {
    let (now, usage, mut status) = (reading.now, reading.usages[window], Status::default());
    let (meter, number) =
        (reading.meter_at(window, now), |units: u64| units.min(i64::MAX as u64) as i64);
    for field in fields.iter() {
        status[field] = match field {
            Field::Allowed | Field::Receipt => 0,
            Field::Remaining => number(remaining(reading, window)),
            Field::Wait => wait.to_reply(),
            Field::Reset => {
                let step = |time, sight| Some(reading.step_to(ledger, window, (time, 0), sight));
                wait::search(now, now, step).to_reply()
            }
            Field::Limit => number(meter.limit),
            Field::Window => meter.present_window(),
            Field::Used => number(usage.used),
            Field::Next => meter.falls_to(ledger, now, usage, usage.used.saturating_sub(1)) - now,
            Field::Over => reading.over.into(),
            Field::Repeat => reading.is_repeat().into(),
            Field::Banned => reading.record.ban_end() - now,
            Field::Previous => number(meter.two_counts(ledger, now, usage.ahead).0),
            Field::Current => number(meter.two_counts(ledger, now, usage.ahead).1),
            Field::Now => now,
            Field::Override => reading.record.override_end() - now,
        };
    }
    status
}
