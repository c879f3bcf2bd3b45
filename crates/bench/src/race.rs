//! The module against the scripts it replaces, on one server and one trace, whose times are given with `AT`.

use redis::Value;
use sliding_window_harness::{Connection, Server, lua};

use crate::meter::{self, MAIN_SERVER, geometric_mean, measure, median};
use crate::table;
use crate::traffic::{Call, Shape};

const ROUNDS: usize = 9;
const CALLS_PER_ROUND: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contender {
    Incr,
    /// The packed log's words, on a missing key and with no write: what the server spends on any
    /// module call of that length.
    EmptyCall,
    SortedSetScript,
    ListScript,
    Log,
    PackedLog,
    BucketScript,
    Buckets,
    PackedBuckets,
}

use Contender::*;

const COUNT: usize = 9;
pub const CONTENDERS: [Contender; COUNT] = [
    Incr,
    EmptyCall,
    SortedSetScript,
    ListScript,
    Log,
    PackedLog,
    BucketScript,
    Buckets,
    PackedBuckets,
];

/// The slower and the faster of each pair that is compared.
const RATIOS: [(&str, Contender, Contender); 5] = [
    ("zset script ÷ log", SortedSetScript, Log),
    ("hash script ÷ buckets", BucketScript, Buckets),
    ("zset script ÷ packed log", SortedSetScript, PackedLog),
    ("list script ÷ packed log", ListScript, PackedLog),
    ("packed log ÷ INCR", PackedLog, Incr),
];

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Incr => "INCR",
            EmptyCall => "empty call",
            SortedSetScript => "zset script",
            ListScript => "list script",
            Log => "log",
            PackedLog => "packed log",
            BucketScript => "hash script",
            Buckets => "buckets",
            PackedBuckets => "packed buckets",
        }
    }

    pub fn script(self) -> Option<&'static str> {
        match self {
            SortedSetScript => Some(lua::SORTED_SET),
            ListScript => Some(lua::LIST),
            BucketScript => Some(lua::BUCKET_HASH),
            _ => None,
        }
    }

    /// The contender that this one must agree with, call by call.
    fn reference(self) -> Self {
        match self {
            Incr | EmptyCall => self,
            SortedSetScript | ListScript | Log | PackedLog => SortedSetScript,
            BucketScript | Buckets | PackedBuckets => BucketScript,
        }
    }

    fn key(self, key: u64) -> String {
        format!("rate:{}:{key}", self as u8)
    }

    /// Loads what the contender needs, and returns how it words a call.
    pub fn prepare(self, redis: &mut Connection, shape: Shape) -> impl Fn(&Call) -> String + use<> {
        let sha = self.script().map(|script| redis.load_script(script)).unwrap_or_default();
        move |call| {
            let (key, time, rule) = (
                self.key(call.key),
                call.time,
                format!("{} {}", shape.window_seconds, shape.limit),
            );
            match self {
                Incr => format!("INCR {key}"),
                EmptyCall => format!("SW.AVAILABLE {key} {rule} PACKED AT {time}"),
                SortedSetScript => format!("EVALSHA {sha} 1 {key} {time} {rule} {}", call.uuid()),
                ListScript | BucketScript => format!("EVALSHA {sha} 1 {key} {time} {rule}"),
                Log => format!("SW.ACQUIRE {key} {rule} AT {time}"),
                PackedLog => format!("SW.ACQUIRE {key} {rule} PACKED AT {time}"),
                Buckets => format!("SWC.INCR {key} {rule} AT {time}"),
                PackedBuckets => format!("SWC.INCR {key} {rule} PACKED AT {time}"),
            }
        }
    }
}

/// One shape's results, in the order of `CONTENDERS`.
struct Heat {
    label: String,
    cpu: [f64; COUNT],
    bytes: [f64; COUNT],
}

impl Heat {
    fn ratios(&self) -> [f64; 5] {
        RATIOS.map(|(_, slower, faster)| self.cpu[slower as usize] / self.cpu[faster as usize])
    }
}

fn shapes(window_seconds: u64, sizes: [(u64, u64); 3]) -> Vec<Shape> {
    let loads = |(limit, keys)| [0.8, 3.0].map(|load| Shape { window_seconds, limit, keys, load });
    sizes.into_iter().flat_map(loads).collect()
}

pub fn headline_shapes() -> Vec<Shape> {
    shapes(60, [(10, 1000), (100, 200), (10_000, 4)])
}

fn race(server: &Server, shape: Shape) -> Heat {
    let mut redis = server.connect();
    redis.run("FLUSHALL SYNC");
    let wordings = CONTENDERS.map(|contender| contender.prepare(&mut redis, shape));
    let mut calls = shape.calls();
    let mut round = |count: usize| {
        let calls: Vec<_> = calls.by_ref().take(count).collect();
        let results =
            wordings.each_ref().map(|wording| measure(&mut redis, calls.iter().map(wording)));
        for contender in CONTENDERS {
            let replies =
                |contender: Contender| -> &[Value] { &results[contender as usize].replies };
            assert!(
                replies(contender) == replies(contender.reference()),
                "{} decides differently",
                contender.name()
            );
        }
        results.map(|result| result.cpu)
    };
    round(2 * shape.calls_per_window());
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round(CALLS_PER_ROUND)).collect();
    let bytes = |contender: Contender| {
        let usage =
            (0..shape.keys).map(|key| format!("MEMORY USAGE {} SAMPLES 0", contender.key(key)));
        redis.pipeline::<Option<f64>>(usage).iter().flatten().sum::<f64>() / shape.keys as f64
    };
    Heat {
        label: format!("limit {}, load {}", table::grouped(shape.limit), shape.load),
        cpu: CONTENDERS
            .map(|contender| median(rounds.iter().map(|round| round[contender as usize]))),
        bytes: CONTENDERS.map(bytes),
    }
}

fn race_all(server: &Server, shapes: Vec<Shape>) -> Vec<Heat> {
    shapes.into_iter().map(|shape| race(server, shape)).collect()
}

fn overall(heats: &[Heat]) -> Heat {
    let mean = |of: fn(&Heat) -> [f64; COUNT]| {
        std::array::from_fn(|at| geometric_mean(heats.iter().map(|heat| of(heat)[at])))
    };
    Heat {
        label: "**geometric mean**".into(),
        cpu: mean(|heat| heat.cpu),
        bytes: mean(|heat| heat.bytes),
    }
}

fn ratio_heading(title: &str, first: &str) {
    table::heading(title, [first].into_iter().chain(RATIOS.map(|(name, ..)| name)));
}

fn ratio_row(label: &str, heat: &Heat) {
    table::row(label, heat.ratios().map(|ratio| format!("{ratio:.2}")));
}

pub fn headline() {
    let heats = race_all(&meter::start(MAIN_SERVER, ""), headline_shapes());
    let mean = overall(&heats);
    let columns = || ["Shape"].into_iter().chain(CONTENDERS.map(Contender::name));
    table::heading("Server CPU per call, µs", columns());
    for heat in heats.iter().chain([&mean]) {
        table::row(&heat.label, heat.cpu.map(|cpu| format!("{cpu:.2}")));
    }
    ratio_heading("Ratios of server CPU", "Shape");
    for heat in heats.iter().chain([&mean]) {
        ratio_row(&heat.label, heat);
    }
    table::heading("Bytes per key", columns());
    for heat in &heats {
        table::row(&heat.label, heat.bytes.map(|bytes| table::grouped(bytes as u64)));
    }
}

pub fn other_servers() {
    ratio_heading("Other servers and shapes: geometric means of the ratios", "Setting");
    let report = |label: &str, server: &Server, shapes| {
        ratio_row(label, &overall(&race_all(server, shapes)))
    };
    let other_shapes = shapes(3600, [(3, 20_000), (1000, 30), (60_000, 1)]);
    report(
        "Redis 8.8, window 1 h, limits 3, 1,000 and 60,000",
        &meter::start(MAIN_SERVER, ""),
        other_shapes,
    );

    let primary = meter::start(MAIN_SERVER, "appendonly yes\nauto-aof-rewrite-percentage 0");
    let replica = meter::start(MAIN_SERVER, &format!("replicaof 127.0.0.1 {}", primary.port));
    primary.sync(&replica);
    report("Redis 8.8 with a replica and AOF", &primary, headline_shapes());
    drop((primary, replica));

    report("Redis 7.0", &meter::start("redis-7.0", ""), headline_shapes());
    report("Valkey 9.1", &meter::start("valkey-9.1", ""), headline_shapes());
}
