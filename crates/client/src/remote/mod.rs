//! Reaching Redis: connections, routing and outages. Nothing here knows what a limit is.

mod directory;
mod failure;
mod health;
mod link;
mod node;
mod pace;
mod router;
mod topology;

pub use health::Outage;
#[cfg(feature = "tokio")]
pub use link::Multiplexed;
pub use link::{Link, Pool};
pub use router::{Message, Router};
pub use topology::Topology;
