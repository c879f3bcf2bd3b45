//! The values a caller supplies. Each type can only hold what the commands accept, which is what
//! keeps the arithmetic elsewhere from overflowing.

use std::ops::RangeInclusive;

use crate::Error;

/// The most limits one call can charge.
pub const MAX_LIMITS: usize = 64;

const MAX_SPAN_MS: u64 = 366 * 24 * 3_600_000;

fn within(value: u64, range: RangeInclusive<u64>) -> Option<u64> {
    range.contains(&value).then_some(value)
}

/// The length of a window: 1 ms to 366 days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window(i64);

impl Window {
    pub fn from_millis(millis: u64) -> Result<Self, Error> {
        match within(millis, 1..=MAX_SPAN_MS) {
            Some(millis) => Ok(Self(millis as i64)),
            None => Err(Error::Window),
        }
    }

    pub fn millis(self) -> i64 {
        self.0
    }
}

/// The longest wait that a reservation accepts: 0 to 366 days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patience(i64);

impl Patience {
    pub fn from_millis(millis: u64) -> Result<Self, Error> {
        match within(millis, 0..=MAX_SPAN_MS) {
            Some(millis) => Ok(Self(millis as i64)),
            None => Err(Error::Patience),
        }
    }

    pub fn millis(self) -> i64 {
        self.0
    }
}

/// The time of a call, in Unix milliseconds: 0 to 2^45.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    const MAX: u64 = 1 << 45;

    pub fn from_millis(millis: u64) -> Result<Self, Error> {
        match within(millis, 0..=Self::MAX) {
            Some(millis) => Ok(Self(millis as i64)),
            None => Err(Error::Time),
        }
    }

    /// A clock's reading, moved into range.
    pub fn from_clock(millis: i64) -> Self {
        Self(millis.clamp(0, Self::MAX as i64))
    }

    pub fn millis(self) -> i64 {
        self.0
    }
}

/// A limit, a cost or a refund: 0 to 10^15.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Units(u64);

impl Units {
    pub const ONE: Self = Self(1);
    pub const MAX: Self = Self(1_000_000_000_000_000);

    /// `argument` is the name that the error gives the value.
    pub fn new(units: u64, argument: &'static str) -> Result<Self, Error> {
        match within(units, 0..=Self::MAX.0) {
            Some(units) => Ok(Self(units)),
            None => Err(Error::Units(argument)),
        }
    }

    pub fn get(self) -> u64 {
        self.0
    }
}

/// How many buckets a window is cut into: 1 to 3,600.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buckets(u16);

impl Buckets {
    pub const DEFAULT: Self = Self(60);
    pub const MAX: Self = Self(3600);

    pub fn new(count: u64) -> Result<Self, Error> {
        match within(count, 1..=Self::MAX.get()) {
            Some(count) => Ok(Self(count as u16)),
            None => Err(Error::Buckets),
        }
    }

    pub const fn get(self) -> u64 {
        self.0 as u64
    }
}

/// A caller's name for a charge: any 1 to 256 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id<'a>(&'a [u8]);

impl<'a> Id<'a> {
    pub const MAX_LEN: usize = 256;

    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        match bytes.len() {
            1..=Self::MAX_LEN => Ok(Self(bytes)),
            _ => Err(Error::Id),
        }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }
}
