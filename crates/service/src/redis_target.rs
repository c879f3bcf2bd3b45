//! The forms of `--redis`. No message quotes one, since it may hold a password.

use sliding_window_client::{AsyncClient, Limit, Local, Options, Source};

use crate::Fault;

const FORMS: &str = "--redis takes `memory`, or a URL that starts with redis://, rediss://, unix://, \
    redis+cluster:// or redis+sentinel://";

/// A client for `target`. Nothing connects yet.
pub fn open(
    target: &str,
    sentinel_auth: Option<&str>,
    options: Options,
) -> Result<AsyncClient, Fault> {
    let target = target.trim();
    if target == "memory" {
        return Ok(Local::new().into());
    }
    let (scheme, rest) = target.split_once("://").ok_or(FORMS)?;
    let (auth, place) = rest.rsplit_once('@').map_or((None, rest), |it| (Some(it.0), it.1));
    // Such a password would be read as a host, which the log then names.
    if !scheme.ends_with("unix") && auth.is_some_and(|auth| auth.contains(['/', '?', '#'])) {
        return Err("in the password of --redis, write / as %2F, ? as %3F and # as %23".into());
    }
    let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
    let (transport, topology) = scheme.split_once('+').unwrap_or((scheme, ""));
    let url = |auth: Option<&str>, place: &str| match auth {
        None => format!("{transport}://{place}"),
        Some(auth) if auth.contains(':') => format!("{transport}://{auth}@{place}"),
        Some(password) => format!("{transport}://:{password}@{place}"),
    };
    let client = match (transport, topology) {
        ("unix", "") | ("redis", "unix") => AsyncClient::open(target, options),
        ("redis" | "rediss", "") if !hosts.contains(',') => {
            AsyncClient::open(url(auth, place), options)
        }
        ("redis" | "rediss", "cluster") if matches!(path, "" | "0") => {
            AsyncClient::cluster(hosts.split(',').map(|host| url(auth, host)), options)
        }
        ("redis" | "rediss", "sentinel") if !path.is_empty() => {
            let sentinels = hosts.split(',').map(|host| url(sentinel_auth, host));
            AsyncClient::sentinel(sentinels, &url(auth, path), options)
        }
        ("redis" | "rediss", "cluster") => return Err("a cluster has only database 0".into()),
        ("redis" | "rediss", "sentinel") => {
            return Err("--redis needs the primary's name after the sentinels: /NAME".into());
        }
        _ => return Err(FORMS.into()),
    };
    client.map_err(|cause| format!("cannot use --redis: {cause}").into())
}

/// Fails for a wrong password, permission or server. An outage is no failure: it has a policy.
pub async fn check(client: &AsyncClient, key_prefix: &str) -> Result<Source, Fault> {
    let probe = Limit::new(format!("{key_prefix}check"), "1/s".parse()?);
    client.check(&probe.into()).await.map_err(|cause| format!("cannot use Redis: {cause}").into())
}
