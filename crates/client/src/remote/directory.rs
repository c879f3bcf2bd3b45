//! Which node has which keys, kept up to date by asking the cluster or the sentinels.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis::{ConnectionInfo, RedisError, RedisResult};

use super::failure::{Failure, Trouble, explain};
use super::health::Health;
use super::link::Link;
use super::monitor::{Monitor, Outage};
use super::node::Node;
use super::pace::Pace;
use super::topology::{Kind, LAST_SLOT, Shard, Topology, slot_of};
use crate::lock::lock;
use crate::options::Options;

/// The many calls that meet one change cause one question.
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(100);

pub struct Directory<L> {
    pub topology: Topology,
    pub monitor: Arc<Monitor>,
    options: Options,
    nodes: Mutex<Nodes<L>>,
    /// Of the seeds together, until one of them has answered.
    health: Health,
    questions: Pace,
    /// Why the latest question was refused, if it was.
    refusal: Mutex<Option<RedisError>>,
}

struct Nodes<L> {
    /// Each range's last slot and its primary, in order. Empty until a seed has answered.
    owners: Vec<(u16, Arc<Node<L>>)>,
    /// Who can be asked where the keys are. One that fails goes to the back.
    informants: Vec<Arc<Node<L>>>,
}

impl<L: Link> Directory<L> {
    pub fn new(topology: Topology, options: Options, monitor: Arc<Monitor>) -> Self {
        let node = |seed: &ConnectionInfo| Arc::new(Node::new(seed.clone(), &options, &monitor));
        let seeds = topology.seeds.iter().map(node);
        let nodes = if topology.kind == Kind::Server {
            Nodes { owners: seeds.map(|node| (LAST_SLOT, node)).collect(), informants: Vec::new() }
        } else {
            Nodes { owners: Vec::new(), informants: seeds.collect() }
        };
        let health = Health::new(topology.addresses(), options.retry_interval, monitor.clone());
        let (questions, refusal) = Default::default();
        Self { topology, monitor, options, nodes: nodes.into(), health, questions, refusal }
    }

    /// Only a cluster has more than one slot.
    pub fn slot_of(&self, key: &[u8]) -> u16 {
        if self.topology.kind == Kind::Cluster { slot_of(key) } else { 0 }
    }

    /// The node that had `slot` when last heard. A slot that none had goes to a neighbour, which
    /// will know better.
    pub fn owner(&self, slot: u16) -> Option<Arc<Node<L>>> {
        let owners = &lock(&self.nodes).owners;
        let index = owners.partition_point(|&(last_slot, _)| last_slot < slot);
        owners.get(index).or(owners.last()).map(|(_, node)| node.clone())
    }

    /// Each primary, and one of its slots.
    pub fn primaries(&self) -> Vec<(u16, Arc<Node<L>>)> {
        let mut primaries = Vec::new();
        for (slot, node) in &lock(&self.nodes).owners {
            if !contains(&primaries, node) {
                primaries.push((*slot, node.clone()));
            }
        }
        primaries
    }

    /// The node that a redirection names.
    pub fn node_at(&self, server: ConnectionInfo) -> Arc<Node<L>> {
        self.find_or_add(&mut lock(&self.nodes), server)
    }

    pub fn outages(&self) -> Vec<Outage> {
        let outages = self.primaries().into_iter().filter_map(|(_, node)| node.health.outage());
        outages.chain(self.health.outage()).collect()
    }

    /// Asks where the keys are, unless that is known. Only a refusal is an error.
    pub async fn discover(&self) -> RedisResult<()> {
        if self.owner(0).is_some() || !self.health.lets_through(true) {
            return Ok(());
        }
        // Long enough to get past one frozen seed.
        match Box::pin(self.ask_around(None, self.options.timeout.saturating_mul(2))).await {
            Err(error) if !is_refusal(&error) => {
                if self.owner(0).is_none() {
                    self.health.failed(Trouble::Down, error);
                }
                Ok(())
            }
            answer => {
                self.health.answered(true);
                answer
            }
        }
    }

    /// Asks again, starting with `first` if it is healthy. If nobody answers, the last answer stands.
    pub async fn refresh(&self, first: Option<&Arc<Node<L>>>) {
        if self.topology.kind != Kind::Server
            && self.questions.pass(BETWEEN_QUESTIONS)
            && let Err(cause) = Box::pin(self.ask_around(first, self.options.timeout)).await
        {
            self.questions.pause(self.options.retry_interval);
            tracing::debug!(%cause, "could not learn where the keys are");
        }
    }

    /// An error if a wrong setting keeps the client from learning of a new primary.
    pub fn check_informed(&self) -> RedisResult<()> {
        lock(&self.refusal).clone().map_or(Ok(()), Err)
    }

    /// Asks one informant after another, and starts no new question after `patience`.
    async fn ask_around(
        &self,
        first: Option<&Arc<Node<L>>>,
        patience: Duration,
    ) -> RedisResult<()> {
        let mut informants = lock(&self.nodes).informants.clone();
        // A call for a healthy node asks that node, and so never waits for a frozen one.
        informants.sort_by_cached_key(|node| {
            (node.health.trouble().is_some(), !first.is_some_and(|first| Arc::ptr_eq(first, node)))
        });
        let question = Arc::new(self.topology.question());
        let (start, mut result) = (Instant::now(), Ok(()));
        for informant in informants {
            let answer = informant.ask(&question).await;
            match answer.and_then(|answer| self.topology.shards(answer, &informant.address)) {
                Ok(shards) => {
                    self.install(shards);
                    result = Ok(());
                    break;
                }
                // A wrong password must not hide behind a node that is down.
                Err(_) if result.as_ref().is_err_and(is_refusal) => {}
                Err(error) => result = Err(explain(error)),
            }
            lock(&self.nodes).informants.sort_by_key(|node| Arc::ptr_eq(node, &informant));
            if start.elapsed() >= patience {
                break;
            }
        }
        *lock(&self.refusal) = result.clone().err().filter(is_refusal);
        result
    }

    fn install(&self, shards: Vec<Shard>) {
        let former_primaries = self.primaries();
        let mut nodes = lock(&self.nodes);
        let (mut owners, mut members) = (Vec::new(), Vec::new());
        for Shard { last_slot, primary, replicas } in shards {
            members.extend(replicas.iter().chain([&primary]).map(|server| server.addr().clone()));
            owners.push((last_slot, self.find_or_add(&mut nodes, primary)));
            replicas.into_iter().for_each(|replica| drop(self.find_or_add(&mut nodes, replica)));
        }
        members.extend(self.topology.seeds.iter().map(|seed| seed.addr().clone()));
        nodes.informants.retain(|node| members.contains(&node.address));
        nodes.informants.sort_by_cached_key(|node| node.health.trouble().is_some());
        nodes.owners = owners;
        drop(nodes);

        let primaries = self.primaries();
        for (_, former) in
            former_primaries.iter().filter(|(_, former)| !contains(&primaries, former))
        {
            former.health.end_outage("another server has its keys");
        }
    }

    fn find_or_add(&self, nodes: &mut Nodes<L>, server: ConnectionInfo) -> Arc<Node<L>> {
        let mut known = nodes.informants.iter().chain(nodes.owners.iter().map(|(_, node)| node));
        if let Some(node) = known.find(|node| node.address == *server.addr()) {
            return node.clone();
        }
        let node = Arc::new(Node::new(server, &self.options, &self.monitor));
        if self.topology.kind == Kind::Cluster {
            nodes.informants.push(node.clone());
        }
        node
    }
}

fn is_refusal(error: &RedisError) -> bool {
    Failure::of(error) == Failure::Refusal
}

fn contains<T>(owners: &[(u16, Arc<T>)], node: &Arc<T>) -> bool {
    owners.iter().any(|(_, other)| Arc::ptr_eq(other, node))
}
