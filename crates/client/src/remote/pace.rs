use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock::lock;

/// Lets one caller through, and then none for a while.
#[derive(Default)]
pub struct Pace(Mutex<Option<(Instant, Duration)>>);

impl Pace {
    /// Whether the last pause is over. If so, a new one starts.
    pub fn pass(&self, pause: Duration) -> bool {
        let mut last = lock(&self.0);
        let is_over = last.is_none_or(|(start, length)| start.elapsed() >= length);
        if is_over {
            *last = Some((Instant::now(), pause));
        }
        is_over
    }

    pub fn pause(&self, pause: Duration) {
        *lock(&self.0) = Some((Instant::now(), pause));
    }
}
