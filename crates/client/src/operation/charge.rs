use redis::{RedisResult, Value};
use sliding_window_core::engine::{Claim, Field};
use sliding_window_core::syntax::Command;

use super::interface::Operation;
use super::wire;
use crate::decision::{Decision, Source};
use crate::error::Error;
use crate::local::LocalLimits;
use crate::remote::Message;
use crate::request::CheckedRequest;
use crate::status::FieldValues;

pub struct Acquire<'a>(pub CheckedRequest<'a>);

impl Acquire<'_> {
    fn decision<E>(
        &self,
        limits: impl IntoIterator<Item = Result<FieldValues, E>>,
        source: Source,
    ) -> Result<Decision, E> {
        let (mut allowed, mut statuses) = (false, Vec::with_capacity(self.0.claims.len()));
        for limit in limits {
            let limit = limit?;
            allowed = limit.flag(Field::Allowed);
            statuses.push(limit.into_status(self.0.options.fields));
        }
        Ok(Decision::new(allowed, statuses, source))
    }
}

impl Operation for Acquire<'_> {
    type Output = Decision;

    fn key(&self) -> &[u8] {
        self.0.claims[0].demand.key
    }

    fn message(&self) -> Option<Message> {
        let command = match self.0.claims.len() {
            1 => wire::by_algorithm(&self.0, Command::Acquire, Command::CounterIncr),
            _ => Command::MultiAcquire,
        };
        let is_free_again =
            |Claim { demand, .. }: &Claim<'_>| demand.cost.get() == 0 || demand.id.is_some();
        let may_repeat = self.0.claims.iter().all(is_free_again);
        Some(Message {
            command: wire::encode(command, &self.0).into(),
            is_charge: true,
            may_repeat,
        })
    }

    fn parse(&self, reply: Value) -> RedisResult<Decision> {
        let fields = |reply| wire::fields(reply, self.0.options.fields);
        match self.0.claims.len() {
            1 => self.decision([fields(reply)], Source::Redis),
            count => {
                self.decision(wire::items(reply, count)?.into_iter().map(fields), Source::Redis)
            }
        }
    }

    fn run_locally(&self, local: &LocalLimits) -> Result<Decision, Error> {
        self.decision(local.charge(&self.0)?.into_iter().map(Ok), local.source())
    }
}
