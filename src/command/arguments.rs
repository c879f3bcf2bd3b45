//! The arguments as `COMMAND DOCS` and redis-cli's hints show them.

use std::ffi::CStr;

use crate::host::{Argument, Kind};

const fn required(name: &'static CStr, kind: Kind, summary: &'static CStr) -> Argument {
    Argument { name, kind, token: None, summary, optional: false, repeated: false }
}

const fn keyword(
    token: &'static CStr,
    name: &'static CStr,
    kind: Kind,
    summary: &'static CStr,
) -> Argument {
    Argument { token: Some(token), ..required(name, kind, summary) }
}

const fn optional(argument: Argument) -> Argument {
    Argument { optional: true, ..argument }
}

pub const KEY: Argument = required(c"key", Kind::Key, c"The limiter's key.");
pub const WINDOW: Argument =
    required(c"window", Kind::String, c"Seconds, or a number with a unit: ms, s, m, h or d.");
pub const LIMIT: Argument = required(c"limit", Kind::Integer, c"The most units in any window.");
pub const RECEIPT: Argument = required(c"receipt", Kind::String, c"The receipt or ID of a charge.");
pub const UNITS: Argument = required(c"units", Kind::Integer, c"The most units to give back.");

pub const COST: Argument = optional(keyword(
    c"COST",
    c"cost",
    Kind::Integer,
    c"The units that this call needs. Default 1.",
));
pub const ID: Argument =
    optional(keyword(c"ID", c"id", Kind::String, c"Names the charge, so that a retry is free."));
pub const PACKED: Argument =
    optional(keyword(c"PACKED", c"packed", Kind::Token, c"Stores a new key as a compact string."));
pub const AT: Argument = optional(keyword(
    c"AT",
    c"unix-time-milliseconds",
    Kind::UnixTime,
    c"Stands in for the server's clock.",
));
pub const WITH_INFO: Argument = optional(keyword(
    c"WITHINFO",
    c"withinfo",
    Kind::Token,
    c"Replies with allowed, remaining, wait_ms, reset_ms and receipt.",
));

const BUCKETS: Argument =
    keyword(c"BUCKETS", c"buckets", Kind::Integer, c"Counts in this many buckets per window.");
const WEIGHTED: Argument =
    keyword(c"WEIGHTED", c"weighted", Kind::Token, c"Estimates from two fixed windows.");
pub const ALGORITHM: Argument =
    optional(required(c"algorithm", Kind::OneOf(&[BUCKETS, WEIGHTED]), c"How the counter counts."));

const FORCE: Argument = keyword(c"FORCE", c"force", Kind::Token, c"Charges even past the limit.");
const RESERVE: Argument = keyword(
    c"RESERVE",
    c"duration",
    Kind::String,
    c"Books the first time that the cost fits, if that is within the duration.",
);
pub const MODE: Argument = optional(required(
    c"mode",
    Kind::OneOf(&[FORCE, RESERVE]),
    c"What to do with a cost that does not fit now.",
));

const AND: Argument = keyword(c"AND", c"and", Kind::Token, c"Starts another limit.");
pub const MORE_LIMITS: Argument = Argument {
    repeated: true,
    ..optional(required(
        c"more-limits",
        Kind::Block(&[AND, KEY, WINDOW, LIMIT, COST, ID, ALGORITHM, PACKED]),
        c"Up to 63 further limits.",
    ))
};
