use std::time::Duration;

pub const DEFAULT_MEMORY: usize = 64 << 20;

/// What a client does while Redis is unreachable or too slow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fallback {
    /// Counts in this process, with the module's own algorithms.
    Local {
        /// This process's part of each limit, over 0 and up to 1: one over the number of
        /// processes, if their traffic is even. It is rounded down, but not below one unit.
        share: f64,
    },
    /// Admits every call whose cost is within its limit.
    Open,
    /// Denies every call that has a cost, unless it is forced.
    Closed,
}

/// A client's settings. A [`Fallback`] alone stands for the defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// What to do in an outage.
    pub fallback: Fallback,
    /// How long to wait for a connection or a reply. Default 250 ms.
    pub timeout: Duration,
    /// In an outage, how long to leave Redis alone before one call tries it. Default 1 s.
    pub retry_interval: Duration,
    /// The most bytes for local counts. Default 64 MiB.
    pub local_memory: usize,
}

impl From<Fallback> for Options {
    fn from(fallback: Fallback) -> Self {
        Self {
            fallback,
            timeout: Duration::from_millis(250),
            retry_interval: Duration::from_secs(1),
            local_memory: DEFAULT_MEMORY,
        }
    }
}
