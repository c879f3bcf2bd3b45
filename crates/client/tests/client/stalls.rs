//! A server that stalls and resumes is left with nothing that it should not have.

use std::sync::{Arc, Mutex};

use sliding_window_harness::Proxy;

use super::*;

/// Each stops a server, and lets it go on.
type Stall = (fn(&Server), fn(&Server));
const STOPPED: Stall = (|server| server.signal("STOP"), |server| server.signal("CONT"));
const PAUSED: Stall = (
    |server| server.connect().run("CLIENT PAUSE 120000 WRITE"),
    |server| server.connect().run("CLIENT UNPAUSE"),
);

fn admitted(server: &Server) -> u64 {
    server.connect().info_number("sw", "sw_admitted") as u64
}

/// Makes each call time out, and checks how much of it stays. The key `b` is on the first node.
fn times_out(nodes: &[Server], (stall, resume): Stall, calls: &[(&str, Fallback, u64)]) {
    let (server, urls) = (&nodes[0], || nodes.iter().map(Server::url).collect());
    let plan = Plan::new([limit("b", "1000/d").cost(800), limit("{b}slots", "9/h").lease()]);
    for &(call, fallback, stays) in calls {
        with_both_clients!(urls(), brisk(fallback), |client, wait| {
            server.connect().run("FLUSHALL");
            let (limiter, before) = (Limiter::new(&client, "b", rule("1000/d")), admitted(server));
            wait_until("Redis answers", || {
                wait!(limiter.available()).unwrap().source == Source::Redis
            });

            stall(server);
            let decision = match call {
                "plain" => wait!(limiter.try_acquire(800)),
                "hold" => wait!(client.hold(&plan)).map(|(decision, _)| decision),
                "own ID" => wait!(limiter.submit(limiter.request(800).id("mine"))),
                _ => wait!(limiter.submit(limiter.request(800).force())),
            };
            resume(server);

            assert_ne!(decision.unwrap().source(), Source::Redis);
            wait_until("it has run", || admitted(server) > before);
            wait_until("nothing is left to send", || client.outage_counts().kept == 0);
            let left = [used(server, "b", "1000/d"), used(server, "{b}slots", "9/h")];
            assert_eq!(left, [stays, 0], "{call}");
        });
    }
}

const TURNED_AWAY: [(&str, Fallback, u64); 2] =
    [("plain", Fallback::Closed, 0), ("hold", Fallback::Local { share: 0.1 }, 0)];

#[test]
fn a_charge_whose_caller_was_turned_away_is_given_back() {
    times_out(&[Server::start()], STOPPED, &TURNED_AWAY);
    times_out(&[Server::start()], PAUSED, &TURNED_AWAY);
}

#[test]
fn so_is_one_on_a_cluster() {
    times_out(&Cluster::start().nodes, STOPPED, &TURNED_AWAY);
}

#[test]
fn one_that_was_admitted_or_forced_or_has_its_callers_id_stays() {
    let (open, closed) = (Fallback::Open, Fallback::Closed);
    let calls = [("plain", open, 800), ("forced", closed, 800), ("own ID", closed, 800)];
    times_out(&[Server::start()], STOPPED, &calls);
}

#[test]
fn a_charge_that_is_lost_with_its_connection_is_given_back_by_its_id() {
    let server = Server::with("unixsocket limits.sock");
    let url = format!("unix://{}", server.dir().join("limits.sock").display());
    with_both_clients!(vec![url.clone()], brisk(Fallback::Closed), |client, wait| {
        let plan = Plan::from(limit("k", "1000/d").cost(800));
        // No `PING` goes ahead of a call on a connection that was used just now.
        wait_until("a charge times out", || {
            server.connect().run("FLUSHALL");
            let is_up = wait!(client.peek(&plan)).unwrap().source() == Source::Redis;
            let before = admitted(&server);
            server.signal("STOP");
            assert_eq!(wait!(client.charge(&plan)).unwrap().http_status(), 503);
            server.signal("CONT");
            wait_until("nothing is left to send", || client.outage_counts().kept == 0);
            is_up && admitted(&server) > before
        });
        assert_eq!(used(&server, "k", "1000/d"), 0);
    });
}

#[test]
fn a_stall_bans_nobody_who_stayed_under_the_limit() {
    for (stall, resume) in [STOPPED, PAUSED] {
        let server = Server::start();
        let options = Options { retry_interval: Duration::ZERO, ..brisk(Fallback::Closed) };
        with_both_clients!(vec![server.url()], options, |client, wait| {
            let limiter = Limiter::new(&client, "k", rule("1/h").ban(HOUR, 2).unwrap());
            wait_until("Redis answers", || {
                wait!(limiter.available()).unwrap().source == Source::Redis
            });
            stall(&server);
            for _ in 0..4 {
                assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Assumed);
            }
            resume(&server);
            wait_until("nothing is left to send", || client.outage_counts().kept == 0);
            assert_eq!(server.connect().int("SW.AVAILABLE k 1/h"), 1);
            assert_eq!(server.connect().info_number("sw", "sw_denied"), 0.0);
        });
    }
}

#[test]
fn a_settlement_that_meets_a_stall_or_loses_its_reply_counts_once() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    with_both_clients!(vec![proxy.url()], brisk(Fallback::Open), |client, wait| {
        server.connect().run("FLUSHALL");
        let plan = Plan::from(limit("k", "1000/d").cost(800));
        let id =
            Client::open(server.url(), patient()).unwrap().hold(&plan).unwrap().1.unwrap().detach();
        let settle = |units| {
            let mut hold = wait!(client.resume(&plan, &id)).unwrap();
            hold.report("k", units).unwrap();
            wait!(hold.settle())
        };
        proxy.drop_next_reply_to("SW.");
        settle(70);
        wait_until("it is sent", || client.outage_counts().kept == 0);
        assert_eq!(used(&server, "k", "1000/d"), 70);

        server.signal("STOP");
        assert_eq!(settle(90), Settlement::Kept);
        server.signal("CONT");
        wait_until("it is sent", || client.outage_counts().kept == 0);
        assert_eq!(used(&server, "k", "1000/d"), 90);
    });
}

#[test]
fn a_callback_hears_of_each_start_and_end() {
    let mut server = Server::start();
    let options = Options { retry_interval: Duration::ZERO, ..patient_or(Fallback::Open) };
    with_both_clients!(vec![server.url()], options, |client, wait| {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let (events, inner) = (heard.clone(), client.clone());
        let client = client.on_outage(move |event| {
            let (OutageEvent::Started(outage) | OutageEvent::Ended(outage)) = event;
            let has_started = matches!(event, OutageEvent::Started(_));
            events.lock().unwrap().push((
                has_started,
                outage.server.clone(),
                inner.outages().len(),
            ));
        });
        let limiter = Limiter::new(&client, "k", config(9));
        for change in [Server::kill, Server::restart] {
            change(&mut server);
            (0..3).for_each(|_| assert!(wait!(limiter.try_acquire(1)).unwrap().is_admitted()));
        }
        let expected = [(true, address(&server), 1), (false, address(&server), 0)];
        assert_eq!(
            (&heard.lock().unwrap()[..], client.outage_counts().outages),
            (&expected[..], 1)
        );
    });
}

#[tokio::test]
async fn a_blocked_runtime_is_no_outage() {
    let server = Server::start();
    let client = AsyncClient::open(server.url(), hasty(Fallback::Closed)).unwrap();
    let limiter = Limiter::new(&client, "k", config(9));
    assert!(limiter.try_acquire(1).await.unwrap().is_admitted());
    // The call is queued, and its timeout passes before the runtime can send it.
    let block = async { std::thread::sleep(2 * SECOND + SECOND / 10) };
    let (decision, ()) = tokio::join!(biased; limiter.try_acquire(1), block);
    assert_eq!((decision.unwrap().source(), client.outage_counts().outages), (Source::Redis, 0));
}

#[tokio::test]
#[ignore = "slow: needs a burst that outlasts the timeout"]
async fn nor_is_a_burst_of_calls() {
    let server = Server::start();
    let client = AsyncClient::open(server.url(), hasty(Fallback::Closed)).unwrap();
    let mut calls = tokio::task::JoinSet::new();
    for limiter in vec![Limiter::new(&client, "k", rule("100000/h")); 100_000] {
        calls.spawn(async move { limiter.try_acquire(1).await.unwrap().is_admitted() });
    }
    assert!(calls.join_all().await.into_iter().all(|is_admitted| is_admitted));
}

#[test]
fn a_busy_server_is_an_outage_on_any_database() {
    let server = Server::with("busy-reply-threshold 1\nunixsocket limits.sock");
    let (mut script, mut admin) = (server.connect(), server.connect());
    let endless = redis::cmd("EVAL").arg("while true do end").arg(0).get_packed_command();
    script.send_packed_command(&endless).unwrap();
    wait_until("the server is busy", || admin.attempt::<()>("GET k").is_err());
    let socket = format!("unix://{}?db=2", server.dir().join("limits.sock").display());
    for url in [server.url() + "/2", server.url() + "/2?protocol=resp3", socket] {
        with_both_clients!(vec![url.clone()], patient_or(Fallback::Open), |client, wait| {
            let decision = wait!(Limiter::new(&client, "k", config(1)).try_acquire(1)).unwrap();
            assert_eq!(decision.source(), Source::Assumed);
            assert_eq!(client.outages()[0].cause.code(), Some("BUSY"));
        });
    }
}
