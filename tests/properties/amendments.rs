//! Checking the writes that take no rule against the model.

use rand::prelude::*;
use redis::Value;

use super::known::Known;
use super::run::{Run, assert_error};
use super::traffic::KEYS;
use super::words;
use crate::model::{Counting, MAX_UNITS, Meter, Window};

/// What a key with no recorded rule stamps by.
const LOG: Meter = Meter { limit: 0, window: Window::Millis(1), counting: Counting::Log };

impl Run<'_> {
    /// Whether the key is a script's sorted set that must not move to the packed store.
    fn is_shared(&self, key: usize) -> bool {
        self.known[key].key_type == "zset"
            && self.traffic.rule(key).scores.is_some_and(|it| it != "ms")
    }

    pub fn settle(&mut self) {
        let recent = self.traffic.shape.calls_per_window as usize * 2;
        let recent = &self.receipts[self.receipts.len().saturating_sub(recent)..];
        let Some((own, name, cost)) = recent.choose(&mut self.traffic.random).cloned() else {
            return;
        };
        let (key, now) = (if self.traffic.chance(0.1) { (own + 1) % KEYS } else { own }, self.now);
        let is_refund = self.traffic.chance(0.5);
        let units = self.traffic.pick(&[0, 1, cost / 2, cost, (cost * 2).min(MAX_UNITS)]);
        let units = match &self.known[key].key_type[..] {
            "hash" if self.traffic.spares(key) => cost * i64::from(!is_refund),
            "zset" if self.is_shared(key) || self.traffic.spares(key) => units.min(1),
            _ => units,
        };
        let known = &self.known[key];
        let meter = match &known.rule {
            Some(rule) => rule[0],
            None if is_refund || known.key_type != "string" => LOG,
            None => return,
        };
        if known.doubtful_names.contains(&name) || !self.is_certain(key) {
            return;
        }
        let verb = if is_refund { "REFUND" } else { "SETTLE" };
        let (reply, after) =
            self.call(&[key], &format!("SW.{verb} k{key} {name} {units} AT {now}"));
        let change = |held: i64| if is_refund { (held - units).max(0) } else { units };
        let held = self.keys[key].settle(&name, (meter, now), change);
        let expected = match held {
            held if is_refund => Value::Int(held.unwrap_or(0).min(units)),
            held => held.map_or(Value::Nil, Value::Int),
        };
        assert_eq!(reply, expected);
        if is_refund || held.is_none_or(|held| held >= units) {
            assert!(!after[0].has_new_expiry);
        } else if let Some(rule) = &self.known[key].rule {
            let raised = [self.keys[key].entries[self.keys[key].find(&name, now).unwrap()].clone()];
            let end = rule.iter().map(|meter| meter.falls_to(&raised, now, i64::MAX, 0)).max();
            assert!(
                Some(now + after[0].life.end()) >= end,
                "the key dies before {end:?}: {after:?}"
            );
        }
    }

    pub fn ban_or_override(&mut self) {
        let (key, now) = (self.traffic.random.random_range(0..KEYS), self.now);
        let duration = if self.traffic.spares(key) { 0 } else { self.traffic.duration() };
        let mut rule = self.traffic.rule(key);
        rule.meters.truncate(self.traffic.pick(&[1, 2, 8]));
        rule.meters
            .iter_mut()
            .for_each(|it| it.limit = self.traffic.pick(self.traffic.shape.limits));
        let (is_ban, is_shared) = (self.traffic.chance(0.5), self.is_shared(key));
        let Known { key_type, rule: recorded, .. } = self.known[key].clone();
        let names_another = |recorded: Vec<Meter>| {
            rule.meters.iter().any(|it| recorded.iter().all(|meter| meter.window != it.window))
        };
        let is_refused = match recorded {
            _ if is_ban || duration == 0 => false,
            Some(recorded) => names_another(recorded),
            None if key_type == "string" || key_type == "hash" => return,
            None => false,
        };
        if !self.is_certain(key) {
            return;
        }
        let line = match (is_ban, duration) {
            (true, _) => format!("SW.BAN k{key} {duration}ms AT {now}"),
            (false, 0) => format!("SW.OVERRIDE k{key} 0 AT {now}"),
            _ => format!("SW.OVERRIDE k{key} {duration}ms {} AT {now}", words::windows(&rule)),
        };
        let (reply, after) = self.call(&[key], &line);
        if is_shared || is_refused {
            return assert_error(&reply, if is_shared { "SCORES" } else { "rule" });
        }
        self.known[key].amended = now;
        let left = match is_ban {
            true => self.keys[key].ban(now, duration),
            false => self.keys[key].set_override(now, duration, &rule.meters),
        };
        assert_eq!(reply, Value::Int(left));
        assert!(duration == 0 || *after[0].life.end() >= duration - duration / 64, "{after:?}");
    }

    pub fn reset(&mut self, key: usize) {
        if !self.is_certain(key) {
            return;
        }
        let exists = !self.known[key].key_type.is_empty();
        let (reply, after) = self.call(&[key], &format!("SW.RESET k{key} AT {}", self.now));
        assert_eq!(reply, Value::Int(exists.into()));
        self.keys[key].reset();
        assert_eq!(after[0].key_type != "none", self.keys[key].override_left(self.now) > 0);
        self.known[key].keeps_all = false;
    }
}
