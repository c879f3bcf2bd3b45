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
fn a_key_holds_millions_of_names_and_loses_none_at_its_size_limit() {
    let server = Server::start();
    let mut redis = server.connect();
    let rule = "k 1000000000000/d";
    let charge = |call: i64| format!("SW.ACQUIRE {rule} COST 1000 ID {call:036} AT {call}");
    let mut held = 0;
    loop {
        let lines = (held..held + 1000).map(|call| command(&charge(call)).get_packed_command());
        redis.send_packed_command(&Vec::from_iter(lines.flatten())).unwrap();
        let replies = Vec::from_iter((0..1000).map(|_| redis.recv_response().unwrap()));
        let admitted = replies.iter().take_while(|&reply| *reply == Value::Int(1)).count();
        held += admitted as i64;
        if admitted < 1000 {
            break;
        }
    }
    println!("{held} names in {} bytes", redis.int("STRLEN k"));
    assert!(held >= 2_000_000);
    let transcript = format!(
        "{} !! ERR ... size limit
        SW.MACQUIRE other 5/d AND {rule} FORCE AT {held} !! ERR ... size limit
        SW.INFO {rule} AT {held} RETURN used == {held}000",
        charge(held)
    );
    play(&mut redis, &transcript);
    let repeats = (0..held).map(|call| charge(call) + " RETURN repeat");
    assert!(redis.pipeline::<[bool; 1]>(repeats).iter().all(|&[repeat]| repeat));
    play(&mut redis, &format!("SW.SETTLE k {:036} 5 => 1000 \n SW.BAN k 1s AT 0 => 0", held - 1));

    // Once entries leave, as many take their place.
    let later = (DAY + 1000..DAY + 101_000).map(charge);
    assert!(!redis.pipeline::<bool>(later).contains(&false));
    let used = (held - 1000) * 1000 - 995;
    play(&mut redis, &format!("SW.INFO {rule} AT {} RETURN used == {used}", DAY + 100_999));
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
