//! Runs a call on any [`Ledger`].
//!
//! [`charge`] is the whole sequence, and each of its steps returns a value: it reads every limit,
//! decides for them all, plans each write, commits them, and reports. Only committing changes a
//! ledger, and that cannot fail, so an error changes nothing. [`amend`] and the reads are shorter
//! sequences of the same steps.

mod amend;
mod clock;
mod decide;
mod each;
mod entries;
mod ledger;
mod lifetime;
mod meter;
pub mod notes;
mod placing;
mod plan;
mod reading;
mod receipt;
mod record;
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
pub use each::Ledgers;
pub(crate) use ledger::MAX_TOTAL;
pub use ledger::{Charge, Edit, Event, Held, Ledger, Write};
use plan::Plan;
use reading::Reading;
pub use receipt::{Receipt, ReceiptText, Salt};
pub use record::recorded_rule;
pub use report::{available, inspect, inspect_windows};
pub use request::{Amendment, Claim, Demand, Mode, Options, Request};
pub use status::{Field, Fields, Status};

use crate::error::Error;

/// How a limit came out, and what happened to its key.
pub type Effect = (Standing, Option<Event>);

#[derive(Debug)]
pub struct Outcome<Limits> {
    pub verdict: Verdict,
    /// The effect on each.
    pub limits: Limits,
    /// Empty unless the call asked for fields.
    pub statuses: Vec<Status>,
}

/// Charges every claim of a checked request, or none. Each has the ledger of the same index.
#[inline(always)]
pub fn charge<L: Ledgers>(
    request: &Request<'_>,
    ledgers: &mut L,
    clock: Clock,
) -> Result<Outcome<L::Each<Effect>>, Error> {
    let (claims, Options { mode, fields, .. }) = (&request.claims[..], request.options);
    let readings = ledgers.each(|index, ledger| Reading::new(&claims[index], mode, ledger, clock));
    readings.as_ref().iter().try_for_each(Reading::check)?;
    let verdict = decide::verdict(readings.as_ref(), ledgers.as_mut());
    let plans = ledgers.each(|index, ledger| plan::plan(&readings[index], ledger, verdict));
    for (index, ledger) in ledgers.as_mut().iter_mut().enumerate() {
        plans[index].check(&readings[index], ledger)?;
    }
    let limits = ledgers.each(|index, ledger| {
        let Plan { standing, write } = &plans[index];
        (*standing, write.as_ref().inspect(|write| ledger.commit(write)).map(|write| write.event))
    });
    let statuses = match fields.is_empty() {
        true => Vec::new(),
        false => report::report(readings.as_ref(), plans.as_ref(), ledgers, verdict, fields),
    };
    Ok(Outcome { verdict, limits, statuses })
}
