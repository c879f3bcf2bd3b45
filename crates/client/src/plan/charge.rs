//! One try at a plan: a call for each cluster slot, and giving back if a later one denies.

use std::sync::Arc;
use std::time::Duration;

use super::{Plan, take};
use crate::decision::{Decision, Source};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::operation::{Read, Tightest};
use crate::remote::Link;
use crate::request::{Charge, Demand, IfFull, Request};
use crate::runtime::Runtime;
use crate::status::Status;

/// Nobody gets the receipt, so the ID need only outlast a resend or a give-back.
const BRIEFLY: Duration = Duration::from_secs(10);

pub async fn charge<L: Link>(
    dispatcher: &Arc<Dispatcher<L>>,
    plan: &Plan,
) -> Result<Decision, Error> {
    if plan.limits.iter().any(|limit| limit.is_lease() && limit.demand.id.is_none()) {
        return Err(Error::Setting("a lease needs a hold, or an ID to release it by"));
    }
    let (mut decision, _) = take(dispatcher, plan, BRIEFLY).await?;
    decision.limits_mut().iter_mut().for_each(|status| status.receipt = None);
    Ok(decision)
}

pub async fn peek<L: Link>(dispatcher: &Dispatcher<L>, plan: &Plan) -> Result<Decision, Error> {
    plan.check()?;
    let mut parts = Vec::new();
    for limit in &plan.limits {
        let demand = &limit.demand;
        let asked = if demand.id.is_some() { demand.clone() } else { demand.plain(demand.cost) };
        parts.push(read(dispatcher, &Request::of(vec![asked], plan.at)).await?);
    }
    let blocker = parts.iter().find(|(status, _)| status.is_blocking()).map(|&(_, source)| source);
    Ok(join(parts, blocker, dispatcher.authority()))
}

pub async fn check<L: Link>(dispatcher: &Arc<Dispatcher<L>>, plan: &Plan) -> Result<Source, Error> {
    let mut plan = plan.clone().force();
    plan.limits.iter_mut().for_each(|limit| limit.demand = limit.demand.plain(0));
    Ok(charge(dispatcher, &plan).await?.source())
}

/// The request's limits by slot, each part with their positions, in the order of each slot's first.
pub fn by_slot<L: Link>(
    dispatcher: &Dispatcher<L>,
    request: &Request,
) -> Vec<(Vec<usize>, Request)> {
    let slots =
        Vec::from_iter(request.demands.iter().map(|demand| dispatcher.slot_of(&demand.key)));
    let firsts = (0..slots.len()).filter(|&index| !slots[..index].contains(&slots[index]));
    let part = |first: usize| {
        let places = Vec::from_iter((first..slots.len()).filter(|&it| slots[it] == slots[first]));
        let demands = places.iter().map(|&place| request.demands[place].clone()).collect();
        (places, Request { demands, ..*request })
    };
    firsts.map(part).collect()
}

pub fn is_one_call<L: Link>(dispatcher: &Dispatcher<L>, request: &Request) -> bool {
    let mut slots = request.demands.iter().map(|demand| dispatcher.slot_of(&demand.key));
    slots.next().is_some_and(|first| slots.all(|slot| slot == first))
}

/// The charges of a plan whose caller has not been admitted yet. Dropping it gives them back.
pub struct Taken<'a, L: Link> {
    dispatcher: &'a Arc<Dispatcher<L>>,
    runtime: L::Runtime,
    charges: Vec<Charge>,
    /// Whether a give-back is still to be sent. It would undo another charge with the same ID.
    pub is_id_spent: bool,
}

impl<'a, L: Link> Taken<'a, L> {
    pub fn new(dispatcher: &'a Arc<Dispatcher<L>>) -> Self {
        Self { dispatcher, runtime: Runtime::current(), charges: Vec::new(), is_id_spent: false }
    }

    pub async fn charge(&mut self, request: &Request) -> Result<Decision, Error> {
        if is_one_call(self.dispatcher, request) {
            self.call(request).await
        } else {
            Box::pin(self.call_each_slot(request)).await
        }
    }

    pub async fn give_back(&mut self) {
        while let Some(charge) = self.charges.last() {
            self.is_id_spent |= !self.dispatcher.give_back(charge).await;
            self.charges.pop();
        }
    }

    pub fn keep(mut self) {
        self.charges.clear();
    }

    async fn call(&mut self, request: &Request) -> Result<Decision, Error> {
        let can_undo = |demand: &Demand| demand.cost > 0 && request.if_full != IfFull::Force;
        // Listed first, since this future may be dropped before the reply.
        let earlier = self.charges.len();
        let ours = request.demands.iter().filter(|demand| demand.is_id_ours && can_undo(demand));
        self.charges.extend(ours.filter_map(|demand| demand.charge_by_id(request.at)));
        let outcome = self.dispatcher.charge(request).await;
        let Ok((Decision::Admitted(admitted), is_sent)) = &outcome else {
            self.charges.truncate(earlier);
            let (decision, is_sent) = outcome?;
            self.is_id_spent |= is_sent && decision.source() != Source::Redis;
            return Ok(decision);
        };
        for (demand, status) in request.demands.iter().zip(&admitted.limits) {
            if !demand.is_id_ours && can_undo(demand) && !status.is_repeat() {
                self.charges.extend(demand.charge_by_id(request.at));
            }
        }
        self.charges[earlier..].iter_mut().for_each(|it| it.receipt.is_only_local = !is_sent);
        outcome.map(|(decision, _)| decision)
    }

    async fn call_each_slot(&mut self, request: &Request) -> Result<Decision, Error> {
        if !request.demands.is_empty() {
            request.as_charge()?;
        }
        let (mut parts, mut blocker) = (Vec::<(usize, (Status, Source))>::new(), None);
        for (places, part) in by_slot(self.dispatcher, request) {
            if blocker.is_some() {
                // Read, so that the wait covers these too.
                for (place, demand) in places.into_iter().zip(part.demands) {
                    let one = Request::of(vec![demand], request.at);
                    parts.push((place, read(self.dispatcher, &one).await?));
                }
                continue;
            }
            let decision = self.call(&part).await?;
            if !decision.is_admitted() {
                blocker = Some(decision.source());
                self.give_back().await;
                for (place, (status, _)) in &mut parts {
                    status.take_back(request.demands[*place].cost);
                }
            }
            let statuses =
                decision.limits().iter().map(|status| (status.clone(), decision.source()));
            parts.extend(places.into_iter().zip(statuses));
        }
        parts.sort_by_key(|&(place, _)| place);
        Ok(join(
            parts.into_iter().map(|(_, part)| part).collect(),
            blocker,
            self.dispatcher.authority(),
        ))
    }
}

impl<L: Link> Drop for Taken<'_, L> {
    fn drop(&mut self) {
        if self.charges.is_empty() {
            return;
        }
        let (dispatcher, charges) = (self.dispatcher.clone(), std::mem::take(&mut self.charges));
        self.runtime.clean_up(async move {
            for charge in &charges {
                dispatcher.give_back(charge).await;
            }
        });
    }
}

async fn read<L: Link>(
    dispatcher: &Dispatcher<L>,
    one: &Request,
) -> Result<(Status, Source), Error> {
    let reading = dispatcher.run(Read::new(one, Tightest)?).await?;
    Ok((reading.value, reading.source))
}

/// One decision from several. A denial is its blocker's, and an admission is Redis's only if all are.
fn join(parts: Vec<(Status, Source)>, blocker: Option<Source>, authority: Source) -> Decision {
    let fallback = parts.iter().map(|&(_, source)| source).find(|&source| source != authority);
    let source = blocker.or(fallback).unwrap_or(authority);
    let statuses = parts.into_iter().map(|(status, its_source)| match (source, its_source) {
        // The fallback's figures must not pass for the server's.
        (Source::Redis, Source::Local | Source::Assumed) => {
            Status { wait: Some(Duration::ZERO), details: None, ..status }
        }
        _ => status,
    });
    Decision::new(blocker.is_none(), statuses.collect(), source)
}
