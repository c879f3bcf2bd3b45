//! Each kind of call, with no I/O: its command, its reply, and its answer without Redis.
//! The blocking client, the async client and the local limiter all run these.

use std::time::Duration;

use redis::{Cmd, FromRedisValue, RedisResult, Value};

use crate::local::Share;
use crate::remote::Message;
use crate::{Decision, Error, Reading, Receipt, Request, Source, Status};

/// What a blocking [`Limiter`](crate::Limiter) counts in: a [`Client`](crate::Client) or a [`Local`](crate::Local).
pub trait Backend: AnyBackend {
    #[doc(hidden)]
    fn run<C: Call>(&self, call: C) -> Result<C::Output, Error>;
}

/// A blocking or an async backend.
pub trait AnyBackend: Clone {
    fn id(&self) -> BackendId;
}

/// Equal for backends that count in the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendId {
    Redis(u64),
    Local(usize),
}

pub trait Call {
    type Output;

    /// What to send, unless the call concerns only this process.
    fn message(&self) -> Option<Message<'_>>;

    fn parse(reply: Value) -> RedisResult<Self::Output>;

    fn run_locally(&self, share: &Share) -> Result<Self::Output, Error>;

    /// The answer, given Redis's reply or the lack of one.
    fn conclude(&self, reply: Option<Value>, share: &Share) -> Result<Self::Output, Error> {
        reply.map_or_else(|| self.run_locally(share), |reply| Ok(Self::parse(reply)?))
    }
}

pub struct Charge(pub Cmd, pub Request);
pub struct Available<'a>(pub Cmd, pub &'a [u8]);
pub struct Ttl<'a>(pub Cmd, pub &'a [u8]);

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

    fn message(&self) -> Option<Message<'_>> {
        let limits = &self.1.limits;
        let may_repeat = limits.iter().all(|limit| limit.id.is_some() || limit.units == 0);
        Some(Message { command: &self.0, key: &limits[0].key, is_charge: true, may_repeat })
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

impl Call for Available<'_> {
    type Output = Reading<u64>;

    fn message(&self) -> Option<Message<'_>> {
        Some(Message { command: &self.0, key: self.1, is_charge: false, may_repeat: true })
    }

    fn parse(reply: Value) -> RedisResult<Self::Output> {
        Ok(Reading { value: u64::from_redis_value(reply)?, source: Source::Redis })
    }

    fn run_locally(&self, share: &Share) -> Result<Self::Output, Error> {
        Ok(Reading { value: share.read(&self.0)?.remaining, source: share.source() })
    }
}

impl Call for Ttl<'_> {
    type Output = Reading<Option<Duration>>;

    fn message(&self) -> Option<Message<'_>> {
        Some(Message { command: &self.0, key: self.1, is_charge: false, may_repeat: true })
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

    fn message(&self) -> Option<Message<'_>> {
        let Self { command, key, receipt, .. } = self;
        (!receipt.is_local).then_some(Message { command, key, is_charge: false, may_repeat: false })
    }

    fn parse(reply: Value) -> RedisResult<u64> {
        Ok(u64::from_redis_value(reply)?)
    }

    fn run_locally(&self, share: &Share) -> Result<u64, Error> {
        share.refund(self.key, self.receipt.as_bytes(), self.units)
    }

    /// An ID may have been charged here in an outage, in Redis, or in both.
    fn conclude(&self, reply: Option<Value>, share: &Share) -> Result<u64, Error> {
        match (self.run_locally(share)?, reply) {
            (0, None) => Err(Error::Unreachable),
            (here, None) => Ok(here),
            (here, Some(reply)) => Ok(here.max(Self::parse(reply)?)),
        }
    }
}
