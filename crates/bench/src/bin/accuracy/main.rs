//! `make accuracy`: replays a trace through each algorithm and compares it with the exact log.

mod trace;

use std::collections::{HashMap, VecDeque};
use std::error::Error;
use std::process::ExitCode;

use sliding_window_core::engine::{self, Claim, Clock, Demand, Verdict};
use sliding_window_core::limit::{Algorithm, Buckets, Limit, Quota, Rule, Units};
use sliding_window_core::packed::{Memory, Packed};
use sliding_window_core::syntax;
use trace::Request;

const USAGE: &str =
    "usage: make accuracy TRACE=<file.csv | burst> WINDOW=<window> LIMIT=<limit> [BY=cost]";

#[derive(Default)]
struct Outcome {
    requests: u64,
    units: u128,
    /// The most units that one client was admitted within any one window.
    peak: u128,
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match report(&Vec::from_iter(arguments.iter().map(String::as_str))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn report(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let [source, window, limit, by @ ("" | "requests" | "cost")] = *arguments else {
        return Err(USAGE.into());
    };
    if source.is_empty() {
        return Err(USAGE.into());
    }
    let (window, limit) =
        (syntax::window(window.as_bytes())?, syntax::units(limit.as_bytes(), "limit")?);
    let requests = match source {
        "burst" => trace::burst(window, limit),
        path => trace::read(path, by == "cost").map_err(|error| format!("{path}: {error}"))?,
    };
    let run = |algorithm| replay(&requests, Quota { window, limit }, algorithm);
    let mut outcomes = vec![("log".to_owned(), run(Algorithm::Log)?)];
    for count in [6, 60, 600] {
        outcomes.push((format!("{count} buckets"), run(Algorithm::Buckets(Buckets::new(count)?))?));
    }
    outcomes.push(("weighted".into(), run(Algorithm::Weighted)?));

    let log = &outcomes[0].1;
    if log.units == 0 {
        return Err("the log admits nothing of this trace, so there is nothing to compare".into());
    }
    println!(
        "| Algorithm | Requests admitted | Share of the log's units | Worst overshoot |\n|---|--:|--:|--:|"
    );
    for (name, outcome) in &outcomes {
        let share = 100.0 * outcome.units as f64 / log.units as f64;
        let overshoot =
            100.0 * outcome.peak.saturating_sub(limit.get().into()) as f64 / limit.get() as f64;
        println!("| {name} | {} | {share:.1}% | {overshoot:.1}% |", outcome.requests);
    }
    Ok(())
}

/// One client's ledger, and the true record of what it was admitted in the last window.
#[derive(Default)]
struct Client {
    ledger: Packed<Memory>,
    recent: VecDeque<(i64, Units)>,
    recent_units: u128,
}

fn replay(
    requests: &[Request],
    quota: Quota,
    algorithm: Algorithm,
) -> Result<Outcome, sliding_window_core::Error> {
    let (mut clients, mut outcome) = (HashMap::<&[u8], Client>::new(), Outcome::default());
    for Request { time, client, cost } in requests {
        let client = clients.entry(client).or_default();
        let rule = Rule { quotas: [quota].into_iter().collect(), algorithm };
        let claim = Claim {
            limit: Limit { rule, ..Limit::default() },
            demand: Demand { cost: *cost, ..Demand::default() },
            position: 0,
        };
        let (ledgers, clock) =
            (std::array::from_mut(&mut client.ledger), Clock::new(None, time.millis())?);
        if let Verdict::Denied { .. } =
            engine::charge(&[claim], &Default::default(), ledgers, clock)?.verdict
        {
            continue;
        }
        client.recent.push_back((time.millis(), *cost));
        client.recent_units += u128::from(cost.get());
        while let Some(&(then, cost)) = client.recent.front()
            && then <= time.millis() - quota.window.millis()
        {
            client.recent.pop_front();
            client.recent_units -= u128::from(cost.get());
        }
        outcome.requests += 1;
        outcome.units += u128::from(cost.get());
        outcome.peak = outcome.peak.max(client.recent_units);
    }
    Ok(outcome)
}
