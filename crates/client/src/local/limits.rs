use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use sliding_window_core::engine::{
    self, Amendment, Claim, Claims, Clock, Effect, Field, Fields, Standing, Status,
};
use sliding_window_core::limit::{Quota, Rule, Time, Units, rule_word};
use sliding_window_core::packed::{Memory, Packed};
use sliding_window_core::syntax::algorithm_words;

use super::keys::{KeyTable, LocalKey};
use super::tallies;
use crate::decision::Source;
use crate::error::Error;
use crate::lock::lock;
use crate::numbers::{millis, round_down};
use crate::options::{Fallback, Options};
use crate::request::CheckedRequest;
use crate::statistics::{DeniedKey, NameCounts, most_denied};
use crate::status::{FieldValues, Receipt, WindowInfo};

const LEAST_MEMORY: usize = 64 << 10;

/// This process's part of every limit: a fraction that it counts, or without counting, all or nothing.
pub struct LocalLimits {
    fallback: Fallback,
    /// The wait for a cost that only Redis could admit.
    retry_interval: Duration,
    keys: Mutex<KeyTable>,
    by_name: Mutex<BTreeMap<String, NameCounts>>,
}

impl LocalLimits {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let Options { fallback, retry_interval, local_memory, .. } = *options;
        if matches!(fallback, Fallback::Local { share } if !(share > 0.0 && share <= 1.0)) {
            return Err(Error::Setting("the local share must be over 0 and at most 1"));
        }
        if local_memory < LEAST_MEMORY {
            return Err(Error::Setting("local memory must be at least 64 KiB"));
        }
        let keys = KeyTable::new(local_memory).into();
        Ok(Self { fallback, retry_interval, keys, by_name: Mutex::default() })
    }

    pub fn source(&self) -> Source {
        if self.is_counting() { Source::Local } else { Source::Assumed }
    }

    pub fn charge(&self, request: &CheckedRequest<'_>) -> Result<Vec<FieldValues>, Error> {
        let (claims, options) = (&request.claims, request.options);
        let shares = Claims::from_iter(claims.iter().map(|claim| self.share_of(claim)));
        self.with_keys(claims.iter().map(|claim| claim.demand.key), options.at, |keys, clock| {
            // One ledger, which is the usual call, is charged where it lies.
            let (effects, statuses): (&[Effect], _) = if let [key] = keys {
                let ledger = &mut key.ledger;
                let outcome = match engine::charge_as_usual(&shares[0], &options, ledger, clock) {
                    Some(outcome) => outcome,
                    None => engine::charge(&shares, &options, std::array::from_mut(ledger), clock)?,
                };
                (&{ outcome.limits }, outcome.statuses)
            } else {
                let mut ledgers =
                    Vec::from_iter(keys.iter_mut().map(|key| std::mem::take(&mut key.ledger)));
                let outcome = engine::charge(&shares, &options, &mut ledgers, clock);
                keys.iter_mut().zip(ledgers).for_each(|(key, ledger)| key.ledger = ledger);
                let outcome = outcome?;
                (&{ outcome.limits }, outcome.statuses)
            };
            for ((claim, key), &(standing, _)) in claims.iter().zip(keys).zip(effects) {
                if standing == Standing::Blocked {
                    key.denials.add(clock.server());
                }
                if let Some(name) = claim.limit.name {
                    tallies::count(&mut lock(&self.by_name), name, standing);
                }
            }
            let values = |(status, claim)| self.values(status, claim, None);
            Ok(statuses.into_iter().zip(claims).map(values).collect())
        })
    }

    pub fn amend(
        &self,
        key: &[u8],
        amendment: &Amendment<'_>,
        at: Option<Time>,
    ) -> Result<Option<u64>, Error> {
        let mut share = amendment.clone();
        if let Amendment::Override(_, quotas) = &mut share {
            self.share_out(quotas);
        }
        self.with_ledger(key, at, |ledger, clock| Ok(engine::amend(&share, ledger, clock)?.reply))
    }

    pub fn available(&self, claim: &Claim<'_>, at: Option<Time>) -> Result<u64, Error> {
        let share = self.share_of(claim);
        self.with_ledger(claim.demand.key, at, |ledger, clock| {
            Ok(engine::available(&share, ledger, clock)?)
        })
    }

    /// The tightest window of a limit, with nothing charged.
    pub fn inspect(
        &self,
        claim: &Claim<'_>,
        at: Option<Time>,
        fields: Fields,
    ) -> Result<FieldValues, Error> {
        let share = self.share_of(claim);
        self.with_ledger(claim.demand.key, at, |ledger, clock| {
            Ok(self.values(engine::inspect(&share, ledger, clock, fields)?, claim, None))
        })
    }

    pub fn inspect_windows(
        &self,
        claim: &Claim<'_>,
        at: Option<Time>,
    ) -> Result<Vec<WindowInfo>, Error> {
        let share = self.share_of(claim);
        self.with_ledger(claim.demand.key, at, |ledger, clock| {
            self.windows(claim, &share, ledger, clock)
        })
    }

    /// The same by the key's recorded rule, which is a share already. `None` for a missing key.
    pub fn describe(&self, key: &[u8], at: Option<Time>) -> Result<Option<Vec<WindowInfo>>, Error> {
        self.with_ledger(key, at, |ledger, clock| {
            if ledger.image().bytes.is_empty() {
                return Ok(None);
            }
            let mut claim = Claim::default();
            claim.limit.rule =
                engine::recorded_rule(ledger, clock).ok_or(sliding_window_core::Error::NoRule)?;
            self.windows(&claim, &claim, ledger, clock).map(Some)
        })
    }

    fn windows(
        &self,
        claim: &Claim<'_>,
        share: &Claim<'_>,
        ledger: &mut Packed<Memory>,
        clock: Clock,
    ) -> Result<Vec<WindowInfo>, Error> {
        let store = if ledger.image().bytes.is_empty() { "none" } else { "packed" };
        let Rule { quotas, algorithm } = &share.limit.rule;
        let info = |(index, status)| {
            let (rule, algorithm) = (rule_word(quotas).to_string(), algorithm_words(*algorithm));
            self.values(status, claim, Some(index)).into_window(store.into(), rule, algorithm)
        };
        Ok(engine::inspect_windows(share, ledger, clock)?
            .into_iter()
            .enumerate()
            .map(info)
            .collect())
    }

    fn with_ledger<T>(
        &self,
        name: &[u8],
        at: Option<Time>,
        action: impl FnOnce(&mut Packed<Memory>, Clock) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_keys([name].into_iter(), at, |keys, clock| action(&mut keys[0].ledger, clock))
    }

    pub fn memory(&self) -> usize {
        lock(&self.keys).size()
    }

    pub fn top(&self, count: usize) -> Vec<DeniedKey> {
        most_denied(lock(&self.keys).denials(system_millis()), count)
    }

    pub fn counts(&self) -> BTreeMap<String, NameCounts> {
        lock(&self.by_name).clone()
    }

    fn is_counting(&self) -> bool {
        matches!(self.fallback, Fallback::Local { .. })
    }

    fn with_keys<'a, T>(
        &self,
        names: impl Iterator<Item = &'a [u8]> + Clone,
        at: Option<Time>,
        action: impl FnOnce(&mut [Box<LocalKey>], Clock) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut table = lock(&self.keys);
        // Read under the lock, or a thread that waited for it would stamp its charge too early.
        let now = system_millis();
        let clock = Clock::new(at, now)?;
        let mut keys = Vec::from_iter(names.clone().map(|name| table.take(name, now)));
        let result = action(&mut keys, clock);
        // Failing open or closed is a decision on empty ledgers that are then thrown away.
        if self.is_counting() {
            names.zip(keys).for_each(|(name, key)| table.put(name, key, now));
        }
        result
    }

    fn share_of<'a>(&self, claim: &Claim<'a>) -> Claim<'a> {
        let mut share = claim.clone();
        share.limit.ban.take_if(|_| !self.is_counting());
        self.share_out(&mut share.limit.rule.quotas);
        share
    }

    fn share_out(&self, quotas: &mut [Quota]) {
        quotas.iter_mut().for_each(|quota| quota.limit = self.part_of(quota.limit));
    }

    fn part_of(&self, limit: Units) -> Units {
        let whole = limit.get();
        let part = match self.fallback {
            Fallback::Local { share } => round_down(whole as f64 * share).max(1).min(whole),
            Fallback::Open => whole,
            Fallback::Closed => 0,
        };
        Units::new(part, "limit").expect("no more than the whole")
    }

    /// `status` is of this process's share of a limit, in one of its windows or in all.
    fn values(&self, mut status: Status, claim: &Claim<'_>, window: Option<usize>) -> FieldValues {
        let (quotas, demand) = (&claim.limit.rule.quotas, claim.demand);
        let quotas = window.map_or(&quotas[..], |index| &quotas[index..=index]);
        let least = quotas.iter().map(|&Quota { limit, .. }| limit).min();
        let only_redis_has_room = |whole| self.part_of(whole) < demand.cost && demand.cost <= whole;
        if status[Field::Wait] < 0 && least.is_some_and(only_redis_has_room) {
            status[Field::Wait] = millis(self.retry_interval).try_into().unwrap_or(i64::MAX);
        }
        let receipt = status.receipt.take().filter(|_| self.is_counting());
        let receipt =
            receipt.map(|name| Receipt { name: name.to_vec(), is_only_local: demand.id.is_none() });
        FieldValues { numbers: status, receipt }
    }
}

fn system_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis) as i64
}
