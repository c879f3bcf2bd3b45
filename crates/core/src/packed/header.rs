//! The fixed first bytes of a packed value. Integers are little-endian.

use super::node::PAGE;
use crate::{MAX_STAMP, Stamp};

pub const HEADER: usize = 44;

const MAGIC: [u8; 3] = *b"\xffSW";
const VERSION: u8 = 1;

/// Far above what the largest value needs. It bounds every descent of a damaged tree.
const MAX_HEIGHT: u8 = 12;

/// Why some bytes are not a packed ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Foreign,
    /// Written in a format that this release does not know.
    Version(u8),
    Damaged,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    /// The units of all live entries. 0 only when there is no value.
    pub total: u64,
    pub front: Cursor,
    pub newest: Stamp,
    /// The page of the tree's root, or 0 for no tree.
    pub root: u32,
    /// Levels above the leaves.
    pub height: u8,
    /// Where the tail's last record starts among its records.
    pub last: u8,
}

/// The place of one entry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    /// Where its record starts in the value.
    pub offset: usize,
    pub stamp: Stamp,
    /// The units stored before it, dropped ones included.
    pub before: u64,
}

impl Header {
    /// The fewest bytes that a value can have.
    pub const MIN_VALUE: usize = HEADER + 1;

    /// Whether this is the default header, under which nothing stored is live.
    pub fn is_blank(&self) -> bool {
        self.front.offset == 0
    }

    #[inline]
    pub fn read(value: &[u8]) -> Result<Self, Unreadable> {
        let Some((bytes, [tail_len, pages @ ..])) = value.split_first_chunk::<HEADER>() else {
            return Err(Unreadable::Foreign);
        };
        if bytes[..3] != MAGIC {
            return Err(Unreadable::Foreign);
        }
        if bytes[3] != VERSION {
            return Err(Unreadable::Version(bytes[3]));
        }
        let field = |at: usize, len: usize| {
            let mut word = [0; 8];
            word[..len].copy_from_slice(&bytes[at..at + len]);
            u64::from_le_bytes(word)
        };
        let header = Self {
            total: field(4, 8),
            front: Cursor {
                before: field(12, 8),
                stamp: field(20, 6) as Stamp,
                offset: field(26, 4) as usize,
            },
            newest: field(30, 6) as Stamp,
            root: field(36, 4) as u32,
            height: bytes[42],
            last: bytes[43],
        };
        let whole = field(40, 2) as u16 == value.len() as u16
            && usize::from(*tail_len) <= pages.len()
            && if header.root == 0 { pages.len() < PAGE } else { (pages.len() + 1) % PAGE == 0 };
        let sane = header.total > 0
            && header.front.stamp <= header.newest
            && header.newest <= MAX_STAMP
            && header.front.offset > HEADER
            && header.height <= MAX_HEIGHT;
        if whole && sane { Ok(header) } else { Err(Unreadable::Damaged) }
    }

    /// Writes the header of a value of `value_len` bytes. The length shows a later truncation.
    #[inline]
    pub fn write(&self, bytes: &mut [u8], value_len: usize) {
        let bytes = &mut bytes[..HEADER];
        bytes[..3].copy_from_slice(&MAGIC);
        bytes[3] = VERSION;
        let mut field = |at: usize, len: usize, value: u64| {
            bytes[at..at + len].copy_from_slice(&value.to_le_bytes()[..len]);
        };
        field(4, 8, self.total);
        field(12, 8, self.front.before);
        field(20, 6, self.front.stamp as u64);
        field(26, 4, self.front.offset as u64);
        field(30, 6, self.newest as u64);
        field(36, 4, self.root.into());
        field(40, 2, value_len as u64);
        bytes[42] = self.height;
        bytes[43] = self.last;
    }
}
