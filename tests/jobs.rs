//! The jobs that the features are for, from start to finish.

use crate::support::*;

#[test]
fn fifty_workers_share_ten_a_second_in_order() {
    let server = Server::start();
    for kind in STRICT_KINDS {
        let work = |worker: i64| {
            let (mut redis, mut now) = (server.connect(), T0);
            let cost = if worker % 10 == 0 { 10 } else { 1 + worker % 3 };
            let turn = |_| {
                // Every worker's clock starts at T0, and moves on as it sleeps.
                let line = kind.charge(&format!(
                    "{} 10s 100 COST {} AT {T0} RESERVE 1d",
                    kind.key(),
                    cost * 10
                ));
                let (allowed, _, wait, ..): Info = redis.query(&line);
                assert!(allowed == 1 && T0 + wait >= now, "turns come in order");
                now = T0 + wait;
                (now, cost * 10)
            };
            Vec::from_iter((0..8).map(turn))
        };
        let turns = on_threads(50, work).concat();
        for &(end, _) in &turns {
            let in_window = turns.iter().filter(|(time, _)| (end - 9999..=end).contains(time));
            assert!(in_window.map(|(_, cost)| cost).sum::<i64>() <= 100);
        }
    }
}

#[test]
fn small_costs_cannot_starve_a_large_one() {
    for_each(STRICT_KINDS, |redis, kind| {
        let mut go_time = |cost: i64, now: i64| {
            now + info(redis, &kind.charge(&format!("k 10s 10 COST {cost} AT {now} RESERVE 1h")))[2]
        };
        for second in 0..10 {
            assert_eq!(go_time(1, second * 1000), second * 1000);
        }
        let large = go_time(10, 9500);
        assert!((19_000..19_200).contains(&large));
        assert!((10..30).all(|second| go_time(1, second * 1000) >= large + 10_000));
    });
}

#[test]
fn five_leases_free_themselves_or_are_released_once() {
    for_each([LOG], |redis, _| {
        let mut lease = |holder: &str, now: i64| {
            redis.int(&format!("SW.ACQUIRE jobs 30s 5 ID {holder} AT {now}"))
        };
        assert_eq!(lease("dies", 0), 1);
        assert_eq!(
            ["b", "c", "d", "e", "f", "b"].map(|holder| lease(holder, 1000)),
            [1, 1, 1, 1, 0, 1]
        );
        assert_eq!([(); 2].map(|()| redis.int("SW.REFUND jobs b 1 AT 1000")), [1, 0]);

        let mut lease = |holder: &str, now: i64| {
            redis.int(&format!("SW.ACQUIRE jobs 30s 5 ID {holder} AT {now}"))
        };
        assert_eq!(
            [lease("f", 2000), lease("g", 2000), lease("g", 29_999), lease("g", 30_000)],
            [1, 0, 0, 1]
        );
        assert_eq!(redis.int("SW.REFUND jobs dies 1 AT 30000"), 0);
        assert_eq!(redis.int("SW.AVAILABLE jobs 30s 5 AT 30000"), 0);
    });
}

#[test]
fn racing_connections_get_exactly_the_limit() {
    let server = Server::start();
    for kind in KINDS {
        let race = |_| {
            let mut redis = server.connect();
            (0..50)
                .map(|_| redis.int(&kind.charge(&format!("{} 366d 333", kind.key()))))
                .sum::<i64>()
        };
        assert_eq!(on_threads(20, race).iter().sum::<i64>(), 333);
    }
}
