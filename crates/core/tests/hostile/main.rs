//! A bounded, seeded run of the fuzzers' checks. Test builds also catch any integer overflow.

mod checks;

use rand::prelude::*;
use sliding_window_core::packed::Packed;
use sliding_window_core::{Charge, Ledger};

/// Writes each input to `$SW_CORPUS/<target>` too, if that is set, to give `make fuzz` a start.
fn run(target: &str, check: fn(&[u8]), inputs: impl Iterator<Item = Vec<u8>>) {
    let corpus =
        std::env::var_os("SW_CORPUS").map(|corpus| std::path::Path::new(&corpus).join(target));
    for (number, input) in inputs.enumerate() {
        check(&input);
        if let Some(corpus) = corpus.as_ref().filter(|_| number < 200) {
            std::fs::create_dir_all(corpus).unwrap();
            std::fs::write(corpus.join(number.to_string()), input).unwrap();
        }
    }
}

#[test]
fn arguments() {
    let numbers = "0 1 60 .5 1. 0.001 1.5m 1M 366d 9999999999999999999d 3600 35184372088832 1000000000000000 -1 1e3 1:2";
    let options = "COST ID BUCKETS WEIGHTED PACKED AT FORCE RESERVE WITHINFO AND";
    let [numbers, options] = [numbers, options].map(|words| Vec::from_iter(words.split(' ')));
    let mut random = StdRng::seed_from_u64(0);
    let input = |_| {
        let mut word = |position| {
            let words = if position < 3 || random.random() { &numbers } else { &options };
            *words.choose(&mut random).unwrap()
        };
        let mut words = Vec::from_iter((0..14).map(&mut word));
        words.truncate(random.random_range(0..14));
        let mut input = words.join(" ").into_bytes();
        if random.random_bool(0.3) {
            input.insert(random.random_range(0..=input.len()), random.random());
        }
        input
    };
    run("arguments", checks::arguments, (0..200_000).map(input));
}

#[test]
fn packed_values() {
    let values = [3, 100, 400, 9000].map(|entries: i64| {
        let mut packed = Packed::<Vec<u8>>::default();
        for entry in 0..entries {
            packed.record(Charge {
                stamp: entry * 90,
                units: 1 + entry as u64 % 3,
                id: None,
                horizon: entry * 9 - 1,
            });
        }
        packed.image().clone()
    });
    let mut random = StdRng::seed_from_u64(0);
    let input = |_| {
        let mut value = values.choose(&mut random).unwrap().clone();
        for _ in 0..*[1, 3, 50].choose(&mut random).unwrap() {
            // Half of the damage goes to the header.
            let end = if random.random_bool(0.5) { 45 } else { value.len() };
            let start = random.random_range(4..end);
            let (len, byte) = (
                *[1, 1, 12].choose(&mut random).unwrap(),
                *[0, 1, 0xff, random.random()].choose(&mut random).unwrap(),
            );
            value.iter_mut().skip(start).take(len).for_each(|old| *old = byte);
        }
        value
    };
    run("packed_value", checks::packed_value, (0..60_000).map(input));
}
