//! A wrong setting is an error that names its cause, and never an outage.

use super::failover::Watched;
use super::*;

const OPEN: Fallback = Fallback::Open;

fn as_user(login: &str, urls: &[String]) -> Vec<String> {
    urls.iter().map(|url| url.replace("//", &format!("//{login}@"))).collect()
}

/// Checks the start-up check and a call, on a blocking and an async client made by `$constructor`.
macro_rules! assert_refused {
    ($constructor:ident($($argument:expr),*), $cause:expr) => {{
        let (plan, runtime) = (Plan::from(limit("k", "1/h")), Runtime::new().unwrap());
        let blocking = Client::$constructor($($argument),*, patient_or(OPEN)).unwrap();
        let not_blocking = AsyncClient::$constructor($($argument),*, patient_or(OPEN)).unwrap();
        for error in [
            blocking.check(&plan).unwrap_err(),
            blocking.charge(&plan).unwrap_err(),
            runtime.block_on(not_blocking.check(&plan)).unwrap_err(),
            runtime.block_on(not_blocking.charge(&plan)).unwrap_err(),
        ] {
            let words = error.to_string().to_lowercase();
            assert!(matches!(error, Error::Redis(_)) && words.contains($cause), "{words}");
        }
        assert_eq!(blocking.outage_counts().outages + not_blocking.outage_counts().outages, 0);
    }};
}

#[test]
fn on_one_server() {
    let (bare, server) = (Server::without_module(""), Server::start());
    let locked = Server::with("user reader on >secret ~* +@read");
    locked.connect().run("CONFIG SET requirepass secret");
    let login = |login| as_user(login, &[locked.url()]).remove(0);
    assert_refused!(open(bare.url()), "module");
    assert_refused!(open(locked.url()), "auth");
    assert_refused!(open(login(":wrong")), "password");
    assert_refused!(open(login("reader:secret")), "permission");
    assert_refused!(open(server.url() + "/99"), "db index");
    assert_refused!(cluster([server.url()]), "cluster support disabled");
    assert_refused!(sentinel([server.url()], "Limits"), "not a sentinel");
    server.connect().run("SET k hello");
    assert_refused!(open(server.url()), "wrongtype");
}

#[test]
fn on_a_cluster() {
    let cluster = Cluster::with(3, "user app on >secret ~* +sw.acquire");
    assert_refused!(open(cluster.nodes[0].url()), "cluster client");
    assert_refused!(cluster(as_user("app:secret", &cluster.urls())), "cluster|slots");
    cluster.nodes.iter().for_each(|node| node.connect().run("CONFIG SET requirepass secret"));
    assert_refused!(cluster(cluster.urls()), "auth");
    assert_refused!(cluster([nowhere(), as_user(":wrong", &cluster.urls())].concat()), "password");
}

#[test]
fn under_sentinel() {
    let mut watched = Watched::start();
    let sentinels = watched.sentinels();
    assert_refused!(open(watched.sentinel.url()), "sentinel");
    assert_refused!(sentinel(sentinels.clone(), "redis://app:wrong@Limits"), "password");
    assert_refused!(sentinel(as_user("nobody:wrong", &sentinels), "Limits"), "password");

    // A client that can no longer ask would never hear of the new primary.
    let options = Options { retry_interval: Duration::ZERO, ..patient_or(OPEN) };
    let client = Client::sentinel(sentinels, "Limits", options).unwrap();
    let plan = Plan::from(limit("k", "1/h"));
    assert_eq!(client.check(&plan).unwrap(), Source::Redis);
    assert_eq!(watched.primary.connect().int("DBSIZE"), 0);
    watched.sentinel.connect().run("ACL SETUSER default -sentinel");
    watched.primary.kill();
    wait_until("the call fails", || {
        client.charge(&plan).is_err_and(|error| error.to_string().contains("permission"))
    });
}

#[test]
fn an_outage_does_not_stop_a_program_from_starting() {
    with_both_clients!(nowhere(), patient(), |client, wait| {
        assert_eq!(wait!(client.check(&limit("k", "1/h").into())).unwrap(), Source::Assumed);
    });
}
