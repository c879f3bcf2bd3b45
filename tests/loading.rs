//! `MODULE LOAD` and `MODULE UNLOAD`.

use sliding_window_harness::{module, server_program};

use crate::support::*;

fn load(redis: &mut Connection) -> redis::RedisResult<()> {
    command("MODULE LOAD").arg(module()).exec(&mut **redis)
}

/// After an unload, each of these would leave the server with a pointer into the module.
#[test]
fn an_unload_is_refused_and_disturbs_nobody() {
    let server = Server::start();
    let [mut admin, mut caller, mut queuer, mut waiter] = [(); 4].map(|()| server.connect());
    caller.run("SW.ACQUIRE k 1h 9");
    for line in ["MULTI", "SW.ACQUIRE k 1h 9", "PING"] {
        queuer.run(line);
    }
    let id = waiter.int("CLIENT ID");
    let held = ["SW.ACQUIRE k 1h 9", "WAIT 1 0", "SW.ACQUIRE k 1h 9"].map(String::from);
    let waiter = std::thread::spawn(move || waiter.pipeline::<i64>(held));
    wait_until("the caller waits", || admin.info_number("clients", "blocked_clients") == 1.0);

    assert!(admin.error("MODULE UNLOAD sw").contains("unloading"));
    assert!(server.log().contains("by a restart or a failover"));
    admin.run("ACL SETUSER api on nopass ~* +sw.acquire");
    assert!(admin.error("MODULE UNLOAD sw").contains("unloading"));
    admin.run(&format!("CLIENT UNBLOCK {id}"));
    assert_eq!(waiter.join().unwrap(), [1, 0, 1]);
    assert_eq!(queuer.query::<(i64, String)>("EXEC").0, 1);
    assert_eq!(caller.int("SW.AVAILABLE k 1h 9"), 5);
    assert!(admin.query::<Vec<String>>("ACL LIST")[0].contains("+sw.acquire"));
}

/// Valkey unloads its modules as it shuts down.
#[test]
fn a_shutdown_with_callers_connected_is_clean() {
    for (by_signal, config) in [(true, ""), (false, ""), (true, "io-threads 2\nappendonly yes")] {
        let mut server = Server::with(config);
        let mut callers = [(); 2].map(|()| server.connect());
        callers[0].run("ACL SETUSER api on nopass ~* +sw.acquire");
        callers[1].run("MULTI");
        callers.iter_mut().for_each(|caller| caller.run("SW.ACQUIRE k 1h 5"));
        if by_signal {
            server.signal("TERM");
        } else {
            assert!(callers[0].attempt::<()>("SHUTDOWN").is_err());
        }
        assert!(server.exits_cleanly() && !server.log().contains("<sw>"), "{}", server.log());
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
#[ignore = "slow: installs Redis 6.2"]
fn redis_6_is_told_the_minimum_version() {
    let server = Server::launch(&server_program("redis-6.2"), "", &[]);
    let mut redis = server.connect();
    assert!(load(&mut redis).is_err());
    assert!(server.log().contains("needs Redis 7.0 or later"));
    assert_eq!(redis.text("PING"), "PONG");
}
