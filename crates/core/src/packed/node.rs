//! A node is one page: a length byte, then records in stamp order.
//!
//! A record is LEB128 integers: `(stamp - previous stamp) * 2 + (units != 1)`, then `units` unless
//! it is 1. The first record of a node counts from 0. Above the leaves, a record stands for a
//! subtree: its stamp is the subtree's last, its units are their sum, and two more integers give
//! the subtree's page and how many pages it has.
//!
//! Reading is total: any bytes give at most 255 records, with stamps in range.

use super::header::HEADER;
use crate::{MAX_STAMP, Stamp};

pub const PAGE: usize = 256;

/// The most bytes of records in a node.
pub const CAPACITY: usize = PAGE - 1;

/// The page that takes new entries. It follows the header, so one write covers both.
pub const TAIL: u32 = 0;

const MAX_RECORD: usize = 7 + 10 + 5 + 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub stamp: Stamp,
    pub units: u64,
    pub page: u32,
    pub pages: u32,
}

impl Record {
    pub fn entry(stamp: Stamp, units: u64) -> Self {
        Self { stamp, units, page: 0, pages: 0 }
    }

    /// The record that stands for a node in its parent.
    pub fn summary(page: u32, records: impl IntoIterator<Item = Self>) -> Self {
        records.into_iter().fold(Self { page, pages: 1, ..Self::default() }, |sum, record| Self {
            stamp: record.stamp,
            units: sum.units.saturating_add(record.units),
            pages: sum.pages.saturating_add(record.pages),
            page,
        })
    }
}

pub fn offset_of(page: u32) -> usize {
    HEADER + page as usize * PAGE
}

pub fn page_at(offset: usize) -> u32 {
    ((offset - HEADER) / PAGE) as u32
}

/// Iterates over a node's records.
pub struct Reader<'a> {
    /// The value, up to the end of the node's records.
    bytes: &'a [u8],
    /// Where the next record starts in the value.
    pub offset: usize,
    stamp: Stamp,
    inner: bool,
}

impl<'a> Reader<'a> {
    /// Reads the node at `page`, which is `height` levels above the leaves.
    #[inline]
    pub fn new(value: &'a [u8], page: u32, height: u8) -> Self {
        let start = offset_of(page);
        let end = value.get(start).map_or(0, |&len| start + 1 + usize::from(len));
        Self {
            bytes: &value[..end.min(value.len())],
            offset: start + 1,
            stamp: 0,
            inner: height > 0,
        }
    }

    /// Reads a leaf from the record at `offset`, whose stamp is known to be `stamp`.
    #[inline]
    pub fn resume(value: &'a [u8], offset: usize, stamp: Stamp) -> Self {
        let mut reader = Self::new(value, page_at(offset), 0);
        reader.offset = offset;
        reader.stamp = stamp - reader.integer().map_or(0, |head| (head >> 1) as Stamp & MAX_STAMP);
        reader.offset = offset;
        reader
    }

    /// The stamp that the next record counts from.
    pub fn previous_stamp(&self) -> Stamp {
        self.stamp
    }

    #[inline]
    fn integer(&mut self) -> Option<u64> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = *self.bytes.get(self.offset)?;
            self.offset += 1;
            value |= u64::from(byte & 0x7f).wrapping_shl(shift);
            if byte < 0x80 {
                return Some(value);
            }
            shift += 7;
        }
    }
}

impl Iterator for Reader<'_> {
    type Item = Record;

    #[inline]
    fn next(&mut self) -> Option<Record> {
        let head = self.integer()?;
        self.stamp = self.stamp.wrapping_add((head >> 1) as Stamp) & MAX_STAMP;
        let units = if head & 1 == 0 { 1 } else { self.integer()? };
        let mut record = Record::entry(self.stamp, units);
        if self.inner {
            record.page = self.integer()? as u32;
            record.pages = self.integer()? as u32;
        }
        Some(record)
    }
}

/// Records being encoded. `ROOM` leaves space for one record past a full node.
pub struct Writer<const ROOM: usize> {
    bytes: [u8; ROOM],
    len: usize,
    /// Where the last record starts.
    pub last: usize,
    stamp: Stamp,
}

pub type RecordWriter = Writer<MAX_RECORD>;
pub type NodeWriter = Writer<{ CAPACITY + MAX_RECORD }>;

impl<const ROOM: usize> Writer<ROOM> {
    #[inline]
    pub fn after(stamp: Stamp) -> Self {
        Self { bytes: [0; ROOM], len: 0, last: 0, stamp }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    #[inline]
    pub fn push(&mut self, record: Record, height: u8) {
        let gap = ((record.stamp - self.stamp) & MAX_STAMP) as u64;
        (self.last, self.stamp) = (self.len, record.stamp);
        self.integer(gap << 1 | u64::from(record.units != 1));
        if record.units != 1 {
            self.integer(record.units);
        }
        if height > 0 {
            self.integer(record.page.into());
            self.integer(record.pages.into());
        }
    }

    #[inline]
    fn integer(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes[self.len] = value as u8 | 0x80;
            self.len += 1;
            value >>= 7;
        }
        self.bytes[self.len] = value as u8;
        self.len += 1;
    }
}

impl NodeWriter {
    /// Encodes `records`, if they fit one node.
    pub fn encode(records: &[Record], height: u8) -> Option<Self> {
        let mut writer = Self::after(0);
        for &record in records {
            writer.push(record, height);
            if writer.len > CAPACITY {
                return None;
            }
        }
        Some(writer)
    }

    /// Copies the node, length byte first, to the start of `page`.
    pub fn copy_to(&self, page: &mut [u8]) {
        page[0] = self.len as u8;
        page[1..=self.len].copy_from_slice(self.bytes());
    }
}
