//! Random times, rules and options.

use rand::prelude::*;

use super::words::FIELDS;
use crate::model::{Counting, DAY, Limit, Meter, Mode, Window};
use crate::support::T0;

pub const KEYS: usize = 6;

/// The shape of one run's traffic.
#[derive(Clone, Copy)]
pub struct Shape {
    pub steps: usize,
    /// Keys age and drop their entries only if all are ten minutes or more.
    pub windows: &'static [i64],
    pub limits: &'static [i64],
    pub costs: &'static [i64],
    /// About how many calls fall in one window.
    pub calls_per_window: i64,
    /// Times are within a millisecond of its multiples, so that they meet each other's edges.
    pub grain: i64,
    /// The chance that the clock jumps, that a key changes its rule, and that one is deleted.
    pub upheaval: f64,
    /// The chances that a call reserves, and that it uses bans or overrides.
    pub bookings: f64,
    pub bans: f64,
    /// The most windows that a reservation waits.
    pub patience: i64,
}

pub struct Traffic {
    pub random: StdRng,
    pub shape: Shape,
    clock: i64,
    /// The window that sets the pace.
    window: i64,
    /// The rule that each key is now called with.
    rules: Vec<Limit>,
    /// Whether each key is spared what would move it to the packed store, most of the time.
    is_plain: [bool; KEYS],
}

impl Traffic {
    pub fn new(shape: Shape, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let window = *shape.windows.choose(&mut random).unwrap();
        let is_early = shape.windows.iter().all(|&window| window <= 60_000) && random.random();
        let (clock, is_plain) = (if is_early { 0 } else { T0 }, random.random());
        let mut traffic = Self { random, shape, clock, window, rules: Vec::new(), is_plain };
        for key in 0..KEYS {
            // Close to 1970, a score does not show its unit.
            let unit = if is_early { "ms" } else { traffic.pick(&["s", "ms", "us", "ns"]) };
            traffic.rules.push(Limit {
                key,
                scores: (key == 0).then_some(unit),
                ..Limit::default()
            });
            traffic.change_rule(key, window, key < 3);
        }
        traffic
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.random.random_bool(chance)
    }

    /// Moves the clock on, and gives the next call's time.
    pub fn tick(&mut self) -> i64 {
        let (window, Shape { calls_per_window: calls, grain, upheaval, .. }) =
            (self.window, self.shape);
        self.clock +=
            (self.random.random_range(0..=2 * window) + self.random.random_range(0..calls)) / calls;
        if self.chance(upheaval) {
            self.clock = (self.clock + self.random.random_range(-2 * window..=2 * window)).max(0);
        }
        if self.chance(upheaval) {
            let (key, window) = (self.random.random_range(0..KEYS), self.pick(self.shape.windows));
            let is_log = key == 0 || self.rules[key].is_log() != self.chance(0.2);
            self.change_rule(key, window, is_log);
        }
        // Some callers' clocks are behind.
        let lag =
            if self.chance(2.0 * upheaval) { self.random.random_range(0..=window) } else { 0 };
        let jitter = if grain > 1 { self.pick(&[-1, 0, 0, 0, 0, 0, 0, 1]) } else { 0 };
        ((self.clock - lag) / grain * grain + jitter).max(0)
    }

    fn change_rule(&mut self, key: usize, window: i64, is_log: bool) {
        // 31 January 2024 at noon, 29 February 2024, and a time in 2100.
        let from = self.pick(&[0, T0 + 7, 1_706_702_400_000, 1_709_164_800_000, 4_105_036_800_001]);
        let buckets = Counting::Buckets(self.pick(&[1, 2, 7, 60, 3600]));
        let fixed = Counting::Fixed(self.chance(0.7).then_some(from));
        let counter = self.pick(&[buckets, buckets, Counting::Weighted, fixed]);
        let counting = if is_log { Counting::Log } else { counter };
        let mut windows = vec![Window::Millis(window)];
        if counting == fixed && window >= 28 * DAY {
            windows[0] = Window::Months(self.pick(&[1, 1, (window / (30 * DAY)).max(2)]));
        } else if is_log && self.chance(0.4) {
            let others = [2, 3, 4, 5, 6, 12, 24].map(|part| window / part);
            let count = self.pick(&[1, 1, 2, 7]);
            let mut others = Vec::from_iter(others.sample(&mut self.random, count).copied());
            others.sort();
            others.dedup();
            windows.extend(others.into_iter().filter(|&other| other > 0).map(Window::Millis));
            windows.shuffle(&mut self.random);
        }
        let meter = |window| Meter { limit: self.pick(self.shape.limits), window, counting };
        self.rules[key].meters = windows.into_iter().map(meter).collect();
    }

    /// Limits for `count` different keys, with a cost and no other option of a charge.
    pub fn limits(&mut self, count: usize) -> Vec<Limit> {
        let keys = Vec::from_iter(self.rules.sample(&mut self.random, count).map(|rule| rule.key));
        self.limits_of(&keys)
    }

    pub fn limits_of(&mut self, keys: &[usize]) -> Vec<Limit> {
        let mut limits = Vec::from_iter(keys.iter().map(|&key| self.rules[key].clone()));
        for limit in &mut limits {
            let is_plain = self.spares(limit.key);
            limit.is_one_word = limit.meters.len() > 1 || (!is_plain && self.chance(0.3));
            limit.packed = !is_plain && self.chance(0.3);
            limit.cost = self.pick(self.shape.costs);
            if limit.scores.is_some() || (is_plain && limit.is_log()) {
                limit.cost = limit.cost.min(1);
            }
        }
        limits
    }

    /// Whether this call should leave the key in its store.
    pub fn spares(&mut self, key: usize) -> bool {
        self.is_plain[key] && !self.chance(10.0 / self.shape.steps as f64)
    }

    pub fn add_options(&mut self, limit: &mut Limit) {
        let is_plain = self.spares(limit.key);
        if (limit.is_log() || !is_plain) && self.chance(0.4) {
            limit.id = Some(self.id());
            limit.renew = self.chance(0.3);
            limit.name_life = self.chance(0.3).then(|| self.duration().max(1));
            // Most repeats are honest.
            limit.cost = if self.chance(0.7) { limit.cost.min(1) } else { limit.cost };
        }
        if limit.scores.is_none() && !is_plain && self.chance(self.shape.bans) {
            limit.ban = Some((self.duration(), self.pick(&[1, 2, 2, 3])));
        }
        limit.shadow = limit.ban.is_none() && self.chance(0.15);
        limit.is_named = self.chance(0.5);
    }

    /// Makes the call a settlement, unless that would take a key out of a store that it should keep.
    fn settles(&mut self, limits: &mut [Limit]) -> bool {
        if limits.iter().any(|limit| !limit.is_log() && self.spares(limit.key)) {
            return false;
        }
        for limit in limits {
            (limit.id, limit.renew, limit.shadow) = (Some(self.id()), false, false);
        }
        true
    }

    /// The key's rule as it now is.
    pub fn rule(&self, key: usize) -> Limit {
        Limit { is_one_word: true, ..self.rules[key].clone() }
    }

    pub fn id(&mut self) -> String {
        let number = self.random.random_range(0..=self.shape.calls_per_window / 8);
        // Some are spelled like receipts.
        format!("{number}{}", ["-id", "", ":1"][number as usize % 3])
    }

    pub fn duration(&mut self) -> i64 {
        let window = self.window;
        self.pick(&[0, window / 4, window / 4, window / 2, 3 * window]).min(366 * DAY)
    }

    pub fn mode(&mut self, limits: &mut [Limit]) -> Mode {
        let can_book = |limit: &Limit| {
            matches!(limit.meters[0].counting, Counting::Log | Counting::Buckets(_))
        };
        if limits.iter().all(can_book) && self.chance(self.shape.bookings) {
            let windows = self.pick(&[0, 1, self.shape.patience, self.shape.patience]);
            Mode::Reserve((windows * self.window).min(366 * DAY))
        } else if self.chance(0.08) {
            Mode::Force
        } else if self.chance(0.15) && self.settles(limits) {
            Mode::Settle
        } else {
            Mode::Try
        }
    }

    /// `WITHINFO`'s fields, or any of them in any order.
    pub fn fields(&mut self) -> Vec<&'static str> {
        match self.pick(&[0, 1, 3, 8, 16, 16]) {
            0 => FIELDS[..5].to_vec(),
            count => FIELDS.sample(&mut self.random, count).copied().collect(),
        }
    }
}
