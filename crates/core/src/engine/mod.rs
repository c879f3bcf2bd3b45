//! Runs a call on any [`Ledger`].
//!
//! [`charge`] is the whole sequence, and each of its steps returns a value: it reads every limit,
//! decides for them all, plans each write, commits them, and reports. Only committing changes a
//! ledger, and that cannot fail, so an error changes nothing. [`amend`] and the reads are shorter
//! sequences of the same steps, and [`charge_as_usual`] is a shortcut through them.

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
mod usual;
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
pub use request::{Amendment, Claim, Claims, Demand, Mode, Options, Request};
pub use status::{Field, Fields, Status};
pub use usual::charge_as_usual;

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

/// Charges every claim or none. They have passed [`Request::check`], and each has the ledger of the
/// same index.
#[inline(never)]
pub fn charge<L: Ledgers>(
    claims: &[Claim<'_>],
    options: &Options,
    ledgers: &mut L,
    clock: Clock,
) -> Result<Outcome<L::Each<Effect>>, Error> {
    let Options { mode, fields, .. } = *options;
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
    if fields.is_empty() {
        return Ok(Outcome { verdict, limits, statuses: Vec::new() });
    }
    let has_written = plans.as_ref().iter().any(|plan| plan.write.is_some());
    let again = has_written.then(|| ledgers.each(|index, ledger| readings[index].again(ledger)));
    let (after, ledgers) = (again.as_ref().unwrap_or(&readings), ledgers.as_mut());
    let mut statuses = report::report(after.as_ref(), ledgers, verdict, fields);
    for (index, status) in statuses.iter_mut().enumerate().filter(|_| fields.has(Field::Receipt)) {
        status.receipt = plans[index].receipt(&readings[index], &ledgers[index]);
    }
    Ok(Outcome { verdict, limits, statuses })
}
