//! What the commands accept, and what they say about the rest.

use crate::support::*;
use crate::transcript::*;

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
        ("0.0005", 1),
        ("1.4ms", 1),
        ("1.5ms", 2),
        ("3960.0000000000005", 3_960_000),
        ("0.29999999999999993", 300),
        ("1w", 604_800_000),
        ("1h30m", 5_400_000),
        ("1m0s", 60_000),
        ("1h0m0.5s", 3_600_500),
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
    let first: Info =
        redis.query("swc.incr a 60 10.0 withinfo renew at 5000.9 Packed id x buckets 6.0 cOsT 4.0");
    let second: Info =
        redis.query("SWC.INCR b 60 10 COST 4 ID x RENEW BUCKETS 6 PACKED AT 5000 WITHINFO");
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
        "0.0004",
        "1h30",
        "1e3",
        "inf",
        "nan",
        "ms",
        ".",
        "53w",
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
        refused(&format!("SW.SETTLE k receipt {units}"), &format!("; got '{units}'"));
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
        ("SW.ACQUIRE k", "wrong number of arguments"),
        ("SW.ACQUIRE k 60", "a window and a limit"),
        ("SW.SETTLE k receipt", "wrong number of arguments"),
        ("SW.BAN k", "wrong number of arguments"),
        ("SW.BAN k -1", "duration must be"),
        ("SW.BAN k 1M", "minute or month"),
        ("SW.BAN k 1m AFTER 2", "unknown option 'AFTER'"),
        ("SW.ACQUIRE k 60 5 BAN forever", "BAN duration must be"),
        ("SW.ACQUIRE k 60 5 BAN 1m AFTER 0", "AFTER must be"),
        ("SW.ACQUIRE k 60 5 SCORES minutes", "SCORES must be s, ms, us or ns; got 'minutes'"),
        ("SW.REFUND k receipt 1 1", "unknown option '1'"),
        ("SW.REFUND k receipt 1 AT", "AT needs a value"),
        ("SW.SETTLE k receipt 1 AT soon", "got 'soon'"),
        ("SW.SETTLE k receipt 1 FOR 1m", "unknown option 'FOR'"),
        ("SW.ACQUIRE k 60 5 COST", "COST needs a value"),
        ("SW.ACQUIRE k 60 5 COST 1 COST 1", "COST is given twice"),
        ("SW.MACQUIRE a 60 5 AT 1 AND b 60 5 AT 1", "AT is given twice"),
        ("SW.INFO k 60 5 FORCE", "unknown option 'FORCE'"),
        ("SW.INFO k 60 5 ID a COST 1 SETTLE", "unknown option 'SETTLE'"),
        ("SW.TTL k 60 5 BUCKETS 6", "unknown option 'BUCKETS'"),
        ("SW.AVAILABLE k 60 5 FIXED", "unknown option 'FIXED'"),
        ("SW.ACQUIRE k 60 5 AND b 60 5", "unknown option 'AND'"),
        ("SW.AVAILABLE k 60 5 COST 1", "this command accepts PACKED, SCORES, AT"),
        ("SW.TTL k 60 5 WITHINFO", "unknown option"),
        ("SW.MACQUIRE a 60 5 AND", "each limit starts with key, window and limit"),
        ("SW.MACQUIRE a 5/m AND b", "each limit starts with key, window and limit"),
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
fn options_that_make_no_sense_together_are_both_named() {
    let server = Server::start();
    let mut redis = server.connect();
    let name = |option: &'static str| option.split(' ').next().unwrap();
    for (one, other) in [
        ("BUCKETS 6", "WEIGHTED"),
        ("BUCKETS 6", "FIXED"),
        ("WEIGHTED", "FIXED"),
        ("FORCE", "RESERVE 1m"),
        ("FORCE", "SETTLE ID a COST 1"),
        ("RESERVE 1m", "SETTLE ID a COST 1"),
        ("WEIGHTED", "RESERVE 1m"),
        ("FIXED", "RESERVE 1m"),
        ("WITHINFO", "RETURN used"),
        ("SHADOW", "BAN 1m"),
        ("SCORES s", "PACKED"),
        ("SCORES ms", "BAN 1m"),
        ("SCORES ms", "COST 2"),
        ("SCORES s", "BUCKETS 6"),
        ("SCORES s", "WEIGHTED"),
        ("SCORES s", "FIXED"),
    ] {
        let error = format!("ERR ... {} ... {}", name(one), name(other));
        let transcript = format!(
            "SW.MACQUIRE k 1m 5 {one} {other} !! {error}
            SW.MACQUIRE k 5/m {other} {one} AND b 5/m !! {error}
            SW.MACQUIRE a 5/m AND k 1m 5 {other} {one} !! {error}"
        );
        play(&mut redis, &transcript);
    }
    play(
        &mut redis,
        "SW.ACQUIRE k 5/m RENEW !! ERR ... RENEW needs ID
        SW.ACQUIRE k 5/m AFTER 2 !! ERR ... AFTER needs BAN
        SW.ACQUIRE k 5/m FOR 1m !! ERR ... FOR needs ID
        SWC.INCR k 5/m FROM 0 !! ERR ... FROM needs FIXED
        SWC.INCR k 5/d TZ Asia/Tokyo !! ERR ... TZ needs FIXED
        SWC.INCR k 5/d WEIGHTED TZ Z !! ERR ... TZ needs FIXED
        SW.ACQUIRE k 5/m COST 1 SETTLE !! ERR ... SETTLE ... ID
        SW.ACQUIRE k 5/m ID a SETTLE !! ERR ... SETTLE ... COST
        SW.MACQUIRE a 5/m ID a COST 1 AND b 5/m COST 1 SETTLE !! ERR ... SETTLE ... ID
        SW.MACQUIRE a 5/m ID a SETTLE AND b 5/m ID a COST 1 !! ERR ... SETTLE ... COST
        SWC.INCR k 5/m SCORES s !! ERR ... SCORES ... BUCKETS
        SW.MACQUIRE a 5/m BAN 1m AND b 5/m AFTER 2 !! ERR ... AFTER needs BAN
        SW.MACQUIRE a 5/m RESERVE 1m AND b 5/m FIXED !! ERR ... RESERVE ... FIXED",
    );
}

#[test]
fn a_word_in_an_error_stays_short_text() {
    let server = Server::start();
    let mut redis = server.connect();
    let word = [b"\r\n+OK\0\xff%s".as_slice(), &[b'x'; 1_000_000]].concat();
    let options =
        ["", "COST", "ID", "BUCKETS", "FIXED FROM", "SCORES", "BAN", "BAN 1 AFTER", "NAME"];
    let calls = options.iter().chain(&["ID a FOR", "FIXED TZ", "AT", "RESERVE", "RETURN"]);
    let calls = calls.map(|option| format!("SW.MACQUIRE k 60 5 {option}"));
    let others = ["SW.ACQUIRE k", "SW.ACQUIRE k 60", "SW.SETTLE k a", "SW.BAN k", "SW.TOP"];
    let more = ["SW.INFO k", "SW.OVERRIDE k", "SW.OVERRIDE k 1h", "SW.RESET k", "SW.RESET k AT"];
    for call in calls.chain(others.into_iter().chain(more).map(String::from)) {
        let error = command(&call).arg(&word).exec(&mut *redis).unwrap_err().to_string();
        assert!(error.contains(r"+OK\x00\xff%sxxx") && error.len() < 300, "{call}: {error}");
        assert!(error.contains(r"'\r\n+OK"), "{call}: {error}");
    }
    assert_eq!(redis.text("PING"), "PONG");
}

#[test]
fn acquire_takes_an_algorithm_as_the_other_charges_do() {
    each(VARIANTS, |redis, variant| {
        for (call, now) in [0, 1000, 2000, HOUR, HOUR + 40 * MINUTE].into_iter().enumerate() {
            let fields = "allowed,used,wait_ms,reset_ms,previous";
            let words = format!("1h 2 {} AT {now} RETURN {fields}", variant.0);
            let [one, several] = ["SW.ACQUIRE one", "SW.MACQUIRE several"]
                .map(|start| flatten(&redis.query(&format!("{start} {words}"))));
            assert_eq!(one, several, "call {call}");
        }
        assert_eq!(redis.text("TYPE one"), redis.text("TYPE several"));
    });
}
