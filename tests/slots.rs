//! The later keys of `SW.MACQUIRE` in a cluster: their slot, and a slot that is migrating.

use redis::{RedisResult, Value};
use sliding_window_harness::Cluster;

use crate::support::*;
use crate::transcript::*;

const RELAY: &str = "EVAL 'return redis.call(unpack(ARGV))'";

#[test]
fn several_limits_need_one_slot_as_the_server_reckons_it() {
    let cluster = Cluster::with(1, "");
    let mut redis = cluster.nodes[0].connect();
    let keys = [
        "team",
        "{team}a",
        "x{team}{b}",
        "{}team",
        "{}{team}",
        "{team",
        "{{team}}",
        "}{team}",
        "AND",
        "é",
    ];
    for (first, later) in keys.iter().flat_map(|first| keys.map(|later| (*first, later))) {
        let [one, other] = [first, later].map(|key| redis.int(&format!("CLUSTER KEYSLOT {key}")));
        let reply = if one == other { "=> 1" } else { "!! CROSSSLOT" };
        if first != later {
            play(&mut redis, &format!("SW.MACQUIRE {first} 1h 99 ID AND AND {later} 99/h {reply}"));
        }
    }
    let transcript = format!(
        "SW.MACQUIRE {{t}}a 5/h AND {{t}}b 5/h AND c 5/h SHADOW !! CROSSSLOT
        {RELAY} 1 {{t}}a SW.MACQUIRE {{t}}a 5/h AND c 5/h !! CROSSSLOT"
    );
    play(&mut redis, &transcript);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Nowhere,
    Source,
    Target,
}

/// Sends a charge of `keys` by each route. Each reply is 1 or an error.
fn attempts(redis: &mut Connection, keys: &[String; 3], asking: bool) -> Vec<RedisResult<Value>> {
    let [log, counter, packed] = keys;
    let call =
        format!("SW.MACQUIRE {log} 1h 99 AND {counter} 1h 99 BUCKETS 6 AND {packed} 99/h AT 0");
    let routes = [
        "".into(),
        "MULTI".into(),
        format!("{RELAY} 1 {log}"),
        format!("{RELAY} 3 {}", keys.join(" ")),
    ];
    let attempt = |route: String| {
        if asking {
            redis.run("ASKING");
        }
        match &*route {
            "MULTI" => redis::pipe().atomic().add_command(command(&call)).query(&mut **redis),
            _ => typed(&format!("{route} {call}")).query(&mut **redis),
        }
    };
    routes.into_iter().map(attempt).collect()
}

#[test]
fn a_migrating_slot_charges_only_where_all_the_keys_are() {
    let cluster = Cluster::with(2, "");
    let from = cluster.owner("t");
    let [mut source, mut target] = [from, 1 - from].map(|index| cluster.nodes[index].connect());
    let places = [Place::Nowhere, Place::Source, Place::Target];
    let mixes = Vec::from_iter((0..27).map(|mix| {
        (
            [0, 1, 2].map(|key| format!("{{t}}{mix}:{key}")),
            [1, 3, 9].map(|digit| places[mix / digit % 3]),
        )
    }));
    let each_key = || mixes.iter().flat_map(|(keys, places)| keys.iter().zip(*places));
    for (keys, _) in &mixes {
        assert!(attempts(&mut source, keys, false).iter().all(Result::is_ok));
    }
    for (key, _) in each_key().filter(|&(_, place)| place == Place::Nowhere) {
        source.run(&format!("DEL {key}"));
    }
    let (slot, port) = (source.int("CLUSTER KEYSLOT t"), cluster.nodes[1 - from].port);
    let (source_id, target_id) = (source.text("CLUSTER MYID"), target.text("CLUSTER MYID"));
    target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {source_id}"));
    source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {target_id}"));
    for (key, _) in each_key().filter(|&(_, place)| place == Place::Target) {
        source.run(&format!("MIGRATE 127.0.0.1 {port} {key} 0 60000"));
    }

    for (keys, places) in &mixes {
        for (node, asking) in [
            (Place::Source, false),
            (Place::Source, true),
            (Place::Target, false),
            (Place::Target, true),
        ] {
            let redis = if node == Place::Source { &mut source } else { &mut target };
            let (before, replies) = (state(redis), attempts(redis, keys, asking));
            let is_served = *places == [node; 3] && (asking || node == Place::Source);
            let case = format!("{places:?} on {node:?}, asking {asking}: {replies:?}");
            assert!(replies.iter().all(|reply| reply.is_ok() == is_served), "{case}");
            assert_eq!(state(redis) != before, is_served, "{case}");
            // A cluster client follows each of these until the slot has moved.
            let code = replies[0].as_ref().err().and_then(|error| error.code());
            assert!(matches!(code, None | Some("ASK" | "TRYAGAIN" | "MOVED")), "{case}");
        }
    }
    for (redis, node) in [(&mut source, Place::Source), (&mut target, Place::Target)] {
        let mut held: Vec<String> = redis.query("KEYS *");
        held.sort();
        let mut expected =
            Vec::from_iter(each_key().filter(|it| it.1 == node).map(|it| it.0.clone()));
        expected.sort();
        assert_eq!(held, expected);
    }
}
