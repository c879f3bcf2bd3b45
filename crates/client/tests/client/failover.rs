//! Sentinel, and servers that are up but take no writes.

use sliding_window_harness::{Server, free_port, load_line, module, wait_until};

use super::*;

struct Watched {
    primary: Server,
    replica: Server,
    sentinel: Server,
}

impl Watched {
    /// The servers have a user `app`, and the sentinel has none.
    fn start() -> Self {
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
    fn sentinels(&self) -> [String; 2] {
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
    stop(&mut watched.primary);
    wait_until("the new primary enforces the limit", || admitted() == [false; 2]);
    assert!(client.outages().is_empty() && async_client.outages().is_empty());
    assert_eq!(watched.replica.connect().info("replication", "role").unwrap(), "master");
}

#[test]
fn a_sentinel_client_follows_the_failover_of_a_killed_primary() {
    follows_a_failover(Server::kill);
}

#[test]
fn a_sentinel_client_follows_the_failover_of_a_frozen_primary() {
    follows_a_failover(|primary| primary.signal("STOP"));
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
