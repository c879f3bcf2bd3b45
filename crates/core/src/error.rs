/// Why a call was refused. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "window must be whole milliseconds from 1ms to 366d: \
         seconds (60, 0.25) or a number with a unit (500ms, 60s, 1.5m, 1h, 1d)"
    )]
    Window,
    #[error(
        "RESERVE duration must be whole milliseconds from 0 to 366d: \
         seconds (60, 0.25) or a number with a unit (500ms, 60s, 1.5m, 1h, 1d)"
    )]
    Patience,
    #[error("{0} unit 'M' could be minute or month: use 'm' for minutes or 'd' for days")]
    MinuteOrMonth(&'static str),
    #[error("{0} must be an integer from 0 to 10^15")]
    Units(&'static str),
    #[error("BUCKETS must be an integer from 1 to 3600")]
    Buckets,
    #[error("AT must be Unix milliseconds from 0 to 2^45; microseconds are out of range")]
    Time,
    #[error("ID must be 1 to 256 bytes")]
    Id,
    #[error("ID needs a log in a sorted set: not BUCKETS, WEIGHTED, PACKED or a packed key")]
    IdUnsupported,
    #[error("RESERVE cannot be used with WEIGHTED, which is only an estimate")]
    ReserveWeighted,
    #[error("a call takes 1 to 64 limits")]
    LimitCount,
    #[error("each limit needs its own key, and one key is given twice")]
    DuplicateKey,
    #[error("COST would take the units in use past 10^15")]
    Overflow,
    #[error("the key is at its size limit until some of its entries expire")]
    Full,
    #[error("syntax error: each limit starts with key, window and limit")]
    Incomplete,
    #[error("syntax error: {0} needs a value")]
    MissingValue(&'static str),
    #[error("syntax error: {0} is given twice")]
    Repeated(&'static str),
    #[error("syntax error: {0} and {1} cannot be used together")]
    Conflict(&'static str, &'static str),
    #[error("syntax error: unknown option '{word}'; this command accepts {accepted}")]
    UnknownOption { word: Box<str>, accepted: Box<str> },
}
