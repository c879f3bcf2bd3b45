//! Rules, bans, shadows and settling give the contract's answers on every backend.

use sliding_window_harness::Proxy;

use super::*;

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

/// `allowed`, `limit`, `remaining`, `wait_ms` and `banned_ms`.
fn fields(decision: Result<Decision, Error>) -> [u64; 5] {
    let decision = decision.unwrap();
    let (status, allowed) = (&decision.limits()[0], decision.is_admitted().into());
    let (details, wait) = (status.details.unwrap(), status.wait.unwrap());
    [allowed, details.limit, status.remaining, millis(wait), millis(details.banned)]
}

#[test]
fn windows_periods_and_bans() {
    on_every_backend!(|backend, wait| {
        let call = |key, config, at| {
            let limiter = Limiter::new(&backend, key, config);
            fields(wait!(limiter.submit(limiter.at(time(at)).request(1).details())))
        };
        let plan = Limiter::new(&backend, "plan", "20/m, 30 per Hour".parse().unwrap());
        let calls = [(0, 20), (30_000, 1), (60_000, 10), (120_000, 1)].map(|(at, cost)| {
            fields(wait!(plan.submit(plan.at(time(at)).request(cost).details())))
        });
        assert_eq!(calls[..2], [[1, 20, 0, 0, 0], [0, 20, 0, 30_000, 0]]);
        assert_eq!(calls[2..], [[1, 30, 0, 0, 0], [0, 30, 0, 3_480_000, 0]]);
        let windows = wait!(plan.at(time(90_000)).info(1)).unwrap().value;
        let windows = windows.iter().map(|it| (it.used, millis(it.next), it.store.as_str()));
        assert_eq!(Vec::from_iter(windows), [(10, 30_000, "packed"), (30, 3_510_000, "packed")]);

        // From 31 January 2027, the first month ends on 28 February.
        let (start, day) = (1_801_353_600_000, 86_400_000);
        let monthly = Config::parse("1/month").unwrap().fixed_from(time(start)).unwrap();
        assert_eq!(
            [call("quota", monthly, start), call("quota", monthly, start + day)].map(|it| it[3]),
            [0, 27 * day]
        );

        let lockout = Config::new(1, 60 * SECOND).unwrap().ban(HOUR, 2).unwrap();
        let login = Limiter::new(&backend, "login", lockout);
        let banned = [0, 100, 200, 100_200].map(|at| call("login", lockout, at)[4]);
        assert_eq!(banned, [0, 0, 3_600_000, 3_500_000]);
        let lifted = wait!(login.at(time(200_200)).ban(Duration::ZERO)).unwrap();
        assert_eq!((lifted.value, call("login", lockout, 200_200)[0]), (3400 * SECOND, 1));
        assert_eq!(wait!(login.at(time(400_000)).ban(HOUR)).unwrap().value, Duration::ZERO);
        let status = wait!(login.at(time(400_000)).status(1)).unwrap().value;
        assert_eq!((status.remaining, status.wait), (0, Some(HOUR)));
    });
}

#[test]
fn settling_leases_and_shadows() {
    on_every_backend!(|backend, wait| {
        for (key, config) in [("a", config(100)), ("b", config(100).weighted())] {
            let tokens = Limiter::new(&backend, key, config).at(time(0));
            let charge = || wait!(tokens.submit(tokens.request(40).id("x").details())).unwrap();
            assert_eq!(
                [charge(), charge()].map(|it| it.limits()[0].details.unwrap().repeat),
                [false, true]
            );
            let settle = |units| wait!(tokens.settle(&Receipt::new("x"), units)).unwrap();
            assert_eq!([25, 25, 130].map(settle), [40, 25, 25].map(Some));
            assert_eq!(wait!(tokens.status(1)).unwrap().value.details.unwrap().used, 130);
        }

        let leases = Limiter::new(&backend, "leases", config(1));
        let take = |id: &str, minutes: u64| {
            let request = leases.at(time(minutes * 60_000)).request(1).id(id).renew();
            wait!(leases.submit(request)).unwrap().is_admitted()
        };
        assert_eq!(
            [take("a", 0), take("a", 50), take("b", 60), take("b", 110)],
            [true, true, false, true]
        );

        let live = Limiter::new(&backend, "{t}live", config(2));
        let trial = Limiter::new(&backend, "{t}trial", config(1).shadow());
        let calls = [(); 3].map(|()| {
            let both = wait!(live.submit(live.request(1).and(trial.request(1).details()))).unwrap();
            (both.is_admitted(), both.limits()[1].details.unwrap().over)
        });
        assert_eq!(calls, [(true, false), (true, true), (false, true)]);
    });
}

#[test]
fn options_that_make_no_sense_are_refused_before_anything_is_sent() {
    let client = Client::open(nowhere().remove(0), Fallback::Open).unwrap();
    let parse = |rule| Config::parse(rule).unwrap();
    for (config, words) in [
        (config(1).shadow().ban(HOUR, 1).unwrap(), "SHADOW and BAN"),
        (config(1).scores(ScoreUnit::Seconds).weighted(), "SCORES and WEIGHTED"),
        (parse("1/month"), "needs FIXED"),
        (parse("1/s,9/m").fixed(), "one window"),
    ] {
        let error = Limiter::new(&client, "k", config).try_acquire(1).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(client.top(101).is_err() && client.outages().is_empty());
    assert!(Config::parse("5/M").unwrap_err().to_string().contains("minute or month"));
    assert!(["", "60", "1m 100"].iter().all(|rule| Config::parse(rule).is_err()));
    assert!(config(1).name("a b").is_err() && config(1).ban(HOUR, 0).is_err());
}

#[test]
fn a_scripts_sorted_set_is_shared_in_its_own_unit() {
    let server = Server::start();
    let (seconds, _): (u64, u64) = server.connect().query("TIME");
    server.connect().run(&format!("ZADD k {seconds} theirs"));
    server.connect().run("EXPIRE k 3600");
    let client = Client::open(server.url(), patient()).unwrap();
    assert!(
        Limiter::new(&client, "k", config(2))
            .try_acquire(1)
            .unwrap_err()
            .to_string()
            .contains("SCORES")
    );
    let limiter = Limiter::new(&client, "k", config(2).scores(ScoreUnit::Seconds).packed());
    assert_eq!([(); 2].map(|()| limiter.try_acquire(1).unwrap().is_admitted()), [true, false]);
    assert_eq!(limiter.info(1).unwrap().value[0].store, "zset");
}

#[test]
fn the_most_denied_keys_and_the_names_are_gathered_from_every_node() {
    let mut cluster;
    let options = patient_or(Fallback::Local { share: 1.0 });
    let urls = |cluster: &Cluster| {
        Vec::from_iter(cluster.urls().iter().map(|url| format!("{url}/?protocol=resp3")))
    };
    with_both_clients!(
        {
            cluster = Cluster::start();
            urls(&cluster)
        },
        options,
        |client, wait| {
            let deny = |key, times| {
                let limiter = Limiter::new(&client, key, config(0).name("api").unwrap());
                (0..times)
                    .for_each(|_| assert!(!wait!(limiter.try_acquire(1)).unwrap().is_admitted()));
            };
            let top = || {
                let Reading { value, source } = wait!(client.top(2)).unwrap();
                (Vec::from_iter(value.into_iter().map(|it| (it.key[0], it.denials))), source)
            };
            [("a", 3), ("b", 1), ("c", 2)].into_iter().for_each(|(key, times)| deny(key, times));
            assert_eq!(top(), (vec![(b'a', 3), (b'c', 2)], Source::Redis));
            assert_eq!(wait!(client.counts()).unwrap().value["api"].denied, 6);
            assert_eq!(
                wait!(Limiter::new(&client, "a", config(1)).info(1)).unwrap().value[0].store,
                "none"
            );

            cluster.nodes[1].kill();
            deny("c", 5);
            assert_eq!(top(), (vec![(b'c', 5), (b'a', 3)], Source::Local));
            assert_eq!(wait!(client.counts()).unwrap().value["api"].denied, 9);
        }
    );
}

#[test]
fn a_lost_reply_leaves_the_settled_usage_and_no_extra_strike() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    with_both_clients!(vec![proxy.url()], patient(), |client, wait| {
        server.connect().run("FLUSHALL");
        let tokens = Limiter::new(&client, "k", Config::parse("10000/d").unwrap());
        proxy.drop_next_reply_to("SW.");
        assert!(wait!(tokens.submit(tokens.request(4000).id("x"))).unwrap().is_admitted());
        proxy.drop_next_reply_to("SW.");
        wait!(tokens.settle(&Receipt::new("x"), 2000)).unwrap();
        assert_eq!(wait!(tokens.available()).unwrap().value, 8000);

        let login = Limiter::new(&client, "login", config(0).ban(HOUR, 2).unwrap());
        let banned = || wait!(login.info(1)).unwrap().value[0].banned > Duration::ZERO;
        proxy.drop_next_reply_to("SW.");
        let attempt = |id: &str| wait!(login.submit(login.request(1).id(id))).unwrap().source();
        assert_eq!((attempt("y"), banned()), (Source::Redis, false));
        assert_eq!((attempt("z"), banned()), (Source::Redis, true));
    });
    assert_eq!(proxy.dropped(), 6);
}

#[test]
fn a_fallback_takes_its_share_of_every_window_and_keeps_its_own_bans() {
    let mut server = Server::start();
    let options =
        Options { retry_interval: Duration::ZERO, ..patient_or(Fallback::Local { share: 0.25 }) };
    let client = Client::open(server.url(), options).unwrap();
    let limiter = Limiter::new(&client, "k", Config::parse("8/m,100/h").unwrap());
    server.kill();
    assert_eq!(Vec::from_iter(limiter.info(1).unwrap().value.iter().map(|it| it.limit)), [2, 25]);
    assert_eq!(limiter.ban(HOUR).unwrap().source, Source::Local);
    assert!(!limiter.try_acquire(1).unwrap().is_admitted());
    server.restart();
    assert_eq!(limiter.ban(Duration::ZERO).unwrap().source, Source::Redis);
    server.kill();
    assert!(limiter.try_acquire(1).unwrap().is_admitted());

    let closed = Client::open(server.url(), patient()).unwrap();
    let login = Limiter::new(&closed, "k", config(5).ban(5 * HOUR, 1).unwrap());
    assert_eq!(fields(login.submit(login.request(1).details())), [0, 0, 0, millis(HOUR), 0]);
    assert!(matches!(login.ban(HOUR), Err(Error::Unreachable)));
    assert!(Limiter::new(&closed, "k", config(5).shadow()).try_acquire(1).unwrap().is_admitted());
}
