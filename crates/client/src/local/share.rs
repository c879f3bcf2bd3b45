//! A call's words go through the module's own parser and decision, so they mean here what they
//! mean on the server.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use redis::{Arg, Cmd};
use sliding_window_core::syntax::{self, Limit};
use sliding_window_core::{Claim, Info, Rule, Time, Units, Verdict, Wait, acquire};

use super::keys::Keys;
use super::ledger::{LocalLedger, RECEIPT_PREFIX};
use crate::config::{millis, round_down};
use crate::{Decision, Error, Fallback, Options, Receipt, Source, Status};

const LEAST_MEMORY: usize = 64 << 10;

/// This process's part of every limit: a fraction, or without counting, all or nothing.
pub struct Share {
    fallback: Fallback,
    /// The wait for a cost that only Redis could admit.
    retry_interval: Duration,
    keys: Mutex<Keys>,
}

impl std::fmt::Debug for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fallback.fmt(f)
    }
}

impl Share {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let Options { fallback, retry_interval, local_memory, .. } = *options;
        if matches!(fallback, Fallback::Local { share } if !(share > 0.0 && share <= 1.0)) {
            return Err(Error::Setting("the local share must be over 0 and at most 1"));
        }
        if local_memory < LEAST_MEMORY {
            return Err(Error::Setting("local memory must be at least 64 KiB"));
        }
        Ok(Self { fallback, retry_interval, keys: Mutex::new(Keys::new(local_memory)) })
    }

    pub fn source(&self) -> Source {
        if let Fallback::Local { .. } = self.fallback { Source::Local } else { Source::Assumed }
    }

    pub fn charge(&self, command: &Cmd) -> Result<Decision, Error> {
        let words = words_of(command);
        let mut limits = Vec::new();
        let options = syntax::parse_many(&words, &mut limits)?;
        // Failing open or closed is a decision on empty ledgers that are then thrown away.
        let (mode, counts) = (options.mode, self.source() == Source::Local);
        let mut keys = self.keys();
        // Read under the lock, or a thread that waited for it would stamp its charge too early.
        let (now, clock) = (options.at.unwrap_or_else(system_time), Instant::now());
        let (mut claims, mut expiries) =
            (Vec::with_capacity(limits.len()), Vec::with_capacity(limits.len()));
        for limit in &limits {
            let (ledger, expiry) = keys.take(words[limit.key], clock);
            claims.push(Claim::new(ledger, self.rule(limit), limit.cost, limit.id));
            expiries.push(expiry);
        }
        let decision = acquire(&mut claims, now, mode).map(|verdict| {
            let status = |(claim, limit): (&mut Claim<'_, LocalLedger>, _)| {
                let receipt = receipt_of(claim).filter(|_| counts && verdict != Verdict::Denied);
                Status { receipt, ..self.status(limit, claim.info(now, mode, verdict)) }
            };
            Decision::new(
                verdict != Verdict::Denied,
                claims.iter_mut().zip(&limits).map(status).collect(),
                self.source(),
            )
        });
        for ((claim, limit), mut expiry) in claims.into_iter().zip(&limits).zip(expiries) {
            if let Some(stamp) = claim.charged().filter(|_| counts) {
                let life = claim.rule.end_of(stamp) - now.millis() + claim.rule.window.millis();
                expiry = expiry.max(clock + Duration::from_millis(life as u64));
            }
            keys.put(words[limit.key], claim.ledger, expiry, clock);
        }
        Ok(decision?)
    }

    /// What is available, and the wait for the command's cost.
    pub fn read(&self, command: &Cmd) -> Result<Status, Error> {
        let words = words_of(command);
        let mut limits = Vec::new();
        let options = syntax::parse_many(&words, &mut limits)?;
        let (limit, now) = (&limits[0], options.at.unwrap_or_else(system_time));
        let rule = self.rule(limit);
        Ok(self.with_ledger(words[limit.key], |ledger| {
            let used = rule.used(ledger, now);
            let wait = rule.wait(ledger, now, used, limit.cost);
            self.status(limit, Info { remaining: rule.available(used), wait, reset: 0 })
        }))
    }

    pub fn refund(&self, key: &[u8], receipt: &[u8], units: u64) -> Result<u64, Error> {
        let units = Units::new(units, "units")?;
        Ok(self.with_ledger(key, |ledger| ledger.refund(receipt, units)))
    }

    pub(super) fn keys(&self) -> MutexGuard<'_, Keys> {
        crate::lock::lock(&self.keys)
    }

    fn with_ledger<T>(&self, key: &[u8], action: impl FnOnce(&mut LocalLedger) -> T) -> T {
        let (mut keys, clock) = (self.keys(), Instant::now());
        let (mut ledger, expiry) = keys.take(key, clock);
        let result = action(&mut ledger);
        keys.put(key, ledger, expiry, clock);
        result
    }

    fn rule(&self, limit: &Limit<'_>) -> Rule {
        let whole = limit.rule.limit.get();
        let part = match self.fallback {
            Fallback::Local { share } => round_down(whole as f64 * share).max(1).min(whole),
            Fallback::Open => whole,
            Fallback::Closed => 0,
        };
        Rule { limit: Units::new(part, "limit").expect("no more than the whole"), ..limit.rule }
    }

    fn status(&self, limit: &Limit<'_>, info: Info) -> Status {
        let wait = match info.wait {
            Wait::Millis(millis) => Some(Duration::from_millis(millis as u64)),
            Wait::Never => (limit.cost <= limit.rule.limit).then_some(self.retry_interval),
        };
        Status {
            remaining: info.remaining,
            wait,
            reset: Duration::from_millis(info.reset as u64),
            receipt: None,
        }
    }
}

fn receipt_of(claim: &Claim<'_, LocalLedger>) -> Option<Receipt> {
    let name = match claim.named_entry() {
        Some(id) => id.bytes().to_vec(),
        None => [RECEIPT_PREFIX, claim.receipt()?.to_text().as_bytes()].concat(),
    };
    Some(Receipt { name, is_local: claim.named_entry().is_none() })
}

/// The words after the name. In every command that the client builds, they suit `SW.MACQUIRE`.
fn words_of(command: &Cmd) -> Vec<&[u8]> {
    let bytes = |word| if let Arg::Simple(bytes) = word { Some(bytes) } else { None };
    command.args_iter().skip(1).filter_map(bytes).collect()
}

fn system_time() -> Time {
    Time::from_clock(SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis) as i64)
}
