//! Whom an error is about: a server, one call, or the caller.

use redis::{ErrorKind, RedisError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The server cannot serve any of its keys.
    Outage(Trouble),
    /// The connection closed after the command was sent, so the command may have run.
    LostReply,
    /// The call's keys are between two nodes, or on none. The command did not run.
    SlotUnavailable,
    /// Another node has the key. The command did not run.
    Redirect,
    /// The server is well, and says no: a wrong type or password, say.
    Refusal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It does not answer, or answers only that it is not ready.
    Down,
    /// It is a replica. Its name may by now lead to the new primary.
    Demoted,
    /// It is short of memory, replicas or disk.
    RefusesWrites,
}

impl Failure {
    /// Of an error in reply to a command.
    pub fn of(error: &RedisError) -> Self {
        if error.is_connection_dropped() { Self::LostReply } else { Self::of_connecting(error) }
    }

    pub fn of_connecting(error: &RedisError) -> Self {
        let says = |text| error.detail().is_some_and(|detail| detail.starts_with(text));
        match error.code() {
            Some("MOVED" | "ASK") => Self::Redirect,
            Some("TRYAGAIN") => Self::SlotUnavailable,
            Some("CLUSTERDOWN") if says("Hash slot not served") => Self::SlotUnavailable,
            Some("LOADING" | "BUSY" | "CLUSTERDOWN" | "MASTERDOWN") => Self::Outage(Trouble::Down),
            Some("READONLY") => Self::Outage(Trouble::Demoted),
            Some("OOM" | "NOREPLICAS" | "MISCONF") => Self::Outage(Trouble::RefusesWrites),
            _ if says("max number of clients") => Self::Outage(Trouble::Down),
            // Only its words tell a certificate that is not trusted from a connection that broke.
            None if error.to_string().to_lowercase().contains("certificate") => Self::Refusal,
            // redis-rs gives a failed TLS handshake the kind `Client`.
            _ if matches!(error.kind(), ErrorKind::Io | ErrorKind::Client) => {
                Self::Outage(Trouble::Down)
            }
            _ => Self::Refusal,
        }
    }
}

/// Whether the next call needs a new connection.
pub fn spoils_connection(error: &RedisError) -> bool {
    error.is_unrecoverable_error()
        || matches!(Failure::of(error), Failure::Outage(Trouble::Down | Trouble::Demoted))
}

/// Names the wrong setting behind a refusal whose own words do not. The code and detail stay.
pub fn explain(refusal: RedisError) -> RedisError {
    let detail = refusal.detail().unwrap_or_default();
    let cause = match refusal.code() {
        Some("MOVED" | "ASK") => "the server is a node of a cluster, and needs a cluster client",
        Some("ERR") if detail.starts_with("unknown command 'SW") => {
            "the server has not loaded this version of the module, or is a sentinel"
        }
        Some("ERR") if detail.starts_with("unknown command 'SENTINEL") => {
            "the server is not a sentinel"
        }
        _ => return refusal,
    };
    (refusal.kind(), cause, detail.to_owned()).into()
}
