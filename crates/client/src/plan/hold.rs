//! Estimates that are charged before the work, and settled after it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::charge::by_slot;
use super::lease::Renewals;
use super::{Plan, take};
use crate::backend::{AnyBackend, Backend};
use crate::decision::Decision;
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::lock::lock;
use crate::remote::Link;
use crate::request::{Demand, Request};
use crate::runtime::{Runtime, finish};

/// Outlasts the ten minutes for which a settlement may be sent again.
const SETTLED_ID_LIFE: Duration = Duration::from_secs(15 * 60);

/// A plan's estimates and leases, for as long as the work lasts.
///
/// It ends when it is settled or dropped, so a block can own it and a streamed response can carry
/// it. Each limit then settles to the last number reported for it, and each lease is released.
#[must_use = "dropping a hold ends it"]
pub struct Hold<B: AnyBackend> {
    dispatcher: Arc<Dispatcher<B::Link>>,
    runtime: <B::Link as Link>::Runtime,
    id: String,
    plan: Plan,
    /// What each limit is to be settled to. With `None`, Redis has its estimate, which stands.
    usage: Vec<Option<u64>>,
    /// The places of the shadows that had no room, and so were not charged.
    skipped: Vec<usize>,
    renewals: Option<Renewals<<B::Link as Link>::Runtime>>,
}

/// How a hold ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    /// The usage is recorded.
    Recorded,
    /// The server did not take it. The client sends it again, for up to ten minutes.
    Kept,
    /// It could not be made, and the log says why.
    Refused,
}

/// A number of units, whole or not.
pub trait Amount {
    #[doc(hidden)]
    fn to_f64(self) -> f64;
}

macro_rules! amounts {
    ($($number:ty),*) => {$(
        impl Amount for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
amounts!(i32, i64, u32, u64, usize, f64);

impl<B: AnyBackend> Hold<B> {
    pub(crate) async fn take(backend: &B, plan: &Plan) -> Result<(Decision, Option<Self>), Error> {
        let id_life = *lock(&backend.dispatcher().id_life);
        let (decision, id) = take(backend.dispatcher(), plan, id_life).await?;
        let Decision::Admitted(admitted) = &decision else { return Ok((decision, None)) };
        let mut hold = Self::resume(backend, plan, &id)?;
        let is_skipped = |&place: &usize| {
            plan.limits[place].is_shadow()
                && admitted.limits[place].details.is_some_and(|it| it.over)
        };
        hold.skipped = (0..plan.limits.len()).filter(is_skipped).collect();
        if admitted.source != hold.dispatcher.authority() {
            // Redis may not have heard of the estimates.
            for (usage, limit) in hold.usage.iter_mut().zip(&plan.limits) {
                usage.get_or_insert(limit.demand.cost);
            }
        }
        Ok((decision, Some(hold)))
    }

    pub(crate) fn resume(backend: &B, plan: &Plan, id: &str) -> Result<Self, Error> {
        let (dispatcher, request) = (backend.dispatcher(), plan.request(id, SETTLED_ID_LIFE)?);
        if !plan.is_exempt {
            request.as_charge()?;
        }
        Ok(Self {
            dispatcher: dispatcher.clone(),
            runtime: Runtime::current(),
            id: id.into(),
            plan: plan.clone(),
            usage: plan.limits.iter().map(|limit| limit.is_lease().then_some(0)).collect(),
            skipped: Vec::new(),
            renewals: Renewals::start(dispatcher, &request),
        })
    }

    /// Says how many units the limits of this name have used so far, in all. A fraction is rounded
    /// up. Nothing is sent until the hold ends.
    pub fn report(&mut self, name: &str, units: impl Amount) -> Result<(), Error> {
        let units = units.to_f64().ceil();
        if units.is_nan() || units < 0.0 {
            return Err(Error::Setting("usage must be a number, and at least 0"));
        }
        let limits = self.plan.limits.iter().enumerate();
        let named = Vec::from_iter(limits.filter(|(_, it)| it.name() == name && !it.is_lease()));
        if named.is_empty() && !self.plan.is_exempt {
            return Err(Error::UnknownLimit(name.into()));
        }
        for (_, limit) in &named {
            Request::of(vec![limit.demand.plain(units as u64)], None).as_charge()?;
        }
        named.into_iter().for_each(|(place, _)| self.usage[place] = Some(units as u64));
        Ok(())
    }

    /// Lets go of the hold without ending it, and returns the ID by which `resume` rebuilds it.
    /// Reports are forgotten, and leases are not renewed meanwhile.
    pub fn detach(mut self) -> String {
        self.usage.clear();
        std::mem::take(&mut self.id)
    }

    /// Ends the hold, and gives the work that is left to do.
    fn end(&mut self) -> Option<impl Future<Output = Settlement> + Send + use<B>> {
        self.renewals = None;
        let usage = self.plan.limits.iter().zip(std::mem::take(&mut self.usage)).enumerate();
        let charged = usage.filter(|(place, _)| !self.skipped.contains(place));
        let settled = charged.filter_map(|(_, (limit, usage))| {
            let (demand, id_life) = (limit.demand.clone(), Some(SETTLED_ID_LIFE));
            let id = demand.id.clone().or_else(|| Some(self.id.clone().into()));
            Some(Demand { cost: usage?, id, id_life, renew: false, ..demand })
        });
        let request = Request::of(settled.collect(), self.plan.at).settle();
        (!request.demands.is_empty()).then(|| settle(self.dispatcher.clone(), request))
    }
}

async fn settle<L: Link>(dispatcher: Arc<Dispatcher<L>>, request: Request) -> Settlement {
    let mut settlement = Settlement::Recorded;
    for (_, part) in by_slot(&dispatcher, &request) {
        match dispatcher.settle(&part).await {
            Ok(true) => {}
            Ok(false) => settlement = Settlement::Kept,
            Err(cause) => {
                tracing::error!(%cause, "a hold could not be settled");
                settlement = Settlement::Refused;
            }
        }
    }
    settlement
}

impl<B: Backend> Hold<B> {
    /// Ends the hold, as dropping it does, and says how that went.
    pub fn settle(mut self) -> Settlement {
        self.end().map_or(Settlement::Recorded, finish)
    }
}

#[cfg(feature = "tokio")]
impl Hold<crate::client::AsyncClient> {
    /// Ends the hold, and waits to say how that went. Dropping it settles in a task of its own.
    pub async fn settle(mut self) -> Settlement {
        let Some(work) = self.end() else { return Settlement::Recorded };
        // In a task, so that it is finished even if this future is dropped.
        self.runtime.spawn(work).await.unwrap_or(Settlement::Refused)
    }
}

impl<B: AnyBackend> Drop for Hold<B> {
    fn drop(&mut self) {
        if let Some(work) = self.end() {
            self.runtime.clean_up(async move { _ = work.await });
        }
    }
}

impl<B: AnyBackend> fmt::Debug for Hold<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hold").field("usage", &self.usage).finish_non_exhaustive()
    }
}
