//! The commands that charge: `SW.ACQUIRE`, `SWC.INCR` and `SW.MACQUIRE`.

use std::slice::from_mut;

use sliding_window_core::syntax::{self, Command};
use sliding_window_core::{Claim, Clock, Limit, Options, Request, Verdict, decide, report};
use smallvec::SmallVec;

use super::news::News;
use super::reply::{Reply, Shape};
use crate::error::Error;
use crate::host::{Access, Context, Text};
use crate::stats;
use crate::store::{Purpose, Store, Stored};

/// One limit needs no heap, and no checks beyond the server's own.
pub fn one(
    context: &mut Context,
    command: Command,
    words: &[Text],
    reply: &mut Reply,
) -> Result<(), Error> {
    let (limit, options, mut news) = (&mut Limit::blank(), &mut Options::default(), [None]);
    syntax::parse_one(command, words, limit, options)?;
    let clock = Clock::new(options.at, context.now())?;
    {
        let opener = context.opener();
        let context = opener.context();
        let mut store = Store::new(opener.open(&words[0], Access::Write), Some(limit));
        store.read(Some(limit), Purpose::Charge, clock)?;
        let call = (&*options, Shape::One);
        match &mut store {
            Store::Packed(packed) => charge(
                context,
                from_mut(&mut Claim::new(limit, packed, clock)),
                call,
                &mut news,
                reply,
            ),
            plain => charge(
                context,
                from_mut(&mut Claim::new(limit, plain, clock)),
                call,
                &mut news,
                reply,
            ),
        }?;
    }
    if let [Some(news)] = news {
        news.announce(context, &words[0]);
    }
    Ok(())
}

pub fn many(context: &mut Context, call: &[Text], reply: &mut Reply) -> Result<(), Error> {
    let (words, mut request) = (&call[1..], Request::default());
    request.limits.reserve(words.len().div_ceil(4).min(16));
    syntax::parse(Command::MultiAcquire, words, &mut request)?;
    let (limits, clock) = (&request.limits[..], Clock::new(request.options.at, context.now())?);
    let keys = limits.iter().map(|limit| &words[limit.position]);
    if limits.len() > 1 {
        context.check_later_keys(call, &words[0], keys.clone().skip(1))?;
    }
    let mut news = SmallVec::<[_; 8]>::from_elem(None, limits.len());
    {
        let opener = context.opener();
        let (context, open) = (opener.context(), |(key, limit)| Store::new(Some(key), Some(limit)));
        let mut stores = Vec::from_iter(opener.open_all(keys.clone())?.zip(limits).map(open));
        for (store, limit) in stores.iter_mut().zip(limits) {
            store.read(Some(limit), Purpose::Charge, clock)?;
        }
        let claims =
            limits.iter().zip(&mut stores).map(|(limit, store)| Claim::new(limit, store, clock));
        charge(
            context,
            &mut Vec::from_iter(claims),
            (&request.options, Shape::Many),
            &mut news,
            reply,
        )?;
    }
    for (news, key) in news.into_iter().zip(keys) {
        news.into_iter().for_each(|news| news.announce(context, key));
    }
    Ok(())
}

/// Decides, commits and counts a call, and fills in its news and its reply.
#[inline(always)]
fn charge(
    context: &Context,
    claims: &mut [Claim<'_, impl Stored>],
    (options, shape): (&Options, Shape),
    news: &mut [Option<News>],
    reply: &mut Reply,
) -> Result<(), Error> {
    let verdict = decide(claims, options.mode)?;
    stats::count_call(verdict, options.mode);
    for (claim, news) in claims.iter_mut().zip(news) {
        claim.commit();
        *news = News::of(claim.write(), claim.ledger(), c"");
        stats::count_limit(context, claim.limit(), claim.standing(), claim.clock().server());
    }
    let fields = options.fields;
    if fields.is_empty() {
        *reply = Reply::Integer((verdict != Verdict::Denied).into());
    } else {
        report(claims, verdict, fields, reply.statuses(fields, shape));
    }
    Ok(())
}
