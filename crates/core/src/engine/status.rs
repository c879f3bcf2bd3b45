//! The fields that `RETURN` can ask for, and their values.

use std::ops::{Index, IndexMut};

use super::receipt::ReceiptText;

macro_rules! fields {
    ($($field:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($field),* }

        const ALL: &[Field] = &[$(Field::$field),*];

        impl Field {
            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub(crate) fn find(name: &[u8]) -> Option<Self> {
                $(if name == $name.as_bytes() { return Some(Self::$field); })*
                None
            }
        }
    };
}

fields! {
    Allowed "allowed"
    Remaining "remaining"
    Wait "wait_ms"
    Reset "reset_ms"
    Receipt "receipt"
    Limit "limit"
    Window "window_ms"
    Used "used"
    Next "next_ms"
    Over "over"
    Repeat "repeat"
    Banned "banned_ms"
    Previous "previous"
    Current "current"
    Now "now_ms"
    Override "override_ms"
}

/// A list of different fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    list: [u8; ALL.len()],
    len: u8,
    set: u32,
}

impl Fields {
    pub const NONE: Self = Self { list: [0; ALL.len()], len: 0, set: 0 };
    pub const ALL: Self = Self::of(ALL);
    pub const WITH_INFO: Self = Self::of(ALL.split_at(5).0);
    /// What `SW.INFO` says of each window.
    pub const OF_WINDOW: Self = {
        use Field::*;
        Self::of(&[Limit, Window, Used, Remaining, Wait, Next, Reset, Banned, Override])
    };

    pub const fn of(fields: &[Field]) -> Self {
        match fields {
            [] => Self::NONE,
            [rest @ .., last] => Self::of(rest).with(*last),
        }
    }

    /// The list with `field`, which it does not have yet, at its end.
    pub const fn with(mut self, field: Field) -> Self {
        self.list[self.len as usize] = field as u8;
        self.len += 1;
        self.set |= 1 << field as u32;
        self
    }

    pub fn has(self, field: Field) -> bool {
        self.set & 1 << field as u32 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Field> {
        (0..self.len).map(move |place| ALL[usize::from(self.list[usize::from(place)])])
    }
}

/// One limit right after a call: each number as the commands give it, and 0 if it was not asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    numbers: [i64; ALL.len()],
    pub receipt: Option<ReceiptText>,
}

impl Index<Field> for Status {
    type Output = i64;

    fn index(&self, field: Field) -> &i64 {
        &self.numbers[field as usize]
    }
}

impl IndexMut<Field> for Status {
    fn index_mut(&mut self, field: Field) -> &mut i64 {
        &mut self.numbers[field as usize]
    }
}
