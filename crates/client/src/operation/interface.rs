use redis::{RedisResult, Value};

use crate::error::Error;
use crate::local::LocalLimits;
use crate::remote::Message;

pub trait Operation {
    type Output;

    /// The key that picks the server.
    fn key(&self) -> &[u8];

    /// What to send, unless the call concerns only this process.
    fn message(&self) -> Option<Message>;

    fn parse(&self, reply: Value) -> RedisResult<Self::Output>;

    fn run_locally(&self, local: &LocalLimits) -> Result<Self::Output, Error>;

    /// The answer, given Redis's reply or the lack of one.
    fn conclude(&self, reply: Option<Value>, local: &LocalLimits) -> Result<Self::Output, Error> {
        reply.map_or_else(|| self.run_locally(local), |reply| Ok(self.parse(reply)?))
    }
}
