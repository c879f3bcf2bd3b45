//! The limiter without Redis and without a clock.
//!
//! Every limit is a [`Ledger`] of stamped charges. A [`Rule`] says how charges are stamped and
//! summed, and [`acquire`] decides one call against any number of them. The Redis module and the
//! client's local fallback both run this code.

mod acquire;
mod error;
mod ledger;
pub mod packed;
mod receipt;
mod rule;
pub mod syntax;
mod values;

pub use acquire::{Claim, Info, Mode, Verdict, acquire};
pub use error::Error;
pub use ledger::{Charge, Ledger, MAX_STAMP, Stamp};
pub use receipt::Receipt;
pub use rule::{Algorithm, Rule, Wait};
pub use values::{Buckets, Id, MAX_LIMITS, Patience, Time, Units, Window};
