//! ACLs hold for every command, and for every key of `SW.MACQUIRE`.

use std::collections::HashMap;
use std::io::Write;

use redis::Value;
use sliding_window_harness::{Cluster, server_program};

use crate::support::*;
use crate::transcript::*;

const RELAY: &str = "return redis.call(unpack(ARGV))";

fn user(server: &Server, name: &str, rules: &str) -> Connection {
    let mut redis = server.connect();
    play(&mut redis, &format!("ACL SETUSER {name} on >secret {rules} \n AUTH {name} secret"));
    redis
}

/// Whether `call` is allowed. It must be the same by every route, and a refusal writes nothing.
#[track_caller]
fn is_allowed(server: &Server, redis: &mut Connection, call: &str) -> bool {
    let mut admin = server.connect();
    let library = format!(
        "#!lua name=relay\nredis.register_function('relay', function(KEYS, ARGV) {RELAY} end)"
    );
    command("FUNCTION LOAD REPLACE").arg(library).exec(&mut *admin).unwrap();
    let routes = [
        "",
        &format!("EVAL '{RELAY}' 0"),
        &format!("EVAL '#!lua\n{RELAY}' 0"),
        "FCALL relay 0",
        "MULTI",
    ];
    let outcomes = routes.map(|route| {
        let before = state(&mut admin);
        let outcome = match route {
            "MULTI" => redis::pipe().atomic().add_command(command(call)).exec(&mut **redis),
            _ => typed(&format!("{route} {call}")).exec(&mut **redis),
        };
        if let Err(error) = &outcome {
            let error = format!("{error:?}").to_lowercase();
            assert!(
                ["permission", "can't access", "can't run", "execabort"]
                    .iter()
                    .any(|word| error.contains(word)),
                "{error}"
            );
            assert_eq!(state(&mut admin), before);
        }
        outcome.is_ok()
    });
    assert!(outcomes == [outcomes[0]; 5], "{call}: {outcomes:?}");
    outcomes[0]
}

#[test]
fn reads_and_writes_have_their_categories_and_key_permissions() {
    let server = Server::start();
    let has_categories = version(&mut server.connect()) >= (7, 2);
    let mut reader = user(&server, "reader", "+@all %R~*");
    let (mut writes, mut reads) =
        (user(&server, "w", "+@write ~*"), user(&server, "r", "+@read ~*"));
    for call in [
        "SW.AVAILABLE k 5/h",
        "SW.TTL k 5/h",
        "SWC.AVAILABLE k 5/h",
        "SWC.TTL k 5/h",
        "SW.INFO k 5/h ID a BAN 1m",
        "SW.INFO k",
    ] {
        reader.run(call);
        assert_eq!(reads.attempt::<Value>(call).is_ok(), has_categories);
        assert!(writes.error(call).starts_with("NOPERM"));
    }
    for call in [
        "SW.ACQUIRE k 5/h",
        "SWC.INCR k 5/h",
        "SW.MACQUIRE k 5/h AND other 5/h",
        "SW.REFUND k a 1",
        "SW.SETTLE k a 1",
        "SW.BAN k 1m",
        "SW.OVERRIDE k 1m 9/h",
        "SW.RESET k",
    ] {
        assert!(
            reader.error(call).starts_with("NOPERM") && reads.error(call).starts_with("NOPERM")
        );
        assert_eq!(writes.attempt::<Value>(call).is_ok(), has_categories);
    }
}

#[test]
fn overrides_and_resets_are_granted_apart_from_charges() {
    let server = Server::start();
    let routes = "+eval +fcall +multi +exec ~mine:*";
    let mut app = user(&server, "app", &format!("{routes} +sw.acquire +sw.macquire"));
    let mut support = user(&server, "support", &format!("{routes} +sw.override +sw.reset"));
    for (call, is_a_charge) in [
        ("SW.ACQUIRE KEY 99/h", true),
        ("SW.MACQUIRE mine:other 9/h ID a COST 1 AND KEY 99/h ID a COST 2 SETTLE", true),
        ("SW.OVERRIDE KEY 1d 500/h", false),
        ("SW.RESET KEY", false),
    ] {
        for (redis, may) in [(&mut app, is_a_charge), (&mut support, !is_a_charge)] {
            assert_eq!(is_allowed(&server, redis, &call.replace("KEY", "mine:k")), may, "{call}");
            assert!(!is_allowed(&server, redis, &call.replace("KEY", "theirs")), "{call}");
        }
    }
}

#[test]
fn every_key_of_a_call_is_checked_by_every_route() {
    let server = Server::start();
    let mut tenant = user(&server, "tenant", "+@all ~mine:* %R~readable %W~writable");
    let mut allows = |call: &str| is_allowed(&server, &mut tenant, &format!("SW.MACQUIRE {call}"));
    assert!(allows("mine:a 1h 99 ID AND AND mine:b 99/h AND mine:c 1h 99 NAME theirs"));
    for key in ["theirs", "readable", "writable", "AND"] {
        assert!(!allows(&format!("{key} 1h 99 AND mine:a 1h 99")));
        assert!(!allows(&format!("mine:a 99/h ID AND AND {key} 1h 99")));
        assert!(!allows(&format!("mine:a 1h 0 AND {key} 99/h SHADOW COST 0 AND mine:b 1h 99")));
    }
    let most = Vec::from_iter((0..63).map(|key| format!("mine:{key} 9/h"))).join(" AND ");
    assert!(
        allows(&format!("{most} AND mine:last 9/h")) && !allows(&format!("{most} AND last 9/h"))
    );

    server.connect().run("ACL SETUSER tenant ~theirs");
    assert!(allows("mine:a 1h 99 AND theirs 1h 99"));
}

#[test]
fn a_selector_grants_a_key_only_with_its_own_commands() {
    let server = Server::start();
    let rules = "+eval +fcall +multi +exec ~root:* '(+sw.macquire ~a:*)' '(+sw.acquire +get ~b:*)'";
    let mut redis = user(&server, "tenant", rules);
    assert!(is_allowed(&server, &mut redis, "SW.MACQUIRE a:1 99/h AND a:2 99/h"));
    assert!(is_allowed(&server, &mut redis, "SW.ACQUIRE b:1 99/h"));
    assert!(!is_allowed(&server, &mut redis, "SW.MACQUIRE a:1 99/h AND b:1 99/h"));
    assert!(!is_allowed(&server, &mut redis, "SW.MACQUIRE a:1 99/h AND root:1 99/h"));
}

/// The server's own commands need one selector that grants all their keys. These keys are checked
/// one at a time, so a call reaches exactly those that its user could charge alone.
#[test]
fn each_key_of_a_call_must_be_granted_by_some_selector() {
    let server = Server::start();
    let mut redis = user(&server, "tenant", "'(+@all ~a:*)' '(+@all ~b:*)'");
    assert!(is_allowed(&server, &mut redis, "SW.MACQUIRE a:1 99/h AND b:1 99/h"));
    assert!(!is_allowed(&server, &mut redis, "SW.MACQUIRE a:1 99/h AND b:1 99/h AND c:1 99/h"));
}

/// Only Valkey has such rules, so this test names its server.
#[test]
#[ignore = "slow: installs Valkey 9.1"]
fn later_keys_are_checked_in_the_callers_database() {
    let server = Server::of(&server_program("valkey-9.1"), "");
    let mut redis = user(&server, "tenant", "db=1 ~a:* +@all '(db=2 ~b:* +@all)'");
    for (database, mine, theirs) in [(1, "a", "b"), (2, "b", "a")] {
        redis.run(&format!("SELECT {database}"));
        let call = |later| format!("SW.MACQUIRE {mine}:1 99/h AND {later}:2 99/h");
        assert!(is_allowed(&server, &mut redis, &call(mine)));
        assert!(!is_allowed(&server, &mut redis, &call(theirs)));
    }
    // A script has a database of its own.
    let script = format!("EVAL 'redis.call(\"SELECT\", 1) {RELAY}' 0");
    play(&mut redis, &format!("{script} SW.MACQUIRE a:1 99/h AND a:2 99/h => 1"));
    assert!(typed(&format!("{script} SW.MACQUIRE a:1 9/h AND b:2 9/h")).exec(&mut *redis).is_err());
}

#[test]
fn a_refused_later_key_is_in_the_acl_log() {
    let server = Server::start();
    let (mut admin, mut tenant) = (server.connect(), user(&server, "tenant", "+@all ~mine:*"));
    for route in ["", &format!("EVAL '{RELAY}' 0")] {
        admin.run("ACL LOG RESET");
        let call = format!("{route} SW.MACQUIRE mine:a 5/h AND mine:b 5/h AND theirs 5/h");
        assert!(typed(&call).exec(&mut *tenant).is_err());
        let [entry]: [HashMap<String, Value>; 1] = admin.query("ACL LOG");
        let logged = ["reason", "object", "username"].map(|field| flatten(&entry[field]).concat());
        assert_eq!(logged, ["key", "theirs", "tenant"]);
    }
}

#[test]
fn a_call_in_an_aof_has_no_user_and_is_not_refused() {
    let call = "SW.MACQUIRE {t}a 1h 9 AND {t}b 9/h AT 0";
    let script = format!("EVAL '{RELAY}' 0 {call}");
    let restricted = "appendonly yes\nuser default on nopass +@all %R~*";
    // Some servers hold an AOF's scripts and transactions to the default user's rules.
    for (mut server, lines) in [
        (Server::with("appendonly yes"), &[call, "MULTI", call, "EXEC", &script][..]),
        (Server::with(restricted), &[call; 3]),
        (Cluster::with(1, restricted).nodes.remove(0), &[call; 3]),
    ] {
        server.kill();
        let path = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
        let mut aof = std::fs::File::options().append(true).open(path).unwrap();
        for line in lines {
            aof.write_all(&typed(line).get_packed_command()).unwrap();
        }
        server.restart();
        let mut redis = server.connect();
        wait_until("the server serves its keys", || redis.attempt::<i64>("EXISTS t").is_ok());
        play(&mut redis, "SW.AVAILABLE {t}a 1h 9 AT 0 => 6 \n SW.AVAILABLE {t}b 9/h AT 0 => 6");
    }
}

#[test]
fn only_an_admin_sees_the_most_denied_keys() {
    let server = Server::start();
    server.connect().run("SW.ACQUIRE secret 0/h");
    for rules in ["+@all -@admin ~*", "+@all -@dangerous ~*", "+@read +@write ~*"] {
        server.connect().run("ACL DELUSER tenant");
        assert!(user(&server, "tenant", rules).error("SW.TOP").starts_with("NOPERM"), "{rules}");
    }
    play(&mut user(&server, "operator", "+@admin +sw.top"), "SW.TOP => secret 1");
}
