//! The commands that charge: `SW.ACQUIRE`, `SWC.INCR` and `SW.MACQUIRE`.

use arrayvec::ArrayVec;
use sliding_window_core::syntax::{self, Grammar, Limit, Options};
use sliding_window_core::{Claim, MAX_LIMITS, Mode, Time, Verdict, acquire};

use super::query::wait_reply;
use crate::error::Error;
use crate::host::{Access, Context, Handler, KeyType, Keys, Text};
use crate::stats;
use crate::store::{Lifetime, Store};

pub struct Acquire;
pub struct Incr;
pub struct MultiAcquire;

impl Handler for Acquire {
    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        charge_one(context, words, Grammar::ACQUIRE)
    }
}

impl Handler for Incr {
    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        charge_one(context, words, Grammar::COUNTER_INCR)
    }
}

fn charge_one(context: &Context, words: &[Text], grammar: Grammar) -> Result<(), Error> {
    let (limit, options) = syntax::parse_one(words, grammar)?;
    let call = Call::new(context, words, options);
    let change = {
        let mut claim = call.open(&limit)?;
        let verdict = call.decide(std::slice::from_mut(&mut claim), Shape::One)?;
        call.keep_alive(&mut claim, verdict)
    };
    call.announce(&limit, change);
    Ok(())
}

impl Handler for MultiAcquire {
    const KEYS: Keys = Keys::Found(|words| {
        let mut limits = Vec::new();
        // A call that does not parse opens no key. Its first is still named, so that a cluster
        // client can send it somewhere and get the real error.
        let _ = syntax::parse_many(words, &mut limits);
        let later = limits.iter().skip(1).map(|limit| limit.key);
        words.first().map(|_| 0).into_iter().chain(later).collect()
    });

    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        let mut limits = Vec::new();
        let call = Call::new(context, words, syntax::parse_many(words, &mut limits)?);
        let mut claims = Vec::with_capacity(limits.len());
        for limit in &limits {
            claims.push(call.open(limit)?);
        }
        let verdict = call.decide(&mut claims, Shape::Many)?;
        let changes: ArrayVec<_, MAX_LIMITS> =
            claims.iter_mut().map(|claim| call.keep_alive(claim, verdict)).collect();
        drop(claims);
        for (limit, change) in limits.iter().zip(changes) {
            call.announce(limit, change);
        }
        Ok(())
    }
}

/// Whether `WITHINFO` replies with one limit's array, or with an array of them.
#[derive(PartialEq, Eq)]
enum Shape {
    One,
    Many,
}

/// The steps of a charge, in order: open, decide, keep alive and, once the keys are closed, announce.
struct Call<'a> {
    context: &'a Context,
    words: &'a [Text],
    options: Options,
    server_now: i64,
    now: Time,
}

impl<'a> Call<'a> {
    #[inline]
    fn new(context: &'a Context, words: &'a [Text], options: Options) -> Self {
        let server_now = context.now();
        let now = options.at.unwrap_or(Time::from_clock(server_now));
        Self { context, words, options, server_now, now }
    }

    #[inline]
    fn open(&self, limit: &Limit<'a>) -> Result<Claim<'a, Store<'a>>, Error> {
        let store = Store::for_limit(self.context, self.words, limit, Access::Write)?;
        Ok(Claim::new(store, limit.rule, limit.cost, limit.id))
    }

    /// Charges the claims or not, and replies.
    #[inline]
    fn decide(&self, claims: &mut [Claim<'a, Store<'a>>], shape: Shape) -> Result<Verdict, Error> {
        let verdict = acquire(claims, self.now, self.options.mode)?;
        count(verdict, self.options.mode);
        if !self.options.with_info {
            self.context.reply_integer((verdict != Verdict::Denied).into());
            return Ok(verdict);
        }
        if shape == Shape::Many {
            self.context.reply_array(claims.len());
        }
        for claim in claims {
            self.reply_info(claim, verdict);
        }
        Ok(verdict)
    }

    fn reply_info(&self, claim: &mut Claim<'a, Store<'a>>, verdict: Verdict) {
        let (context, allowed) = (self.context, verdict != Verdict::Denied);
        let info = claim.info(self.now, self.options.mode, verdict);
        let by_stamp = claim.receipt().map(|receipt| receipt.to_text());
        let receipt = match claim.named_entry() {
            Some(id) => Some(id.bytes()),
            None => claim.ledger.generated_id().or(by_stamp.as_deref().map(str::as_bytes)),
        };
        context.reply_array(5);
        context.reply_integer(allowed.into());
        context.reply_integer(info.remaining as i64);
        context.reply_integer(wait_reply(info.wait));
        context.reply_integer(info.reset);
        context.reply_bytes_or_null(receipt.filter(|_| allowed));
    }

    /// Sets the expiry of a key that the call changed, and returns the key's type.
    #[inline]
    fn keep_alive(&self, claim: &mut Claim<'a, Store<'a>>, verdict: Verdict) -> Option<KeyType> {
        let (Verdict::Admitted { delay }, Some(stamp)) = (verdict, claim.charged()) else {
            return None;
        };
        let (now, server_now) = (self.now.millis(), self.server_now);
        claim.ledger.keep_for(Lifetime { rule: claim.rule, stamp, delay, now, server_now });
        Some(claim.ledger.key_type())
    }

    #[inline]
    fn announce(&self, limit: &Limit<'_>, change: Option<KeyType>) {
        if let Some(key_type) = change {
            self.context.announce(&self.words[limit.key], key_type, c"sw.charge");
        }
    }
}

#[inline]
fn count(verdict: Verdict, mode: Mode) {
    let Verdict::Admitted { delay } = verdict else { return stats::DENIED.increment() };
    stats::ADMITTED.increment();
    if delay > 0 {
        stats::RESERVED.increment();
    } else if mode == Mode::Force {
        stats::FORCED.increment();
    }
}
