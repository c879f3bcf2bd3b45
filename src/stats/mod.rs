//! What `INFO sw` and `SW.TOP` count. None of it is stored or replicated.

mod names;
pub mod top;

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sliding_window_core::{Limit, Mode, Standing, Verdict};

use crate::host::{Context, Info};

static ADMITTED: Counter = Counter::new(c"admitted");
static DENIED: Counter = Counter::new(c"denied");
static RESERVED: Counter = Counter::new(c"reserved");
static FORCED: Counter = Counter::new(c"forced");
static SHADOWED: Counter = Counter::new(c"shadowed");
pub static REFUNDED: Counter = Counter::new(c"refunded");
pub static SETTLED: Counter = Counter::new(c"settled");
pub static BANNED: Counter = Counter::new(c"banned");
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
    #[inline]
    pub fn increment(&self) {
        self.count.store(self.count.load(Relaxed) + 1, Relaxed);
    }
}

#[inline]
pub fn count_call(verdict: Verdict, mode: Mode) {
    let Verdict::Admitted { delay } = verdict else { return DENIED.increment() };
    ADMITTED.increment();
    if delay > 0 {
        RESERVED.increment();
    } else if mode == Mode::Force {
        FORCED.increment();
    }
}

/// `server_now` is in Unix milliseconds.
#[inline(always)]
pub fn count_limit(context: &Context, limit: &Limit<'_>, standing: Standing, server_now: i64) {
    match standing {
        Standing::Blocked => top::count(context, limit.key, server_now),
        Standing::Shadowed => SHADOWED.increment(),
        Standing::Admitted | Standing::Bystander => {}
    }
    if let Some(name) = limit.name {
        names::count(context, name, standing);
    }
}

pub fn describe(info: &mut Info) {
    for counter in
        [&ADMITTED, &DENIED, &RESERVED, &FORCED, &SHADOWED, &REFUNDED, &SETTLED, &BANNED, &PANICS]
    {
        info.number(counter.name, counter.count.load(Relaxed));
    }
    names::describe(info);
}
