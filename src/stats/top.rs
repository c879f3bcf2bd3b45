//! The most-denied keys, in fixed memory.
//!
//! A key hashes to one row of slots. A key that is not in its row takes one denial off the row's
//! weakest slot, and takes the slot once that is empty. So keys that are denied now and then wear
//! each other out, and leave the heavy ones alone. No count is ever too high.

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
    fn default() -> Self {
        let rows = vec![Row::default(); ROWS]
            .try_into()
            .unwrap_or_else(|_| unreachable!("that many rows"));
        Self { hasher: RandomState::default(), start: 0, rows }
    }
}

#[derive(Clone, Default)]
struct Row {
    fingerprints: [u32; SLOTS],
    /// Denials in this minute and the one before, and those of this minute alone.
    counts: [u32; SLOTS],
    recent: [u32; SLOTS],
    /// The start of each key's name, and its whole length.
    names: [(Vec<u8>, usize); SLOTS],
}

#[inline]
fn table(context: &Context, now: i64) -> RefMut<'_, Table> {
    let mut table = TABLE.get(context);
    let elapsed = now - table.start;
    if !(0..MINUTE).contains(&elapsed) {
        table.start = now - now % MINUTE;
        for row in table.rows.iter_mut() {
            let recent = std::mem::take(&mut row.recent);
            row.counts = if elapsed < 2 * MINUTE { recent } else { [0; SLOTS] };
        }
    }
    table
}

pub fn count(context: &Context, key: &[u8], now: i64) {
    let mut table = table(context, now);
    let hash = table.hasher.hash_one(key);
    let (row, fingerprint) = (&mut table.rows[hash as usize % ROWS], (hash >> 32) as u32 | 1);
    let slot = row.fingerprints.iter().position(|&known| known == fingerprint).or_else(|| {
        // Ties go to a slot that depends on the key, so that a newcomer is not always the next to go.
        let start = (hash >> 16) as usize;
        let slot =
            (0..SLOTS).map(|step| (start + step) % SLOTS).min_by_key(|&slot| row.counts[slot])?;
        row.counts[slot] = row.counts[slot].saturating_sub(1);
        row.recent[slot] = row.recent[slot].min(row.counts[slot]);
        if row.counts[slot] > 0 {
            return None;
        }
        let (name, start) = (&mut row.names[slot], &key[..key.len().min(MAX_NAME)]);
        name.0.clear();
        name.0.reserve_exact(start.len());
        name.0.extend_from_slice(start);
        (row.fingerprints[slot], name.1) = (fingerprint, key.len());
        Some(slot)
    });
    if let Some(slot) = slot {
        row.counts[slot] = row.counts[slot].saturating_add(1);
        row.recent[slot] = row.recent[slot].saturating_add(1);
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
