//! Keeping a hold's leases alive.

use std::sync::Arc;
use std::time::Duration;

use crate::dispatch::Dispatcher;
use crate::remote::Link;
use crate::request::{Demand, Request};
use crate::runtime::Runtime;

/// Renews leases until it is dropped.
pub struct Renewals<R: Runtime>(Arc<R::Bell>);

impl<R: Runtime> Renewals<R> {
    /// `None` if the request has no lease.
    pub fn start<L: Link<Runtime = R>>(
        dispatcher: &Arc<Dispatcher<L>>,
        request: &Request,
    ) -> Option<Self> {
        let leases = request.demands.iter().filter(|demand| demand.renew);
        let period = leases.clone().map(|lease| lease.config.shortest_window()).min()? / 3;
        // A renewal that times out must not be given back, as the work goes on.
        let renewal = |lease: &Demand| Demand { is_id_ours: false, ..lease.clone() };
        let renewals =
            Vec::from_iter(leases.map(|it| Request::of(vec![renewal(it)], request.at).details()));
        let (dispatcher, ended) = (dispatcher.clone(), Arc::<R::Bell>::default());
        let handle = Self(ended.clone());
        R::current().spawn(async move {
            while !R::wait(&ended, period).await {
                for renewal in &renewals {
                    renew(&dispatcher, renewal, &ended).await;
                }
            }
        });
        Some(handle)
    }
}

impl<R: Runtime> Drop for Renewals<R> {
    fn drop(&mut self) {
        R::ring(&self.0);
    }
}

async fn renew<L: Link>(
    dispatcher: &Dispatcher<L>,
    renewal: &Request,
    ended: &<L::Runtime as Runtime>::Bell,
) {
    let decision = match dispatcher.charge(renewal).await {
        Ok((decision, _)) => decision,
        Err(cause) => return tracing::warn!(%cause, "a lease could not be renewed"),
    };
    if !decision.is_admitted() {
        tracing::warn!("a lease was not renewed, and may lose its place");
    }
    // A renewal that crossed the lease's release has taken its place anew.
    if decision.is_admitted()
        && !decision.limits()[0].is_repeat()
        && L::Runtime::wait(ended, Duration::ZERO).await
        && let Some(charge) = renewal.demands[0].charge_by_id(renewal.at)
    {
        dispatcher.give_back(&charge).await;
    }
}
