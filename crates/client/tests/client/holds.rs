//! Holds: estimates, settlements and leases.

use super::*;

fn chat() -> Plan {
    Plan::new([
        limit("requests", "10/h"),
        limit("tokens", "10000/h").cost(4000),
        limit("money", "100000/h").cost(10_000),
        limit("slots", "1/h").lease(),
    ])
}

fn usage(decision: Result<Decision, Error>) -> Vec<u64> {
    decision.unwrap().limits().iter().map(|status| status.details.unwrap().used).collect()
}

#[test]
fn a_hold_ends_once_however_it_ends() {
    on_every_backend!(|backend, wait| {
        let (plan, used) = (chat(), || usage(wait!(backend.peek(&chat()))));
        let take = || wait!(backend.hold(&plan)).unwrap().1;
        let mut hold = take().unwrap();
        assert!(take().is_none());
        assert_eq!(used(), [1, 4000, 10_000, 1]);
        hold.report("tokens", 1).unwrap();
        hold.report("tokens", 2500).unwrap();
        hold.report("money", 24_999.2).unwrap();
        for (name, units) in
            [("tokns", 1.0), ("slots", 1.0), ("money", -1.0), ("money", f64::NAN), ("money", 1e16)]
        {
            assert!(hold.report(name, units).is_err(), "{name} {units}");
        }
        assert_ne!(wait!(hold.settle()), Settlement::Refused);
        assert_eq!(used(), [1, 2500, 25_000, 0]);

        // As a stream that its reader abandons, on another thread.
        let mut hold = take().unwrap();
        hold.report("tokens", 10).unwrap();
        std::thread::spawn(|| drop(hold)).join().unwrap();
        wait_until("the hold is settled", || used() == [2, 2510, 35_000, 0]);
    });
}

#[test]
fn a_hold_takes_two_round_trips_and_can_be_settled_by_another_client() {
    let server = Server::start();
    let other = Client::open(server.url(), patient()).unwrap();
    with_both_clients!(vec![server.url()], patient(), |client, wait| {
        server.connect().run("FLUSHALL");
        server.connect().run("CONFIG RESETSTAT");
        let id = wait!(client.hold(&chat())).unwrap().1.unwrap().detach();
        for _ in 0..2 {
            let mut hold = other.resume(&chat(), &id).unwrap();
            hold.report("tokens", 70).unwrap();
            assert_eq!(hold.settle(), Settlement::Recorded);
        }
        let calls = server.connect().text("INFO commandstats").to_lowercase();
        assert!(calls.contains("sw.macquire:calls=3,"), "{calls}");
        assert_eq!(calls.matches("cmdstat_sw").count(), 1, "{calls}");
        assert_eq!(usage(other.peek(&chat())), [1, 70, 10_000, 0]);
        assert!(wait!(client.resume(&chat(), "")).is_err());
    });
}

#[test]
fn usage_counts_after_its_window_and_past_its_ids_life_so_does_the_estimate() {
    let server = Server::start();
    let client = Client::open(server.url(), patient()).unwrap().with_id_life(600 * SECOND).unwrap();
    let limits = [
        limit("requests", "10/m"),
        limit("minute", "10000/m").named("tokens").cost(100),
        limit("day", "90000/d").named("tokens").cost(100),
    ];
    for (lasts, expected) in [(70_000, [0, 5000, 5000]), (700_000, [0, 5000, 5100])] {
        server.connect().run("FLUSHALL");
        let at = |millis| Plan::new(limits.clone()).at(time(millis));
        let id = client.hold(&at(0)).unwrap().1.unwrap().detach();
        client.resume(&at(lasts), &id).unwrap().report("tokens", 5000).unwrap();
        assert_eq!(usage(client.peek(&at(lasts))), expected);
    }
    assert!(client.with_id_life(Duration::ZERO).is_err());
}

#[test]
fn a_lease_is_renewed_until_its_hold_ends() {
    let server = Server::start();
    let repeats = || acquires(&server);
    with_both_clients!(vec![server.url()], patient(), |client, wait| {
        server.connect().run("CONFIG RESETSTAT");
        let hold = wait!(client.hold(&limit("k", "1/150ms").lease().into())).unwrap().1.unwrap();
        wait_until("it has outlived its window", || {
            repeats() > 4 && used(&server, "k", "1/150ms") == 1
        });
        assert_eq!(wait!(hold.settle()), Settlement::Recorded);
        wait_until("it stays released", || {
            let before = repeats();
            std::thread::sleep(Duration::from_millis(150));
            repeats() == before && used(&server, "k", "1/150ms") == 0
        });
    });
}

#[test]
fn a_hold_that_the_fallback_admitted_is_recorded_when_the_server_is_back() {
    let mut server = Server::start();
    with_both_clients!(vec![server.url()], hasty(Fallback::Open), |client, wait| {
        server.kill();
        let mut hold = wait!(client.hold(&chat())).unwrap().1.unwrap();
        hold.report("tokens", 70).unwrap();
        assert_eq!((wait!(hold.settle()), client.outage_counts().kept), (Settlement::Kept, 1));
        server.restart();
        wait_until("it is sent", || client.outage_counts().kept == 0);
        let keys = ["requests", "tokens", "money", "slots"];
        assert_eq!(keys.map(|key| used(&server, key, "1/h")), [1, 70, 10_000, 0]);
    });
}

#[test]
fn so_is_a_request_that_settles_in_an_outage() {
    let mut server = Server::start();
    with_both_clients!(vec![server.url()], hasty(Fallback::Open), |client, wait| {
        server.kill();
        let limiter = Limiter::new(&client, "tokens", config(100));
        for units in [20, 70] {
            let decision = wait!(limiter.submit(limiter.request(units).id("job").settle()));
            assert_eq!(decision.unwrap().source(), Source::Assumed);
        }
        server.restart();
        wait_until("it is sent", || client.outage_counts().kept == 0);
        assert_eq!(used(&server, "tokens", "1/h"), 70);
    });
}

#[test]
fn a_newer_settlement_replaces_one_that_is_kept() {
    // Nothing runs this runtime's tasks between calls, so what is kept stays put.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = AsyncClient::open(nowhere()[0].as_str(), patient_or(Fallback::Open)).unwrap();
    let limiter = Limiter::new(&client, "tokens", config(100));
    for id in ["a", "a", "b"] {
        let decision = runtime.block_on(limiter.submit(limiter.request(1).id(id).settle()));
        assert!(decision.unwrap().is_admitted());
    }
    assert_eq!(client.outage_counts().kept, 2);
}

#[test]
fn a_shadow_that_had_no_room_is_not_charged_by_the_settlement() {
    let server = Server::start();
    let client = Client::open(server.url(), patient()).unwrap();
    let shadow = |key, limit| Limit::new(key, config(limit).shadow()).named("tokens").cost(10);
    let mut hold = client.hold(&Plan::new([shadow("full", 5), shadow("free", 50)])).unwrap().1;
    hold.as_mut().unwrap().report("tokens", 7).unwrap();
    assert_eq!(hold.unwrap().settle(), Settlement::Recorded);
    assert_eq!(["full", "free"].map(|key| used(&server, key, "1/h")), [0, 7]);
}

#[test]
fn no_more_than_ten_thousand_are_kept_and_the_oldest_go() {
    let mut server = Server::start();
    let client = Client::open(server.url(), hasty(Fallback::Open)).unwrap();
    server.kill();
    for call in 0..10_003 {
        drop(client.hold(&limit(if call < 2 { "old" } else { "new" }, "1/h").into()).unwrap());
    }
    wait_until("three are dropped", || client.outage_counts().dropped == 3);
    server.restart();
    wait_until("the rest are sent", || client.outage_counts().kept == 0);
    assert_eq!(["old", "new"].map(|key| used(&server, key, "1/h")), [0, 10_000]);
}
