//! The calls that change a key without a rule.

use std::time::Duration;

use redis::{Cmd, FromRedisValue, RedisResult, Value};
use sliding_window_core::engine::Amendment;
use sliding_window_core::limit::{Span, Time};
use sliding_window_core::syntax;

use super::interface::Operation;
use super::wire;
use crate::decision::{Reading, Source};
use crate::error::Error;
use crate::local::LocalLimits;
use crate::numbers::duration;
use crate::remote::Message;

/// A change to one charge. It gives `None` if there is no such charge, and otherwise what the
/// command replies with.
pub struct Amend<'a> {
    pub key: &'a [u8],
    pub amendment: Amendment<'a>,
    pub at: Option<Time>,
    /// Whether Redis cannot have the charge.
    pub is_only_local: bool,
}

impl Operation for Amend<'_> {
    type Output = Option<u64>;

    fn key(&self) -> &[u8] {
        self.key
    }

    fn message(&self) -> Option<Message> {
        let command = encode(self.key, &self.amendment, self.at);
        let may_repeat = matches!(self.amendment, Amendment::Settle(..));
        (!self.is_only_local).then_some(Message { command, is_charge: false, may_repeat })
    }

    fn parse(&self, reply: Value) -> RedisResult<Option<u64>> {
        Ok(Option::from_redis_value(reply)?)
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Option<u64>, Error> {
        local.amend(self.key, &self.amendment, self.at)
    }

    /// An ID may have been charged here in an outage, in Redis, or in both.
    fn conclude(&self, reply: Option<Value>, local: &LocalLimits) -> Result<Option<u64>, Error> {
        match (self.run_locally(local)?, reply) {
            (None, None) => Err(Error::Unreachable),
            (here, None) => Ok(here),
            (here, Some(reply)) => Ok(here.max(self.parse(reply)?)),
        }
    }
}

pub struct Ban<'a> {
    pub key: &'a [u8],
    pub duration: Span,
    pub at: Option<Time>,
}

impl Operation for Ban<'_> {
    type Output = Reading<Duration>;

    fn key(&self) -> &[u8] {
        self.key
    }

    fn message(&self) -> Option<Message> {
        Some(wire::repeatable(encode(self.key, &Amendment::Ban(self.duration), self.at)))
    }

    fn parse(&self, reply: Value) -> RedisResult<Self::Output> {
        Ok(Reading { value: duration(i64::from_redis_value(reply)?), source: Source::Redis })
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Self::Output, Error> {
        let left = local.amend(self.key, &Amendment::Ban(self.duration), self.at)?;
        Ok(Reading { value: Duration::from_millis(left.unwrap_or(0)), source: local.source() })
    }

    fn conclude(&self, reply: Option<Value>, local: &LocalLimits) -> Result<Self::Output, Error> {
        match reply {
            None if local.source() == Source::Assumed => Err(Error::Unreachable),
            None => self.run_locally(local),
            Some(reply) => {
                // Or a ban from the last outage would be back in the next.
                if self.duration.millis() == 0 {
                    self.run_locally(local)?;
                }
                Ok(self.parse(reply)?)
            }
        }
    }
}

fn encode(key: &[u8], amendment: &Amendment<'_>, at: Option<Time>) -> Cmd {
    let mut words = Cmd::new();
    syntax::encode_amendment(key, amendment, at, |word| _ = words.arg(word));
    words
}
