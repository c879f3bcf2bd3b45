//! The commands, and which options each takes.

use super::keyword::{KEYWORDS, KeywordSpec, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Acquire,
    Available,
    Ttl,
    CounterIncr,
    CounterAvailable,
    CounterTtl,
    MultiAcquire,
    Info,
    Refund,
    Settle,
    Ban,
    Override,
    Reset,
    Top,
}

use Command::*;

impl Command {
    pub const fn name(self) -> &'static str {
        match self {
            Acquire => "SW.ACQUIRE",
            Available => "SW.AVAILABLE",
            Ttl => "SW.TTL",
            CounterIncr => "SWC.INCR",
            CounterAvailable => "SWC.AVAILABLE",
            CounterTtl => "SWC.TTL",
            MultiAcquire => "SW.MACQUIRE",
            Info => "SW.INFO",
            Refund => "SW.REFUND",
            Settle => "SW.SETTLE",
            Ban => "SW.BAN",
            Override => "SW.OVERRIDE",
            Reset => "SW.RESET",
            Top => "SW.TOP",
        }
    }

    pub const fn takes(self, topic: Topic) -> bool {
        let takes_all = self.charges() || matches!(self, Info);
        match topic {
            Topic::Time => !matches!(self, Top),
            Topic::Store => takes_all || self.is_counter() || matches!(self, Available | Ttl),
            Topic::Cost => takes_all || matches!(self, Ttl | CounterTtl),
            Topic::Algorithm => takes_all || self.is_counter(),
            Topic::Limit | Topic::Fields => takes_all,
            Topic::Charge => self.charges(),
            Topic::More => matches!(self, MultiAcquire),
        }
    }

    pub fn options(self) -> impl Iterator<Item = &'static KeywordSpec> + Clone {
        KEYWORDS.iter().filter(move |spec| self.takes(spec.topic))
    }

    /// Whether a limit that names no algorithm counts in buckets, not in a log.
    pub const fn is_counter(self) -> bool {
        matches!(self, CounterIncr | CounterAvailable | CounterTtl)
    }

    pub const fn charges(self) -> bool {
        matches!(self, Acquire | CounterIncr | MultiAcquire)
    }
}
