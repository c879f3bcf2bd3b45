//! `BAN`, `AFTER` and `SW.BAN`.

use sliding_window_harness::{load_line, module};

use crate::support::*;
use crate::transcript::*;

#[test]
fn the_nth_denial_bans_and_later_ones_neither_extend_nor_write() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 1 BAN 1d AFTER 3 AT 0 => 1
        CHARGE k 1h 1 BAN 1d AFTER 3 AT 1 RETURN allowed,banned_ms => 0 0
        CHARGE k 1h 1 AT 1 == 0
        CHARGE k 1h 1 BAN 1d AFTER 3 COST 0 AT 1 == 1
        CHARGE k 1h 1 BAN 1d AFTER 3 AT 2 RETURN allowed,banned_ms => 0 0
        CHARGE k 1h 1 BAN 1d AFTER 3 AT 1000 RETURN allowed,banned_ms,wait_ms => 0 86400000 86400000
        CHARGE k 1h 1 BAN 1d AFTER 3 AT 2000 RETURN allowed,banned_ms == 0 86399000
        CHARGE k 1h 1 BAN 2d AT 3000 RETURN allowed,banned_ms == 0 86398000
        AGE 86016000
        CHARGE k 1h 1 BAN 1d AFTER 3 AT 86400999 RETURN allowed,wait_ms,used == 0 1 0
        CHARGE k 1h 1 BAN 1d AFTER 3 AT 86401000 RETURN allowed,banned_ms => 1 0
        CHARGE k 1h 1 BAN 1d AFTER 3 AT 86401000 RETURN allowed,banned_ms => 0 0",
    );
}

#[test]
fn a_ban_stops_all_but_force_and_settling() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 10 ID paid AT 0 => 1
        SW.BAN k 10m AT 0 => 0
        CHARGE k 1h 10 AT 0 RETURN allowed,remaining,wait_ms,over,used == 0 0 600000 1 1
        CHARGE k 1h 10 ID other AT 0 == 0
        SW.MACQUIRE free 1h 10 OPTIONS AND k 1h 10 OPTIONS AT 0 == 0
        AVAILABLE k 1h 10 AT 0 == 0
        TTL k 1h 10 AT 1000 == 599000
        TTL k 1h 10 COST 11 AT 1000 == -1
        CHARGE k 1h 10 ID paid AT 0 RETURN allowed,over,wait_ms,receipt == 0 1 600000 nil
        CHARGE k 1h 10 ID paid RENEW AT 1000 RETURN allowed,wait_ms == 0 599000
        SW.MACQUIRE free 1h 10 OPTIONS AND k 1h 10 OPTIONS ID paid AT 0 == 0
        CHARGE k 1h 10 ID paid FORCE AT 0 RETURN allowed,repeat,used == 1 1 1
        CHARGE k 1h 10 COST 2 FORCE AT 0 RETURN allowed,over,used,banned_ms => 1 1 3 600000
        SW.SETTLE k paid 3 AT 0 => 1
        CHARGE k 1h 10 ID paid COST 4 SETTLE AT 0 RETURN allowed,used,banned_ms => 1 6 600000
        AVAILABLE k 1h 10 AT 599999 == 0
        AVAILABLE k 1h 10 AT 600000 == 4
        CHARGE k 1h 10 ID paid AT 600000 RETURN allowed,repeat == 1 1",
    );
}

#[test]
fn a_wait_is_the_later_of_ban_and_room() {
    play_each(
        RESERVING,
        "SW.BAN k 10m AT 59999
        CHARGE k 1h 1 AT 59999 RETURN allowed,wait_ms == 0 600000
        CHARGE k 1h 1 FORCE AT 59999
        CHARGE k 1h 1 AT 59999 RETURN allowed,wait_ms,banned_ms == 0 3600000 600000",
    );
}

#[test]
fn a_ban_lasts_its_length_whatever_is_done_to_the_expiry() {
    for upset in upsets("k", 2 * MINUTE) {
        let transcript = format!(
            "SW.BAN k 1d AT 0
            {upset}
            CHARGE k 10m 10 FORCE AT 1000 RETURN allowed,banned_ms => 1 86399000
            PTTL k => 86100000..{}
            AGE 80000000
            CHARGE k 10m 10 AT 86399999 RETURN allowed,wait_ms => 0 1",
            DAY + 20 * MINUTE
        );
        play_each(VARIANTS, &transcript);
    }
}

#[test]
fn a_ban_by_hand_replaces_the_last_and_zero_lifts_it_with_the_denials() {
    play_each(
        VARIANTS,
        "SW.BAN k 0 == 0
        SW.BAN k 1h AT 0 => 0
        SW.BAN k 1m AT 1000 => 3599000
        CHARGE k 1h 1 AT 1000 RETURN allowed,banned_ms == 0 60000
        SW.BAN k 0 AT 2000 => 59000
        EXISTS k => 0
        CHARGE k 1h 1 AT 2000 => 1
        SW.BAN k 0 AT 2000 == 0
        CHARGE k 1h 1 BAN 1d AFTER 2 AT 2000 RETURN banned_ms => 0
        SW.BAN k 0 AT 2000 => 0
        CHARGE k 1h 1 BAN 1d AFTER 2 AT 2000 RETURN banned_ms => 0
        CHARGE k 1h 1 BAN 1d AFTER 2 AT 2000 RETURN banned_ms => 86400000
        SW.BAN k 0 AT 3000 => 86399000
        INFO k 1h 5 AT 3000 RETURN remaining,banned_ms == 4 0",
    );
}

#[test]
fn a_key_outlives_both_its_ban_and_its_units() {
    each(VARIANTS, |redis, variant| {
        variant.play(
            redis,
            "CHARGE short 1h 1 AT 0
            SW.BAN short 1s AT 0
            CHARGE long 1h 1 ID a AT 0
            CHARGE long 1h 1 BAN 7d AT 0 => 0
            SW.SETTLE long a 0 AT 0 => 1
            CHARGE long 1h 1 FORCE AT 0",
        );
        assert!((HOUR..=2 * HOUR).contains(&redis.int("PTTL short")));
        assert!((7 * DAY - MINUTE..8 * DAY).contains(&redis.int("PTTL long")));
        redis.run("SW.BAN long 0 AT 0");
        assert!((HOUR..=2 * HOUR).contains(&redis.int("PTTL long")));
    });
}

#[test]
fn bans_and_denials_replicate_survive_a_restart_and_go_with_del() {
    let mut server = Server::with("appendonly yes\nappendfsync always");
    let replica = server.replica(&load_line(module()));
    let on_each_key = |server: &Server, transcript: &str| {
        for variant in VARIANTS {
            variant.play(&mut server.connect(), &transcript.replace("KEY", &variant.key()));
        }
    };
    on_each_key(
        &server,
        "CHARGE KEY:banned 1h 1 AT 0
        CHARGE KEY:banned 1h 1 BAN 1d AT 0
        CHARGE KEY:warned 1h 1 AT 0
        CHARGE KEY:warned 1h 1 BAN 1d AFTER 2 AT 0
        SW.BAN KEY:by-hand 1d AT 0",
    );
    server.sync(&replica);
    assert_eq!(dataset(&mut replica.connect()), dataset(&mut server.connect()));
    on_each_key(&replica, "INFO KEY:banned 1h 9 AT 0 RETURN allowed,banned_ms == 0 86400000");
    replica.connect().run("REPLICAOF NO ONE");
    server.restart();
    for server in [&server, &replica] {
        on_each_key(
            server,
            "CHARGE KEY:banned 1h 9 AT 0 RETURN allowed,banned_ms == 0 86400000
            CHARGE KEY:by-hand 1h 9 AT 0 RETURN allowed,banned_ms == 0 86400000
            CHARGE KEY:warned 1h 1 BAN 1d AFTER 2 AT 0 RETURN banned_ms => 86400000
            DEL KEY:banned => 1
            CHARGE KEY:banned 1h 1 BAN 1d AT 0 => 1",
        );
    }
}

#[test]
fn on_the_servers_clock_a_ban_ends_and_its_key_goes() {
    let server = Server::start();
    let mut redis = server.connect();
    let start = server_now(&mut redis);
    play(&mut redis, "SW.BAN k 100ms => 0 \n SW.BAN idle 100ms => 0");
    wait_until("the ban ends", || redis.int("SW.ACQUIRE k 20ms 1") == 1);
    assert!(server_now(&mut redis) >= start + 100);
    wait_until("the keys expire", || redis.int("EXISTS k idle") == 0);
}

#[test]
fn reserve_books_the_first_time_after_a_ban_that_fits() {
    play_each(
        RESERVING,
        "SW.BAN k 10m AT 59999
        CHARGE k 1h 2 RESERVE 599999ms AT 59999 RETURN allowed,wait_ms == 0 600000
        CHARGE k 1h 2 RESERVE 10m AT 59999 RETURN allowed,wait_ms,banned_ms => 1 600000 600000
        SW.MACQUIRE free 1h 9 OPTIONS AND k 1h 2 OPTIONS RESERVE 1d AT 59999 RETURN allowed,wait_ms => 1 600000 1 600000
        CHARGE k 1h 2 RESERVE 1d AT 59999 RETURN allowed,wait_ms => 1 4200000
        INFO free 1h 9 AT 659999 RETURN used,reset_ms == 1 3600000",
    );
}

#[test]
fn a_repeat_whose_turn_lies_in_a_ban_moves_its_booking_past_it() {
    // It is sent before its turn, at it, and a little late.
    for now in [2 * HOUR - 10 * MINUTE, 2 * HOUR - 1, 2 * HOUR + 20] {
        let (end, wait) = (150 * MINUTE - 1, 150 * MINUTE - 1 - now);
        let transcript = format!(
            "CHARGE k 1h 3 COST 3 AT 3599999 => 1
            CHARGE k 1h 3 COST 2 ID a RESERVE 1d AT 3599999 RETURN wait_ms => 3600000
            SW.BAN k 1h AT 5399999
            CHARGE k 1h 3 COST 2 ID a AT {now} RETURN allowed,wait_ms == 0 {wait}
            CHARGE k 1h 3 COST 2 ID a RESERVE 1d AT {now} RETURN allowed,repeat,wait_ms => 1 1 {wait}
            CHARGE k 1h 3 COST 2 ID a RESERVE 1d AT {now} RETURN allowed,repeat,wait_ms == 1 1 {wait}
            CHARGE k 1h 3 COST 2 ID b RESERVE 1d AT {now} RETURN wait_ms => {later}
            SW.SETTLE k b 0 AT {now} => 2
            CHARGE k 1h 3 COST 2 ID a AT {end} RETURN allowed,repeat,used,reset_ms == 1 1 2 3600000",
            later = wait + HOUR
        );
        play_each(RESERVING, &transcript);
    }
}

#[test]
fn a_booking_that_a_ban_moves_goes_behind_those_that_it_does_not() {
    play_each(
        RESERVING,
        "CHARGE k 1h 1 AT 59999 => 1
        CHARGE k 1h 1 ID a RESERVE 1d AT 59999 RETURN wait_ms => 3600000
        CHARGE k 1h 1 ID b RESERVE 1d AT 59999 RETURN wait_ms => 7200000
        SW.BAN k 90m AT 59999
        CHARGE k 1h 1 ID b RESERVE 1d AT 59999 RETURN allowed,wait_ms == 1 7200000
        CHARGE k 1h 1 ID a RESERVE 1d AT 59999 RETURN allowed,wait_ms => 1 10800000
        CHARGE k 1h 1 ID b AT 7259999 == 1
        CHARGE k 1h 1 ID a AT 7259999 RETURN allowed,wait_ms == 0 3600000",
    );
}
