//! The most-denied keys, in fixed memory.
//!
//! A key hashes to one row of slots. A key that is not in its row takes one denial off the row's
//! weakest slot, and takes the slot once that is empty. So keys that are denied now and then wear
//! each other out, and leave the heavy ones alone. No count is ever too high.

use std::array::from_fn;
use std::cell::RefMut;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use crate::host::{Context, Locked};

const ROWS: usize = 128;
const SLOTS: usize = 8;
const MINUTE: i64 = 60_000;

/// Longer names are cut, as `SLOWLOG` cuts them.
const MAX_NAME: usize = 1024;

static TABLE: Locked<Table> = Locked::new();

struct Table {
    hasher: RandomState,
    /// When the present minute began.
    start: i64,
    rows: Box<[Row; ROWS]>,
}

impl Default for Table {
    #[cold]
    fn default() -> Self {
        let rows = vec![Row::default(); ROWS]
            .try_into()
            .unwrap_or_else(|_| unreachable!("that many rows"));
        Self { hasher: RandomState::default(), start: 0, rows }
    }
}

/// A key that has its slot touches only the first two fields, so they are kept together.
#[derive(Clone, Default)]
#[repr(C)]
struct Row {
    fingerprints: [u32; SLOTS],
    /// Denials in this minute and the one before, and those of the one before alone.
    counts: [u32; SLOTS],
    carried: [u32; SLOTS],
    /// The start of each key's name, and its whole length.
    names: [(Vec<u8>, usize); SLOTS],
}

impl Table {
    #[cold]
    fn start_minute(&mut self, now: i64) {
        let is_next = now - self.start < 2 * MINUTE;
        self.start = now - now % MINUTE;
        for row in self.rows.iter_mut() {
            row.counts =
                from_fn(|slot| if is_next { row.counts[slot] - row.carried[slot] } else { 0 });
            row.carried = row.counts;
        }
    }
}

impl Row {
    /// Takes a denial off the weakest slot, and gives `key` that slot if it is then empty.
    fn contend(&mut self, key: &[u8], fingerprint: u32) {
        // Ties go to a slot that depends on the key, so that a newcomer is not always the next to go.
        let slots = (0..SLOTS).map(|step| (fingerprint as usize / 2 + step) % SLOTS);
        let slot = slots.min_by_key(|&slot| self.counts[slot]).expect("a row has slots");
        self.carried[slot] = self.carried[slot].saturating_sub(1);
        if self.counts[slot] > 1 {
            self.counts[slot] -= 1;
            return;
        }
        let (name, start) = (&mut self.names[slot], &key[..key.len().min(MAX_NAME)]);
        name.0.clear();
        name.0.reserve_exact(start.len());
        name.0.extend_from_slice(start);
        (self.fingerprints[slot], self.counts[slot], name.1) = (fingerprint, 1, key.len());
    }
}

fn table(context: &Context, now: i64) -> RefMut<'_, Table> {
    let mut table = TABLE.get(context);
    if !(0..MINUTE).contains(&(now - table.start)) {
        table.start_minute(now);
    }
    table
}

pub fn count(context: &Context, key: &[u8], now: i64) {
    let mut table = table(context, now);
    let hash = table.hasher.hash_one(key);
    let (row, fingerprint) = (&mut table.rows[hash as usize % ROWS], (hash >> 32) as u32 | 1);
    // Every slot at once, since a search would branch in a way that the processor cannot predict.
    let hits = row.fingerprints.map(|known| u32::from(known == fingerprint));
    row.counts = from_fn(|slot| row.counts[slot] + hits[slot]);
    if hits.iter().fold(0, |any, hit| any | hit) == 0 {
        row.contend(key, fingerprint);
    }
}

/// Up to `most` keys and their denials, most first.
pub fn list(context: &Context, most: usize, now: i64) -> Vec<(Vec<u8>, u32)> {
    let table = table(context, now);
    let slots = table.rows.iter().flat_map(|row| row.counts.into_iter().zip(&row.names));
    let mut slots = Vec::from_iter(slots.filter(|&(count, _)| count > 0));
    slots.sort_unstable_by_key(|&(count, name)| (std::cmp::Reverse(count), name));
    let named = |(count, (start, len)): (u32, &(Vec<u8>, usize))| match len - start.len() {
        0 => (start.clone(), count),
        more => ([start, format!("... ({more} more bytes)").as_bytes()].concat(), count),
    };
    slots.into_iter().take(most).map(named).collect()
}
