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
    // Its turn is 300 ms away.
    let limiter = Limiter::new(&client, "k", rule("1/h")).at(time(3_599_700));
    // Tried until the ban comes between the booking and the waking, however slow the machine is.
    let wait_through_ban = |max_wait| loop {
        server.connect().run("FLUSHALL");
        server.connect().run("SW.ACQUIRE k 1/h AT 0");
        let before = acquires(&server);
        let outcome = std::thread::scope(|scope| {
            let waiter = scope.spawn(|| limiter.acquire(1, max_wait).unwrap());
            wait_until("the turn is booked", || acquires(&server) > before);
            server.connect().run("SW.BAN k 700ms AT 3599700");
            (acquires(&server) == before + 1).then_some(waiter.join().unwrap())
        });
        if let Some(decision) = outcome {
            return decision;
        }
    };
    let decision = wait_through_ban(Duration::MAX);
    assert!(decision.is_admitted());
    assert_eq!(decision.limits()[0].details.unwrap().now, time(3_600_400));

    assert!(!wait_through_ban(Duration::from_millis(500)).is_admitted());
    assert_eq!(used(&server, "k", "1/h AT 3600000"), 0);
}

#[tokio::test]
async fn a_waiter_that_wakes_late_counts_from_then_so_the_next_cannot_bunch_with_it() {
    let server = Server::start();
    let client = AsyncClient::open(server.url(), patient()).unwrap();
    // The next turn is in 300 ms, and the grace is 200 ms.
    let limiter = Limiter::new(&client, "k", rule("1/20s"));
    let earlier = limiter.at(SystemTime::now() - Duration::from_millis(19_700));
    assert!(earlier.try_acquire(1).await.unwrap().is_admitted());
    let block = async {
        while acquires(&server) < 2 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
        std::thread::sleep(Duration::from_millis(600));
    };
    let (decision, ()) = tokio::join!(limiter.acquire(1, HOUR), block);
    let start = decision.unwrap().limits()[0].details.unwrap().now;
    assert_eq!(limiter.at(start).ttl(1).await.unwrap().value, Some(20 * SECOND));
}

#[tokio::test]
async fn a_queue_of_waiters_all_get_their_turns() {
    let server = Server::start();
    let client = AsyncClient::open(server.url(), patient()).unwrap();
    let mut waiters = tokio::task::JoinSet::new();
    for limiter in vec![Limiter::new(&client, "k", rule("4/50ms")); 40] {
        waiters.spawn(async move { limiter.acquire(1, 120 * SECOND).await.unwrap().is_admitted() });
    }
    assert_eq!(waiters.join_all().await, [true; 40]);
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
