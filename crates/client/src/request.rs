use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sliding_window_core::engine::{self, Claim, Fields, Mode, Options};
use sliding_window_core::limit::{Id, Span, Time, Units};

use crate::config::Config;
use crate::error::Error;
use crate::numbers::{millis, span, unix_millis};
use crate::status::Receipt;

/// A request that has passed the core's checks, and borrows its keys and IDs.
pub type CheckedRequest<'a> = engine::Request<'a>;

/// A charge with any options, on one limit or several. [`Limiter::request`](crate::Limiter::request) starts one.
#[derive(Clone, Debug)]
#[must_use = "a request does nothing until it is submitted"]
pub struct Request {
    pub(crate) demands: Vec<Demand>,
    pub(crate) at: Option<SystemTime>,
    pub(crate) if_full: IfFull,
    pub(crate) has_details: bool,
}

/// What a request asks of one limit.
#[derive(Clone, Debug)]
pub(crate) struct Demand {
    /// Its limiter's. A plan's limits belong to no backend.
    pub backend: Option<BackendId>,
    pub key: Arc<[u8]>,
    pub config: Config,
    pub cost: u64,
    pub id: Option<Vec<u8>>,
    /// Whether the client made the ID, so that no retry by the caller will have it.
    pub is_id_ours: bool,
    pub id_life: Option<Duration>,
    pub renew: bool,
}

impl Demand {
    pub fn new(key: Arc<[u8]>, config: Config, cost: u64) -> Self {
        let (backend, id, is_id_ours, id_life, renew) = Default::default();
        Self { backend, key, config, cost, id, is_id_ours, id_life, renew }
    }

    /// Another cost on the same limit, with no ID.
    pub fn plain(&self, cost: u64) -> Self {
        Self::new(self.key.clone(), self.config, cost)
    }

    /// The charge that its ID names.
    pub fn charge_by_id(&self, at: Option<SystemTime>) -> Option<Charge> {
        Some(Charge { key: self.key.clone(), receipt: Receipt::new(self.id.clone()?), at })
    }
}

/// A charge that has been made, or may have been.
pub struct Charge {
    pub key: Arc<[u8]>,
    pub receipt: Receipt,
    pub at: Option<SystemTime>,
}

/// Equal for backends that count in the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendId {
    Redis(u64),
    Local(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum IfFull {
    #[default]
    Deny,
    Force,
    Reserve(Duration),
    Settle,
}

impl Request {
    pub(crate) fn of(demands: Vec<Demand>, at: Option<SystemTime>) -> Self {
        Self { demands, at, if_full: IfFull::Deny, has_details: false }
    }

    /// Names the charge on the last limit so far, so that a retry is free while it counts.
    pub fn id(mut self, id: impl Into<Vec<u8>>) -> Self {
        self.last().id = Some(id.into());
        self
    }

    /// Makes a repeat of the last limit's ID move its charge to now, which keeps a lease alive.
    pub fn renew(mut self) -> Self {
        self.last().renew = true;
        self
    }

    /// Makes the key forget the last limit's ID after `life`, so that names do not pile up.
    pub fn remember_for(mut self, life: Duration) -> Self {
        self.last().id_life = Some(life);
        self
    }

    /// Adds the limits of `other`, which must have the same backend: all are charged, or none. A
    /// time, `force`, `reserve`, `settle` or `details` on either applies to all, and this request's
    /// comes first.
    pub fn and(mut self, other: Self) -> Self {
        self.demands.extend(other.demands);
        self.at = self.at.or(other.at);
        self.has_details |= other.has_details;
        if let IfFull::Deny = self.if_full {
            self.if_full = other.if_full;
        }
        self
    }

    /// Charges even past the limits, for usage that has already happened.
    pub fn force(self) -> Self {
        Self { if_full: IfFull::Force, ..self }
    }

    /// Books the first time that the costs fit, if that is within `max_wait`.
    pub fn reserve(self, max_wait: Duration) -> Self {
        Self { if_full: IfFull::Reserve(max_wait), ..self }
    }

    /// Settles each limit's ID to its cost, or charges the cost now if that charge has gone. It is
    /// never denied. Unlike a [`Hold`](crate::Hold)'s settlement, it is not kept if Redis is out.
    pub fn settle(self) -> Self {
        Self { if_full: IfFull::Settle, ..self }
    }

    /// Asks for each limit's [`Details`](crate::Details) too.
    pub fn details(self) -> Self {
        Self { has_details: true, ..self }
    }

    fn last(&mut self) -> &mut Demand {
        self.demands.last_mut().expect("a request has a limit")
    }

    pub(crate) fn as_charge(&self) -> Result<CheckedRequest<'_>, Error> {
        self.check(if self.has_details { Fields::ALL } else { Fields::WITH_INFO }, true)
    }

    pub(crate) fn as_read(&self, fields: Fields) -> Result<CheckedRequest<'_>, Error> {
        self.check(fields, false)
    }

    fn check(&self, fields: Fields, charges: bool) -> Result<CheckedRequest<'_>, Error> {
        let mode = match self.if_full {
            IfFull::Deny => Mode::Try,
            IfFull::Force => Mode::Force,
            IfFull::Settle => Mode::Settle,
            IfFull::Reserve(wait) => Mode::Reserve(Span::from_millis(millis(wait), "max_wait")?),
        };
        let options = Options { at: checked_time(self.at)?, mode, fields };
        let mut request = CheckedRequest { options, ..CheckedRequest::default() };
        for demand in &self.demands {
            if demand.backend != self.demands[0].backend {
                return Err(Error::MixedBackends);
            }
            let asked = engine::Demand {
                key: &demand.key,
                cost: Units::new(demand.cost, "cost")?,
                id: demand.id.as_deref().map(Id::new).transpose()?,
                renew: demand.renew,
                id_life: demand.id_life.map(checked_id_life).transpose()?,
            };
            request.claims.push(Claim {
                limit: demand.config.limit()?,
                demand: asked,
                position: 0,
            });
        }
        request.check(charges)?;
        Ok(request)
    }
}

pub fn checked_time(at: Option<SystemTime>) -> Result<Option<Time>, Error> {
    Ok(at.map(|at| Time::from_millis(unix_millis(at), "AT")).transpose()?)
}

/// A name that is forgotten at once would make a resend a second charge.
pub fn checked_id_life(life: Duration) -> Result<Span, Error> {
    if life.is_zero() {
        return Err(Error::Setting("an ID's life must be over zero"));
    }
    Ok(span(life, "an ID's life")?)
}
