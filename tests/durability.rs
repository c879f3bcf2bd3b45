//! Replicas, AOFs and snapshots hold the limits, with no need for the module.

use rand::prelude::*;
use sliding_window_harness::{load_line, module, root};

use crate::support::*;
use crate::traffic::{LASTING, any_call};
use crate::transcript::{VARIANTS, play};

/// Every kind of write, in every store.
fn traffic(redis: &mut Connection) {
    for kind in KINDS {
        let key = kind.key();
        let charge = |call: i64| {
            kind.charge(&format!(
                "{key} 1h 5000 COST {} AT {} FORCE WITHINFO",
                1 + call % 3,
                T0 + call * 7001
            ))
        };
        let infos: Vec<Info> = redis.pipeline((0..1500).map(charge));
        let refund =
            |info: &Info| format!("SW.REFUND {key} {} 2 AT {T0}", info.4.as_ref().unwrap());
        assert!(redis.pipeline::<i64>(infos.iter().step_by(7).map(refund)).iter().sum::<i64>() > 0);
        redis.run(&format!(
            "SW.MACQUIRE {key}:a 1d 5 {0} AND {key}:b 1h 5 COST 2 {0}",
            kind.options()
        ));
        let gone = receipt(redis, &kind.charge("gone 1h 5"));
        redis.run(&format!("SW.REFUND gone {gone} 1"));
    }
    let mut random = StdRng::seed_from_u64(5);
    let calls = Vec::from_iter(
        (0..3000).map(|call| any_call(&mut random, &LASTING, Some(T0 + call * 7001))),
    );
    redis.pipeline::<redis::Value>(calls);
    redis.pipeline::<Info>(
        (0..9).map(|job| format!("SW.ACQUIRE queue 1h 5 COST 2 ID job{job} RESERVE 1d")),
    );
}

#[test]
fn a_late_replica_without_the_module_has_identical_data() {
    let server = Server::start();
    let replica = server.replica("");
    let mut redis = server.connect();
    replica.signal("STOP");
    traffic(&mut redis);
    // The delay is the fault under test: a replicated call would read a later clock.
    std::thread::sleep(std::time::Duration::from_secs(2));
    replica.signal("CONT");
    server.sync(&replica);
    assert_eq!(redis.info_number("stats", "sync_full"), 1.0);
    assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
}

#[test]
fn a_write_that_could_not_be_replicated_is_an_error_that_names_the_command() {
    for native in ["SET", "SETRANGE", "ZADD", "ZREM", "HSET", "HDEL", "PEXPIREAT", "UNLINK"] {
        for new_name in ["\"\"", "hidden"] {
            let server = Server::with(&format!("rename-command {native} {new_name}"));
            let (mut redis, error) =
                (server.connect(), format!("ERR ... rename-command for {native}"));
            for variant in VARIANTS {
                variant.play(
                    &mut redis,
                    &format!("CHARGE k 1h 5 !! {error} \n AVAILABLE k 1h 5 == 5"),
                );
            }
            let amendments =
                ["REFUND k a 1", "SETTLE k a 1", "BAN k 1m", "OVERRIDE k 1m 5/h", "RESET k"];
            for call in amendments.into_iter().chain(["MACQUIRE a 5/h AND b 5/h"]) {
                play(&mut redis, &format!("SW.{call} !! {error}"));
            }
            assert!(server.log().contains(&format!("rename-command for {native}\n")));
        }
    }
}

#[test]
fn other_commands_may_be_renamed() {
    let server = Server::with("rename-command APPEND \"\"\nrename-command FLUSHALL hidden");
    let (replica, mut redis) = (server.replica(""), server.connect());
    traffic(&mut redis);
    server.sync(&replica);
    assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
}

#[test]
fn a_small_key_and_its_new_expiry_replicate_as_one_command() {
    let server = Server::start();
    let replica = server.replica("");
    let (mut redis, mut copy) = (server.connect(), replica.connect());
    redis.run("SW.ACQUIRE k 9/h");
    redis.run("EXPIRE k 4000");
    server.sync(&replica);
    copy.run("CONFIG RESETSTAT");
    redis.run("SW.ACQUIRE k 9/h");
    server.sync(&replica);
    let commands = ["set", "setrange", "pexpireat"]
        .map(|name| copy.info("commandstats", &format!("cmdstat_{name}")).is_some());
    assert_eq!(commands, [true, false, false]);
    assert!(copy.int("TTL k") > 5000);
    assert_eq!(dataset(&mut copy), dataset(&mut redis));
}

#[test]
fn every_acknowledged_charge_survives_a_kill_and_needs_no_module() {
    let mut server = Server::with("appendonly yes\nappendfsync always");
    traffic(&mut server.connect());
    let before = dataset(&mut server.connect());
    server.restart_without_module();
    assert_eq!(dataset(&mut server.connect()), before);
}

#[test]
fn a_kill_in_the_middle_of_traffic_loses_no_acknowledged_charge() {
    let mut server = Server::with("appendonly yes\nappendfsync always");
    let each = KINDS.map(|kind| format!("{} 366d 1000000 {}", kind.key(), kind.options()));
    let line = format!("SW.MACQUIRE {} AT 0", each.join(" AND "));
    let (mut redis, mut watcher) = (server.connect(), server.connect());
    let client = std::thread::spawn(move || {
        std::iter::from_fn(|| redis.attempt::<i64>(&line).ok()).sum::<i64>()
    });
    wait_until("some are charged", || watcher.info_number("sw", "sw_admitted") > 50.0);
    server.restart();
    let acknowledged = client.join().unwrap();
    let used = KINDS.map(|kind| {
        1_000_000
            - server.connect().int(&kind.available(&format!("{} 366d 1000000 AT 0", kind.key())))
    });
    assert!(
        used == [acknowledged; 6] || used == [acknowledged + 1; 6],
        "{used:?} for {acknowledged}"
    );
}

#[test]
fn a_snapshot_needs_no_module() {
    let mut server = Server::start();
    traffic(&mut server.connect());
    server.connect().run("SAVE");
    let before = dataset(&mut server.connect());
    server.restart_without_module();
    assert_eq!(dataset(&mut server.connect()), before);
}

#[test]
fn limiter_calls_alone_reach_a_save_point() {
    let server = Server::start();
    let mut redis = server.connect();
    for kind in KINDS {
        let before = writes(&mut redis);
        redis.run(&kind.charge(&format!("{} 1h 5", kind.key())));
        assert!(writes(&mut redis) > before);
    }
    command("CONFIG SET save").arg("1 1").exec(&mut *redis).unwrap();
    wait_until("a snapshot is taken", || server.dir().join("dump.rdb").exists());
}

#[test]
fn after_a_sentinel_failover_the_new_primary_enforces_the_limits() {
    let mut primary = Server::start();
    let replica = primary.replica(&load_line(module()));
    let config = format!(
        "sentinel monitor limits 127.0.0.1 {} 1\nsentinel down-after-milliseconds limits 1000",
        primary.port
    );
    let sentinel = Server::launch(&Server::program(), &config, &["--sentinel"]);
    let mut watcher = sentinel.connect();
    wait_until("the sentinel sees the replica", || {
        let replicas: Vec<Vec<String>> = watcher.query("SENTINEL REPLICAS limits");
        replicas
            .iter()
            .any(|fields| fields.windows(2).any(|pair| pair == ["master-link-status", "ok"]))
    });
    let charge = |server: &Server, kind: Kind| {
        server.connect().int(&kind.charge(&format!("{} 366d 5 COST 2 AT 0", kind.key())))
    };
    assert_eq!(KINDS.map(|kind| charge(&primary, kind)), [1; 6]);
    primary.sync(&replica);
    primary.kill();
    wait_until("the replica is promoted", || {
        watcher.query::<(String, u16)>("SENTINEL GET-MASTER-ADDR-BY-NAME limits").1 == replica.port
    });
    assert_eq!(KINDS.map(|kind| [charge(&replica, kind), charge(&replica, kind)]), [[1, 0]; 6]);
}

#[test]
fn the_shipped_configuration_keeps_limits_across_a_restart() {
    let shipped = std::fs::read_to_string(root().join("redis.conf")).unwrap();
    let mut server = Server::launch(
        &Server::program(),
        &shipped.replace("./libsliding_window.so", module()),
        &[],
    );
    assert_eq!(server.connect().int("SW.ACQUIRE k 1h 1"), 1);
    server.restart();
    assert_eq!(server.connect().int("SW.ACQUIRE k 1h 1"), 0);
}
