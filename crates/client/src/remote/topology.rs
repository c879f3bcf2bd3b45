//! The three ways to deploy Redis, and how each says which server has a key.

use std::hash::{DefaultHasher, Hash, Hasher};

use redis::{
    Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue, IntoConnectionInfo,
    RedisConnectionInfo, RedisError, RedisResult, Value,
};

use crate::error::Error;

pub const LAST_SLOT: u16 = 16_383;

#[derive(Clone)]
pub struct Topology {
    pub kind: Kind,
    /// The addresses that the program gave.
    pub seeds: Vec<ConnectionInfo>,
    /// The credentials, database and TLS settings for the servers that the seeds name.
    template: ConnectionInfo,
}

#[derive(Clone, Hash, PartialEq)]
pub enum Kind {
    Server,
    Cluster,
    Sentinel { name: String },
}

/// The servers of the slots up to `last_slot`, from where the shard before it ends.
pub struct Shard {
    pub last_slot: u16,
    pub primary: ConnectionInfo,
    pub replicas: Vec<ConnectionInfo>,
}

impl Topology {
    pub fn server(server: impl IntoConnectionInfo) -> Result<Self, Error> {
        Self::new(Kind::Server, [server])
    }

    pub fn cluster(
        nodes: impl IntoIterator<Item = impl IntoConnectionInfo>,
    ) -> Result<Self, Error> {
        Self::new(Kind::Cluster, nodes)
    }

    /// `primary` is the name that the sentinels know it by, or a URL with that name for its host.
    pub fn sentinel(
        sentinels: impl IntoIterator<Item = impl IntoConnectionInfo>,
        primary: &str,
    ) -> Result<Self, Error> {
        let Self { seeds, template, .. } = Self::new(Kind::Server, sentinels)?;
        let (name, template) = if primary.contains("://") {
            let template = primary.into_connection_info()?;
            (host_of(template.addr()).into(), template)
        } else {
            (primary.into(), template.set_redis_settings(RedisConnectionInfo::default()))
        };
        Ok(Self { kind: Kind::Sentinel { name }, seeds, template })
    }

    fn new(
        kind: Kind,
        seeds: impl IntoIterator<Item = impl IntoConnectionInfo>,
    ) -> Result<Self, Error> {
        let seeds = seeds.into_iter().map(IntoConnectionInfo::into_connection_info);
        let seeds = seeds.collect::<RedisResult<Vec<_>>>()?;
        let template = seeds.first().ok_or(Error::Setting("there must be at least one address"))?;
        Ok(Self { kind, template: template.clone(), seeds })
    }

    /// The same for clients that were given the same addresses and database.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.kind, self.addresses(), self.template.redis_settings().db()).hash(&mut hasher);
        hasher.finish()
    }

    pub fn addresses(&self) -> String {
        let mut addresses = Vec::from_iter(self.seeds.iter().map(|seed| seed.addr().to_string()));
        addresses.sort();
        addresses.join(", ")
    }

    /// The command that asks where the keys are.
    pub fn question(&self) -> Cmd {
        let mut command = Cmd::new();
        match &self.kind {
            Kind::Sentinel { name } => command.arg(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", name]),
            _ => command.arg(&["CLUSTER", "SLOTS"]),
        };
        command
    }

    /// Reads the answer that `informant` gave, into at least one shard, in the order of their slots.
    pub fn shards(&self, answer: Value, informant: &ConnectionAddr) -> RedisResult<Vec<Shard>> {
        if let Kind::Sentinel { name } = &self.kind {
            let kind = ErrorKind::MasterNameNotFoundBySentinel;
            let (host, port) = Option::<(String, u16)>::from_redis_value(answer)?
                .ok_or_else(|| (kind, "no sentinel knows this name", name.clone()))?;
            let primary = self.server_at(&host, port, informant);
            return Ok(vec![Shard { last_slot: LAST_SLOT, primary, replicas: Vec::new() }]);
        }
        let ranges = answer.as_sequence().unwrap_or_default();
        let mut shards = Vec::from_iter(ranges.iter().filter_map(|r| self.shard(r, informant)));
        shards.sort_by_key(|shard| shard.last_slot);
        if shards.is_empty() {
            return Err((ErrorKind::Io, "no node of the cluster serves a slot").into());
        }
        Ok(shards)
    }

    fn shard(&self, range: &Value, informant: &ConnectionAddr) -> Option<Shard> {
        let server = |node: &Value| {
            let [host, port, ..] = node.as_sequence()? else { return None };
            let host = Option::<String>::from_redis_value_ref(host).ok()?.unwrap_or_default();
            Some(self.server_at(&host, u16::from_redis_value_ref(port).ok()?, informant))
        };
        let [_, last_slot, primary, replicas @ ..] = range.as_sequence()? else { return None };
        Some(Shard {
            last_slot: u16::from_redis_value_ref(last_slot).ok()?,
            primary: server(primary)?,
            replicas: replicas.iter().filter_map(server).collect(),
        })
    }

    /// The server that a `MOVED` or `ASK` from `informant` names. Only a cluster's client follows one.
    pub fn redirect(
        &self,
        error: &RedisError,
        informant: &ConnectionAddr,
    ) -> Option<ConnectionInfo> {
        let (address, _) = error.redirect_node().filter(|_| self.kind == Kind::Cluster)?;
        let (host, port) = address.rsplit_once(':')?;
        Some(self.server_at(host.trim_matches(['[', ']']), port.parse().ok()?, informant))
    }

    /// A node that gives no host means the host that it was itself reached on.
    fn server_at(&self, host: &str, port: u16, informant: &ConnectionAddr) -> ConnectionInfo {
        let host = if host.is_empty() { host_of(informant) } else { host }.to_owned();
        let mut address = self.template.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host: tls_host, port: tls_port, .. } => {
                (*tls_host, *tls_port) = (host, port);
            }
            other => *other = ConnectionAddr::Tcp(host, port),
        }
        self.template.clone().set_addr(address)
    }
}

fn host_of(address: &ConnectionAddr) -> &str {
    match address {
        ConnectionAddr::Tcp(host, _) | ConnectionAddr::TcpTls { host, .. } => host,
        _ => "localhost",
    }
}

/// A key's cluster slot. redis-rs works it out too, but keeps the number to itself.
pub fn slot_of(key: &[u8]) -> u16 {
    let after_brace = key.splitn(2, |&byte| byte == b'{').nth(1);
    let tag = after_brace.and_then(|rest| Some(&rest[..rest.iter().position(|&b| b == b'}')?]));
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed) & LAST_SLOT
}

#[test]
fn slots_are_the_servers_own() {
    let server = sliding_window_harness::Server::without_module(
        "cluster-enabled yes\ncluster-port {bus-port}",
    );
    for key in ["k", "{a}b", "x{a}", "{}a", "{}{a}", "a{b", "a}b{c}", "{{a}}", "{a}{b}", "é{ü}"] {
        let slot = server.connect().int(&format!("CLUSTER KEYSLOT {key}"));
        assert_eq!(i64::from(slot_of(key.as_bytes())), slot, "{key}");
    }
}
