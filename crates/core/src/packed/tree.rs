//! The levels above the leaves, which the log and the index of names have in common.

use super::Packed;
use super::head::{MAX_HEIGHT, Root};
use super::image::Image;
use super::node::{Level, NodeWriter, Record};

/// A node with fewer children is joined with the one beside it.
const MIN_CHILDREN: usize = 6;

/// What to do in a tree.
pub struct Change<F> {
    /// The key whose leaf is to change.
    pub key: i64,
    /// The subtrees on the way that end before this key are freed.
    pub first_live: i64,
    /// Gets the records of that leaf and those beside it, and its place among them. It rewrites
    /// any of the leaves, and leaves the records true.
    pub leaves: F,
}

impl<I: Image> Packed<I> {
    /// The leaf in which `key` belongs.
    pub(super) fn leaf_of(&self, Root { mut page, height }: Root, key: i64) -> u32 {
        for height in (1..=height).rev() {
            page = self.node(page, height).seek(key).next().map_or(0, |child| child.page);
        }
        page
    }

    /// Every leaf, in order.
    pub(super) fn leaves(&self, root: Root) -> Vec<u32> {
        let mut level = vec![root.page];
        for height in (1..=root.height).rev() {
            let children = level.iter().flat_map(|&page| self.node(page, height));
            // Damaged nodes could name the same pages over and over.
            level = children.map(|child| child.page).take(self.head.space.top as usize).collect();
        }
        level
    }

    /// Gives the new root. `only_leaf` stands for the root if that is a leaf.
    pub(super) fn edit_tree(
        &mut self,
        root: Root,
        only_leaf: Option<Record>,
        change: Change<impl FnOnce(&mut Self, &mut Vec<Record>, usize)>,
    ) -> Root {
        if root.height == 0 {
            let mut leaves = Vec::from_iter(only_leaf);
            (change.leaves)(self, &mut leaves, 0);
            return self.plant(Vec::new(), leaves, 0);
        }
        let children = self.edit_under(root.page, root.height, change);
        self.plant(vec![root.page], children, root.height - 1)
    }

    /// Gives the children that the node at `page` is to have. The caller stores them.
    fn edit_under(
        &mut self,
        page: u32,
        height: u8,
        change: Change<impl FnOnce(&mut Self, &mut Vec<Record>, usize)>,
    ) -> Vec<Record> {
        let mut children = Vec::with_capacity(64);
        children.extend(self.node(page, height));
        let dead = children.iter().take_while(|child| child.key < change.first_live).count();
        children.drain(..dead).for_each(|child| self.release(child, height - 1));
        let Some(last) = children.len().checked_sub(1) else { return children };
        let index = children.iter().position(|child| child.key >= change.key).unwrap_or(last);
        if height == 1 {
            (change.leaves)(self, &mut children, index);
            return children;
        }

        let mut below = self.edit_under(children[index].page, height - 1, change);
        let mut run = index..index + 1;
        if below.len() < MIN_CHILDREN && index < last {
            below.extend(self.node(children[index + 1].page, height - 1));
            run.end += 1;
        } else if below.len() < MIN_CHILDREN && index > 0 {
            below.splice(..0, self.node(children[index - 1].page, height - 1));
            run.start -= 1;
        }
        let pages = Vec::from_iter(children[run.clone()].iter().rev().map(|child| child.page));
        let nodes = self.store(pages, &below, Level::Inner, Fill::Evenly);
        children.splice(run, nodes);
        children
    }

    /// Makes one tree of `nodes`, which are `height` levels above the leaves, and frees any of
    /// the `spare` pages that it does not need.
    pub(super) fn plant(
        &mut self,
        mut spare: Vec<u32>,
        mut nodes: Vec<Record>,
        mut height: u8,
    ) -> Root {
        while nodes.len() > 1 && height < MAX_HEIGHT {
            height += 1;
            nodes = self.store(std::mem::take(&mut spare), &nodes, Level::Inner, Fill::Evenly);
        }
        let mut root =
            nodes.first().map_or(Root::default(), |node| Root { page: node.page, height });
        while root.height > 0 {
            let mut children = self.node(root.page, root.height);
            let (Some(only), None) = (children.next(), children.next()) else { break };
            spare.push(root.page);
            root = Root { page: only.page, height: root.height - 1 };
        }
        spare.into_iter().for_each(|page| self.release_page(page));
        root
    }

    /// Writes `records` as nodes, and gives the records that stand for those. It takes pages from
    /// the end of `pages` first, and frees any that are left.
    pub(super) fn store(
        &mut self,
        mut pages: Vec<u32>,
        mut records: &[Record],
        level: Level,
        fill: Fill,
    ) -> Vec<Record> {
        let mut nodes = Vec::new();
        while !records.is_empty() {
            let (mut node, mut count) = NodeWriter::fill(records, level);
            if fill == Fill::Evenly && (count + 1..2 * count).contains(&records.len()) {
                (node, count) = NodeWriter::fill(&records[..records.len().div_ceil(2)], level);
            }
            let page = self.reuse(&mut pages);
            self.write_node(page, &node);
            nodes.push(Record::summary(page, records[..count].iter().copied()));
            records = &records[count..];
        }
        pages.into_iter().for_each(|page| self.release_page(page));
        nodes
    }

    /// The last of `pages`, or else a new one.
    pub(super) fn reuse(&mut self, pages: &mut Vec<u32>) -> u32 {
        pages.pop().filter(|&page| self.is_page(page)).unwrap_or_else(|| self.allocate())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    /// A node that splits leaves room in both halves.
    Evenly,
    Tightly,
}
