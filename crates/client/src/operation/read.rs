//! The calls that change nothing.

use std::marker::PhantomData;
use std::time::Duration;

use redis::{FromRedisValue, RedisResult, Value, cmd};
use sliding_window_core::engine::{Field, Fields};
use sliding_window_core::limit::Time;
use sliding_window_core::syntax::{Command, Keyword};

use super::interface::Operation;
use super::wire;
use crate::decision::{Reading, Source};
use crate::error::Error;
use crate::local::LocalLimits;
use crate::numbers::wait;
use crate::remote::Message;
use crate::request::{CheckedRequest, Request};
use crate::status::{Status, WindowInfo};

/// A question about one limit.
pub trait Question {
    type Answer;

    /// For a log, and for a counter.
    const COMMANDS: (Command, Command);

    /// What to ask for by `RETURN`.
    const FIELDS: Fields = Fields::NONE;

    fn parse(reply: Value, request: &CheckedRequest<'_>) -> RedisResult<Self::Answer>;

    fn answer(local: &LocalLimits, request: &CheckedRequest<'_>) -> Result<Self::Answer, Error>;
}

pub struct Read<'a, Q>(CheckedRequest<'a>, PhantomData<Q>);

impl<'a, Q: Question> Read<'a, Q> {
    pub fn new(request: &'a Request, _: Q) -> Result<Self, Error> {
        Ok(Self(request.as_read(Q::FIELDS)?, PhantomData))
    }
}

impl<Q: Question> Operation for Read<'_, Q> {
    type Output = Reading<Q::Answer>;

    fn key(&self) -> &[u8] {
        self.0.claims[0].demand.key
    }

    fn message(&self) -> Option<Message> {
        let command = wire::by_algorithm(&self.0, Q::COMMANDS.0, Q::COMMANDS.1);
        Some(wire::repeatable(wire::encode(command, &self.0)))
    }

    fn parse(&self, reply: Value) -> RedisResult<Self::Output> {
        Ok(Reading { value: Q::parse(reply, &self.0)?, source: Source::Redis })
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Self::Output, Error> {
        Ok(Reading { value: Q::answer(local, &self.0)?, source: local.source() })
    }
}

pub struct Available;

impl Question for Available {
    type Answer = u64;

    const COMMANDS: (Command, Command) = (Command::Available, Command::CounterAvailable);

    fn parse(reply: Value, _: &CheckedRequest<'_>) -> RedisResult<u64> {
        Ok(u64::from_redis_value(reply)?)
    }

    fn answer(local: &LocalLimits, request: &CheckedRequest<'_>) -> Result<u64, Error> {
        local.available(&request.claims[0], request.options.at)
    }
}

pub struct Ttl;

impl Question for Ttl {
    type Answer = Option<Duration>;

    const COMMANDS: (Command, Command) = (Command::Ttl, Command::CounterTtl);

    fn parse(reply: Value, _: &CheckedRequest<'_>) -> RedisResult<Self::Answer> {
        Ok(wait(i64::from_redis_value(reply)?))
    }

    fn answer(local: &LocalLimits, request: &CheckedRequest<'_>) -> Result<Self::Answer, Error> {
        let fields = Fields::of(&[Field::Wait]);
        // The command takes no `SHADOW`, and gives the wait that the limit would have.
        let mut claim = request.claims[0].clone();
        claim.limit.shadow = false;
        Ok(local.inspect(&claim, request.options.at, fields)?.into_status(fields).wait)
    }
}

pub struct Tightest;

impl Question for Tightest {
    type Answer = Status;

    const COMMANDS: (Command, Command) = (Command::Info, Command::Info);
    const FIELDS: Fields = Fields::ALL;

    fn parse(reply: Value, _: &CheckedRequest<'_>) -> RedisResult<Status> {
        Ok(wire::fields(reply, Self::FIELDS)?.into_status(Self::FIELDS))
    }

    fn answer(local: &LocalLimits, request: &CheckedRequest<'_>) -> Result<Status, Error> {
        let values = local.inspect(&request.claims[0], request.options.at, Self::FIELDS)?;
        Ok(values.into_status(Self::FIELDS))
    }
}

pub struct EachWindow;

impl Question for EachWindow {
    type Answer = Vec<WindowInfo>;

    const COMMANDS: (Command, Command) = (Command::Info, Command::Info);

    fn parse(reply: Value, request: &CheckedRequest<'_>) -> RedisResult<Self::Answer> {
        let windows = wire::items(reply, request.claims[0].limit.rule.quotas.len())?;
        windows.into_iter().map(wire::window).collect()
    }

    fn answer(local: &LocalLimits, request: &CheckedRequest<'_>) -> Result<Self::Answer, Error> {
        local.inspect_windows(&request.claims[0], request.options.at)
    }
}

/// Each window of the rule that a key has recorded.
pub struct Describe<'a> {
    pub key: &'a [u8],
    pub at: Option<Time>,
}

impl Operation for Describe<'_> {
    type Output = Reading<Option<Vec<WindowInfo>>>;

    fn key(&self) -> &[u8] {
        self.key
    }

    fn message(&self) -> Option<Message> {
        let at = self.at.map(|at| (Keyword::At.token(), at.millis()));
        Some(wire::repeatable(cmd(Command::Info.name()).arg(self.key).arg(at).take()))
    }

    fn parse(&self, reply: Value) -> RedisResult<Self::Output> {
        let windows = Option::<Vec<Value>>::from_redis_value(reply)?;
        let value = windows.map(|it| it.into_iter().map(wire::window).collect()).transpose()?;
        Ok(Reading { value, source: Source::Redis })
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Self::Output, Error> {
        Ok(Reading { value: local.describe(self.key, self.at)?, source: local.source() })
    }
}
