use sliding_window_harness::{Cluster, Server, command, free_port, wait_until};

use super::*;

fn quick(fallback: Fallback) -> Options {
    Options {
        timeout: Duration::from_millis(500),
        retry_interval: Duration::from_millis(20),
        ..fallback.into()
    }
}

const QUARTER: Fallback = Fallback::Local { share: 0.25 };

fn nowhere() -> Vec<String> {
    vec![format!("redis://127.0.0.1:{}", free_port())]
}

/// Takes the servers away and brings them back, once for each client.
fn outage(nodes: &mut [Server], stop: fn(&mut Server), start: fn(&mut Server)) {
    with_both_clients!(nodes.iter().map(Server::url).collect(), quick(QUARTER), |client, wait| {
        let limiter = Limiter::new(&client, "k", config(12));
        wait_until("Redis answers", || wait!(limiter.available()).unwrap().source == Source::Redis);
        let shared = wait!(limiter.submit(limiter.request(1).force())).unwrap().limits()[0]
            .receipt
            .clone()
            .unwrap();

        nodes.iter_mut().for_each(stop);
        let decisions = [(); 4].map(|()| wait!(limiter.try_acquire(1)).unwrap());
        assert!(decisions.iter().all(|decision| decision.source() == Source::Local));
        assert_eq!(decisions.each_ref().map(Decision::is_admitted), [true, true, true, false]);
        assert!(matches!(wait!(limiter.refund(&shared, 1)), Err(Error::Unreachable)));

        nodes.iter_mut().for_each(start);
        wait_until("the client returns to Redis", || {
            wait!(limiter.available()).unwrap().source == Source::Redis
        });
        assert_eq!(
            wait!(limiter.refund(decisions[0].limits()[0].receipt.as_ref().unwrap(), 1)).unwrap(),
            1
        );
    });
}

#[test]
fn a_stopped_server_is_stood_in_for_until_it_restarts() {
    outage(&mut [Server::start()], Server::kill, Server::restart);
}

#[test]
fn a_frozen_server_is_stood_in_for_until_it_thaws() {
    outage(&mut [Server::start()], |server| server.signal("STOP"), |server| server.signal("CONT"));
}

#[test]
fn a_stopped_cluster_is_stood_in_for() {
    outage(&mut Cluster::start().nodes, Server::kill, Server::restart);
}

#[test]
fn a_frozen_cluster_is_stood_in_for() {
    outage(&mut Cluster::start().nodes, |node| node.signal("STOP"), |node| node.signal("CONT"));
}

#[test]
fn only_the_first_call_of_an_outage_goes_to_redis() {
    let cluster = Cluster::start();
    for nodes in [&[Server::start()], &cluster.nodes[..]] {
        let options = Options { retry_interval: HOUR, ..quick(Fallback::Open) };
        let admitted = || {
            nodes.iter().map(|node| node.connect().info_number("sw", "sw_admitted")).sum::<f64>()
        };
        with_both_clients!(nodes.iter().map(Server::url).collect(), options, |client, wait| {
            let limiter = Limiter::new(&client, "k", config(1000));
            assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Redis);
            let before = admitted();
            nodes.iter().for_each(|node| node.signal("STOP"));
            let sources = [(); 100].map(|()| wait!(limiter.try_acquire(1)).unwrap().source());
            nodes.iter().for_each(|node| node.signal("CONT"));
            assert_eq!((sources, admitted() - before), ([Source::Assumed; 100], 1.0));
        });
    }
}

#[test]
fn failing_open_admits_and_failing_closed_denies() {
    with_both_clients!(nowhere(), quick(Fallback::Open), |client, wait| {
        let limiter = Limiter::new(&client, "k", config(1));
        for _ in 0..3 {
            let decision = wait!(limiter.try_acquire(1)).unwrap();
            assert!(
                decision.is_admitted()
                    && decision.source() == Source::Assumed
                    && decision.limits()[0].receipt.is_none()
            );
        }
        assert!(matches!(wait!(limiter.submit(limiter.request(1).id(""))), Err(Error::Invalid(_))));
    });
    with_both_clients!(nowhere(), quick(Fallback::Closed), |client, wait| {
        let limiter = Limiter::new(&client, "k", config(1));
        let Ok(Decision::Denied(denied)) = wait!(limiter.acquire(1, HOUR)) else {
            panic!("admitted")
        };
        assert_eq!(
            (denied.retry_after, denied.source),
            (Some(Duration::from_millis(20)), Source::Assumed)
        );
        assert_eq!(wait!(limiter.available()).unwrap().value, 0);
    });
}

#[test]
fn a_cost_over_the_share_waits_for_redis_and_one_over_the_limit_for_ever() {
    let limiter =
        Limiter::new(&Client::open(nowhere().remove(0), quick(QUARTER)).unwrap(), "k", config(12));
    assert_eq!(
        [3, 4, 13].map(|cost| limiter.ttl(cost).unwrap().value),
        [Some(Duration::ZERO), Some(Duration::from_millis(20)), None]
    );
}

#[test]
fn a_closed_idle_connection_is_no_outage() {
    let server = Server::start();
    with_both_clients!(vec![server.url()], patient(), |client, wait| {
        let limiter = Limiter::new(&client, "k", config(100));
        for _ in 0..3 {
            assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Redis);
            server.connect().run("CLIENT KILL TYPE normal");
        }
    });
}

#[test]
fn a_refusal_is_an_error_and_never_a_fallback() {
    let (bare, server, locked, cluster) =
        (Server::without_module(""), Server::start(), Server::start(), Cluster::start());
    server.connect().run("SET k hello");
    for node in cluster.nodes.iter().chain([&locked]) {
        command("CONFIG SET requirepass secret").exec(&mut *node.connect()).unwrap();
    }
    let with_password =
        |urls: Vec<String>| Vec::from_iter(urls.iter().map(|url| url.replace("//", "//:wrong@")));
    let cases = [
        vec![bare.url()],
        vec![server.url()],
        vec![locked.url()],
        with_password(vec![locked.url()]),
        cluster.urls(),
        with_password(cluster.urls()),
        // Not a cluster.
        vec![server.url(); 2],
    ];
    for urls in cases {
        with_both_clients!(
            urls.clone(),
            Options { fallback: Fallback::Open, ..patient() },
            |client, wait| {
                let outcome = wait!(Limiter::new(&client, "k", config(1)).try_acquire(1));
                assert!(matches!(outcome, Err(Error::Redis(_))), "{urls:?}: {outcome:?}");
            }
        );
    }
}
