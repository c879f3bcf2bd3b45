//! A key that moves to the packed store keeps every unit, however much the same call drops.

use rand::prelude::*;

use crate::hostile::keys::{self, Charge};
use crate::properties::{seeds, server};
use crate::support::*;

const MINUTE: i64 = 60_000;

#[test]
fn a_key_that_moves_keeps_every_unit_and_goes_on_working() {
    let server = server();
    let (replica, mut redis) = (server.replica(""), server.connect());
    for seed in seeds(0..1500) {
        redis.run("DEL k");
        let mut random = StdRng::seed_from_u64(seed);
        let (source, count) = (seed % 4, random.random_range(1..=60));
        let largest = if source == 0 { 1 } else { *[1, 9, 10_000].choose(&mut random).unwrap() };
        let charge = |minute| Charge {
            // Each is at the end of its bucket, so that logs and counters agree.
            time: T0 + minute * MINUTE - 1,
            cost: random.random_range(1..=largest),
            is_named: source % 2 == 0 && random.random(),
        };
        let mut charges = Vec::from_iter((1..=count).map(charge));
        let kind = if source % 2 == 0 { LOG } else { BUCKETS };
        let receipts = match source {
            2 => keys::format_1_sorted_set(&mut redis, &charges),
            3 => keys::format_1_hash(&mut redis, &charges),
            _ => keys::charge_all(&mut redis, kind, &charges),
        };
        // A key of format 1 drops only what is four windows old.
        let ages = if source >= 2 && random.random() { 240 } else { 60 };
        let now = T0 + (ages + random.random_range(0..=count)) * MINUTE - 1;
        let used = |redis: &mut Connection| {
            redis.query::<[i64; 1]>(&format!(
                "SW.INFO k 1h 0 {} AT {now} RETURN used",
                kind.options()
            ))[0]
        };

        let (cost, id) = (random.random_range(2..300), ["", "ID new"].choose(&mut random).unwrap());
        let id = if kind == BUCKETS { "ID new" } else { id };
        let line = kind.charge(&format!("k 1h 1000000 COST {cost} {id} AT {now} FORCE"));
        match random.random_range(0..4) {
            0 => redis.run(&format!("SW.BAN k 1m AT {}", now - MINUTE)),
            1 if source != 3 => {
                let index = random.random_range(0..charges.len());
                redis.run(&format!("SW.SETTLE k {} 10001 AT {now}", receipts[index]));
                (charges[index].cost, charges[index].time) = (10_001, now);
            }
            _ => {}
        }
        let counting = charges.iter().filter(|charge| charge.time > now - 60 * MINUTE);
        let before: i64 = counting.map(|charge| charge.cost).sum();
        assert_eq!(used(&mut redis), before);
        assert_eq!((redis.int(&line), &redis.text("TYPE k")[..]), (1, "string"));
        assert_eq!(used(&mut redis), before + cost, "after {line}");
        if seed % 100 == 0 {
            server.sync(&replica);
            assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
        }
    }
}
