//! Each kind of call, with no I/O: its command, its reply, and its answer without Redis.
//! The blocking client, the async client and `Local` all run these.

mod amend;
mod charge;
mod interface;
mod read;
mod survey;
mod wire;

pub use amend::{Amend, Manage};
pub use charge::Acquire;
pub use interface::Operation;
pub use read::{Available, Describe, EachWindow, Question, Read, Tightest, Ttl};
pub use survey::{Counts, Survey, Top};
