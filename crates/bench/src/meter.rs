//! Server CPU per call, for pipelined commands.

use redis::Value;
use sliding_window_harness::{Connection, Server, command, server_program};

pub const PIPELINE: usize = 500;

/// The server of the headline figures.
pub const MAIN_SERVER: &str = "redis-8.8";

pub const SERVERS: [&str; 3] = [MAIN_SERVER, "redis-7.0", "valkey-9.1"];

/// Starts one of the servers that `scripts/server` knows, with the module.
pub fn start(name: &str, config: &str) -> Server {
    Server::of(&server_program(name), config)
}

pub struct Measured {
    /// User and system time of the whole server process, in microseconds per call.
    pub cpu: f64,
    pub replies: Vec<Value>,
}

/// Sends `lines`, which must all succeed.
pub fn measure(redis: &mut Connection, lines: impl IntoIterator<Item = String>) -> Measured {
    let commands: Vec<_> =
        lines.into_iter().map(|line| command(&line).get_packed_command()).collect();
    let batches: Vec<_> =
        commands.chunks(PIPELINE).map(|batch| (batch.concat(), batch.len())).collect();
    let mut replies = Vec::with_capacity(commands.len());
    let before = cpu_seconds(redis);
    for (bytes, count) in batches {
        redis.send_packed_command(&bytes).expect("the server reads");
        replies.extend(
            (0..count)
                .map(|_| redis.recv_response().and_then(Value::extract_error).expect("a reply")),
        );
    }
    Measured { cpu: (cpu_seconds(redis) - before) * 1e6 / commands.len() as f64, replies }
}

fn cpu_seconds(redis: &mut Connection) -> f64 {
    let info = redis.text("INFO cpu");
    let seconds = info.lines().filter_map(|line| {
        line.strip_prefix("used_cpu_user:").or(line.strip_prefix("used_cpu_sys:"))
    });
    seconds.map(|seconds| seconds.parse::<f64>().expect("seconds")).sum()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
