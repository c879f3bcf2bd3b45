//! The key `k` in each store, filled under a window of an hour. Format 1 is written by hand.

use std::collections::BTreeMap;

use crate::support::*;

#[derive(Clone, Copy)]
pub struct Charge {
    pub time: i64,
    pub cost: i64,
    pub is_named: bool,
}

/// Makes the charges through the module, and gives their receipts.
pub fn charge_all(redis: &mut Connection, kind: Kind, charges: &[Charge]) -> Vec<String> {
    let line = |(index, &Charge { time, cost, is_named }): (usize, &Charge)| {
        let id = if is_named { format!("ID id{index}") } else { String::new() };
        kind.charge(&format!("k 1h 1000000 COST {cost} {id} AT {time} RETURN receipt"))
    };
    redis.pipeline::<[String; 1]>(charges.iter().enumerate().map(line)).concat()
}

/// A sorted set with costs. Its header marks the time before all the charges.
pub fn format_1_sorted_set(redis: &mut Connection, charges: &[Charge]) -> Vec<String> {
    const TAG: &str = "~e07da85e70bb";
    let (mut members, mut receipts) = (Vec::new(), Vec::new());
    for (index, &Charge { time, cost, is_named }) in charges.iter().enumerate() {
        let uuid = format!("{index:08x}-2a41-8734-bfdc-{cost:012x}");
        let name = if is_named { format!("id{index}") } else { uuid };
        match (is_named, cost) {
            (true, 1) => members.push((time, name.clone())),
            (true, _) => members
                .extend([(time, format!("{TAG}*{cost}:{name}")), (-cost, format!("{TAG}@{name}"))]),
            (false, _) => members.push((time, format!("{TAG}+{name}"))),
        }
        receipts.push(name);
    }
    let (gap, total) = (charges[0].time, charges.iter().map(|charge| charge.cost).sum::<i64>());
    members.push((-(1 << 52), format!("{TAG}#1 {} {gap} {total}", members.len() + 1)));
    command("ZADD k").arg(members).exec(&mut **redis).unwrap();
    redis.run("EXPIRE k 7000");
    receipts
}

/// A hash of one-minute buckets, linked both ways.
pub fn format_1_hash(redis: &mut Connection, charges: &[Charge]) -> Vec<String> {
    let stamp = |charge: &Charge| charge.time / 60_000 * 60_000 + 59_999;
    let mut buckets = BTreeMap::<i64, i64>::new();
    for charge in charges {
        *buckets.entry(stamp(charge)).or_default() += charge.cost;
    }
    let (oldest, total) = (stamp(&charges[0]), buckets.values().sum::<i64>());
    let field = |(&stamp, units): (&i64, &i64)| {
        let before = buckets.range(..stamp).next_back().map_or(0, |(other, _)| stamp - other);
        match buckets.range(stamp + 1..).next() {
            Some((next, _)) => (stamp.to_string(), format!("{units} {before} {}", next - stamp)),
            None => ("sw:1".into(), format!("{total} {oldest} {stamp} {units} {before}")),
        }
    };
    command("HSET k").arg(Vec::from_iter(buckets.iter().map(field))).exec(&mut **redis).unwrap();
    redis.run("EXPIRE k 7000");
    charges.iter().map(|charge| stamp(charge).to_string()).collect()
}

/// The packed value with a tree that is among the fixtures.
pub fn format_1_packed(redis: &mut Connection) {
    let lines = include_str!("../fixtures/1-packed-tree.txt").lines();
    let parts = lines.filter_map(|line| line.strip_prefix("APPEND k "));
    let value = Vec::from_iter(parts.flat_map(percent_encoding::percent_decode_str));
    command("SET k").arg(value).arg("EX").arg(7000).exec(&mut **redis).unwrap();
}
