//! The keys of this process, within a budget of memory.

use std::time::Instant;

use lru::LruCache;

use super::ledger::LocalLedger;

#[derive(Debug)]
pub struct Keys {
    by_use: LruCache<Box<[u8]>, (LocalLedger, Instant)>,
    pub size: usize,
    budget: usize,
}

impl Keys {
    pub fn new(budget: usize) -> Self {
        Self { by_use: LruCache::unbounded(), size: 0, budget }
    }

    /// Takes a key's ledger out, with its expiry. A missing key has an empty one, already expired.
    pub fn take(&mut self, key: &[u8], now: Instant) -> (LocalLedger, Instant) {
        let found =
            self.by_use.pop(key).inspect(|(ledger, _)| self.size -= key.len() + ledger.size());
        let (mut ledger, expiry) = found.unwrap_or((LocalLedger::default(), now));
        // A key that could fill the budget would evict itself, and so reset its own limit.
        ledger.room = self.budget / 4;
        (ledger, expiry)
    }

    /// Puts a ledger back. Then the least recently used keys go, while they have expired or the
    /// budget is exceeded.
    pub fn put(&mut self, key: &[u8], ledger: LocalLedger, expiry: Instant, now: Instant) {
        if expiry > now {
            self.size += key.len() + ledger.size();
            self.by_use.put(key.into(), (ledger, expiry));
        }
        while let Some((key, (ledger, expiry))) = self.by_use.peek_lru()
            && (self.size > self.budget || *expiry <= now)
        {
            self.size -= key.len() + ledger.size();
            self.by_use.pop_lru();
        }
    }
}
