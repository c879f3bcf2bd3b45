use super::*;

const QUARTER: Fallback = Fallback::Local { share: 0.25 };

/// Takes the servers away and brings them back, once for each client.
fn outage(nodes: &mut [Server], stop: fn(&mut Server), start: fn(&mut Server)) {
    with_both_clients!(nodes.iter().map(Server::url).collect(), hasty(QUARTER), |client, wait| {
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
#[ignore = "slow: waits for a cluster to form three times"]
fn a_stopped_cluster_is_stood_in_for() {
    outage(&mut Cluster::start().nodes, Server::kill, Server::restart);
}

#[test]
#[ignore = "slow: sits out several timeouts"]
fn a_frozen_cluster_is_stood_in_for() {
    outage(&mut Cluster::start().nodes, |node| node.signal("STOP"), |node| node.signal("CONT"));
}

#[test]
fn only_the_first_call_of_an_outage_goes_to_redis() {
    let cluster = Cluster::start();
    for nodes in [&[Server::start()], &cluster.nodes[..]] {
        let options = Options { retry_interval: HOUR, ..hasty(Fallback::Open) };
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
    with_both_clients!(nowhere(), hasty(Fallback::Open), |client, wait| {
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
    with_both_clients!(nowhere(), hasty(Fallback::Closed), |client, wait| {
        let limiter = Limiter::new(&client, "k", config(1));
        let Ok(Decision::Denied(denied)) = wait!(limiter.try_acquire(1)) else {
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
        Limiter::new(&Client::open(nowhere().remove(0), hasty(QUARTER)).unwrap(), "k", config(12));
    assert_eq!(
        [3, 4, 13].map(|cost| limiter.ttl(cost).unwrap().value),
        [Some(Duration::ZERO), Some(Duration::from_millis(20)), None]
    );
}

#[test]
fn an_outage_is_logged_once_at_each_end_and_gives_its_cause() {
    let mut server = Server::start();
    let options = Options { retry_interval: Duration::ZERO, ..patient_or(Fallback::Open) };
    with_both_clients!(
        vec![server.url().replace("//", "//default:secret@")],
        options,
        |client, wait| {
            let (limiter, earlier) = (Limiter::new(&client, "k", config(9)), logged(&server).len());
            server.kill();
            for _ in 0..3 {
                assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Assumed);
            }
            let [outage] = &client.outages()[..] else { panic!("not one outage") };
            assert!(outage.server == address(&server) && outage.cause.is_connection_refusal());

            server.restart();
            assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Redis);
            assert!(client.outages().is_empty());
            let [start, end] = &logged(&server)[earlier..] else { panic!("{:?}", logged(&server)) };
            assert!(
                start.contains("WARN") && start.contains("refused") && !start.contains("secret")
            );
            assert!(end.contains("outage ended"));
        }
    );
}

#[test]
fn mistyped_addresses_are_named_in_the_outage() {
    for urls in [nowhere(), [nowhere(), nowhere()].concat()] {
        with_both_clients!(urls.clone(), patient_or(Fallback::Open), |client, wait| {
            assert!(
                wait!(Limiter::new(&client, "k", config(1)).try_acquire(1)).unwrap().is_admitted()
            );
            let outage = client.outages()[0].to_string();
            assert!(urls.iter().all(|url| outage.contains(&url["redis://".len()..])), "{outage}");
            assert!(outage.contains("refused"), "{outage}");
        });
    }
}

#[test]
fn a_lease_taken_in_an_outage_is_released_by_its_id_during_it_and_after() {
    let mut server = Server::start();
    let options = Options { retry_interval: Duration::ZERO, ..patient_or(QUARTER) };
    with_both_clients!(vec![server.url()], options, |client, wait| {
        let leases = Limiter::new(&client, "k", config(4));
        let take = |id: &str| wait!(leases.submit(leases.request(1).id(id))).unwrap().is_admitted();
        let release = |id: &str| wait!(leases.refund(&Receipt::new(id), 1)).unwrap();
        server.kill();
        assert_eq!((take("a"), take("b"), release("a"), take("b")), (true, false, 1, true));
        server.restart();
        // Now it is held in both places.
        assert_eq!((take("b"), release("b")), (true, 1));
        assert_eq!(wait!(leases.available()).unwrap().value, 4);
        server.kill();
        assert!(take("c"));
    });
}

#[tokio::test]
async fn a_client_with_its_own_connections_shares_the_local_counts() {
    let mut server = Server::start();
    let first = AsyncClient::open(server.url(), patient_or(QUARTER)).unwrap();
    let limiters =
        [first.with_own_connections(), first].map(|it| Limiter::new(&it, "k", config(4)));
    for limiter in &limiters {
        assert_eq!(limiter.try_acquire(1).await.unwrap().source(), Source::Redis);
    }
    assert_eq!(server.connect().text("CLIENT LIST").matches("cmd=sw.acquire").count(), 2);
    server.kill();
    for (limiter, is_admitted) in limiters.iter().zip([true, false]) {
        assert_eq!(limiter.try_acquire(1).await.unwrap().is_admitted(), is_admitted);
    }
}
