//! Runs a call on Redis, or on the fallback when Redis cannot decide.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::Value;
use sliding_window_core::engine::Amendment;

use crate::decision::{Decision, Reading, Source};
use crate::error::Error;
use crate::local::LocalLimits;
use crate::operation::{Acquire, Amend, Operation, Survey};
use crate::options::Options;
use crate::remote::{Errand, Link, Monitor, Outage, Outbox, Reply, Router, Subject, Topology};
use crate::request::{BackendId, Charge, IfFull, Request};

const DEFAULT_ID_LIFE: Duration = Duration::from_secs(3600);

/// What a backend's clones have in common.
pub struct Dispatcher<L> {
    pub id: BackendId,
    pub options: Options,
    pub local: Arc<LocalLimits>,
    pub monitor: Arc<Monitor>,
    /// The `FOR` of an ID that is made here, and whose caller gets the receipt.
    pub id_life: Arc<Mutex<Duration>>,
    /// `None` if everything is counted in this process.
    remote: Option<Remote<L>>,
}

struct Remote<L> {
    router: Arc<Router<L>>,
    outbox: Arc<Outbox<L>>,
}

impl Charge {
    fn settled_to(&self, units: u64) -> Result<Amend<'_>, Error> {
        Amend::new(Amendment::Settle, &self.key, &self.receipt, units, self.at)
    }

    /// What gives it back, unless Redis cannot have it.
    fn give_back(&self) -> Option<Errand> {
        Some(Errand { key: self.key.clone(), message: self.settled_to(0).ok()?.message()? })
    }
}

impl<L: Link> Dispatcher<L> {
    pub fn new(topology: Topology, options: Options) -> Result<Arc<Self>, Error> {
        if options.timeout.is_zero() {
            return Err(Error::Setting("the timeout must be over zero"));
        }
        let base = Self::without_server(LocalLimits::new(&options)?.into(), options);
        let id = BackendId::Redis(topology.fingerprint());
        Ok(Self { id, ..base.connected_to(Some(topology)) }.into())
    }

    pub fn without_server(local: Arc<LocalLimits>, options: Options) -> Self {
        let id = BackendId::Local(Arc::as_ptr(&local).addr());
        let (monitor, id_life) = (Arc::default(), Mutex::new(DEFAULT_ID_LIFE).into());
        Self { id, options, local, monitor, id_life, remote: None }
    }

    pub fn with_own_connections(&self) -> Self {
        self.connected_to(self.remote.as_ref().map(|remote| remote.router.topology().clone()))
    }

    /// Shares everything else with this one.
    fn connected_to(&self, topology: Option<Topology>) -> Self {
        let (local, monitor) = (self.local.clone(), self.monitor.clone());
        let remote = topology.map(|topology| {
            let router = Arc::new(Router::new(topology, self.options, monitor.clone()));
            Remote {
                outbox: Outbox::new(router.clone(), self.options.retry_interval).into(),
                router,
            }
        });
        Self { local, monitor, remote, id_life: self.id_life.clone(), ..*self }
    }

    /// Who decides when all is well.
    pub fn authority(&self) -> Source {
        if self.remote.is_some() { Source::Redis } else { Source::Local }
    }

    pub fn outages(&self) -> Vec<Outage> {
        self.remote.as_ref().map(|remote| remote.router.outages()).unwrap_or_default()
    }

    /// Keys can be in one call if this is the same for all.
    pub fn slot_of(&self, key: &[u8]) -> u16 {
        self.remote.as_ref().map_or(0, |remote| remote.router.slot_of(key))
    }

    pub async fn run<O: Operation>(&self, call: O) -> Result<O::Output, Error> {
        match self.send(&call).await? {
            Some(reply) => call.conclude(reply.value(), &self.local),
            None => call.run_locally(&self.local),
        }
    }

    pub async fn survey<S: Survey>(&self, survey: S) -> Result<Reading<S::Output>, Error> {
        let replies = match &self.remote {
            Some(remote) => remote.router.broadcast(&survey.message()).await?,
            None => vec![None],
        };
        survey.conclude(replies, &self.local)
    }

    /// Decides a request, and says whether it may have reached Redis. If it did and its caller is
    /// turned away all the same, it is given back later. A settlement is kept until Redis has it.
    pub(crate) async fn charge(&self, request: &Request) -> Result<(Decision, bool), Error> {
        let call = Acquire(request.as_charge()?);
        let subject = matches!(request.if_full, IfFull::Settle).then(|| subject_of(request));
        subject.iter().for_each(|subject| self.supersede(subject));
        let (was_sent, late) = match self.send(&call).await? {
            Some(Reply::Given(reply)) => return Ok((call.parse(reply)?, true)),
            Some(Reply::Lost(late)) => (true, late),
            Some(Reply::NotRun) | None => (false, None),
        };
        let decision = call.run_locally(&self.local);
        let Some(remote) = &self.remote else { return Ok((decision?, false)) };
        let key = request.demands[0].key.clone();
        let stays = matches!(request.if_full, IfFull::Force)
            || decision.as_ref().is_ok_and(Decision::is_admitted);
        if let Some(subject) = subject {
            if let Some(message) = call.message() {
                remote.outbox.send_again(Errand { key, message }, subject, late);
            }
        } else if was_sent && !stays {
            let request = request.clone();
            remote.outbox.follow_up(key, late, move |reply| give_backs(&request, reply));
        }
        Ok((decision?, was_sent))
    }

    /// For before a settlement, which replaces any that is kept for the same charges.
    pub fn supersede(&self, subject: &Subject) {
        self.remote.iter().for_each(|remote| remote.outbox.forget(subject));
    }

    /// Redis's own decision, if it makes one.
    pub async fn confirm(&self, request: &Request) -> Result<Option<Decision>, Error> {
        let call = Acquire(request.as_charge()?);
        let reply = self.send(&call).await?.and_then(Reply::value);
        Ok(reply.map(|reply| call.parse(reply)).transpose()?)
    }

    /// Releases a charge wherever it was made. Returns false if Redis is to be told later.
    pub async fn give_back(&self, charge: &Charge) -> bool {
        self.settle_locally(charge, 0);
        match (&self.remote, charge.give_back()) {
            (Some(remote), Some(errand)) => remote.outbox.send(errand).await,
            _ => true,
        }
    }

    /// Runs a request with `SETTLE`. Returns false if Redis is to be told later.
    pub async fn settle(&self, request: &Request) -> Result<bool, Error> {
        let call = Acquire(request.as_charge()?);
        let (Some(remote), Some(message)) = (&self.remote, call.message()) else {
            return call.run_locally(&self.local).map(|_| true);
        };
        for demand in &request.demands {
            if let Some(charge) = demand.charge_by_id(request.at) {
                self.settle_locally(&charge, demand.cost);
            }
        }
        Ok(remote.outbox.send(Errand { key: request.demands[0].key.clone(), message }).await)
    }

    /// Changes the charge only if the fallback made it.
    fn settle_locally(&self, charge: &Charge, units: u64) {
        if let Err(cause) = charge.settled_to(units).and_then(|call| call.run_locally(&self.local))
        {
            tracing::warn!(%cause, "could not settle a local charge");
        }
    }

    /// `None` if the call concerns only this process.
    async fn send(&self, call: &impl Operation) -> Result<Option<Reply>, Error> {
        let Some(remote) = &self.remote else { return Ok(None) };
        let Some(message) = call.message() else { return Ok(None) };
        Ok(Some(remote.router.send(call.key(), &message).await?))
    }
}

fn subject_of(request: &Request) -> Subject {
    let charges = request.demands.iter().filter_map(|demand| demand.charge_by_id(request.at));
    charges.map(|charge| (charge.key, charge.receipt.name)).collect()
}

/// What undoes a request that went unanswered. A charge with no ID is known only by its late reply.
/// One with the caller's own ID stays, since the caller's retry is the same charge.
fn give_backs(request: &Request, late_reply: Option<Value>) -> Vec<Errand> {
    let decision =
        late_reply.and_then(|reply| Acquire(request.as_charge().ok()?).parse(reply).ok());
    let charges =
        request.demands.iter().enumerate().filter_map(|(index, demand)| match demand.id {
            Some(_) => demand.charge_by_id(request.at).filter(|_| demand.is_id_ours),
            None => {
                let receipt = decision.as_ref()?.limits()[index].receipt.clone()?;
                Some(Charge { key: demand.key.clone(), receipt, at: request.at })
            }
        });
    charges.filter_map(|charge| charge.give_back()).collect()
}
