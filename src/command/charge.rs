//! The commands that charge: `SW.ACQUIRE`, `SWC.INCR` and `SW.MACQUIRE`.

use std::{array, slice};

use sliding_window_core::engine::{self, Claim, Clock, Effect, Options, Outcome, Request, Verdict};
use sliding_window_core::syntax::{self, Command};

use super::news::Condition;
use super::reply::Reply;
use crate::error::Error;
use crate::host::{Access, Context, Text};
use crate::stats;
use crate::store::{Purpose, Store};

/// One limit needs no heap, and no checks beyond the server's own.
pub fn one(context: &mut Context, command: Command, words: &[Text]) -> Result<Reply, Error> {
    let (claim, options) = (&mut Claim::default(), &mut Options::default());
    syntax::parse_one(command, words, claim, options)?;
    let (claims, clock) = (slice::from_ref(claim), Clock::new(options.at, context.now())?);
    let (outcome, condition) = {
        let key = context.opener().open(&words[0], Access::Write);
        let store = &mut Store::new(key, Some(&claim.limit));
        store.read(Some(&claim.limit), Purpose::Charge, clock)?;
        let usual = match store {
            Store::Packed(packed) => engine::charge_as_usual(claim, options, packed, clock),
            Store::Hash(hash) if hash.has_room() => {
                engine::charge_as_usual(claim, options, hash, clock)
            }
            _ => None,
        };
        let outcome = match usual {
            Some(outcome) => outcome,
            None => engine::charge(claims, options, array::from_mut(store), clock)?,
        };
        (outcome, Condition::of(store))
    };
    Ok(conclude(context, (words, claims, options, clock), outcome, &[condition], false))
}

pub fn many(context: &mut Context, call: &[Text]) -> Result<Reply, Error> {
    let (words, mut request) = (&call[1..], Request::default());
    request.claims.reserve(words.len().div_ceil(4).min(16));
    syntax::parse(Command::MultiAcquire, words, &mut request)?;
    let Request { claims, options } = &request;
    let clock = Clock::new(options.at, context.now())?;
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
        let outcome = engine::charge(claims, options, &mut stores, clock)?;
        (outcome, Vec::from_iter(stores.iter().map(Condition::of)))
    };
    Ok(conclude(context, (words, claims, options, clock), outcome, &conditions, true))
}

/// Counts and announces a call whose keys are closed, and gives its reply.
#[inline(always)]
fn conclude(
    context: &mut Context,
    (words, claims, options, clock): (&[Text], &[Claim<'_>], &Options, Clock),
    Outcome { verdict, limits, statuses }: Outcome<impl AsRef<[Effect]>>,
    conditions: &[Condition],
    is_nested: bool,
) -> Reply {
    stats::count_call(verdict, options.mode);
    for (index, &(standing, event)) in limits.as_ref().iter().enumerate() {
        stats::count_limit(context, &claims[index], standing, clock.server());
        conditions[index].announce(context, &words[claims[index].position], event);
    }
    match options.fields {
        fields if fields.is_empty() => {
            Reply::Integer(matches!(verdict, Verdict::Admitted { .. }).into())
        }
        fields => Reply::Statuses { statuses, fields, is_nested },
    }
}
