//! What must hold for any input. `make fuzz` and the seeded test beside this file both run these.

use sliding_window_core::packed::Packed;
use sliding_window_core::syntax::{self, Grammar, Limit, Options};
use sliding_window_core::{
    Claim, Error, Ledger, MAX_LIMITS, MAX_STAMP, Receipt, Time, Units, Verdict, acquire,
};

/// Parses `input`, split at spaces, as each command's words, and runs whatever parses.
pub fn arguments(input: &[u8]) {
    let words = Vec::from_iter(input.split(|&byte| byte == b' '));
    let is_one_line = |error: Error| assert!(!error.to_string().contains(['\r', '\n', '\0']));
    for grammar in
        [Grammar::ACQUIRE, Grammar::AVAILABLE, Grammar::COUNTER_INCR, Grammar::COUNTER_TTL]
    {
        match syntax::parse_one(&words, grammar) {
            Ok((limit, options)) => charge_twice(&mut Packed::default(), limit, options),
            Err(error) => is_one_line(error),
        }
    }
    let mut limits = Vec::new();
    if let Err(error) = syntax::parse_many(&words, &mut limits) {
        is_one_line(error);
    }
    assert!(limits.len() <= MAX_LIMITS && limits.iter().all(|limit| limit.key < words.len()));
    Receipt::parse(input);
}

/// Opens `input` as a packed value and, if it opens, queries and changes it around its own stamps.
pub fn packed_value(input: &[u8]) {
    let Ok(mut packed) = Packed::open(input.to_vec()) else { return };
    let total = packed.units_after(-1);
    for keep in [total / 2, 0, total.saturating_sub(1)] {
        let stamp = packed.last_to_leave(keep).unwrap_or(0);
        assert!((0..=MAX_STAMP).contains(&stamp));
        packed.refund(Receipt { stamp, own_share: None }, Units::MAX);
        for call in ["k 1s 500 COST 70000 FORCE", "k 1h 9 RESERVE 1d", "k 7s 900 WEIGHTED"] {
            let words = Vec::from_iter(call.split(' '));
            let mut limits = Vec::new();
            let options = syntax::parse_many(&words, &mut limits).unwrap();
            charge_twice(
                &mut packed,
                limits[0],
                Options { at: Some(Time::from_clock(stamp)), ..options },
            );
        }
    }
    assert!(packed.image().len() <= 2 * input.len() + (64 << 10));
}

fn charge_twice(packed: &mut Packed<Vec<u8>>, limit: Limit<'_>, options: Options) {
    let now = options.at.unwrap_or(Time::from_clock(0));
    for _ in 0..2 {
        let mut claims = [Claim::new(std::mem::take(packed), limit.rule, limit.cost, limit.id)];
        if let Ok(verdict) = acquire(&mut claims, now, options.mode) {
            let info = claims[0].info(now, options.mode, verdict);
            assert!(info.remaining <= limit.rule.limit.get() && info.reset >= 0);
            assert!(verdict != Verdict::Denied || claims[0].charged().is_none());
        }
        *packed = std::mem::take(&mut claims[0].ledger);
    }
}
