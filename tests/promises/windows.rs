//! Calls with different windows share a key. Each keeps its own limit, and is told a true wait.

use rand::prelude::*;

use super::clock::{HOUR, Timeline, in_real_time, in_simulated_time};
use crate::properties::lives::SIGNATURE;

/// Near windows are told apart only if they are long, so each of these is four times the last.
const SHORT_WINDOWS: [i64; 3] = [10, 40, 160];
const FAR_WINDOWS: [i64; 3] = [HOUR, 4 * HOUR, 24 * HOUR];
const NEAR_WINDOWS: [i64; 6] = [HOUR, 3 * HOUR / 2, 2 * HOUR, 3 * HOUR, 4 * HOUR, 6 * HOUR];

#[test]
fn no_window_goes_over_and_waits_are_true_on_the_servers_clock() {
    in_real_time(0..32, |timeline, seed| Caller::new(timeline, seed, &SHORT_WINDOWS).run(60));
}

#[test]
fn no_window_goes_over_and_waits_are_true_over_days() {
    in_simulated_time(0..60, |timeline, seed| {
        let windows = if seed % 3 == 0 { &FAR_WINDOWS[..] } else { &NEAR_WINDOWS };
        Caller::new(timeline, seed, windows).run(150);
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
    charges: Vec<Charge>,
    log: Vec<String>,
}

impl Rule {
    fn has_periods(&self) -> bool {
        ["WEIGHTED", "FIXED FROM 0"].contains(&self.algorithm)
    }
}

impl Caller {
    fn new(timeline: Timeline, seed: u64, windows: &[i64]) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let counters = ["BUCKETS 60", "BUCKETS 2", "FIXED FROM 0", "WEIGHTED", "BUCKETS 1"];
        // The last two cannot tell a near window from their own.
        let counters = if windows == NEAR_WINDOWS { &counters[..3] } else { &counters };
        let algorithms = [&[""][..], &["PACKED"], counters][random.random_range(0..3)];
        let count = random.random_range(1..=3);
        let rule = |&window| Rule {
            window,
            limit: random.random_range(2..=12),
            algorithm: algorithms.choose(&mut random).unwrap(),
            in_use: None,
        };
        let rules = windows.sample(&mut StdRng::seed_from_u64(seed), count).map(rule).collect();
        let costs = if random.random() { &[1][..] } else { &[1, 1, 2] };
        Self { timeline, random, rules, costs, charges: Vec::new(), log: Vec::new() }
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
        let [(is_allowed, wait, now)]: [(bool, i64, i64); 1] =
            self.timeline.call("SW.MACQUIRE", &format!("{line} RETURN allowed,wait_ms,now_ms"));
        let death = self.timeline.death();
        self.log.push(format!("{now}: {line} => {is_allowed}, wait {wait}, death {death:?}"));
        if is_allowed {
            // A simulated expiry can be a little early, and then so is the end of the window's use.
            let end = now + wait + window - if death.is_some() { window / 100 } else { 0 };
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
            charge.rule == index
                || ["", "PACKED"].contains(&other.algorithm)
                || (other.window < rule.window && charge.go_time <= go_time)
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
            let is_wide = charge.rule != index && !["", "PACKED"].contains(&other.algorithm);
            charge.go_time + if is_wide { other.window } else { 0 } >= denied + window
        });
        // Under `AT`, a key may die up to a 64th of a window before its units leave.
        let early_death =
            self.timeline.death().filter(|death| *death >= promised - window / 64 - SIGNATURE);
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
