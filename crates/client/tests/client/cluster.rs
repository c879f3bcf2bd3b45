//! Trouble with one node or one slot leaves the others alone.

use super::*;

/// Keys of the first, second and third node.
const KEYS: [&str; 3] = ["b", "c", "a"];

/// A cluster whose nodes go on serving while one is away.
fn cluster() -> Cluster {
    let cluster = Cluster::start();
    for node in &cluster.nodes {
        node.connect().run("CONFIG SET cluster-require-full-coverage no");
    }
    cluster
}

fn id_of(node: &Server) -> String {
    node.connect().text("CLUSTER MYID")
}

fn replica_of(primary: &Server, cluster: &Cluster) -> Server {
    let replica = Server::with("cluster-enabled yes\ncluster-port {bus-port}");
    let (_, bus_port): (String, u16) = replica.connect().query("CONFIG GET cluster-port");
    for node in &cluster.nodes {
        node.connect().run(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", replica.port));
    }
    let replicate = format!("CLUSTER REPLICATE {}", id_of(primary));
    wait_until("the replica joins", || replica.connect().attempt::<()>(&replicate).is_ok());
    wait_until("the replica knows every slot", || {
        replica.connect().text("CLUSTER INFO").contains("cluster_state:ok")
    });
    primary.sync(&replica);
    replica
}

fn only_its_keys_fall_back(stop: fn(&mut Server), start: fn(&mut Server)) {
    let mut cluster = cluster();
    with_both_clients!(cluster.urls(), hasty(Fallback::Open), |client, wait| {
        let limiters = KEYS.map(|key| Limiter::new(&client, key, config(0)));
        let sources = || limiters.each_ref().map(|it| wait!(it.try_acquire(1)).unwrap().source());
        wait_until("all nodes answer", || sources() == [Source::Redis; 3]);

        stop(&mut cluster.nodes[1]);
        assert_eq!(sources(), [Source::Redis, Source::Assumed, Source::Redis]);
        let since = client.outages()[0].since;
        assert_eq!(sources(), [Source::Redis, Source::Assumed, Source::Redis]);
        let [outage] = &client.outages()[..] else { panic!("{:?}", client.outages()) };
        assert_eq!((&outage.server, outage.since), (&address(&cluster.nodes[1]), since));

        start(&mut cluster.nodes[1]);
        wait_until("the node is back", || sources() == [Source::Redis; 3]);
        assert!(client.outages().is_empty());
    });
}

#[test]
fn a_killed_node_is_an_outage_for_its_own_keys() {
    only_its_keys_fall_back(Server::kill, Server::restart);
}

#[test]
fn a_frozen_node_is_an_outage_for_its_own_keys() {
    only_its_keys_fall_back(|node| node.signal("STOP"), |node| node.signal("CONT"));
}

#[test]
#[ignore = "slow: sits out several timeouts"]
fn a_frozen_seed_holds_up_neither_a_new_client_nor_its_own_failover() {
    let mut cluster;
    with_both_clients!(
        {
            cluster = self::cluster();
            cluster.urls()
        },
        hasty(Fallback::Open),
        |client, wait| {
            let (primary, replica) = (&cluster.nodes[0], replica_of(&cluster.nodes[0], &cluster));
            primary.connect().run("SW.ACQUIRE b 1h 1");
            primary.sync(&replica);
            primary.signal("STOP");
            let [frozen, healthy, _] = KEYS.map(|key| Limiter::new(&client, key, config(1)));
            assert_eq!(wait!(healthy.try_acquire(1)).unwrap().source(), Source::Redis);
            assert_eq!(wait!(frozen.try_acquire(1)).unwrap().source(), Source::Assumed);

            replica.connect().run("CLUSTER FAILOVER TAKEOVER");
            wait_until("the replica enforces the limit", || {
                !wait!(frozen.try_acquire(1)).unwrap().is_admitted()
            });
            assert!(client.outages().is_empty());
            assert!(logged(primary).last().unwrap().contains("another server has its keys"));
        }
    );
}

#[test]
fn a_migrating_slot_fails_only_the_calls_that_it_cannot_serve() {
    let cluster = cluster();
    let (from, to) = (&cluster.nodes[0], &cluster.nodes[1]);
    let slot = from.connect().int("CLUSTER KEYSLOT b");
    from.connect().run("SW.ACQUIRE {b}old 1h 5");
    // In another slot of the same node.
    from.connect().run("SW.ACQUIRE f 1h 1");
    to.connect().run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id_of(from)));
    from.connect().run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id_of(to)));

    let mut left = 5;
    with_both_clients!(cluster.urls(), patient_or(Fallback::Open), |client, wait| {
        let [old, new, other, single] = ["{b}old", "{b}new", "{b}other", "{b}single"]
            .map(|key| Limiter::new(&client, key, config(5)));
        for first in [&old, &other] {
            let decision = wait!(new.submit(first.request(1).and(new.request(1)))).unwrap();
            assert_eq!(decision.source(), Source::Assumed);
            let full = wait!(Limiter::new(&client, "f", config(1)).try_acquire(1)).unwrap();
            assert_eq!((full.is_admitted(), full.source()), (false, Source::Redis));
        }
        let asked = wait!(single.try_acquire(1)).unwrap();
        left -= 1;
        assert_eq!((asked.source(), asked.limits()[0].remaining), (Source::Redis, left));
        assert!(client.outages().is_empty());
    });
    assert!(logged(from).iter().any(|line| line.contains("one call failed")));
}

#[test]
fn a_slot_that_has_moved_is_followed() {
    let cluster = cluster();
    let slot = cluster.nodes[0].connect().int("CLUSTER KEYSLOT b");
    let mut owner = 0;
    with_both_clients!(cluster.urls(), patient(), |client, wait| {
        let limiter = Limiter::new(&client, "b", config(5));
        assert_eq!(wait!(limiter.available()).unwrap().value, 5);
        owner += 1;
        let to = &cluster.nodes[owner];
        to.connect().run(&format!("CLUSTER SETSLOT {slot} NODE {}", id_of(to)));
        to.connect().run("CLUSTER BUMPEPOCH");
        wait_until("all nodes know", || {
            let moved = |node: &Server| node.connect().attempt::<()>("GET b").err();
            let errors = cluster.nodes.iter().filter_map(moved);
            errors.filter(|error| error.to_string().ends_with(&address(to))).count() == 2
        });
        assert_eq!(wait!(limiter.try_acquire(1)).unwrap().source(), Source::Redis);
        assert_eq!(to.connect().int("DEL b"), 1);
    });
}
