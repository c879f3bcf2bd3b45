//! Requests as commands, and replies as fields.

use std::collections::HashMap;

use redis::{Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult, Value};
use sliding_window_core::engine::{Field, Fields};
use sliding_window_core::limit::Algorithm;
use sliding_window_core::syntax::{self, Command};

use crate::remote::Message;
use crate::request::CheckedRequest;
use crate::status::{FieldValues, Receipt, WindowInfo};

pub fn encode(command: Command, request: &CheckedRequest<'_>) -> Cmd {
    let mut words = Cmd::with_capacity(12, 128);
    syntax::encode(command, request, |word| _ = words.arg(word));
    words
}

/// The command that suits the algorithm of the request's first limit.
pub fn by_algorithm(request: &CheckedRequest<'_>, log: Command, counter: Command) -> Command {
    if request.claims[0].limit.rule.algorithm == Algorithm::Log { log } else { counter }
}

/// A command that charges nothing, and does no more for being run twice.
pub fn repeatable(command: Cmd) -> Message {
    Message { command: command.into(), is_charge: false, may_repeat: true }
}

/// One limit's array of the fields that were `asked` for.
pub fn fields(reply: Value, asked: Fields) -> RedisResult<FieldValues> {
    let items = items(reply, asked.iter().len())?;
    let mut values = FieldValues::default();
    for (field, item) in asked.iter().zip(items) {
        match (field, item) {
            (Field::Receipt, Value::BulkString(name)) => values.receipt = Some(Receipt::new(name)),
            (Field::Receipt, Value::Nil) => {}
            (field, Value::Int(number)) => values.set(field, number),
            _ => return Err(unexpected()),
        }
    }
    Ok(values)
}

/// One window's map, from `SW.INFO`.
pub fn window(reply: Value) -> RedisResult<WindowInfo> {
    let mut map = HashMap::<String, Value>::from_redis_value(reply)?;
    let mut take = |name| map.remove(name).ok_or_else(unexpected);
    let mut values = FieldValues::default();
    for field in Fields::OF_WINDOW.iter() {
        values.set(field, i64::from_redis_value(take(field.name())?)?);
    }
    let mut text = |name| Ok::<_, RedisError>(String::from_redis_value(take(name)?)?);
    Ok(values.into_window(text("store")?, text("rule")?, text("algorithm")?))
}

/// The items of an array that must have `count` of them.
pub fn items(reply: Value, count: usize) -> RedisResult<Vec<Value>> {
    reply.into_sequence().ok().filter(|items| items.len() == count).ok_or_else(unexpected)
}

fn unexpected() -> RedisError {
    (ErrorKind::UnexpectedReturnType, "the reply is not the module's").into()
}
