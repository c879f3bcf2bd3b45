//! Writing a whole value at once: for a key that comes from another store or format, or has shrunk.

use super::Packed;
use super::head::{Head, Names};
use super::image::{Image, Memory};
use super::name_leaf::{Leaf, Named};
use super::node::Record;
use crate::engine::{Held, Ledger, Salt};
use crate::limit::Stamp;

/// Writing a value again takes time, so one with more pages in use must be nearly all free for it.
const FEW_PAGES: u32 = 512;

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

impl Packed<Memory> {
    /// The ledger of a key with these contents. A commit must follow for its bytes to be a value.
    pub fn build(
        mut contents: Contents,
        salt: Option<Salt>,
        notes: &[u8],
        expiry: Option<i64>,
    ) -> Self {
        let mut packed = Self::default();
        (packed.image.expiry, packed.head.new_notes) = (expiry, Some(notes.into()));
        if let Some(oldest) = contents.entries.first() {
            contents.index.floor = oldest.key - 1;
            packed.head.salt = salt.unwrap_or_else(|| Salt::new(packed.image.random(), false));
            packed.load(contents);
        }
        packed
    }

    /// The same ledger in `image`, which is empty.
    pub fn move_to<I: Image>(self, mut image: I) -> Packed<I> {
        image.replace(self.image.bytes);
        Packed { head: self.head, is_reshaped: true, ..Packed::blank(image) }
    }
}

impl<I: Image> Packed<I> {
    /// Whether enough pages are free to write the value again without them.
    pub(super) fn is_worth_compacting(&self) -> bool {
        let (top, free) = (self.head.space.top, self.head.space.free);
        let used = top.saturating_sub(free);
        let is_sparse = if used <= FEW_PAGES { used * 5 < top * 3 } else { used * 8 <= top };
        free > 0 && (used == 0 || (free >= 4 && is_sparse))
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
            .flat_map(|page| Leaf(self.page(page)).live(index.floor, self.now))
            .collect();
        if self.head.is_format_1 {
            self.head.salt = Salt::new(self.image.random(), true);
        }
        self.load(Contents { entries, names, index });
    }

    fn load(&mut self, Contents { entries, mut names, index }: Contents) {
        let head =
            Head { salt: self.head.salt, new_notes: Some(self.notes().into()), ..Head::default() };
        let mut fresh = Packed { head, ..Packed::default() };
        let mut index = Names { newest: 0, lapse: 0, ..index };
        names.iter().for_each(|named| index.include(&named.held));
        fresh.head.names = (!names.is_empty()).then_some(index);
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
