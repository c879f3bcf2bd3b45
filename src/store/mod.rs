//! A ledger on a Redis key, in whichever native type the key has.
//!
//! The sorted set and the hash are plain. A key moves to the packed store, once and for good, in
//! the first write that its own store cannot hold.

mod hash;
mod sorted_set;

use hash::Hash;
use sliding_window_core::packed::{self, Contents, Packed};
use sliding_window_core::{
    Algorithm, Ban, Charge, Clock, Edit, Held, Ledger, Limit, ReceiptText, Salt, Stamp, Storage,
    Write,
};
pub use sorted_set::Purpose;
use sorted_set::{MixedSet, SortedSet};

use crate::error::Error;
use crate::host::{EventClass, Key, KeyType, StringKey};

#[derive(Default)]
#[expect(
    clippy::large_enum_variant,
    reason = "the largest is the usual one, and lives on the stack"
)]
pub enum Store<'a> {
    /// No key, in a call that will not make one.
    #[default]
    Missing,
    SortedSet(SortedSet<'a>),
    MixedSet(MixedSet<'a>),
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
            Store::MixedSet($ledger) => $call,
            Store::Missing => $missing,
        }
    };
}

impl<'a> Store<'a> {
    /// Reads `key`, in place because a store is large. An old key keeps its store. A new one gets
    /// the store that `limit` asks for, or is packed if the call has no limit.
    #[inline]
    pub fn open(
        &mut self,
        key: Option<Key<'a>>,
        limit: Option<&Limit<'_>>,
        purpose: Purpose,
        clock: Clock,
    ) -> Result<(), Error> {
        let Some(key) = key else { return Ok(()) };
        let is_log = limit.map(|limit| limit.rule.algorithm == Algorithm::Log);
        match (key.key_type(), is_log) {
            // Mapping a short string would change how the server encodes it.
            (KeyType::String, _) if key.len() < packed::MIN_LEN => return Err(Error::WRONG_TYPE),
            (KeyType::String, _) => self.open_packed(key)?,
            (KeyType::Missing, _) if limit.is_none_or(|limit| limit.storage == Storage::Packed) => {
                self.open_packed(key)?
            }
            (KeyType::Missing, Some(false)) => *self = Self::Hash(Hash::empty(key)),
            (KeyType::SortedSet, Some(false)) => return Err(Error::IsLog),
            (KeyType::SortedSet | KeyType::Missing, _) => {
                let mut set = SortedSet::open(key, limit, clock);
                *self = match set.mixed_header() {
                    Some(header) => Self::MixedSet(MixedSet::new(set.into_key(), header)),
                    None => set.guard(purpose, limit).map(|()| Self::SortedSet(set))?,
                };
            }
            (KeyType::Hash, Some(true)) => {
                return Err(Hash::open(key).map_or_else(Error::from, |_| Error::IsCounter));
            }
            (KeyType::Hash, _) => *self = Self::Hash(Hash::open(key)?),
            (KeyType::Other, _) => return Err(Error::WRONG_TYPE),
        }
        Ok(())
    }

    #[inline]
    fn open_packed(&mut self, key: Key<'a>) -> Result<(), Error> {
        *self = Self::Packed(Packed::blank(StringKey::new(key)));
        let Self::Packed(packed) = self else { unreachable!("just set") };
        Ok(packed.read()?)
    }

    /// As `SW.INFO` gives it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Missing => "none",
            Self::SortedSet(_) | Self::MixedSet(_) => "zset",
            Self::Hash(_) => "hash",
            Self::Packed(_) => "packed",
        }
    }

    #[inline]
    pub fn event_class(&self) -> EventClass {
        match self {
            Self::Missing | Self::Packed(_) => EventClass::String,
            Self::SortedSet(_) | Self::MixedSet(_) => EventClass::SortedSet,
            Self::Hash(_) => EventClass::Hash,
        }
    }

    pub fn exists(&self) -> bool {
        self.newest().is_some() || self.ban().is_some()
    }

    /// Whether the key's store can take `write` as it is.
    #[inline]
    fn can_hold(&self, write: &Write<'_>) -> bool {
        match (self, &write.edit) {
            (Self::Packed(_) | Self::Missing, _) => true,
            _ if write.ban.is_some() => false,
            (_, None) => true,
            (Self::SortedSet(_), Some(edit)) => SortedSet::can_hold(edit),
            (Self::Hash(hash), Some(edit)) => hash.can_hold(edit),
            (Self::MixedSet(_), Some(_)) => false,
        }
    }

    /// Moves the key to the packed store, with its units, IDs and receipts, and makes `write` there.
    #[inline(never)]
    fn move_and_commit(&mut self, write: &Write<'_>) {
        let (mut contents, salt, expiry) = (Contents::default(), self.salt(), self.expiry());
        let mut key = match std::mem::take(self) {
            Self::SortedSet(set) => set.unload(&mut contents),
            Self::MixedSet(set) => set.unload(&mut contents),
            Self::Hash(hash) => hash.unload(&mut contents),
            Self::Packed(_) | Self::Missing => unreachable!("these hold everything"),
        };
        if key.len() > 0 {
            key.unlink();
        }
        let mut packed = Packed::build(StringKey::new(key), contents, salt);
        packed.commit(&Write { expiry: write.expiry.or(expiry), ..write.clone() });
        *self = Self::Packed(packed);
    }
}

impl Ledger for Store<'_> {
    #[inline(always)]
    fn units_after(&mut self, time: Stamp) -> u64 {
        on_ledger!(self, ledger => ledger.units_after(time), 0)
    }

    #[inline]
    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        on_ledger!(self, ledger => ledger.last_to_leave(keep), None)
    }

    #[inline]
    fn newest(&self) -> Option<Stamp> {
        on_ledger!(self, ledger => ledger.newest(), None)
    }

    #[inline]
    fn named(&mut self, name: &[u8]) -> Option<Held> {
        on_ledger!(self, ledger => ledger.named(name), None)
    }

    fn salt(&self) -> Option<Salt> {
        on_ledger!(self, ledger => ledger.salt(), None)
    }

    #[inline]
    fn receipt(&mut self, charge: &Charge<'_>) -> ReceiptText {
        on_ledger!(self, ledger => ledger.receipt(charge), unreachable!("a charge makes its key"))
    }

    #[inline]
    fn ban(&self) -> Option<Ban> {
        on_ledger!(self, ledger => ledger.ban(), None)
    }

    #[inline]
    fn expiry(&self) -> Option<i64> {
        on_ledger!(self, ledger => ledger.expiry(), None)
    }

    #[inline]
    fn check(&mut self, edit: &Edit<'_>) -> Result<(), sliding_window_core::Error> {
        on_ledger!(self, ledger => ledger.check(edit), Ok(()))
    }

    #[inline]
    fn commit(&mut self, write: &Write<'_>) {
        if !self.can_hold(write) {
            return self.move_and_commit(write);
        }
        on_ledger!(self, ledger => ledger.commit(write), unreachable!("a write opens its key for writing"));
    }
}
