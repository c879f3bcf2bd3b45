//! The calls that change a key without a rule.

use std::sync::Arc;
use std::time::SystemTime;

use redis::{Cmd, FromRedisValue, RedisResult, Value};
use sliding_window_core::engine::Amendment;
use sliding_window_core::limit::{Time, Units};
use sliding_window_core::syntax;

use super::interface::Operation;
use crate::decision::{Reading, Source};
use crate::error::Error;
use crate::local::LocalLimits;
use crate::remote::Message;
use crate::request::checked_time;
use crate::status::Receipt;

/// A change to one charge. It gives `None` if there is no such charge, and otherwise what the
/// command replies with.
pub struct Amend<'a> {
    key: &'a [u8],
    amendment: Amendment<'a>,
    at: Option<Time>,
    /// Whether Redis cannot have the charge.
    is_only_local: bool,
}

impl<'a> Amend<'a> {
    pub fn new(
        kind: fn(&'a [u8], Units) -> Amendment<'a>,
        key: &'a [u8],
        receipt: &'a Receipt,
        units: u64,
        at: Option<SystemTime>,
    ) -> Result<Self, Error> {
        let amendment = kind(receipt.as_bytes(), Units::new(units, "units")?);
        Ok(Self { key, amendment, at: checked_time(at)?, is_only_local: receipt.is_only_local })
    }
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

/// A ban, an override or a reset. It gives what the command replies with.
pub struct Manage<'a> {
    pub key: &'a [u8],
    pub amendment: Amendment<'a>,
    pub at: Option<Time>,
}

impl Operation for Manage<'_> {
    type Output = Reading<u64>;

    fn key(&self) -> &[u8] {
        self.key
    }

    fn message(&self) -> Option<Message> {
        // A second reset would forget what others were charged after the first.
        let may_repeat = self.amendment != Amendment::Reset;
        Some(Message {
            command: encode(self.key, &self.amendment, self.at),
            is_charge: false,
            may_repeat,
        })
    }

    fn parse(&self, reply: Value) -> RedisResult<Self::Output> {
        Ok(Reading { value: u64::from_redis_value(reply)?, source: Source::Redis })
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Self::Output, Error> {
        let value = local.amend(self.key, &self.amendment, self.at)?.unwrap_or(0);
        Ok(Reading { value, source: local.source() })
    }

    fn conclude(&self, reply: Option<Value>, local: &LocalLimits) -> Result<Self::Output, Error> {
        let Some(reply) = reply else {
            let is_counting = local.source() != Source::Assumed;
            return if is_counting { self.run_locally(local) } else { Err(Error::Unreachable) };
        };
        // What is ended in Redis must not be back in the next outage.
        match self.amendment {
            Amendment::Ban(span) | Amendment::Override(span, _) if span.millis() > 0 => {}
            _ => _ = self.run_locally(local)?,
        }
        Ok(self.parse(reply)?)
    }
}

fn encode(key: &[u8], amendment: &Amendment<'_>, at: Option<Time>) -> Arc<Cmd> {
    let mut words = Cmd::new();
    syntax::encode_amendment(key, amendment, at, |word| _ = words.arg(word));
    words.into()
}
