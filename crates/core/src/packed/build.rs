//! Writing a whole value at once: for a key that comes from another store or format, or has shrunk.

use super::Packed;
use super::head::{Head, Names};
use super::image::{Image, Memory};
use super::name_leaf::{Leaf, Named};
use super::node::Record;
use crate::ledger::{Held, Salt};
use crate::values::Stamp;

/// A value with more pages in use is not rewritten to shrink it. Its free pages are used again.
const MAX_COMPACTED_PAGES: u32 = 512;

/// Enough for a usual name and its share of the free space in a leaf.
const BYTES_PER_NAME: usize = 24;

/// The charges of a key that is moving to the packed store.
pub struct Contents {
    entries: Vec<Record>,
    names: Vec<Named>,
    index: Names,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            names: Vec::new(),
            index: Names { secret: rand::random(), ..Names::default() },
        }
    }
}

impl Contents {
    /// Makes room for this many named charges. Most of a large move's time goes on fresh memory,
    /// and growing by steps would touch twice as much.
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve_exact(count);
        self.names.reserve_exact(count);
    }

    /// Charges must come in stamp order, and have units.
    pub fn push(&mut self, held: Held, name: Option<&[u8]>) {
        match self.entries.last_mut().filter(|last| last.key == held.stamp) {
            Some(last) => last.units = last.units.saturating_add(held.units),
            None => self.entries.push(Record::entry(held.stamp, held.units)),
        }
        self.names
            .extend(name.map(|name| Named { fingerprint: self.index.fingerprint(name), held }));
    }
}

impl<I: Image> Packed<I> {
    /// Makes `image` hold `contents`. A commit must follow, to finish the value.
    pub fn build(image: I, mut contents: Contents, salt: Option<Salt>) -> Self {
        let mut packed = Self::blank(image);
        if let Some(oldest) = contents.entries.first() {
            contents.index.floor = oldest.key - 1;
            packed.head.salt = salt.unwrap_or_else(|| Salt::new(packed.image.random(), false));
            packed.load(contents);
        }
        packed
    }

    /// Whether enough pages are free, and few enough in use, to write the value again without them.
    #[inline]
    pub(super) fn is_worth_compacting(&self) -> bool {
        let (top, free) = (self.head.space.top, self.head.space.free);
        let used = top.saturating_sub(free);
        free > 0 && (used == 0 || (free >= 4 && used * 5 < top * 3 && used <= MAX_COMPACTED_PAGES))
    }

    /// Writes the value again, in today's format and with no free pages.
    #[cold]
    pub(super) fn rebuild(&mut self) {
        let oldest: Stamp = self.head.front.stamp;
        let leaves = self.leaves(self.head.log).into_iter().flat_map(|page| self.node(page, 0));
        let entries = leaves.chain(self.tail()).filter(|entry| entry.key >= oldest).collect();
        let index = self.head.names.unwrap_or_default();
        let names = self
            .leaves(index.root)
            .into_iter()
            .flat_map(|page| Leaf(self.page(page)).live(index.floor))
            .collect();
        if self.head.is_format_1 {
            self.head.salt = Salt::new(self.image.random(), true);
        }
        self.load(Contents { entries, names, index });
    }

    fn load(&mut self, Contents { entries, mut names, index }: Contents) {
        let mut fresh = Packed::blank(Memory::default());
        fresh.head = Head { salt: self.head.salt, ban: self.head.ban, ..Head::default() };
        fresh.head.names = names
            .iter()
            .map(|named| named.held.stamp)
            .max()
            .map(|newest| Names { newest, ..index });
        fresh.head.total = entries.iter().fold(0, |total, entry| total.saturating_add(entry.units));
        fresh.store_tail(&entries);
        drop(entries);
        fresh.image.bytes.reserve(BYTES_PER_NAME * names.len());
        let leaves = fresh.store_names(Vec::new(), &mut names);
        let root = fresh.plant(Vec::new(), leaves, 0);
        fresh.head.names = fresh.head.names.map(|names| Names { root, ..names });
        fresh.find_ends(0);
        (self.head, self.last_home, self.is_reshaped) = (fresh.head, None, true);
        self.image.replace(fresh.image.bytes);
    }
}
