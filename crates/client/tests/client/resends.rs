//! Closed connections and lost replies: nothing counts twice, and nothing is an outage.

use sliding_window_harness::Proxy;

use super::*;

#[test]
fn a_closed_idle_connection_is_noticed_before_anything_is_sent() {
    let (server, cluster) = ([Server::start()], Cluster::start());
    for nodes in [&server, &cluster.nodes[..]] {
        let run = |line| nodes.iter().for_each(|node| node.connect().run(line));
        with_both_clients!(nodes.iter().map(Server::url).collect(), patient(), |client, wait| {
            run("FLUSHALL");
            let limiter = Limiter::new(&client, "k", config(100));
            for remaining in [90, 84, 78] {
                let charge = wait!(limiter.try_acquire(10)).unwrap().limits()[0].clone();
                assert_eq!(charge.remaining, remaining);
                run("CLIENT KILL TYPE normal");
                assert_eq!(wait!(limiter.refund(&charge.receipt.unwrap(), 4)).unwrap(), 4);
                run("CLIENT KILL TYPE normal");
            }
        });
    }
}

/// A Unix socket takes the same path through the client as TLS.
#[test]
fn so_is_one_that_timed_out_on_a_unix_socket() {
    let server = Server::with("unixsocket limits.sock\ntimeout 1");
    let url = format!("unix://{}", server.dir().join("limits.sock").display());
    with_both_clients!(vec![url.clone()], patient(), |client, wait| {
        let limiter = Limiter::new(&client, "k", config(100));
        let receipt = wait!(limiter.try_acquire(10)).unwrap().limits()[0].receipt.clone().unwrap();
        wait_until("the server closes it", || {
            !server.connect().text("CLIENT LIST").contains("limits.sock")
        });
        assert_eq!(wait!(limiter.refund(&receipt, 4)).unwrap(), 4);
    });
}

#[test]
fn a_call_whose_reply_is_lost_is_sent_again_only_if_that_is_free() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    with_both_clients!(vec![proxy.url()], patient_or(Fallback::Open), |client, wait| {
        server.connect().run("FLUSHALL");
        let [limiter, other] = ["k", "other"].map(|key| Limiter::new(&client, key, config(100)));
        let (ten, mut left) = (|| limiter.request(10), 100);
        for (request, source) in [
            (ten(), Source::Assumed),
            (ten().force(), Source::Assumed),
            (ten().reserve(HOUR), Source::Assumed),
            (ten().id("a").and(other.request(1)), Source::Assumed),
            (ten().id("b"), Source::Redis),
            (ten().id("c").and(other.request(1).id("c")).force(), Source::Redis),
        ] {
            proxy.drop_next_reply_to("SW.");
            assert_eq!(wait!(limiter.submit(request)).unwrap().source(), source);
            left -= 10;
            proxy.drop_next_reply_to("SW.");
            let available = wait!(limiter.available()).unwrap();
            assert_eq!(available, Reading { value: left, source: Source::Redis });
        }
        proxy.drop_next_reply_to("SW.");
        assert!(matches!(wait!(limiter.refund(&Receipt::new("b"), 3)), Err(Error::Unreachable)));
        assert_eq!(wait!(limiter.available()).unwrap().value, left + 3);
        assert!(client.outages().is_empty());
    });
    assert_eq!(proxy.dropped(), 26);
}

#[tokio::test]
async fn charges_in_flight_on_a_connection_that_drops_count_at_most_once() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    let client = AsyncClient::open(proxy.url(), patient()).unwrap();
    let mut tasks = tokio::task::JoinSet::new();
    proxy.drop_next_reply_to("SW.");
    for key in 0..100 {
        let limiter = Limiter::new(&client, key.to_string(), config(5));
        tasks.spawn(async move { limiter.submit(limiter.request(1).force()).await.unwrap() });
    }
    assert!(tasks.join_all().await.iter().any(|decision| decision.source() == Source::Assumed));
    let left = server.connect().pipeline::<u64>((0..100).map(|k| format!("SW.AVAILABLE {k} 1h 5")));
    assert_eq!(left.iter().min(), Some(&4));
}

#[test]
fn a_proxy_with_no_server_behind_it_is_an_outage() {
    let mut server = Server::start();
    let proxy = Proxy::start(&server);
    server.kill();
    with_both_clients!(vec![proxy.url()], patient(), |client, wait| {
        let decision = wait!(Limiter::new(&client, "k", config(1)).try_acquire(1)).unwrap();
        assert_eq!((decision.source(), client.outages().len()), (Source::Assumed, 1));
    });
}

#[test]
fn an_async_client_outlives_a_runtime() {
    let server = Server::start();
    let client = AsyncClient::open(server.url(), patient()).unwrap();
    let limiter = Limiter::new(&client, "k", config(2));
    for _ in 0..2 {
        assert!(Runtime::new().unwrap().block_on(limiter.try_acquire(1)).unwrap().is_admitted());
    }
}
