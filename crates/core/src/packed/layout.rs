//! A head as bytes: a prefix, the tail's records, a trailer, and zeros.
//!
//! What seldom changes is in the prefix. What every charge changes is in the trailer, right after
//! the newest record, so that one short write covers both. `docs/storage.md` gives the bytes.

use super::head::{Cursor, FULL_HEAD, Head, MAX_HEIGHT, MAX_MARKS, Names, Root, Space};
use super::node::{CAPACITY, PAGE};
use crate::ledger::{Ban, Salt};
use crate::values::{MAX_STAMP, Stamp};

const MAGIC: [u8; 3] = *b"\xffSW";
const FORMAT: u8 = 2;

// The bits that say which sections the prefix has.
const HAS_PAGES: u64 = 1;
const HAS_NAMES: u64 = 2;
const HAS_BAN: u64 = 4;
const REWOUND: u64 = 8;

const TRAILER: usize = 35;
const MARK: usize = 17;

/// Why some bytes are not a packed ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Foreign,
    /// Written in a format that this release does not know.
    Version(u8),
    Damaged,
}

/// Little-endian integers, read in turn. Past the end they are 0.
struct Decoder<'a>(&'a [u8]);

impl Decoder<'_> {
    #[inline(always)]
    fn take<const LEN: usize>(&mut self) -> u64 {
        let word = match (self.0.first_chunk(), self.0.first_chunk::<LEN>()) {
            (Some(word), _) => *word,
            (None, Some(bytes)) => std::array::from_fn(|index| *bytes.get(index).unwrap_or(&0)),
            (None, None) => return 0,
        };
        self.0 = &self.0[LEN..];
        u64::from_le_bytes(word) & u64::MAX >> (64 - 8 * LEN)
    }

    #[inline(always)]
    fn stamp(&mut self) -> Stamp {
        self.take::<6>() as Stamp & MAX_STAMP
    }

    #[inline(always)]
    fn root(&mut self) -> Root {
        Root { page: self.take::<3>() as u32, height: (self.take::<1>() as u8).min(MAX_HEIGHT) }
    }

    #[inline(always)]
    fn cursor(&mut self) -> Cursor {
        Cursor { before: self.take::<7>(), stamp: self.stamp(), offset: self.take::<4>() as usize }
    }
}

/// Writes little-endian integers, each of the given length, and moves past them.
#[inline(always)]
fn put<const N: usize>(bytes: &mut &mut [u8], fields: [(u64, usize); N]) {
    let (mut start, rest) =
        std::mem::take(bytes).split_at_mut(fields.iter().map(|field| field.1).sum());
    for (value, len) in fields {
        // A whole word is quicker to store, and the next field overwrites what is too much.
        let stored = if start.len() < 8 { len } else { 8 };
        start[..stored].copy_from_slice(&value.to_le_bytes()[..stored]);
        start = &mut start[len..];
    }
    *bytes = rest;
}

impl Head {
    /// The fewest bytes that a value can have.
    pub const MIN_VALUE: usize = 45;

    /// Fills a blank head from `value`.
    #[inline(always)]
    pub fn read(&mut self, value: &[u8]) -> Result<(), Unreadable> {
        let stored_len = match value.split_first_chunk::<4>() {
            Some((&[magic @ .., format], rest))
                if magic == MAGIC && value.len() >= Self::MIN_VALUE =>
            {
                match format {
                    FORMAT => self.read_format_2(value).ok_or(Unreadable::Damaged)?,
                    1 => self.read_format_1(Decoder(rest), value.len()),
                    _ => return Err(Unreadable::Version(format)),
                }
            }
            _ => return Err(Unreadable::Foreign),
        };
        let is_whole = stored_len as u16 == value.len() as u16
            && self.tail.end <= value.len()
            && (self.space.top == 0 || self.offset_of(self.space.top) < value.len());
        let is_sane = self.front.stamp <= self.newest && (self.total > 0 || self.ban.is_some());
        if is_whole && is_sane { Ok(()) } else { Err(Unreadable::Damaged) }
    }

    /// Gives the low bits of the length that the value was written with.
    #[inline(always)]
    fn read_format_2(&mut self, value: &[u8]) -> Option<u64> {
        let mut prefix = Decoder(&value[4..]);
        self.len = 4 * prefix.take::<1>() as usize;
        let sections = prefix.take::<1>();
        self.salt = Salt::from_bits(prefix.take::<3>());
        if sections & HAS_PAGES != 0 {
            self.log = prefix.root();
            let [top, free, list] = [(); 3].map(|()| prefix.take::<3>() as u32);
            self.space = Space { top, free, list, listed: prefix.take::<1>() as u8 };
        }
        if sections & HAS_NAMES != 0 {
            let (root, secret, is_rewound) =
                (prefix.root(), prefix.take::<8>(), sections & REWOUND != 0);
            self.names = Some(Names { root, secret, is_rewound, ..Names::default() });
        }
        if sections & HAS_BAN != 0 {
            let [until, usage_expiry, first_strike] = [(); 3].map(|()| prefix.stamp());
            self.ban =
                Some(Ban { until, usage_expiry, first_strike, strikes: prefix.take::<4>() as u32 });
        }

        let head = value.get(..self.len).filter(|head| head.len() <= FULL_HEAD)?;
        let words = head.as_rchunks::<16>().1;
        let last = words.iter().rposition(|&word| word != [0; 16])?;
        let blank = 16 * (words.len() - 1 - last)
            + u128::from_le_bytes(words[last]).leading_zeros() as usize / 8;
        self.end = head.len() - blank;
        let marks = usize::from(head[self.end - 1] - 1);
        self.tail = value.len() - prefix.0.len()..self.end.checked_sub(self.trailer_len(marks))?;
        if marks > MAX_MARKS || self.tail.end.checked_sub(self.tail.start)? > CAPACITY {
            return None;
        }
        let mut trailer = Decoder(&head[self.tail.end..]);
        for _ in 0..marks {
            self.marks.push(trailer.cursor());
        }
        if let Some(names) = &mut self.names {
            (names.floor, names.newest) = (trailer.stamp() - 1, trailer.stamp());
        }
        let mut trailer = Decoder(trailer.0.first_chunk::<TRAILER>()?);
        (self.total, self.front, self.newest) =
            (trailer.take::<7>(), trailer.cursor(), trailer.stamp());
        self.last = trailer.take::<1>() as usize;
        Some(trailer.take::<3>())
    }

    /// Format 1 had a 44-byte header, then the tail as a page.
    #[cold]
    fn read_format_1(&mut self, mut header: Decoder<'_>, value_len: usize) -> u64 {
        (self.len, self.is_format_1, self.salt) = (FULL_HEAD, true, Salt::new(0, true));
        let (total, before, stamp) = (header.take::<8>(), header.take::<8>(), header.stamp());
        (self.total, self.front) =
            (total, Cursor { before, stamp, offset: header.take::<4>() as usize });
        self.newest = header.stamp();
        let (page, stored_len) = (header.take::<4>() as u32, header.take::<2>());
        self.log = Root { page, height: (header.take::<1>() as u8).min(MAX_HEIGHT) };
        self.last = header.take::<1>() as usize;
        self.tail = Self::MIN_VALUE..Self::MIN_VALUE + header.take::<1>() as usize;
        self.space.top = (value_len.saturating_sub(FULL_HEAD) / PAGE) as u32;
        stored_len
    }

    #[inline]
    pub fn offset_of(&self, page: u32) -> usize {
        self.len + (page as usize - 1) * PAGE
    }

    #[inline]
    fn has_pages(&self) -> bool {
        self.space.top > 0 || self.names.is_some()
    }

    #[inline]
    pub fn prefix_len(&self) -> usize {
        let sections =
            [(self.has_pages(), 14), (self.names.is_some(), 12), (self.ban.is_some(), 22)];
        9 + sections.iter().map(|&(is_there, len)| usize::from(is_there) * len).sum::<usize>()
    }

    #[inline]
    pub fn trailer_len(&self, marks: usize) -> usize {
        TRAILER + marks * MARK + usize::from(self.names.is_some()) * 12
    }

    pub fn write_prefix(&self, mut bytes: &mut [u8]) {
        let (bytes, Self { log, space, names, ban, .. }) = (&mut bytes, self);
        let is_rewound = names.is_some_and(|names| names.is_rewound);
        let sections = [
            (self.has_pages(), HAS_PAGES),
            (names.is_some(), HAS_NAMES),
            (ban.is_some(), HAS_BAN),
            (is_rewound, REWOUND),
        ];
        let sections = sections.iter().map(|&(is_there, bit)| u64::from(is_there) * bit).sum();
        put(bytes, MAGIC.map(|byte| (byte.into(), 1)));
        put(
            bytes,
            [(FORMAT.into(), 1), (self.len as u64 / 4, 1), (sections, 1), (self.salt.bits(), 3)],
        );
        if self.has_pages() {
            put(bytes, [(log.page.into(), 3), (log.height.into(), 1)]);
            put(bytes, [space.top, space.free, space.list].map(|page| (page.into(), 3)));
            put(bytes, [(space.listed.into(), 1)]);
        }
        if let Some(Names { root, secret, .. }) = *names {
            put(bytes, [(root.page.into(), 3), (root.height.into(), 1), (secret, 8)]);
        }
        if let Some(ban) = ban {
            put(
                bytes,
                [ban.until, ban.usage_expiry, ban.first_strike]
                    .map(|time| (time.clamp(0, MAX_STAMP) as u64, 6)),
            );
            put(bytes, [(ban.strikes.into(), 4)]);
        }
    }

    /// The value's length shows a later truncation. The last byte is never 0, so it can be found.
    #[inline]
    pub fn write_trailer(&self, mut bytes: &mut [u8], value_len: usize) {
        let bytes = &mut bytes;
        let cursor = |cursor: &Cursor| {
            [(cursor.before, 7), (cursor.stamp as u64, 6), (cursor.offset as u64, 4)]
        };
        self.marks.iter().for_each(|mark| put(bytes, cursor(mark)));
        if let Some(names) = &self.names {
            put(bytes, [((names.floor + 1) as u64, 6), (names.newest as u64, 6)]);
        }
        let [before, stamp, offset] = cursor(&self.front);
        let (newest, last, marks) = (self.newest as u64, self.last as u64, self.marks.len() as u64);
        put(
            bytes,
            [
                (self.total, 7),
                before,
                stamp,
                offset,
                (newest, 6),
                (last, 1),
                (value_len as u64, 3),
                (marks + 1, 1),
            ],
        );
        if !bytes.is_empty() {
            bytes.fill(0);
        }
    }
}
