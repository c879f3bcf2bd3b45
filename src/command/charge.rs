//! The commands that charge: `SW.ACQUIRE`, `SWC.INCR` and `SW.MACQUIRE`.

use std::array::from_mut;

use sliding_window_core::engine::{self, Clock, Effect, Outcome, Request, Verdict};
use sliding_window_core::syntax::{self, Command};

use super::news::Condition;
use super::reply::Reply;
use crate::error::Error;
use crate::host::{Access, Context, Text};
use crate::stats;
use crate::store::{Purpose, Store};

/// One limit needs no heap, and no checks beyond the server's own.
pub fn one(context: &mut Context, command: Command, words: &[Text]) -> Result<Reply, Error> {
    let request = &mut Request::default();
    syntax::parse(command, words, request)?;
    let (limit, clock) = (&request.claims[0].limit, Clock::new(request.options.at, context.now())?);
    let (outcome, condition) = {
        let key = context.opener().open(&words[0], Access::Write);
        let store = &mut Store::new(key, Some(limit));
        store.read(Some(limit), Purpose::Charge, clock)?;
        let outcome = match &mut *store {
            // The engine is compiled for this store alone too, to spare it asking which it has.
            Store::Packed(packed) => engine::charge(request, from_mut(packed), clock)?,
            plain => engine::charge(request, from_mut(plain), clock)?,
        };
        (outcome, Condition::of(store))
    };
    Ok(conclude(context, (words, request, clock), outcome, &[condition], false))
}

pub fn many(context: &mut Context, call: &[Text]) -> Result<Reply, Error> {
    let words = &call[1..];
    let request = &mut Request::default();
    request.claims.reserve(words.len().div_ceil(4).min(16));
    syntax::parse(Command::MultiAcquire, words, request)?;
    let (claims, clock) = (&request.claims, Clock::new(request.options.at, context.now())?);
    let keys = claims.iter().map(|claim| &words[claim.position]);
    if claims.len() > 1 {
        context.check_later_keys(call, &words[0], keys.clone().skip(1))?;
    }
    let (outcome, conditions) = {
        let opened = context.opener().open_all(keys)?.zip(claims);
        let mut stores =
            Vec::from_iter(opened.map(|(key, claim)| Store::new(Some(key), Some(&claim.limit))));
        for (store, claim) in stores.iter_mut().zip(claims) {
            store.read(Some(&claim.limit), Purpose::Charge, clock)?;
        }
        (
            engine::charge(request, &mut stores, clock)?,
            Vec::from_iter(stores.iter().map(Condition::of)),
        )
    };
    Ok(conclude(context, (words, request, clock), outcome, &conditions, true))
}

/// Counts and announces a call whose keys are closed, and gives its reply.
#[inline(always)]
fn conclude(
    context: &mut Context,
    (words, request, clock): (&[Text], &Request<'_>, Clock),
    Outcome { verdict, limits, statuses }: Outcome<impl AsRef<[Effect]>>,
    conditions: &[Condition],
    is_nested: bool,
) -> Reply {
    stats::count_call(verdict, request.options.mode);
    for (index, &(standing, event)) in limits.as_ref().iter().enumerate() {
        let claim = &request.claims[index];
        stats::count_limit(context, claim, standing, clock.server());
        conditions[index].announce(context, &words[claim.position], event);
    }
    match request.options.fields {
        fields if fields.is_empty() => {
            Reply::Integer(matches!(verdict, Verdict::Admitted { .. }).into())
        }
        fields => Reply::Statuses { statuses, fields, is_nested },
    }
}
