//! `SW.OVERRIDE`: other limits for one key, for a time.

use crate::support::*;
use crate::transcript::*;

#[test]
fn it_replaces_the_limit_until_it_ends_and_usage_carries_over_both_ways() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 1 AT 0 RETURN receipt => $before
        SW.OVERRIDE k 10m 5/h AT 1000 => 0
        TYPE k => string
        AVAILABLE k 1h 1 AT 1000 == 4
        TTL k 1h 1 COST 4 AT 1000 == 0
        CHARGE k 1h 1 COST 3 AT 2000 RETURN allowed,limit,remaining,override_ms => 1 5 1 599000
        SW.MACQUIRE free 1h 9 AND k 1h 1 OPTIONS COST 2 AT 2000 RETURN over,limit == 0 9 1 5
        INFO k 1h 1 AT 600999 ~= limit 5 ... used 4 remaining 1 ... override_ms 1 ... rule 1/h
        INFO k 1h 1 AT 601000 RETURN allowed,limit,used,override_ms == 0 1 4 0
        SW.REFUND k $before 1 AT 601000 => 1",
    );
}

#[test]
fn it_works_on_a_missing_key_which_goes_when_it_is_lifted() {
    play_each(
        VARIANTS,
        "SW.OVERRIDE k 0 == 0
        SW.OVERRIDE k 7d 0/h AT 0 => 0
        PTTL k => 604500000..605000000
        CHARGE k 1h 9 AT 0 RETURN allowed,limit == 0 0
        SW.OVERRIDE k 1h 1h 2 AT 1000 => 604799000
        AVAILABLE k 1h 9 AT 1000 == 2
        SW.OVERRIDE k 0 AT 2000 => 3599000
        EXISTS k => 0",
    );
}

#[test]
fn only_the_windows_that_it_names_change() {
    play_alone(
        "SW.ACQUIRE k 2/s,5/m,9/h AT 0
        SW.OVERRIDE k 1d '50 per 60 seconds; 1/1h' AT 0 => 0
        SW.INFO k AT 0 ~= limit 2 window_ms 1000 ... limit 50 window_ms 60000 ... limit 1 window_ms 3600000
        SW.ACQUIRE k 2/s,5/m,9/h AT 5000 RETURN allowed,limit,wait_ms == 0 1 3595000
        SW.ACQUIRE k 7/10m AT 5000 RETURN allowed,limit,override_ms => 1 7 86395000
        SW.AVAILABLE k 1m 5 AT 5000 == 48
        SW.OVERRIDE k 1d 8/10m AT 5000 => 86395000
        SW.AVAILABLE k 1m 5 AT 5000 == 3",
    );
}

#[test]
fn it_may_name_months_and_leaves_the_calendar_to_the_call() {
    play_each(
        FIXED,
        "CHARGE k 1mo 1 TZ Asia/Tokyo AT @2023-04-30T12:00+09
        SW.OVERRIDE k 7d 5/30d AT @2023-04-30T12:00+09 !! ERR ... 1/month
        SW.OVERRIDE k 7d 5/month AT @2023-04-30T12:00+09 => 0
        INFO k 30d 1 AT @2023-04-30T12:00+09 RETURN limit == 1
        CHARGE k 1mo 1 TZ Asia/Tokyo COST 4 AT @2023-04-30T23:00+09 RETURN allowed,remaining,reset_ms => 1 0 3600000
        AVAILABLE k 1mo 1 TZ Asia/Tokyo AT @2023-05-01T00:00+09 == 5
        SW.OVERRIDE new 7d 5/year AT 0
        AVAILABLE new 12mo 1 AT 0 == 5",
    );
}

#[test]
fn a_window_that_the_keys_rule_lacks_is_an_error_that_quotes_the_rule() {
    play_each(
        RECORDING,
        "CHARGE k 1h 100 AT 0
        SW.OVERRIDE k 7d 500/m AT 0 !! ERR ... 100/h
        SW.OVERRIDE k 7d 500/h,500/d AT 0 !! ERR ... 100/h
        SW.OVERRIDE k 7d 500/60m AT 0 => 0",
    );
}

#[test]
fn bad_words_are_quoted() {
    play_alone(
        "SW.OVERRIDE k !! ERR wrong number of arguments
        SW.OVERRIDE k 7d !! ERR ... rule
        SW.OVERRIDE k 7d AT 0 !! ERR
        SW.OVERRIDE k 7d 500 !! ERR ... '500'
        SW.OVERRIDE k 500/m 7d !! ERR ... '500/m'
        SW.OVERRIDE k forever 5/m !! ERR ... 'forever'
        SW.OVERRIDE k -1 5/m !! ERR ... '-1'
        SW.OVERRIDE k 367d 5/m !! ERR ... '367d'
        SW.OVERRIDE k 1M 5/m !! ERR ... minute or month
        SW.OVERRIDE k 7d 5/fortnight !! ERR ... '5/fortnight'
        SW.OVERRIDE k 7d 1,000/m !! ERR ... '1,000/m'
        SW.OVERRIDE k 7d 5/d FIXED !! ERR ... 'FIXED'
        SW.OVERRIDE k 7d 5/m 9/h !! ERR ... '9/h'
        SW.OVERRIDE k 7d 5/m AT never !! ERR ... 'never'
        SW.OVERRIDE k 0 nonsense !! ERR ... 'nonsense'",
    );
}

#[test]
fn no_wait_that_it_causes_reaches_past_its_end() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 9 COST 2 AT 0
        SW.OVERRIDE k 10m 2/h AT 0
        CHARGE k 1h 9 AT 1000 RETURN allowed,wait_ms == 0 599000
        TTL k 1h 9 COST 7 AT 1000 == 599000
        TTL k 1h 9 COST 10 AT 1000 == -1
        SW.MACQUIRE free 1h 9 AND k 1h 9 OPTIONS AT 1000 RETURN wait_ms == 0 599000
        CHARGE k 1h 9 COST 7 AT 599999 == 0
        CHARGE k 1h 9 COST 7 AT 600000 => 1",
    );
}

#[test]
fn a_wait_that_outlasts_it_goes_by_the_calls_own_limit() {
    play_each(
        RESERVING,
        "SW.OVERRIDE k 30m 3/h AT 59999
        CHARGE k 1h 1 AT 59999 => 1
        CHARGE k 1h 1 AT 659999 => 1
        CHARGE k 1h 1 AT 1259999 => 1
        CHARGE k 1h 1 AT 1259999 RETURN allowed,wait_ms == 0 3600000
        TTL k 1h 1 COST 2 AT 1259999 == -1
        SW.OVERRIDE k 1d 3/h AT 1259999
        TTL k 1h 1 COST 2 AT 1259999 == 3000000",
    );
}

#[test]
fn nothing_is_booked_past_its_end() {
    play_each(
        RESERVING,
        "SW.OVERRIDE k 2h 2/h AT 59999
        CHARGE k 1h 9 COST 2 RESERVE 1d AT 59999 RETURN allowed,wait_ms => 1 0
        CHARGE k 1h 9 COST 2 RESERVE 1d AT 59999 RETURN allowed,wait_ms => 1 3600000
        CHARGE k 1h 9 COST 2 RESERVE 1d AT 59999 RETURN allowed,wait_ms == 0 7200000
        SW.ACQUIRE slow 1/3h AT 59999
        SW.MACQUIRE slow 1/3h AND k 1h 9 OPTIONS RESERVE 1d AT 59999 RETURN allowed == 0 0",
    );
}

#[test]
fn a_ban_still_denies_and_each_is_lifted_alone() {
    play_each(
        VARIANTS,
        "SW.OVERRIDE k 1d 5/h AT 0
        SW.BAN k 10m AT 0
        CHARGE k 1h 1 AT 0 RETURN allowed,limit,remaining,wait_ms == 0 5 0 600000
        SW.BAN k 0 AT 0 => 600000
        CHARGE k 1h 1 COST 5 BAN 20m AT 0 => 1
        CHARGE k 1h 1 BAN 20m AT 0 RETURN banned_ms,override_ms => 1200000 86400000
        SW.OVERRIDE k 0 AT 0 => 86400000
        INFO k 1h 9 AT 0 RETURN banned_ms,override_ms,used == 1200000 0 5",
    );
}

#[test]
fn the_key_outlives_it_and_no_longer_once_it_is_lifted() {
    for upset in upsets("k", 10 * MINUTE) {
        let transcript = format!(
            "CHARGE k 1h 1 ID a AT 0
            SW.OVERRIDE k 7d 5/h AT 0
            SW.SETTLE k a 0 AT 0 => 1
            PTTL k => 604500000..605000000
            {upset}
            CHARGE k 1h 1 AT 1000 RETURN limit,override_ms => 5 604799000
            PTTL k => 604500000..1000000000
            SW.OVERRIDE k 1m 5/h AT 1000 => 604799000
            PTTL k => 3500000..7260000
            SW.OVERRIDE k 0 AT 1000 => 60000
            PTTL k => 3500000..7260000
            SW.OVERRIDE k 0 AT 1000 == 0"
        );
        play_each(VARIANTS, &transcript);
    }
}

#[test]
fn a_shadow_and_a_repeat_go_by_it_too() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 9 COST 3 ID a AT 0
        SW.OVERRIDE k 1d 1/h AT 0
        CHARGE k 1h 9 SHADOW AT 0 RETURN allowed,over,limit == 1 1 1
        CHARGE k 1h 9 COST 3 ID a AT 0 RETURN allowed,repeat,limit == 1 1 1",
    );
}

#[test]
fn on_the_servers_clock_it_ends_and_its_key_goes() {
    let server = Server::start();
    let mut redis = server.connect();
    let start = server_now(&mut redis);
    play(&mut redis, "SW.OVERRIDE k 100ms 0/20ms => 0 \n SW.OVERRIDE idle 100ms 0/s => 0");
    wait_until("the override ends", || redis.int("SW.ACQUIRE k 1/20ms") == 1);
    assert!(server_now(&mut redis) >= start + 100);
    wait_until("the keys expire", || redis.int("EXISTS k idle") == 0);
}
