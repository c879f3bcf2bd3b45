//! Another module's listener changes one key of a call inside an event of another.

use std::process::Command;
use std::sync::LazyLock;

use redis::Value;
use sliding_window_harness::{Cluster, load_line, root};

use crate::support::*;
use crate::transcript::*;

/// What a listener may do to `{t}a`.
const CHANGES: [&str; 5] =
    ["DEL {t}a", "SET {t}a x", "RENAME {t}a {t}z", "PEXPIRE {t}a 99999999", "SET {t}a x PXAT 1"];

/// Loads `module.c`.
fn config() -> &'static str {
    static CONFIG: LazyLock<String> = LazyLock::new(|| {
        let module = format!("{}/listener.so", env!("CARGO_TARGET_TMPDIR"));
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o", &module]);
        assert!(compiler.arg(root().join("tests/listeners/module.c")).status().unwrap().success());
        load_line(&module)
    });
    &CONFIG
}

/// Runs `check` with each variant as the options of `{t}a`, and for each order of the two keys.
/// It gets the call, and a server on which `{t}a` has 40 units.
fn each_call(server: &Server, other: &str, mut check: impl FnMut(&mut Connection, Variant, &str)) {
    let mut redis = server.connect();
    redis.run("DEBUG SET-ACTIVE-EXPIRE 0");
    for &variant in VARIANTS {
        let (a, b) = (variant.spell("{t}a 1h 99 OPTIONS"), variant.spell(other));
        for limits in [format!("{a} AND {b}"), format!("{b} AND {a}")] {
            println!("{limits}");
            redis.run("FLUSHALL");
            redis.pipeline::<i64>(vec![variant.spell(&format!("CHARGE {{t}}a 1h 99 AT {T0}")); 40]);
            check(&mut redis, variant, &format!("SW.MACQUIRE {limits} AT {T0} RETURN used"));
            assert_eq!(redis.int("LISTEN"), 0, "the listener has run");
        }
    }
}

/// The units in `{t}a` and in `{t}b` by the reply to `call`, or its error's code.
fn used(redis: &mut Connection, call: &str) -> Result<[i64; 2], String> {
    let reply = redis.attempt::<[[i64; 1]; 2]>(call);
    let [[first], [second]] = reply.map_err(|error| error.code().expect("a reply").to_owned())?;
    Ok(if call.starts_with("SW.MACQUIRE {t}a") { [first, second] } else { [second, first] })
}

/// What a call gives when `change` came wholly before it.
fn after(change: &str) -> Result<[i64; 2], String> {
    match change {
        "SET {t}a x" => Err("WRONGTYPE".into()),
        "PEXPIRE {t}a 99999999" => Ok([41, 1]),
        _ => Ok([1, 1]),
    }
}

#[test]
fn a_call_sees_what_a_listener_did_when_one_of_its_keys_expired() {
    let server = Server::with(config());
    for change in CHANGES {
        each_call(&server, "{t}b 1h 5 OPTIONS", |redis, _, call| {
            play(redis, &format!("SET {{t}}b x PX 1 \n LISTEN expired {{t}}b {change}"));
            let expiry = server_now(redis) + 1;
            wait_until("the key is due", || server_now(redis) > expiry);
            assert_eq!(used(redis, call), after(change), "{change}");
        });
    }
}

#[test]
fn a_call_in_a_cluster_sees_what_a_listener_did_when_a_key_was_missed() {
    let cluster = Cluster::with(1, config());
    for change in CHANGES {
        each_call(&cluster.nodes[0], "{t}b 1h 5 OPTIONS", |redis, _, call| {
            redis.run(&format!("LISTEN keymiss {{t}}b {change}"));
            assert_eq!(used(redis, call), after(change), "{change}");
        });
    }
}

/// Runs a call inside whose writes `change` comes. It may fail, but `{t}a` stays as the listener
/// left it, and `{t}b` is whole.
fn assert_survives(redis: &mut Connection, call: &str, change: &str) {
    if let Err(error) = redis.attempt::<Value>(call) {
        assert!(error.to_string().contains("another module changed"), "{change}: {error}");
        assert!(!change.starts_with("PEXPIRE"), "a new expiry disturbs nothing");
    }
    match change {
        "SET {t}a x" => assert_eq!(redis.text("GET {t}a"), "x"),
        "PEXPIRE {t}a 99999999" => assert!(redis.int("PTTL {t}a") > 0),
        _ => assert_eq!(redis.int("EXISTS {t}a"), 0, "{change}"),
    }
    assert!(redis.int("PTTL {t}b") > 0);
}

#[test]
fn a_listener_may_change_a_key_when_the_call_creates_another() {
    let server = Server::with(config());
    for change in CHANGES {
        each_call(&server, "{t}b 1h 5 OPTIONS", |redis, variant, call| {
            redis.run(&format!("LISTEN new {{t}}b {change}"));
            assert_survives(redis, call, change);
            variant.play(redis, &format!("AVAILABLE {{t}}b 1h 5 AT {T0} => 4"));
        });
    }
}

/// A charge with a cost moves a sorted set to a string, and one whose entries have all left is
/// emptied before it is filled.
#[test]
fn a_listener_may_change_a_key_when_the_call_replaces_another() {
    let server = Server::with(config());
    let has_key_event = version(&mut server.connect()) >= (7, 2);
    for event in ["new", "unlinked"].into_iter().take(1 + usize::from(has_key_event)) {
        for (other, then) in [("{t}b 1h 5 COST 2", T0), ("{t}b 1h 5", T0 - 2 * HOUR)] {
            each_call(&server, other, |redis, _, call| {
                redis.run(&format!("SW.ACQUIRE {{t}}b 1h 5 AT {then}"));
                redis.run(&format!("LISTEN {event} {{t}}b SET {{t}}a x"));
                assert_survives(redis, call, "SET {t}a x");
                let left = if then == T0 { 2 } else { 4 };
                play(redis, &format!("SW.AVAILABLE {{t}}b 1h 5 AT {T0} => {left}"));
            });
        }
    }
}

#[test]
fn a_key_that_a_listener_creates_during_the_call_is_left_alone() {
    let server = Server::with(config());
    for variant in VARIANTS {
        let mut redis = server.connect();
        play(&mut redis, "FLUSHALL \n LISTEN new a SET b x");
        let call = variant.spell("SW.MACQUIRE a 1h 5 OPTIONS AND b 1h 5 OPTIONS");
        assert!(redis.error(&call).contains("another module changed"));
        play(&mut redis, "GET b => x");
    }
}

/// The server's own code for sorted sets and hashes does not survive this.
#[test]
fn a_listener_may_change_a_packed_key_as_it_is_created() {
    let server = Server::with(config());
    let mut redis = server.connect();
    for call in ["SW.ACQUIRE b 5/h", "SW.MACQUIRE a 5/h AND b 5/h"] {
        play(&mut redis, &format!("FLUSHALL \n LISTEN new b PEXPIRE b 99999 \n {call} => 1"));
        play(&mut redis, "LISTEN => 0 \n SW.AVAILABLE b 5/h => 4");
        // On Redis 7.0 the first would crash `MSET` too.
        let changes = [("DEL b", "nil"), ("SET b x", "x")];
        for (change, left) in &changes[usize::from(version(&mut redis) < (7, 2))..] {
            play(&mut redis, &format!("FLUSHALL \n LISTEN new b {change}"));
            assert!(redis.error(call).contains("another module changed"), "{change}");
            play(&mut redis, &format!("GET b => {left}"));
        }
    }
}

#[test]
fn a_listener_that_writes_elsewhere_or_after_the_call_disturbs_nothing() {
    let server = Server::with(config());
    for (rule, exists) in [("new {t}b INCR count", 1), ("sw.charge {t}b DEL {t}a", 0)] {
        each_call(&server, "{t}b 1h 5 OPTIONS", |redis, _, call| {
            redis.run(&format!("LISTEN {rule}"));
            assert_eq!(used(redis, call), Ok([41, 1]));
            assert_eq!(redis.int("EXISTS {t}a"), exists);
        });
    }
}
