//! Gets a command to the server that has its key, at most once if twice could count twice.
//!
//! redis-rs's cluster clients cannot do this: they send a command again when its connection
//! drops, and do not say which node failed.

use std::sync::Arc;

use redis::{Cmd, RedisError, RedisResult, Value};

use super::directory::Directory;
use super::failure::{Failure, Trouble};
use super::health::Outage;
use super::link::Link;
use super::node::Node;
use super::pace::Pace;
use super::topology::Topology;
use crate::options::Options;

/// Enough for a slot that has moved, and is moving again.
const MOST_REDIRECTS: usize = 4;

/// A command, and what the router has to know about it.
pub struct Message {
    pub command: Cmd,
    pub is_charge: bool,
    /// Whether running it twice is the same as running it once.
    pub may_repeat: bool,
}

pub struct Router<L> {
    directory: Directory<L>,
    options: Options,
    warnings: Pace,
}

/// Where a message goes next.
struct Hop<L> {
    node: Arc<Node<L>>,
    /// How many nodes have passed it on.
    redirects: usize,
    asking: bool,
}

impl<L: Link> Router<L> {
    pub fn new(topology: Topology, options: Options) -> Self {
        Self { directory: Directory::new(topology, options), options, warnings: Pace::default() }
    }

    pub fn outages(&self) -> Vec<Outage> {
        self.directory.outages()
    }

    /// The server's reply, or `None` if the fallback has to decide.
    pub async fn send(&self, key: &[u8], message: &Message) -> RedisResult<Option<Value>> {
        self.send_to(self.directory.slot_of(key), message).await
    }

    /// The same for every primary.
    pub async fn broadcast(&self, message: &Message) -> RedisResult<Vec<Option<Value>>> {
        self.directory.discover().await?;
        // No redirection would show that a node has joined, or has been replaced.
        self.directory.refresh(None).await;
        let mut replies = Vec::new();
        for (slot, _) in self.directory.primaries() {
            replies.push(self.send_to(slot, message).await?);
        }
        Ok(if replies.is_empty() { vec![None] } else { replies })
    }

    async fn send_to(&self, slot: u16, message: &Message) -> RedisResult<Option<Value>> {
        self.directory.discover().await?;
        let owner = self.directory.owner(slot);
        let lets_through = |node: &Arc<Node<L>>| node.health.lets_through(message.is_charge);
        let Some(node) = owner.filter(lets_through) else { return Ok(None) };
        let (mut hop, mut is_resent) = (Hop { node, redirects: 0, asking: false }, false);
        loop {
            let (failure, error) = match self.attempt(slot, &mut hop, message).await {
                Ok(reply) => {
                    hop.node.health.answered(message.is_charge);
                    return Ok(Some(reply));
                }
                Err(failed) => failed,
            };
            match failure {
                Failure::LostReply if message.may_repeat && !is_resent => is_resent = true,
                // The command did not run, and a new connection may reach the new primary.
                Failure::Outage(Trouble::Demoted) if !is_resent => is_resent = true,
                Failure::Outage(trouble) => {
                    hop.node.health.failed(trouble, error);
                    if trouble == Trouble::RefusesWrites {
                        // A primary that has lost its replicas may have been replaced by one.
                        self.directory.refresh(Some(&hop.node)).await;
                    }
                    return Ok(None);
                }
                Failure::Redirect if hop.redirects < MOST_REDIRECTS => {
                    hop.node.health.answered(false);
                    hop = self.follow(&hop, error).await?;
                    if !lets_through(&hop.node) {
                        return Ok(None);
                    }
                }
                Failure::LostReply | Failure::SlotUnavailable | Failure::Redirect => {
                    self.warn_of_one_call(&hop.node, &error);
                    return Ok(None);
                }
                Failure::Refusal => {
                    hop.node.health.answered(false);
                    return Err(error);
                }
            }
        }
    }

    async fn attempt(
        &self,
        slot: u16,
        hop: &mut Hop<L>,
        message: &Message,
    ) -> Result<Value, (Failure, RedisError)> {
        let mut connection = hop.node.link.reuse().await;
        // Every failover closes or spoils the connection, so this is the time to look for one.
        if connection.is_none() && hop.redirects == 0 {
            self.directory.refresh(Some(&hop.node)).await;
            hop.node = self.directory.owner(slot).unwrap_or_else(|| hop.node.clone());
            connection = hop.node.link.reuse().await;
        }
        let link = &hop.node.link;
        let connection = match connection {
            Some(connection) => connection,
            None => link.open().await.map_err(|error| (Failure::of_connecting(&error), error))?,
        };
        let reply = link.exchange(connection, &message.command, hop.asking).await;
        reply.map_err(|error| (Failure::of(&error), error))
    }

    async fn follow(&self, hop: &Hop<L>, redirect: RedisError) -> RedisResult<Hop<L>> {
        let Some(server) = self.directory.topology.redirect(&redirect, &hop.node.address) else {
            return Err(redirect);
        };
        let asking = redirect.code() == Some("ASK");
        if !asking {
            self.directory.refresh(Some(&hop.node)).await;
        }
        Ok(Hop { node: self.directory.node_at(server), redirects: hop.redirects + 1, asking })
    }

    fn warn_of_one_call(&self, node: &Node<L>, cause: &RedisError) {
        if self.warnings.pass(self.options.retry_interval) {
            tracing::warn!(server = %node.address, %cause, "one call failed: the fallback decides");
        }
    }
}
