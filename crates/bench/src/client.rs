//! The Rust client against the same commands sent by hand with redis-rs, and in an outage.

use std::time::{Duration, Instant};

use redis::Cmd;
use sliding_window_client::{AsyncClient, Client, Config, Fallback, Limiter, Local, Source};

use crate::meter::{self, MAIN_SERVER, median};
use crate::table;

const ROUNDS: usize = 101;
const CALLS_PER_ROUND: u32 = 500;
const RULE: &str = "1000000000/s";
const FALLBACK: Fallback = Fallback::Local { share: 0.5 };

type Info = (bool, u64, i64, u64, Option<Vec<u8>>);

fn by_hand(with_info: bool) -> Cmd {
    let mut command = redis::cmd("SW.ACQUIRE");
    command.arg("k").arg(RULE).arg(with_info.then_some("WITHINFO"));
    command
}

/// Microseconds for each of the calls that `round` makes.
fn time(round: impl FnOnce()) -> f64 {
    let start = Instant::now();
    round();
    start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS_PER_ROUND)
}

fn report(label: &str, mut round: impl FnMut() -> [f64; 3]) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
    let times = (0..3).map(|column| median(rounds.iter().map(|round| round[column])));
    let ratios = [1, 0].map(|raw| median(rounds.iter().map(|round| round[2] / round[raw])));
    table::row(label, times.chain(ratios).map(|number| format!("{number:.2}")));
}

pub fn run() {
    let server = meter::start(MAIN_SERVER, "");
    let config = Config::parse(RULE).expect("a valid rule");
    let columns = [
        "Client",
        "redis-rs, 1 or 0",
        "redis-rs, `WITHINFO`",
        "client",
        "client ÷ `WITHINFO`",
        "client ÷ 1 or 0",
    ];
    table::heading("The Rust client: µs per call, one at a time", columns);

    let limiter = Limiter::new(&Client::open(server.url(), FALLBACK).expect("a URL"), "k", config);
    let mut raw = server.connect();
    let repeat =
        |call: &mut dyn FnMut() -> bool| time(|| assert!((0..CALLS_PER_ROUND).all(|_| call())));
    report("blocking", || {
        [
            repeat(&mut || by_hand(false).query(&mut *raw).expect("a reply")),
            repeat(&mut || by_hand(true).query::<Info>(&mut *raw).expect("a reply").0),
            repeat(&mut || limiter.try_acquire(1).expect("a decision").source() == Source::Redis),
        ]
    });

    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let async_limiter =
        Limiter::new(&AsyncClient::open(server.url(), FALLBACK).expect("a URL"), "k", config);
    let raw = redis::Client::open(server.url()).expect("a URL");
    let mut raw = runtime.block_on(raw.get_multiplexed_async_connection()).expect("a connection");
    report("tokio", || {
        [
            time(|| {
                runtime.block_on(repeat_async(async || {
                    by_hand(false).query_async(&mut raw).await.expect("a reply")
                }))
            }),
            time(|| {
                runtime.block_on(repeat_async(async || {
                    by_hand(true).query_async::<Info>(&mut raw).await.expect("a reply").0
                }))
            }),
            time(|| {
                runtime.block_on(repeat_async(async || {
                    async_limiter.try_acquire(1).await.expect("a decision").source()
                        == Source::Redis
                }))
            }),
        ]
    });

    table::heading(
        "Without Redis, for 3 s",
        ["Limiter", "calls", "median, µs", "calls over 100 ms"],
    );
    server.signal("STOP");
    let local = Limiter::new(&Local::new(), "k", config);
    without_redis("blocking, server frozen", || {
        limiter.try_acquire(1).expect("a decision").source()
    });
    without_redis("tokio, server frozen", || {
        runtime.block_on(async_limiter.try_acquire(1)).expect("a decision").source()
    });
    without_redis("`Local`", || local.try_acquire(1).expect("a decision").source());
}

async fn repeat_async(mut call: impl AsyncFnMut() -> bool) {
    for _ in 0..CALLS_PER_ROUND {
        assert!(call().await);
    }
}

fn without_redis(label: &str, call: impl Fn() -> Source) {
    let (start, mut micros) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_secs(3) {
        let before = Instant::now();
        assert_eq!(call(), Source::Local);
        micros.push(before.elapsed().as_secs_f64() * 1e6);
    }
    let slow = micros.iter().filter(|&&micros| micros > 100_000.0).count();
    table::row(
        label,
        [table::grouped(micros.len() as u64), format!("{:.2}", median(micros)), slow.to_string()],
    );
}
