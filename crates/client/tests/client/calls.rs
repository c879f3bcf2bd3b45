use std::time::Instant;

use super::*;

fn every_call(nodes: &[Server]) {
    with_both_clients!(nodes.iter().map(Server::url).collect(), patient(), |client, wait| {
        nodes.iter().for_each(|node| node.connect().run("FLUSHALL"));
        let configs = [
            config(10),
            config(10).packed(),
            config(10).buckets(1).unwrap(),
            config(10).weighted(),
        ];
        for (index, config) in configs.into_iter().enumerate() {
            let limiter = Limiter::new(&client, format!("key{index}"), config).at(time(3_599_999));
            let Ok(Decision::Admitted(admitted)) = wait!(limiter.try_acquire(10)) else {
                panic!("denied")
            };
            assert_eq!(
                (admitted.delay, admitted.source, admitted.limits[0].remaining),
                (Duration::ZERO, Source::Redis, 0)
            );
            let Ok(Decision::Denied(denied)) = wait!(limiter.try_acquire(1)) else {
                panic!("admitted")
            };
            assert_eq!(
                denied.retry_after,
                Some(if index == 3 { Duration::from_millis(2) } else { HOUR })
            );
            assert_eq!(wait!(limiter.ttl(1)).unwrap().value, denied.retry_after);
            assert_eq!(wait!(limiter.ttl(11)).unwrap().value, None);
            assert_eq!(
                wait!(limiter.refund(admitted.limits[0].receipt.as_ref().unwrap(), 4)).unwrap(),
                4
            );
            assert_eq!(
                wait!(limiter.available()).unwrap(),
                Reading { value: 4, source: Source::Redis }
            );
        }

        let [wide, narrow] = [("{a}wide", 10), ("{a}narrow", 1)]
            .map(|(key, limit)| Limiter::new(&client, key, config(limit)).at(time(0)));
        let both = |id: &str| wide.request(2).id(id).and(narrow.request(1).id(id));
        assert!(wait!(wide.submit(both("first"))).unwrap().is_admitted());
        assert!(wait!(wide.submit(both("first"))).unwrap().is_admitted());
        let blocked = wait!(wide.submit(both("second"))).unwrap();
        assert_eq!(
            Vec::from_iter(blocked.limits().iter().map(|limit| limit.wait)),
            [Some(Duration::ZERO), Some(HOUR)]
        );
        let reserved = wait!(wide.submit(both("second").reserve(HOUR))).unwrap();
        assert!(matches!(reserved, Decision::Admitted(Admitted { delay: HOUR, .. })));
        // The booking is a whole window away, so it takes no room now.
        assert_eq!(wait!(wide.submit(both("third").force())).unwrap().limits()[0].remaining, 6);
        assert_eq!(wait!(wide.refund(&Receipt::new("second"), 9)).unwrap(), 2);
    });
}

#[test]
fn every_call_on_one_server() {
    every_call(&[Server::start()]);
}

#[test]
fn every_call_on_a_cluster() {
    every_call(&Cluster::start().nodes);
}

#[test]
fn acquire_sleeps_until_its_turn_or_is_denied_at_once() {
    let server = Server::start();
    with_both_clients!(vec![server.url()], patient(), |client, wait| {
        server.connect().run("FLUSHALL");
        let limiter = Limiter::new(&client, "k", config(1));
        assert!(wait!(limiter.at(time(0)).acquire(1, Duration::ZERO)).unwrap().is_admitted());
        assert!(!wait!(limiter.at(time(0)).acquire(1, HOUR / 2)).unwrap().is_admitted());
        let start = Instant::now();
        let decision = wait!(limiter.at(time(3_599_950)).acquire(1, HOUR)).unwrap();
        assert!(start.elapsed() >= Duration::from_millis(50));
        assert!(matches!(decision, Decision::Admitted(Admitted { delay: Duration::ZERO, .. })));
    });
}

#[test]
fn a_rate_becomes_a_limit() {
    assert_eq!(
        Config::from_rate(0.29, Duration::from_secs(100)).unwrap(),
        Config::new(29, Duration::from_secs(100)).unwrap()
    );
    assert_eq!(
        Config::from_rate(2.5, Duration::from_secs(3)).unwrap(),
        Config::new(7, Duration::from_secs(3)).unwrap()
    );
    for rate in [0.0, 0.1, -1.0, f64::NAN, f64::INFINITY] {
        assert!(Config::from_rate(rate, Duration::from_secs(1)).is_err(), "{rate}");
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    for window in [Duration::ZERO, Duration::from_micros(1500), Duration::MAX] {
        assert!(Config::new(1, window).unwrap_err().to_string().contains("window"));
    }
    assert!(config(1).buckets(3601).is_err());
    for share in [0.0, 1.5, f64::NAN] {
        assert!(Client::open(nowhere().remove(0), Fallback::Local { share }).is_err());
    }
    let client = Client::open(nowhere()[0].replace("//", "//:secret@"), Fallback::Open).unwrap();
    assert!(!format!("{client:?}").contains("secret"));
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_share_one_connection_and_get_exactly_the_limit() {
    let server = Server::start();
    let limiter =
        Limiter::new(&AsyncClient::open(server.url(), patient()).unwrap(), "k", config(70));
    let mut tasks = tokio::task::JoinSet::new();
    for limiter in vec![limiter.clone(); 200] {
        tasks.spawn(async move { limiter.try_acquire(1).await.unwrap().is_admitted() });
    }
    assert_eq!(tasks.join_all().await.into_iter().filter(|&admitted| admitted).count(), 70);
    assert_eq!(server.connect().text("CLIENT LIST").matches("cmd=sw.acquire").count(), 1);
}

#[test]
fn limits_of_two_backends_cannot_be_joined() {
    let (first, second) = (Server::start(), Server::start());
    let on =
        |url: String, key| Limiter::new(&Client::open(url, patient()).unwrap(), key, config(1));
    let (limiter, local) = (on(first.url(), "a"), Limiter::new(&Local::new(), "b", config(1)));
    for other in
        [on(second.url(), "b").request(1), on(first.url() + "/1", "b").request(1), local.request(1)]
    {
        let outcome = limiter.submit(limiter.request(1).and(other));
        assert!(matches!(outcome, Err(Error::MixedBackends)), "{outcome:?}");
    }
    let other_local = Limiter::new(&Local::new(), "c", config(1));
    assert!(local.submit(local.request(1).and(other_local.request(1))).is_err());

    let same_server = on(first.url(), "b").request(1);
    assert!(limiter.submit(limiter.request(1).and(same_server)).unwrap().is_admitted());
}

#[test]
fn a_user_needs_only_the_modules_commands() {
    let server = Server::with("user app on >secret ~* +sw.acquire +select");
    let open = Server::start();
    open.connect().run("ACL SETUSER default -@all +sw.acquire");
    let with_user = |query| server.url().replace("//", "//app:secret@") + query;
    for url in [with_user(""), with_user("/3?protocol=resp3"), open.url()] {
        with_both_clients!(vec![url.clone()], patient(), |client, wait| {
            assert!(
                wait!(Limiter::new(&client, "k", config(2)).try_acquire(1)).unwrap().is_admitted()
            );
        });
    }
}
