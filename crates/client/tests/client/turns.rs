//! Waiting for a turn.

use super::*;

#[test]
fn a_turn_is_given_back_if_dropped_asleep_or_before_its_reply() {
    let (server, runtime) = (Server::start(), Runtime::new().unwrap());
    let client = AsyncClient::open(server.url(), patient()).unwrap();
    let limiter = Limiter::new(&client, "k", config(1)).at(time(0));
    let wait = || server.connect().int("SW.TTL k 1h 1 AT 0") / 3_600_000;
    let queue = || {
        let limiter = limiter.clone();
        runtime.spawn(async move { limiter.acquire(1, 2 * HOUR).await })
    };
    assert!(runtime.block_on(queue()).unwrap().unwrap().is_admitted());

    let asleep = queue();
    wait_until("the turn is booked", || wait() == 2);
    asleep.abort();
    wait_until("it is given back", || wait() == 1);

    let mut admin = server.connect();
    admin.run("CLIENT PAUSE 120000 WRITE");
    let unanswered = queue();
    wait_until("the call is held", || admin.info_number("clients", "blocked_clients") == 1.0);
    unanswered.abort();
    assert!(runtime.block_on(unanswered).unwrap_err().is_cancelled());
    admin.run("CLIENT UNPAUSE");
    wait_until("it is booked and given back", || {
        admin.info_number("sw", "sw_admitted") == 3.0 && wait() == 1
    });
}

#[test]
fn so_is_a_turn_that_the_fallback_booked() {
    let runtime = Runtime::new().unwrap();
    let client = AsyncClient::open(nowhere().remove(0), Fallback::Local { share: 1.0 }).unwrap();
    let limiter = Limiter::new(&client, "k", config(1)).at(time(0));
    let wait = || runtime.block_on(limiter.ttl(1)).unwrap().value;
    assert!(runtime.block_on(limiter.acquire(1, HOUR)).unwrap().is_admitted());
    let waiter = limiter.clone();
    let asleep = runtime.spawn(async move { waiter.acquire(1, HOUR).await });
    wait_until("the turn is booked", || wait() == Some(2 * HOUR));
    asleep.abort();
    wait_until("it is given back", || wait() == Some(HOUR));
}

#[test]
fn a_ban_that_is_set_meanwhile_holds_a_waiter() {
    let server = Server::start();
    let client = Client::open(server.url(), patient()).unwrap();
    let limiter = Limiter::new(&client, "k", rule("1/500ms")).at(time(0));
    // Booked and banned in that order, however slow the machine is.
    let wait_through_ban = |max_wait| loop {
        server.connect().run("FLUSHALL");
        assert!(limiter.try_acquire(1).unwrap().is_admitted());
        server.connect().run("PERSIST k");
        let before = server.connect().info_number("sw", "sw_admitted");
        let admitted = || server.connect().info_number("sw", "sw_admitted") - before;
        let outcome = std::thread::scope(|scope| {
            let waiter = scope.spawn(|| limiter.acquire(1, max_wait).unwrap());
            wait_until("the turn is booked", || admitted() >= 1.0);
            server.connect().run("SW.BAN k 900ms AT 0");
            (admitted() == 1.0).then_some(waiter.join().unwrap())
        });
        if let Some(decision) = outcome {
            return decision;
        }
    };
    // The longest wait that there is waits too.
    let decision = wait_through_ban(Duration::MAX);
    assert!(decision.is_admitted());
    assert_eq!(decision.limits()[0].details.unwrap().now, time(900));

    assert!(!wait_through_ban(Duration::from_millis(700)).is_admitted());
    assert_eq!(used(&server, "k", "1/500ms AT 500"), 0);
}

#[tokio::test]
async fn waiters_that_wake_late_do_not_bunch() {
    let server = Server::start();
    let client = AsyncClient::open(server.url(), patient()).unwrap();
    let mut waiters = tokio::task::JoinSet::new();
    for limiter in vec![Limiter::new(&client, "k", rule("2/200ms")); 8] {
        waiters.spawn(async move {
            let decision = limiter.acquire(1, HOUR).await.unwrap();
            decision.is_admitted().then(|| decision.limits()[0].details.unwrap().now).unwrap()
        });
    }
    while server.connect().info_number("sw", "sw_admitted") < 8.0 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    tokio::time::sleep(Duration::from_millis(10)).await;
    // Every turn passes while nobody can wake.
    std::thread::sleep(Duration::from_millis(650));
    let mut starts = waiters.join_all().await;
    starts.sort();
    // Three can share a window only by the little that a waiter may be late.
    let gaps = starts.windows(5).map(|five| five[4].duration_since(five[0]).unwrap());
    assert!(gaps.min().unwrap() >= Duration::from_millis(100), "{starts:?}");
}

#[test]
fn a_turn_stands_if_the_server_is_out_when_it_comes() {
    let mut server = Server::start();
    let client = Client::open(server.url(), patient()).unwrap();
    let limiter = Limiter::new(&client, "k", config(1));
    assert!(limiter.at(time(0)).try_acquire(1).unwrap().is_admitted());
    let waiter = std::thread::spawn(move || limiter.at(time(3_599_000)).acquire(1, HOUR).unwrap());
    wait_until("the turn is booked", || server.connect().info_number("sw", "sw_admitted") >= 2.0);
    server.kill();
    assert!(waiter.join().unwrap().is_admitted());
}

#[test]
fn a_lease_or_a_period_is_waited_for_without_booking() {
    on_every_backend!(|backend, wait| {
        let daily = Limiter::new(&backend, "daily", rule("1/d").fixed()).at(time(86_399_950));
        assert!(wait!(daily.try_acquire(1)).unwrap().is_admitted());
        assert!(!wait!(daily.acquire(1, Duration::from_millis(49))).unwrap().is_admitted());
        assert!(wait!(daily.acquire(1, Duration::from_millis(50))).unwrap().is_admitted());

        let plan = Plan::new([limit("{b}calls", "9/h"), limit("{c}slots", "1/h").lease()]);
        let take = |max_wait| wait!(backend.hold(&plan.clone().wait(max_wait))).unwrap();
        let holder = take(Duration::ZERO).1.unwrap();
        assert!(take(Duration::from_millis(60)).1.is_none());
        let (decision, _hold) = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(50));
                drop(holder);
            });
            take(120 * SECOND)
        });
        assert_eq!((decision.is_admitted(), decision.limits()[0].remaining), (true, 7));
    });
}

#[test]
fn a_wait_that_the_fallback_denies_goes_on_until_the_server_is_back() {
    let mut server = Server::start();
    let client = Client::open(server.url(), hasty(Fallback::Closed)).unwrap();
    let limiter = Limiter::new(&client, "k", config(1));
    server.kill();
    let waiter = std::thread::spawn(move || limiter.acquire(1, 120 * SECOND).unwrap());
    wait_until("the waiter has been denied", || client.outage_counts().outages > 0);
    server.restart();
    assert!(waiter.join().unwrap().is_admitted());
}
