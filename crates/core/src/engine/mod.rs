//! Runs a call on any [`Ledger`].
//!
//! [`charge`] is the whole sequence, and each of its steps returns a value: it reads every limit,
//! decides for them all, plans each write, commits them, and reports. Only committing changes a
//! ledger, and that cannot fail, so an error changes nothing. [`amend`] and the reads are shorter
//! sequences of the same steps.

mod amend;
mod clock;
mod decide;
mod entries;
mod ledger;
mod lifetime;
mod meter;
pub mod notes;
mod plan;
mod reading;
mod receipt;
mod report;
mod request;
mod status;
mod terms;
mod wait;
mod witness;
mod writes;

pub use amend::{Amended, amend};
pub use clock::Clock;
pub use decide::{Standing, Verdict};
pub(crate) use ledger::MAX_TOTAL;
pub use ledger::{Charge, Edit, Event, Held, Ledger, Write};
use reading::Reading;
pub use receipt::{Receipt, ReceiptText, Salt};
pub use report::{available, inspect, inspect_windows};
pub use request::{Amendment, Claim, Demand, Mode, Options, Request};
use smallvec::SmallVec;
pub use status::{Field, Fields, Status};

use crate::error::Error;

/// One value for each limit of a call. Nearly every call has one.
pub type Each<T> = SmallVec<[T; 1]>;

#[derive(Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    /// How each limit came out, and what happened to its key.
    pub limits: Each<(Standing, Option<Event>)>,
    /// Empty unless the call asked for fields.
    pub statuses: Each<Status>,
}

/// Charges every claim of a checked request, or none. Each has the ledger of the same index.
pub fn charge<L: Ledger>(
    request: &Request<'_>,
    ledgers: &mut [L],
    clock: Clock,
) -> Result<Outcome, Error> {
    let Options { mode, fields, .. } = request.options;
    let mut readings = Each::new();
    for (claim, ledger) in request.claims.iter().zip(&mut *ledgers) {
        readings.push(Reading::new(claim, mode, ledger, clock)?);
    }
    let verdict = decide::verdict(&readings, ledgers);
    let mut plans = Each::new();
    for (reading, ledger) in readings.iter().zip(&mut *ledgers) {
        plans.push(plan::plan(reading, ledger, verdict)?);
    }
    let mut limits = Each::new();
    for (plan, ledger) in plans.iter().zip(&mut *ledgers) {
        plan.write.iter().for_each(|write| ledger.commit(write));
        limits.push((plan.standing, plan.write.as_ref().map(|write| write.event)));
    }
    let statuses = match fields.is_empty() {
        true => Each::new(),
        false => report::report(readings, &plans, ledgers, verdict, fields),
    };
    Ok(Outcome { verdict, limits, statuses })
}
