//! The field that marks a hash as a limiter's. It holds the newest bucket itself, so the usual
//! charge uses no other. `docs/storage.md` gives its bytes.

use sliding_window_core::engine::{Salt, notes};
use sliding_window_core::limit::{MAX_STAMP, Stamp};
use sliding_window_core::packed::Unreadable;
use sliding_window_core::{syntax, varint};
use smallvec::SmallVec;

use crate::host::{Kept, Key, Text};

#[derive(Clone, Debug, Default)]
pub struct Header {
    /// 0 for a key with no buckets.
    pub total: u64,
    pub oldest: Stamp,
    pub newest: Bucket,
    /// The stamp of the bucket before the newest, or the newest's own if there is none.
    pub previous: Stamp,
    /// Whether the newest has moved up since that one was linked to it.
    pub has_moved: bool,
    pub salt: Salt,
    pub notes: SmallVec<[u8; 32]>,
    /// The header's field, if that is of an earlier format.
    pub old_field: Option<&'static [u8]>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Bucket {
    pub stamp: Stamp,
    pub units: u64,
}

pub fn field<'a>(key: &Key<'a>) -> &'a Text {
    static FIELD: Kept = Kept::new();
    FIELD.get(key, || Text::new(b"sw:3"))
}

impl Header {
    pub fn read(key: &Key<'_>) -> Result<Self, Unreadable> {
        let Some(value) = key.hash_get(field(key)) else { return Self::read_old(key) };
        let (bytes, mut offset) = (value.bytes(), 0);
        let [total, span, newest, units, gap, salt] =
            [(); 6].map(|()| varint::read(bytes, &mut offset).unwrap_or(u64::MAX));
        let notes = &bytes[offset..];
        if notes.len() > notes::MAX_LEN || notes::stand_alone(notes) {
            return Err(Unreadable::Damaged);
        }
        let header = Self::new([total, span, newest, units, gap / 2], Salt::from_bits(salt))?;
        Ok(Self { has_moved: gap % 2 == 1, notes: SmallVec::from_slice(notes), ..header })
    }

    /// Formats 1 and 2 had decimal numbers. Format 1 had the oldest stamp for the span, and no salt.
    #[cold]
    fn read_old(key: &Key<'_>) -> Result<Self, Unreadable> {
        let get = |field: &'static [u8]| Some((field, key.hash_get(&Text::new(field))?));
        let (field, value) = get(b"sw:2").or_else(|| get(b"sw:1")).ok_or(Unreadable::Foreign)?;
        let [total, span, newest, units, gap, ref rest @ ..] = decimals(&value)[..] else {
            return Err(Unreadable::Damaged);
        };
        let (span, salt) = match field {
            b"sw:1" => (newest.wrapping_sub(span), Salt::new(rand::random(), true)),
            _ => (span, Salt::from_bits(rest.first().copied().unwrap_or(0))),
        };
        Ok(Self { old_field: Some(field), ..Self::new([total, span, newest, units, gap], salt)? })
    }

    fn new([total, span, newest, units, gap]: [u64; 5], salt: Salt) -> Result<Self, Unreadable> {
        let is_sane = [total, units].iter().all(|units| (1..1 << 60).contains(units));
        if !is_sane || span > newest || newest.max(gap) > MAX_STAMP as u64 {
            return Err(Unreadable::Damaged);
        }
        let newest = Bucket { stamp: newest as Stamp, units };
        let [oldest, previous] = [span, gap].map(|distance| newest.stamp - distance as Stamp);
        Ok(Self { total, oldest, newest, previous, salt, ..Self::default() })
    }

    pub fn to_text(&self) -> Text {
        let Self { total, oldest, newest, previous, has_moved, salt, notes, .. } = self;
        let [span, gap] = [oldest, previous].map(|stamp| (newest.stamp - stamp) as u64);
        let gap = 2 * gap + u64::from(*has_moved);
        let (mut bytes, mut len) = ([0; 60 + notes::MAX_LEN], 0);
        for number in [*total, span, newest.stamp as u64, newest.units, gap, salt.bits()] {
            varint::write(&mut bytes, &mut len, number);
        }
        bytes[len..][..notes.len()].copy_from_slice(notes);
        Text::new(&bytes[..len + notes.len()])
    }
}

/// The first numbers of a field that has them with spaces between, while they are below 2^60, so
/// that a few can be added.
pub fn decimals(text: &Text) -> SmallVec<[u64; 6]> {
    let numbers = text.bytes().split(|&byte| byte == b' ').take(6).map(syntax::integer);
    numbers.map_while(|number| number.filter(|&number| number < 1 << 60)).collect()
}
