//! A head as bytes: a prefix, the tail's records, a trailer, and zeros.
//!
//! What seldom changes is in the prefix. What every charge changes is in the trailer, right after
//! the newest record, so that one short write covers both. `docs/storage.md` gives the bytes.

use super::head::{
    Cursor, Head, LONGEST_HEAD, MAX_HEIGHT, MAX_MARKS, Names, OLD_FULL_HEAD, Root, Space,
};
use super::node::{CAPACITY, PAGE};
use crate::engine::{Salt, notes};
use crate::limit::{MAX_STAMP, Stamp};
use crate::varint;

const MAGIC: [u8; 3] = *b"\xffSW";
const FORMAT: u8 = 3;

/// The part of the prefix that comes before the notes and their length.
const START: usize = 9;

// The bits that say which sections the prefix has.
const HAS_PAGES: u64 = 1;
const HAS_NAMES: u64 = 2;
const HAS_BAN_OF_FORMAT_2: u64 = 4;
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

    fn stamp(&mut self) -> Stamp {
        self.take::<6>() as Stamp & MAX_STAMP
    }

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
        let stored_len = match *value {
            [] => return Ok(()),
            [a, b, c, format, ..] if [a, b, c] == MAGIC && value.len() >= Self::MIN_VALUE => {
                match format {
                    2 | FORMAT => self.read_sections(value, format).ok_or(Unreadable::Damaged)?,
                    1 => self.read_format_1(Decoder(&value[4..]), value.len()),
                    _ => return Err(Unreadable::Version(format)),
                }
            }
            _ => return Err(Unreadable::Foreign),
        };
        let is_whole = stored_len as u16 == value.len() as u16
            && self.tail.end <= value.len()
            && (self.space.top == 0 || self.offset_of(self.space.top) < value.len());
        let is_sane = self.front.stamp <= self.newest
            && (self.total > 0 || notes::stand_alone(self.notes(value)));
        if is_whole && is_sane { Ok(()) } else { Err(Unreadable::Damaged) }
    }

    #[inline(always)]
    pub fn notes<'a>(&'a self, value: &'a [u8]) -> &'a [u8] {
        match &self.new_notes {
            Some(notes) => notes,
            None => &value[self.notes.clone()],
        }
    }

    /// Gives the low bits of the length that the value was written with. Format 2 had a section for
    /// a ban in place of the notes, and no lapse of the names.
    #[inline(always)]
    fn read_sections(&mut self, value: &[u8], format: u8) -> Option<u64> {
        let mut prefix = Decoder(&value[4..]);
        self.len = 4 * prefix.take::<1>() as usize;
        let sections = prefix.take::<1>();
        self.salt = Salt::from_bits(prefix.take::<3>());
        if format == FORMAT {
            let mut start = START;
            let len =
                varint::read(value, &mut start).filter(|&len| len <= notes::MAX_LEN as u64)?;
            self.notes = start..start + len as usize;
            prefix = Decoder(value.get(self.notes.end..)?);
        } else {
            self.new_notes = Some(Vec::new());
        }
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
        if sections & HAS_BAN_OF_FORMAT_2 != 0 {
            let [until, expiry, first] = [(); 3].map(|()| prefix.take::<6>());
            self.new_notes = Some(notes::of_format_2([until, expiry, first, prefix.take::<4>()]));
        }

        let head = value.get(..self.len).filter(|head| head.len() <= LONGEST_HEAD)?;
        let words = head.as_rchunks::<16>().1;
        let last = words.iter().rposition(|&word| word != [0; 16])?;
        let blank = 16 * (words.len() - 1 - last)
            + u128::from_le_bytes(words[last]).leading_zeros() as usize / 8;
        self.end = head.len() - blank;
        let (marks, lacks_lapse) = (usize::from(head[self.end - 1] - 1), format < FORMAT);
        let trailer_len =
            self.trailer_len(marks) - 6 * usize::from(lacks_lapse && self.names.is_some());
        self.tail = value.len() - prefix.0.len()..self.end.checked_sub(trailer_len)?;
        if marks > MAX_MARKS || self.tail.end.checked_sub(self.tail.start)? > CAPACITY {
            return None;
        }
        let mut trailer = Decoder(&head[self.tail.end..]);
        for _ in 0..marks {
            self.marks.push(trailer.cursor());
        }
        if let Some(names) = &mut self.names {
            (names.floor, names.newest) = (trailer.stamp() - 1, trailer.stamp());
            names.lapse = if lacks_lapse { MAX_STAMP } else { trailer.stamp() };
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
        (self.len, self.is_format_1, self.salt) = (OLD_FULL_HEAD, true, Salt::new(0, true));
        let (total, before, stamp) = (header.take::<8>(), header.take::<8>(), header.stamp());
        (self.total, self.front) =
            (total, Cursor { before, stamp, offset: header.take::<4>() as usize });
        self.newest = header.stamp();
        let (page, stored_len) = (header.take::<4>() as u32, header.take::<2>());
        self.log = Root { page, height: (header.take::<1>() as u8).min(MAX_HEIGHT) };
        self.last = header.take::<1>() as usize;
        self.tail = Self::MIN_VALUE..Self::MIN_VALUE + header.take::<1>() as usize;
        self.space.top = (value_len.saturating_sub(OLD_FULL_HEAD) / PAGE) as u32;
        stored_len
    }

    pub fn offset_of(&self, page: u32) -> usize {
        self.len + (page as usize - 1) * PAGE
    }

    fn has_pages(&self) -> bool {
        self.space.top > 0 || self.names.is_some()
    }

    pub fn prefix_len(&self) -> usize {
        let notes = self.new_notes.as_ref().map_or(self.notes.len(), Vec::len);
        let sections = 14 * usize::from(self.has_pages()) + 12 * usize::from(self.names.is_some());
        START + 1 + usize::from(notes > 127) + notes + sections
    }

    pub fn trailer_len(&self, marks: usize) -> usize {
        TRAILER + marks * MARK + usize::from(self.names.is_some()) * 18
    }

    /// Fills `bytes`, of the prefix's length, with what is to take the place of that in `value`.
    pub fn write_prefix(&mut self, bytes: &mut [u8], value: &[u8]) {
        let (notes, mut start) = (self.notes(value), START);
        varint::write(bytes, &mut start, notes.len() as u64);
        let place = start..start + notes.len();
        bytes[place.clone()].copy_from_slice(notes);
        (self.notes, self.new_notes) = (place, None);

        let Self { log, space, names, .. } = *self;
        let sections = u64::from(self.has_pages()) * HAS_PAGES
            + names.map_or(0, |names| HAS_NAMES + u64::from(names.is_rewound) * REWOUND);
        let (len, first) = (self.len as u64 / 4, &mut &mut bytes[..START]);
        put(first, MAGIC.map(|byte| (byte.into(), 1)));
        put(first, [(FORMAT.into(), 1), (len, 1), (sections, 1), (self.salt.bits(), 3)]);
        let bytes = &mut &mut bytes[self.notes.end..];
        if self.has_pages() {
            put(bytes, [(log.page.into(), 3), (log.height.into(), 1)]);
            put(bytes, [space.top, space.free, space.list].map(|page| (page.into(), 3)));
            put(bytes, [(space.listed.into(), 1)]);
        }
        if let Some(Names { root, secret, .. }) = names {
            put(bytes, [(root.page.into(), 3), (root.height.into(), 1), (secret, 8)]);
        }
    }

    /// The value's length shows a later truncation. The last byte is never 0, so it can be found.
    pub fn write_trailer(&self, mut bytes: &mut [u8], value_len: usize) {
        let bytes = &mut bytes;
        let cursor = |cursor: &Cursor| {
            [(cursor.before, 7), (cursor.stamp as u64, 6), (cursor.offset as u64, 4)]
        };
        self.marks.iter().for_each(|mark| put(bytes, cursor(mark)));
        if let Some(names) = &self.names {
            put(bytes, [names.floor + 1, names.newest, names.lapse].map(|time| (time as u64, 6)));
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
