//! Settlements, names that lapse, overrides, bans, resets, resent calls and changed rules, all on
//! one key. No window is exceeded except by forced or settled usage, no usage is lost or counted
//! twice, and a denial ends when its wait says.

use rand::prelude::*;
use redis::Value;

use super::clock::{Timeline, in_simulated_time};
use super::ledger::{Ledger, Rule};
use crate::transcript::{DAY, HOUR, MINUTE, error_text};

const ALGORITHMS: [&str; 5] = ["", "BUCKETS 60", "BUCKETS 2", "WEIGHTED", "FIXED FROM 0"];
const WINDOWS: [i64; 5] = [20 * MINUTE, 47 * MINUTE, HOUR, 90 * MINUTE, 6 * HOUR];
const FOR_EVER: i64 = 3650 * DAY;

#[derive(Clone, Debug)]
struct Call {
    cost: i64,
    id: Option<String>,
    name_life: i64,
    mode: &'static str,
    ban: &'static str,
}

struct Customer {
    timeline: Timeline,
    random: StdRng,
    rule: Rule,
    /// `PACKED`, or nothing for a key that starts as a sorted set or a hash.
    store: &'static str,
    ledger: Ledger,
    banned_until: i64,
    /// The override's end, window and limit.
    overridden: (i64, i64, i64),
    sent: Vec<Call>,
    log: Vec<String>,
    waits: usize,
}

#[test]
fn budgets_hold_through_every_feature() {
    in_simulated_time(0..80, |timeline, seed| {
        let mut random = StdRng::seed_from_u64(seed);
        let rule = Rule {
            window: *WINDOWS.choose(&mut random).unwrap(),
            limit: 20,
            algorithm: ALGORITHMS[seed as usize % 5],
        };
        let mut customer = Customer {
            timeline,
            random,
            rule,
            store: if seed % 4 == 0 { "" } else { "PACKED" },
            ledger: Ledger::default(),
            banned_until: 0,
            overridden: (0, 0, 0),
            sent: Vec::new(),
            log: Vec::new(),
            waits: 0,
        };
        (0..200).for_each(|step| customer.step(step, seed % 2 == 1));
        assert!(customer.waits > 0, "no denial was waited out");
    });
}

impl Customer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn step(&mut self, step: usize, changes_windows: bool) {
        let window = self.rule.window;
        let pause = self.pick(&[0, 0, 1, 1, 1, 2, 2, 4, 4, 30]) * window / 16;
        self.timeline.pass(self.random.random_range(0..=pause));
        let (now, duration) =
            (self.timeline.now(), self.pick(&[0, window / 3, window, 3 * window]));
        let recent = &self.sent[self.sent.len().saturating_sub(6)..];
        match (self.random.random_range(0..100), recent.choose(&mut self.random).cloned()) {
            (0..3, _) => {
                let left: i64 = self.send("SW.BAN", &format!("{duration}ms"));
                assert_eq!(left, (self.banned_until - now).max(0));
                self.banned_until = now + duration;
            }
            (3..8, _) => self.set_override(duration),
            (8, _) => {
                self.send::<bool>("SW.RESET", "");
                (self.ledger, self.banned_until) = (Ledger::default(), 0);
            }
            (9..12, _) => self.rule.limit = self.pick(&[5, 20, 40]),
            (12..16, _) if changes_windows => {
                self.ledger.leave(self.rule);
                let algorithm = self.pick(&ALGORITHMS);
                self.rule.algorithm = self.pick(&[algorithm, self.rule.algorithm]);
                self.rule.window = self.pick(&WINDOWS);
            }
            (16..32, Some(call)) => self.call(call),
            (32..52, Some(call @ Call { id: Some(_), .. })) => {
                let cost = self.pick(&[0, 1, call.cost, call.cost + 1, 25]);
                self.call(Call { cost, mode: "SETTLE", ..call });
            }
            _ => {
                // A sorted set cannot forget a name.
                let has_for =
                    (!self.rule.is_log() || !self.store.is_empty()) && self.random.random();
                let call = Call {
                    cost: self.pick(&[1, 1, 1, 4, 9]),
                    id: self.random.random_bool(0.7).then(|| format!("id{step}")),
                    name_life: if has_for { duration.max(1000) } else { FOR_EVER },
                    mode: self.pick(&[
                        "",
                        "",
                        "",
                        "",
                        "",
                        "",
                        "RESERVE 12h",
                        "RESERVE 12h",
                        "FORCE",
                    ]),
                    ban: self.pick(&["", "", "", "BAN 50m AFTER 2"]),
                };
                self.call(call);
            }
        }
        let (rule, now) = (self.rule, self.timeline.now());
        let words = format!("{} RETURN used,limit,banned_ms", self.words());
        let [used, limit, banned]: [i64; 3] = self.timeline.call("SW.INFO", &words);
        let (least, most) = (self.ledger.least_used(rule, now), self.ledger.most_used(rule, now));
        assert!((least..=most).contains(&used), "{used} are used, of {least} to {most}");
        assert_eq!((limit, banned), (self.limit(now), (self.banned_until - now).max(0)));
    }

    fn words(&self) -> String {
        let Rule { window, limit, algorithm } = self.rule;
        format!("{window}ms {limit} {algorithm} {}", self.store)
    }

    fn limit(&self, time: i64) -> i64 {
        let (end, window, limit) = self.overridden;
        if time < end && window == self.rule.window { limit } else { self.rule.limit }
    }

    fn send<T: redis::FromRedisValue>(&mut self, name: &str, words: &str) -> T {
        let reply: Value = self.timeline.call(name, words);
        self.log.push(format!("{name} k {words} AT {} => {reply:?}", self.timeline.now()));
        T::from_redis_value(reply).unwrap()
    }

    fn set_override(&mut self, duration: i64) {
        let (window, limit, now) = (self.rule.window, self.pick(&[0, 5, 60]), self.timeline.now());
        let rule = if duration == 0 { String::new() } else { format!("{limit}/{window}ms") };
        match self.send("SW.OVERRIDE", &format!("{duration}ms {rule}")) {
            Value::Int(left) => {
                assert_eq!(left, (self.overridden.0 - now).max(0));
                self.overridden = (now + duration, window, limit);
            }
            // The key has not been charged under the new window yet.
            error => assert!(error_text(&error).is_some_and(|text| text.contains("rule"))),
        }
    }

    fn call(&mut self, mut call: Call) {
        if call.mode.starts_with("RESERVE") && !self.rule.can_book() {
            call.mode = "";
        }
        self.sent.push(call.clone());
        let mut words = format!("{} COST {}", self.words(), call.cost);
        if let Some(id) = &call.id {
            words += &format!(" ID {id}");
            if call.name_life != FOR_EVER {
                words += &format!(" FOR {}ms", call.name_life);
            }
        }
        let wait = self.charge(&call, &words);
        let Some(wait) = wait.filter(|&wait| wait > 0 && call.mode.is_empty()) else { return };
        if self.random.random_bool(0.4) {
            let has_far_bookings = self.ledger.latest_turn() > self.timeline.now();
            self.timeline.pass(wait - 1);
            // The key may expire a moment before its units leave.
            if !has_far_bookings && self.timeline.death().is_some() {
                let [allowed]: [bool; 1] = self.send("SW.INFO", &format!("{words} RETURN allowed"));
                assert!(!allowed, "the wait was too long");
            }
            self.timeline.pass(1);
            assert_eq!(self.charge(&call, &words), None, "the wait was too short");
            self.waits += 1;
        }
    }

    /// Gives the wait of a denial.
    fn charge(&mut self, call: &Call, words: &str) -> Option<i64> {
        let Call { cost, mode, ban, .. } = *call;
        let (rule, now) = (self.rule, self.timeline.now());
        let name = call.id.as_deref().map(|id| (id, call.name_life));
        let line = format!("{words} {ban} {mode} RETURN allowed,repeat,wait_ms,banned_ms");
        let reply: Value = self.send("SW.ACQUIRE", &line);
        if error_text(&reply).is_some_and(|text| text.contains("cannot cost more")) {
            // The estimate is resent after a smaller settlement was charged afresh.
            assert_ne!(mode, "SETTLE");
            return None;
        }
        let (is_allowed, is_repeat, wait, banned): (bool, bool, i64, i64) =
            redis::from_redis_value(reply).unwrap();
        let (turn, was_banned_until) = (now + wait, self.banned_until);
        if was_banned_until <= now && banned > 0 {
            assert!(!is_allowed && !ban.is_empty());
            self.banned_until = now + banned;
        }
        if mode == "SETTLE" {
            assert!(is_allowed);
            self.ledger.settle(rule, now, cost, name.unwrap());
            return None;
        } else if !is_allowed {
            return Some(wait);
        }
        assert!(mode == "FORCE" || turn >= was_banned_until, "it goes ahead in a ban");
        if is_repeat {
            if wait > 0 {
                self.ledger.put_off(rule, (now, turn), name.unwrap());
            }
            return None;
        }
        assert!(
            name.is_none_or(|(id, _)| !self.ledger.must_know(id, rule, now)),
            "it is charged twice"
        );
        self.ledger.charge(rule, turn, cost, name);
        let (end, window, _) = self.overridden;
        assert!(
            now >= end || turn < end || window != rule.window,
            "it is booked past the override"
        );
        let used = self.ledger.least_used(rule, turn);
        assert!(mode == "FORCE" || used <= self.limit(turn), "{used} units in the window");
        None
    }
}

impl Drop for Customer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.log[self.log.len().saturating_sub(40)..].join("\n"));
        }
    }
}
