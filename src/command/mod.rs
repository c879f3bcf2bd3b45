//! The commands. Each runs the same steps: parse, open the keys, run the engine, close them,
//! announce and reply.

mod amend;
mod arguments;
mod charge;
mod news;
mod read;
mod reply;

use sliding_window_core::syntax::{Command, Topic};

use crate::error::Error;
use crate::host::{Context, EntryPoint, Handler, Registration, Role, Text};
use crate::stats;

/// Each command, the release that brought it, and its summary.
#[rustfmt::skip]
const COMMANDS: [(Command, &str, &str); 14] = [
    (Command::Acquire, "0.1.0", "Charges a cost against an exact sliding-window limit, if it fits."),
    (Command::Available, "0.1.0", "Returns how many units an exact sliding-window limit has left."),
    (Command::Ttl, "0.1.0", "Returns the milliseconds until a cost fits an exact sliding-window limit."),
    (Command::CounterIncr, "0.1.0", "Charges a cost against a counter, if it fits."),
    (Command::CounterAvailable, "0.1.0", "Returns how many units a counter has left."),
    (Command::CounterTtl, "0.1.0", "Returns the milliseconds until a cost fits a counter."),
    (Command::MultiAcquire, "0.1.0", "Charges several limits together, or none of them."),
    (Command::Info, "0.2.0", "Describes each window of a limit."),
    (Command::Refund, "0.1.0", "Gives back units of the charge that a receipt names."),
    (Command::Settle, "0.2.0", "Sets the charge that a receipt names to exactly this many units."),
    (Command::Ban, "0.2.0", "Bans a key for a time, or lifts its ban."),
    (Command::Override, "0.3.0", "Gives one key other limits for a time, or lifts them."),
    (Command::Reset, "0.3.0", "Forgets a key's usage, names, ban and denials, and keeps its override."),
    (Command::Top, "0.2.0", "Lists this server's most-denied keys of the last minute or two."),
];

/// The handler of that row of `COMMANDS`.
struct Nth<const INDEX: usize>;

impl<const INDEX: usize> Handler for Nth<INDEX> {
    fn run(context: &mut Context, call: &[Text]) {
        let (command, words) = (COMMANDS[INDEX].0, &call[1..]);
        let reply = match command {
            Command::MultiAcquire => charge::many(context, call),
            _ if command.charges() => charge::one(context, command, words),
            _ if command.takes(Topic::Store) => read::run(context, command, words),
            Command::Top => read::top(context, words),
            _ => amend::run(context, command, words),
        };
        match &reply {
            Ok(reply) => reply.send(context),
            Err(error) => context.reply_error(error.to_string()),
        }
    }

    fn recover(context: &Context) {
        stats::PANICS.increment();
        context.reply_error(Error::Panic.to_string());
    }
}

pub fn registrations() -> Vec<Registration> {
    macro_rules! entry_points {
        ($($index:literal)*) => { [$(EntryPoint::of::<Nth<$index>>()),*] };
    }
    let entry_points: [EntryPoint; COMMANDS.len()] = entry_points!(0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    let describe = |((command, since, summary), entry_point)| {
        let (role, arity) = match command {
            _ if command.charges() => (Role::Write, -3),
            Command::Ban | Command::Override => (Role::Write, -3),
            Command::Refund | Command::Settle => (Role::Amend, -4),
            Command::Reset => (Role::Amend, -2),
            Command::Info => (Role::Read, -2),
            Command::Top => (Role::Admin, -1),
            _ => (Role::Read, -3),
        };
        let complexity = if role == Role::Admin {
            "O(1)"
        } else {
            "O(log N) for each key of N entries, amortised."
        };
        let (name, arguments) = (Command::name(command), arguments::of(command));
        Registration { name, summary, complexity, since, arity, role, arguments, entry_point }
    };
    COMMANDS.into_iter().zip(entry_points).map(describe).collect()
}
