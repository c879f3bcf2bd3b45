use crate::{Error, Id};

/// Unix milliseconds under which a charge is recorded.
pub type Stamp = i64;

/// No charge is stamped later: the latest time, plus the longest reservation and widest bucket.
pub const MAX_STAMP: Stamp = (1 << 46) - 1;

/// A charge to record.
#[derive(Clone, Copy, Debug)]
pub struct Charge<'a> {
    pub stamp: Stamp,
    /// At least 1.
    pub units: u64,
    pub id: Option<Id<'a>>,
    /// Entries stamped at or before this no longer count, and the ledger drops them.
    /// Always before `stamp`.
    pub horizon: Stamp,
}

/// A time-ordered record of `(stamp, units)`: all that the algorithms need from a store.
///
/// Queries take `&mut self` so that a store can remember what it has read. They change no data.
pub trait Ledger {
    /// The sum of the entries stamped after `time`.
    fn units_after(&mut self, time: Stamp) -> u64;

    /// The stamp of the last entry that must leave, oldest first, for at most `keep` units to
    /// remain. With `keep` 0 that is the newest entry.
    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp>;

    /// The stamp of the entry charged under `id`, in a store that keeps IDs.
    fn stamp_of(&mut self, _id: Id<'_>) -> Result<Option<Stamp>, Error> {
        Err(Error::IdUnsupported)
    }

    /// Whether the store is at its size limit, with nothing up to `horizon` to drop.
    fn is_full(&self, _horizon: Stamp) -> bool {
        false
    }

    /// Cannot fail, so that a call with several limits charges all or none.
    fn record(&mut self, charge: Charge<'_>);
}
