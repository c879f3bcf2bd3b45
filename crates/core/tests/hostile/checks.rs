//! What must hold for any input. `make fuzz` and the seeded test beside this file both run these.

use sliding_window_core::packed::{Memory, Packed};
use sliding_window_core::syntax::{self, Command};
use sliding_window_core::{
    Claim, Clock, Error, Fields, Ledger, MAX_STAMP, Receipt, Request, Standing, Statuses, Time,
    Units, Verdict, decide, inspect_windows, plan_refund, plan_settle, report,
};

const COMMANDS: [Command; 5] = [
    Command::Acquire,
    Command::CounterIncr,
    Command::MultiAcquire,
    Command::Info,
    Command::CounterTtl,
];

/// Parses `input`, split at spaces, as each command's words. Whatever parses must encode to words
/// that mean the same, and must run.
pub fn arguments(input: &[u8]) {
    let words = Vec::from_iter(input.split(|&byte| byte == b' '));
    let is_one_line = |error: Error| assert!(!error.to_string().contains(['\r', '\n', '\0']));
    for command in COMMANDS {
        let mut request = Request::default();
        if let Err(error) = syntax::parse(command, &words, &mut request) {
            is_one_line(error);
            continue;
        }
        let mut encoded = Vec::new();
        syntax::encode(command, &request, |word| encoded.push(word.to_vec()));
        let mut again = Request::default();
        syntax::parse(command, &encoded[1..], &mut again).unwrap();
        assert_eq!((again.options, again.limits.len()), (request.options, request.limits.len()));
        for (again, limit) in again.limits.iter_mut().zip(&request.limits) {
            again.position = limit.position;
            assert_eq!(format!("{again:?}"), format!("{limit:?}"));
        }
        let mut ledgers = Vec::from_iter(request.limits.iter().map(|_| Packed::default()));
        for _ in 0..3 {
            charge(&mut ledgers, &request, request.options.at.unwrap_or(Time::from_clock(0)));
        }
    }
    syntax::parse_ban(&words)
        .err()
        .into_iter()
        .chain(syntax::parse_top(&words).err())
        .for_each(is_one_line);
    assert!(Receipt::parse(input).is_none_or(|receipt| *receipt.to_text() == *input));
}

/// Opens `input` as a packed value and, if it opens, queries and changes it around its own stamps.
pub fn packed_value(input: &[u8]) {
    let Ok(packed) = Packed::open(Memory { bytes: input.to_vec(), expiry: None }) else { return };
    let mut ledgers = [packed];
    let total = ledgers[0].units_after(-1);
    for keep in [total / 2, 0, total.saturating_sub(1)] {
        let stamp = ledgers[0].last_to_leave(keep).unwrap_or(0);
        assert!((0..=MAX_STAMP).contains(&stamp));
        let receipt = Receipt::new(stamp, 2, ledgers[0].salt().unwrap(), keep).to_text();
        for (name, units) in [(&receipt[..], 300), (b"id2", 0), (b"id3", 7)] {
            let plan = if units == 7 { plan_refund } else { plan_settle };
            if let Ok(Some(plan)) = plan(&mut ledgers[0], name, Units::new(units, "").unwrap()) {
                ledgers[0].commit(&plan.write);
            }
        }
        for call in [
            "k 1s 500 COST 70000 FORCE ID id1 RENEW",
            "k 9/s,20/m,50/h RESERVE 1d ID new",
            "k 7s 900 WEIGHTED BAN 1s AFTER 2",
            "k 5/month FIXED",
        ] {
            let (words, mut request) = (Vec::from_iter(call.split(' ')), Request::default());
            syntax::parse(Command::MultiAcquire, &words, &mut request).unwrap();
            charge(&mut ledgers, &request, Time::from_clock(stamp));
        }
    }
    assert!(ledgers[0].image().bytes.len() <= 4 * input.len() + (256 << 10));
}

fn charge(ledgers: &mut [Packed<Memory>], request: &Request<'_>, now: Time) {
    let Ok(clock) = Clock::new(Some(now), 1_800_000_000_000) else { return };
    let claims =
        request.limits.iter().zip(ledgers).map(|(limit, ledger)| Claim::new(limit, ledger, clock));
    let mut claims = Vec::from_iter(claims);
    assert!(!inspect_windows(&mut claims[0], Fields::ALL).is_empty());
    let Ok(verdict) = decide(&mut claims, request.options.mode) else { return };
    claims.iter_mut().for_each(Claim::commit);
    let mut statuses = Statuses::new();
    report(&mut claims, verdict, Fields::ALL, &mut statuses);
    for (status, claim) in statuses.iter().zip(&claims) {
        assert!(
            status.remaining <= status.limit
                && status.reset >= 0
                && status.next >= 0
                && status.banned >= 0
        );
        assert!(claim.standing() == Standing::Admitted || claim.write().edit.is_none());
        assert!(verdict != Verdict::Denied || claim.standing() != Standing::Admitted);
    }
}
