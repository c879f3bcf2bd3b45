//! Calls with different windows share a key. Each keeps its own limit, and is told a true wait.

use std::ops::RangeInclusive;

use rand::prelude::*;

use super::clock::{Timeline, in_real_time, in_rewound_time, in_simulated_time};
use crate::properties::lives::Lives;
use crate::transcript::{DAY, HOUR, MINUTE};

const LOGS: &[&str] = &["", "PACKED"];
const COUNTERS: &[&str] = &["BUCKETS 60", "BUCKETS 2", "BUCKETS 1", "FIXED FROM 0", "WEIGHTED"];
const PACKED: &[&str] = &["PACKED", "BUCKETS 7 PACKED", "FIXED FROM 0 PACKED", "WEIGHTED PACKED"];

/// The algorithms that may share a key: each store's own, and any in a packed key.
const SHARERS: [&[&str]; 4] = [&[""], &["PACKED"], COUNTERS, PACKED];

/// Two to four windows in `range`. Half are any length, and half are near the one before.
fn any_windows(seed: u64, range: RangeInclusive<i64>) -> Vec<i64> {
    let (mut random, (least, most)) = (StdRng::seed_from_u64(!seed), range.into_inner());
    let mut windows = Vec::<i64>::new();
    for _ in 0..random.random_range(2..=4) {
        let window = match windows.last().filter(|_| random.random()) {
            Some(&last) if random.random_bool(0.2) => {
                *[last + 1, 2 * last, last / 2].choose(&mut random).unwrap()
            }
            Some(&last) => (last as f64 * 4f64.powf(random.random_range(-1.0..1.0))) as i64,
            None => (least as f64 * (most as f64 / least as f64).powf(random.random())) as i64,
        };
        windows.push(window.clamp(least, most));
    }
    windows
}

#[test]
fn any_windows_hold_and_waits_are_true_on_the_servers_clock() {
    in_real_time(0..32, |timeline, seed| {
        Caller::new(timeline, seed, &any_windows(seed, 10..=160), SHARERS[seed as usize % 4])
            .run(60);
    });
}

#[test]
fn any_windows_hold_over_days_in_a_sorted_set_on_the_servers_clock() {
    in_rewound_time(0..100, |timeline, seed| {
        let windows = any_windows(seed, 10 * MINUTE..=DAY);
        Caller { costs: &[1], ..Caller::new(timeline, seed, &windows, SHARERS[0]) }.run(150);
    });
}

#[test]
fn any_windows_hold_in_a_packed_key_or_a_hash_whatever_is_done_to_its_expiry() {
    in_simulated_time(0..120, |mut timeline, seed| {
        let mut range = 20 * MINUTE..=2 * DAY;
        if seed % 5 == 0 {
            (range, *timeline.lives().unwrap()) = (1..=MINUTE, Lives::endless());
        }
        let caller =
            Caller::new(timeline, seed, &any_windows(seed, range), SHARERS[1 + seed as usize % 3]);
        Caller { upsets: if seed % 2 == 0 { 0.2 } else { 0.0 }, ..caller }.run(150);
    });
}

#[test]
fn far_windows_hold_in_a_sorted_set_with_at() {
    in_simulated_time(0..16, |timeline, seed| {
        Caller::new(timeline, seed, &[HOUR, 4 * HOUR, DAY], SHARERS[0]).run(150);
    });
}

struct Rule {
    window: i64,
    limit: i64,
    algorithm: &'static str,
    /// The first charge of the run of calls that has kept this window in use, and when that ends.
    in_use: Option<(usize, i64)>,
}

#[derive(Debug)]
struct Charge {
    rule: usize,
    go_time: i64,
    cost: i64,
}

struct Caller {
    timeline: Timeline,
    random: StdRng,
    rules: Vec<Rule>,
    costs: &'static [i64],
    /// The chance that something is done to the key's expiry before a call.
    upsets: f64,
    charges: Vec<Charge>,
    log: Vec<String>,
}

impl Rule {
    fn has_periods(&self) -> bool {
        self.is_fixed() || self.algorithm.starts_with("WEIGHTED")
    }

    fn is_fixed(&self) -> bool {
        self.algorithm.starts_with("FIXED")
    }

    fn is_log(&self) -> bool {
        LOGS.contains(&self.algorithm)
    }
}

impl Caller {
    fn new(timeline: Timeline, seed: u64, windows: &[i64], algorithms: &[&'static str]) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let rule = |&window| Rule {
            window,
            limit: random.random_range(2..=12),
            algorithm: algorithms.choose(&mut random).unwrap(),
            in_use: None,
        };
        let rules = windows.iter().map(rule).collect();
        let costs = if random.random() { &[1][..] } else { &[1, 1, 2] };
        Self { timeline, random, rules, costs, upsets: 0.0, charges: Vec::new(), log: Vec::new() }
    }

    fn run(mut self, steps: usize) {
        let (mut favourite, books) = (0, self.random.random_bool(0.6));
        for step in 0..steps {
            let any = self.random.random_range(0..self.rules.len());
            favourite = if self.random.random_bool(0.1) { any } else { favourite };
            let rule = if self.random.random_bool(0.3) { any } else { favourite };
            let window = self.rules[favourite].window;
            let pause =
                *[0, window / 16, window / 4, window / 4, window].choose(&mut self.random).unwrap();
            self.timeline.pass(self.random.random_range(0..=pause));
            if self.random.random_bool(0.02) {
                self.timeline.pass(2 * window);
            }

            let cost = *self.costs.choose(&mut self.random).unwrap();
            let id =
                if self.random.random_bool(0.02) { format!("ID id{step}") } else { String::new() };
            let mode = match self.random.random_range(0..20) {
                0 => "FORCE".into(),
                1..=6 if books && !self.rules[rule].has_periods() => {
                    format!("RESERVE {}ms", 3 * self.rules[rule].window)
                }
                _ => String::new(),
            };
            let (is_allowed, wait, now) = self.charge(rule, cost, &format!("{id} {mode}"));
            if !is_allowed && self.random.random_bool(0.3) {
                self.wait_as_told(rule, cost, now, now + wait);
            }
        }
        assert!(self.charges.len() > steps / 20, "too little was admitted to show anything");
    }

    /// Whether it was admitted, its wait and its time.
    fn charge(&mut self, index: usize, cost: i64, options: &str) -> (bool, i64, i64) {
        let Rule { window, limit, algorithm, .. } = self.rules[index];
        let line = format!("{window}ms {limit} {algorithm} COST {cost} {options}");
        let (key, old_death) = (self.timeline.key.clone(), self.timeline.death());
        let upset = self.random.random_bool(self.upsets).then(|| self.random.random_range(0..5));
        if let Some(lives) = self.timeline.lives() {
            lives.upset = upset;
        }
        let (is_allowed, wait, now): (bool, i64, i64) =
            self.timeline.call("SW.ACQUIRE", &format!("{line} RETURN allowed,wait_ms,now_ms"));
        // Only a charge has to mend an expiry that was cut short.
        if let Some(death) = old_death.filter(|_| upset.is_some() && !is_allowed) {
            self.timeline.lives().unwrap().keep_until(&key, death);
        }
        let (now, death) = (self.timeline.time_of(now), self.timeline.death());
        self.log.push(format!(
            "{now}: {line} => {is_allowed}, wait {wait}, upset {upset:?}, death {death:?}"
        ));
        if is_allowed {
            let end = now + wait + window;
            let in_use = &mut self.rules[index].in_use;
            *in_use = Some(match *in_use {
                Some((first, until)) if now < until => (first, until.max(end)),
                _ => (self.charges.len(), end),
            });
            self.charges.push(Charge { rule: index, go_time: now + wait, cost });
            if !options.contains("FORCE") {
                self.check_windows_around(index, now + wait);
            }
        }
        (is_allowed, wait, now)
    }

    fn check_windows_around(&self, index: usize, go_time: i64) {
        let (rule, (first, _)) = (&self.rules[index], self.rules[index].in_use.unwrap());
        // Another counter stamps a charge with the end of its own bucket, which may be far off.
        let is_seen = |charge: &&Charge| {
            let other = &self.rules[charge.rule];
            let is_near =
                other.window < rule.window && charge.go_time <= go_time && !rule.is_fixed();
            charge.rule == index || other.is_log() || other.is_fixed() || is_near
        };
        let charges = Vec::from_iter(self.charges[first..].iter().filter(is_seen));
        let starts = if rule.has_periods() {
            vec![go_time - go_time % rule.window]
        } else {
            charges.iter().map(|charge| charge.go_time).collect()
        };
        let windows = starts.into_iter().map(|start| start..start + rule.window);
        for window in windows.filter(|window| window.contains(&go_time)) {
            let inside = charges.iter().filter(|charge| window.contains(&charge.go_time));
            let units: i64 = inside.map(|charge| charge.cost).sum();
            assert!(units <= rule.limit, "{units} units in {window:?}\n{}", self.story());
        }
    }

    /// Repeats a call that was denied at `denied`, from just before the time that it was promised.
    fn wait_as_told(&mut self, index: usize, cost: i64, denied: i64, promised: i64) {
        let window = self.rules[index].window;
        let has_far_bookings = self.charges.iter().any(|charge| {
            let other = &self.rules[charge.rule];
            let is_wide = charge.rule != index && !other.is_log();
            charge.go_time + if is_wide { other.window } else { 0 } >= denied + window
        });
        // Under `AT`, a key may die up to a 64th of a window before its units leave.
        let early_death = self.timeline.death().filter(|death| *death >= promised - window / 64);
        let mut next = promised - 1;
        loop {
            self.timeline.wait_until(next);
            let (is_allowed, _, now) = self.charge(index, cost, "");
            if now == promised || (now > promised && !has_far_bookings) {
                assert!(is_allowed, "denied after waiting until {promised}\n{}", self.story());
            } else if now < promised && !has_far_bookings && early_death.is_none_or(|it| it >= now)
            {
                assert!(!is_allowed, "admitted before {promised}\n{}", self.story());
            }
            if is_allowed || now >= promised {
                return;
            }
            next = now + 1;
        }
    }

    fn story(&self) -> String {
        let recent = &self.log[self.log.len().saturating_sub(40)..];
        format!("{}:\n{}", self.timeline.key, recent.join("\n"))
    }
}
