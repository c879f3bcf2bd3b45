//! Charging a plan, and waiting for room if it asks to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::distr::{Alphanumeric, SampleString};

use super::Plan;
use super::charge::{Taken, is_one_call};
use crate::decision::{Decision, Source};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::remote::Link;
use crate::request::{IfFull, Request};
use crate::runtime::Runtime;

/// The most that `RESERVE` takes.
const LONGEST_BOOKING: Duration = Duration::from_secs(366 * 86_400);
const LEAST_GRACE: Duration = Duration::from_millis(20);
const FIRST_BACKOFF: Duration = Duration::from_millis(25);
const LAST_BACKOFF: Duration = Duration::from_secs(1);

/// The decision, and the ID that was made for the limits that have none.
pub async fn take<L: Link>(
    dispatcher: &Arc<Dispatcher<L>>,
    plan: &Plan,
    id_life: Duration,
) -> Result<(Decision, String), Error> {
    let (mut taken, mut id) = (Taken::new(dispatcher), new_id());
    let decision = match plan.if_full {
        IfFull::Reserve(max_wait) => {
            let waiter = Waiter { dispatcher, plan, id_life, max_wait, spent: Duration::ZERO };
            Box::pin(waiter.wait(&mut taken, &mut id)).await?
        }
        _ => taken.charge(&plan.request(&id, id_life)?).await?,
    };
    taken.keep();
    Ok((decision, id))
}

fn new_id() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 16)
}

struct Waiter<'a, L> {
    dispatcher: &'a Dispatcher<L>,
    plan: &'a Plan,
    id_life: Duration,
    max_wait: Duration,
    spent: Duration,
}

impl<L: Link> Waiter<'_, L> {
    async fn wait(mut self, taken: &mut Taken<'_, L>, id: &mut String) -> Result<Decision, Error> {
        let (start, mut backoff) = (Instant::now(), FIRST_BACKOFF);
        loop {
            let request = self.plan.request(id, self.id_life)?;
            let decision = if self.can_book(&request) {
                self.book(taken, request, start).await?
            } else {
                taken.charge(&self.as_of_now(request)).await?
            };
            if decision.is_admitted() {
                return Ok(decision);
            }
            taken.give_back().await;
            let Some(pause) = self.pause_after(&decision, backoff) else { return Ok(decision) };
            self.sleep(pause, start).await;
            backoff = LAST_BACKOFF.min(backoff * 2);
            if std::mem::take(&mut taken.is_id_spent) {
                *id = new_id();
            }
        }
    }

    /// A booking would refuse a lease's renewal, and two slots cannot be booked for one time.
    fn can_book(&self, request: &Request) -> bool {
        is_one_call(self.dispatcher, request)
            && request.demands.iter().all(|demand| !demand.renew && demand.config.can_book())
    }

    /// Books a turn, and confirms it on waking, since a ban may have been set meanwhile.
    async fn book(
        &mut self,
        taken: &mut Taken<'_, L>,
        mut request: Request,
        start: Instant,
    ) -> Result<Decision, Error> {
        let shortest = request.demands.iter().map(|demand| demand.config.shortest_window()).min();
        let mut grace = LEAST_GRACE.max(shortest.unwrap_or_default() / 100);
        let mut turn = None::<Decision>;
        loop {
            let booking = self.as_of_now(request.clone()).reserve(self.left().min(LONGEST_BOOKING));
            let sent = Instant::now();
            let mut decision = match turn.filter(|turn| turn.source() == Source::Redis) {
                // If the server is out, the turn stands.
                Some(turn) => self.dispatcher.confirm(&booking).await?.unwrap_or(turn),
                None => taken.charge(&booking).await?,
            };
            let delay = decision.take_delay();
            if delay.is_zero() {
                return Ok(decision);
            }
            self.sleep(delay, start).await;
            // A late waiter would bunch with those behind it, so it has to find room now. To ask
            // that of every waiter would send each to the back of the queue for ever.
            let is_late = sent.elapsed() > delay + grace;
            request.demands.iter_mut().for_each(|demand| demand.renew = is_late);
            if is_late {
                grace *= 2;
            }
            turn = Some(decision);
        }
    }

    /// How long to sleep before asking again, unless there is no time for that.
    fn pause_after(&self, denial: &Decision, backoff: Duration) -> Option<Duration> {
        let mut known = Duration::ZERO;
        for (limit, status) in self.plan.limits.iter().zip(denial.limits()) {
            let wait = status.wait?;
            // A lease may be released at any time.
            if !limit.is_lease() {
                known = known.max(wait);
            }
        }
        let pause = match known {
            Duration::ZERO => backoff.mul_f64(rand::random_range(0.5..=1.0)).min(self.left()),
            known => known,
        };
        Some(pause).filter(|&pause| !pause.is_zero() && pause <= self.left())
    }

    fn left(&self) -> Duration {
        self.max_wait.saturating_sub(self.spent)
    }

    /// A time that stands in for the clock moves on by what has been slept.
    fn as_of_now(&self, request: Request) -> Request {
        Request { at: request.at.map(|at| at + self.spent), ..request }
    }

    async fn sleep(&mut self, duration: Duration, start: Instant) {
        L::Runtime::sleep(duration).await;
        self.spent = if self.plan.at.is_some() { self.spent + duration } else { start.elapsed() };
    }
}
