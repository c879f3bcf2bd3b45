//! A node of a tree: a length byte, then records in key order.
//!
//! A record is LEB128 integers: `(key - previous key) * 2 + (units != 1)`, then `units` unless it
//! is 1. The first record counts from 0. In the log's leaves and tail, the key is a stamp. Above
//! the leaves, a record stands for a subtree: it has the subtree's last key and the sum of its
//! units, then its page, and how many pages and entries it has.
//!
//! Reading is total: any bytes give at most 255 records, with keys in range.

use std::ops::Range;

use crate::values::MAX_STAMP;

pub const PAGE: usize = 256;

/// The most bytes of records in a node.
pub const CAPACITY: usize = PAGE - 1;

const MAX_RECORD: usize = 7 + 10 + 3 * 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub key: i64,
    pub units: u64,
    pub page: u32,
    pub pages: u32,
    pub entries: u32,
}

impl Record {
    #[inline]
    pub fn entry(key: i64, units: u64) -> Self {
        Self { key, units, page: 0, pages: 0, entries: 1 }
    }

    /// The record that stands for a node in its parent.
    pub fn summary(page: u32, records: impl IntoIterator<Item = Self>) -> Self {
        records.into_iter().fold(Self { page, pages: 1, ..Self::default() }, |sum, record| Self {
            key: record.key,
            units: sum.units.saturating_add(record.units),
            pages: sum.pages.saturating_add(record.pages),
            entries: sum.entries.saturating_add(record.entries),
            page,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Leaf,
    Inner,
    /// Format 1 did not count a subtree's entries.
    InnerOfFormat1,
}

/// Reads the LEB128 integer at `offset`, and moves past it.
#[inline(always)]
pub fn read_integer(bytes: &[u8], offset: &mut usize) -> Option<u64> {
    let mut next = || bytes.get(*offset).map(|&byte| u64::from(byte)).inspect(|_| *offset += 1);
    // Nearly all have one byte or two, which are quicker without the loop.
    let first = next()?;
    if first < 0x80 {
        return Some(first);
    }
    let mut byte = next()?;
    let (mut value, mut shift) = (first & 0x7f | (byte & 0x7f) << 7, 14u32);
    while byte >= 0x80 {
        byte = next()?;
        value |= (byte & 0x7f).wrapping_shl(shift);
        shift += 7;
    }
    Some(value)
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
    (0..count).for_each(|_| _ = read_integer(bytes, &mut offset));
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

/// Writes a LEB128 integer at `offset`, and moves past it.
#[inline(always)]
pub fn write_integer(bytes: &mut [u8], offset: &mut usize, mut value: u64) {
    while value >= 0x80 {
        bytes[*offset] = value as u8 | 0x80;
        *offset += 1;
        value >>= 7;
    }
    bytes[*offset] = value as u8;
    *offset += 1;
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
    #[inline]
    pub fn new(value: &'a [u8], records: Range<usize>, level: Level) -> Self {
        Self {
            bytes: &value[..records.end.min(value.len())],
            offset: records.start,
            previous: 0,
            level,
        }
    }

    /// Reads entries from the first of `records`, whose stamp is known to be `stamp`.
    #[inline]
    pub fn resume(value: &'a [u8], records: Range<usize>, stamp: i64) -> Self {
        let mut reader = Self::new(value, records.clone(), Level::Leaf);
        let head = read_integer(reader.bytes, &mut { records.start }).unwrap_or(0);
        reader.previous = stamp - ((head >> 1) as i64 & MAX_STAMP);
        reader
    }

    /// The bytes of the records that are left.
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.offset..).unwrap_or_default()
    }

    /// Passes over the records with keys below `key`, but not the last record, and decodes only their keys.
    #[inline]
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
            let Some(head) = read_integer(self.bytes, &mut offset) else { return self };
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

    /// Where the record just read has its last integer.
    pub fn last_place(&self) -> Range<usize> {
        let before = &self.bytes[..self.offset - 1];
        before.iter().rposition(|&byte| byte < 0x80).map_or(0, |end| end + 1)..self.offset
    }

    /// Where the next record has its units, unless they are left out.
    pub fn units_place(&self) -> Option<Range<usize>> {
        let mut offset = self.offset;
        read_integer(self.bytes, &mut offset).filter(|head| head & 1 == 1)?;
        let start = offset;
        read_integer(self.bytes, &mut offset).map(|_| start..offset)
    }
}

impl Iterator for Reader<'_> {
    type Item = Record;

    #[inline(always)]
    fn next(&mut self) -> Option<Record> {
        let mut integer = || read_integer(self.bytes, &mut self.offset);
        let head = integer()?;
        self.previous = self.previous.wrapping_add((head >> 1) as i64) & MAX_STAMP;
        let mut record = Record::entry(self.previous, if head & 1 == 0 { 1 } else { integer()? });
        if self.level != Level::Leaf {
            (record.page, record.pages) = (integer()? as u32, integer()? as u32);
            if self.level == Level::Inner {
                record.entries = integer()? as u32;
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
    #[inline]
    pub fn after(previous: i64) -> Self {
        Self { bytes: [0; ROOM], len: 0, last: 0, previous }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    #[inline(always)]
    pub fn push(&mut self, record: Record, level: Level) {
        let gap = ((record.key - self.previous) & MAX_STAMP) as u64;
        (self.last, self.previous) = (self.len, record.key);
        let mut integer = |value| write_integer(&mut self.bytes, &mut self.len, value);
        integer(gap << 1 | u64::from(record.units != 1));
        if record.units != 1 {
            integer(record.units);
        }
        if level != Level::Leaf {
            [record.page, record.pages, record.entries]
                .into_iter()
                .for_each(|value| integer(value.into()));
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
