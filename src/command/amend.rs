//! The commands that change a key without a rule.

use sliding_window_core::engine::{self, Amendment, Clock};
use sliding_window_core::syntax::{self, Command};

use super::news::Condition;
use super::reply::Reply;
use crate::error::Error;
use crate::host::{Access, Context, Text};
use crate::store::{Purpose, Store};

pub fn run(context: &mut Context, command: Command, words: &[Text]) -> Result<Reply, Error> {
    let (amendment, at) = syntax::parse_amendment(command, words)?;
    debug_assert!(
        !matches!(amendment, Amendment::Refund(b"sw:panic", _) | Amendment::Settle(b"sw:panic", _)),
        "asked to, by the test of the panic guard"
    );
    let (key, clock) = (&words[0], Clock::new(at, context.now())?);
    let moves = matches!(command, Command::Ban | Command::Override);
    let purpose = if moves { Purpose::Pack } else { Purpose::Amend };
    let mut store = Store::new(context.opener().open(key, Access::Write), None);
    store.read(None, purpose, clock)?;
    let amended = engine::amend(&amendment, &mut store, clock)?;
    let condition = Condition::of(&store);
    drop(store);
    condition.announce(context, key, amended.event);
    let reply = amended.reply.or((command == Command::Refund).then_some(0));
    Ok(reply.map_or(Reply::Nil, |number| Reply::Integer(number as i64)))
}
