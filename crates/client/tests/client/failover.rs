//! Sentinel, and servers that are up but take no writes.

use sliding_window_harness::{load_line, module};

use super::*;

pub struct Watched {
    pub primary: Server,
    replica: Server,
    pub sentinel: Server,
}

impl Watched {
    /// The servers have a user `app`, and the sentinel has none.
    pub fn start() -> Self {
        let user = "user app on >secret ~* +@all\n";
        let primary = Server::with(user);
        let replica = primary.replica(&(load_line(module()) + user));
        let config = format!(
            "sentinel monitor Limits 127.0.0.1 {} 1\n\
             sentinel down-after-milliseconds Limits 2000\n\
             sentinel failover-timeout Limits 5000",
            primary.port
        );
        let sentinel = Server::launch(&Server::program(), &config, &["--sentinel"]);
        wait_until("the sentinel sees the replica", || {
            let replicas: Vec<Vec<String>> = sentinel.connect().query("SENTINEL REPLICAS Limits");
            replicas.concat().windows(2).any(|pair| pair == ["master-link-status", "ok"])
        });
        Self { primary, replica, sentinel }
    }

    /// The first sentinel is gone.
    pub fn sentinels(&self) -> [String; 2] {
        [format!("redis://127.0.0.1:{}", free_port()), self.sentinel.url()]
    }
}

fn follows_a_failover(stop: fn(&mut Server)) {
    let mut watched = Watched::start();
    let (primary, options) = ("redis://app:secret@Limits/2", hasty(Fallback::Open));
    let client = Client::sentinel(watched.sentinels(), primary, options).unwrap();
    let async_client = AsyncClient::sentinel(watched.sentinels(), primary, options).unwrap();
    let runtime = Runtime::new().unwrap();
    let admitted = || {
        let by_async = Limiter::new(&async_client, "k", config(2));
        [
            Limiter::new(&client, "k", config(2)).try_acquire(1),
            runtime.block_on(by_async.try_acquire(1)),
        ]
        .map(|decision| decision.unwrap().is_admitted())
    };
    assert_eq!([admitted(), admitted()], [[true; 2], [false; 2]]);
    assert_eq!(watched.primary.connect().text("CLIENT LIST").matches("user=app").count(), 2);
    assert_eq!(watched.primary.connect_with("/2").int("EXISTS k"), 1);

    watched.primary.sync(&watched.replica);
    // A hold that was taken on the old primary is settled on the new one.
    let (_, hold) = client.hold(&limit("tokens", "100/h").into()).unwrap();
    let mut hold = hold.unwrap();
    hold.report("tokens", 70).unwrap();
    stop(&mut watched.primary);
    drop(hold);
    wait_until("the new primary enforces the limit", || admitted() == [false; 2]);
    assert!(client.outages().is_empty() && async_client.outages().is_empty());
    assert_eq!(watched.replica.connect().info("replication", "role").unwrap(), "master");
    let mut replica = watched.replica.connect_with("/2");
    wait_until("the hold is settled", || replica.int("SW.AVAILABLE tokens 100/h") == 30);
}

#[test]
fn a_sentinel_client_follows_the_failover_of_a_killed_primary() {
    follows_a_failover(Server::kill);
}

#[test]
#[ignore = "slow: sits out Sentinel's timers and several timeouts"]
fn a_sentinel_client_follows_the_failover_of_a_frozen_primary() {
    follows_a_failover(|primary| primary.signal("STOP"));
}

#[test]
fn a_paused_primary_gets_back_a_charge_that_timed_out() {
    let watched = Watched::start();
    // A paused server does not answer the sentinel's own writes, and must not be replaced for that.
    watched.sentinel.connect().run("SENTINEL SET Limits down-after-milliseconds 600000");
    let client = Client::sentinel(watched.sentinels(), "Limits", brisk(Fallback::Closed)).unwrap();
    let (limiter, mut admin) = (Limiter::new(&client, "k", config(9)), watched.primary.connect());
    wait_until("Redis answers", || limiter.available().unwrap().source == Source::Redis);
    admin.run("CLIENT PAUSE 120000 WRITE");
    assert!(!limiter.try_acquire(1).unwrap().is_admitted());
    admin.run("CLIENT UNPAUSE");
    wait_until("it is charged and given back", || {
        admin.info_number("sw", "sw_admitted") == 1.0 && used(&watched.primary, "k", "9/h") == 0
    });
}

#[test]
fn a_wrong_name_is_an_error_and_a_lost_sentinel_is_no_outage() {
    let mut watched = Watched::start();
    let limiter = |name| {
        let client = Client::sentinel(watched.sentinels(), name, patient()).unwrap();
        Limiter::new(&client, "k", config(5))
    };
    let (wrong, right) = (limiter("Limtis"), limiter("Limits"));
    assert!(wrong.try_acquire(1).unwrap_err().to_string().contains("Limtis"));
    assert!(right.try_acquire(1).unwrap().is_admitted());
    watched.sentinel.kill();
    watched.primary.connect().run("CLIENT KILL TYPE normal");
    assert!(right.try_acquire(1).unwrap().is_admitted());
}

#[test]
fn a_server_that_takes_no_writes_is_an_outage_until_it_takes_one() {
    let demote = format!("REPLICAOF 127.0.0.1 {}", free_port());
    for (code, start, end) in [
        ("OOM", "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("NOREPLICAS", "CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
        ("READONLY", &demote, "REPLICAOF NO ONE"),
    ] {
        let server = Server::start();
        let options = Options { retry_interval: Duration::ZERO, ..patient_or(Fallback::Open) };
        with_both_clients!(vec![server.url()], options, |client, wait| {
            let (limiter, mut admin) = (Limiter::new(&client, "k", config(9)), server.connect());
            assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Redis);
            let connections = admin.info_number("stats", "total_connections_received");

            admin.run(start);
            assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Assumed);
            let opened = admin.info_number("stats", "total_connections_received") - connections;
            assert_eq!(opened, f64::from(code == "READONLY"));
            assert_eq!(wait!(limiter.available()).unwrap().source, Source::Redis);
            assert_eq!(client.outages()[0].cause.code(), Some(code));

            admin.run(end);
            assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Redis);
            assert!(client.outages().is_empty());
        });
    }
}

/// A link to a Unix socket stands for a name or a proxy that is pointed at the new primary.
#[test]
fn a_failover_behind_one_address_is_followed_at_once() {
    let socket = "unixsocket limits.sock\n";
    let primary = Server::with(socket);
    let replica = primary.replica(&(load_line(module()) + socket));
    let (address, mut servers) = (primary.dir().join("primary.sock"), [&primary, &replica]);
    let point_at = |server: &Server| {
        _ = std::fs::remove_file(&address);
        std::os::unix::fs::symlink(server.dir().join("limits.sock"), &address).unwrap();
    };
    point_at(&primary);
    with_both_clients!(vec![format!("unix://{}", address.display())], patient(), |client, wait| {
        let [old, new] = servers;
        old.connect().run("FLUSHALL");
        let limiter = Limiter::new(&client, "k", config(5));
        assert_eq!(wait!(limiter.try_acquire(1)).unwrap().limits()[0].remaining, 4);
        old.sync(new);
        old.connect().run("FAILOVER");
        wait_until("the roles have changed", || {
            let mut old = old.connect();
            old.info("replication", "master_failover_state").unwrap() == "no-failover"
                && old.info("replication", "role").unwrap() == "slave"
        });
        point_at(new);
        let decision = wait!(limiter.try_acquire(1)).unwrap();
        assert_eq!((decision.source(), decision.limits()[0].remaining), (Source::Redis, 3));
        assert_eq!(client.outage_counts().outages, 0);
        servers.reverse();
    });
}
