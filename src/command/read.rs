//! The read-only commands: `*.AVAILABLE`, `*.TTL`, `SW.INFO` and `SW.TOP`.

use sliding_window_core::engine::{self, Claim, Clock, Field, Fields, Options};
use sliding_window_core::limit::rule_word;
use sliding_window_core::syntax::{self, Command};

use super::reply::Reply;
use crate::error::Error;
use crate::host::{Access, Context, Text};
use crate::stats;
use crate::store::{Purpose, Store};

pub fn run(context: &mut Context, command: Command, words: &[Text]) -> Result<Reply, Error> {
    let (claim, options) = (&mut Claim::default(), &mut Options::default());
    syntax::parse_one(command, words, claim, options)?;
    let (fields, clock) = (options.fields, Clock::new(options.at, context.now())?);
    let (key, has_rule) =
        (context.opener().open(&words[0], Access::Read), !claim.limit.rule.quotas.is_empty());
    let limit = has_rule.then_some(&claim.limit);
    let store = &mut Store::new(key, limit);
    store.read(limit, Purpose::Read, clock)?;
    if !has_rule {
        if !store.exists() {
            return Ok(Reply::Nil);
        }
        claim.limit.rule =
            engine::recorded_rule(store, clock).ok_or(sliding_window_core::Error::NoRule)?;
    }
    Ok(match command {
        Command::Available | Command::CounterAvailable => {
            Reply::Integer(engine::available(claim, store, clock)? as i64)
        }
        Command::Ttl | Command::CounterTtl => {
            let fields = const { Fields::of(&[Field::Wait]) };
            Reply::Integer(engine::inspect(claim, store, clock, fields)?[Field::Wait])
        }
        _ if fields.is_empty() => {
            let rule = &claim.limit.rule;
            let texts = vec![
                ("store", store.kind().0.into()),
                ("rule", rule_word(&rule.quotas).to_string()),
                ("algorithm", syntax::algorithm_words(rule.algorithm)),
            ];
            Reply::Windows { windows: engine::inspect_windows(claim, store, clock)?, texts }
        }
        _ => {
            let statuses = vec![engine::inspect(claim, store, clock, fields)?];
            Reply::Statuses { statuses, fields, is_nested: false }
        }
    })
}

pub fn top(context: &Context, words: &[Text]) -> Result<Reply, Error> {
    if !context.is_admin() {
        return Err(Error::NotAdmin);
    }
    Ok(Reply::Top(stats::top::list(context, syntax::parse_top(words)?, context.now())))
}
