//! The counters of `INFO sw`.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub static ADMITTED: Counter = Counter::new(c"admitted");
pub static DENIED: Counter = Counter::new(c"denied");
pub static RESERVED: Counter = Counter::new(c"reserved");
pub static FORCED: Counter = Counter::new(c"forced");
pub static REFUNDED: Counter = Counter::new(c"refunded");
pub static PANICS: Counter = Counter::new(c"panics");

pub static ALL: [&Counter; 6] = [&ADMITTED, &DENIED, &RESERVED, &FORCED, &REFUNDED, &PANICS];

pub struct Counter {
    pub name: &'static CStr,
    count: AtomicU64,
}

impl Counter {
    const fn new(name: &'static CStr) -> Self {
        Self { name, count: AtomicU64::new(0) }
    }

    /// Commands run one at a time, so this needs no locked instruction.
    pub fn increment(&self) {
        self.count.store(self.get() + 1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.count.load(Relaxed)
    }
}
