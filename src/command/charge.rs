//! The commands that charge: `SW.ACQUIRE`, `SWC.INCR` and `SW.MACQUIRE`.

use sliding_window_core::engine::{self, Clock, Each, Verdict};
use sliding_window_core::syntax::{self, Command};

use super::news::News;
use super::reply::Reply;
use crate::error::Error;
use crate::host::{Context, Text};
use crate::stats;
use crate::store::{Purpose, Store};

pub fn run(context: &mut Context, command: Command, call: &[Text]) -> Result<Reply, Error> {
    let words = &call[1..];
    let request = syntax::parse(command, words)?;
    let (claims, clock) = (&request.claims, Clock::new(request.options.at, context.now())?);
    let keys = claims.iter().map(|claim| &words[claim.position]);
    if claims.len() > 1 {
        context.check_later_keys(call, &words[0], keys.clone().skip(1))?;
    }
    let mut stores = Each::with_capacity(claims.len());
    for (key, claim) in context.opener().open_all(keys.clone())?.zip(claims) {
        stores.push(Store::open(Some(key), Some(&claim.limit), Purpose::Charge, clock)?);
    }
    let outcome = engine::charge(&request, &mut stores, clock)?;
    let events = outcome.limits.iter().map(|&(_, event)| event);
    let news =
        Each::from_iter(events.zip(&stores).map(|(event, store)| Some(News::of(event?, store))));
    drop(stores);

    stats::count_call(outcome.verdict, request.options.mode);
    for ((claim, &(standing, _)), news) in claims.iter().zip(&outcome.limits).zip(news) {
        stats::count_limit(context, claim, standing, clock.server());
        news.into_iter().for_each(|news| news.announce(context, &words[claim.position]));
    }
    let (fields, is_nested) = (request.options.fields, command == Command::MultiAcquire);
    Ok(match fields.is_empty() {
        true => Reply::Integer(matches!(outcome.verdict, Verdict::Admitted { .. }).into()),
        false => Reply::Statuses { statuses: outcome.statuses, fields, is_nested },
    })
}
