//! Programs written from the manual of release 0.1.0. They must pass without being edited.

use std::time::{Duration, SystemTime};

use sliding_window_client::{
    AsyncClient, Backend, Client, Config, Decision, Error, Fallback, Limiter, Local, Options,
    Receipt, Source,
};
use sliding_window_harness::{Cluster, Server};

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn the_first_example() -> Result<(), Error> {
    let server = Server::start();
    let fallback = Fallback::Local { share: 0.25 };
    let client = Client::open(server.url(), Options { timeout: MINUTE, ..fallback.into() })?;
    let limiter = Limiter::new(&client, "user:42", Config::new(100, Duration::from_secs(60))?);

    let printed = match limiter.try_acquire(1)? {
        Decision::Admitted(admitted) => format!("{} left", admitted.limits[0].remaining),
        Decision::Denied(denied) => format!("retry after {:?}", denied.retry_after),
    };
    assert_eq!(printed, "99 left");
    assert_eq!(server.connect().text("TYPE user:42"), "zset");
    Ok(())
}

fn the_second_example_and_the_table(backend: &impl Backend) -> Result<(), Error> {
    let requests = Limiter::new(backend, "{team}:requests", Config::new(100, MINUTE)?);
    let tokens = Limiter::new(backend, "{team}:tokens", Config::new(50_000, MINUTE)?.packed());
    if let Decision::Admitted(admitted) =
        requests.submit(requests.request(1).and(tokens.request(4000)))?
        && let Some(receipt) = &admitted.limits[1].receipt
    {
        tokens.refund(receipt, 1500)?;
    }
    assert_eq!(tokens.available()?.value, 47_500);

    let config = Config::from_rate(0.5, MINUTE)?;
    for (key, config) in [("a", config), ("b", config.buckets(6)?), ("c", config.weighted())] {
        let limiter = Limiter::new(backend, key, config).at(SystemTime::UNIX_EPOCH);
        assert!(limiter.submit(limiter.request(31).force())?.is_admitted());
        assert!(limiter.ttl(1)?.value > Some(Duration::ZERO));
    }
    let jobs = Limiter::new(backend, "jobs", config);
    assert!(jobs.acquire(1, MINUTE)?.is_admitted());
    assert!(jobs.submit(jobs.request(2).id("job").reserve(MINUTE))?.is_admitted());
    assert_eq!(jobs.refund(&Receipt::new("job"), 2)?, 2);
    Ok(())
}

#[test]
fn every_call_on_every_blocking_backend() -> Result<(), Error> {
    let (server, cluster) = (Server::start(), Cluster::start());
    let options = Options {
        fallback: Fallback::Closed,
        timeout: MINUTE,
        retry_interval: MINUTE,
        local_memory: 1 << 20,
    };
    the_second_example_and_the_table(&Local::new())?;
    the_second_example_and_the_table(&Client::open(server.url(), options)?)?;
    the_second_example_and_the_table(&Client::cluster(cluster.urls(), options)?)
}

#[tokio::test]
async fn async_calls_in_spawned_tasks_and_blocking_calls_beside_them() -> Result<(), Error> {
    let (server, config) = (Server::start(), Config::new(5, MINUTE)?);
    let options = Options { timeout: MINUTE, ..Fallback::Open.into() };
    let limiter = Limiter::new(&AsyncClient::open(server.url(), options)?, "k", config);
    let task = tokio::spawn(async move {
        let receipt = limiter.acquire(3, MINUTE).await?.limits()[0].receipt.clone();
        limiter.refund(&receipt.expect("it was admitted"), 1).await?;
        assert_eq!(limiter.ttl(1).await?.value, Some(Duration::ZERO));
        assert_eq!(limiter.available().await?.value, 3);
        limiter.try_acquire(1).await
    });
    assert_eq!(task.await.unwrap()?.source(), Source::Redis);
    let blocking = Limiter::new(&Client::open(server.url(), options)?, "k", config);
    assert_eq!(blocking.available()?.value, 2);
    Ok(())
}
