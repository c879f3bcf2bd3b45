//! What an operator sees: `NAME`, `SW.TOP` and the exporter.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use sliding_window_harness::{free_port, install, load_line, module, root};

use crate::support::*;
use crate::transcript::*;

#[test]
fn a_name_counts_its_limits_calls_and_only_the_denials_it_caused() {
    let server = Server::start();
    let mut redis = server.connect();
    let call = "SW.MACQUIRE a 9/h NAME Team_1 AND b 1h 3 NAME user.v-2 AND c 1/h SHADOW NAME trial";
    assert_eq!([(); 5].map(|()| redis.int(call)), [1, 1, 1, 0, 0]);
    let longest = "n".repeat(64);
    let transcript = format!(
        "SW.ACQUIRE b 1h 3 NAME {longest} => 0
        SW.ACQUIRE k 5/h NAME {longest}n !! ERR NAME
        SW.ACQUIRE k 5/h NAME '' !! ERR NAME
        SW.ACQUIRE k 5/h NAME 'a b' !! ERR NAME ... 'a b'
        SW.ACQUIRE k 5/h NAME a:b !! ERR NAME
        SW.ACQUIRE k 5/h NAME a,b=1 !! ERR NAME
        SW.ACQUIRE k 5/h NAME é !! ERR NAME"
    );
    play(&mut redis, &transcript);
    let counts =
        ["Team_1", "user.v-2", "trial", &longest].map(|name| named_counts(&mut redis, name));
    assert_eq!(counts, [[3, 0, 0], [3, 2, 0], [1, 0, 4], [0, 1, 0]]);
}

#[test]
fn names_past_the_first_thousand_count_under_other() {
    let server = Server::start();
    let mut redis = server.connect();
    let calls =
        (0..1500).chain([0, 999, 1000]).map(|name| format!("SW.ACQUIRE k 0/h NAME n{name}"));
    redis.pipeline::<i64>(calls);
    assert_eq!(
        ["n999", "other"].map(|name| named_counts(&mut redis, name)),
        [[0, 2, 0], [0, 501, 0]]
    );
    assert_eq!(redis.text("INFO sw").matches("sw_limit_").count(), 1001);
}

#[test]
fn top_lists_the_keys_that_blocked_most_first_and_is_not_replicated() {
    let mut server = Server::with("appendonly yes");
    let replica = server.replica(&load_line(module()));
    let mut redis = server.connect();
    redis.run("SW.BAN banned 1h AT 0");
    let calls = [("blocker", 3), ("banned", 2)].into_iter().flat_map(|(key, count)| {
        vec![format!("SW.MACQUIRE free 9/h AND trial 0/h SHADOW AND {key} 0/h AT 0"); count]
    });
    redis.pipeline::<i64>(calls);
    play(
        &mut redis,
        "SW.TOP == blocker 3 banned 2
        SW.TOP 1 == blocker 3
        SW.TOP 0 !! ERR ... 1 to 100
        SW.TOP 101 !! ERR ... 1 to 100
        SW.TOP 1 2 !! ERR",
    );
    redis.pipeline::<i64>((0..200).map(|key| format!("SW.ACQUIRE k{key} 0/h")));
    let length = |redis: &mut Connection, call| redis.query::<Vec<(String, i64)>>(call).len();
    assert_eq!(["SW.TOP", "SW.TOP 100"].map(|call| length(&mut redis, call)), [10, 100]);
    server.sync(&replica);
    server.restart();
    assert_eq!([&server, &replica].map(|server| length(&mut server.connect(), "SW.TOP")), [0, 0]);
}

#[test]
fn top_finds_ten_heavy_keys_among_a_million_in_fixed_memory() {
    let server = Server::with("slowlog-max-len 0\nlatency-tracking no");
    let mut redis = server.connect();
    let long = vec![b'x'; 5000];
    let mut heavy = Vec::from_iter((0..5).map(|tenant| format!("tenant:{tenant}").into_bytes()));
    heavy.extend([vec![], b"\xff\0\r\n".into(), vec![b'y'; 1024]]);
    // These two differ only after the part that is shown.
    heavy.extend([&b"a"[..], b"bb"].map(|end| [&long, end].concat()));
    let (before, start) = (redis.info_number("memory", "used_memory"), server_now(&mut redis));
    for round in 0..1000 {
        let mut calls = redis::Pipeline::new();
        for call in 0..1000 {
            let padding = if call % 200 == 0 { &long[..] } else { &[] };
            calls
                .cmd("SW.ACQUIRE")
                .arg([format!("{round}:{call}").as_bytes(), padding].concat())
                .arg("0/h");
            if call % 100 == 0 {
                calls.cmd("SW.ACQUIRE").arg(&heavy[call / 100][..]).arg("0/h");
            }
        }
        assert!(!calls.query::<Vec<bool>>(&mut *redis).unwrap().contains(&true));
    }

    let top: Vec<(Vec<u8>, i64)> = redis.query("SW.TOP");
    // A slow machine takes so long that the first denials are forgotten.
    let least = if server_now(&mut redis) - start < MINUTE { 900 } else { 10 };
    assert!(top.is_sorted_by_key(|(_, denials)| -denials));
    assert!(top.iter().all(|(_, denials)| (least..=1000).contains(denials)));
    let shown = |key: &[u8]| key[..key.len().min(1024)].to_vec();
    let mut listed = Vec::from_iter(top.iter().map(|(key, _)| shown(key)));
    let mut expected = Vec::from_iter(heavy.iter().map(|key| shown(key)));
    listed.sort();
    expected.sort();
    assert!(listed == expected);
    assert!(redis.info_number("memory", "used_memory") - before < 2e6);
}

struct Exporter(Child);

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn scrape(port: u16) -> std::io::Result<String> {
    let (mut socket, mut page) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    socket.read_to_string(&mut page)?;
    Ok(page)
}

#[test]
fn the_exporter_serves_the_counters_with_a_label_for_each_name() {
    let (server, program) = (Server::start(), "prometheus-redis-exporter");
    install(program);
    let call = "SW.MACQUIRE a 3/h NAME api AND b 1/h SHADOW NAME api.v2-trial";
    server.connect().pipeline::<i64>(vec![call.into(); 4]);

    let port = free_port();
    let mut exporter = Command::new(program);
    exporter.args([
        "-redis.addr",
        &server.url(),
        "-web.listen-address",
        &format!("127.0.0.1:{port}"),
    ]);
    exporter.arg("-script").arg(root().join("packaging/redis_exporter.lua")).stderr(Stdio::null());
    let mut exporter = Exporter(exporter.spawn().unwrap());
    wait_until("the exporter listens", || {
        assert!(exporter.0.try_wait().unwrap().is_none(), "the exporter has exited");
        scrape(port).is_ok()
    });
    let page = scrape(port).unwrap();
    for (key, count) in [
        ("sw_admitted", 3),
        ("sw_denied", 1),
        ("sw_limit_api:admitted", 3),
        ("sw_limit_api:denied", 1),
        ("sw_limit_api:shadowed", 0),
        ("sw_limit_api.v2-trial:admitted", 1),
        ("sw_limit_api.v2-trial:shadowed", 3),
    ] {
        let sample = format!("redis_script_values{{key=\"{key}\"}} {count}");
        assert!(page.lines().any(|line| line == sample), "no {sample} in:\n{page}");
    }
}
