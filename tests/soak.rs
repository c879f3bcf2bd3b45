//! Runs that are too long for every change: they take minutes or fill a key.

use rand::prelude::*;
use redis::Value;

use crate::support::*;
use crate::traffic::{Traffic, any_call};
use crate::transcript::*;

const CALLS: usize = 50_000_000;
const BATCH: usize = 5000;

/// Low keys are hot and grow large; high ones expire.
const FLEETING: Traffic =
    Traffic { keys: 100_000, windows: &["20ms", "300ms", "2s"], limit: 3000, pause: "200ms" };

/// Calls of every sort on the server's clock, one in twenty of them an error.
fn batch(random: &mut StdRng) -> Vec<u8> {
    let call = |number| {
        let line = any_call(random, &FLEETING, None);
        command(&if number % 20 == 0 { line + " COST nonsense" } else { line }).get_packed_command()
    };
    (0..BATCH).flat_map(call).collect()
}

/// Runs about `calls` calls, and returns the server's memory once every key has expired.
fn churn(server: &Server, batches: &[Vec<u8>], calls: usize) -> f64 {
    let mut redis = server.connect();
    for batch in batches.iter().cycle().take(calls / BATCH) {
        redis.send_packed_command(batch).unwrap();
        let errors =
            (0..BATCH).filter(|_| matches!(redis.recv_response().unwrap(), Value::ServerError(_)));
        assert_eq!(errors.count(), BATCH / 20);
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
    let before = churn(&server, &batches, 200 * BATCH);
    let after = churn(&server, &batches, CALLS);
    println!("used_memory: {before} before, {after} after");
    assert!(after - before < 64.0 * 1024.0);
}

#[test]
#[ignore = "takes a minute: make soak runs it"]
fn no_charge_is_refused_at_the_size_limit_and_the_oldest_names_go_first() {
    const CHARGES: i64 = 9_000_000;
    let server = Server::start();
    let mut redis = server.connect();
    for rule in ["k 1000000000000/d", "k 1000000000000/month FIXED"] {
        redis.run("FLUSHALL");
        let charge = |call: i64| format!("SW.ACQUIRE {rule} COST 1000 ID {call:036} AT {call}");
        assert!(!redis.pipeline::<bool>((0..CHARGES).map(charge)).contains(&false));
        let transcript = format!(
            "STRLEN k => 1..{}
            SW.INFO {rule} AT {CHARGES} RETURN used == {CHARGES}000",
            128 << 20
        );
        play(&mut redis, &transcript);
        let peek = |call| format!("SW.INFO {rule} ID {call:036} AT {CHARGES} RETURN repeat");
        let known = redis.pipeline::<[bool; 1]>((0..CHARGES).step_by(100).map(peek)).concat();
        let (oldest, newest) = (&known[..1000], &known[known.len() - 20_000..]);
        assert!(!oldest.contains(&true) && !newest.contains(&false), "{rule}");
    }
}

#[test]
#[ignore = "takes two minutes: make soak runs it"]
fn top_forgets_a_denial_after_one_to_two_minutes() {
    let server = Server::start();
    let mut redis = server.connect();
    let start = server_now(&mut redis);
    play(&mut redis, "SW.ACQUIRE k 0/h => 0 \n SW.TOP => k 1");
    let end = server_now(&mut redis);
    loop {
        let before = server_now(&mut redis);
        if redis.query::<Vec<Value>>("SW.TOP").is_empty() {
            break;
        }
        assert!(before <= end + 2 * MINUTE);
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    assert!(server_now(&mut redis) >= start + MINUTE);
}
