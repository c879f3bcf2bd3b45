//! What must hold for any input. `make fuzz` and the seeded test beside this file both run these.

use sliding_window_core::Error;
use sliding_window_core::engine::{
    self, Amendment, Claim, Clock, Event, Field, Fields, Held, Ledger, Receipt, Request, Standing,
    Verdict,
};
use sliding_window_core::limit::{MAX_STAMP, Time, Units};
use sliding_window_core::packed::{Memory, Packed};
use sliding_window_core::syntax::{self, Command};

const AMENDMENTS: [Command; 5] =
    [Command::Settle, Command::Refund, Command::Ban, Command::Override, Command::Reset];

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
        let mut encoded = Vec::new();
        let Ok(mut request) = parse(command, &words).map_err(is_one_line) else { continue };
        syntax::encode(command, &request, |word| encoded.push(word.to_vec()));
        let mut again = parse(command, &encoded[1..]).unwrap();
        request.claims.iter_mut().chain(&mut again.claims).for_each(|claim| claim.position = 0);
        assert_eq!(again, request);
        let mut ledgers = Vec::from_iter(request.claims.iter().map(|_| Packed::default()));
        for _ in (0..3).filter(|_| !request.claims[0].limit.rule.quotas.is_empty()) {
            charge(
                &mut ledgers,
                request.clone(),
                request.options.at.unwrap_or(Time::from_clock(0)),
            );
        }
    }
    for command in AMENDMENTS {
        let Ok(parsed) = syntax::parse_amendment(command, &words).map_err(is_one_line) else {
            continue;
        };
        let mut encoded = Vec::new();
        syntax::encode_amendment(b"k", &parsed.0, parsed.1, |word| encoded.push(word.to_vec()));
        assert_eq!(syntax::parse_amendment(command, &encoded[1..]).unwrap(), parsed);
        amend(&mut Packed::default(), &parsed.0, parsed.1.unwrap_or(Time::from_clock(0)));
    }
    syntax::parse_top(&words).err().into_iter().for_each(is_one_line);
    assert!(Receipt::parse(input).is_none_or(|receipt| *receipt.to_text() == *input));
}

/// Opens `input` as a packed value and, if it opens, queries and changes it around its own stamps.
pub fn packed_value(input: &[u8]) {
    let expiry = input.len().is_multiple_of(3).then_some(SERVER + 60_000);
    let Ok(packed) = Packed::open(Memory { bytes: input.to_vec(), expiry }) else { return };
    let mut ledgers = vec![packed];
    let total = ledgers[0].units_after(-1);
    for keep in [total / 2, 0, total.saturating_sub(1)] {
        let stamp = ledgers[0].last_to_leave(keep).unwrap_or(0);
        assert!((0..=MAX_STAMP).contains(&stamp));
        let (now, units) = (Time::from_clock(stamp), |units| Units::new(units, "").unwrap());
        let held = Held { is_pooled: keep == 0, time: stamp / 2, ..Held::new(stamp, 2) };
        let receipt = Receipt::new(&held, ledgers[0].salt().unwrap(), keep).to_text();
        amend(&mut ledgers[0], &Amendment::Settle(&receipt, units(300)), now);
        for (command, call) in [
            (Command::Settle, "k id2 0"),
            (Command::Settle, "k id4 900"),
            (Command::Refund, "k id3 7"),
            (Command::Override, "k 5s 3/s"),
            (Command::Ban, "k 0"),
        ] {
            let words = Vec::from_iter(call.split(' '));
            amend(&mut ledgers[0], &syntax::parse_amendment(command, &words).unwrap().0, now);
        }
        for call in [
            "k 1s 500 COST 70000 FORCE ID id1 RENEW",
            "k 9/s,20/m,50/h RESERVE 1d ID new FOR 1s",
            "k 7s 900 WEIGHTED BAN 1s AFTER 2 ID denied",
            "k 5/month FIXED TZ Asia/Tokyo FORCE",
            "k 5/month FIXED TZ Asia/Tokyo ID id5 COST 9 SETTLE",
        ] {
            let words = Vec::from_iter(call.split(' '));
            charge(&mut ledgers, parse(Command::MultiAcquire, &words).unwrap(), now);
        }
    }
    assert!(ledgers[0].image().bytes.len() <= 4 * input.len() + (256 << 10));
}

pub fn parse<'a>(command: Command, words: &'a [impl AsRef<[u8]>]) -> Result<Request<'a>, Error> {
    let mut request = Request::default();
    if command == Command::MultiAcquire {
        syntax::parse(command, words, &mut request)?;
    } else {
        request.claims.push(Claim::default());
        syntax::parse_one(command, words, &mut request.claims[0], &mut request.options)?;
    }
    Ok(request)
}

const SERVER: i64 = 1_800_000_000_000;

fn amend(ledger: &mut Packed<Memory>, amendment: &Amendment<'_>, now: Time) {
    let Ok(clock) = Clock::new(Some(now), SERVER) else { return };
    let before = ledger.image().bytes.clone();
    let event = engine::amend(amendment, ledger, clock).ok().and_then(|amended| amended.event);
    assert!(event.is_some() || ledger.image().bytes == before);
    assert!(engine::recorded_rule(ledger, clock).is_none_or(|rule| rule.check().is_ok()));
}

fn charge(ledgers: &mut Vec<Packed<Memory>>, mut request: Request<'_>, now: Time) {
    let Ok(clock) = Clock::new(Some(now), SERVER) else { return };
    let windows = engine::inspect_windows(&request.claims[0], &mut ledgers[0], clock);
    assert!(windows.ok().is_none_or(|windows| !windows.is_empty()));
    request.options.fields = Fields::ALL;
    let Ok(outcome) = engine::charge(&request.claims, &request.options, ledgers, clock) else {
        return;
    };
    for (status, (standing, event)) in outcome.statuses.iter().zip(outcome.limits) {
        assert!(status[Field::Remaining] <= status[Field::Limit]);
        assert!([Field::Reset, Field::Next, Field::Banned].iter().all(|&field| status[field] >= 0));
        assert!(standing == Standing::Admitted || event != Some(Event::Charge));
        assert!(
            matches!(outcome.verdict, Verdict::Admitted { .. }) || standing != Standing::Admitted
        );
    }
}
