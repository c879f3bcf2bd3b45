//! What `/metrics` shows. No caller can add a series past a bound.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use sliding_window_client::{AsyncClient, Error, OutageEvent, Source};

use crate::rules::Counted;

/// The most series that have callers' values in them. Later values count under their rule alone.
const MAX_DETAILED: u64 = 2000;
const BUCKETS: [f64; 12] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1.0];

/// How one limit stood.
#[derive(Clone, Copy)]
pub enum Outcome {
    Ok,
    OverLimit,
    Shadowed,
}

/// Why a call was turned away undecided.
#[derive(Clone, Copy)]
pub enum Refusal {
    Calls,
    Connections,
    Size,
    Invalid,
    Token,
}

const OUTCOMES: [&str; 3] = ["ok", "over_limit", "shadowed"];
const REFUSALS: [&str; 5] = ["calls", "connections", "size", "invalid", "token"];
const SOURCES: [&str; 4] = ["redis", "local", "assumed", "no_limit"];

/// A limit's counter for each [`Outcome`].
pub type Tally = [Counter; 3];

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Labels {
    domain: String,
    limit: String,
    result: &'static str,
}

type Fixed<const N: usize> = Family<[(&'static str, &'static str); N], Counter>;

pub struct Metrics {
    pub negative_hits: Counter,
    pub unknown_domains: Counter,
    pub is_config_current: Gauge,
    decisions: Family<Labels, Counter>,
    detailed: Family<Labels, Counter>,
    detailed_asked: AtomicU64,
    requests: [[Counter; 2]; 4],
    refusals: [Counter; 5],
    reloads: [Counter; 2],
    redis_errors: Counter,
    latency: Histogram,
    outages: Counter,
    servers_out: Gauge,
    settlements_kept: Gauge,
    settlements_dropped: Gauge,
    registry: Registry,
    error_logged: Mutex<Option<Instant>>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("sliding_window");
        let r = &mut registry;
        let requests: Fixed<2> = add(r, "requests", "Decided requests, and who decided them");
        let refusals: Fixed<1> = add(r, "refusals", "Calls that were turned away undecided");
        let reloads: Fixed<1> = add(r, "reloads", "Attempts to reload the rules");
        let latency = Histogram::new(BUCKETS);
        r.register("decision_seconds", "The time that a decision took", latency.clone());
        let request = |source, result| {
            requests.get_or_create_owned(&[("result", result), ("source", source)])
        };
        let metrics = Self {
            negative_hits: add(r, "negative_hits", "Descriptors with negative hits, all ignored"),
            unknown_domains: add(r, "unknown_domains", "Requests for a domain that has no rules"),
            outages: add(r, "outages", "Outages that have started"),
            is_config_current: add(r, "config_current", "0 while the files on disk are refused"),
            decisions: add(r, "decisions", "How each limit stood when a request met it"),
            detailed: add(r, "detailed_decisions", "The same by value, where a rule asks for it"),
            detailed_asked: AtomicU64::new(0),
            requests: SOURCES.map(|source| ["ok", "over_limit"].map(|it| request(source, it))),
            refusals: REFUSALS.map(|it| refusals.get_or_create_owned(&[("reason", it)])),
            reloads: ["ok", "failed"].map(|it| reloads.get_or_create_owned(&[("result", it)])),
            redis_errors: add(r, "redis_errors", "Calls that Redis answered with an error"),
            latency,
            servers_out: add(r, "servers_out", "Servers that the outage policy stands in for"),
            settlements_kept: add(r, "settlements_kept", "Settlements that wait for a server"),
            settlements_dropped: add(r, "settlements_dropped", "Settlements that were given up"),
            registry,
            error_logged: Mutex::default(),
        };
        metrics.is_config_current.set(1);
        metrics
    }

    /// Counts a limit of the rules, or with `None` one that a descriptor brought.
    pub fn decision(
        &self,
        domain: &str,
        counted: Option<&Counted>,
        detail: Option<&str>,
        outcome: Outcome,
    ) {
        let labels =
            |limit: &str, result| Labels { domain: domain.into(), limit: limit.into(), result };
        let tally =
            |limit| OUTCOMES.map(|it| self.decisions.get_or_create_owned(&labels(limit, it)));
        match counted {
            Some(it) => it.tally.get_or_init(|| tally(&it.label))[outcome as usize].inc(),
            None => tally("override")[outcome as usize].inc(),
        };
        let Some(labels) = detail.map(|it| labels(it, OUTCOMES[outcome as usize])) else { return };
        let is_known = self.detailed.get(&labels).is_some();
        if is_known || self.detailed_asked.fetch_add(1, Ordering::Relaxed) < MAX_DETAILED {
            self.detailed.get_or_create(&labels).inc();
        }
    }

    /// Drops the series of a limit that the rules no longer have.
    pub fn forget(&self, domain: &str, limit: &str) {
        for result in OUTCOMES {
            self.decisions.remove(&Labels { domain: domain.into(), limit: limit.into(), result });
        }
    }

    pub fn request(&self, is_admitted: bool, source: Option<Source>, took: Duration) {
        let source = match source {
            Some(Source::Redis) => 0,
            Some(Source::Local) => 1,
            Some(Source::Assumed) => 2,
            None => 3,
        };
        self.requests[source][usize::from(!is_admitted)].inc();
        self.latency.observe(took.as_secs_f64());
    }

    pub fn refuse(&self, reason: Refusal) {
        self.refusals[reason as usize].inc();
    }

    pub fn reload(&self, has_worked: bool) {
        self.reloads[usize::from(!has_worked)].inc();
        self.is_config_current.set(has_worked.into());
    }

    /// Counts every one, and logs one a second: a wrong setting fails every call.
    pub fn redis_error(&self, cause: &Error) {
        self.redis_errors.inc();
        if let Ok(mut logged) = self.error_logged.try_lock()
            && logged.is_none_or(|at| at.elapsed() >= Duration::from_secs(1))
        {
            *logged = Some(Instant::now());
            tracing::error!("Redis refused a call: {cause}");
        }
    }

    /// Each thread finds an outage by itself. It counts once, from the first of them to the last.
    pub fn outage_listener(&self) -> impl Fn(&OutageEvent) + use<> {
        let (outages, servers_out) = (self.outages.clone(), self.servers_out.clone());
        let threads_by_server = Mutex::new(HashMap::<String, i64>::new());
        move |event| {
            let (outage, change) = match event {
                OutageEvent::Started(outage) => (outage, 1),
                OutageEvent::Ended(outage) => (outage, -1),
            };
            let mut out = threads_by_server.lock().unwrap_or_else(PoisonError::into_inner);
            let threads = out.entry(outage.server.clone()).or_default();
            *threads += change;
            outages.inc_by((change == 1 && *threads == 1).into());
            out.retain(|_, threads| *threads != 0);
            servers_out.set(out.len() as i64);
        }
    }

    /// In the OpenMetrics text format.
    pub fn render(&self, client: &AsyncClient) -> String {
        let counts = client.outage_counts();
        self.settlements_kept.set(counts.kept as i64);
        self.settlements_dropped.set(counts.dropped as i64);
        let mut page = String::new();
        text::encode(&mut page, &self.registry).expect("a string takes any text");
        page
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
