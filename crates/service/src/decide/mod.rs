//! From a domain and descriptors to a decision. Every way in comes through here.

mod metered;
mod reply;
mod select;

use std::time::Instant;

use sliding_window_client::{self as client, AsyncClient, Decision, Hold, Plan, Source};

pub use metered::Metered;
pub use select::{Charge, Group, Selection};

use crate::Service;
use crate::metrics::{Outcome, Refusal};
use crate::protocol::Request;
use crate::rules::Rules;

/// A decided request.
pub struct Verdict<'r> {
    pub is_admitted: bool,
    /// Who decided. `None` if the request met no limit.
    pub source: Option<Source>,
    pub selection: Selection<'r>,
    /// After [`Service::hold`] has admitted a request: the charges that are `is_taken`, in order.
    pub hold: Option<Hold<AsyncClient>>,
}

/// Why a request was not decided.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Invalid(&'static str),
    /// It is to be turned away as if it were over a limit.
    #[error(
        "a request has at most 64 descriptors, of 32 entries each, and meets at most 64 limits"
    )]
    TooLarge,
    /// Not an outage, but a wrong setting: the module is gone, say, or the password has changed.
    #[error("{0}")]
    Redis(#[from] client::Error),
}

impl Service {
    /// Charges all of the request's limits, or none.
    pub async fn decide<'r>(
        &self,
        rules: &'r Rules,
        request: &Request,
    ) -> Result<Verdict<'r>, Problem> {
        self.judge(rules, request, false).await
    }

    /// The same for costs that are estimates. One that is denied is never recorded.
    pub async fn hold<'r>(
        &self,
        rules: &'r Rules,
        request: &Request,
    ) -> Result<Verdict<'r>, Problem> {
        self.judge(rules, request, true).await
    }

    /// The limits that a request meets. Nothing is sent.
    pub fn select<'r>(
        &self,
        rules: &'r Rules,
        request: &Request,
    ) -> Result<Selection<'r>, Problem> {
        if request.domain.is_empty() {
            return Err(Problem::Invalid("the domain must not be empty"));
        }
        if request.descriptors.is_empty() {
            return Err(Problem::Invalid("there must be at least one descriptor"));
        }
        let Some(domain) = rules.domain(&request.domain) else {
            self.metrics.unknown_domains.inc();
            let groups = request.descriptors.iter().map(|_| Group::default()).collect();
            return Ok(Selection { charges: Vec::new(), groups });
        };
        Selection::new(self, domain, request)
    }

    async fn judge<'r>(
        &self,
        rules: &'r Rules,
        request: &Request,
        is_hold: bool,
    ) -> Result<Verdict<'r>, Problem> {
        let start = Instant::now();
        let selection = self.select(rules, request).inspect_err(|it| self.count_problem(it))?;
        let domain = rules.domain(&request.domain).map_or("", |domain| &domain.name);
        let mut call = Call {
            service: self,
            domain,
            is_hold,
            verdict: Verdict { is_admitted: true, source: None, selection, hold: None },
        };
        call.run().await.map_err(Problem::from).inspect_err(|it| self.count_problem(it))?;
        call.count();
        self.metrics.request(call.verdict.is_admitted, call.verdict.source, start.elapsed());
        Ok(call.verdict)
    }

    pub fn count_problem(&self, problem: &Problem) {
        match problem {
            Problem::Invalid(_) => self.metrics.refuse(Refusal::Invalid),
            Problem::TooLarge => self.metrics.refuse(Refusal::Size),
            Problem::Redis(cause) => self.metrics.redis_error(cause),
        }
    }
}

/// A request on its way to a verdict. An ordinary one is a single call of the client.
struct Call<'s, 'r> {
    service: &'s Service,
    domain: &'r str,
    is_hold: bool,
    verdict: Verdict<'r>,
}

impl<'r> Call<'_, 'r> {
    async fn run(&mut self) -> Result<(), client::Error> {
        let metered = &self.service.metered;
        let (domain, is_hold) = (self.domain, self.is_hold);
        let checked = self.charges().iter().filter(|charge| charge.is_checked && !is_hold);
        checked.for_each(|charge| metered.learn(domain, charge));

        self.peek(&self.places(|_, charge| charge.cost == 0)).await?;
        self.verdict.is_admitted = self.charge().await?;
        let is_missed = |charge: &Charge<'_>| {
            charge.cost > 0 && (!charge.is_taken || charge.is_over()) && !is_hold
        };
        let missed = self.places(|_, charge| is_missed(charge) && metered.has(domain, charge));
        self.peek(&self.places(|_, charge| charge.status.is_none())).await?;
        self.record(&missed).await
    }

    /// Charges every descriptor, or none. Only those in quota mode can be left out for being over.
    async fn charge(&mut self) -> Result<bool, client::Error> {
        while !self.verdict.selection.is_denied() {
            let selection = &self.verdict.selection;
            let places =
                self.places(|place, it| (it.cost > 0 || self.is_hold) && selection.is_open(place));
            if places.is_empty() {
                return Ok(true);
            }
            let (client, plan) = (&self.service.client, self.plan(&places, 0));
            let decision = if self.is_hold {
                let (decision, hold) = client.hold(&plan).await?;
                self.verdict.hold = hold;
                decision
            } else {
                client.charge(&plan).await?
            };
            self.note(&places, &decision);
            if decision.is_admitted() {
                places.iter().for_each(|&it| self.verdict.selection.charges[it].is_taken = true);
                return Ok(true);
            }
            if !places.iter().any(|&place| self.charges()[place].is_blocking()) {
                break;
            }
        }
        Ok(false)
    }

    /// Reads limits. A cost of 0 is over when not even one unit is left.
    async fn peek(&mut self, places: &[usize]) -> Result<(), client::Error> {
        if !places.is_empty() {
            let decision = Box::pin(self.service.client.peek(&self.plan(places, 1))).await?;
            self.note(places, &decision);
        }
        Ok(())
    }

    /// Charges costs that were not admitted, and makes the waits of those that blocked cover them.
    async fn record(&mut self, places: &[usize]) -> Result<(), client::Error> {
        if places.is_empty() {
            return Ok(());
        }
        let client = &self.service.client;
        // The caller can cause this error, by a cost near 10^15, so it must not become the answer.
        if let Err(cause) = Box::pin(client.charge(&self.plan(places, 0).force())).await {
            self.service.metrics.redis_error(&cause);
        }
        let blocking = self.places(|place, it| it.is_blocking() && places.contains(&place));
        if !blocking.is_empty() {
            let later = Box::pin(client.peek(&self.plan(&blocking, 0))).await?;
            for (&place, status) in blocking.iter().zip(later.limits()) {
                if status.wait.is_none_or(|wait| !wait.is_zero()) {
                    self.verdict.selection.charges[place].status = Some(status.clone());
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, places: &[usize], decision: &Decision) {
        for (&place, status) in places.iter().zip(decision.limits()) {
            self.verdict.selection.charges[place].status = Some(status.clone());
        }
        let fallback = self.verdict.source.filter(|&source| source != Source::Redis);
        self.verdict.source = fallback.or(Some(decision.source()));
    }

    fn count(&self) {
        for charge in self.charges() {
            let outcome = match (charge.is_blocking(), charge.is_over()) {
                (true, _) => Outcome::OverLimit,
                (false, true) => Outcome::Shadowed,
                (false, false) => Outcome::Ok,
            };
            let detail = charge.detail.as_deref();
            self.service.metrics.decision(self.domain, charge.counted, detail, outcome);
        }
    }

    fn charges(&self) -> &[Charge<'r>] {
        &self.verdict.selection.charges
    }

    fn places(&self, is_wanted: impl Fn(usize, &Charge<'r>) -> bool) -> Vec<usize> {
        let charges = self.charges();
        (0..charges.len()).filter(|&place| is_wanted(place, &charges[place])).collect()
    }

    fn plan(&self, places: &[usize], least_cost: u64) -> Plan {
        let charges = places.iter().map(|&place| &self.charges()[place]);
        charges.map(|charge| charge.to_limit().cost(charge.cost.max(least_cost))).collect()
    }
}
