//! What one caller resends or gets wrong, and a limit on trial, change nothing for the others.

use rand::prelude::*;
use redis::Value;

use crate::properties::{seeds, server};
use crate::support::*;

const RULES: [&str; 8] = [
    "1h 100000",
    "1h 100000 PACKED",
    "100000/10m,100000/h",
    "1h 100000 BUCKETS 2",
    "1h 100000 BUCKETS 60 PACKED",
    "1h 100000 WEIGHTED",
    "1h 100000 FIXED",
    "100000/month FIXED",
];

/// A key, a receipt and a cost.
type Receipt = (usize, String, i64);

#[test]
fn resent_and_misdirected_calls_take_nothing_from_another_charge() {
    let server = server();
    let mut redis = server.connect();
    for seed in seeds(0..48) {
        redis.run("FLUSHALL");
        let mut random = StdRng::seed_from_u64(seed);
        // Two keys have the same rule, times and costs, so that only a receipt tells charges apart.
        let (rule, mut now) = (RULES[seed as usize % RULES.len()], T0);
        let (ids, largest) =
            (*[0.0, 0.4].choose(&mut random).unwrap(), *[1, 3].choose(&mut random).unwrap());
        let (mut careful, mut careless) = (Vec::<Receipt>::new(), Vec::<Receipt>::new());
        let mut sent = Vec::<String>::new();
        let used = |redis: &mut Connection, key: usize, now: i64| {
            redis.query::<[i64; 1]>(&format!("SW.INFO k{key} {rule} AT {now} RETURN used"))[0]
        };
        let owed = |careful: &[Receipt], key| {
            careful.iter().filter(|it| it.0 == key).map(|it| it.2).sum::<i64>()
        };
        for step in 0..200 {
            now += random.random_range(0..8) / 7;
            let key = random.random_range(0..2);
            match random.random_range(0..100) {
                0 => {
                    // Receipts of the deleted key are still sent to the new one.
                    redis.run(&format!("DEL k{key}"));
                    careful.retain(|it| it.0 != key);
                }
                1..40 => {
                    let cost = random.random_range(1..=largest);
                    let id = random.random_bool(ids).then(|| format!("ID id{step}"));
                    let options = format!("COST {cost} {} AT {now}", id.as_deref().unwrap_or(""));
                    let line = format!("SW.MACQUIRE k{key} {rule} {options} RETURN receipt");
                    let [[receipt]]: [[String; 1]; 1] = redis.query(&line);
                    let is_careful = random.random();
                    if is_careful { &mut careful } else { &mut careless }
                        .push((key, receipt, cost));
                    if id.is_some() && !is_careful {
                        sent.push(line);
                    }
                }
                40..65 if !careless.is_empty() => {
                    let (own, receipt, cost) = careless.choose(&mut random).unwrap();
                    let key = if random.random_bool(0.3) { 1 - own } else { *own };
                    let units = *[0, 1, *cost, 2 * cost, 1000].choose(&mut random).unwrap();
                    let verb = ["REFUND", "SETTLE"].choose(&mut random).unwrap();
                    sent.push(format!("SW.{verb} k{key} {receipt} {units} AT {now}"));
                    redis.run(sent.last().unwrap());
                }
                65..70 if !careful.is_empty() => {
                    let (own, receipt, _) = careful.choose(&mut random).unwrap();
                    assert_eq!(
                        redis.query::<Value>(&format!(
                            "SW.SETTLE k{} {receipt} 0 AT {now}",
                            1 - own
                        )),
                        Value::Nil
                    );
                }
                _ => sent.choose(&mut random).into_iter().for_each(|line| redis.run(line)),
            }
            for key in 0..2 {
                assert!(used(&mut redis, key, now) >= owed(&careful, key), "k{key}, step {step}");
            }
        }
        for (key, receipt, _) in &careless {
            redis.run(&format!("SW.SETTLE k{key} {receipt} 0 AT {now}"));
        }
        for key in 0..2 {
            assert_eq!(used(&mut redis, key, now), owed(&careful, key), "k{key}");
        }
        for (key, receipt, cost) in &careful {
            assert_eq!(
                redis.int(&format!("SW.REFUND k{key} {receipt} 1000 AT {now}")),
                *cost,
                "{receipt}"
            );
        }
        assert_eq!(redis.int("DBSIZE"), 0);
    }
}

#[test]
fn a_shadow_changes_nothing_for_the_others_and_shows_what_enforcing_it_would_do() {
    const FIELDS: &str = "RETURN allowed,over,repeat,used,remaining,wait_ms,banned_ms";
    let server = server();
    let mut redis = server.connect();
    let (mut denials, mut admissions) = (0, 0);
    for seed in seeds(0..40) {
        redis.run("FLUSHALL");
        let mut random = StdRng::seed_from_u64(seed);
        let live = ["1h 12", "4/10m,12/h", "1h 12 BUCKETS 6", "8/h BAN 20m AFTER 3"];
        let trial = ["1h 6", "2/10m,9/2h", "30m 3 BUCKETS 3", "1h 0", "1h 6 WEIGHTED", "9/d FIXED"];
        let (live, trial) = (live.choose(&mut random).unwrap(), trial.choose(&mut random).unwrap());
        let can_book = !trial.ends_with("ED");
        let mut now = T0;
        for _ in 0..150 {
            now += random.random_range(0..600_000);
            let (number, cost) = (random.random_range(0..30), random.random_range(0..=2));
            let is_named = random.random_bool(0.3);
            let options = if is_named {
                format!("COST {} ID id{number}", 1 + number % 2)
            } else {
                format!("COST {cost}")
            };
            let patience = if can_book && random.random_bool(0.2) { 1_800_000 } else { 0 };
            let mode = match patience {
                0 if random.random_bool(0.05) => "FORCE".into(),
                0 => String::new(),
                _ => format!("RESERVE {patience}ms"),
            };
            let mut call = |limits: String| {
                redis.query::<Vec<Vec<i64>>>(&format!(
                    "SW.MACQUIRE {limits} AT {now} {mode} {FIELDS}"
                ))
            };
            let alone = call(format!("alone {live} {options}")).remove(0);
            let both = call(format!("shadow {trial} {options} SHADOW AND live {live} {options}"));
            assert_eq!(both[1], alone, "the live limit at {now}");
            assert_eq!(both[0][0], alone[0]);
            assert!(both[0][5] == 0 || both[0][5] == alone[5], "the shadow added a wait at {now}");
            if alone[0] == 1 && alone[5] == 0 {
                let enforced = call(format!("enforced {trial} {options}")).remove(0);
                // A denial describes the window with the longest wait, and a shadow has no wait.
                let same = if enforced[0] == 1 { 1..5 } else { 1..3 };
                assert_eq!(both[0][same.clone()], enforced[same], "the shadow at {now}");
                *(if enforced[0] == 1 { &mut admissions } else { &mut denials }) += 1;
            } else if alone[0] == 1 {
                // No enforced limit goes at another's time, so the two start again from one state.
                redis.run("DEL enforced");
                redis.run("COPY shadow enforced");
            }
        }
    }
    assert!(denials > 100 && admissions > 100, "{denials} denied and {admissions} admitted");
}
