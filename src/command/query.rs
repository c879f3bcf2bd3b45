//! The read-only commands: `*.AVAILABLE` and `*.TTL`.

use sliding_window_core::syntax::{self, Grammar};
use sliding_window_core::{Time, Wait};

use crate::error::Error;
use crate::host::{Access, Context, Handler, Text};
use crate::store::Store;

pub struct Available;
pub struct CounterAvailable;
pub struct Ttl;
pub struct CounterTtl;

impl Handler for Available {
    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        query(context, words, Grammar::AVAILABLE, Question::Available)
    }
}

impl Handler for CounterAvailable {
    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        query(context, words, Grammar::COUNTER_AVAILABLE, Question::Available)
    }
}

impl Handler for Ttl {
    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        query(context, words, Grammar::TTL, Question::Wait)
    }
}

impl Handler for CounterTtl {
    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        query(context, words, Grammar::COUNTER_TTL, Question::Wait)
    }
}

enum Question {
    Available,
    Wait,
}

fn query(
    context: &Context,
    words: &[Text],
    grammar: Grammar,
    question: Question,
) -> Result<(), Error> {
    let (limit, options) = syntax::parse_one(words, grammar)?;
    let (rule, now) = (limit.rule, options.at.unwrap_or_else(|| Time::from_clock(context.now())));
    let mut store = Store::for_limit(context, words, &limit, Access::Read)?;
    let used = rule.used(&mut store, now);
    context.reply_integer(match question {
        Question::Available => rule.available(used) as i64,
        Question::Wait => wait_reply(rule.wait(&mut store, now, used, limit.cost)),
    });
    Ok(())
}

pub fn wait_reply(wait: Wait) -> i64 {
    match wait {
        Wait::Millis(millis) => millis,
        Wait::Never => -1,
    }
}
