//! The module among the server's other features.

use std::collections::HashMap;

use redis::{PushKind, Value};
use sliding_window_harness::module;

use crate::support::*;

/// Fills `k`, and returns its receipt and some calls that must change nothing.
fn full_key(redis: &mut Connection, kind: Kind) -> (String, Vec<String>) {
    redis.run(&kind.charge("k 1h 3 AT 0"));
    let receipt = receipt(redis, &kind.charge("k 1h 3 COST 2 AT 3000000"));
    let harmless = vec![
        kind.charge("k 1h 3 AT 3000000 WITHINFO"),
        // The first entry has left the log by now, but only a charge may drop it.
        kind.charge("k 1h 3 COST 3 AT 4000000"),
        kind.charge("k 1h 3 COST 0 AT 9000000"),
        kind.charge("missing 1h 3 COST 0"),
        kind.available("k 1h 3 AT 9000000"),
        kind.ttl("k 1h 3 AT 0"),
        format!("SW.MACQUIRE k 1h 9 {} AND missing 1h 0 AT 0", kind.options()),
        format!("SW.REFUND k {receipt} 0"),
        "SW.REFUND k 12345 1".into(),
        "SW.REFUND missing 12345 1".into(),
    ];
    (receipt, harmless)
}

#[test]
fn denials_and_reads_change_nothing_and_do_not_trip_watch() {
    let server = Server::start();
    let (mut redis, mut watcher) = (server.connect(), server.connect());
    let mut trips_watch = |redis: &mut Connection, lines: &[String]| {
        watcher.run("WATCH k missing");
        redis.pipeline::<Value>(lines.to_vec());
        watcher.run("MULTI");
        watcher.query::<Value>("EXEC") == Value::Nil
    };
    for kind in KINDS {
        redis.run("FLUSHALL");
        let (receipt, harmless) = full_key(&mut redis, kind);
        let before = (dataset(&mut redis), writes(&mut redis));
        assert!(!trips_watch(&mut redis, &harmless));
        assert_eq!((dataset(&mut redis), writes(&mut redis)), before);
        assert!(trips_watch(&mut redis, &[format!("SW.REFUND k {receipt} 1")]));
        assert!(trips_watch(&mut redis, &[kind.charge("k 1h 9 AT 0")]));
    }
}

#[test]
fn tracking_and_keyspace_events_fire_on_changes_only() {
    let server = Server::with("notify-keyspace-events KA");
    let mut redis = server.connect();
    for kind in KINDS {
        redis.run("FLUSHALL");
        let (receipt, harmless) = full_key(&mut redis, kind);
        let mut listener = server.connect_with("/?protocol=resp3");
        let (sender, pushes) = std::sync::mpsc::channel();
        listener.set_push_sender(sender);
        listener.run("CLIENT TRACKING ON");
        listener.subscribe_resp3(&["__keyspace@0__:k", "__keyspace@0__:missing"]).unwrap();
        let mut news_of = |lines: &[String]| {
            listener.run(&kind.available("k 1h 3"));
            redis.pipeline::<Value>(lines.to_vec());
            listener.run("PING");
            let news = pushes.try_iter().filter_map(|push| match push.kind {
                PushKind::Invalidate => Some("invalidate".to_owned()),
                PushKind::Message => redis::from_redis_value_ref(&push.data[1]).ok(),
                _ => None,
            });
            let mut news = Vec::from_iter(news);
            news.sort();
            news
        };
        assert!(news_of(&harmless).is_empty());
        assert_eq!(news_of(&[format!("SW.REFUND k {receipt} 1")]), ["invalidate", "sw.refund"]);
        assert_eq!(news_of(&[kind.charge("k 1h 3 AT 99000000")]), ["invalidate", "sw.charge"]);
        let last = match kind {
            LOG => server.connect().query::<[String; 1]>("ZRANGE k 0 -1")[0].clone(),
            _ => crate::support::receipt(
                &mut server.connect(),
                &kind.charge("twin 1h 3 AT 99000000"),
            ),
        };
        assert_eq!(news_of(&[format!("SW.REFUND k {last} 1")]), ["del", "invalidate", "sw.refund"]);
    }
}

#[test]
fn calls_work_in_transactions_scripts_and_functions() {
    let server = Server::start();
    let replica = server.replica("");
    let mut redis = server.connect();
    let twice = "return {redis.call(unpack(ARGV)), redis.call(unpack(ARGV))}";
    let library = format!(
        "#!lua name=limits\nredis.register_function('twice', function(KEYS, ARGV) {twice} end)"
    );
    command("FUNCTION LOAD").arg(library).exec(&mut *redis).unwrap();
    for kind in KINDS {
        let call = |key: &str| kind.charge(&format!("{}:{key} 366d 1", kind.key()));
        let queued = command(&call("multi"));
        let transaction = redis::pipe()
            .atomic()
            .add_command(queued.clone())
            .add_command(queued)
            .query(&mut *redis);
        let script = command("EVAL")
            .arg(twice)
            .arg(0)
            .arg(Vec::from_iter(call("eval").split_whitespace()))
            .query(&mut *redis);
        let function = redis.attempt(&format!("FCALL twice 0 {}", call("function")));
        assert_eq!([transaction, script, function], [Ok([1, 0]), Ok([1, 0]), Ok([1, 0])]);
    }
    let read_only = |words: &str| {
        command("EVAL_RO")
            .arg("return redis.call(unpack(ARGV))")
            .arg(0)
            .arg(Vec::from_iter(words.split(' ')))
            .query::<i64>(&mut *server.connect())
    };
    assert_eq!(read_only("SW.AVAILABLE log:eval 366d 3"), Ok(2));
    assert!(read_only("SW.ACQUIRE log:eval 366d 3").is_err());
    server.sync(&replica);
    assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
}

#[test]
fn a_replica_answers_reads_and_refuses_writes() {
    let server = Server::start();
    let replica = server.replica(&format!("loadmodule \"{}\"", module()));
    let (mut redis, mut reader) = (server.connect(), replica.connect());
    for kind in KINDS {
        let rule = format!("{} 1h 200", kind.key());
        redis.pipeline::<bool>(
            (0..200).map(|second| kind.charge(&format!("{rule} AT {}", second * 1000))),
        );
        server.sync(&replica);
        for read in [
            kind.available(&format!("{rule} AT 3700000")),
            kind.ttl(&format!("{rule} COST 100 AT 200000")),
        ] {
            assert_eq!(reader.int(&read), redis.int(&read));
        }
        for write in [
            kind.charge(&rule),
            format!("SW.MACQUIRE {rule}"),
            format!("SW.REFUND {} 0 1", kind.key()),
        ] {
            assert!(reader.error(&write).starts_with("READONLY"));
        }
    }
}

#[test]
fn a_write_pause_holds_charges_and_lets_reads_through() {
    let server = Server::start();
    let mut redis = server.connect();
    let rule = |kind: Kind| format!("{} 1h 5 AT 0", kind.key());
    redis.run("CLIENT PAUSE 100000 WRITE");
    std::thread::scope(|scope| {
        let server = &server;
        let charges =
            KINDS.map(|kind| scope.spawn(move || server.connect().int(&kind.charge(&rule(kind)))));
        wait_until("the charges are held", || {
            redis.info_number("clients", "blocked_clients") == 6.0
        });
        assert_eq!(KINDS.map(|kind| redis.int(&kind.available(&rule(kind)))), [5; 6]);
        redis.run("CLIENT UNPAUSE");
        assert_eq!(charges.map(|charge| charge.join().unwrap()), [1; 6]);
    });
}

#[test]
fn at_maxmemory_charges_are_refused_and_reads_and_refunds_work() {
    for_each(KINDS, |redis, kind| {
        let receipt = receipt(redis, &kind.charge("k 1h 5 COST 3 AT 0"));
        redis.run("CONFIG SET maxmemory 1");
        assert!(redis.error(&kind.charge("k 1h 5 AT 0")).starts_with("OOM"));
        assert!(redis.error("SW.MACQUIRE other 1h 5").starts_with("OOM"));
        assert_eq!(redis.int(&format!("SW.REFUND k {receipt} 1")), 1);
        assert_eq!(
            [redis.int(&kind.available("k 1h 5 AT 0")), redis.int(&kind.ttl("k 1h 5 AT 0"))],
            [3, 0]
        );
        redis.run("CONFIG SET maxmemory 0");
    });
}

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

#[test]
fn an_error_in_one_limit_leaves_all_untouched() {
    for_each(KINDS, |redis, kind| {
        redis.run(&kind.charge("full 1h 1 COST 1000000000000000 FORCE AT 0"));
        let before = dataset(redis);
        assert!(
            redis
                .error(&format!(
                    "SW.MACQUIRE a 1h 5 {0} AND full 1h 1 {0} FORCE AT 0",
                    kind.options()
                ))
                .contains("10^15")
        );
        assert_eq!(dataset(redis), before);
    });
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
