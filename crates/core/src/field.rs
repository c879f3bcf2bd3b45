//! The fields that `RETURN` can ask for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Allowed,
    Remaining,
    Wait,
    Reset,
    Receipt,
    Limit,
    Window,
    Used,
    Next,
    Over,
    Repeat,
    Banned,
    Previous,
    Current,
    Now,
}

use Field::*;

pub(crate) const NAMES: [(Field, &str); 15] = [
    (Allowed, "allowed"),
    (Remaining, "remaining"),
    (Wait, "wait_ms"),
    (Reset, "reset_ms"),
    (Receipt, "receipt"),
    (Limit, "limit"),
    (Window, "window_ms"),
    (Used, "used"),
    (Next, "next_ms"),
    (Over, "over"),
    (Repeat, "repeat"),
    (Banned, "banned_ms"),
    (Previous, "previous"),
    (Current, "current"),
    (Now, "now_ms"),
];

impl Field {
    pub const fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// The field whose name `text` starts with, and the rest. No name starts another.
    #[inline(always)]
    pub(crate) fn at_start_of(text: &[u8]) -> Option<(Self, &[u8])> {
        // Spelled out, so that each name is compared as a constant.
        macro_rules! try_each {
            ($($index:literal)*) => {$(
                if let Some(rest) = text.strip_prefix(NAMES[$index].1.as_bytes()) {
                    return Some((NAMES[$index].0, rest));
                }
            )*};
        }
        try_each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14);
        None
    }
}

/// A list of different fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    /// Four bits a field, the first lowest.
    order: u64,
    set: u16,
    len: u8,
}

impl Fields {
    pub const NONE: Self = Self { order: 0, set: 0, len: 0 };
    pub const WITH_INFO: Self = Self::of(&[Allowed, Remaining, Wait, Reset, Receipt]);
    /// What `SW.INFO` says of each window.
    pub const OF_WINDOW: Self =
        Self::of(&[Limit, Window, Used, Remaining, Wait, Next, Reset, Banned]);
    pub const ALL: Self = Self { order: 0xedc_ba98_7654_3210, set: 0x7fff, len: 15 };

    pub const fn of(fields: &[Field]) -> Self {
        match fields {
            [] => Self::NONE,
            [rest @ .., last] => Self::of(rest).with(*last),
        }
    }

    /// The list with `field` at its end, unless it has it already.
    #[inline]
    pub const fn with(self, field: Field) -> Self {
        if self.has(field) {
            return self;
        }
        let order = self.order | (field as u64) << (4 * self.len);
        Self { order, set: self.set | 1 << field as u16, len: self.len + 1 }
    }

    pub const fn has(self, field: Field) -> bool {
        self.set & 1 << field as u16 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Field> {
        (0..self.len).map(move |place| NAMES[(self.order >> (4 * place)) as usize & 15].0)
    }
}

#[test]
fn the_table_is_in_the_order_of_the_fields() {
    assert!(Fields::ALL.iter().enumerate().all(|(place, field)| field as usize == place));
    assert_eq!(Fields::ALL, Fields::of(&NAMES.map(|(field, _)| field)));
    assert!(
        NAMES
            .iter()
            .all(|&(field, name)| Field::at_start_of(name.as_bytes()) == Some((field, b"")))
    );
}
