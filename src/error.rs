use std::fmt;

use sliding_window_core::packed::Unreadable;

/// An error reply.
#[derive(Debug)]
pub enum Error {
    /// Boxed to keep the results on the usual path small.
    Refused(Box<sliding_window_core::Error>),
    Unreadable(Unreadable),
    Panic,
}

impl Error {
    pub const WRONG_TYPE: Self = Self::Unreadable(Unreadable::Foreign);
}

impl From<sliding_window_core::Error> for Error {
    #[cold]
    fn from(error: sliding_window_core::Error) -> Self {
        Self::Refused(Box::new(error))
    }
}

impl From<Unreadable> for Error {
    fn from(reason: Unreadable) -> Self {
        Self::Unreadable(reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => write!(f, "ERR {error}"),
            Self::Unreadable(Unreadable::Foreign) => {
                f.write_str("WRONGTYPE Operation against a key holding the wrong kind of value")
            }
            Self::Unreadable(Unreadable::Version(version)) => {
                write!(
                    f,
                    "WRONGTYPE the key is in limiter format {version}, which this module cannot read"
                )
            }
            Self::Unreadable(Unreadable::Damaged) => {
                f.write_str("WRONGTYPE the key holds a damaged limiter: delete it or let it expire")
            }
            Self::Panic => f.write_str("ERR internal error in module sw: see the server's log"),
        }
    }
}
