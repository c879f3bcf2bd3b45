//! The read-only commands: `*.AVAILABLE`, `*.TTL`, `SW.INFO` and `SW.TOP`.

use sliding_window_core::syntax::{self, Command};
use sliding_window_core::{
    Claim, Clock, Field, Fields, Limit, Options, available, inspect, inspect_windows,
};

use super::reply::{Reply, Shape};
use crate::error::Error;
use crate::host::{Access, Context, Text};
use crate::stats;
use crate::store::{Purpose, Store, Stored};

pub fn run(
    context: &mut Context,
    command: Command,
    words: &[Text],
    reply: &mut Reply,
) -> Result<(), Error> {
    let (limit, options) = (&mut Limit::blank(), &mut Options::default());
    syntax::parse_one(command, words, limit, options)?;
    let (clock, fields) = (Clock::new(options.at, context.now())?, options.fields);
    let mut store = Store::new(context.opener().open(&words[0], Access::Read), Some(limit));
    store.read(Some(limit), Purpose::Read, clock)?;
    match &mut store {
        Store::Packed(packed) => {
            answer(&mut Claim::new(limit, packed, clock), command, fields, reply)
        }
        plain => answer(&mut Claim::new(limit, plain, clock), command, fields, reply),
    }
    Ok(())
}

#[inline(always)]
fn answer(claim: &mut Claim<'_, impl Stored>, command: Command, fields: Fields, reply: &mut Reply) {
    *reply = match command {
        Command::Available | Command::CounterAvailable => Reply::Integer(available(claim) as i64),
        Command::Ttl | Command::CounterTtl => {
            Reply::Integer(inspect(claim, const { Fields::of(&[Field::Wait]) }).wait.to_reply())
        }
        _ if fields.is_empty() => {
            let (fields, shape) = (Fields::OF_WINDOW, Shape::Maps(claim.ledger().name()));
            Reply::Statuses { statuses: inspect_windows(claim, fields), fields, shape }
        }
        _ => {
            Reply::Statuses { statuses: [inspect(claim, fields)].into(), fields, shape: Shape::One }
        }
    };
}

pub fn top(context: &Context, words: &[Text], reply: &mut Reply) -> Result<(), Error> {
    if !context.is_admin() {
        return Err(Error::NotAdmin);
    }
    *reply = Reply::Top(stats::top::list(context, syntax::parse_top(words)?, context.now()));
    Ok(())
}
