//! A ledger on a Redis key, in whichever native type the key has.

mod hash;
mod lifetime;
mod numbers;
mod sorted_set;

use hash::Hash;
pub use lifetime::Lifetime;
use sliding_window_core::packed::{self, Image, Packed};
use sliding_window_core::syntax::Limit;
use sliding_window_core::{Algorithm, Charge, Id, Ledger, Receipt, Stamp, Units};
use sorted_set::SortedSet;

use crate::error::Error;
use crate::host::{Access, Context, Key, KeyType, StringKey, Text};

pub enum Store<'a> {
    /// No key, in a call that will not make one.
    Missing,
    SortedSet(SortedSet<'a>),
    Hash(Hash<'a>),
    Packed(Packed<StringKey<'a>>),
}

/// Evaluates `$call` on the ledger inside a store, or `$missing` if there is none.
macro_rules! on_ledger {
    ($store:expr, $ledger:ident => $call:expr, $missing:expr) => {
        match $store {
            Store::Packed($ledger) => $call,
            Store::SortedSet($ledger) => $call,
            Store::Hash($ledger) => $call,
            Store::Missing => $missing,
        }
    };
}

impl<'a> Store<'a> {
    /// Opens a limit's key. A new key gets the store that the limit asks for; an old one keeps its own.
    #[inline]
    pub fn for_limit(
        context: &'a Context,
        words: &'a [Text],
        limit: &Limit<'_>,
        access: Access,
    ) -> Result<Self, Error> {
        let Some(key) = Key::open(context, &words[limit.key], access) else {
            return Ok(Self::Missing);
        };
        let is_log = limit.rule.algorithm == Algorithm::Log;
        match key.key_type() {
            KeyType::String => Self::packed(key, access),
            KeyType::Missing if limit.packed => {
                Ok(Self::Packed(Packed::open(StringKey::new(key, access))?))
            }
            KeyType::SortedSet | KeyType::Missing if is_log => {
                Ok(Self::SortedSet(SortedSet::open(key)))
            }
            KeyType::Hash if !is_log => Ok(Self::Hash(Hash::open(key)?)),
            KeyType::Missing => Ok(Self::Hash(Hash::empty(key))),
            _ => Err(Error::WRONG_TYPE),
        }
    }

    /// Opens a key of any store for a refund.
    pub fn existing(context: &'a Context, name: &'a Text) -> Result<Self, Error> {
        let Some(key) = Key::open(context, name, Access::Write) else { return Ok(Self::Missing) };
        match key.key_type() {
            KeyType::Missing => Ok(Self::Missing),
            KeyType::String => Self::packed(key, Access::Write),
            KeyType::SortedSet => Ok(Self::SortedSet(SortedSet::open(key))),
            KeyType::Hash => Ok(Self::Hash(Hash::open(key)?)),
            KeyType::Other => Err(Error::WRONG_TYPE),
        }
    }

    #[inline]
    fn packed(key: Key<'a>, access: Access) -> Result<Self, Error> {
        // Checked first: mapping a short string would change how the server encodes it.
        if key.len() < packed::MIN_LEN {
            return Err(Error::WRONG_TYPE);
        }
        Ok(Self::Packed(Packed::open(StringKey::new(key, access))?))
    }

    #[inline]
    pub fn key_type(&self) -> KeyType {
        match self {
            Self::Missing => KeyType::Missing,
            Self::SortedSet(_) => KeyType::SortedSet,
            Self::Hash(_) => KeyType::Hash,
            Self::Packed(_) => KeyType::String,
        }
    }

    /// The ID that the store made up for the charge just recorded.
    pub fn generated_id(&self) -> Option<&[u8]> {
        match self {
            Self::SortedSet(set) => Some(set.generated_id.as_ref()?),
            _ => None,
        }
    }

    /// Takes up to `units` off the entry that `receipt` names, and returns how many.
    pub fn refund(&mut self, receipt: &[u8], units: Units) -> u64 {
        let refunded = match (&mut *self, Receipt::parse(receipt)) {
            (Self::SortedSet(set), _) => set.refund(receipt, units),
            (Self::Hash(hash), Some(receipt)) => hash.refund(receipt, units),
            (Self::Packed(packed), Some(receipt)) => packed.refund(receipt, units),
            _ => 0,
        };
        self.flush();
        refunded
    }

    /// Whether a refund has taken the last units, and the key with them.
    pub fn is_deleted(&self) -> bool {
        match self {
            Self::Missing => true,
            Self::SortedSet(SortedSet { key, .. }) | Self::Hash(Hash { key, .. }) => key.len() == 0,
            Self::Packed(packed) => packed.image().bytes().is_empty(),
        }
    }

    /// Makes the key last as long as the charge just recorded needs.
    #[inline]
    pub fn keep_for(&mut self, lifetime: Lifetime) {
        let newest = self.last_to_leave(0).unwrap_or(lifetime.stamp);
        let current = match self {
            Self::Missing => return,
            Self::SortedSet(SortedSet { key, .. }) | Self::Hash(Hash { key, .. }) => key.expiry(),
            Self::Packed(packed) => packed.image().expiry(),
        };
        if let Some(expiry) = lifetime.expiry(current, newest) {
            self.set_expiry(expiry);
        }
    }

    fn set_expiry(&mut self, expiry: i64) {
        match self {
            Self::Missing => {}
            Self::SortedSet(SortedSet { key, .. }) | Self::Hash(Hash { key, .. }) => {
                key.set_expiry(expiry)
            }
            Self::Packed(packed) => packed.image_mut().set_expiry(expiry),
        }
    }

    /// The packed store replicates a call's edits together, once they are all made.
    #[inline]
    fn flush(&mut self) {
        if let Self::Packed(packed) = self {
            packed.image_mut().flush();
        }
    }

    /// Moves a hash's buckets to the packed store, whose work is bounded at any size.
    /// Its receipts and its expiry carry over.
    #[cold]
    fn repack(&mut self) {
        let Self::Hash(hash) = std::mem::replace(self, Self::Missing) else {
            unreachable!("only a hash is repacked")
        };
        let buckets = Vec::from_iter(hash.upward_from(hash.oldest));
        let (expiry, mut key) = (hash.key.expiry(), hash.key);
        key.unlink();
        let mut packed = Packed::open(StringKey::new(key, Access::Write))
            .expect("a missing key is an empty ledger");
        for bucket in buckets {
            packed.record(Charge {
                stamp: bucket.stamp,
                units: bucket.units,
                id: None,
                horizon: Stamp::MIN,
            });
        }
        *self = Self::Packed(packed);
        self.flush();
        if let Some(expiry) = expiry {
            self.set_expiry(expiry);
        }
    }
}

impl Ledger for Store<'_> {
    #[inline]
    fn units_after(&mut self, time: Stamp) -> u64 {
        on_ledger!(self, ledger => ledger.units_after(time), 0)
    }

    #[inline]
    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        on_ledger!(self, ledger => ledger.last_to_leave(keep), None)
    }

    fn stamp_of(&mut self, id: Id<'_>) -> Result<Option<Stamp>, sliding_window_core::Error> {
        on_ledger!(self, ledger => ledger.stamp_of(id), Ok(None))
    }

    #[inline]
    fn is_full(&self, horizon: Stamp) -> bool {
        on_ledger!(self, ledger => ledger.is_full(horizon), false)
    }

    #[inline]
    fn record(&mut self, charge: Charge<'_>) {
        on_ledger!(self, ledger => ledger.record(charge), unreachable!("a charge opens its key for writing"));
        self.flush();
        if matches!(self, Self::Hash(hash) if hash.is_overgrown()) {
            self.repack();
        }
    }
}
