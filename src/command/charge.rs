//! The commands that charge: `SW.ACQUIRE`, `SWC.INCR` and `SW.MACQUIRE`.

use sliding_window_core::syntax::{self, Command};
use sliding_window_core::{
    Claim, Clock, Limit, MAX_LIMITS, Options, Request, Verdict, decide, report,
};

use super::news::News;
use super::reply::{Reply, Shape};
use crate::error::Error;
use crate::host::{Access, Context, Opener, Text};
use crate::stats;
use crate::store::{Purpose, Store};

pub fn run(
    context: &mut Context,
    command: Command,
    call: &[Text],
    reply: &mut Reply,
) -> Result<(), Error> {
    let (words, mut request) = (&call[1..], Request::default());
    syntax::parse(command, words, &mut request)?;
    let server_now = context.now();
    let shape = if command == Command::MultiAcquire { Shape::Many } else { Shape::One };
    let charge = Charge {
        words,
        limits: &request.limits,
        options: request.options,
        clock: Clock::new(request.options.at, server_now)?,
        server_now,
        shape,
    };

    // One limit needs no heap, and no checks beyond the server's own.
    if let [limit] = &request.limits[..] {
        let mut news = [None];
        {
            let mut store = Store::Missing;
            charge.open(&mut context.opener(), limit, &mut store)?;
            charge.decide(&mut [Claim::new(limit, &mut store, charge.clock)], &mut news, reply)?;
        }
        charge.announce(context, &news);
        return Ok(());
    }

    let keys = request.limits.iter().map(|limit| &words[limit.position]);
    context.check_later_keys(call, &words[0], keys.clone().skip(1))?;
    let news = &mut [None; MAX_LIMITS][..request.limits.len()];
    {
        let (mut opener, mut stores) = (context.opener(), Vec::new());
        stores.resize_with(news.len(), Store::default);
        for (limit, store) in request.limits.iter().zip(&mut stores) {
            charge.open(&mut opener, limit, store)?;
        }
        if !stores.iter().all(Store::exists) {
            opener.context().check_missing_keys(keys)?;
        }
        let claims = request
            .limits
            .iter()
            .zip(&mut stores)
            .map(|(limit, store)| Claim::new(limit, store, charge.clock));
        charge.decide(&mut Vec::from_iter(claims), news, reply)?;
    }
    charge.announce(context, news);
    Ok(())
}

struct Charge<'a> {
    words: &'a [Text],
    limits: &'a [Limit<'a>],
    options: Options,
    clock: Clock,
    server_now: i64,
    shape: Shape,
}

impl<'a> Charge<'a> {
    #[inline(always)]
    fn open<'k>(
        &self,
        opener: &mut Opener<'k>,
        limit: &Limit<'_>,
        store: &mut Store<'k>,
    ) -> Result<(), Error>
    where
        'a: 'k,
    {
        store.open(
            opener.open(&self.words[limit.position], Access::Write),
            Some(limit),
            Purpose::Charge,
            self.clock,
        )
    }

    #[inline(always)]
    fn decide(
        &self,
        claims: &mut [Claim<'_, Store<'_>>],
        news: &mut [Option<News>],
        reply: &mut Reply,
    ) -> Result<(), Error> {
        let options = self.options;
        let verdict = decide(claims, options.mode)?;
        stats::count_call(verdict, options.mode);
        for ((claim, limit), news) in claims.iter_mut().zip(self.limits).zip(news) {
            claim.commit();
            *news = News::of(claim.write(), claim.ledger(), c"");
            stats::count_limit(limit, claim.standing(), self.server_now);
        }
        *reply = match options.fields {
            fields if fields.is_empty() => Reply::Integer((verdict != Verdict::Denied).into()),
            fields => Reply::Statuses {
                statuses: report(claims, verdict, fields),
                fields,
                shape: self.shape,
            },
        };
        Ok(())
    }

    #[inline(always)]
    fn announce(&self, context: &mut Context, news: &[Option<News>]) {
        for (limit, news) in self.limits.iter().zip(news) {
            if let Some(news) = news {
                news.announce(context, &self.words[limit.position]);
            }
        }
    }
}
