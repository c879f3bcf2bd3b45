//! The B-tree of sums that holds every entry older than the tail.
//!
//! New pages go at the end of the value and none is reused. [`Tree::compact`] reclaims the
//! abandoned ones once they are a fixed share of the value, so its cost is amortised.

use super::header::{HEADER, Header};
use super::image::Image;
use super::node::{NodeWriter, PAGE, Reader, Record, TAIL, offset_of};
use crate::Stamp;

pub struct Tree<'a, I> {
    pub image: &'a mut I,
    pub header: &'a mut Header,
}

impl<I: Image> Tree<'_, I> {
    /// Lets `change` rewrite the leaf in which `stamp` belongs. Dropped records on the way go.
    pub fn edit_leaf(&mut self, stamp: Stamp, change: impl FnOnce(&mut Vec<Record>)) {
        self.edit(stamp, 0, change);
    }

    /// Adds entries that are later than all in the tree, as new leaves.
    pub fn append(&mut self, entries: &[Record]) {
        // The tail becomes a whole page before any page follows it.
        self.image.edit(offset_of(1)..offset_of(1));
        let mut leaves = Vec::new();
        self.store(None, entries, 0, &mut leaves);
        if self.header.height > 0 {
            return self.edit(Stamp::MAX, 1, |children| children.append(&mut leaves));
        }
        leaves.splice(..0, self.summary());
        self.set_root(leaves, 0);
    }

    /// The record that stands for the whole tree.
    pub fn summary(&self) -> Option<Record> {
        let Header { root, height, .. } = *self.header;
        (root != TAIL).then(|| Record::summary(root, Reader::new(self.image.bytes(), root, height)))
    }

    /// Rewrites the value without its abandoned pages, if they are over a third of it.
    pub fn compact(&mut self) {
        let (value, pages) = (self.image.bytes(), self.page_count());
        let live =
            if self.header.height == 0 { 1 } else { self.summary().map_or(0, |tree| tree.pages) };
        if self.header.root == TAIL || u64::from(live) * 3 >= u64::from(pages - 1) * 2 {
            return;
        }
        let mut level = Vec::from_iter(self.summary());
        for height in (1..=self.header.height).rev() {
            let children = level.iter().flat_map(|node| Reader::new(value, node.page, height));
            // Damaged nodes could name the same pages over and over.
            level =
                children.filter(|child| self.is_node(child.page)).take(pages as usize).collect();
        }
        let mut fresh = Vec::with_capacity(offset_of(live + live / 8 + 2));
        fresh.extend_from_slice(&value[..offset_of(1)]);
        level.retain(|leaf| self.is_node(leaf.page));
        for (page, leaf) in (1..).zip(&mut level) {
            fresh.extend_from_slice(&value[offset_of(leaf.page)..][..PAGE]);
            *leaf = Record { page, pages: 1, ..*leaf };
        }
        Tree { image: &mut fresh, header: self.header }.set_root(level, 0);
        self.image.replace(fresh);
    }

    fn edit(&mut self, stamp: Stamp, level: u8, change: impl FnOnce(&mut Vec<Record>)) {
        let Header { root, height, .. } = *self.header;
        let tops = self.edit_below(root, height, stamp, level, change);
        self.set_root(tops, height);
    }

    /// Edits under the node at `page`, and returns the nodes that take its place: none, if it
    /// emptied, and several, if it split.
    fn edit_below(
        &mut self,
        page: u32,
        height: u8,
        stamp: Stamp,
        level: u8,
        change: impl FnOnce(&mut Vec<Record>),
    ) -> Vec<Record> {
        let page = Some(page).filter(|&page| self.is_node(page));
        let mut records = Vec::with_capacity(PAGE);
        if let Some(page) = page {
            let reader = Reader::new(self.image.bytes(), page, height);
            records.extend(reader.filter(|record| record.stamp >= self.header.front.stamp));
        }
        if height == level {
            change(&mut records);
        } else if let Some(last) = records.len().checked_sub(1) {
            let index = records.partition_point(|child| child.stamp < stamp).min(last);
            let children = self.edit_below(records[index].page, height - 1, stamp, level, change);
            records.splice(index..=index, children);
        }
        let mut nodes = Vec::new();
        self.store(page, &records, height, &mut nodes);
        nodes
    }

    /// Writes `records` to `page` and as many new pages as they need, noting each in `nodes`.
    fn store(
        &mut self,
        page: Option<u32>,
        records: &[Record],
        height: u8,
        nodes: &mut Vec<Record>,
    ) {
        if records.is_empty() {
            return;
        }
        let Some(node) = NodeWriter::encode(records, height) else {
            let (older, newer) = records.split_at(records.len() / 2);
            self.store(page, older, height, nodes);
            return self.store(None, newer, height, nodes);
        };
        let (page, len) = match page {
            Some(page) => (page, 1 + node.bytes().len()),
            None => (self.page_count(), PAGE),
        };
        node.copy_to(self.image.edit(offset_of(page)..offset_of(page) + len));
        nodes.push(Record::summary(page, records.iter().copied()));
    }

    /// Makes one tree of `nodes`, which are all `height` levels above the leaves.
    fn set_root(&mut self, mut nodes: Vec<Record>, mut height: u8) {
        while nodes.len() > 1 {
            height += 1;
            self.store(None, &std::mem::take(&mut nodes), height, &mut nodes);
        }
        let mut root = nodes.first().map_or(TAIL, |node| node.page);
        while root != TAIL && height > 0 {
            let mut children = Reader::new(self.image.bytes(), root, height);
            let (Some(only), None) = (children.next(), children.next()) else { break };
            (root, height) = (only.page, height - 1);
        }
        (self.header.root, self.header.height) =
            if self.is_node(root) { (root, height) } else { (TAIL, 0) };
    }

    fn page_count(&self) -> u32 {
        (self.image.bytes().len().saturating_sub(HEADER) / PAGE) as u32
    }

    fn is_node(&self, page: u32) -> bool {
        page != TAIL && page < self.page_count()
    }
}
