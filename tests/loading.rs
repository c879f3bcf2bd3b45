//! `MODULE LOAD` and `MODULE UNLOAD`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sliding_window_harness::{module, server_program};

use crate::support::*;

fn load(redis: &mut Connection) -> redis::RedisResult<()> {
    command("MODULE LOAD").arg(module()).exec(&mut **redis)
}

#[test]
fn reloading_under_traffic_loses_nothing() {
    let server = Server::without_module("");
    let mut admin = server.connect();
    load(&mut admin).unwrap();
    let stop = AtomicBool::new(false);
    // A dropped connection leaves a call in doubt, so each client knows its charges to within a range.
    let fill = |kind: Kind| {
        let (mut redis, mut admitted, mut in_doubt) = (server.connect(), 0, 0);
        while !stop.load(Relaxed) {
            match redis
                .attempt::<i64>(&kind.charge(&format!("{} 366d 1000000000 AT 0", kind.key())))
            {
                Ok(reply) => admitted += reply,
                Err(error) if error.is_io_error() => {
                    (redis, in_doubt) = (server.connect(), in_doubt + 1)
                }
                Err(error) => assert!(error.to_string().contains("unknown command"), "{error}"),
            }
        }
        admitted..=admitted + in_doubt
    };
    let charged = std::thread::scope(|scope| {
        let clients = KINDS.map(|kind| scope.spawn(move || fill(kind)));
        let reloader = scope.spawn(|| {
            for _ in 0..10 {
                let start = admin.info_number("sw", "sw_admitted");
                wait_until("there is traffic", || {
                    admin.info_number("sw", "sw_admitted") > start + 300.0
                });
                admin.run("MODULE UNLOAD sw");
                load(&mut admin).unwrap();
            }
        });
        let outcome = reloader.join();
        stop.store(true, Relaxed);
        outcome.unwrap();
        clients.map(|client| client.join().unwrap())
    });
    for (kind, charged) in KINDS.into_iter().zip(charged) {
        let used = 1_000_000_000
            - admin.int(&kind.available(&format!("{} 366d 1000000000 AT 0", kind.key())));
        assert!(*charged.start() > 0 && charged.contains(&used), "{used} is not in {charged:?}");
    }
}

/// Left open, any of these would crash the server later.
#[test]
fn unloading_closes_the_connections_that_point_into_the_module() {
    let server = Server::start();
    let [mut admin, mut caller, mut queuer, mut bystander] = [(); 4].map(|()| server.connect());
    caller.run("SW.ACQUIRE k 1h 5");
    for line in ["MULTI", "SW.ACQUIRE k 1h 5", "PING"] {
        queuer.run(line);
    }
    for line in ["SW.ACQUIRE k 1h 5", "PING"] {
        bystander.run(line);
    }
    admin.run("MULTI");
    admin.run("MODULE UNLOAD sw");
    assert!(admin.attempt::<Vec<String>>("EXEC").is_err());

    admin.run("MODULE UNLOAD sw");
    let clients = admin.text("CLIENT LIST");
    assert!(!clients.contains("cmd=sw.") && !clients.contains("multi=2"), "{clients}");
    assert!(caller.attempt::<()>("SW.ACQUIRE k 1h 5").unwrap_err().is_io_error());
    assert!(queuer.attempt::<()>("EXEC").unwrap_err().is_io_error());
    assert!(bystander.error("SW.ACQUIRE k 1h 5").contains("unknown command"));
    load(&mut admin).unwrap();
    assert_eq!(bystander.int("SW.AVAILABLE k 1h 5"), 3);
}

/// Valkey unloads its modules as it shuts down.
#[test]
fn a_shutdown_with_callers_connected_is_clean() {
    for by_signal in [true, false] {
        let server = Server::start();
        let mut callers = [(); 2].map(|()| server.connect());
        callers.iter_mut().for_each(|caller| caller.run("SW.ACQUIRE k 1h 5"));
        if by_signal {
            server.signal("TERM");
        } else {
            assert!(callers[0].attempt::<()>("SHUTDOWN").is_err());
        }
        wait_until("the server exits", || server.log().contains("bye bye"));
        assert!(!server.log().contains("<sw>"), "{}", server.log());
    }
}

#[test]
fn a_second_load_and_load_arguments_are_refused() {
    let server = Server::without_module("");
    let mut redis = server.connect();
    assert!(command("MODULE LOAD").arg(module()).arg("fast").exec(&mut *redis).is_err());
    assert!(server.log().contains("takes no load arguments"));
    load(&mut redis).unwrap();
    assert!(load(&mut redis).is_err());
    assert_eq!(redis.int("SW.ACQUIRE k 1h 5"), 1);
}

#[test]
#[ignore = "needs Redis 6.2 from conda-forge: make test-all runs it"]
fn redis_6_is_told_the_minimum_version() {
    let server = Server::launch(&server_program("redis-6.2"), "", &[]);
    let mut redis = server.connect();
    assert!(load(&mut redis).is_err());
    assert!(server.log().contains("needs Redis 7.0 or later"));
    assert_eq!(redis.text("PING"), "PONG");
}
