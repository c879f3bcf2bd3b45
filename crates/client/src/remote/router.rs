//! Gets a command to the server that has its key, at most once if twice could count twice.
//!
//! redis-rs's cluster clients cannot do this: they send a command again when its connection
//! drops, and do not say which node failed.

use std::sync::Arc;

use redis::{Cmd, RedisError, RedisResult, Value, cmd};

use super::directory::Directory;
use super::failure::{Failure, Trouble, explain};
use super::link::{Failed, LateReply, Link};
use super::monitor::{Monitor, Outage};
use super::node::Node;
use super::pace::Pace;
use super::topology::Topology;
use crate::options::Options;

/// Enough for a slot that has moved, and is moving again.
const MOST_REDIRECTS: usize = 4;

/// A command, and what the router has to know about it.
pub struct Message {
    pub command: Arc<Cmd>,
    pub is_charge: bool,
    /// Whether running it twice is the same as running it once.
    pub may_repeat: bool,
}

impl Message {
    /// Tries the server of `key`, and changes nothing. It counts as a write, so that it gets no
    /// answer while writes are paused, and no key has its receipt.
    fn probe(key: &[u8]) -> Self {
        let command = cmd("SW.SETTLE").arg(key).arg("sliding-window probe").arg(0).take();
        Self { command: command.into(), is_charge: false, may_repeat: true }
    }
}

pub enum Reply {
    Given(Value),
    /// The command was not sent, or the server could not take it.
    NotRun,
    /// The command may have run, or may yet.
    Lost(Option<LateReply>),
}

impl Reply {
    pub fn value(self) -> Option<Value> {
        if let Self::Given(value) = self { Some(value) } else { None }
    }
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
    pub fn new(topology: Topology, options: Options, monitor: Arc<Monitor>) -> Self {
        let directory = Directory::new(topology, options, monitor);
        Self { directory, options, warnings: Pace::default() }
    }

    pub fn topology(&self) -> &Topology {
        &self.directory.topology
    }

    pub fn monitor(&self) -> &Monitor {
        &self.directory.monitor
    }

    /// Keys can be in one command if this is the same for all.
    pub fn slot_of(&self, key: &[u8]) -> u16 {
        self.directory.slot_of(key)
    }

    pub fn outages(&self) -> Vec<Outage> {
        self.directory.outages()
    }

    /// Unless the server replies or refuses, the fallback has to decide.
    pub async fn send(&self, key: &[u8], message: &Message) -> RedisResult<Reply> {
        let slot = self.slot_of(key);
        let Some(mut node) = self.open_route(slot, message).await? else {
            return self.not_run();
        };
        // Charges that piled up in a stall would all run at its end, and could earn a ban.
        if message.is_charge && node.health.trouble() == Some(Trouble::Down) {
            let probe = Message::probe(key);
            if let Ok(Reply::NotRun | Reply::Lost(_)) =
                Box::pin(self.deliver(slot, node.clone(), &probe)).await
            {
                return self.not_run();
            }
            node = self.directory.owner(slot).unwrap_or(node);
        }
        match self.deliver(slot, node, message).await? {
            Reply::NotRun => self.not_run(),
            reply => Ok(reply),
        }
    }

    /// Whether the server of `key` answers now.
    pub async fn answers(&self, key: &[u8]) -> bool {
        !matches!(self.send(key, &Message::probe(key)).await, Ok(Reply::NotRun | Reply::Lost(_)))
    }

    /// Each primary's reply, if it gives one.
    pub async fn broadcast(&self, message: &Message) -> RedisResult<Vec<Option<Value>>> {
        self.directory.discover().await?;
        // No redirection would show that a node has joined, or has been replaced.
        self.directory.refresh(None).await;
        let mut replies = Vec::new();
        for (slot, _) in self.directory.primaries() {
            replies.push(match self.open_route(slot, message).await? {
                Some(node) => self.deliver(slot, node, message).await?.value(),
                None => None,
            });
        }
        Ok(if replies.is_empty() { vec![None] } else { replies })
    }

    /// The node to send to, unless it is out and has been tried lately.
    async fn open_route(&self, slot: u16, message: &Message) -> RedisResult<Option<Arc<Node<L>>>> {
        self.directory.discover().await?;
        Ok(self.directory.owner(slot).filter(|node| node.health.lets_through(message.is_charge)))
    }

    fn not_run(&self) -> RedisResult<Reply> {
        self.directory.check_informed().map(|()| Reply::NotRun)
    }

    async fn deliver(
        &self,
        slot: u16,
        node: Arc<Node<L>>,
        message: &Message,
    ) -> RedisResult<Reply> {
        let mut hop = Hop { node, redirects: 0, asking: false };
        let (mut is_resent, mut outcome) = (false, Reply::NotRun);
        loop {
            let (failure, error) = match self.attempt(slot, &mut hop, message, &mut outcome).await {
                Ok(reply) => {
                    hop.node.health.answered(message.is_charge);
                    return Ok(Reply::Given(reply));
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
                    return Ok(outcome);
                }
                Failure::Redirect if hop.redirects < MOST_REDIRECTS => {
                    hop.node.health.answered(false);
                    hop = self.follow(&hop, error).await?;
                    if !hop.node.health.lets_through(message.is_charge) {
                        return Ok(outcome);
                    }
                }
                Failure::LostReply | Failure::SlotUnavailable | Failure::Redirect => {
                    self.warn_of_one_call(&hop.node, &error);
                    return Ok(outcome);
                }
                Failure::Refusal => {
                    hop.node.health.answered(false);
                    return Err(explain(error));
                }
            }
        }
    }

    /// Sets `outcome` if the command was sent and its fate is unknown.
    async fn attempt(
        &self,
        slot: u16,
        hop: &mut Hop<L>,
        message: &Message,
        outcome: &mut Reply,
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
        reply.map_err(|Failed { error, late }| {
            if error.code().is_none() {
                *outcome = Reply::Lost(late);
            }
            (Failure::of(&error), error)
        })
    }

    async fn follow(&self, hop: &Hop<L>, redirect: RedisError) -> RedisResult<Hop<L>> {
        let Some(server) = self.directory.topology.redirect(&redirect, &hop.node.address) else {
            return Err(explain(redirect));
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
