//! Every command and option in every store, on small keys and on large ones.

use rand::prelude::*;
use redis::FromRedisValue;
use sliding_window_harness::Connection;

use crate::meter::{self, SERVERS, measure, median};
use crate::table;
use crate::traffic::{Call, Shape};

const ROUNDS: usize = 5;
const CALLS_PER_ROUND: usize = 8000;

#[derive(Clone, Copy)]
struct Store {
    name: &'static str,
    charge: &'static str,
    /// The prefix of its read commands.
    family: &'static str,
    options: &'static str,
}

const LOG: Store = Store { name: "log", charge: "SW.ACQUIRE", family: "SW", options: "" };
const BUCKETS: Store =
    Store { name: "buckets", charge: "SWC.INCR", family: "SWC", options: "BUCKETS 60" };
const PACKED_LOG: Store = Store { name: "packed log", options: "PACKED", ..LOG };

const STORES: [Store; 7] = [
    LOG,
    BUCKETS,
    Store { name: "weighted", options: "WEIGHTED", ..BUCKETS },
    PACKED_LOG,
    Store { name: "packed buckets", options: "BUCKETS 60 PACKED", ..BUCKETS },
    Store { name: "packed weighted", options: "WEIGHTED PACKED", ..BUCKETS },
    Store { name: "packed fixed", options: "FIXED PACKED", ..BUCKETS },
];

/// What is timed, once the keys are at steady state.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// The same charges as filled the keys, with these options.
    Charge(&'static str),
    ChargeWithId,
    /// Each key has as many IDs as its limit, and they are given again and again, with these options.
    Repeat(&'static str),
    /// One caller in two has a clock that is a tenth of a window behind.
    SkewedCharge,
    ServerClock,
    NewKey,
    Reserve,
    /// That command, on a nameless charge.
    Amend(&'static str),
    Read(&'static str),
    Info,
    Ban,
    /// Three windows, or for `FIXED` a month.
    Plan,
    /// More windows than a packed log keeps its place in.
    EightWindows,
    ThreeSingles,
    ThreeTogether,
}

struct Feature {
    name: &'static str,
    action: Action,
    load: f64,
    /// Whether costs are 1 to 199, under 100 times the limit.
    mixed: bool,
}

const fn feature(name: &'static str, action: Action, load: f64) -> Feature {
    Feature { name, action, load, mixed: false }
}

const fn mixed(name: &'static str, action: Action, load: f64) -> Feature {
    Feature { name, action, load, mixed: true }
}

const EVERY_FIELD: &str = "RETURN allowed,remaining,wait_ms,reset_ms,receipt,limit,window_ms,used,next_ms,over,repeat,banned_ms,previous,current,now_ms,override_ms";

const FEATURES: [Feature; 30] = [
    feature("admitted", Action::Charge(""), 0.7),
    feature("admitted, `WITHINFO`", Action::Charge("WITHINFO"), 0.7),
    feature("mostly denied", Action::Charge(""), 6.0),
    feature("mostly denied, `WITHINFO`", Action::Charge("WITHINFO"), 6.0),
    feature("server clock", Action::ServerClock, 0.7),
    feature("skewed clocks", Action::SkewedCharge, 0.7),
    feature("new key", Action::NewKey, 0.7),
    mixed("mixed costs", Action::Charge(""), 0.7),
    mixed("mixed costs, mostly denied", Action::Charge(""), 6.0),
    feature("`ID`", Action::ChargeWithId, 0.7),
    mixed("`ID`, mixed costs", Action::ChargeWithId, 0.7),
    feature("`FORCE`", Action::Charge("FORCE"), 1.2),
    feature("`RESERVE`, growing queue", Action::Reserve, 2.0),
    mixed("`RESERVE`, mixed costs", Action::Reserve, 2.0),
    mixed("`SW.REFUND`, any entry", Action::Amend("REFUND"), 0.7),
    mixed("`SW.SETTLE`, any entry", Action::Amend("SETTLE"), 0.7),
    feature("`ID`, mostly repeats", Action::Repeat(""), 3.0),
    feature("`RENEW`", Action::Repeat("RENEW"), 3.0),
    feature("`RETURN` of every field", Action::Charge(EVERY_FIELD), 1.2),
    feature("`NAME`", Action::Charge("NAME api"), 0.7),
    feature("`SHADOW`", Action::Charge("SHADOW"), 1.2),
    feature("`BAN`, counting denials", Action::Charge("BAN 1m AFTER 1000000"), 6.0),
    feature("`SW.BAN`", Action::Ban, 0.7),
    feature("three windows, or a month", Action::Plan, 0.7),
    feature("eight windows", Action::EightWindows, 0.7),
    feature("`SW.INFO`", Action::Info, 2.0),
    feature("`AVAILABLE`", Action::Read("AVAILABLE"), 2.0),
    feature("`TTL`", Action::Read("TTL"), 2.0),
    feature("three single calls", Action::ThreeSingles, 0.7),
    feature("`SW.MACQUIRE` of three", Action::ThreeTogether, 0.7),
];

pub fn run() {
    let sizes = |name| [(name, 30, 40, 300), (name, 900, 30_000, 1)];
    for (name, window_seconds, limit, keys) in SERVERS.into_iter().flat_map(sizes) {
        let server = meter::start(name, "");
        let title = format!(
            "Features on {name} at limit {}, window {window_seconds} s: µs of server CPU",
            table::grouped(limit)
        );
        table::heading(&title, ["Call"].into_iter().chain(STORES.map(|store| store.name)));
        for feature in &FEATURES {
            let shape = Shape { window_seconds, limit, keys, load: feature.load };
            let cpu = |store| Case { feature, store, shape }.time(&mut server.connect());
            table::row(
                feature.name,
                STORES.map(|store| cpu(store).map_or("–".into(), |cpu| format!("{cpu:.2}"))),
            );
        }
    }
}

struct Case<'a> {
    feature: &'a Feature,
    store: Store,
    shape: Shape,
}

impl Case<'_> {
    /// `None` where the store does not have the feature.
    fn time(&self, redis: &mut Connection) -> Option<f64> {
        let action = self.feature.action;
        let has =
            |options: &[&str]| options.iter().any(|option| self.store.options.contains(option));
        if (action == Action::Reserve && has(&["WEIGHTED", "FIXED"]))
            || (action == Action::Plan && self.store.name != PACKED_LOG.name && !has(&["FIXED"]))
            || (action == Action::EightWindows && self.store.name != PACKED_LOG.name)
        {
            return None;
        }
        redis.run("FLUSHALL SYNC");
        let mut calls = self.shape.calls();
        let filling: Vec<_> = calls.by_ref().take(self.shape.calls_per_window() * 3 / 2).collect();
        let filled = measure(redis, filling.iter().flat_map(|call| self.fill(call))).replies;
        let mut random = StdRng::seed_from_u64(1);
        let mut round = || {
            let lines = calls.by_ref().take(CALLS_PER_ROUND).flat_map(|call| match action {
                Action::Amend(name) => {
                    let live = random.random_range(filled.len() / 2..filled.len());
                    let (.., receipt) =
                        <(i64, i64, i64, i64, Option<String>)>::from_redis_value_ref(&filled[live])
                            .expect("info");
                    Vec::from_iter(receipt.map(|receipt| {
                        format!(
                            "SW.{name} a:{} {receipt} {} AT {}",
                            filling[live].key,
                            1 + call.random % 3,
                            filling[filling.len() - 1].time
                        )
                    }))
                }
                Action::Ban => {
                    vec![format!("SW.BAN a:{} 1m AT {}", call.key, filling[filling.len() - 1].time)]
                }
                Action::Info => vec![format!(
                    "SW.INFO {} AT {}",
                    self.limit("a", &call),
                    filling[filling.len() - 1].time
                )],
                Action::Read(name) => {
                    let call = Call { time: filling[filling.len() - 1].time, ..call };
                    vec![format!(
                        "{}.{name} {} AT {}",
                        self.store.family,
                        self.limit("a", &call),
                        call.time
                    )]
                }
                _ => self.lines(&call),
            });
            measure(redis, lines).cpu * if action == Action::ThreeSingles { 3.0 } else { 1.0 }
        };
        Some(median((0..ROUNDS).map(|_| round())))
    }

    fn fill(&self, call: &Call) -> Vec<String> {
        match self.feature.action {
            Action::Amend(_) | Action::Read(_) | Action::Info | Action::Ban => {
                vec![self.charge("a", call, "WITHINFO")]
            }
            _ => self.lines(call),
        }
    }

    fn lines(&self, call: &Call) -> Vec<String> {
        let line = match self.feature.action {
            Action::Charge(options) => self.charge("a", call, options),
            Action::ChargeWithId => self.charge("a", call, &format!("ID {}", call.uuid())),
            Action::Repeat(options) => self.charge(
                "a",
                call,
                &format!("ID {} {options}", call.random % u128::from(self.shape.limit)),
            ),
            Action::Plan => {
                let Shape { window_seconds: seconds, limit, .. } = self.shape;
                let rule = match self.store.family {
                    "SW" => format!(
                        "{}/{}ms,{limit}/{seconds}s,{}/{}s",
                        limit / 10,
                        seconds * 16,
                        limit * 3,
                        seconds * 3
                    ),
                    _ => format!("{}/month FIXED", limit * 1000),
                };
                format!("{} a:{} {rule} AT {}", self.store.charge, call.key, call.time)
            }
            Action::EightWindows => {
                let Shape { window_seconds: seconds, limit, .. } = self.shape;
                let windows = [1, 2, 4, 8, 16, 32, 48, 64]
                    .map(|part| format!("{limit}/{}ms", seconds * 1000 * part / 64));
                format!("SW.ACQUIRE a:{} {} AT {}", call.key, windows.join(","), call.time)
            }
            Action::SkewedCharge => {
                let lag = (call.random % 2) as u64 * self.shape.window_seconds * 100;
                self.charge("a", &Call { time: call.time - lag, ..*call }, "")
            }
            Action::ServerClock => {
                // In real time, only a short window turns over during the run.
                format!(
                    "{} a:{} 20ms {} {}",
                    self.store.charge, call.key, self.shape.limit, self.store.options
                )
            }
            Action::NewKey => self.charge("a", &Call { key: call.random as u64, ..*call }, ""),
            Action::Reserve => self.charge("a", call, "RESERVE 1d"),
            Action::ThreeSingles => {
                return Vec::from(["a", "b", "c"].map(|prefix| self.charge(prefix, call, "")));
            }
            Action::ThreeTogether => {
                let limits = ["a", "b", "c"].map(|prefix| self.limit(prefix, call));
                format!("SW.MACQUIRE {} AT {}", limits.join(" AND "), call.time)
            }
            Action::Amend(_) | Action::Read(_) | Action::Info | Action::Ban => {
                unreachable!("these depend on the filling")
            }
        };
        vec![line]
    }

    fn charge(&self, prefix: &str, call: &Call, options: &str) -> String {
        format!("{} {} AT {} {options}", self.store.charge, self.limit(prefix, call), call.time)
    }

    fn limit(&self, prefix: &str, call: &Call) -> String {
        let Shape { window_seconds, limit, .. } = self.shape;
        let units = if self.feature.mixed {
            format!("{} COST {}", limit * 100, 1 + call.random % 199)
        } else {
            limit.to_string()
        };
        format!("{prefix}:{} {window_seconds} {units} {}", call.key, self.store.options)
    }
}
