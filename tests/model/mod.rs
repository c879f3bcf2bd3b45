//! The commands as the manual states them, by brute force. It shares no code with the module.
//!
//! It knows nothing of stores and drops no entries, and it gives a range for a wait among bookings
//! that are far ahead.

mod charge;
mod claim;
mod key;
mod meter;
mod wait;

pub use charge::{Part, Standing, Stop, charge};
pub use claim::{Claim, joint_wait};
pub use key::Key;
pub use meter::{Counting, Meter, Window};
pub use wait::{NEVER, Wait};

pub const MAX_UNITS: i64 = 1_000_000_000_000_000;
pub const DAY: i64 = 86_400_000;

#[derive(Clone, Debug, Default)]
pub struct Limit {
    pub key: usize,
    /// One for each window. No two have the same length.
    pub meters: Vec<Meter>,
    pub is_one_word: bool,
    pub packed: bool,
    pub scores: Option<&'static str>,
    pub cost: i64,
    pub id: Option<String>,
    pub renew: bool,
    /// The duration of `FOR`.
    pub name_life: Option<i64>,
    /// The duration, and the number of denials.
    pub ban: Option<(i64, i64)>,
    pub shadow: bool,
    pub is_named: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Try,
    Force,
    Reserve(i64),
    Settle,
}

impl Limit {
    pub fn longest(&self) -> Meter {
        *self.meters.iter().max_by_key(|meter| meter.length(0)).expect("a window")
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.meters[0].counting, Counting::Fixed(_))
    }

    pub fn is_log(&self) -> bool {
        self.meters[0].counting == Counting::Log
    }
}
