//! The jobs of a multi-tenant API: a whole plan in one call, and a login lockout.

use sliding_window_harness::{load_line, module};

use crate::calendar::FEBRUARY;
use crate::support::*;
use crate::transcript::*;

/// 31 January 2027, at 09:30.
const SUBSCRIBED: i64 = FEBRUARY - DAY + 570 * MINUTE;

/// The limit, its window, what remains and, after a denial, when to retry. Times are in seconds.
type Headers = (i64, i64, i64, Option<i64>);

fn request(monthly: i64, now: i64) -> String {
    format!(
        "SW.MACQUIRE {{acme}}:rate 10/s,100/m,5000/d AND {{acme}}:quota {monthly}/month FIXED \
         FROM {SUBSCRIBED} RETURN allowed,limit,window_ms,remaining,wait_ms AT {now}"
    )
}

fn headers(reply: [[i64; 5]; 2]) -> Headers {
    let tightest = reply.into_iter().max_by_key(|&[.., remaining, wait]| (wait, -remaining));
    let [allowed, limit, window, remaining, wait] = tightest.unwrap();
    (limit, window / 1000, remaining, (allowed == 0).then_some((wait + 999) / 1000))
}

#[test]
fn a_plan_of_three_windows_and_a_monthly_quota_is_one_call() {
    let server = Server::start();
    let mut redis = server.connect();
    // Sends `count` requests `gap` apart. All but the last must pass, and it gives the headers.
    let mut send = |monthly: i64, start: i64, count: i64, gap: i64| {
        let calls = (0..count).map(|call| request(monthly, SUBSCRIBED + start + call * gap));
        let mut replies = redis.pipeline::<[[i64; 5]; 2]>(calls);
        let last = headers(replies.pop().unwrap());
        assert!(replies.into_iter().all(|reply| headers(reply).3.is_none()));
        last
    };
    assert_eq!(send(100_000, 0, 1, 0), (10, 1, 9, None));
    assert_eq!(send(100_000, 0, 10, 10), (10, 1, 0, Some(1)));
    assert_eq!(send(100_000, 1100, 91, 100), (100, 60, 0, Some(50)));
    assert_eq!(send(100_000, HOUR, 4898, 600), (100, 60, 0, None));
    assert_eq!(send(100_000, 2 * HOUR, 1, 0), (5000, 86_400, 1, None));
    assert_eq!(send(100_000, 2 * HOUR, 2, 0), (5000, 86_400, 0, Some(22 * 3600)));

    // 95,000 more, spread so that only the month runs out, 22 days and 20 seconds after the first.
    let (february, left) = (28 * 86_400, 26 * 86_400 - 95_000 * 20);
    assert_eq!(send(100_000, 2 * DAY, 95_001, 20_000), (100_000, february, 0, Some(left)));
    assert_eq!(send(100_003, 25 * DAY, 1, 0), (100_003, february, 2, None));
    assert_eq!(send(100_003, 25 * DAY, 3, 0), (100_003, february, 0, Some(3 * 86_400)));
    assert_eq!(send(100_003, 28 * DAY - 1, 1, 0), (100_003, february, 0, Some(1)));
    assert_eq!(send(5, 28 * DAY, 6, 0), (5, 31 * 86_400, 0, Some(31 * 86_400)));
}

#[test]
fn a_lockout_holds_through_a_failover_until_it_ends_or_support_lifts_it() {
    let mut primary = Server::start();
    let replica = primary.replica(&load_line(module()));
    let login = |user: &str, second: i64| {
        format!("SW.ACQUIRE login:{user} 5/m BAN 15m AFTER 3 RETURN allowed,wait_ms AT {second}000")
    };
    for user in ["ann", "bo"] {
        let tries =
            primary.connect().pipeline::<[i64; 2]>((0..8).map(|second| login(user, second)));
        assert_eq!(tries[..5], [[1, 0]; 5]);
        assert_eq!(tries[5..], [[0, 55_000], [0, 54_000], [0, 900_000]]);
    }
    primary.sync(&replica);
    primary.kill();
    let mut redis = replica.connect();
    redis.run("REPLICAOF NO ONE");

    let before = state(&mut redis);
    let retries = redis.pipeline::<[i64; 2]>((8..907).map(|second| login("ann", second)));
    assert!(retries.into_iter().eq((1..900).rev().map(|left| [0, left * 1000])));
    assert_eq!(state(&mut redis), before);
    let transcript = format!(
        "{} => 1 0
        {} == 0 807000
        SW.BAN login:bo 0 AT 100000 => 807000
        {1} => 1 0",
        login("ann", 907),
        login("bo", 100)
    );
    play(&mut redis, &transcript);
}

#[test]
fn overrides_rules_names_and_resets_reach_a_replica_and_survive_a_restart() {
    let mut server = Server::with("appendonly yes\nappendfsync always");
    let replica = server.replica(&load_line(module()));
    play(
        &mut server.connect(),
        "SWC.INCR day 1d 100 FIXED TZ Asia/Tokyo COST 70 AT @2024-03-01T12:00+09
        SWC.INCR day 1d 100 FIXED TZ Asia/Tokyo COST 5 AT @2024-03-02T00:00+09
        SW.MACQUIRE tokens 9/h COST 4 ID a FOR 10m AND gone 9/h COST 1 ID a SETTLE AT 0
        SW.OVERRIDE tokens 1d 50/h AT 0
        SW.RESET gone AT 0
        SW.ACQUIRE struck 0/h ID r BAN 1h AFTER 2 AT 0",
    );
    server.sync(&replica);
    let reads = "SW.INFO day AT @2024-03-02T01:00+09 RETURN previous,used,reset_ms == 70 5 82800000
        SW.INFO tokens AT 0 ~= limit 50 ... used 4 ... override_ms 86400000 ... rule 9/h
        SW.INFO tokens 9/h ID a AT 599999 RETURN repeat == 1
        SW.INFO tokens 9/h ID a AT 600000 RETURN repeat == 0
        SW.INFO gone == nil";
    play(&mut replica.connect(), reads);
    replica.connect().run("REPLICAOF NO ONE");
    server.restart();
    for server in [&server, &replica] {
        let writes = "SW.ACQUIRE tokens 9/h COST 4 ID a FOR 10m SETTLE AT 0 == 1
            SW.ACQUIRE tokens 9/h COST 46 AT 0 => 1
            SW.ACQUIRE struck 0/h ID r BAN 1h AFTER 2 AT 0 RETURN banned_ms == 0
            SW.ACQUIRE struck 0/h ID s BAN 1h AFTER 2 AT 0 RETURN banned_ms => 3600000";
        play(&mut server.connect(), &format!("{reads} \n {writes}"));
    }
}
