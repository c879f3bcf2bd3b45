//! A format 1 sorted set with costs, which is only ever converted to the packed store.
//!
//! Its bookkeeping members start with a tag that is in its header. `docs/storage.md` lists them.

use sliding_window_core::engine::Held;
use sliding_window_core::limit::{Stamp, Units};
use sliding_window_core::{Error, syntax};

use super::{MAX_MOVED, SortedSet};
use crate::host::{Direction, Scores};

const HEADER_SCORE: f64 = -(1i64 << 52) as f64;

pub type Tag = [u8; 13];

impl SortedSet<'_> {
    /// Looks for the header.
    pub fn has_costs(&mut self) -> Result<bool, Error> {
        if self.has_early_strays {
            let place = Scores { above: HEADER_SCORE - 1.0, through: HEADER_SCORE };
            self.tag = self.key.members(place, Direction::Up).next().and_then(|(_, member)| {
                let (&tag, rest) = member.bytes().split_first_chunk()?;
                (tag[0] == b'~' && rest.starts_with(b"#1 ")).then_some(tag)
            });
        }
        match self.tag {
            Some(_) if self.len > 2 * MAX_MOVED => Err(Error::Full),
            tag => Ok(tag.is_some()),
        }
    }
}

/// The charge and the name of a member that has `tag`.
pub fn charge<'m>(tag: &Tag, member: &'m [u8], stamp: Stamp) -> Option<(Held, &'m [u8])> {
    let (units, name) = match member.strip_prefix(tag)? {
        [b'+', uuid @ ..] => (cost_in(uuid)?, uuid),
        [b'*', rest @ ..] => {
            let colon = rest.iter().take(20).position(|&byte| byte == b':')?;
            (syntax::integer(&rest[..colon])?, &rest[colon + 1..])
        }
        _ => return None,
    };
    // The first cost of a refunded receipt is in its name. That of a refunded ID is lost.
    let cost = cost_in(name).unwrap_or(0).min(Units::MAX.get()).max(units);
    (1..=Units::MAX.get())
        .contains(&units)
        .then_some((Held { cost, ..Held::new(stamp, units) }, name))
}

/// A generated receipt is a UUID of version 8 that ends in its cost.
fn cost_in(name: &[u8]) -> Option<u64> {
    let uuid = uuid::Uuid::try_parse_ascii(name).ok().filter(|uuid| uuid.get_version_num() == 8)?;
    Some(uuid.as_u128() as u64 & ((1 << 50) - 1))
}
