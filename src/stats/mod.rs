//! What `INFO sw` and `SW.TOP` count. None of it is stored or replicated.

mod names;
pub mod top;

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sliding_window_core::engine::{Claim, Event, Mode, Standing, Verdict};

use crate::host::{Context, Info};

static ADMITTED: Counter = Counter::new(c"admitted");
static DENIED: Counter = Counter::new(c"denied");
static RESERVED: Counter = Counter::new(c"reserved");
static FORCED: Counter = Counter::new(c"forced");
static SHADOWED: Counter = Counter::new(c"shadowed");
static REFUNDED: Counter = Counter::new(c"refunded");
static SETTLED: Counter = Counter::new(c"settled");
static BANNED: Counter = Counter::new(c"banned");
static OVERRIDDEN: Counter = Counter::new(c"overridden");
static RESET: Counter = Counter::new(c"reset");
pub static PANICS: Counter = Counter::new(c"panics");

pub struct Counter {
    name: &'static CStr,
    count: AtomicU64,
}

impl Counter {
    const fn new(name: &'static CStr) -> Self {
        Self { name, count: AtomicU64::new(0) }
    }

    /// Commands run one at a time, so this needs no locked instruction.
    pub fn increment(&self) {
        self.count.store(self.count.load(Relaxed) + 1, Relaxed);
    }
}

pub fn count_call(verdict: Verdict, mode: Mode) {
    let also = match (verdict, mode) {
        (_, Mode::Settle) => return,
        (Verdict::Denied { .. }, _) => return DENIED.increment(),
        (Verdict::Admitted { delay: 1.. }, _) => Some(&RESERVED),
        (_, mode) => (mode == Mode::Force).then_some(&FORCED),
    };
    also.into_iter().chain([&ADMITTED]).for_each(Counter::increment);
}

/// `server_now` is in Unix milliseconds.
#[inline(always)]
pub fn count_limit(context: &Context, claim: &Claim<'_>, standing: Standing, server_now: i64) {
    match standing {
        Standing::Blocked => top::count(context, claim.demand.key, server_now),
        Standing::Shadowed => SHADOWED.increment(),
        Standing::Admitted | Standing::Bystander | Standing::Settled => {}
    }
    if let Some(name) = claim.limit.name {
        names::count(context, name, standing);
    }
}

pub fn count_event(event: Event) {
    match event {
        Event::Settle => SETTLED.increment(),
        Event::Refund => REFUNDED.increment(),
        Event::Ban => BANNED.increment(),
        Event::Override => OVERRIDDEN.increment(),
        Event::Reset => RESET.increment(),
        Event::Charge | Event::Strike | Event::Unban | Event::Expire => {}
    }
}

pub fn describe(info: &mut Info) {
    let calls = [&ADMITTED, &DENIED, &RESERVED, &FORCED, &SHADOWED];
    for counter in
        calls.into_iter().chain([&REFUNDED, &SETTLED, &BANNED, &OVERRIDDEN, &RESET, &PANICS])
    {
        info.number(counter.name, counter.count.load(Relaxed));
    }
    names::describe(info);
}
