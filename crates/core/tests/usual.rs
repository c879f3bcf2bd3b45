//! The shortcut for the usual call does just what the whole engine would.

use std::array::from_mut;

use rand::prelude::*;
use sliding_window_core::engine::{self, Claim, Clock, Effect, Fields, Options, Outcome};
use sliding_window_core::limit::Time;
use sliding_window_core::packed::{Memory, Packed};
use sliding_window_core::syntax::{self, Command};

const RULES: [&str; 7] = [
    "9/s",
    "400/s",
    "3/100ms,20/s,50/5s",
    "9/s BUCKETS 10",
    "9/s WEIGHTED",
    "9/s FIXED",
    "30/4s BAN 300ms AFTER 9",
];
const RARE_OPTIONS: [&str; 7] =
    ["COST 0", "COST 4", "ID a", "FORCE", "RESERVE 3s", "SHADOW", "COST 500"];

/// All that a call shows. A receipt's serial and a new salt are random, so both are left out.
fn shown(outcome: &Outcome<[Effect; 1]>, ledger: &Packed<Memory>) -> String {
    let (mut status, mut image) = (outcome.statuses[0].clone(), ledger.image().clone());
    status.receipt = status.receipt.map(|receipt| receipt[..receipt.len() - 16].into());
    image.bytes[6..9].fill(0);
    format!("{:?} {:?} {status:?} {image:?}", outcome.verdict, outcome.limits)
}

#[test]
fn it_gives_the_same_replies_and_leaves_the_same_bytes() {
    let (mut taken, mut calls) = (0, 0);
    for seed in 0..200 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut ledger, mut now, mut rule) = (Packed::default(), 1 << 40, RULES[0]);
        // The callers' clock is the server's, or else behind or ahead of it.
        let lead = [0, 0, -(1 << 30), 700][seed as usize % 4];
        for _ in 0..500 {
            let pause = [3, 40, 400, 1500][random.random_range(0..=seed as usize / 4 % 4)];
            now += random.random_range(-1..pause);
            let clock = Clock::new(Some(Time::from_clock(now + lead)), now).unwrap();
            if random.random_bool(0.02) {
                rule = RULES.choose(&mut random).unwrap();
                let amendments = [(Command::Ban, "k 50ms"), (Command::Override, "k 2s 5/s")];
                let (command, words) = amendments.choose(&mut random).unwrap();
                let words = Vec::from_iter(words.split(' '));
                let amendment = syntax::parse_amendment(*command, &words).unwrap().0;
                _ = engine::amend(&amendment, &mut ledger, clock);
            }
            let option = RARE_OPTIONS.choose(&mut random).filter(|_| random.random_bool(0.05));
            let line = format!("k {rule} {}", option.unwrap_or(&""));
            let words = Vec::from_iter(line.split_whitespace());
            let (mut claim, mut options) = (Claim::default(), Options::default());
            if syntax::parse_one(Command::Acquire, &words, &mut claim, &mut options).is_err() {
                continue;
            }
            options.fields = Fields::ALL;
            let mut image = ledger.image().clone();
            if random.random_bool(0.01) {
                image.expiry = [None, Some(now + 5)].choose(&mut random).copied().flatten();
            }
            let mut other = Packed::open(image.clone()).unwrap();
            ledger = Packed::open(image.clone()).unwrap();
            let usual = engine::charge_as_usual(&claim, &options, &mut other, clock);
            let whole = engine::charge(&[claim], &options, from_mut(&mut ledger), clock).unwrap();
            match &usual {
                Some(usual) => assert_eq!(shown(usual, &other), shown(&whole, &ledger), "{line}"),
                None => assert_eq!(other.image().bytes, image.bytes),
            }
            (taken, calls) = (taken + usize::from(usual.is_some()), calls + 1);
        }
    }
    assert!((calls / 10..calls * 9 / 10).contains(&taken), "{taken} of {calls}");
}
