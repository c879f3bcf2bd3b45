//! The pages after the head: reading, writing, and reusing those that are freed.
//!
//! A subtree is freed whole, by listing its root. Its children are listed when that page is taken
//! again, so dropping any number of entries takes a bounded amount of work.

use super::Packed;
use super::head::{FULL_HEAD, MAX_HEIGHT, OLD_FULL_HEAD, Root};
use super::image::Image;
use super::node::{Level, NodeWriter, PAGE, Reader, Record};

/// A page of the free list is the page of the list before it, then this many roots.
const LIST_LEN: u8 = 63;

impl<I: Image> Packed<I> {
    pub(super) fn is_page(&self, page: u32) -> bool {
        (1..=self.head.space.top).contains(&page)
    }

    /// Empty for a page that does not exist. The value's last page may be cut short.
    pub(super) fn page(&self, page: u32) -> &[u8] {
        let start = if self.is_page(page) { self.head.offset_of(page) } else { usize::MAX };
        let rest = self.image.bytes().get(start..).unwrap_or_default();
        &rest[..rest.len().min(PAGE)]
    }

    /// Reads a leaf of the log, or a node above the leaves of either tree.
    pub(super) fn node(&self, page: u32, height: u8) -> Reader<'_> {
        let level = match height {
            0 => Level::Leaf,
            _ if self.head.is_format_1 => Level::InnerOfFormat1,
            _ => Level::Inner,
        };
        let records = self.page(page).first().map_or(0..0, |&len| {
            let start = self.head.offset_of(page) + 1;
            start..start + usize::from(len)
        });
        Reader::new(self.image.bytes(), records, level)
    }

    pub(super) fn write_node(&mut self, page: u32, node: &NodeWriter) {
        let (mut bytes, len) = ([0; PAGE], node.bytes().len());
        bytes[0] = len as u8;
        bytes[1..=len].copy_from_slice(node.bytes());
        self.write(self.head.offset_of(page), &bytes[..=len]);
    }

    /// Only the bytes that differ count as changed.
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.reserve(offset + bytes.len());
        let differs = |(old, new): (&u8, &u8)| old != new;
        let pairs = || self.image.bytes()[offset..][..bytes.len()].iter().zip(bytes);
        if let (Some(first), Some(last)) = (pairs().position(differs), pairs().rposition(differs)) {
            self.image
                .edit(offset + first..offset + last + 1)
                .copy_from_slice(&bytes[first..=last]);
        }
    }

    /// Grows the value to at least `end`, in steps that make growing cheap and waste little.
    pub(super) fn reserve(&mut self, end: usize) {
        let len = self.image.bytes().len();
        if end > len {
            // The server adds up to six bytes to a small string.
            let len = (end.max(len + (len / 16).min(64 << 10)) + 6).next_multiple_of(64) - 6;
            self.image.edit(len - 1..len);
        }
    }

    /// Moves the pages to start at `len`. There is at most one, unless the notes have grown very long.
    pub(super) fn resize_head(&mut self, len: usize) {
        let old = self.image.bytes();
        let (head, pages) = old.split_at(self.head.len.min(old.len()));
        let mut value = Vec::with_capacity(len + pages.len());
        value.extend_from_slice(&head[..head.len().min(len)]);
        value.resize(len, 0);
        value.extend_from_slice(pages);
        (self.head.len, self.head.end) = (len, self.head.end.min(len));
        self.image.replace(value);
    }

    /// Makes the head as long as it is to stay while there are several pages.
    pub(super) fn fill_head(&mut self) {
        if self.head.len < OLD_FULL_HEAD {
            self.resize_head(FULL_HEAD);
        }
    }

    /// A page to write to. Its old bytes mean nothing.
    pub(super) fn allocate(&mut self) -> u32 {
        if let Some(page) = self.take_free() {
            self.head.space.free = self.head.space.free.saturating_sub(1);
            return page;
        }
        if self.head.space.top > 0 {
            self.fill_head();
        }
        self.head.space.top += 1;
        self.reserve(self.head.offset_of(self.head.space.top) + 1);
        self.head.space.top
    }

    /// Frees the subtree that `node` stands for.
    pub(super) fn release(&mut self, node: Record, height: u8) {
        self.head.space.free =
            self.head.space.free.saturating_add(node.pages).min(self.head.space.top);
        self.list(Root { page: node.page, height });
    }

    /// Frees one page, and nothing under it.
    pub(super) fn release_page(&mut self, page: u32) {
        self.release(Record::summary(page, []), 0);
    }

    fn list(&mut self, root: Root) {
        let space = self.head.space;
        if !self.is_page(root.page) {
            return;
        }
        if self.is_page(space.list) && space.listed < LIST_LEN {
            self.head.space.listed += 1;
            return self.write_slot(
                space.list,
                space.listed + 1,
                root.page | u32::from(root.height) << 24,
            );
        }
        let children = self.children(root);
        self.write_slot(root.page, 0, space.list);
        (self.head.space.list, self.head.space.listed) = (root.page, 0);
        children.into_iter().for_each(|child| self.list(child));
    }

    fn take_free(&mut self) -> Option<u32> {
        let (list, listed) = (self.head.space.list, self.head.space.listed.min(LIST_LEN));
        let slot =
            u32::from_le_bytes(*self.page(list).get(4 * usize::from(listed)..)?.first_chunk()?);
        if listed == 0 {
            (self.head.space.list, self.head.space.listed) = (slot & 0xff_ffff, LIST_LEN);
            return Some(list);
        }
        self.head.space.listed = listed - 1;
        let root = Root { page: slot & 0xff_ffff, height: ((slot >> 24) as u8).min(MAX_HEIGHT) };
        self.children(root).into_iter().for_each(|child| self.list(child));
        self.is_page(root.page).then_some(root.page)
    }

    fn children(&self, Root { page, height }: Root) -> Vec<Root> {
        let Some(below) = height.checked_sub(1) else { return Vec::new() };
        Vec::from_iter(
            self.node(page, height).map(|child| Root { page: child.page, height: below }),
        )
    }

    fn write_slot(&mut self, page: u32, slot: u8, value: u32) {
        self.write(self.head.offset_of(page) + 4 * usize::from(slot), &value.to_le_bytes());
    }
}
