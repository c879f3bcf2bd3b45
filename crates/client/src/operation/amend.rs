//! The calls that change a key without a rule.

use std::time::Duration;

use redis::{Cmd, FromRedisValue, RedisResult, Value, cmd};
use sliding_window_core::syntax::{Command, Keyword};
use sliding_window_core::{Ledger, Settlement, Span, Time, Units, Write};
use sliding_window_core::{plan_ban, plan_refund, plan_settle};

use super::interface::Operation;
use super::wire;
use crate::decision::{Reading, Source};
use crate::error::Error;
use crate::local::LocalLimits;
use crate::numbers::duration;
use crate::remote::Message;
use crate::status::Receipt;

/// A change to one charge. It gives `None` if there is no such charge, and otherwise what the
/// command replies with.
pub struct Amend<'a> {
    pub key: &'a [u8],
    pub receipt: &'a Receipt,
    pub units: Units,
    /// `Settle` or `Refund`.
    pub command: Command,
}

impl Operation for Amend<'_> {
    type Output = Option<u64>;

    fn key(&self) -> &[u8] {
        self.key
    }

    fn message(&self) -> Option<Message> {
        let mut command = start(self.command, self.key);
        command.arg(self.receipt.as_bytes()).arg(self.units.get());
        let may_repeat = self.command == Command::Settle;
        (!self.receipt.is_only_local).then_some(Message { command, is_charge: false, may_repeat })
    }

    fn parse(&self, reply: Value) -> RedisResult<Option<u64>> {
        Ok(Option::from_redis_value(reply)?)
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Option<u64>, Error> {
        let is_refund = self.command == Command::Refund;
        local.with_ledger(self.key, None, |ledger, _| {
            let plan = if is_refund { plan_refund } else { plan_settle };
            Ok(plan(ledger, self.receipt.as_bytes(), self.units)?.map(|settlement| {
                let Settlement { before, after, write } = settlement;
                commit(ledger, &write);
                if is_refund { before - after } else { before }
            }))
        })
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
        let mut command = start(Command::Ban, self.key);
        command.arg(format!("{}ms", self.duration.millis()));
        command.arg(self.at.map(|at| (Keyword::At.token(), at.millis())));
        Some(wire::repeatable(command))
    }

    fn parse(&self, reply: Value) -> RedisResult<Self::Output> {
        Ok(Reading { value: duration(i64::from_redis_value(reply)?), source: Source::Redis })
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Self::Output, Error> {
        local.with_ledger(self.key, self.at, |ledger, clock| {
            let (left, write) = plan_ban(ledger, clock, self.duration);
            commit(ledger, &write);
            Ok(Reading { value: duration(left), source: local.source() })
        })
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

fn start(command: Command, key: &[u8]) -> Cmd {
    cmd(command.name()).arg(key).take()
}

fn commit(ledger: &mut impl Ledger, write: &Write<'_>) {
    if !write.is_empty() {
        ledger.commit(write);
    }
}
