//! What the server knows about the commands: keys, docs and counters.

use std::collections::HashMap;

use redis::Value;

use crate::support::*;
use crate::transcript::*;

#[test]
fn keys_may_be_spelled_like_options_and_the_first_is_declared() {
    let server = Server::start();
    let mut redis = server.connect();
    let call = "SW.MACQUIRE AND 1h 5 ID AND AND COST 5/h COST 2 and ID 1h 5 WEIGHTED AT 0";
    assert_eq!(redis.int(call), 1);
    assert_eq!(Vec::from_iter(dataset(&mut redis).into_keys()), ["AND", "COST", "ID"]);
    let most = Vec::from_iter((0..64).map(|key| format!("k{key} 1h 1"))).join(" AND ");
    assert_eq!([(); 2].map(|()| redis.int(&format!("SW.MACQUIRE {most}"))), [1, 0]);
    play(
        &mut redis,
        "COMMAND GETKEYSANDFLAGS SW.MACQUIRE a 1/s AND b 1/s => a RW access update
        COMMAND GETKEYSANDFLAGS SW.ACQUIRE a 1/s => a RW access update
        COMMAND GETKEYSANDFLAGS SW.SETTLE a x 1 => a RW access update
        COMMAND GETKEYSANDFLAGS SW.BAN a 1m => a RW access update
        COMMAND GETKEYSANDFLAGS SW.OVERRIDE a 1m 1/s => a RW access update
        COMMAND GETKEYS SW.RESET a => a
        COMMAND GETKEYSANDFLAGS SW.INFO a => a RO access
        COMMAND GETKEYSANDFLAGS SW.INFO a 1/s => a RO access",
    );
}

/// Servers ask such a command for its keys from their I/O threads, which crashes them. Cluster
/// clients spend a round trip on it.
#[test]
fn no_command_has_movable_keys() {
    let server = Server::start();
    let mut redis = server.connect();
    for name in redis.query::<Vec<String>>("COMMAND LIST FILTERBY MODULE sw") {
        let flags = flatten(&redis.query(&format!("COMMAND INFO {name}")));
        assert!(flags.contains(&"module".into()) && !flags.contains(&"movablekeys".into()));
    }
}

/// Client-side caches go by this tip, and time alone changes what a read replies.
#[test]
fn every_read_says_that_its_reply_must_not_be_cached() {
    let server = Server::start();
    let mut redis = server.connect();
    let mut reads = Vec::<String>::new();
    for name in redis.query::<Vec<String>>("COMMAND LIST FILTERBY MODULE sw") {
        let [info]: [Vec<Value>; 1] = redis.query(&format!("COMMAND INFO {name}"));
        if !flatten(&info[2]).contains(&"write".into()) {
            assert_eq!(flatten(&info[7]), ["nondeterministic_output"], "{name}");
            reads.push(name);
        }
    }
    assert!(reads.contains(&"sw.available".into()) && reads.contains(&"swc.ttl".into()));
}

/// The options that `COMMAND DOCS` gives under `arguments`.
fn tokens(arguments: Option<&Value>) -> Vec<String> {
    let arguments: Vec<HashMap<String, Value>> =
        arguments.map_or(Vec::new(), |list| redis::from_redis_value_ref(list).unwrap());
    let of_argument = |argument: &HashMap<String, Value>| {
        assert!(argument.contains_key("summary"));
        let token = argument.get("token").map(|token| redis::from_redis_value_ref(token).unwrap());
        token.into_iter().chain(tokens(argument.get("arguments")))
    };
    arguments.iter().flat_map(of_argument).collect()
}

#[test]
fn command_docs_list_exactly_the_options_that_each_command_takes() {
    let server = Server::start();
    let mut redis = server.connect();
    let names: Vec<String> = redis.query("COMMAND LIST FILTERBY MODULE sw");
    assert_eq!(names.len(), 14);
    for name in names {
        let (_, docs): (String, HashMap<String, Value>) =
            redis.query(&format!("COMMAND DOCS {name}"));
        assert!(
            ["summary", "since", "complexity", "arguments"]
                .iter()
                .all(|field| docs.contains_key(*field))
        );
        let mut documented = tokens(docs.get("arguments"));
        let arguments = match &name.to_uppercase()[..] {
            "SW.RESET" => "k",
            "SW.BAN" => "k 1",
            "SW.OVERRIDE" => "k 1 1/s",
            _ => "k 1 1",
        };
        let error = redis.error(&format!("{name} {arguments} NONSENSE"));
        let mut accepted =
            error.split_once("accepts ").map_or(Vec::new(), |(_, list)| list.split(", ").collect());
        documented.sort();
        documented.dedup();
        accepted.sort();
        assert_eq!(documented, accepted, "{name}");
    }
}

#[test]
fn info_counts_calls_by_outcome() {
    for_each([LOG], |redis, _| {
        for options in ["ID a", "", "", "", "FORCE", "FORCE", "RESERVE 1d"] {
            redis.run(&format!("SW.ACQUIRE k 1h 1 {options}"));
        }
        play(
            redis,
            "SW.REFUND k a 1
            SW.REFUND k a 1
            SW.AVAILABLE k 1h 1
            SW.ACQUIRE k 1h 1 SHADOW
            SW.ACQUIRE other 1h 1 ID a
            SW.SETTLE other a 2
            SW.SETTLE other a 2
            SW.ACQUIRE other 1h 1 BAN 1h
            SW.ACQUIRE other 1h 1 BAN 1h
            SW.BAN third 1h",
        );
        let counts = [("admitted", 6), ("denied", 5), ("reserved", 1), ("forced", 2)];
        let more = [("shadowed", 1), ("refunded", 1), ("settled", 1), ("banned", 2), ("panics", 0)];
        for (field, count) in counts.into_iter().chain(more) {
            assert_eq!(redis.info_number("sw", &format!("sw_{field}")), count.into(), "{field}");
        }
    });
}

#[test]
fn info_counts_settlements_overrides_and_resets_that_changed_something() {
    let server = Server::start();
    let mut redis = server.connect();
    let settle = "SW.MACQUIRE a 1/h ID x COST 1 NAME api AND b 1/h ID x COST 5 NAME api \
                  AND c 1/h ID x COST 2 NAME api SETTLE";
    let transcript = format!(
        "SW.MACQUIRE a 1/h ID x NAME api AND b 1/h ID x
        {settle}
        {settle}
        SW.OVERRIDE a 1d 5/h
        SW.OVERRIDE missing 0
        SW.OVERRIDE a 1d 5/m !! ERR
        SW.RESET b
        SW.RESET c
        SW.RESET c"
    );
    play(&mut redis, &transcript);
    let counts = [("admitted", 1), ("settled", 2), ("overridden", 1), ("reset", 2)];
    for (field, count) in counts.into_iter().chain([("denied", 0), ("forced", 0)]) {
        assert_eq!(redis.info_number("sw", &format!("sw_{field}")), count.into(), "{field}");
    }
    assert_eq!(named_counts(&mut redis, "api"), [1, 0, 0]);
}
