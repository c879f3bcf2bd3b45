//! The packed ledger against a sorted map, at sizes where its tree is several levels deep.

use std::collections::BTreeMap;

use rand::prelude::*;
use sliding_window_core::packed::Packed;
use sliding_window_core::{Charge, Ledger, Receipt, Stamp, Units};

struct Traffic {
    charges: usize,
    window: i64,
    longest_gap: i64,
    largest_cost: u64,
    /// The chance that a charge is stamped anywhere in the last two windows, and that of a refund.
    disorder: f64,
}

fn check(traffic: Traffic, seed: u64) -> usize {
    let mut random = StdRng::seed_from_u64(seed);
    let (mut value, mut model) = (Vec::new(), BTreeMap::<Stamp, u64>::new());
    let (mut now, mut longest) = (2 * traffic.window, 0);
    for step in 0..traffic.charges {
        // Opened anew each time, as each command does.
        let mut packed = Packed::open(value).unwrap();
        now += random.random_range(0..=traffic.longest_gap);
        let earlier = now - random.random_range(0..2 * traffic.window);
        let stamp = if random.random_bool(traffic.disorder) { earlier } else { now };
        let (units, horizon) =
            (random.random_range(1..=traffic.largest_cost), stamp - traffic.window);
        packed.record(Charge { stamp, units, id: None, horizon });
        while model.first_key_value().is_some_and(|(&oldest, _)| oldest <= horizon) {
            model.pop_first();
        }
        *model.entry(stamp).or_default() += units;

        while random.random_bool(traffic.disorder) {
            let stamp = model
                .range(now - random.random_range(0..traffic.window)..)
                .next()
                .map_or(now, |(&stamp, _)| stamp);
            let held = model.remove(&stamp).unwrap_or(0);
            assert_eq!(
                packed.refund(Receipt { stamp, own_share: None }, Units::new(units, "").unwrap()),
                held.min(units)
            );
            model.extend((held > units).then(|| (stamp, held - units)));
        }

        if step % (traffic.charges / 300) == 0 {
            let after = |time: Stamp| model.range(time + 1..).map(|(_, units)| units).sum::<u64>();
            assert_eq!(packed.units_after(earlier), after(earlier), "step {step}");
            for keep in [0, random.random_range(0..=after(0))] {
                let mut sum = 0;
                let last = model.iter().rev().find(|(_, units)| {
                    sum += *units;
                    sum > keep
                });
                assert_eq!(
                    packed.last_to_leave(keep),
                    last.map(|(&stamp, _)| stamp),
                    "step {step}"
                );
            }
        }
        value = std::mem::take(packed.image_mut());
        assert_eq!(value.is_empty(), model.is_empty());
        longest = longest.max(value.len());
    }
    longest
}

#[test]
fn in_order_charges_take_under_two_bytes_each() {
    let traffic = Traffic {
        charges: 900_000,
        window: 3_000_000,
        longest_gap: 20,
        largest_cost: 1,
        disorder: 0.0,
    };
    assert!(check(traffic, 0) < 2 * 300_000);
}

#[test]
fn a_deep_tree_takes_charges_and_refunds_anywhere() {
    for (seed, largest_cost) in [1, 1 << 30].into_iter().enumerate() {
        let traffic = Traffic {
            charges: 60_000,
            window: 1 << 30,
            longest_gap: 1 << 16,
            largest_cost,
            disorder: 0.2,
        };
        assert!(check(traffic, seed as u64) > 50_000);
    }
}

#[test]
fn trees_come_and_go_as_a_ledger_hovers_near_one_page() {
    for seed in 0..60 {
        let (window, disorder) = (1 + 100 * seed, [0.01, 0.3, 0.55][seed as usize % 3]);
        check(
            Traffic {
                charges: 3000,
                window,
                longest_gap: 20,
                largest_cost: 1 + seed as u64 % 4,
                disorder,
            },
            seed as u64,
        );
    }
}
