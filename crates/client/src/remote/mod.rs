//! Reaching Redis: connections, routing, outages, and calls that are sent later. Nothing here knows
//! what a limit is.

mod directory;
mod failure;
mod health;
mod link;
mod monitor;
mod node;
mod outbox;
mod pace;
mod router;
mod topology;

#[cfg(feature = "tokio")]
pub use link::Multiplexed;
pub use link::{Link, Pool};
pub use monitor::{Monitor, Outage, OutageCounts, OutageEvent};
pub use outbox::{Errand, Outbox, Subject};
pub use router::{Message, Reply, Router};
pub use topology::Topology;
