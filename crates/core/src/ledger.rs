//! All that a store does.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use crate::error::Error;
use crate::values::{Id, Stamp};

/// The most entries that a key keeps only because another window may count them.
pub const MAX_SPARE_ENTRIES: usize = 100_000;

/// The most units in one key, whether they count or not. The packed store sums them in 56 bits.
pub(crate) const MAX_TOTAL: u64 = 1 << 55;

pub type ReceiptText = SmallVec<[u8; 64]>;

/// One key: a time-ordered record of `(stamp, units)`, the charges in it that have names, its ban
/// and its expiry.
///
/// Queries take `&mut self` so that a store can remember what it has read. They change no data.
pub trait Ledger {
    /// The sum of the entries stamped after `time`.
    fn units_after(&mut self, time: Stamp) -> u64;

    /// The stamp of the last entry that must leave, oldest first, for at most `keep` units to
    /// remain. With `keep` 0, that is the newest.
    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp>;

    /// Whether any entry is stamped after `time`.
    fn has_after(&mut self, time: Stamp) -> bool;

    /// The charge that is stored under this ID or receipt.
    fn named(&mut self, name: &[u8]) -> Option<Held>;

    /// What the receipts of this key's nameless charges carry, in a store that has such charges.
    fn salt(&self) -> Option<Salt>;

    /// A receipt for `charge`, which had no ID and was just committed.
    fn receipt(&mut self, charge: &Charge<'_>) -> ReceiptText;

    fn ban(&self) -> Option<Ban>;

    /// When the key expires, on the server's clock.
    fn expiry(&self) -> Option<i64>;

    /// Refuses an edit that the store has no room for.
    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error>;

    /// Cannot fail, so that a call with several limits charges all or none. A key that is left
    /// with no units and no ban is deleted.
    fn commit(&mut self, write: &Write<'_>);
}

/// What one call changes in one key. `None` leaves that part as it is.
#[derive(Clone, Debug, Default)]
pub struct Write<'a> {
    pub edit: Option<Edit<'a>>,
    pub ban: Option<Option<Ban>>,
    /// Whether `ban` starts one. A ban is also written to count denials, and to note an expiry.
    pub imposes_ban: bool,
    pub expiry: Option<i64>,
}

impl Write<'_> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.edit.is_none() && self.ban.is_none() && self.expiry.is_none()
    }
}

#[derive(Clone, Debug)]
pub enum Edit<'a> {
    Charge(Charge<'a>),
    /// Makes the charge that `name` stands for hold `units`.
    Settle {
        name: &'a [u8],
        held: Held,
        units: u64,
    },
}

impl Edit<'_> {
    /// Refuses an edit that would take a key that has `total` units past what it can sum.
    #[inline]
    pub fn check_total(&self, total: u64) -> Result<(), Error> {
        match self.added() {
            added @ 1.. if total.saturating_add(added) >= MAX_TOTAL => Err(Error::Overflow),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(crate) fn added(&self) -> u64 {
        match self {
            Self::Charge(charge) => charge.held.units,
            Self::Settle { held, units, .. } => units.saturating_sub(held.units),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Charge<'a> {
    /// The new entry. It has at least one unit.
    pub held: Held,
    pub id: Option<Id<'a>>,
    /// Whether it goes ahead later than the call.
    pub is_booked: bool,
    /// The entry that this one takes the place of, for `RENEW`.
    pub renews: Option<Held>,
    /// Entries stamped at or before this no longer count for the call's rule.
    pub horizon: Stamp,
    /// The store drops the entries up to this, which is at or before `horizon`, and any more that
    /// leave it over [`MAX_SPARE_ENTRIES`] up to `horizon`.
    pub drop_through: Stamp,
    /// Times that the next call will sum from, latest first. A store may note where they fall.
    pub landmarks: ArrayVec<Stamp, 3>,
}

/// One charge as it stands in a ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    pub stamp: Stamp,
    /// When it went ahead, or is booked to. A counter's stamp is later than that.
    pub time: i64,
    /// What it was first charged.
    pub cost: u64,
    /// What it holds after refunds and settling.
    pub units: u64,
}

impl Held {
    /// A log's charge that has not been changed.
    pub fn new(stamp: Stamp, units: u64) -> Self {
        Self { stamp, time: stamp, cost: units, units }
    }
}

/// A key's ban, and the denials that are counting toward one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ban {
    /// When the ban ends, or 0.
    pub until: i64,
    /// The expiry that the key's units need, or 0. A ban may lengthen the real one, and lifting
    /// the ban puts this one back.
    pub usage_expiry: i64,
    pub strikes: u32,
    pub first_strike: i64,
}

/// 24 bits that tell one key's receipts from those of any other, or of an earlier key of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Salt(u32);

impl Salt {
    pub fn from_bits(bits: u64) -> Self {
        Self(bits as u32 & 0xff_ffff)
    }

    /// A salt for a key that release 0.1 made, or for a new one.
    pub fn new(random: u64, from_format_1: bool) -> Self {
        Self::from_bits(random << 1 | u64::from(from_format_1))
    }

    pub fn bits(self) -> u64 {
        self.0.into()
    }

    /// Whether the key may hold charges whose receipts have no salt.
    pub fn is_from_format_1(self) -> bool {
        self.0 & 1 == 1
    }
}
