use std::fmt;

use sliding_window_core::limit::ScoreUnit;
use sliding_window_core::packed::Unreadable;

use crate::host::Refusal;

/// An error reply.
#[derive(Debug)]
pub enum Error {
    /// Boxed to keep the results on the usual path small.
    Invalid(Box<sliding_window_core::Error>),
    Refused(Refusal),
    NotAdmin,
    Unreadable(Unreadable),
    IsLog,
    IsCounter,
    /// A sorted set that may be somebody's data.
    NoTimes,
    NoExpiry,
    OtherUnit(ScoreUnit),
    Panic,
}

impl Error {
    pub const WRONG_TYPE: Self = Self::Unreadable(Unreadable::Foreign);
}

impl From<sliding_window_core::Error> for Error {
    #[cold]
    fn from(error: sliding_window_core::Error) -> Self {
        Self::Invalid(Box::new(error))
    }
}

impl From<Unreadable> for Error {
    fn from(reason: Unreadable) -> Self {
        Self::Unreadable(reason)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invalid(error) => return write!(f, "ERR {error}"),
            Self::Refused(Refusal::NoPermission) => {
                "NOPERM this user has no permissions to access one of the keys used as arguments"
            }
            Self::Refused(Refusal::CrossSlot) => "CROSSSLOT Keys in request don't hash to the same slot",
            Self::Refused(Refusal::Migrating) => "TRYAGAIN Multiple keys request during rehashing of slot",
            Self::Unreadable(Unreadable::Foreign) => {
                "WRONGTYPE Operation against a key holding the wrong kind of value"
            }
            Self::Unreadable(Unreadable::Version(version)) => {
                return write!(f, "WRONGTYPE the key is in limiter format {version}, which this module cannot read");
            }
            Self::Unreadable(Unreadable::Damaged) => {
                "WRONGTYPE the key holds a damaged limiter: delete it or let it expire"
            }
            Self::NotAdmin => "NOPERM SW.TOP shows key names: on this server it needs the right to run SLOWLOG GET",
            Self::IsLog => {
                "WRONGTYPE the key is a sorted set, which holds a log and not a counter: use \
                 SW.ACQUIRE, SW.AVAILABLE or SW.TTL, and name no algorithm"
            }
            Self::IsCounter => {
                "WRONGTYPE the key holds a counter and not a log: use SWC.INCR, SWC.AVAILABLE or \
                 SWC.TTL, or name its algorithm"
            }
            Self::NoTimes => {
                "WRONGTYPE the sorted set is not a limiter's: none of its scores is a time within \
                 ten years of the call's"
            }
            Self::NoExpiry => {
                "WRONGTYPE the sorted set has no expiry, and may not be a limiter's. If it is one, \
                 EXPIRE hands it over"
            }
            Self::OtherUnit(unit) => {
                let words = ["seconds", "milliseconds", "microseconds", "nanoseconds"][*unit as usize];
                return write!(
                    f,
                    "WRONGTYPE the sorted set has scores in Unix {words}: calls that share it need SCORES {}",
                    unit.name()
                );
            }
            Self::Panic => "ERR internal error in module sw: see the server's log",
        })
    }
}
