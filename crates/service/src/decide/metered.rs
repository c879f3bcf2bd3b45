//! The limits that count usage after the fact.
//!
//! Envoy checks such a limit with a cost of 0, and reports later in a call that looks like any
//! other. If a report that does not fit were dropped, the limit would never close.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{PoisonError, RwLock};

use super::Charge;

/// Past this many, limits that descriptors bring are no longer added. The file bounds the others.
const MOST: usize = 100_000;

/// The limits that have been checked with a cost of 0. It outlasts a reload.
#[derive(Default)]
pub struct Metered {
    hasher: RandomState,
    known: RwLock<HashSet<u64>>,
}

impl Metered {
    pub fn learn(&self, domain: &str, charge: &Charge<'_>) {
        if charge.limit.charge_denied.is_some() || self.has(domain, charge) {
            return;
        }
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        let has_room = charge.counted.is_some() || known.len() < MOST;
        if has_room && known.insert(self.id(domain, charge)) {
            tracing::info!(
                "{domain}:{} was checked with a cost of 0, so it now records denied costs too; \
                 set `charge_denied` on it to say so from the start, or to turn this off",
                charge.label
            );
        }
    }

    /// Whether this limit records a cost that was denied.
    pub fn has(&self, domain: &str, charge: &Charge<'_>) -> bool {
        charge.limit.charge_denied.unwrap_or_else(|| {
            let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
            known.contains(&self.id(domain, charge))
        })
    }

    fn id(&self, domain: &str, charge: &Charge<'_>) -> u64 {
        self.hasher.hash_one((domain, &charge.label))
    }
}
