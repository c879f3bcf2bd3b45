//! Three nodes, with slots that move.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis::cluster::ClusterClient;
use sliding_window_harness::Cluster;

use crate::support::*;
use crate::transcript::*;

/// Moves a slot one key at a time, as `redis-cli --cluster reshard` does.
fn migrate_by_key(cluster: &Cluster, slot: i64, from: &Server, to: &Server) {
    let (mut source, mut target) = (from.connect(), to.connect());
    let (source_id, target_id) = (source.text("CLUSTER MYID"), target.text("CLUSTER MYID"));
    target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {source_id}"));
    source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {target_id}"));
    while let Some(key) =
        source.query::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1")).pop()
    {
        source.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", to.port));
    }
    for node in [to].into_iter().chain(&cluster.nodes) {
        node.connect().run(&format!("CLUSTER SETSLOT {slot} NODE {target_id}"));
    }
}

/// Moves a slot as a snapshot and a stream of its writes.
fn migrate_atomically(_: &Cluster, slot: i64, from: &Server, to: &Server) {
    let mut source = from.connect();
    if is_valkey(&mut source) {
        source.run(&format!(
            "CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}",
            to.connect().text("CLUSTER MYID")
        ));
    } else {
        to.connect().run(&format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
    }
}

/// Clients charge six limits, together and one by one, while their slot moves twice.
fn race_while_moving(cluster: &Cluster, tag: &str, migrate: fn(&Cluster, i64, &Server, &Server)) {
    let rule = |kind: Kind, limit: i64| format!("{{{tag}}}{} 366d {limit}", kind.key());
    let calls = |limit: i64| {
        let together =
            KINDS.map(|kind| format!("{} {}", rule(kind, limit), kind.options())).join(" AND ");
        let singles = KINDS.map(|kind| kind.charge(&format!("{} AT 0", rule(kind, limit))));
        (format!("SW.MACQUIRE {together} AT 0"), singles)
    };
    let connect = || {
        ClusterClient::builder(cluster.urls())
            .retries(200)
            .max_retry_wait(20)
            .min_retry_wait(1)
            .build()
            .unwrap()
            .get_connection()
            .unwrap()
    };
    // The keys must exist: while a slot moves, the server refuses a call on keys that are not all in one place.
    assert_eq!(command(&calls(1).0).query(&mut connect()), Ok(1));

    let moved = AtomicBool::new(false);
    let rounds = |_| {
        let (mut redis, (together, singles), mut rounds) = (connect(), calls(1_000_000_000), 0);
        while !moved.load(Relaxed) {
            for line in singles.iter().chain([&together]) {
                assert_eq!(command(line).query(&mut redis), Ok(1));
            }
            rounds += 1;
        }
        rounds
    };
    let charged = std::thread::scope(|scope| {
        let clients = scope.spawn(|| 1 + 2 * on_threads(4, rounds).iter().sum::<i64>());
        let mover = scope.spawn(|| {
            let slot = cluster.nodes[0].connect().int(&format!("CLUSTER KEYSLOT {tag}"));
            for _ in 0..2 {
                let from = cluster.owner(tag);
                let (source, target) = (&cluster.nodes[from], &cluster.nodes[(from + 1) % 3]);
                let (mut watcher, admitted) =
                    (source.connect(), source.connect().info_number("sw", "sw_admitted"));
                wait_until("there is load", || {
                    watcher.info_number("sw", "sw_admitted") > admitted + 200.0
                });
                migrate(cluster, slot, source, target);
                let moved_to = format!(":{}", target.port);
                let agrees =
                    |node: &Server| match node.connect().attempt::<i64>(&format!("EXISTS {tag}")) {
                        Ok(_) => node.port == target.port,
                        Err(error) => error.to_string().contains(&moved_to),
                    };
                wait_until("all nodes know the new owner", || cluster.nodes.iter().all(agrees));
            }
        });
        let outcome = mover.join();
        moved.store(true, Relaxed);
        outcome.unwrap();
        clients.join().unwrap()
    });

    // Nothing was lost or charged twice on the way, so exactly 100 more fit.
    let (together, _) = calls(charged + 100);
    let race = |_| {
        let mut redis = connect();
        (0..50).map(|_| command(&together).query::<i64>(&mut redis).unwrap()).sum::<i64>()
    };
    assert_eq!(on_threads(4, race).iter().sum::<i64>(), 100);
    for kind in KINDS {
        assert_eq!(
            command(&kind.available(&format!("{} AT 0", rule(kind, charged + 101))))
                .query(&mut connect()),
            Ok(1)
        );
    }
}

#[test]
fn racing_clients_get_exactly_the_limit_while_slots_move() {
    let cluster = Cluster::start();
    race_while_moving(&cluster, "by-key", migrate_by_key);
    let mut node = cluster.nodes[0].connect();
    if is_valkey(&mut node) || version(&mut node) >= (8, 4) {
        race_while_moving(&cluster, "atomic", migrate_atomically);
    }
}

#[test]
fn every_feature_works_through_a_cluster_client() {
    let cluster = Cluster::start();
    let mut redis = ClusterClient::new(cluster.urls()).unwrap().get_connection().unwrap();
    let tags = ["a", "b", "c"];
    assert_eq!(tags.map(|tag| cluster.owner(tag)), [2, 0, 1]);
    let call = "SW.MACQUIRE TAGrate 2/m,9/h ID x RENEW BAN 1h AFTER 2 NAME rate \
                AND TAGmonth 9/month FIXED FROM 0 COST 3 ID x AND TAGtrial 1h 0 SHADOW NAME trial \
                AND TAGshared 1h 9 SCORES us ID x AT 0 RETURN allowed,used";
    let settle = "SW.MACQUIRE TAGrate 2/m,9/h ID x COST 4 FOR 1m \
                  AND TAGday 9/d FIXED TZ Asia/Tokyo ID x COST 2 SETTLE AT 0 RETURN used";
    for tag in tags {
        for (line, expected) in [
            (call, "1 1 1 3 1 0 1 1"),
            (call, "1 1 1 3 1 0 1 1"),
            ("SW.SETTLE TAGmonth x 7 AT 0", "3"),
            ("SW.INFO TAGmonth 9/month FIXED FROM 0 AT 0 RETURN remaining", "2"),
            ("SW.ACQUIRE TAGrate 1/m BAN 1h AT 0 RETURN allowed,banned_ms", "0 3600000"),
            (&call.replace("ID x", "ID y").replace("COST 3", ""), "0 1 0 7 0 0 0 1"),
            ("SW.BAN TAGrate 0 AT 0", "3600000"),
            ("SW.AVAILABLE TAGrate 2/m,9/h AT 0", "1"),
            ("SW.OVERRIDE TAGrate 1d 5/m AT 0", "0"),
            (settle, "4 2"),
            (settle, "4 2"),
            ("SW.INFO TAGrate AT 0 RETURN limit,remaining", "5 1"),
            ("SW.RESET TAGrate AT 0", "1"),
            ("SW.AVAILABLE TAGrate 2/m,9/h AT 0", "5"),
        ] {
            let reply = command(&line.replace("TAG", &format!("{{{tag}}}"))).query(&mut redis);
            assert_eq!(flatten(&reply.unwrap()).join(" "), expected, "{line}");
        }
        let mut node = cluster.nodes[cluster.owner(tag)].connect();
        play(&mut node, &format!("SW.TOP == {{{tag}}}rate 2"));
        assert_eq!(named_counts(&mut node, "rate"), [2, 1, 0]);
        assert_eq!(named_counts(&mut node, "trial"), [0, 0, 3]);
    }
}
