//! Programs written for an earlier release, each with a key of its own.

use std::sync::LazyLock;
use std::time::SystemTime;

use redis::RedisResult;
use sliding_window_harness::Release;

use crate::support::*;
use crate::transcript::*;

pub const LIMIT: i64 = 1_000_000_000;
const WINDOW: i64 = 366 * DAY;

/// The start of the present window. A refund reaches a sorted set only if its times are near now.
static START: LazyLock<i64> = LazyLock::new(|| {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 / WINDOW * WINDOW
});

pub struct Caller {
    release: Release,
    variant: Variant,
    pub key: String,
    rule: String,
    /// Whether it uses costs and refunds and, where its release had them, IDs and settling.
    is_weighty: bool,
    calls: i64,
    used: i64,
    /// The receipts and units of the first charges, which are refunded only after the upgrade.
    outstanding: Vec<(String, i64)>,
}

impl Caller {
    pub fn all(release: Release) -> Vec<Self> {
        let rule = |variant: &Variant| match FIXED.contains(variant) {
            true => (*variant, format!("366d {LIMIT} FROM {}", *START)),
            false => (*variant, format!("366d {LIMIT}")),
        };
        let mut limits = Vec::from_iter(VARIANTS.iter().map(rule));
        match release {
            Release::Format1 => limits.retain(|(variant, _)| !FIXED.contains(variant)),
            Release::Format2 => limits.push((LOGS[1], format!("{LIMIT}/h,{LIMIT}/w,{LIMIT}/366d"))),
        }
        let pair = |(index, (variant, rule)): (usize, (Variant, String))| {
            [false, true].map(|is_weighty| {
                let (key, rule) = (format!("{}-{index}-{is_weighty}", variant.key()), rule.clone());
                Self {
                    release,
                    variant,
                    key,
                    rule,
                    is_weighty,
                    calls: 0,
                    used: 0,
                    outstanding: vec![],
                }
            })
        };
        limits.into_iter().enumerate().flat_map(pair).collect()
    }

    fn line(&self, command: &str, call: i64, options: &str) -> String {
        // The calls fill many buckets, but stay in one window however many there are.
        let time = *START + call.min(4000) * 2 * HOUR;
        self.variant.spell(&format!("{command} {} {} AT {time} {options}", self.key, self.rule))
    }

    fn settles(&self) -> bool {
        self.is_weighty && self.release == Release::Format2
    }

    fn has_ids(&self) -> bool {
        SORTED_SET.contains(&self.variant) || self.settles()
    }

    fn cost(&self, call: i64) -> i64 {
        if self.is_weighty { 1 + call % 3 } else { 1 }
    }

    fn charge(&self, call: i64) -> String {
        let id = if self.has_ids() && call % 2 == 0 { format!("ID job{call}") } else { "".into() };
        self.line("CHARGE", call, &format!("COST {} {id} WITHINFO", self.cost(call)))
    }

    /// Makes the next charge, and checks it against all that went before.
    pub fn call(&mut self, redis: &mut Connection) -> RedisResult<()> {
        let (allowed, remaining, .., receipt): Info = redis.attempt(&self.charge(self.calls))?;
        let (key, receipt, cost) = (&self.key, receipt.unwrap(), self.cost(self.calls));
        (self.used, self.calls) = (self.used + cost, self.calls + 1);
        assert_eq!((allowed, remaining), (1, LIMIT - self.used), "{key}");
        let (is_outstanding, mut units) = (self.outstanding.len() < 20, cost);
        if self.settles() && self.calls % 3 == 0 {
            // Releases differ in the time of a raised charge, so only the first ones are raised.
            units = if is_outstanding { cost + 5 } else { cost - 1 };
            assert_eq!(redis.attempt::<i64>(&format!("SW.SETTLE {key} {receipt} {units}"))?, cost);
            self.used += units - cost;
        }
        if is_outstanding {
            self.outstanding.push((receipt, units));
        } else if self.is_weighty && self.calls % 5 == 0 {
            assert_eq!(redis.attempt::<i64>(&format!("SW.REFUND {key} {receipt} 1"))?, 1, "{key}");
            self.used -= 1;
        }
        Ok(())
    }

    /// The units in the key, however far the calls have got.
    pub fn count(&self, redis: &mut Connection) -> i64 {
        LIMIT - redis.int(&self.line("AVAILABLE", 4000, ""))
    }

    pub fn assert_nothing_is_lost(&self, redis: &mut Connection) {
        let key = &self.key;
        assert_eq!(self.count(redis), self.used, "{key}");
        if self.has_ids() {
            assert_eq!(redis.query::<Info>(&self.charge(4)).4.unwrap(), "job4");
        }
        for (receipt, units) in &self.outstanding {
            if self.release == Release::Format2 {
                assert_eq!(
                    redis.int(&format!("SW.SETTLE {key} {receipt} {units}")),
                    *units,
                    "{key}"
                );
            }
            assert_eq!(redis.int(&format!("SW.REFUND {key} {receipt} 1")), 1, "{key}");
        }
        assert_eq!(self.count(redis), self.used - 20, "{key}");
    }
}
