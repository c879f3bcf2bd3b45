//! A rule as one word: how people type it, and several windows on one log.

use std::collections::HashMap;

use redis::Value;

use crate::support::*;
use crate::transcript::*;

#[test]
fn rules_as_people_type_them() {
    let server = Server::start();
    let mut redis = server.connect();
    let plan = [(10, 1000), (100, MINUTE), (5000, DAY)];
    let rules: &[(&str, &[(i64, i64)])] = &[
        ("10/s,100/m,5000/d", &plan),
        ("10/s;100/m;5000/d", &plan),
        (" 10 / S , 100 per minute; 5000 PER Day ", &plan),
        ("100 per minute", &[(100, MINUTE)]),
        ("100 per 1 minute", &[(100, MINUTE)]),
        ("5/2 hours", &[(5, 2 * HOUR)]),
        ("1000/Day", &[(1000, DAY)]),
        ("100.0/60", &[(100, MINUTE)]),
        ("0/1.5m", &[(0, 90_000)]),
        ("7/1h30m,8/1m0s", &[(7, 90 * MINUTE), (8, MINUTE)]),
        ("7/1 hour 30 minutes", &[(7, 90 * MINUTE)]),
        ("7/3960.0000000000005", &[(7, 3_960_000)]),
        ("1/1,2/2,3/3,4/4,5/5,6/6,7/7,8/8", &[1, 2, 3, 4, 5, 6, 7, 8].map(|n| (n, n * 1000))),
    ];
    for &(rule, expected) in rules {
        let windows: Vec<HashMap<String, Value>> =
            typed(&format!("SW.INFO k '{rule}'")).query(&mut *redis).unwrap();
        let read = windows.iter().map(|map| (map["limit"].clone(), map["window_ms"].clone()));
        let expected = expected.iter().map(|&(limit, ms)| (Value::Int(limit), Value::Int(ms)));
        assert_eq!(Vec::from_iter(read), Vec::from_iter(expected), "{rule}");
    }
}

#[test]
fn every_unit_works_in_every_window_and_duration() {
    let server = Server::start();
    let mut redis = server.connect();
    let units = [
        ("ms MS", 1),
        ("s S sec secs second seconds Seconds", 1000),
        ("m min mins minute minutes MIN", MINUTE),
        ("h H hour hours", HOUR),
        ("d D day days", DAY),
        ("w W week weeks", 7 * DAY),
    ];
    for (names, millis) in units {
        for unit in names.split(' ') {
            let length = 50 * millis;
            let transcript = format!(
                "FLUSHALL
                SW.INFO k 5/{unit} RETURN window_ms == {millis}
                SW.INFO k '5 per 50 {unit}' RETURN window_ms == {length}
                SW.INFO k 50{unit} 5 RETURN window_ms == {length}
                SW.ACQUIRE banned 0/h BAN '50 {unit}' RETURN banned_ms => {length}
                SW.ACQUIRE k 366d 1 AT 0
                SW.ACQUIRE k 366d 1 RESERVE 50{unit} AT {} RETURN allowed => 0
                SW.ACQUIRE k 366d 1 RESERVE 50{unit} AT {} RETURN allowed => 1",
                366 * DAY - length - 1,
                366 * DAY - length,
            );
            play(&mut redis, &transcript);
        }
    }
}

#[test]
fn a_bad_rule_is_quoted_with_its_cause() {
    play_alone(
        "SW.ACQUIRE k 100/M !! ERR ... minute or month ... '100/M'
        SWC.INCR k 100/1M FIXED !! ERR ... minute or month
        SW.ACQUIRE k 100/fortnight !! ERR window ... '100/fortnight'
        SW.ACQUIRE k 100/ !! ERR window ... '100/'
        SW.ACQUIRE k /m !! ERR ... '/m'
        SW.ACQUIRE k -1/m !! ERR ... '-1/m'
        SW.ACQUIRE k 1.5/m !! ERR limit ... '1.5/m'
        SW.ACQUIRE k 25.000/m !! ERR limit
        SW.ACQUIRE k 1,000/m !! ERR ... '1,000/m'
        SW.ACQUIRE k 10/s,1,000/m !! ERR ... '10/s,1,000/m'
        SW.ACQUIRE k 10/s,100 !! ERR ... '10/s,100'
        SW.ACQUIRE k '10/s 100/m' !! ERR ... '10/s 100/m'
        SW.ACQUIRE k 10/s 100/m !! ERR ... '100/m'
        SW.ACQUIRE k 100 per minute !! ERR ... 'per'
        SW.ACQUIRE k 100/0s !! ERR window
        SW.ACQUIRE k 100/367d !! ERR window
        SW.ACQUIRE k 1/1,2/2,3/3,4/4,5/5,6/6,7/7,8/8,9/9 !! ERR ... 1 to 8
        SW.ACQUIRE k 100 !! ERR ... a window and a limit ... '100'
        SW.ACQUIRE k '' !! ERR
        SWC.INCR k 10/s,100/m !! ERR a counter takes one window
        SW.MACQUIRE k 10/s,100/m FIXED !! ERR a counter takes one window",
    );
}

#[test]
fn the_one_word_form_makes_a_packed_key_and_either_form_reads_any() {
    play_alone(
        "SW.ACQUIRE log 5/h AT 0
        TYPE log => string
        SW.AVAILABLE log 1h 5 AT 0 == 4
        SWC.INCR counter 5/h AT 0
        TYPE counter => string
        SWC.AVAILABLE counter 5/h AT 0 == 4
        SWC.TTL counter 1/h AT 0 == 3659999
        SW.ACQUIRE shared 1/m,5/h SCORES ms AT 0
        TYPE shared => zset
        SW.ACQUIRE script 1h 5 AT 0
        SW.ACQUIRE script 5/h AT 0
        TYPE script => zset
        SW.AVAILABLE script 5/h AT 0 == 3",
    );
}

#[test]
fn a_charge_is_one_entry_that_must_fit_every_window() {
    let stores = [Variant("SCORES ms"), Variant("PACKED")];
    play_each(
        &stores,
        "SW.ACQUIRE k 2/m,3/h OPTIONS ID first AT 0 => 1
        SW.ACQUIRE k 3/h,2/m OPTIONS AT 1000 => 1
        SW.ACQUIRE k 2/m,3/h OPTIONS AT 2000 == 0
        SW.TTL k 2/m,3/h OPTIONS AT 2000 == 58000
        SW.TTL k 2/m,3/h OPTIONS COST 2 AT 2000 == 3598000
        SW.TTL k 2/m,3/h OPTIONS COST 3 AT 2000 == -1
        SW.AVAILABLE k 2/m,3/h OPTIONS AT 61000 == 1
        SW.SETTLE k first 0 AT 2000 => 1
        SW.AVAILABLE k 2/m,3/h OPTIONS AT 2000 == 1
        SW.AVAILABLE k 2/m,3/h OPTIONS AT 61000 == 2",
    );
}

#[test]
fn the_tightest_window_has_the_longest_wait_then_least_remaining_then_longest_length() {
    play_alone(
        "SW.ACQUIRE tie 5/h,5/d,5/m AT 0 RETURN window_ms => 86400000
        SW.ACQUIRE k 3/m,4/h COST 2 AT 0 RETURN window_ms,remaining => 60000 1
        SW.ACQUIRE k 3/m,4/h COST 3 AT 0 RETURN window_ms,remaining,wait_ms == 3600000 2 3600000
        SW.INFO k 3/m,4/h COST 2 AT 0 RETURN window_ms,remaining,wait_ms == 60000 1 60000",
    );
}
