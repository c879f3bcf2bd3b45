//! The headline race: on the server's clock, against the server's own fixed window.

use std::time::{Duration, Instant, SystemTime};

use redis::Value;
use sliding_window_harness::{Connection, lua, root};

use crate::meter::{self, MAIN_SERVER, PIPELINE, geometric_mean, measure, median};
use crate::{chart, table};

/// Each contender gets one pipeline in each tick.
const TICK: Duration = Duration::from_millis(25);

/// Two windows fill the keys, and the median of the others is shown.
const WINDOWS: usize = 5;
const WARM_UP: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contender {
    Increx,
    Script,
    SortedSet,
    Packed,
    ThreeWindows,
    ThreeFields,
    Named,
}

use Contender::*;

const CONTENDERS: [(Contender, &str); 7] = [
    (Increx, "INCREX"),
    (Script, "zset script"),
    (SortedSet, "sorted set"),
    (Packed, "packed"),
    (ThreeWindows, "three windows"),
    (ThreeFields, "with RETURN"),
    (Named, "with NAME"),
];

type Figures = [f64; CONTENDERS.len()];

const RATIOS: [(Contender, Contender); 6] = [
    (Packed, Increx),
    (Script, Packed),
    (Script, SortedSet),
    (ThreeWindows, Packed),
    (ThreeFields, Packed),
    (Named, Packed),
];

#[derive(Clone, Copy)]
struct Workload {
    limit: usize,
    seconds: usize,
    /// Calls to a key in a window, as a multiple of the limit.
    load: f64,
}

impl Workload {
    fn ticks_per_window(self) -> usize {
        self.seconds * 1000 / TICK.as_millis() as usize
    }

    fn line(self, contender: Contender, script: &str, call: usize) -> String {
        let Self { limit, seconds, load } = self;
        let keys =
            ((self.ticks_per_window() * PIPELINE) as f64 / (limit as f64 * load)).round() as usize;
        let key = format!("rate:{}:{}", contender as u8, call % keys);
        match contender {
            Increx => format!("INCREX {key} UBOUND {limit} EX {seconds} ENX"),
            Script => {
                let now = SystemTime::UNIX_EPOCH.elapsed().expect("a clock").as_millis();
                let member = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
                format!("EVALSHA {script} 1 {key} {now} {seconds} {limit} {member}")
            }
            SortedSet => format!("SW.ACQUIRE {key} {seconds} {limit}"),
            Packed => format!("SW.ACQUIRE {key} {limit}/{seconds}s"),
            // The shape of 10/s,100/m,5000/d, but for a short window that can hold one tick's calls.
            ThreeWindows => {
                format!(
                    "SW.ACQUIRE {key} {}/{}ms,{limit}/{seconds}s,{}/{}m",
                    limit * 3 / 10,
                    seconds * 16,
                    50 * limit,
                    seconds * 24
                )
            }
            ThreeFields => {
                format!("SW.ACQUIRE {key} {limit}/{seconds}s RETURN allowed,remaining,wait_ms")
            }
            Named => format!("SW.ACQUIRE {key} {limit}/{seconds}s NAME api"),
        }
    }

    /// CPU per call, and the share of calls admitted.
    fn race(self, redis: &mut Connection) -> (Figures, Figures) {
        redis.run("FLUSHALL SYNC");
        let (script, start, ticks) =
            (redis.load_script(lua::SORTED_SET), Instant::now(), self.ticks_per_window());
        let (mut cpu, mut admitted) = ([Figures::default(); WINDOWS], Figures::default());
        for tick in 0..WINDOWS * ticks {
            std::thread::sleep((TICK * tick as u32).saturating_sub(start.elapsed()));
            // They take turns to go first, after the pause.
            for (contender, _) in
                CONTENDERS.into_iter().cycle().skip(tick % CONTENDERS.len()).take(CONTENDERS.len())
            {
                let calls = tick * PIPELINE..(tick + 1) * PIPELINE;
                let measured =
                    measure(redis, calls.map(|call| self.line(contender, &script, call)));
                cpu[tick / ticks][contender as usize] += measured.cpu / ticks as f64;
                if tick >= WARM_UP * ticks {
                    let count = measured
                        .replies
                        .iter()
                        .filter(|reply| is_admitted(contender, reply))
                        .count();
                    admitted[contender as usize] +=
                        count as f64 / ((WINDOWS - WARM_UP) * ticks * PIPELINE) as f64;
                }
            }
        }
        (
            std::array::from_fn(|index| median(cpu[WARM_UP..].iter().map(|window| window[index]))),
            admitted,
        )
    }
}

fn is_admitted(contender: Contender, reply: &Value) -> bool {
    // `INCREX` replies with its count, and what it added.
    reply.as_sequence().map_or(reply, |fields| &fields[usize::from(contender == Increx)])
        == &Value::Int(1)
}

pub fn run() {
    let server = meter::start(MAIN_SERVER, "");
    let (mut redis, names) = (server.connect(), CONTENDERS.map(|(_, name)| name));
    let sizes = [(10, 2), (100, 2), (10_000, 5)];
    let workloads = sizes
        .into_iter()
        .flat_map(|(limit, seconds)| [0.8, 10.0].map(|load| Workload { limit, seconds, load }));
    let race = |workload: Workload| {
        let (cpu, admitted) = workload.race(&mut redis);
        let share = admitted[Packed as usize];
        assert!(
            admitted.iter().all(|other| (other - share).abs() < 0.02),
            "the shares admitted differ: {admitted:?}"
        );
        (
            format!(
                "limit {}, {:.0}% admitted",
                table::grouped(workload.limit as u64),
                100.0 * share
            ),
            cpu,
        )
    };
    let mut rows = Vec::from_iter(workloads.map(race));
    let mean: Figures =
        std::array::from_fn(|index| geometric_mean(rows.iter().map(|(_, cpu)| cpu[index])));
    rows.push(("**geometric mean**".into(), mean));

    table::heading(
        "On the server's clock: µs of server CPU per call",
        ["Workload"].into_iter().chain(names),
    );
    rows.iter().for_each(|(label, cpu)| table::row(label, cpu.map(|cpu| format!("{cpu:.2}"))));
    let ratios = RATIOS
        .map(|(above, below)| format!("{} ÷ {}", names[above as usize], names[below as usize]));
    table::heading("The same, as ratios", ["Workload".into()].into_iter().chain(ratios));
    for (label, cpu) in &rows {
        table::row(
            label,
            RATIOS
                .map(|(above, below)| format!("{:.2}", cpu[above as usize] / cpu[below as usize])),
        );
    }

    let bar = |contender: Contender| chart::Bar {
        label: names[contender as usize],
        value: mean[contender as usize],
        highlighted: !matches!(contender, Increx | Script),
    };
    let title = "Server CPU per call on Redis 8.8, in microseconds (less is better)";
    let svg = chart::draw(title, &[Script, SortedSet, ThreeWindows, Increx, Packed].map(bar));
    std::fs::write(root().join("docs/performance.svg"), svg).expect("docs/ is writable");
}
