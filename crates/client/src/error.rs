/// A call that was not decided. A denial is not an error: see [`Decision`](crate::Decision).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument that the commands do not accept.
    #[error(transparent)]
    Invalid(#[from] sliding_window_core::Error),
    /// A setting that is out of range.
    #[error("{0}")]
    Setting(&'static str),
    /// The server refused the command: the module is missing, say, or the key has the wrong type.
    #[error(transparent)]
    Redis(#[from] redis::RedisError),
    /// [`Request::and`](crate::Request::and) joined limiters that count in different places.
    #[error("the limits of one request must share a backend")]
    MixedBackends,
    /// [`Hold::report`](crate::Hold::report) was given a name that is not in the hold's plan, or is a lease's.
    #[error("the hold has no estimate named {0:?}")]
    UnknownLimit(String),
    /// [`Config::time_zone`](crate::Config::time_zone) was given no zone that it knows.
    #[error("{}; got {:?}", sliding_window_core::Error::Zone, .0)]
    UnknownZone(String),
    /// Redis is unreachable, and the fallback cannot do what was asked.
    #[error("Redis is unreachable, so the change may not have been made")]
    Unreachable,
}
