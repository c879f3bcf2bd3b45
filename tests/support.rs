//! What the topics share: the six kinds of limit, and typed replies.

use std::collections::BTreeMap;

use redis::Value;
pub use sliding_window_harness::{Connection, Server, command, wait_until};

/// A time that is on a day's boundary, so on every bucket's and window's that the tests use.
pub const T0: i64 = 1_700_006_400_000;

/// A `WITHINFO` reply: allowed, remaining, wait, reset and receipt.
pub type Info = (i64, i64, i64, i64, Option<String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Log,
    Buckets(i64),
    Weighted,
}

/// An algorithm in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub algorithm: Algorithm,
    pub packed: bool,
}

pub const LOG: Kind = Kind { algorithm: Algorithm::Log, packed: false };
pub const BUCKETS: Kind = Kind { algorithm: Algorithm::Buckets(60), packed: false };
pub const WEIGHTED: Kind = Kind { algorithm: Algorithm::Weighted, packed: false };
pub const KINDS: [Kind; 6] =
    [LOG, BUCKETS, WEIGHTED, LOG.packed(), BUCKETS.packed(), WEIGHTED.packed()];

/// The kinds that never admit more than the limit, and so can reserve.
pub const STRICT_KINDS: [Kind; 4] = [LOG, BUCKETS, LOG.packed(), BUCKETS.packed()];

impl Kind {
    pub const fn packed(self) -> Self {
        Self { packed: true, ..self }
    }

    /// A key that no other kind uses.
    pub fn key(self) -> String {
        let algorithm = match self.algorithm {
            Algorithm::Log => "log",
            Algorithm::Buckets(_) => "buckets",
            Algorithm::Weighted => "weighted",
        };
        format!("{algorithm}{}", if self.packed { "-packed" } else { "" })
    }

    pub fn options(self) -> String {
        let algorithm = match self.algorithm {
            Algorithm::Log => String::new(),
            Algorithm::Buckets(count) => format!("BUCKETS {count}"),
            Algorithm::Weighted => "WEIGHTED".into(),
        };
        format!("{algorithm} {}", if self.packed { "PACKED" } else { "" })
    }

    pub fn key_type(self) -> &'static str {
        match self {
            Self { packed: true, .. } => "string",
            LOG => "zset",
            _ => "hash",
        }
    }

    /// The command that charges this kind. `arguments` start with the key.
    pub fn charge(self, arguments: &str) -> String {
        self.line("SW.ACQUIRE", "SWC.INCR", arguments)
    }

    pub fn available(self, arguments: &str) -> String {
        self.line("SW.AVAILABLE", "SWC.AVAILABLE", arguments)
    }

    pub fn ttl(self, arguments: &str) -> String {
        self.line("SW.TTL", "SWC.TTL", arguments)
    }

    fn line(self, log: &str, counter: &str, arguments: &str) -> String {
        let name = if self.algorithm == Algorithm::Log { log } else { counter };
        format!("{name} {arguments} {}", self.options())
    }
}

/// Runs `check` for each kind, on an empty database.
pub fn for_each(
    kinds: impl IntoIterator<Item = Kind>,
    mut check: impl FnMut(&mut Connection, Kind),
) {
    let server = Server::start();
    let mut redis = server.connect();
    for kind in kinds {
        println!("{kind:?}");
        redis.run("FLUSHALL");
        check(&mut redis, kind);
    }
}

/// Runs a charge with `WITHINFO`, and returns the first four fields.
#[track_caller]
pub fn info(redis: &mut Connection, line: &str) -> [i64; 4] {
    let (allowed, remaining, wait, reset, _): Info = redis.query(&format!("{line} WITHINFO"));
    [allowed, remaining, wait, reset]
}

/// Runs a charge that must be admitted, and returns its receipt.
#[track_caller]
pub fn receipt(redis: &mut Connection, line: &str) -> String {
    redis.query::<Info>(&format!("{line} WITHINFO")).4.expect("a receipt")
}

/// Every key's content and expiry.
pub fn dataset(redis: &mut Connection) -> BTreeMap<String, (Value, i64)> {
    let keys: Vec<String> = redis.query("KEYS *");
    let entry = |key: String| {
        let content = redis.query(&format!("DEBUG DIGEST-VALUE {key}"));
        let expiry = redis.int(&format!("PEXPIRETIME {key}"));
        (key, (content, expiry))
    };
    keys.into_iter().map(entry).collect()
}

/// How many writes the server has counted toward its save points.
pub fn writes(redis: &mut Connection) -> f64 {
    redis.info_number("persistence", "rdb_changes_since_last_save")
}

pub fn is_valkey(redis: &mut Connection) -> bool {
    redis.info("server", "valkey_version").is_some()
}

/// Major and minor version. Valkey gives that of the Redis it forked from, 7.2.
pub fn version(redis: &mut Connection) -> (u32, u32) {
    let version = redis.info("server", "redis_version").expect("a version");
    let mut parts = version.split('.').map(|part| part.parse().expect("a number"));
    (parts.next().expect("major"), parts.next().expect("minor"))
}

/// Runs `work` on `count` threads at once, each given its number.
pub fn on_threads<T: Send>(count: i64, work: impl Fn(i64) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads = Vec::from_iter((0..count).map(|number| scope.spawn(move || work(number))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// What any write would change. A cluster node gives it too.
pub fn state(redis: &mut Connection) -> (String, f64) {
    (redis.text("DEBUG DIGEST"), writes(redis))
}

/// Lets time pass for every key's expiry, as `AT` does for its entries.
pub fn age(redis: &mut Connection, millis: i64) {
    for key in redis.query::<Vec<String>>("KEYS *") {
        let expiry = redis.int(&format!("PEXPIRETIME {key}"));
        assert_ne!(expiry, -1, "{key} has no expiry");
        redis.run(&format!("PEXPIREAT {key} {}", expiry - millis));
    }
}

pub fn server_now(redis: &mut Connection) -> i64 {
    let (seconds, micros): (i64, i64) = redis.query("TIME");
    seconds * 1000 + micros / 1000
}

/// How many bytes the server has given its replicas.
pub fn replicated(redis: &mut Connection) -> i64 {
    redis.info_number("replication", "master_repl_offset") as i64
}

/// The admitted, denied and shadowed calls under `name`.
pub fn named_counts(redis: &mut Connection, name: &str) -> [i64; 3] {
    let counts = redis.info("sw", &format!("sw_limit_{name}")).expect(name);
    let mut parts = counts.split(',');
    ["admitted=", "denied=", "shadowed="]
        .map(|label| parts.next().unwrap().strip_prefix(label).unwrap().parse().unwrap())
}

/// The command that makes the sorted set `key` what it would be `millis` later on the server's clock.
pub fn rewind(key: &str, millis: i64) -> String {
    let script = "for _, member in ipairs(redis.call(\"ZRANGE\", KEYS[1], 0, -1)) do \
                      redis.call(\"ZINCRBY\", KEYS[1], -ARGV[1], member) \
                  end \
                  redis.call(\"PEXPIREAT\", KEYS[1], redis.call(\"PEXPIRETIME\", KEYS[1]) - ARGV[1])";
    format!("EVAL '{script}' 1 {key} {millis}")
}

/// What an operator may do to the expiry of `key`, which has `life` left, without losing the key.
pub fn upsets(key: &str, life: i64) -> [String; 5] {
    let restore =
        "redis.call(\"RESTORE\", KEYS[1], ARGV[1], redis.call(\"DUMP\", KEYS[1]), \"REPLACE\")";
    [
        format!("PERSIST {key}"),
        format!("PEXPIRE {key} {life}"),
        format!("PEXPIRE {key} {}", 100 * life),
        format!("EVAL '{restore}' 1 {key} 0"),
        format!("EVAL '{restore}' 1 {key} {life}"),
    ]
}
