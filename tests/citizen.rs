//! The module among the server's other features.

use redis::{PushKind, Value};
use sliding_window_harness::{load_line, module};

use crate::support::*;
use crate::transcript::*;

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
        format!("SW.REFUND k {receipt} 0 AT 3000000"),
        format!("SW.SETTLE k {receipt} 2 AT 3000000"),
        format!("SW.INFO k 1h 3 AT 3000000 {}", kind.options()),
        kind.charge("k 1h 3 AT 3000000 SHADOW"),
        kind.charge("k 1h 3 AT 3000000 ID late NAME api"),
        "SW.BAN k 0 AT 3000000".into(),
        "SW.BAN missing 0".into(),
        "SW.OVERRIDE k 0 AT 3000000".into(),
        "SW.OVERRIDE missing 0".into(),
        "SW.RESET missing".into(),
        "SW.INFO k AT 3000000".into(),
        kind.charge("k 1h 3 AT 3000000 ID unknown COST 0 SETTLE"),
        kind.charge("missing 1h 3 ID unknown COST 0 SETTLE"),
        "SW.REFUND k 12345 1 AT 3000000".into(),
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
        assert!(trips_watch(&mut redis, &[format!("SW.REFUND k {receipt} 1 AT 3000000")]));
        assert!(trips_watch(&mut redis, &[kind.charge("k 1h 9 AT 0")]));
        assert!(trips_watch(&mut redis, &["SW.OVERRIDE k 1m 5/h AT 0".into()]));
        assert!(trips_watch(&mut redis, &["SW.RESET k AT 0".into()]));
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
        assert_eq!(
            news_of(&[format!("SW.REFUND k {receipt} 1 AT 3000000")]),
            ["invalidate", "sw.refund"]
        );
        for (line, event) in [
            (format!("SW.SETTLE k {receipt} 2 AT 3000000"), "sw.settle"),
            (kind.charge("k 1h 3 AT 3000000 ID late COST 1 SETTLE"), "sw.settle"),
            (kind.charge("k 1h 3 AT 3000000 ID late COST 0 SETTLE"), "sw.settle"),
            ("SW.OVERRIDE k 1m 5/h AT 3000000".into(), "sw.override"),
            ("SW.OVERRIDE k 0 AT 3000000".into(), "sw.override"),
            (kind.charge("k 1d 3 AT 3000000 COST 3"), "expire"),
            (kind.charge("k 1h 0 AT 3000000 BAN 1h AFTER 2"), "sw.strike"),
            (kind.charge("k 1h 0 AT 3000000 BAN 1h AFTER 2"), "sw.ban"),
        ] {
            let mut expected = ["invalidate", event];
            expected.sort();
            assert_eq!(news_of(&[line]), expected);
        }
        assert!(news_of(&[kind.charge("k 1h 0 AT 3000000 BAN 1h")]).is_empty());
        // A longer window extends the expiry of a banned key, and is no new ban.
        let lengthened = kind.charge("k 30d 3 AT 3000000 COST 3");
        assert_eq!(news_of(&[lengthened]), ["expire", "invalidate"]);
        assert_eq!(news_of(&["SW.BAN k 0 AT 3000000".into()]), ["invalidate", "sw.unban"]);
        news_of(&["DEL k".into()]);
        assert_eq!(news_of(&[kind.charge("k 1h 3 ID last")]), ["invalidate", "sw.charge"]);
        assert_eq!(news_of(&["SW.REFUND k last 1".into()]), ["del", "invalidate", "sw.refund"]);
        assert_eq!(news_of(&["SW.OVERRIDE k 1h 5/h".into()]), ["invalidate", "sw.override"]);
        news_of(&[kind.charge("k 1h 3")]);
        assert_eq!(news_of(&["SW.RESET k".into()]), ["invalidate", "sw.reset"]);
        assert_eq!(news_of(&["SW.OVERRIDE k 0".into()]), ["del", "invalidate", "sw.override"]);
        news_of(&[kind.charge("k 1h 3")]);
        assert_eq!(news_of(&["SW.RESET k".into()]), ["del", "invalidate", "sw.reset"]);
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
    let replica = server.replica(&load_line(module()));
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
        let read = format!("SW.INFO {rule} AT 3700000 {}", kind.options());
        assert_eq!(flatten(&reader.query(&read)), flatten(&redis.query(&read)));
        for write in [
            kind.charge(&rule),
            format!("SW.MACQUIRE {rule}"),
            format!("SW.REFUND {} 0 1", kind.key()),
            format!("SW.SETTLE {} 0 1", kind.key()),
            format!("SW.BAN {} 1m", kind.key()),
            format!("SW.OVERRIDE {} 1m 5/h", kind.key()),
            format!("SW.RESET {}", kind.key()),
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
fn at_maxmemory_charges_are_refused_and_reads_refunds_and_resets_work() {
    for_each(KINDS, |redis, kind| {
        let receipt = receipt(redis, &kind.charge("k 1h 5 COST 3 AT 0"));
        redis.run("CONFIG SET maxmemory 1");
        assert!(redis.error(&kind.charge("k 1h 5 AT 0")).starts_with("OOM"));
        assert!(redis.error("SW.MACQUIRE other 1h 5").starts_with("OOM"));
        assert!(redis.error(&kind.charge("k 1h 5 ID a COST 1 SETTLE AT 0")).starts_with("OOM"));
        assert!(redis.error("SW.OVERRIDE k 1h 9/h AT 0").starts_with("OOM"));
        assert_eq!(redis.int(&format!("SW.REFUND k {receipt} 1 AT 3000000")), 1);
        assert_eq!(
            [redis.int(&kind.available("k 1h 5 AT 0")), redis.int(&kind.ttl("k 1h 5 AT 0"))],
            [3, 0]
        );
        play(redis, "SW.INFO k AT 0 RETURN used => 2 \n SW.RESET k AT 0 => 1");
        redis.run("CONFIG SET maxmemory 0");
    });
}
