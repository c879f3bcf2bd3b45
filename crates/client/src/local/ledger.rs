//! One key in this process: the packed ledger, and the IDs that it has no room for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use sliding_window_core::packed::Packed;
use sliding_window_core::{Charge, Error, Id, Ledger, Receipt, Stamp, Units};

/// What the collections and the allocator spend on a key or an ID, besides its bytes.
const OVERHEAD: usize = 256;

/// Keeps an ID that is a number from being read as a stamp.
pub const RECEIPT_PREFIX: &[u8] = b"local:";

#[derive(Debug, Default)]
pub struct LocalLedger {
    packed: Packed<Vec<u8>>,
    named: HashMap<Arc<[u8]>, (Stamp, u64)>,
    names_by_age: BTreeSet<(Stamp, Arc<[u8]>)>,
    name_bytes: usize,
    /// The size at which the key takes no more.
    pub room: usize,
}

impl LocalLedger {
    /// About how many bytes the ledger takes.
    pub fn size(&self) -> usize {
        2 * OVERHEAD + self.packed.image().capacity() + self.name_bytes
    }

    pub fn refund(&mut self, receipt: &[u8], units: Units) -> u64 {
        let Some((name, &(stamp, held))) = self.named.get_key_value(receipt) else {
            return receipt
                .strip_prefix(RECEIPT_PREFIX)
                .and_then(Receipt::parse)
                .map_or(0, |receipt| self.packed.refund(receipt, units));
        };
        let name = name.clone();
        let taken = self.packed.refund(Receipt { stamp, own_share: Some(held) }, units);
        if taken < held {
            self.named.insert(name, (stamp, held - taken));
        } else {
            self.forget((stamp, name));
        }
        taken
    }

    fn forget(&mut self, entry: (Stamp, Arc<[u8]>)) {
        self.names_by_age.remove(&entry);
        self.named.remove(&entry.1);
        self.name_bytes -= OVERHEAD + entry.1.len();
        if self.named.len() < self.named.capacity() / 4 {
            self.named.shrink_to_fit();
        }
    }
}

impl Ledger for LocalLedger {
    fn units_after(&mut self, time: Stamp) -> u64 {
        self.packed.units_after(time)
    }

    fn last_to_leave(&mut self, keep: u64) -> Option<Stamp> {
        self.packed.last_to_leave(keep)
    }

    fn stamp_of(&mut self, id: Id<'_>) -> Result<Option<Stamp>, Error> {
        Ok(self.named.get(id.bytes()).map(|&(stamp, _)| stamp))
    }

    fn is_full(&self, horizon: Stamp) -> bool {
        self.size() >= self.room && !self.packed.has_entry_through(horizon)
    }

    fn record(&mut self, charge: Charge<'_>) {
        while let Some(oldest) =
            self.names_by_age.first().filter(|(stamp, _)| *stamp <= charge.horizon)
        {
            self.forget(oldest.clone());
        }
        if let Some(id) = charge.id {
            let name = Arc::<[u8]>::from(id.bytes());
            self.name_bytes += OVERHEAD + name.len();
            self.named.insert(name.clone(), (charge.stamp, charge.units));
            self.names_by_age.insert((charge.stamp, name));
        }
        self.packed.record(charge);
    }
}
