//! The calls that ask every primary, and add up what they say.

use std::collections::BTreeMap;

use redis::{FromRedisValue, RedisResult, Value, cmd};
use sliding_window_core::syntax::{self, Command};

use super::wire;
use crate::decision::{Reading, Source};
use crate::error::Error;
use crate::local::LocalLimits;
use crate::remote::Message;
use crate::statistics::{DeniedKey, NameCounts, most_denied};

pub trait Survey {
    type Output;

    fn message(&self) -> Message;

    fn add_up(&self, replies: Vec<Value>, local: Option<&LocalLimits>)
    -> RedisResult<Self::Output>;

    /// The fallback's own figures stand in for the servers that gave no reply.
    fn conclude(
        &self,
        replies: Vec<Option<Value>>,
        local: &LocalLimits,
    ) -> Result<Reading<Self::Output>, Error> {
        let local = replies.iter().any(Option::is_none).then_some(local);
        let value = self.add_up(replies.into_iter().flatten().collect(), local)?;
        Ok(Reading { value, source: local.map_or(Source::Redis, LocalLimits::source) })
    }
}

pub struct Top(usize);

impl Top {
    pub fn new(count: usize) -> Result<Self, Error> {
        Ok(Self(syntax::parse_top(&[count.to_string()])?))
    }
}

impl Survey for Top {
    type Output = Vec<DeniedKey>;

    fn message(&self) -> Message {
        wire::repeatable(cmd(Command::Top.name()).arg(self.0).take())
    }

    fn add_up(
        &self,
        replies: Vec<Value>,
        local: Option<&LocalLimits>,
    ) -> RedisResult<Self::Output> {
        let here = local.into_iter().flat_map(|local| local.top(self.0));
        let mut totals = BTreeMap::from_iter(here.map(|denied| (denied.key, denied.denials)));
        for reply in replies {
            for (key, denials) in Vec::<(Vec<u8>, u64)>::from_redis_value(reply)? {
                *totals.entry(key).or_default() += denials;
            }
        }
        Ok(most_denied(totals, self.0))
    }
}

pub struct Counts;

impl Survey for Counts {
    type Output = BTreeMap<String, NameCounts>;

    fn message(&self) -> Message {
        wire::repeatable(cmd("INFO").arg("sw").take())
    }

    fn add_up(
        &self,
        replies: Vec<Value>,
        local: Option<&LocalLimits>,
    ) -> RedisResult<Self::Output> {
        let mut totals = local.map(LocalLimits::counts).unwrap_or_default();
        for reply in replies {
            let info = String::from_redis_value(reply)?;
            let rows =
                info.lines().filter_map(|line| line.strip_prefix("sw_limit_")?.split_once(':'));
            for (name, row) in rows {
                let count = |label| {
                    let count = row.split(',').find_map(|count| count.strip_prefix(label));
                    count.and_then(|count| count.parse::<u64>().ok()).unwrap_or(0)
                };
                let total = totals.entry(name.into()).or_default();
                total.admitted += count("admitted=");
                total.denied += count("denied=");
                total.shadowed += count("shadowed=");
            }
        }
        Ok(totals)
    }
}
