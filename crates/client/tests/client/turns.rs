//! Dropping an async `acquire`.

use sliding_window_harness::{Server, wait_until};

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
