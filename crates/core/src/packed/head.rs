//! The start of a packed value, as it is held during a call.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::engine::Salt;
use crate::limit::Stamp;

/// The lengths that a head can have. They fill the server allocator's size classes: 104 does so with
/// a first name after it.
pub const HEAD_LENS: [usize; 7] = [60, 76, 92, 104, 156, 220, FULL_HEAD];
/// The head of a value with several pages, which would be dear to move, unless its notes need more.
pub const FULL_HEAD: usize = 312;
pub const LONGEST_HEAD: usize = 632;
/// What formats 1 and 2 had for a full head. It is kept, as making it longer would move every page.
pub const OLD_FULL_HEAD: usize = 300;
pub const MAX_MARKS: usize = 3;

/// Far above what the largest value needs. It bounds every descent of a damaged tree.
pub const MAX_HEIGHT: u8 = 12;

#[derive(Clone, Debug, Default)]
pub struct Head {
    /// Where the pages start. 0 for a missing key.
    pub len: usize,
    pub is_format_1: bool,
    pub salt: Salt,
    /// The notes in the value.
    pub notes: Range<usize>,
    /// Notes that are to take their place.
    pub new_notes: Option<Vec<u8>>,
    /// The tail's records in the value.
    pub tail: Range<usize>,
    /// Where the last of them starts, among them.
    pub last: usize,
    /// From here on, the head is zeros.
    pub end: usize,
    /// The units of all live entries.
    pub total: u64,
    /// The oldest live entry.
    pub front: Cursor,
    pub newest: Stamp,
    /// Entries near the start of the rule's shorter windows, to search from. The latest is first.
    pub marks: ArrayVec<Cursor, MAX_MARKS>,
    /// The tree of the entries before the tail.
    pub log: Root,
    pub space: Space,
    pub names: Option<Names>,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Root {
    /// Pages count from 1, and 0 is no tree.
    pub page: u32,
    /// Levels above the leaves.
    pub height: u8,
}

/// Which pages are in use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Space {
    /// The last page that has ever been.
    pub top: u32,
    /// How many of those are free.
    pub free: u32,
    /// The page that lists free subtrees, and how many it lists.
    pub list: u32,
    pub listed: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Names {
    pub root: Root,
    /// The key of the fingerprints.
    pub secret: u64,
    /// Names stamped at or before this are dead.
    pub floor: Stamp,
    pub newest: Stamp,
    /// When the last of them is forgotten, or `MAX_STAMP` if some last as long as their charges.
    pub lapse: i64,
    /// Whether a late clock has lowered the floor, so that a name may outlive its entry.
    pub is_rewound: bool,
}
