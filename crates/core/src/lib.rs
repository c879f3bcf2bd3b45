//! The limiter without Redis and without a clock. The module and the client's local fallback both
//! run this code.
//!
//! Every key is a [`Ledger`] of stamped charges, and every call takes the same four steps:
//!
//! 1. A [`Request`] is parsed from words, or built.
//! 2. [`decide`] reads the ledgers and plans a [`Write`] for each. It changes nothing.
//! 3. [`Claim::commit`] makes that write, and cannot fail.
//! 4. [`report`] gives each limit's [`Status`].
//!
//! ```
//! use sliding_window_core::packed::{Memory, Packed};
//! use sliding_window_core::syntax::{self, Command};
//! use sliding_window_core::{Claim, Clock, Fields, Request, Statuses, decide, report};
//!
//! let mut request = Request::default();
//! syntax::parse(Command::Acquire, &["user:42", "10/s,100/m", "COST", "4"], &mut request)?;
//! let mut ledger = Packed::<Memory>::default();
//! let clock = Clock::new(request.options.at, 1_800_000_000_000)?;
//!
//! let mut claims = [Claim::new(&request.limits[0], &mut ledger, clock)];
//! let verdict = decide(&mut claims, request.options.mode)?;
//! claims[0].commit();
//! let mut statuses = Statuses::new();
//! report(&mut claims, verdict, Fields::ALL, &mut statuses);
//! assert_eq!(statuses[0].remaining, 6);
//! # Ok::<(), sliding_window_core::Error>(())
//! ```

mod ban;
mod calendar;
mod claim;
mod decide;
mod error;
mod field;
mod ledger;
mod lifetime;
mod meter;
mod outcome;
pub mod packed;
mod plan;
mod receipt;
mod request;
mod rule;
mod settle;
pub mod syntax;
mod values;
mod wait;

pub use ban::plan_ban;
pub use claim::{Claim, Standing};
pub use decide::{Verdict, decide};
pub use error::Error;
pub use field::{Field, Fields};
pub use ledger::{Ban, Charge, Edit, Held, Ledger, MAX_SPARE_ENTRIES, ReceiptText, Salt, Write};
pub use outcome::{Status, Statuses, available, inspect, inspect_windows, report};
pub use receipt::Receipt;
pub use request::{BanRule, Limit, Mode, Options, Request, Storage};
pub use rule::{Algorithm, Quota, Quotas, Rule};
pub use settle::{Settlement, plan_refund, plan_settle};
pub use values::{
    Buckets, Clock, Id, MAX_LIMITS, MAX_STAMP, MAX_WINDOWS, Name, ScoreUnit, Span, Stamp, Time,
    Units, Window,
};
pub use wait::Wait;
