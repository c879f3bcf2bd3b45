//! The keys of this process, within a budget of memory.

use lru::LruCache;
use sliding_window_core::engine::Ledger;
use sliding_window_core::packed::{Memory, Packed};

use super::tallies::Denials;

/// What the table and the allocator spend on a key, besides its bytes.
const OVERHEAD: usize = 128;

#[derive(Default)]
pub struct LocalKey {
    pub ledger: Packed<Memory>,
    pub denials: Denials,
}

impl LocalKey {
    fn size(&self, name: &[u8]) -> usize {
        OVERHEAD + size_of::<Self>() + name.len() + self.ledger.image().bytes.capacity()
    }

    fn has_ledger(&self, now: i64) -> bool {
        self.ledger.expiry().is_some_and(|expiry| expiry >= now)
    }

    fn is_worth_keeping(&self, now: i64) -> bool {
        self.has_ledger(now) || self.denials.recent(now) > 0
    }
}

/// Times here are the system's, in Unix milliseconds.
pub struct KeyTable {
    by_use: LruCache<Box<[u8]>, Box<LocalKey>>,
    size: usize,
    budget: usize,
}

impl KeyTable {
    pub fn new(budget: usize) -> Self {
        Self { by_use: LruCache::unbounded(), size: 0, budget }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Takes a key out. A missing or expired one has an empty ledger.
    pub fn take(&mut self, name: &[u8], now: i64) -> Box<LocalKey> {
        let found = self.by_use.pop(name).inspect(|key| self.size -= key.size(name));
        let mut key = found.unwrap_or_default();
        if !key.has_ledger(now) {
            key.ledger = Packed::default();
            // A key that could fill the budget would evict itself, and so reset its own limit. A
            // ledger may reach twice this length, in an allocation that is twice as large again.
            key.ledger.set_max_len(self.budget / 8);
        }
        key
    }

    /// Puts a key back. Then the least recently used keys go, while they have expired or the
    /// budget is exceeded.
    pub fn put(&mut self, name: &[u8], key: Box<LocalKey>, now: i64) {
        if key.is_worth_keeping(now) {
            self.size += key.size(name);
            self.by_use.put(name.into(), key);
        }
        while let Some((name, key)) = self.by_use.peek_lru()
            && (self.size > self.budget || !key.is_worth_keeping(now))
        {
            self.size -= key.size(name);
            self.by_use.pop_lru();
        }
    }

    pub fn denials(&self, now: i64) -> impl Iterator<Item = (&[u8], u64)> {
        let denials = self.by_use.iter().map(move |(name, key)| (&**name, key.denials.recent(now)));
        denials.filter(|&(_, denials)| denials > 0)
    }
}
