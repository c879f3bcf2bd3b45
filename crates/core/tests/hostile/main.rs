//! A bounded, seeded run of the fuzzers' checks. Test builds also catch any integer overflow.

mod checks;

use rand::prelude::*;
use sliding_window_core::engine::{self, Clock};
use sliding_window_core::limit::Time;
use sliding_window_core::packed::Packed;
use sliding_window_core::syntax::{self, Command};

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
    let rules = [
        "1m 5",
        "0.001 0",
        "366d 1000000000000000",
        "1M 1",
        "3/s",
        "1/s,2/m;0/1h30m",
        "2/month",
        "5/year",
        "9per7ms",
        "1/",
        "/",
        "1h",
        "AT 5",
        "9/d FIXED ID a COST 2",
    ];
    let values = "0 1 2 60 .5 1. 1.0 0.001 1.5m 1M 1m0s 366d 9999999999999999999d 3600 35184372088832 1000000000000000 -1 1e3 1:2 us used,receipt asia/tokyo +09:00 -1 5/m";
    let with_value = "COST ID FOR BUCKETS FROM TZ SCORES BAN AFTER NAME AT RESERVE RETURN";
    let flags = "RENEW WEIGHTED FIXED PACKED SHADOW FORCE SETTLE WITHINFO";
    let [values, with_value, flags] =
        [values, with_value, flags].map(|words| Vec::from_iter(words.split(' ')));
    let mut random = StdRng::seed_from_u64(0);
    let input = |_| {
        let mut words = vec!["k", rules.choose(&mut random).unwrap()];
        for _ in 0..random.random_range(0..6) {
            let lists: &[&[&str]] = match random.random_range(0..8) {
                0 => &[&["AND"], &values, &rules],
                1..4 => &[&flags],
                _ => &[&with_value, &values],
            };
            words.extend(lists.iter().map(|list| list.choose(&mut random).unwrap()));
        }
        let mut input = words.join(" ").into_bytes();
        if random.random_bool(0.2) {
            input.insert(random.random_range(0..=input.len()), random.random());
        }
        input
    };
    run("arguments", checks::arguments, (0..200_000).map(input));
}

/// A value of `entries` charges, some dropped, with every `named`th one named, and every kind of note.
fn value(entries: i64, named: i64) -> Vec<u8> {
    let mut ledgers = [Packed::default()];
    for entry in 0..entries {
        let clock = Clock::new(Some(Time::from_clock(entry * 90)), 1 << 40).unwrap();
        let (id, window) = (entries - entry, entries * 81);
        let id =
            if entry % named == named - 1 { format!(" ID id{id} FOR {id}0m") } else { "".into() };
        let call = match entry {
            50 => "k 0/h BAN 1h AFTER 9 ID denied".into(),
            60 => "k 9/d FIXED TZ Europe/Paris FORCE".into(),
            _ => format!("k 99999/s,99999/{window}ms COST {} FORCE{id}", 1 + entry % 3),
        };
        let words = Vec::from_iter(call.split(' '));
        let request = checks::parse(Command::Acquire, &words).unwrap();
        engine::charge(&request.claims, &request.options, &mut ledgers, clock).unwrap();
        for (command, words) in
            [(Command::Ban, &["k", "1h"][..]), (Command::Override, &["k", "1h", "7/s"])]
        {
            let amendment = syntax::parse_amendment(command, words).unwrap().0;
            (entry == 70).then(|| engine::amend(&amendment, &mut ledgers[0], clock).unwrap());
        }
    }
    ledgers[0].image().bytes.clone()
}

/// The packed values in the fixtures, which include those of format 1.
fn stored_values() -> Vec<Vec<u8>> {
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures")).unwrap();
    let mut paths = Vec::from_iter(files.map(|file| file.unwrap().path()));
    paths.sort();
    let value = |text: String| {
        let parts = text.lines().filter_map(|line| line.strip_prefix("APPEND k "));
        Vec::from_iter(parts.flat_map(percent_encoding::percent_decode_str))
    };
    paths
        .iter()
        .map(|path| value(std::fs::read_to_string(path).unwrap()))
        .filter(|value| !value.is_empty())
        .collect()
}

#[test]
fn packed_values() {
    let mut values = stored_values();
    values.extend(
        [(3, 9), (3, 1), (100, 999), (100, 1), (400, 7), (1500, 1), (9000, 9999)]
            .map(|(entries, named)| value(entries, named)),
    );
    let mut random = StdRng::seed_from_u64(0);
    let input = |_| {
        let mut value = values.choose(&mut random).unwrap().clone();
        for _ in 0..*[1, 3, 50].choose(&mut random).unwrap() {
            // Most of the damage goes to the head.
            let end = value.len().min(*[45, 300, usize::MAX].choose(&mut random).unwrap());
            let start = random.random_range(4..end);
            let len = *[1, 1, 12].choose(&mut random).unwrap();
            let byte = *[0, 1, 0xff, random.random()].choose(&mut random).unwrap();
            value.iter_mut().skip(start).take(len).for_each(|old| *old = byte);
        }
        value
    };
    run("packed_value", checks::packed_value, (0..40_000).map(input));
}
