//! All that a store does.

use arrayvec::ArrayVec;

use super::receipt::{Receipt, ReceiptText, Salt};
use crate::error::Error;
use crate::limit::Stamp;

/// The most units in one key, whether they count or not. The packed store sums them in 56 bits.
pub const MAX_TOTAL: u64 = 1 << 55;

/// To drop through this stamp is to drop nothing.
pub const KEEP_ALL: Stamp = -1;

/// One key: a time-ordered record of `(stamp, units)`, the charges in it that have names, its
/// notes and its expiry.
///
/// Queries take `&mut self` so that a store can remember what it has read. They change no data.
pub trait Ledger {
    /// The sum of the entries stamped after `time`.
    fn units_after(&mut self, time: Stamp) -> u64;

    /// The stamp of the last entry that must leave, oldest first, for at most `keep` units to
    /// remain. With `keep` 0, that is the newest.
    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp>;

    /// The charge that is stored under this ID or receipt.
    fn named(&mut self, name: &[u8]) -> Option<Held>;

    /// What the receipts of this key's nameless charges carry. A sorted set has none, as it names
    /// every charge, and has no room for notes either.
    fn salt(&self) -> Option<Salt>;

    /// The bytes that [`super::notes`] last gave it, perhaps with zeros after them.
    fn notes(&self) -> &[u8];

    /// When the key expires, on the server's clock.
    fn expiry(&self) -> Option<i64>;

    /// Refuses an edit that the store has no room for.
    fn check(&mut self, edit: &Edit<'_>) -> Result<(), Error>;

    /// Cannot fail, so that a call with several limits charges all or none. A key that is left
    /// with no units is deleted, unless its notes [stand alone](super::notes::stand_alone).
    fn commit(&mut self, write: &Write<'_>);

    /// Whether any entry is stamped after `time`.
    fn has_after(&mut self, time: Stamp) -> bool {
        self.last_to_leave(0) > Some(time)
    }

    /// A receipt for a charge that had no ID, and was just committed.
    fn receipt(&self, held: &Held) -> ReceiptText {
        Receipt::new(held, self.salt().unwrap_or_default(), rand::random()).to_text()
    }
}

/// Whether a key is a sorted set, and stays one when it is given a charge of `units`.
pub fn stays_a_set(ledger: &impl Ledger, units: u64) -> bool {
    ledger.salt().is_none() && units <= 1
}

/// What one call changes in one key. `None` leaves that part as it is.
#[derive(Clone, Debug, Default)]
pub struct Write<'a> {
    pub event: Event,
    /// The call's time.
    pub now: i64,
    pub edit: Option<Edit<'a>>,
    pub notes: Option<Vec<u8>>,
    pub expiry: Option<i64>,
}

/// Why a key was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Event {
    #[default]
    Charge,
    Settle,
    Refund,
    /// A denial that counts toward a ban.
    Strike,
    Ban,
    Unban,
    Override,
    Reset,
    /// A denial that only made the key live longer.
    Expire,
}

#[derive(Clone, Debug)]
pub enum Edit<'a> {
    Charge(Charge<'a>),
    /// Changes the charge that `name` stands for, in the entry where it is.
    Amend {
        name: &'a [u8],
        before: Held,
        after: Held,
    },
    /// Forgets every charge, and voids their receipts.
    Clear,
}

impl Edit<'_> {
    /// Refuses an edit that would take a key that has `total` units past what it can sum.
    pub fn check_total(&self, total: u64) -> Result<(), Error> {
        let added = match self {
            Self::Charge(charge) => charge.held.units,
            Self::Amend { before, after, .. } => after.units.saturating_sub(before.units),
            Self::Clear => 0,
        };
        if added > 0 && total.saturating_add(added) >= MAX_TOTAL {
            Err(Error::Overflow)
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Charge<'a> {
    /// It has at least one unit.
    pub held: Held,
    pub name: Option<&'a [u8]>,
    /// The earlier charge of that name, if this one takes its place.
    pub replaces: Option<Held>,
    /// The entry just before this one's, if that moves up to join it.
    pub absorbs: Option<Stamp>,
    /// The call's own rule has no more use for entries stamped at or before this.
    pub horizon: Stamp,
    /// Nor has any other for those up to this. The store drops them.
    pub drop_through: Stamp,
    /// Times that the next call will sum from, latest first. A store may note where they fall.
    pub landmarks: ArrayVec<Stamp, 3>,
}

/// One charge as it stands in a ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    /// When it went ahead, or is booked to.
    pub time: i64,
    /// The end of that time's bucket or period.
    pub stamp: Stamp,
    /// Whether it is in a `FIXED` period's entry, which moves up to that period's latest charge.
    pub is_pooled: bool,
    /// The stamp of the entry that has its units. That is `stamp`, unless it is pooled.
    pub entry: Stamp,
    /// What it was first charged.
    pub cost: u64,
    /// What it holds after refunds and settling.
    pub units: u64,
    /// When its name is forgotten, if that is before it is dropped.
    pub lapse: Option<i64>,
}

impl Held {
    /// A log's charge that has not been changed.
    pub fn new(stamp: Stamp, units: u64) -> Self {
        Self { time: stamp, stamp, entry: stamp, cost: units, units, ..Self::default() }
    }

    pub fn has_lapsed(&self, time: i64) -> bool {
        self.lapse.is_some_and(|lapse| lapse <= time)
    }
}
