//! The commands as the manual states them, by brute force. It shares no code with the module.
//!
//! The manual leaves two things open. The model is told which old entries a key has dropped, and
//! it gives a range for a wait that takes a long search among bookings.

mod charge;
mod claim;
mod key;
mod meter;
mod wait;

pub use charge::{Part, Standing, Stop, charge};
pub use claim::{Claim, joint_wait};
pub use key::{Key, Store};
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
}

impl Limit {
    pub fn longest(&self) -> Meter {
        *self.meters.iter().max_by_key(|meter| meter.length(0)).expect("a window")
    }

    pub fn is_log(&self) -> bool {
        self.meters[0].counting == Counting::Log
    }
}
