//! `make bench`. Prints Markdown tables; `docs/performance.md` explains the method.

mod budgets;
mod chart;
mod client;
mod features;
mod latency;
mod live;
mod meter;
mod quotas;
mod race;
mod service;
mod sizes;
mod stalls;
mod table;
mod traffic;

const SUITES: [(&str, fn()); 11] = [
    ("live", live::run),
    ("race", race::headline),
    ("servers", race::other_servers),
    ("features", features::run),
    ("budgets", budgets::run),
    ("quotas", quotas::run),
    ("sizes", sizes::run),
    ("stalls", stalls::run),
    ("latency", latency::run),
    ("client", client::run),
    ("service", service::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let names = SUITES.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("There is no suite '{unknown}'. The suites are: {}", names.join(" "));
        std::process::exit(2);
    }
    for (name, run) in SUITES {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}
