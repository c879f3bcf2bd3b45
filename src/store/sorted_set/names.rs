//! The members that a sorted set gains once it has seen a cost other than 1.
//!
//! They all start with the set's tag: `~` and 12 random hex digits, drawn after every ID then in
//! the set was chosen. A later ID that starts with the tag is stored as a named entry. So no ID is
//! ever read as bookkeeping.
//! `docs/storage.md` lists the members.

use arrayvec::ArrayVec;
use sliding_window_core::{Id, Units, syntax};

use super::ids;
use crate::host::Text;

pub const HEADER_SCORE: i64 = -(1 << 52);

const TAG_LEN: usize = 13;
const HEADER: &[u8; 3] = b"#1 ";
const GENERATED: u8 = b'+';
const NAMED: u8 = b'*';
const INDEX: u8 = b'@';

#[derive(Clone, Copy, Debug)]
pub struct Tag([u8; TAG_LEN]);

/// What a member at a stamp stands for.
pub struct Weight<'m> {
    pub units: u64,
    /// The ID, if an index must go when this member does.
    pub indexed: Option<&'m [u8]>,
}

impl Tag {
    pub fn random() -> Self {
        let bits = ids::random();
        Self(std::array::from_fn(|at| match at {
            0 => b'~',
            _ => b"0123456789abcdef"[(bits >> (4 * at)) as usize & 15],
        }))
    }

    /// Splits a header into its tag and its numbers.
    #[inline]
    pub fn of_header(member: &[u8]) -> Option<(Self, &[u8])> {
        let (tag, rest) = member.split_first_chunk().filter(|(tag, _)| tag[0] == b'~')?;
        Some((Self(*tag), rest.strip_prefix(HEADER)?))
    }

    #[inline]
    pub fn header_prefix(self) -> [u8; TAG_LEN + HEADER.len()] {
        std::array::from_fn(|at| if at < TAG_LEN { self.0[at] } else { HEADER[at - TAG_LEN] })
    }

    #[inline]
    pub fn starts(self, id: &[u8]) -> bool {
        id.starts_with(&self.0)
    }

    #[inline]
    pub fn generated(self, id: &[u8]) -> Text {
        self.member(&[&[GENERATED], id])
    }

    pub fn named(self, units: u64, id: &[u8]) -> Text {
        self.member(&[&[NAMED], itoa::Buffer::new().format(units).as_bytes(), b":", id])
    }

    pub fn index(self, id: &[u8]) -> Text {
        self.member(&[&[INDEX], id])
    }

    #[inline]
    pub fn weigh(self, member: &[u8]) -> Weight<'_> {
        let tagged = || {
            let (&kind, rest) = member.strip_prefix(&self.0)?.split_first()?;
            if kind == GENERATED {
                return Some(Weight { units: ids::cost_in(rest)?, indexed: None });
            }
            let colon = rest.iter().take(20).position(|&byte| byte == b':')?;
            let units =
                syntax::integer(&rest[..colon]).filter(|&units| units <= Units::MAX.get())?;
            let id = Id::new(&rest[colon + 1..]).ok()?.bytes();
            Some(Weight { units, indexed: Some(id) })
        };
        tagged().unwrap_or(Weight { units: 1, indexed: None })
    }

    #[inline]
    fn member(self, parts: &[&[u8]]) -> Text {
        let mut member = ArrayVec::<u8, { TAG_LEN + 22 + Id::MAX_LEN }>::new();
        for part in [&self.0[..]].iter().chain(parts) {
            member.try_extend_from_slice(part).expect("an ID of at most 256 bytes");
        }
        Text::new(&member)
    }
}
