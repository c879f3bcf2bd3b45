//! Throughput and latency with no pipelining, where the network takes most of the time.

use std::time::Instant;

use sliding_window_harness::command;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::meter::{self, MAIN_SERVER, measure, median};
use crate::race::CONTENDERS;
use crate::table;
use crate::traffic::Shape;

const CONNECTIONS: usize = 50;
const ROUNDS: usize = 5;
const CALLS_PER_ROUND: usize = 50_000;

pub fn run() {
    let server = meter::start(MAIN_SERVER, "");
    let mut redis = server.connect();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_io().build().expect("a runtime");
    let shape = Shape { window_seconds: 60, limit: 100, keys: 200, load: 0.8 };
    let title = format!("{CONNECTIONS} connections, no pipelining, limit 100");
    table::heading(&title, ["Limiter", "calls per second", "p50, µs", "p99, µs"]);
    for contender in CONTENDERS {
        let wording = contender.prepare(&mut redis, shape);
        let mut lines = shape.calls().map(|call| wording(&call));
        measure(&mut redis, lines.by_ref().take(2 * shape.calls_per_window()));
        let mut round = || {
            let commands = lines
                .by_ref()
                .take(CALLS_PER_ROUND)
                .map(|line| command(&line).get_packed_command());
            runtime.block_on(load(server.port, commands.collect()))
        };
        let rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
        let cell =
            |column: usize| table::grouped(median(rounds.iter().map(|round| round[column])) as u64);
        table::row(contender.name(), (0..3).map(cell));
    }
}

/// Calls per second, and the median and 99th percentile of their latency.
async fn load(port: u16, commands: Vec<Vec<u8>>) -> [f64; 3] {
    let mut clients = JoinSet::new();
    let start = Instant::now();
    for first in 0..CONNECTIONS {
        clients.spawn(client(
            port,
            commands.iter().skip(first).step_by(CONNECTIONS).cloned().collect(),
        ));
    }
    let mut micros = clients.join_all().await.concat();
    let rate = micros.len() as f64 / start.elapsed().as_secs_f64();
    micros.sort_by(f64::total_cmp);
    [rate, micros[micros.len() / 2], micros[micros.len() * 99 / 100]]
}

async fn client(port: u16, commands: Vec<Vec<u8>>) -> Vec<f64> {
    let mut socket =
        BufReader::new(TcpStream::connect(("127.0.0.1", port)).await.expect("the server listens"));
    let (mut reply, mut micros) = (String::new(), Vec::with_capacity(commands.len()));
    for command in commands {
        let start = Instant::now();
        socket.write_all(&command).await.expect("the server reads");
        reply.clear();
        socket.read_line(&mut reply).await.expect("the server replies");
        micros.push(start.elapsed().as_secs_f64() * 1e6);
        assert!(reply.starts_with(':'), "{reply}");
    }
    micros
}
