//! Seeded traffic with explicit times.

use rand::prelude::*;

#[derive(Clone, Copy)]
pub struct Shape {
    pub window_seconds: u64,
    pub limit: u64,
    pub keys: u64,
    /// Calls to a key in a window, as a multiple of the limit.
    pub load: f64,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub key: u64,
    /// Unix milliseconds.
    pub time: u64,
    /// For an ID or a cost.
    pub random: u128,
}

impl Call {
    pub fn uuid(&self) -> uuid::Uuid {
        uuid::Builder::from_random_bytes(self.random.to_be_bytes()).into_uuid()
    }
}

impl Shape {
    pub fn calls_per_window(&self) -> usize {
        (self.keys as f64 * self.limit as f64 * self.load) as usize
    }

    /// Endless Poisson arrivals, spread evenly over the keys.
    pub fn calls(self) -> impl Iterator<Item = Call> {
        let (mut random, mut time) = (StdRng::seed_from_u64(self.limit), 0.0);
        let mean_gap = self.window_seconds as f64 * 1000.0 / self.calls_per_window() as f64;
        std::iter::repeat_with(move || {
            time -= mean_gap * (1.0 - random.random::<f64>()).ln();
            Call {
                key: random.random_range(0..self.keys),
                time: 1_700_000_000_000 + time as u64,
                random: random.random(),
            }
        })
    }
}
