//! What the commands accept, and what they say about the rest.

use crate::support::*;

#[test]
fn windows_as_people_type_them() {
    let server = Server::start();
    let mut redis = server.connect();
    let windows = [
        ("60", 60_000),
        ("60.0", 60_000),
        ("060.000000000000000000000000", 60_000),
        ("0.25", 250),
        (".5", 500),
        ("0.001", 1),
        ("500ms", 500),
        ("500MS", 500),
        ("60s", 60_000),
        ("60S", 60_000),
        ("1.5m", 90_000),
        ("1h", 3_600_000),
        ("0.5H", 1_800_000),
        ("1D", 86_400_000),
        ("0.0000003125d", 27),
        ("366d", 31_622_400_000),
    ];
    for (index, (window, millis)) in windows.into_iter().enumerate() {
        assert_eq!(
            info(&mut redis, &format!("SW.ACQUIRE k{index} {window} 1 AT 0"))[3],
            millis,
            "{window}"
        );
    }
}

#[test]
fn options_come_in_any_order_and_case() {
    let server = Server::start();
    let mut redis = server.connect();
    let first: Info = redis.query("swc.incr a 60 10 withinfo at 5000.9 Packed buckets 6 cOsT 4");
    let second: Info = redis.query("SWC.INCR b 60 10 COST 4 BUCKETS 6 PACKED AT 5000 WITHINFO");
    assert_eq!(first, second);
    assert_eq!(first.1, 6);
    let both: Vec<Info> = redis.query("SW.MACQUIRE c 1 1 AT 0 WITHINFO and d 2 1");
    assert_eq!([both[0].3, both[1].3], [1000, 2000]);
    assert_eq!(
        redis.int("SW.AVAILABLE e 1 1000000000000000 AT 35184372088832"),
        1_000_000_000_000_000
    );
}

#[test]
fn bad_arguments_are_named_and_change_nothing() {
    let server = Server::start();
    let mut redis = server.connect();
    redis.run("SW.ACQUIRE k 1h 5");
    redis.run("SW.ACQUIRE packed 1h 5 PACKED");
    let before = (dataset(&mut redis), writes(&mut redis));
    let mut refused = |line: &str, expected: &str| {
        let error = redis.error(line);
        assert!(error.starts_with("ERR ") && error.contains(expected), "{line}: {error}");
    };
    for window in [
        "0",
        "0ms",
        "-1",
        "367d",
        "0.0005",
        "1.5ms",
        "1e3",
        "inf",
        "nan",
        "ms",
        ".",
        "1w",
        "1,5",
        "99999999999999999999",
        "9999999999999999999d",
    ] {
        refused(&format!("SW.ACQUIRE k {window} 5"), "window must be");
    }
    for units in ["-1", "1.5", "1e3", "ten", "1000000000000001", "18446744073709551617"] {
        refused(&format!("SWC.INCR new 60 {units}"), "limit must be an integer from 0 to 10^15");
        refused(&format!("SW.TTL k 60 5 COST {units}"), "COST must be");
        refused(&format!("SW.REFUND k receipt {units}"), "units must be");
    }
    let long_id = format!("SW.ACQUIRE k 60 5 ID {}", "x".repeat(257));
    let too_many = format!(
        "SW.MACQUIRE {}",
        Vec::from_iter((0..65).map(|key| format!("k{key} 1 1"))).join(" AND ")
    );
    for (line, expected) in [
        ("SW.ACQUIRE k 1M 5", "minute or month"),
        ("SW.ACQUIRE k 60 5 RESERVE 1M", "minute or month"),
        ("SW.ACQUIRE k 60 5 RESERVE -1", "RESERVE duration must be"),
        ("SW.ACQUIRE k 60 5 AT 1700000000000000", "microseconds"),
        ("SW.ACQUIRE k 60 5 AT 35184372088833", "AT must be"),
        ("SW.ACQUIRE k 60 5 AT -1", "AT must be"),
        ("SWC.INCR new 60 5 BUCKETS 0", "BUCKETS must be"),
        ("SWC.INCR new 60 5 BUCKETS 3601", "BUCKETS must be"),
        (&long_id, "ID must be 1 to 256 bytes"),
        ("SW.ACQUIRE k 60", "wrong number of arguments"),
        ("SW.REFUND k receipt 1 1", "wrong number of arguments"),
        ("SW.ACQUIRE k 60 5 COST", "COST needs a value"),
        ("SW.ACQUIRE k 60 5 COST 1 COST 1", "COST is given twice"),
        ("SW.MACQUIRE a 60 5 AT 1 AND b 60 5 AT 1", "AT is given twice"),
        ("SWC.INCR new 60 5 BUCKETS 6 WEIGHTED", "BUCKETS and WEIGHTED"),
        ("SW.ACQUIRE k 60 5 FORCE RESERVE 1", "FORCE and RESERVE"),
        ("SWC.INCR new 60 5 WEIGHTED RESERVE 1", "RESERVE cannot be used with WEIGHTED"),
        (
            "SW.MACQUIRE a 60 5 AND b 60 5 WEIGHTED RESERVE 1",
            "RESERVE cannot be used with WEIGHTED",
        ),
        ("SW.ACQUIRE new 60 5 ID a PACKED", "ID needs a log in a sorted set"),
        ("SW.ACQUIRE packed 60 5 ID a", "ID needs a log in a sorted set"),
        ("SW.MACQUIRE new 60 5 ID a BUCKETS 6", "ID needs a log in a sorted set"),
        ("SWC.INCR new 60 5 ID a", "unknown option 'ID'"),
        ("SW.ACQUIRE k 60 5 BUCKETS 6", "unknown option 'BUCKETS'"),
        ("SW.ACQUIRE k 60 5 AND b 60 5", "unknown option 'AND'"),
        ("SW.AVAILABLE k 60 5 COST 1", "this command accepts AT, PACKED"),
        ("SW.TTL k 60 5 WITHINFO", "unknown option"),
        ("SW.MACQUIRE a 60 5 AND", "each limit starts with key, window and limit"),
        ("SW.MACQUIRE a 60 5 AND a 1 5", "one key is given twice"),
        (&too_many, "1 to 64 limits"),
        ("SW.ACQUIRE k 1h 5 COST 1000000000000000 FORCE", "past 10^15"),
    ] {
        refused(line, expected);
    }
    assert!(command("SW.ACQUIRE k 60 5 ID").arg("").exec(&mut *redis).is_err());
    assert_eq!((dataset(&mut redis), writes(&mut redis)), before);
}

#[test]
fn a_word_in_an_error_stays_short_text() {
    let server = Server::start();
    let mut redis = server.connect();
    let word = [b"\r\n+OK\0\xff%s".as_slice(), &[b'x'; 1_000_000]].concat();
    let error = command("SW.ACQUIRE k 60 5").arg(word).exec(&mut *redis).unwrap_err().to_string();
    assert!(error.contains(r"'\r\n+OK\x00\xff%sxxx") && error.len() < 200, "{error}");
    assert_eq!(redis.text("PING"), "PONG");
}
