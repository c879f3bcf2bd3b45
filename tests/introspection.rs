//! What the server knows about the commands: ACLs, keys, docs and counters.

use std::collections::HashMap;

use redis::Value;

use crate::support::*;

#[test]
fn acls_see_categories_and_every_key() {
    let server = Server::start();
    let mut admin = server.connect();
    let has_categories = version(&mut admin) >= (7, 2);
    let mut user = |name: &str, rules: &str| {
        admin.run(&format!("ACL SETUSER {name} on >secret {rules}"));
        let mut redis = server.connect();
        redis.run(&format!("AUTH {name} secret"));
        redis
    };
    let (mut reader, mut tenant) = (user("reader", "+@all %R~*"), user("tenant", "+@all ~mine:*"));
    let (mut writes, mut reads) = (user("writes", "+@write ~*"), user("reads", "+@read ~*"));
    for kind in KINDS {
        let rule = format!("{} 1h 5 AT 0", kind.key());
        assert_eq!([reader.int(&kind.available(&rule)), reader.int(&kind.ttl(&rule))], [5, 0]);
        assert!(reader.error(&kind.charge(&rule)).starts_with("NOPERM"));
        assert!(reads.error(&kind.charge(&rule)).starts_with("NOPERM"));
        assert_eq!(reads.attempt::<i64>(&kind.available(&rule)).is_ok(), has_categories);
        assert_eq!(writes.attempt::<i64>(&kind.charge(&rule)).is_ok(), has_categories);
    }
    assert!(reader.error("SW.REFUND log a 1").starts_with("NOPERM"));
    assert!(reader.error("SW.MACQUIRE a 1 1 AND b 1 1").starts_with("NOPERM"));
    assert_eq!(tenant.int("SW.MACQUIRE mine:a 1h 5 ID AND AND mine:b 1h 5"), 1);
    assert!(tenant.error("SW.MACQUIRE mine:a 1h 5 AND theirs 1h 5").starts_with("NOPERM"));
    assert!(tenant.error("SW.MACQUIRE mine:a 1h 5 ID AND AND AND 1h 5").starts_with("NOPERM"));
}

#[test]
fn the_server_knows_every_key_however_it_is_spelled() {
    let server = Server::start();
    let mut redis = server.connect();
    let call = "SW.MACQUIRE AND 1h 5 ID AND AND COST 1h 5 COST 2 and ID 1h 5 WEIGHTED AT 0";
    assert_eq!(
        redis.query::<Vec<String>>(&format!("COMMAND GETKEYS {call}")),
        ["AND", "COST", "ID"]
    );
    assert_eq!(redis.int(call), 1);
    assert_eq!(Vec::from_iter(dataset(&mut redis).into_keys()), ["AND", "COST", "ID"]);
    let flags: Vec<(String, Vec<String>)> =
        redis.query("COMMAND GETKEYSANDFLAGS SW.MACQUIRE a 1 1 AND b 1 1");
    assert!(
        flags.len() == 2 && flags.iter().all(|(_, flags)| flags == &["RW", "access", "update"])
    );
    assert_eq!(
        redis.query::<Vec<String>>("COMMAND GETKEYS SW.MACQUIRE a never 1 AND b 1 1"),
        ["a"]
    );

    let most = Vec::from_iter((0..64).map(|key| format!("k{key} 1h 1"))).join(" AND ");
    assert_eq!(
        redis.query::<Vec<String>>(&format!("COMMAND GETKEYS SW.MACQUIRE {most}")).len(),
        64
    );
    assert_eq!([(); 2].map(|()| redis.int(&format!("SW.MACQUIRE {most}"))), [1, 0]);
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
    assert_eq!(names.len(), 8);
    for name in names {
        let (_, docs): (String, HashMap<String, Value>) =
            redis.query(&format!("COMMAND DOCS {name}"));
        assert!(
            ["summary", "since", "complexity", "arguments"]
                .iter()
                .all(|field| docs.contains_key(*field))
        );
        let mut documented = tokens(docs.get("arguments"));
        let error = redis.error(&format!("{name} k 1 1 NONSENSE"));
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
        redis.pipeline::<i64>(
            ["SW.REFUND k a 1", "SW.REFUND k a 1", "SW.AVAILABLE k 1h 1"].map(String::from),
        );
        let fields = ["admitted", "denied", "reserved", "forced", "refunded", "panics"];
        assert_eq!(
            fields.map(|field| redis.info_number("sw", &format!("sw_{field}"))),
            [4.0, 3.0, 1.0, 2.0, 1.0, 0.0]
        );
    });
}
