//! The limiter without Redis and without a clock. The module and the client's local fallback both
//! run this code. Its folders follow the way that a call takes:
//!
//! - [`syntax`] turns words into a request, and back.
//! - [`limit`] says what a limit is: rules, algorithms and the calendar.
//! - [`engine`] runs a request on any ledger: it reads, decides, commits and reports.
//! - [`packed`] is the ledger that can hold everything, in one byte string.
//!
//! ```
//! use sliding_window_core::engine::{self, Clock, Field, Request};
//! use sliding_window_core::packed::Packed;
//! use sliding_window_core::syntax::{self, Command};
//!
//! let words = ["user:42", "10/s,100/m", "COST", "4", "RETURN", "remaining"];
//! let mut request = Request::default();
//! syntax::parse(Command::Acquire, &words, &mut request)?;
//! let clock = Clock::new(request.options.at, 1_800_000_000_000)?;
//! let outcome = engine::charge(&request.claims, &request.options, &mut [Packed::default()], clock)?;
//! assert_eq!(outcome.statuses[0][Field::Remaining], 6);
//! # Ok::<(), sliding_window_core::Error>(())
//! ```

pub mod engine;
mod error;
pub mod limit;
pub mod packed;
pub mod syntax;
pub mod varint;

pub use error::Error;
