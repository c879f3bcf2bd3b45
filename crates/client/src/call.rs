//! Each kind of call, with no I/O: its command, its reply, and its answer without Redis.
//! The blocking client, the async client and the local limiter all run these.

use std::time::Duration;

use redis::{Cmd, FromRedisValue, RedisResult, Value};

use crate::local::Share;
use crate::{Decision, Error, Reading, Receipt, Source, Status};

/// What a blocking [`Limiter`](crate::Limiter) counts in: a [`Client`](crate::Client) or a [`Local`](crate::Local).
pub trait Backend: Clone {
    #[doc(hidden)]
    fn run<C: Call>(&self, call: C) -> Result<C::Output, Error>;
}

pub trait Call {
    type Output;

    /// Whether running it twice errs on the safe side.
    const MAY_REPEAT: bool = true;

    fn command(&self) -> &Cmd;

    fn parse(reply: Value) -> RedisResult<Self::Output>;

    fn run_locally(&self, share: &Share) -> Result<Self::Output, Error>;

    /// The answer while Redis is unreachable.
    fn fall_back(&self, share: &Share) -> Result<Self::Output, Error> {
        self.run_locally(share)
    }

    /// Whether the call concerns only this process, outage or not.
    fn is_local(&self) -> bool {
        false
    }
}

pub struct Charge(pub Cmd);
pub struct Available(pub Cmd);
pub struct Ttl(pub Cmd);

pub struct Refund<'a> {
    pub command: Cmd,
    pub key: &'a [u8],
    pub receipt: &'a Receipt,
    pub units: u64,
}

fn wait(millis: i64) -> Option<Duration> {
    millis.try_into().ok().map(Duration::from_millis)
}

impl Call for Charge {
    type Output = Decision;

    fn command(&self) -> &Cmd {
        &self.0
    }

    fn parse(reply: Value) -> RedisResult<Decision> {
        let infos = match reply {
            Value::Array(infos) if matches!(infos.first(), Some(Value::Array(_))) => infos,
            info => vec![info],
        };
        let (mut allowed, mut limits) = (false, Vec::with_capacity(infos.len()));
        for info in infos {
            let (verdict, remaining, wait_ms, reset_ms, receipt): (
                bool,
                u64,
                i64,
                u64,
                Option<Vec<u8>>,
            ) = FromRedisValue::from_redis_value(info)?;
            let (reset, receipt) = (Duration::from_millis(reset_ms), receipt.map(Receipt::new));
            limits.push(Status { remaining, wait: wait(wait_ms), reset, receipt });
            allowed = verdict;
        }
        Ok(Decision::new(allowed, limits, Source::Redis))
    }

    fn run_locally(&self, share: &Share) -> Result<Decision, Error> {
        share.charge(&self.0)
    }
}

impl Call for Available {
    type Output = Reading<u64>;

    fn command(&self) -> &Cmd {
        &self.0
    }

    fn parse(reply: Value) -> RedisResult<Self::Output> {
        Ok(Reading { value: u64::from_redis_value(reply)?, source: Source::Redis })
    }

    fn run_locally(&self, share: &Share) -> Result<Self::Output, Error> {
        Ok(Reading { value: share.read(&self.0)?.remaining, source: share.source() })
    }
}

impl Call for Ttl {
    type Output = Reading<Option<Duration>>;

    fn command(&self) -> &Cmd {
        &self.0
    }

    fn parse(reply: Value) -> RedisResult<Self::Output> {
        Ok(Reading { value: wait(i64::from_redis_value(reply)?), source: Source::Redis })
    }

    fn run_locally(&self, share: &Share) -> Result<Self::Output, Error> {
        Ok(Reading { value: share.read(&self.0)?.wait, source: share.source() })
    }
}

impl Call for Refund<'_> {
    type Output = u64;

    const MAY_REPEAT: bool = false;

    fn command(&self) -> &Cmd {
        &self.command
    }

    fn parse(reply: Value) -> RedisResult<u64> {
        Ok(u64::from_redis_value(reply)?)
    }

    fn run_locally(&self, share: &Share) -> Result<u64, Error> {
        share.refund(self.key, self.receipt.as_bytes(), self.units)
    }

    fn fall_back(&self, _: &Share) -> Result<u64, Error> {
        Err(Error::Unreachable)
    }

    fn is_local(&self) -> bool {
        self.receipt.is_local
    }
}
