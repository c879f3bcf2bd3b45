//! A ledger on a Redis key, in whichever native type the key has.
//!
//! The sorted set and the hash are plain. A key moves to the packed store, once and for good, in
//! the first write that its own store cannot hold.

mod hash;
mod sorted_set;

use hash::Hash;
use sliding_window_core::engine::{Clock, Edit, Held, Ledger, ReceiptText, Salt, Write, notes};
use sliding_window_core::limit::{Algorithm, Limit, Stamp, Storage};
use sliding_window_core::packed::{self, Contents, Image, Memory, Packed};
pub use sorted_set::Purpose;
use sorted_set::SortedSet;

use crate::error::Error;
use crate::host::{EventClass, Key, KeyType, StringKey};

pub enum Store<'a> {
    Packed(Packed<StringKey<'a>>),
    SortedSet(SortedSet<'a>),
    Hash(Hash<'a>),
    /// What a key holds, packed but not stored there yet. With no key, a read of a missing one.
    Unsaved(Packed<Memory>, Option<Key<'a>>),
}

/// Evaluates `$call` on the ledger inside a store.
macro_rules! on_ledger {
    ($store:expr, $ledger:ident => $call:expr) => {
        match $store {
            Store::Packed($ledger) => $call,
            Store::SortedSet($ledger) => $call,
            Store::Hash($ledger) => $call,
            Store::Unsaved($ledger, _) => $call,
        }
    };
}

impl<'a> Store<'a> {
    /// An old key keeps its store. A new one gets the store that `limit` asks for, or is packed if
    /// the call has no limit. [`Self::read`] must follow: a store is large, so it is filled in place.
    #[inline(always)]
    pub fn new(key: Option<Key<'a>>, limit: Option<&Limit<'_>>) -> Self {
        match key {
            Some(key) if is_packed(&key, limit) => Self::Packed(Packed::blank(StringKey::new(key))),
            key => Self::Unsaved(Packed::default(), key),
        }
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        limit: Option<&Limit<'_>>,
        purpose: Purpose,
        clock: Clock,
    ) -> Result<(), Error> {
        match self {
            Self::Packed(packed) => Ok(packed.read()?),
            Self::Unsaved(_, key) => {
                key.take().map_or(Ok(()), |key| self.read_plain(key, limit, purpose, clock))
            }
            _ => Ok(()),
        }
    }

    fn read_plain(
        &mut self,
        key: Key<'a>,
        limit: Option<&Limit<'_>>,
        purpose: Purpose,
        clock: Clock,
    ) -> Result<(), Error> {
        *self = match (key.key_type(), limit.map(|limit| limit.rule.algorithm == Algorithm::Log)) {
            (KeyType::Missing, Some(false)) => Self::Hash(Hash::empty(key)),
            (KeyType::SortedSet, Some(false)) => return Err(Error::IsLog),
            (KeyType::SortedSet | KeyType::Missing, _) => {
                let mut set = SortedSet::open(key, limit, purpose, clock);
                if set.has_costs()? {
                    Self::SortedSet(set).unsaved()
                } else {
                    set.guard(purpose, limit)?;
                    Self::SortedSet(set)
                }
            }
            (KeyType::Hash, Some(true)) => {
                return Err(Hash::open(key).map_or_else(Error::from, |_| Error::IsCounter));
            }
            (KeyType::Hash, _) => Self::Hash(Hash::open(key)?),
            (KeyType::String | KeyType::Other, _) => return Err(Error::WRONG_TYPE),
        };
        Ok(())
    }

    /// As `SW.INFO` gives it, and the class of its keyspace events.
    #[inline(always)]
    pub fn kind(&self) -> (&'static str, EventClass) {
        match self {
            Self::Packed(_) => ("packed", EventClass::String),
            Self::SortedSet(_) | Self::Unsaved(_, Some(_)) => ("zset", EventClass::SortedSet),
            Self::Hash(_) => ("hash", EventClass::Hash),
            Self::Unsaved(_, None) => ("none", EventClass::String),
        }
    }

    #[inline(always)]
    pub fn exists(&self) -> bool {
        match self {
            Self::Packed(packed) => !packed.image().bytes().is_empty(),
            Self::SortedSet(set) => set.exists(),
            Self::Hash(hash) => hash.exists(),
            Self::Unsaved(_, key) => key.is_some(),
        }
    }

    /// Whether the key's store can take `write` as it is.
    fn can_hold(&self, write: &Write<'_>) -> bool {
        let is_plain = !write.notes.as_deref().is_some_and(notes::stand_alone);
        match self {
            Self::Packed(_) => true,
            Self::SortedSet(_) => is_plain && write.edit.as_ref().is_none_or(SortedSet::can_hold),
            Self::Hash(hash) => is_plain && hash.can_hold(write),
            Self::Unsaved(..) => false,
        }
    }

    /// A plain key, with its units, IDs, receipts and notes, as the packed store would hold it.
    fn unsaved(self) -> Self {
        let (mut contents, salt, expiry) = (Contents::default(), self.salt(), self.expiry());
        let notes = self.notes().to_vec();
        let key = match self {
            Self::SortedSet(set) => set.unload(&mut contents),
            Self::Hash(hash) => hash.unload(&mut contents),
            packed => return packed,
        };
        Self::Unsaved(Packed::build(contents, salt, &notes, expiry), Some(key))
    }

    #[cold]
    fn move_and_commit(&mut self, write: &Write<'_>) {
        let Self::Unsaved(packed, Some(mut key)) = std::mem::take(self).unsaved() else {
            unreachable!("a write opens its key for writing")
        };
        if key.len() > 0 {
            key.unlink();
        }
        let expiry = write.expiry.or(packed.expiry());
        let mut packed = packed.move_to(StringKey::new(key));
        packed.commit(&Write { expiry, ..write.clone() });
        *self = Self::Packed(packed);
    }
}

#[inline(always)]
fn is_packed(key: &Key<'_>, limit: Option<&Limit<'_>>) -> bool {
    match key.key_type() {
        // Mapping a short string would change how the server encodes it.
        KeyType::String => key.len() >= packed::MIN_LEN,
        KeyType::Missing => limit.is_none_or(|limit| limit.storage == Storage::Packed),
        _ => false,
    }
}

impl Default for Store<'_> {
    fn default() -> Self {
        Self::Unsaved(Packed::default(), None)
    }
}

impl Ledger for Store<'_> {
    fn units_after(&mut self, time: Stamp) -> u64 {
        on_ledger!(self, ledger => ledger.units_after(time))
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        on_ledger!(self, ledger => ledger.last_to_leave(keep))
    }

    fn named(&mut self, name: &[u8]) -> Option<Held> {
        on_ledger!(self, ledger => ledger.named(name))
    }

    fn salt(&self) -> Option<Salt> {
        on_ledger!(self, ledger => ledger.salt())
    }

    fn notes(&self) -> &[u8] {
        on_ledger!(self, ledger => ledger.notes())
    }

    fn expiry(&self) -> Option<i64> {
        on_ledger!(self, ledger => ledger.expiry())
    }

    fn check(&mut self, edit: &Edit<'_>) -> Result<(), sliding_window_core::Error> {
        on_ledger!(self, ledger => ledger.check(edit))
    }

    fn commit(&mut self, write: &Write<'_>) {
        if !self.can_hold(write) {
            return self.move_and_commit(write);
        }
        on_ledger!(self, ledger => ledger.commit(write));
    }

    fn has_after(&mut self, time: Stamp) -> bool {
        on_ledger!(self, ledger => ledger.has_after(time))
    }

    fn receipt(&self, held: &Held) -> ReceiptText {
        on_ledger!(self, ledger => ledger.receipt(held))
    }
}
