//! Plans: named limits that are charged together, waited for together, or held until work ends.

mod caller;
mod charge;
mod headers;
mod hold;
mod lease;
mod limit;
mod wait;

use std::time::{Duration, SystemTime};

pub use caller::Caller;
pub use charge::{charge, check, peek};
pub use headers::Headers;
pub use hold::{Amount, Hold, Settlement};
pub use limit::Limit;
pub use wait::take;

use crate::error::Error;
use crate::request::{IfFull, Request};

/// Limits that are charged together or not at all. On a cluster their keys may be in any slots.
///
/// A plan with no limits is an error when it is charged, unless it is [`Plan::exempt`].
#[derive(Clone, Debug, Default)]
#[must_use = "a plan does nothing until it is charged"]
pub struct Plan {
    limits: Vec<Limit>,
    at: Option<SystemTime>,
    if_full: IfFull,
    is_exempt: bool,
}

impl Plan {
    /// Up to 64 limits, with different keys.
    pub fn new(limits: impl IntoIterator<Item = Limit>) -> Self {
        Self { limits: limits.into_iter().collect(), ..Self::default() }
    }

    /// The plan of a caller who has no limits. It is admitted without a call.
    pub fn exempt() -> Self {
        Self { is_exempt: true, ..Self::default() }
    }

    /// Waits for room, for up to `max_wait`. If it is known to take longer, the plan is denied at once.
    pub fn wait(self, max_wait: Duration) -> Self {
        Self { if_full: IfFull::Reserve(max_wait), ..self }
    }

    /// Charges even past the limits, for usage that has already happened.
    pub fn force(self) -> Self {
        Self { if_full: IfFull::Force, ..self }
    }

    /// Makes `time` stand in for the clock. It is for tests and replays.
    pub fn at(self, time: SystemTime) -> Self {
        Self { at: Some(time), ..self }
    }

    /// The limits, in the order of a decision's statuses.
    pub fn limits(&self) -> &[Limit] {
        &self.limits
    }

    fn check(&self) -> Result<(), Error> {
        if self.limits.is_empty() && !self.is_exempt {
            return Err(Error::Setting("a plan needs a limit, unless it is `Plan::exempt`"));
        }
        let is_printable = |name: &str| name.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        if !self.limits.iter().map(Limit::name).all(|name| !name.is_empty() && is_printable(name)) {
            return Err(Error::Setting("a limit's name must be printable ASCII"));
        }
        Ok(())
    }

    /// The plan as one request that does not wait. Limits with no ID of their own get `id`.
    fn request(&self, id: &str, id_life: Duration) -> Result<Request, Error> {
        self.check()?;
        let demands = self.limits.iter().map(|limit| limit.demand(id, id_life));
        let request = Request::of(demands.collect(), self.at).details();
        Ok(if self.if_full == IfFull::Force { request.force() } else { request })
    }
}

impl From<Limit> for Plan {
    fn from(limit: Limit) -> Self {
        Self::new([limit])
    }
}

impl FromIterator<Limit> for Plan {
    fn from_iter<I: IntoIterator<Item = Limit>>(limits: I) -> Self {
        Self::new(limits)
    }
}
