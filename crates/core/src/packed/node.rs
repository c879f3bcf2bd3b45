//! A node of a tree: a length byte, then records in key order.
//!
//! A record is LEB128 integers: `(key - previous key) * 2 + (units != 1)`, then `units` unless it
//! is 1. The first record counts from 0. In the log's leaves and tail, the key is a stamp. Above
//! the leaves, a record stands for a subtree: it has the subtree's last key and the sum of its
//! units, then its page, how many pages it has, and a number that only format 2 had a use for.
//!
//! Reading is total: any bytes give at most 255 records, with keys in range.

use std::ops::Range;

use crate::limit::MAX_STAMP;
use crate::varint;

pub const PAGE: usize = 256;

/// The most bytes of records in a node.
pub const CAPACITY: usize = PAGE - 1;

const MAX_RECORD: usize = 7 + 10 + 2 * 5 + 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub key: i64,
    pub units: u64,
    pub page: u32,
    pub pages: u32,
}

impl Record {
    pub fn entry(key: i64, units: u64) -> Self {
        Self { key, units, page: 0, pages: 0 }
    }

    /// The record that stands for a node in its parent.
    pub fn summary(page: u32, records: impl IntoIterator<Item = Self>) -> Self {
        records.into_iter().fold(Self { page, pages: 1, ..Self::default() }, |sum, record| Self {
            key: record.key,
            units: sum.units.saturating_add(record.units),
            pages: sum.pages.saturating_add(record.pages),
            page,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Leaf,
    Inner,
    /// Its records lack the last number.
    InnerOfFormat1,
}

/// The offset after `count` integers. The last byte of each is the one with no high bit.
#[inline(always)]
fn skip_integers(bytes: &[u8], mut offset: usize, count: u32) -> usize {
    let word = bytes
        .get(offset..)
        .and_then(<[u8]>::first_chunk)
        .map_or(u64::MAX, |&word| u64::from_le_bytes(word));
    let ends =
        (1..count).fold(!word & 0x8080_8080_8080_8080, |ends, _| ends & ends.wrapping_sub(1));
    if count > 0 && ends != 0 {
        return offset + ends.trailing_zeros() as usize / 8 + 1;
    }
    (0..count).for_each(|_| _ = varint::read(bytes, &mut offset));
    offset
}

/// The sum of the next eight records' gaps, if each is one byte, as in a busy log, and more follow.
#[inline(always)]
fn eight_gaps(records: &[u8]) -> Option<i64> {
    let &[word @ .., _] = records.first_chunk::<9>()?;
    let word = Some(u64::from_le_bytes(word)).filter(|word| word & 0x8181_8181_8181_8181 == 0)?;
    let pairs = (word + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
    Some((pairs.wrapping_mul(0x0001_0001_0001_0001) >> 49) as i64)
}

/// Iterates over a node's records.
#[derive(Clone)]
pub struct Reader<'a> {
    /// The value, up to the end of the records.
    bytes: &'a [u8],
    /// Where the next record starts in the value.
    pub offset: usize,
    /// The key that the next record counts from.
    pub previous: i64,
    level: Level,
}

impl<'a> Reader<'a> {
    pub fn new(value: &'a [u8], records: Range<usize>, level: Level) -> Self {
        Self {
            bytes: &value[..records.end.min(value.len())],
            offset: records.start,
            previous: 0,
            level,
        }
    }

    /// Reads entries from the first of `records`, whose stamp is known to be `stamp`.
    #[inline(always)]
    pub fn resume(value: &'a [u8], records: Range<usize>, stamp: i64) -> Self {
        let mut reader = Self::new(value, records.clone(), Level::Leaf);
        let head = varint::read(reader.bytes, &mut { records.start }).unwrap_or(0);
        reader.previous = stamp - ((head >> 1) as i64 & MAX_STAMP);
        reader
    }

    /// The bytes of the records that are left.
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.offset..).unwrap_or_default()
    }

    /// Passes over the records with keys below `key`, but not the last record, and decodes only their keys.
    pub fn seek(self, key: i64) -> Self {
        match self.level {
            Level::Leaf => self.seek_past::<0>(key),
            Level::InnerOfFormat1 => self.seek_past::<2>(key),
            Level::Inner => self.seek_past::<3>(key),
        }
    }

    /// Each record has `FIELDS` integers after its units.
    #[inline(always)]
    fn seek_past<const FIELDS: u32>(mut self, key: i64) -> Self {
        loop {
            let mut offset = self.offset;
            let Some(head) = varint::read(self.bytes, &mut offset) else { return self };
            let found = self.previous.wrapping_add((head >> 1) as i64) & MAX_STAMP;
            offset = match head & 1 {
                0 => skip_integers(self.bytes, offset, FIELDS),
                _ => skip_integers(self.bytes, offset, FIELDS + 1),
            };
            if found >= key || offset >= self.bytes.len() {
                return self;
            }
            (self.offset, self.previous) = (offset, found);
            while FIELDS == 0
                && head & !0x7e == 0
                && let Some(gaps) = eight_gaps(self.rest())
                && self.previous + gaps < key
            {
                (self.offset, self.previous) = (self.offset + 8, self.previous + gaps);
            }
        }
    }

    /// Where the next record has its units, unless they are left out.
    pub fn units_place(&self) -> Option<Range<usize>> {
        let mut offset = self.offset;
        varint::read(self.bytes, &mut offset).filter(|head| head & 1 == 1)?;
        let start = offset;
        varint::read(self.bytes, &mut offset).map(|_| start..offset)
    }
}

impl Iterator for Reader<'_> {
    type Item = Record;

    #[inline(always)]
    fn next(&mut self) -> Option<Record> {
        let mut integer = || varint::read(self.bytes, &mut self.offset);
        let head = integer()?;
        self.previous = self.previous.wrapping_add((head >> 1) as i64) & MAX_STAMP;
        let mut record = Record::entry(self.previous, if head & 1 == 0 { 1 } else { integer()? });
        if self.level != Level::Leaf {
            (record.page, record.pages) = (integer()? as u32, integer()? as u32);
            if self.level == Level::Inner {
                integer()?;
            }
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
    previous: i64,
}

pub type RecordWriter = Writer<MAX_RECORD>;
pub type NodeWriter = Writer<{ CAPACITY + MAX_RECORD }>;

impl<const ROOM: usize> Writer<ROOM> {
    pub fn after(previous: i64) -> Self {
        Self { bytes: [0; ROOM], len: 0, last: 0, previous }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    #[inline(always)]
    pub fn push(&mut self, record: Record, level: Level) {
        let gap = ((record.key - self.previous) & MAX_STAMP) as u64;
        (self.last, self.previous) = (self.len, record.key);
        let mut integer = |value| varint::write(&mut self.bytes, &mut self.len, value);
        integer(gap << 1 | u64::from(record.units != 1));
        if record.units != 1 {
            integer(record.units);
        }
        if level != Level::Leaf {
            [record.page, record.pages, 0].into_iter().for_each(|value| integer(value.into()));
        }
    }
}

impl NodeWriter {
    /// Encodes as many of `records` as fit one node, and says how many those are.
    pub fn fill(records: &[Record], level: Level) -> (Self, usize) {
        let mut writer = Self::after(0);
        for (count, &record) in records.iter().enumerate() {
            let last = writer.last;
            writer.push(record, level);
            if writer.len > CAPACITY {
                (writer.len, writer.last) = (writer.last, last);
                return (writer, count);
            }
        }
        (writer, records.len())
    }

    /// Adds records that are encoded already. The last of them starts `last_len` from their end.
    pub fn extend(&mut self, records: &[u8], last_len: usize) {
        if !records.is_empty() {
            self.bytes[self.len..][..records.len()].copy_from_slice(records);
            self.len += records.len();
            self.last = self.len.saturating_sub(last_len);
        }
    }
}
