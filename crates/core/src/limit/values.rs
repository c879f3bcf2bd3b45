//! The values a caller supplies. Each type can only hold what the commands accept, which is what
//! keeps the arithmetic elsewhere from overflowing.

use crate::error::Error;

/// The most limits, each with its own key, that one call can charge.
pub const MAX_LIMITS: usize = 64;

/// The most windows in one rule.
pub const MAX_WINDOWS: usize = 8;

/// Unix milliseconds under which a charge is recorded.
pub type Stamp = i64;

/// No charge is stamped later: the latest time, plus the longest reservation and widest bucket.
pub const MAX_STAMP: Stamp = (1 << 46) - 1;

pub const DAY: i64 = 24 * 3_600_000;
pub(crate) const MAX_SPAN: u64 = 366 * DAY as u64;

/// The length of a window: 1 ms to 366 days, or 1 to 12 calendar months.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window(
    /// Twice the milliseconds, plus 1 if they stand for months of 28 days.
    i64,
);

impl Window {
    const MONTH: i64 = 28 * DAY;

    pub fn from_millis(millis: u64) -> Result<Self, Error> {
        match millis {
            1..=MAX_SPAN => Ok(Self(2 * millis as i64)),
            _ => Err(Error::Window),
        }
    }

    pub fn from_months(months: u64) -> Result<Self, Error> {
        match months {
            1..=12 => Ok(Self(2 * months as i64 * Self::MONTH + 1)),
            _ => Err(Error::Months),
        }
    }

    /// For months, the least that they can come to.
    pub fn millis(self) -> i64 {
        self.0 >> 1
    }

    pub fn months(self) -> Option<i64> {
        (self.0 & 1 == 1).then(|| self.millis() / Self::MONTH)
    }
}

/// How long a ban, an override or a name lasts, or a reservation may wait: 0 to 366 days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(i64);

impl Span {
    /// `argument` is the name that the error gives the value.
    pub fn from_millis(millis: u64, argument: &'static str) -> Result<Self, Error> {
        if millis <= MAX_SPAN { Ok(Self(millis as i64)) } else { Err(Error::Span(argument)) }
    }

    pub fn millis(self) -> i64 {
        self.0
    }
}

/// A time in Unix milliseconds: 0 to 2^45.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    const MAX: i64 = 1 << 45;

    /// `argument` is the name that the error gives the value.
    pub fn from_millis(millis: u64, argument: &'static str) -> Result<Self, Error> {
        if millis <= Self::MAX as u64 {
            Ok(Self(millis as i64))
        } else {
            Err(Error::Time(argument))
        }
    }

    /// A clock's reading, moved into range.
    pub fn from_clock(millis: i64) -> Self {
        Self(millis.clamp(0, Self::MAX))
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
        if units <= Self::MAX.0 { Ok(Self(units)) } else { Err(Error::Units(argument)) }
    }

    pub const fn get(self) -> u64 {
        self.0
    }
}

impl Default for Units {
    fn default() -> Self {
        Self::ONE
    }
}

/// How many buckets a window is cut into: 1 to 3,600.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buckets(u64);

impl Buckets {
    pub const DEFAULT: Self = Self(60);

    pub fn new(count: u64) -> Result<Self, Error> {
        match count {
            1..=3600 => Ok(Self(count)),
            _ => Err(Error::Count("BUCKETS", 1, 3600)),
        }
    }

    pub const fn get(self) -> u64 {
        self.0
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

/// What a limit's calls are counted under. It is safe to print in `INFO` as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a>(&'a [u8]);

impl<'a> Name<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
        match bytes.len() {
            1..=64 if bytes.iter().all(is_plain) => Ok(Self(bytes)),
            _ => Err(Error::Name),
        }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }
}

/// The unit of a sorted set's scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScoreUnit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl ScoreUnit {
    pub const ALL: [Self; 4] = [Self::Seconds, Self::Millis, Self::Micros, Self::Nanos];

    pub const fn name(self) -> &'static str {
        ["s", "ms", "us", "ns"][self as usize]
    }
}
