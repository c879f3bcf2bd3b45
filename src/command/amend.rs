//! The commands that change a key without a rule: `SW.REFUND`, `SW.SETTLE` and `SW.BAN`.

use std::ffi::CStr;

use sliding_window_core::syntax::{self, Command};
use sliding_window_core::{Clock, Ledger, Time, Write, plan_ban, plan_refund, plan_settle};

use super::news::News;
use super::reply::Reply;
use crate::error::Error;
use crate::host::{Access, Context, Text};
use crate::stats;
use crate::store::{Purpose, Store};

pub fn settle(
    context: &mut Context,
    command: Command,
    words: &[Text],
    reply: &mut Reply,
) -> Result<(), Error> {
    let [key, receipt, units] = words else { unreachable!("the server checks the arity") };
    let (receipt, units) = (receipt.bytes(), syntax::units(units.bytes(), "units")?);
    debug_assert!(receipt != b"sw:panic", "asked to, by the test of the panic guard");
    let is_refund = command == Command::Refund;
    let (event, counter) =
        if is_refund { (c"sw.refund", &stats::REFUNDED) } else { (c"sw.settle", &stats::SETTLED) };
    amend(context, key, (Purpose::Amend, None), event, |store, _| {
        let plan = if is_refund {
            plan_refund(store, receipt, units)
        } else {
            plan_settle(store, receipt, units)
        }?;
        *reply = match &plan {
            _ if is_refund => {
                Reply::Integer(plan.as_ref().map_or(0, |plan| plan.before - plan.after) as i64)
            }
            Some(plan) => Reply::Integer(plan.before as i64),
            None => Reply::Nil,
        };
        let write = plan.map(|plan| plan.write).unwrap_or_default();
        if !write.is_empty() {
            counter.increment();
        }
        Ok(write)
    })
}

pub fn ban(context: &mut Context, words: &[Text], reply: &mut Reply) -> Result<(), Error> {
    let (duration, at) = syntax::parse_ban(words)?;
    amend(context, &words[0], (Purpose::Ban, at), c"", |store, clock| {
        let (left, write) = plan_ban(store, clock, duration);
        *reply = Reply::Integer(left);
        Ok(write)
    })
}

#[inline]
fn amend<'a>(
    context: &mut Context,
    key: &Text,
    (purpose, at): (Purpose, Option<Time>),
    event: &'static CStr,
    plan: impl FnOnce(&mut Store<'_>, Clock) -> Result<Write<'a>, Error>,
) -> Result<(), Error> {
    let clock = Clock::new(at, context.now())?;
    let news = {
        let mut store = Store::new(context.opener().open(key, Access::Write), None);
        store.read(None, purpose, clock)?;
        let write = plan(&mut store, clock)?;
        if !write.is_empty() {
            store.commit(&write);
        }
        News::of(&write, &store, event)
    };
    if let Some(news) = news {
        news.announce(context, key);
    }
    Ok(())
}
