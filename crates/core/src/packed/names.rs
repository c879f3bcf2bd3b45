//! The index of names: IDs, and the receipts of nameless charges that have been settled.
//!
//! It is a tree of keyed fingerprints. Nothing is written when a name lapses, or its entry is
//! dropped. A leaf sheds its dead names when it needs the room, and is then shared out with those
//! beside it if it is still crowded, or nearly empty.

use arrayvec::ArrayVec;
use siphasher::sip::SipHasher13;

use super::Packed;
use super::head::{Names, Root};
use super::image::Image;
use super::name_leaf::{self, CAPACITY, Leaf, MAX_RECORD, Named, key_of};
use super::node::{PAGE, Record};
use super::tree::Change;
use crate::engine::Held;
use crate::limit::{MAX_STAMP, Stamp};

/// How full leaves are left when they are shared out.
const TARGET: usize = CAPACITY * 4 / 5;

/// Where a name belongs.
#[derive(Clone, Copy, Debug)]
pub struct Home {
    fingerprint: u64,
    leaf: u32,
}

impl Names {
    /// Notes how long a name that is to be stored will last.
    pub(super) fn include(&mut self, held: &Held) {
        self.newest = self.newest.max(held.stamp);
        self.lapse = self.lapse.max(held.lapse.unwrap_or(MAX_STAMP)).min(MAX_STAMP);
    }

    pub(super) fn fingerprint(&self, name: &[u8]) -> u64 {
        SipHasher13::new_with_keys(self.secret, !self.secret).hash(name)
    }
}

impl<I: Image> Packed<I> {
    /// An empty index, for a log that starts at `oldest`.
    pub(super) fn new_names(&mut self, oldest: Stamp) -> Names {
        Names { secret: self.image.random(), floor: oldest - 1, ..Names::default() }
    }

    /// Deciding and committing both ask for the same name, so the last answer is kept.
    fn home_of(&mut self, names: &Names, name: &[u8]) -> Home {
        let fingerprint = names.fingerprint(name);
        match self.last_home {
            Some(home) if home.fingerprint == fingerprint => home,
            _ => *self
                .last_home
                .insert(Home { fingerprint, leaf: self.leaf_of(names.root, key_of(fingerprint)) }),
        }
    }

    pub(super) fn find_name(&mut self, name: &[u8]) -> Option<Held> {
        let names = self.head.names?;
        let home = self.home_of(&names, name);
        let leaf = Leaf(self.page(home.leaf));
        let held =
            leaf.held_at(leaf.find(home.fingerprint).0).filter(|held| held.stamp > names.floor)?;
        let most = if names.is_rewound && !held.is_pooled {
            self.units_at(held.stamp)
        } else {
            held.units
        };
        Some(Held { units: held.units.min(most), ..held })
    }

    /// Notes that the log has been dropped through `horizon`, and that it now has a charge at `stamp`.
    pub(super) fn age_names(&mut self, horizon: Stamp, stamp: Stamp) {
        let Some(names) = &mut self.head.names else { return };
        if stamp <= names.floor {
            (names.floor, names.is_rewound, self.is_reshaped) = (stamp - 1, true, true);
        }
        names.floor = names.floor.max(horizon);
    }

    /// Frees the whole index, if every name in it is dead.
    pub(super) fn drop_dead_names(&mut self) {
        if let Some(Names { root, .. }) =
            self.head.names.take_if(|names| names.newest <= names.floor || names.lapse <= self.now)
        {
            let children = (root.height > 0).then(|| self.node(root.page, root.height));
            self.release(Record::summary(root.page, children.into_iter().flatten()), root.height);
            (self.last_home, self.is_reshaped) = (None, true);
        }
    }

    /// Stores `held` under `name`, or with `None` forgets the name.
    pub(super) fn put_name(&mut self, name: &[u8], held: Option<Held>) {
        let oldest = held.map_or(Stamp::MAX, |held| held.entry).min(self.head.front.stamp);
        let mut names = self.head.names.unwrap_or_else(|| self.new_names(oldest));
        held.iter().for_each(|held| names.include(held));
        self.head.names = Some(names);
        let home = self.home_of(&names, name);
        let named = held.map(|held| Named { fingerprint: home.fingerprint, held });
        if self.splice_name(home, named, names.floor).is_none() {
            self.rewrite_leaf(home, named, names);
        }
    }

    /// The usual change: one record comes, goes or is replaced, and those after it move along.
    fn splice_name(&mut self, home: Home, named: Option<Named>, floor: Stamp) -> Option<()> {
        let leaf = Leaf(Some(self.page(home.leaf)).filter(|page| !page.is_empty())?);
        let (base, (old, end)) = (leaf.base(), leaf.find(home.fingerprint));
        let mut bytes = ArrayVec::<u8, PAGE>::new();
        if let Some(named) = named {
            // A leaf that has not been cleaned for two lives of a name is likely to be nearly empty.
            let is_stale = match named.held.lapse {
                Some(lapse) => {
                    leaf.first().is_some_and(|first| first.has_lapsed(2 * self.now - lapse))
                }
                None => floor - base > named.held.stamp - floor,
            };
            if named.held.stamp < base || (is_stale && old.is_empty()) {
                return None;
            }
            bytes.try_extend_from_slice(named.encode(base, &mut [0; MAX_RECORD])).ok()?;
        }
        if bytes.len() != old.len() {
            bytes.try_extend_from_slice(leaf.0.get(old.end..end)?).ok()?;
            if PAGE.checked_sub(old.start + bytes.len())? > 0 {
                bytes.push(0);
            }
        }
        let start = self.head.offset_of(home.leaf) + old.start;
        self.reserve(start + bytes.len());
        self.image.edit(start..start + bytes.len()).copy_from_slice(&bytes);
        Some(())
    }

    fn rewrite_leaf(&mut self, home: Home, named: Option<Named>, names: Names) {
        let gather = |this: &Self, pages: &[u32]| {
            let mut all = Vec::with_capacity(24 * pages.len());
            let live =
                pages.iter().flat_map(|&page| Leaf(this.page(page)).live(names.floor, this.now));
            all.extend(live.filter(|other| other.fingerprint != home.fingerprint).chain(named));
            all
        };
        let mut own = gather(self, &[home.leaf]);
        let mut cleaned = name_leaf::encode(&own);
        // At the size limit, a leaf forgets its oldest names rather than split.
        while cleaned.is_none() && self.used_len() >= self.max_len {
            let oldest = (0..own.len() - 1).min_by_key(|&index| own[index].held.time);
            own.remove(oldest.unwrap_or(0));
            cleaned = name_leaf::encode(&own);
        }
        let is_sparse =
            names.root.height > 0 && cleaned.as_ref().is_some_and(|leaf| leaf.len() < PAGE / 4);
        match cleaned {
            Some(leaf) if names.root.page == 0 && named.is_some() => {
                let page = self.allocate();
                self.move_root(names, Root { page, height: 0 });
                return self.write_leaf(page, &leaf);
            }
            Some(leaf) if !is_sparse && self.is_page(home.leaf) => {
                return self.write_leaf(home.leaf, &leaf);
            }
            _ => {}
        }
        let share_out = |this: &mut Self, leaves: &mut Vec<Record>, index: usize| {
            let reach = if is_sparse { 4 } else { 1 };
            let run = index.saturating_sub(reach)..leaves.len().min(index + reach + 1);
            let pages = Vec::from_iter(leaves[run.clone()].iter().rev().map(|leaf| leaf.page));
            let mut all = gather(this, &pages);
            leaves.splice(run, this.store_names(pages, &mut all));
        };
        let only_leaf = (names.root.page != 0).then(|| Record::summary(names.root.page, []));
        let change = Change { key: key_of(home.fingerprint), first_live: 0, leaves: share_out };
        let root = self.edit_tree(names.root, only_leaf, change);
        self.move_root(names, root);
    }

    fn write_leaf(&mut self, page: u32, leaf: &[u8]) {
        let start = self.head.offset_of(page);
        self.reserve(start + leaf.len());
        self.image.edit(start..start + leaf.len()).copy_from_slice(leaf);
    }

    fn move_root(&mut self, names: Names, root: Root) {
        (self.head.names, self.last_home, self.is_reshaped) =
            (Some(Names { root, ..names }), None, true);
    }

    /// Writes `names` as evenly filled leaves, and gives the records that stand for those. It takes
    /// pages from the end of `pages` first, and frees any that are left.
    pub(super) fn store_names(&mut self, mut pages: Vec<u32>, names: &mut [Named]) -> Vec<Record> {
        names.sort_unstable_by_key(|named| named.fingerprint);
        let base = name_leaf::base_of(names);
        let bytes: usize =
            names.iter().map(|named| named.encode(base, &mut [0; MAX_RECORD]).len()).sum();
        let (mut rest, mut leaves) = (&*names, Vec::new());
        while !rest.is_empty() {
            let mut count =
                rest.len().div_ceil(bytes.div_ceil(TARGET).saturating_sub(leaves.len()).max(1));
            let leaf = loop {
                // A search could not find both halves of a split key.
                let key = |index: usize| rest.get(index).map(|named| key_of(named.fingerprint));
                match name_leaf::encode(&rest[..count]) {
                    Some(leaf) if count == 1 || key(count - 1) != key(count) => break leaf,
                    _ => count = (count - 1).min(CAPACITY / 10),
                }
            };
            let page = self.reuse(&mut pages);
            self.write(self.head.offset_of(page), &leaf);
            let key = key_of(rest[count - 1].fingerprint);
            leaves.push(Record { key, units: 1, page, pages: 1 });
            rest = &rest[count..];
        }
        pages.into_iter().for_each(|page| self.release_page(page));
        leaves
    }
}
