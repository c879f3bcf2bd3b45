//! A long run over keys that come and go, after which memory is back where it began.

use rand::prelude::*;
use redis::Value;

use crate::support::*;

const CALLS: usize = 50_000_000;
const BATCH: usize = 5000;

/// Calls of every sort, on the server's clock. Low keys are hot and grow large; high ones expire.
fn batch(random: &mut StdRng) -> Vec<u8> {
    let mut call = || {
        let kind = *KINDS.choose(random).unwrap();
        let key = format!("{}:{}", kind.key(), 100_000f64.powf(random.random::<f64>()) as u32);
        let rule = format!("{key} {}ms 3000", [20, 300, 2000].choose(random).unwrap());
        let (cost, id) = (random.random_range(1..4), random.random_range(0..50));
        let line = match random.random_range(0..12) {
            0 => kind.available(&rule),
            1 => kind.ttl(&format!("{rule} COST 2900")),
            2 => format!("SW.REFUND log:{} id{id} 1", random.random_range(1..9)),
            3 => format!(
                "SW.ACQUIRE log:{} 1s 3000 COST {cost} ID id{id} RESERVE 1s",
                random.random_range(1..9)
            ),
            4 => format!("SW.MACQUIRE {rule} {} AND all 1s 100000 PACKED WITHINFO", kind.options()),
            5 => kind.charge(&format!("{rule} COST {cost} FORCE WITHINFO")),
            6 => kind.charge(&format!("{rule} COST nonsense")),
            _ => kind.charge(&rule),
        };
        command(&line).get_packed_command()
    };
    (0..BATCH).flat_map(|_| call()).collect()
}

/// Runs about `calls` calls, and returns the server's memory once every key has expired.
fn churn(server: &Server, batches: &[Vec<u8>], calls: usize) -> f64 {
    let mut redis = server.connect();
    for batch in batches.iter().cycle().take(calls / BATCH) {
        redis.send_packed_command(batch).unwrap();
        let errors =
            (0..BATCH).filter(|_| matches!(redis.recv_response().unwrap(), Value::ServerError(_)));
        assert!(errors.count() < BATCH / 8);
    }
    drop(redis);
    let mut redis = server.connect();
    wait_until("every key has expired", || redis.int("DBSIZE") == 0);
    // The server's own tables shrink in their own time, and this frees them.
    redis.run("FLUSHALL SYNC");
    redis.info_number("memory", "used_memory")
}

#[test]
#[ignore = "takes minutes: make soak runs it"]
fn memory_returns_after_fifty_million_calls() {
    let server = Server::with("slowlog-max-len 0\nlatency-tracking no");
    let mut random = StdRng::seed_from_u64(0);
    let batches = Vec::from_iter((0..200).map(|_| batch(&mut random)));
    let before = churn(&server, &batches, 100_000);
    let after = churn(&server, &batches, CALLS);
    println!("used_memory: {before} before, {after} after");
    assert!(after - before < 64.0 * 1024.0);
}
