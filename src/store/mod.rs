//! A ledger on a Redis key, in whichever native type the key has.
//!
//! The sorted set and the hash are plain. A key moves to the packed store, once and for good, in
//! the first write that its own store cannot hold.

mod hash;
mod sorted_set;

use hash::Hash;
use sliding_window_core::packed::{self, Contents, Image, Packed};
use sliding_window_core::{
    Algorithm, Ban, Charge, Clock, Edit, Held, Ledger, Limit, ReceiptText, Salt, Stamp, Storage,
    Write,
};
pub use sorted_set::Purpose;
use sorted_set::{MixedSet, SortedSet};

use crate::error::Error;
use crate::host::{EventClass, Key, KeyType, StringKey};

/// A ledger in a key. A command that is written against this can be compiled for the packed store
/// alone, which saves asking at each step which store it has.
pub trait Stored: Ledger {
    /// As `SW.INFO` gives it.
    fn name(&self) -> &'static str;

    fn event_class(&self) -> EventClass;

    fn exists(&self) -> bool;
}

#[expect(
    clippy::large_enum_variant,
    reason = "the largest is the usual one, and lives on the stack"
)]
#[repr(u8)] // A plain tag is quicker to test.
pub enum Store<'a> {
    Packed(Packed<StringKey<'a>>),
    SortedSet(SortedSet<'a>),
    MixedSet(MixedSet<'a>),
    Hash(Hash<'a>),
    /// A key that has not been read yet, or none, in a call that will not make one.
    Blank(Option<Key<'a>>),
}

/// Evaluates `$call` on the ledger inside a store, or `$missing` if there is none.
macro_rules! on_ledger {
    ($store:expr, $ledger:ident => $call:expr, $missing:expr) => {
        match $store {
            Store::Packed($ledger) => $call,
            Store::SortedSet($ledger) => $call,
            Store::Hash($ledger) => $call,
            Store::MixedSet($ledger) => $call,
            Store::Blank(_) => $missing,
        }
    };
}

impl<'a> Store<'a> {
    /// An old key keeps its store. A new one gets the store that `limit` asks for, or is packed if
    /// the call has no limit. [`Self::read`] must follow: a store is large, so it is filled in place.
    #[inline(always)]
    pub fn new(key: Option<Key<'a>>, limit: Option<&Limit<'_>>) -> Self {
        let is_packed = |key: &Key<'_>| match key.key_type() {
            // Mapping a short string would change how the server encodes it.
            KeyType::String => key.len() >= packed::MIN_LEN,
            KeyType::Missing => limit.is_none_or(|limit| limit.storage == Storage::Packed),
            _ => false,
        };
        match key {
            Some(key) if is_packed(&key) => Self::Packed(Packed::blank(StringKey::new(key))),
            key => Self::Blank(key),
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
            Self::Blank(key) => {
                key.take().map_or(Ok(()), |key| self.read_plain(key, limit, purpose, clock))
            }
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn read_plain(
        &mut self,
        key: Key<'a>,
        limit: Option<&Limit<'_>>,
        purpose: Purpose,
        clock: Clock,
    ) -> Result<(), Error> {
        match (key.key_type(), limit.map(|limit| matches!(limit.rule.algorithm, Algorithm::Log))) {
            (KeyType::Missing, Some(false)) => *self = Self::Hash(Hash::empty(key)),
            (KeyType::SortedSet, Some(false)) => return Err(Error::IsLog),
            (KeyType::SortedSet | KeyType::Missing, _) => {
                *self = Self::SortedSet(SortedSet::new(key, limit, clock));
                let Self::SortedSet(set) = self else { unreachable!("just set") };
                set.read(limit);
                let Some(header) = set.mixed_header() else { return set.guard(purpose, limit) };
                if let Self::SortedSet(set) = std::mem::replace(self, Self::Blank(None)) {
                    *self = Self::MixedSet(MixedSet::new(set.into_key(), header));
                }
            }
            (KeyType::Hash, Some(true)) => {
                return Err(Hash::open(key).map_or_else(Error::from, |_| Error::IsCounter));
            }
            (KeyType::Hash, _) => *self = Self::Hash(Hash::open(key)?),
            (KeyType::String | KeyType::Other, _) => return Err(Error::WRONG_TYPE),
        }
        Ok(())
    }

    /// Whether the key's store can take `write` as it is.
    #[inline]
    fn can_hold(&self, write: &Write<'_>) -> bool {
        match (self, &write.edit) {
            (Self::Packed(_) | Self::Blank(_), _) => true,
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
        let mut key = match std::mem::replace(self, Self::Blank(None)) {
            Self::SortedSet(set) => set.unload(&mut contents),
            Self::MixedSet(set) => set.unload(&mut contents),
            Self::Hash(hash) => hash.unload(&mut contents),
            Self::Packed(_) | Self::Blank(_) => unreachable!("these hold everything"),
        };
        if key.len() > 0 {
            key.unlink();
        }
        let mut packed = Packed::build(StringKey::new(key), contents, salt);
        packed.commit(&Write { expiry: write.expiry.or(expiry), ..write.clone() });
        *self = Self::Packed(packed);
    }
}

impl Stored for Packed<StringKey<'_>> {
    fn name(&self) -> &'static str {
        "packed"
    }

    fn event_class(&self) -> EventClass {
        EventClass::String
    }

    fn exists(&self) -> bool {
        !self.image().bytes().is_empty()
    }
}

impl Stored for Store<'_> {
    fn name(&self) -> &'static str {
        match self {
            Self::Blank(_) => "none",
            Self::SortedSet(_) | Self::MixedSet(_) => "zset",
            Self::Hash(_) => "hash",
            Self::Packed(packed) => packed.name(),
        }
    }

    #[inline]
    fn event_class(&self) -> EventClass {
        match self {
            Self::Blank(_) | Self::Packed(_) => EventClass::String,
            Self::SortedSet(_) | Self::MixedSet(_) => EventClass::SortedSet,
            Self::Hash(_) => EventClass::Hash,
        }
    }

    fn exists(&self) -> bool {
        match self {
            Self::Packed(packed) => packed.exists(),
            Self::SortedSet(set) => set.exists(),
            Self::Hash(hash) => hash.exists(),
            Self::MixedSet(_) => true,
            Self::Blank(_) => false,
        }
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

    #[inline(always)]
    fn has_after(&mut self, time: Stamp) -> bool {
        on_ledger!(self, ledger => ledger.has_after(time), false)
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

    #[inline(always)]
    fn ban(&self) -> Option<Ban> {
        on_ledger!(self, ledger => ledger.ban(), None)
    }

    #[inline(always)]
    fn expiry(&self) -> Option<i64> {
        on_ledger!(self, ledger => ledger.expiry(), None)
    }

    #[inline(always)]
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
