//! Calls that must reach their server even though it does not answer now.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use redis::Value;

use super::link::{LateReply, Link};
use super::pace::Pace;
use super::router::{Message, Reply, Router};
use crate::lock::lock;
use crate::runtime::{Runtime, poll_once};

const MOST_KEPT: usize = 10_000;
const KEPT_FOR: Duration = Duration::from_secs(600);

/// A connection that stays silent for this long, while its server answers on another, is dead.
const OVERTAKEN_FOR: Duration = Duration::from_secs(5);

/// A message that is safe to send again and again.
pub struct Errand {
    pub key: Arc<[u8]>,
    pub message: Message,
}

/// What to send, given the late reply to an earlier call or that none will come.
type Sequel = Box<dyn FnOnce(Option<Value>) -> Vec<Errand> + Send>;

/// The key and ID of each charge that a settlement sets.
pub type Subject = Vec<(Arc<[u8]>, Vec<u8>)>;

struct Kept {
    since: Instant,
    subject: Option<Subject>,
    key: Arc<[u8]>,
    /// The sequel waits for this, so that it cannot overtake the earlier call.
    late: Option<LateReply>,
    overtaken: Option<Instant>,
    sequel: Sequel,
}

impl Kept {
    fn new(key: Arc<[u8]>, late: Option<LateReply>, sequel: Sequel) -> Self {
        Self { since: Instant::now(), subject: None, key, late, overtaken: None, sequel }
    }

    /// An errand that is to be sent again, unless its late reply shows that it ran.
    fn again(errand: Errand, late: Option<LateReply>) -> Self {
        let key = errand.key.clone();
        Self::new(key, late, Box::new(|reply| Vec::from_iter(reply.is_none().then_some(errand))))
    }
}

pub struct Outbox<L> {
    router: Arc<Router<L>>,
    between_rounds: Duration,
    queue: Mutex<Queue>,
    warnings: Pace,
}

#[derive(Default)]
struct Queue {
    /// By age, and then by a serial number.
    kept: BTreeMap<(Instant, u64), Kept>,
    serial: u64,
    has_courier: bool,
}

impl<L: Link> Outbox<L> {
    pub fn new(router: Arc<Router<L>>, retry_interval: Duration) -> Self {
        let between_rounds =
            retry_interval.clamp(Duration::from_millis(10), Duration::from_secs(1));
        Self { router, between_rounds, queue: Mutex::default(), warnings: Pace::default() }
    }

    /// Sends `errand` now, and keeps it if that fails. Returns whether it is done.
    pub async fn send(self: &Arc<Self>, errand: Errand) -> bool {
        let Err((kept, _)) = self.attempt(errand).await else { return true };
        self.keep(kept);
        false
    }

    /// Keeps a settlement that its caller has tried to send.
    pub fn send_again(self: &Arc<Self>, errand: Errand, subject: Subject, late: Option<LateReply>) {
        self.keep(Kept { subject: Some(subject), ..Kept::again(errand, late) });
    }

    /// Lets go of a kept settlement, which would otherwise undo a newer one.
    pub fn forget(&self, subject: &Subject) {
        let mut queue = lock(&self.queue);
        let before = queue.kept.len();
        queue.kept.retain(|_, kept| kept.subject.as_ref() != Some(subject));
        let forgotten = before - queue.kept.len();
        drop(queue);
        self.count(-(forgotten as i64), 0);
    }

    /// Keeps what must follow a call for `key` that went unanswered.
    pub fn follow_up(
        self: &Arc<Self>,
        key: Arc<[u8]>,
        late: Option<LateReply>,
        sequel: impl FnOnce(Option<Value>) -> Vec<Errand> + Send + 'static,
    ) {
        self.keep(Kept::new(key, late, Box::new(sequel)));
    }

    fn keep(self: &Arc<Self>, kept: Kept) {
        self.count(1, 0);
        self.push(kept);
        let has_courier = std::mem::replace(&mut lock(&self.queue).has_courier, true);
        if !has_courier {
            L::Runtime::current().spawn(Courier(Some(self.clone())).work());
        }
    }

    fn push(&self, kept: Kept) {
        let mut queue = lock(&self.queue);
        queue.serial += 1;
        let place = (kept.since, queue.serial);
        queue.kept.insert(place, kept);
        if queue.kept.len() > MOST_KEPT {
            queue.kept.pop_first();
            drop(queue);
            self.give_up("too many are waiting");
        }
    }

    /// A failure says whether the server is out, rather than refusing this one errand.
    async fn attempt(&self, errand: Errand) -> Result<(), (Kept, bool)> {
        match self.router.send(&errand.key, &errand.message).await {
            Ok(Reply::Given(_)) => Ok(()),
            Ok(Reply::NotRun) => Err((Kept::again(errand, None), true)),
            Ok(Reply::Lost(late)) => Err((Kept::again(errand, late), true)),
            Err(cause) => {
                if self.warnings.pass(Duration::from_secs(1)) {
                    tracing::error!(%cause, "a settlement or give-back was refused, and is kept");
                }
                Err((Kept::again(errand, None), false))
            }
        }
    }

    async fn round(&self) {
        let places = Vec::from_iter(lock(&self.queue).kept.keys().copied());
        let mut slots_out = HashSet::new();
        for place in places {
            let Some(kept) = lock(&self.queue).kept.remove(&place) else { continue };
            if kept.since.elapsed() >= KEPT_FOR {
                self.give_up("it is too old");
            } else {
                self.advance(kept, &mut slots_out).await;
            }
        }
    }

    async fn advance(&self, mut kept: Kept, slots_out: &mut HashSet<u16>) {
        let slot = self.router.slot_of(&kept.key);
        if slots_out.contains(&slot) {
            return self.push(kept);
        }
        let reply = match kept.late.as_mut().map_or(Poll::Ready(None), poll_once) {
            Poll::Ready(reply) => reply,
            Poll::Pending if kept.overtaken.is_some_and(|at| at.elapsed() >= OVERTAKEN_FOR) => None,
            Poll::Pending => {
                if kept.overtaken.is_none() {
                    if self.router.answers(&kept.key).await {
                        kept.overtaken = Some(Instant::now());
                    } else {
                        slots_out.insert(slot);
                    }
                }
                return self.push(kept);
            }
        };
        drop(kept.late);
        for errand in (kept.sequel)(reply) {
            if let Err((again, is_out)) = self.attempt(errand).await {
                slots_out.extend(is_out.then_some(slot));
                self.count(1, 0);
                self.push(Kept { since: kept.since, subject: kept.subject.clone(), ..again });
            }
        }
        self.count(-1, 0);
    }

    fn give_up(&self, reason: &str) {
        let dropped = self.count(-1, 1);
        if self.warnings.pass(Duration::from_secs(1)) {
            tracing::error!(dropped, "a settlement or give-back was dropped: {reason}");
        }
    }

    /// Returns how many have been dropped in all.
    fn count(&self, kept: i64, dropped: u64) -> u64 {
        let mut counts = lock(&self.router.monitor().counts);
        counts.kept = counts.kept.saturating_add_signed(kept);
        counts.dropped += dropped;
        counts.dropped
    }
}

/// Works on an outbox until it is empty. If its runtime drops it, the next call to be kept starts another.
struct Courier<L>(Option<Arc<Outbox<L>>>);

impl<L: Link> Courier<L> {
    async fn work(mut self) {
        while let Some(outbox) = &self.0 {
            L::Runtime::sleep(outbox.between_rounds).await;
            outbox.round().await;
            let mut queue = lock(&outbox.queue);
            if queue.kept.is_empty() {
                queue.has_courier = false;
                drop(queue);
                self.0 = None;
            }
        }
    }
}

impl<L> Drop for Courier<L> {
    fn drop(&mut self) {
        if let Some(outbox) = &self.0 {
            lock(&outbox.queue).has_courier = false;
        }
    }
}
