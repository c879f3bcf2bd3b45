//! The command table: the one source of registration, ACL categories and `COMMAND DOCS`.

mod arguments;
mod charge;
mod query;
mod refund;

use arguments::*;
use charge::{Acquire, Incr, MultiAcquire};
use query::{Available, CounterAvailable, CounterTtl, Ttl};
use refund::Refund;

use crate::host::{Access, Command, Entry};

const CHARGE: Command = Command {
    name: c"sw.acquire",
    summary: c"Charges a cost against an exact sliding-window limit, if it fits.",
    complexity: c"O(log N) for N entries in the key, amortised.",
    since: c"0.1.0",
    arity: -4,
    access: Access::Write,
    uses_memory: true,
    arguments: &[KEY, WINDOW, LIMIT, COST, ID, PACKED, AT, MODE, WITH_INFO],
    entry: Entry::of::<Acquire>(),
};

const QUERY: Command = Command { access: Access::Read, uses_memory: false, ..CHARGE };

pub static COMMANDS: [Command; 8] = [
    CHARGE,
    Command {
        name: c"sw.available",
        summary: c"Returns how many units an exact sliding-window limit has left.",
        arguments: &[KEY, WINDOW, LIMIT, PACKED, AT],
        entry: Entry::of::<Available>(),
        ..QUERY
    },
    Command {
        name: c"sw.ttl",
        summary: c"Returns the milliseconds until a cost fits an exact sliding-window limit.",
        arguments: &[KEY, WINDOW, LIMIT, COST, PACKED, AT],
        entry: Entry::of::<Ttl>(),
        ..QUERY
    },
    Command {
        name: c"swc.incr",
        summary: c"Charges a cost against a sliding counter, if it fits.",
        complexity: COUNTER_COMPLEXITY,
        arguments: &[KEY, WINDOW, LIMIT, COST, ALGORITHM, PACKED, AT, MODE, WITH_INFO],
        entry: Entry::of::<Incr>(),
        ..CHARGE
    },
    Command {
        name: c"swc.available",
        summary: c"Returns how many units a sliding counter has left.",
        complexity: COUNTER_COMPLEXITY,
        arguments: &[KEY, WINDOW, LIMIT, ALGORITHM, PACKED, AT],
        entry: Entry::of::<CounterAvailable>(),
        ..QUERY
    },
    Command {
        name: c"swc.ttl",
        summary: c"Returns the milliseconds until a cost fits a sliding counter.",
        complexity: COUNTER_COMPLEXITY,
        arguments: &[KEY, WINDOW, LIMIT, COST, ALGORITHM, PACKED, AT],
        entry: Entry::of::<CounterTtl>(),
        ..QUERY
    },
    Command {
        name: c"sw.macquire",
        summary: c"Charges several limits together, or none of them.",
        complexity: c"That of SW.ACQUIRE or SWC.INCR for each limit.",
        arguments: &[
            KEY,
            WINDOW,
            LIMIT,
            COST,
            ID,
            ALGORITHM,
            PACKED,
            MORE_LIMITS,
            AT,
            MODE,
            WITH_INFO,
        ],
        entry: Entry::of::<MultiAcquire>(),
        ..CHARGE
    },
    Command {
        name: c"sw.refund",
        summary: c"Gives back units of the charge that a receipt names.",
        complexity: c"O(log N) for N entries in the key.",
        arity: 4,
        uses_memory: false,
        arguments: &[KEY, RECEIPT, UNITS],
        entry: Entry::of::<Refund>(),
        ..CHARGE
    },
];

const COUNTER_COMPLEXITY: &std::ffi::CStr =
    c"O(B) for the B buckets that must leave the window; O(1) amortised.";
