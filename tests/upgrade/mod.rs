//! Upgrading from each earlier release: by a restart, and with no downtime by a failover.

mod callers;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use callers::{Caller, LIMIT};
use sliding_window_harness::{Release, load_line, module};

use crate::support::*;
use crate::transcript::*;

/// Keys that deny their callers: by a ban, one denial short of one, and by each of several windows.
const DENIED: &str = "CHARGE banned:KEY 1h 1 BAN 6h ID first AT 1700000000000 => 1
    CHARGE banned:KEY 1h 1 BAN 6h AT 1700000000000 => 0
    CHARGE struck:KEY 1h 1 BAN 6h AFTER 3 AT 1700000000000 => 1
    CHARGE struck:KEY 1h 1 BAN 6h AFTER 3 AT 1700000000000 => 0
    CHARGE struck:KEY 1h 1 BAN 6h AFTER 3 AT 1700000000000 => 0
    SW.BAN by-hand:KEY 6h AT 1700000000000 => 0
    SW.ACQUIRE windows:KEY 2/m,3/h,4/d AT 1700000000000 => 1
    SW.ACQUIRE windows:KEY 2/m,3/h,4/d COST 2 AT 1700000060000 => 1";

/// What a replica can tell of those.
const STILL_DENIED: &str =
    "INFO banned:KEY 1h 1 AT 1700007200000 RETURN allowed,banned_ms => 0 14400000
    INFO by-hand:KEY 1h 1 AT 1700007200000 RETURN allowed,banned_ms => 0 14400000
    INFO struck:KEY 1h 1 AT 1700000000000 RETURN allowed,banned_ms => 0 0
    SW.TTL windows:KEY 2/m,3/h,4/d AT 1700000060000 => 3540000
    SW.TTL windows:KEY 2/m,3/h,4/d COST 2 AT 1700007200000 => 79200000";

const DENIED_AGAIN: &str =
    "CHARGE banned:KEY 1h 1 AT 1700007200000 RETURN allowed,banned_ms => 0 14400000
    CHARGE struck:KEY 1h 1 BAN 6h AFTER 3 AT 1700000000001 RETURN allowed,banned_ms => 0 21600000
    SW.BAN by-hand:KEY 0 AT 1700007200000 => 14400000
    SW.SETTLE banned:KEY first 1 => 1
    SW.ACQUIRE windows:KEY 2/m,3/h,4/d AT 1700007200000 RETURN allowed,limit,remaining => 1 4 0";

/// Plays a transcript for every variant, if `release` had bans and several windows.
fn play_denials(release: Release, server: &Server, transcript: &str) {
    if release == Release::Format2 {
        for variant in VARIANTS {
            variant.play(&mut server.connect(), &transcript.replace("KEY", &variant.key()));
        }
    }
}

fn is_upgraded(server: &Server) -> bool {
    flatten(&server.connect().query("COMMAND LIST FILTERBY MODULE sw")).contains(&"sw.reset".into())
}

#[test]
#[ignore = "slow: builds the earlier releases"]
fn a_restart_keeps_every_unit_id_receipt_and_ban() {
    for release in Release::ALL {
        for persistence in ["appendonly yes", "save 3600 1"] {
            println!("{release:?}, {persistence}");
            restart(release, persistence);
        }
    }
}

fn restart(release: Release, persistence: &str) {
    let mut server = Server::without_module(&(load_line(&release.module()) + persistence));
    let (mut redis, mut callers) = (server.connect(), Caller::all(release));
    for caller in &mut callers {
        (0..300).for_each(|_| caller.call(&mut redis).unwrap());
    }
    play_denials(release, &server, DENIED);
    assert!(!is_upgraded(&server));
    server.signal("TERM");
    assert!(server.exits_cleanly());
    server.restart_with_module(module());
    assert!(is_upgraded(&server));
    let mut redis = server.connect();
    for (index, caller) in callers.iter_mut().enumerate() {
        // Each key meets a charge first after one kind of restart, and a refund after the other.
        if (index % 2 == 0) == persistence.starts_with("save") {
            caller.call(&mut redis).unwrap();
        }
        caller.assert_nothing_is_lost(&mut redis);
    }
    play_denials(release, &server, STILL_DENIED);
    play_denials(release, &server, DENIED_AGAIN);
}

#[test]
#[ignore = "slow: builds the earlier releases"]
fn replicas_first_and_then_a_failover_lose_nothing_under_traffic() {
    for release in Release::ALL {
        println!("{release:?}");
        fail_over(release);
    }
}

fn fail_over(release: Release) {
    let mut first = Server::without_module(&load_line(&release.module()));
    let mut second = first.replica(&load_line(&release.module()));
    play_denials(release, &first, DENIED);
    let (rounds, has_moved, stop) =
        (AtomicI64::new(0), AtomicBool::new(false), AtomicBool::new(false));
    let (mut redis, second_url) = (first.connect(), second.url());
    let traffic = || {
        let mut callers = Caller::all(release);
        while !stop.load(SeqCst) {
            for caller in &mut callers {
                if let Err(error) = caller.call(&mut redis) {
                    assert_eq!(error.code(), Some("READONLY"), "{error}");
                    let client = redis::Client::open(&*second_url).unwrap();
                    redis = Connection(client.get_connection().unwrap());
                    has_moved.store(true, SeqCst);
                }
            }
            rounds.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::from_millis(1));
        }
        callers
    };
    let let_traffic_run = || {
        let goal = rounds.load(SeqCst) + 100;
        wait_until("there is traffic", || rounds.load(SeqCst) > goal);
    };
    let upgrade = || {
        let_traffic_run();
        second.restart_with_module(module());
        first.sync(&second);
        assert!(!is_upgraded(&first) && is_upgraded(&second));
        for caller in Caller::all(release) {
            assert!((100..LIMIT).contains(&caller.count(&mut second.connect())), "{}", caller.key);
        }
        play_denials(release, &second, STILL_DENIED);
        let_traffic_run();
        first.connect().run("FAILOVER");
        wait_until("the callers have moved", || has_moved.load(SeqCst));
        let_traffic_run();
        first.restart_with_module(module());
        first.connect().run(&format!("REPLICAOF 127.0.0.1 {}", second.port));
        second.sync(&first);
        let_traffic_run();
    };
    let callers = std::thread::scope(|scope| {
        let (traffic, upgrade) = (scope.spawn(traffic), scope.spawn(upgrade).join());
        stop.store(true, SeqCst);
        let callers = traffic.join().unwrap();
        upgrade.map(|()| callers).unwrap()
    });
    callers.iter().for_each(|caller| caller.assert_nothing_is_lost(&mut second.connect()));
    play_denials(release, &second, STILL_DENIED);
    play_denials(release, &second, DENIED_AGAIN);
    second.sync(&first);
    assert_eq!(dataset(&mut first.connect()), dataset(&mut second.connect()));
}
