use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use sliding_window_core::packed::{Memory, Packed};
use sliding_window_core::{
    Claim, Clock, Field, Fields, Limit, Options as CallOptions, Quota, Standing, Status, Statuses,
    Time, Units, Wait, available, decide, inspect, inspect_windows, report,
};

use super::keys::{KeyTable, LocalKey};
use super::tallies;
use crate::decision::Source;
use crate::error::Error;
use crate::lock::lock;
use crate::numbers::{millis, round_down};
use crate::options::{Fallback, Options};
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

    pub fn charge(
        &self,
        limits: &[Limit<'_>],
        options: CallOptions,
    ) -> Result<Vec<FieldValues>, Error> {
        let shares = Vec::from_iter(limits.iter().map(|limit| self.share_of(limit)));
        let names = limits.iter().map(|limit| limit.key);
        self.with_keys(names, options.at, |keys, clock, now| {
            let pairs = shares.iter().zip(&mut *keys);
            let mut claims =
                Vec::from_iter(pairs.map(|(share, key)| Claim::new(share, &mut key.ledger, clock)));
            let verdict = decide(&mut claims, options.mode)?;
            claims.iter_mut().for_each(Claim::commit);
            let mut statuses = Statuses::new();
            report(&mut claims, verdict, options.fields, &mut statuses);
            let standings = Vec::from_iter(claims.iter().map(Claim::standing));
            for ((limit, key), standing) in limits.iter().zip(keys).zip(standings) {
                if standing == Standing::Blocked {
                    key.denials.add(now);
                }
                if let Some(name) = limit.name {
                    tallies::count(&mut lock(&self.by_name), name, standing);
                }
            }
            let values = |(status, limit)| self.values(status, limit, None);
            Ok(statuses.into_iter().zip(limits).map(values).collect())
        })
    }

    pub fn available(&self, limit: &Limit<'_>, at: Option<Time>) -> Result<u64, Error> {
        let share = self.share_of(limit);
        self.with_ledger(limit.key, at, |ledger, clock| {
            Ok(available(&mut Claim::new(&share, ledger, clock)))
        })
    }

    /// The tightest window of a limit, with nothing charged.
    pub fn inspect(
        &self,
        limit: &Limit<'_>,
        at: Option<Time>,
        fields: Fields,
    ) -> Result<FieldValues, Error> {
        let share = self.share_of(limit);
        self.with_ledger(limit.key, at, |ledger, clock| {
            Ok(self.values(inspect(&mut Claim::new(&share, ledger, clock), fields), limit, None))
        })
    }

    pub fn inspect_windows(
        &self,
        limit: &Limit<'_>,
        at: Option<Time>,
    ) -> Result<Vec<WindowInfo>, Error> {
        let share = self.share_of(limit);
        self.with_ledger(limit.key, at, |ledger, clock| {
            let store = if ledger.image().bytes.is_empty() { "none" } else { "packed" };
            let windows =
                inspect_windows(&mut Claim::new(&share, ledger, clock), Fields::OF_WINDOW);
            let info =
                |(index, status)| self.values(status, limit, Some(index)).into_window(store.into());
            Ok(windows.into_iter().enumerate().map(info).collect())
        })
    }

    pub fn with_ledger<T>(
        &self,
        name: &[u8],
        at: Option<Time>,
        action: impl FnOnce(&mut Packed<Memory>, Clock) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_keys([name].into_iter(), at, |keys, clock, _| action(&mut keys[0].ledger, clock))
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

    /// `action` gets the keys, the call's clock and the system's time.
    fn with_keys<'a, T>(
        &self,
        names: impl Iterator<Item = &'a [u8]> + Clone,
        at: Option<Time>,
        action: impl FnOnce(&mut [Box<LocalKey>], Clock, i64) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut table = lock(&self.keys);
        // Read under the lock, or a thread that waited for it would stamp its charge too early.
        let now = system_millis();
        let clock = Clock::new(at, now)?;
        let mut keys = Vec::from_iter(names.clone().map(|name| table.take(name, now)));
        let result = action(&mut keys, clock, now);
        // Failing open or closed is a decision on empty ledgers that are then thrown away.
        if self.is_counting() {
            names.zip(keys).for_each(|(name, key)| table.put(name, key, now));
        }
        result
    }

    fn share_of<'a>(&self, limit: &Limit<'a>) -> Limit<'a> {
        let mut share = Limit { ban: limit.ban.filter(|_| self.is_counting()), ..limit.clone() };
        share.rule.quotas.iter_mut().for_each(|quota| quota.limit = self.part_of(quota.limit));
        share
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

    /// `status` is of this process's share of `limit`, in one of its windows or in all.
    fn values(&self, status: Status, limit: &Limit<'_>, window: Option<usize>) -> FieldValues {
        let mut values = FieldValues::default();
        for field in Fields::ALL.iter() {
            values.set(field, status.number(field).unwrap_or_default());
        }
        let quotas =
            window.map_or(&limit.rule.quotas[..], |index| &limit.rule.quotas[index..=index]);
        let least = quotas.iter().map(|&Quota { limit, .. }| limit).min();
        let only_redis_has_room = |whole| self.part_of(whole) < limit.cost && limit.cost <= whole;
        if status.wait == Wait::Never && least.is_some_and(only_redis_has_room) {
            values.set(Field::Wait, millis(self.retry_interval).try_into().unwrap_or(i64::MAX));
        }
        let receipt = status.receipt.filter(|_| self.is_counting());
        values.receipt =
            receipt.map(|name| Receipt { name: name.to_vec(), is_only_local: limit.id.is_none() });
        values
    }
}

fn system_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis) as i64
}
