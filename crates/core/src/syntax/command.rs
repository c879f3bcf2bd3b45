//! The commands, and which options each takes.

use super::keyword::Keyword::*;
use super::keyword::Keywords;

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
    Top,
}

impl Command {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Acquire => "SW.ACQUIRE",
            Self::Available => "SW.AVAILABLE",
            Self::Ttl => "SW.TTL",
            Self::CounterIncr => "SWC.INCR",
            Self::CounterAvailable => "SWC.AVAILABLE",
            Self::CounterTtl => "SWC.TTL",
            Self::MultiAcquire => "SW.MACQUIRE",
            Self::Info => "SW.INFO",
            Self::Refund => "SW.REFUND",
            Self::Settle => "SW.SETTLE",
            Self::Ban => "SW.BAN",
            Self::Top => "SW.TOP",
        }
    }

    #[inline]
    pub const fn options(self) -> Keywords {
        const READ: Keywords = Keywords::NONE.with(&[Packed, Scores, At]);
        const CHARGE: Keywords = READ
            .with(&[Cost, Id, Renew, Ban, After, Shadow, Name, Force, Reserve, WithInfo, Return]);
        const fn counting(options: Keywords) -> Keywords {
            options.with(&[Buckets, Weighted, Fixed, From])
        }
        match self {
            Self::Acquire => CHARGE,
            Self::Available => READ,
            Self::Ttl => const { READ.with(&[Cost]) },
            Self::CounterIncr => const { counting(CHARGE) },
            Self::CounterAvailable => const { counting(READ) },
            Self::CounterTtl => const { counting(READ).with(&[Cost]) },
            Self::MultiAcquire => const { counting(CHARGE).with(&[And]) },
            Self::Info => const { counting(READ).with(&[Cost, Return]) },
            Self::Ban => const { Keywords::NONE.with(&[At]) },
            Self::Refund | Self::Settle | Self::Top => Keywords::NONE,
        }
    }

    /// Whether a limit that names no algorithm counts in buckets, not in a log.
    pub const fn is_counter(self) -> bool {
        matches!(self, Self::CounterIncr | Self::CounterAvailable | Self::CounterTtl)
    }

    pub const fn charges(self) -> bool {
        matches!(self, Self::Acquire | Self::CounterIncr | Self::MultiAcquire)
    }
}
