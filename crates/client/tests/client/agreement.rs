//! `Local` and a real server give the same answers to the same random calls.

use super::*;
use rand::prelude::*;

/// 30 January 2021, so that a run passes the end of a month.
const START: u64 = 1_611_964_800_000;
const MINUTE: Duration = Duration::from_secs(60);

/// These keys start as sorted sets, which record no rule and cannot forget a name.
const SORTED_SETS: [usize; 5] = [0, 7, 9, 10, 11];

fn configs() -> Result<Vec<Config>, Error> {
    Ok(vec![
        config(20),
        config(30).packed().name("plan")?,
        config(25).buckets(7)?,
        config(20).weighted().name("plan")?,
        config(12).fixed(),
        Config::parse("150/month")?.fixed_from(time(START - 30 * 86_400_000 + 5))?,
        Config::parse("6 per 10 minutes; 12/h, 120/d")?,
        config(8).ban(20 * MINUTE, 3)?.name("login")?,
        config(8).buckets(4)?.ban(HOUR, 1)?,
        config(6).shadow().name("trial")?,
        config(3).scores(ScoreUnit::Micros),
        Config::new(60, 2 * HOUR)?,
        Config::parse("60/d")?.fixed().time_zone("Asia/Kathmandu")?,
        Config::parse("90/month")?.fixed_from(time(START + 7_200_000))?.time_zone("-03:30")?,
    ])
}

/// An error's words, wherever it was found.
fn words(error: Error) -> String {
    match error {
        Error::Redis(error) => error.detail().unwrap_or_default().into(),
        error => error.to_string(),
    }
}

/// What a decision says, but for the names of its receipts.
fn substance(decision: Decision) -> (bool, Vec<Status>) {
    let unnamed = |limit: &Status| Status {
        receipt: limit.receipt.as_ref().map(|_| Receipt::new("")),
        ..limit.clone()
    };
    (decision.is_admitted(), decision.limits().iter().map(unnamed).collect())
}

/// Everything that can be read, but for the store.
fn readings<B: Backend>(limiter: &Limiter<B>, cost: u64) -> String {
    let mut windows = limiter.info(cost).unwrap().value;
    windows.iter_mut().for_each(|window| window.store.clear());
    let (available, ttl) = (limiter.available().unwrap(), limiter.ttl(cost).unwrap());
    format!("{:?}", (available.value, ttl.value, limiter.status(cost).unwrap().value, windows))
}

fn description<B: Backend>(limiter: &Limiter<B>) -> Result<Option<Vec<WindowInfo>>, String> {
    let mut windows = limiter.key().describe().map_err(words)?.value;
    windows.iter_mut().flatten().for_each(|window| window.store.clear());
    Ok(windows)
}

fn random_request(random: &mut StdRng, limiters: &[Limiter<Local>], keys: &[usize]) -> Request {
    let is_settlement = random.random_ratio(1, 10);
    let demands = keys.iter().map(|&key| {
        let cost = if random.random() { 1 } else { random.random_range(0..8) };
        let (request, id) = (limiters[key].request(cost), random.random_range(0..6).to_string());
        match random.random_range(0..6) {
            0 => request.id(id),
            1 => request.id(id).renew(),
            2 if !SORTED_SETS.contains(&key) => {
                request.id(id).remember_for(MINUTE * random.random_range(1..90))
            }
            _ if is_settlement => request.id(id),
            _ => request,
        }
    });
    let request = demands.reduce(Request::and).unwrap();
    let request = if random.random() { request.details() } else { request };
    match random.random_range(0..10) {
        _ if is_settlement => request.settle(),
        0 => request.force(),
        1 | 2 => request.reserve(MINUTE * random.random_range(0..150)),
        _ => request,
    }
}

fn agree(seed: u64, server: &Server) {
    server.connect().run("FLUSHALL");
    let (client, local) = (Client::open(server.url(), patient()).unwrap(), Local::new());
    let (mut random, mut now, configs) = (StdRng::seed_from_u64(seed), START, configs().unwrap());
    let (names_before, mut outcomes) = (client.counts().unwrap().value, [0; 3]);
    for step in 0..3000 {
        now += random.random_range(0..150_000);
        let named = || configs.iter().enumerate().map(|(key, &config)| (key.to_string(), config));
        let theirs =
            Vec::from_iter(named().map(|(k, c)| Limiter::new(&client, k, c).at(time(now))));
        let ours = Vec::from_iter(named().map(|(k, c)| Limiter::new(&local, k, c).at(time(now))));
        let keys = [(); 3].map(|()| random.random_range(0..configs.len()));
        let keys = &keys[..*[1, 1, 2, 3].choose(&mut random).unwrap()];
        let request = random_request(&mut random, &ours, keys);
        let (remote, here) = (&theirs[keys[0]], &ours[keys[0]]);
        let context = format!("seed {seed}, step {step}, keys {keys:?}");

        let (expected, actual) = (remote.submit(request.clone()), here.submit(request));
        let receipts = [&expected, &actual]
            .map(|decision| decision.as_ref().ok()?.limits()[0].receipt.clone());
        let [expected, actual] = [expected, actual].map(|it| it.map(substance).map_err(words));
        assert_eq!(actual, expected, "{context}");
        outcomes[actual.map_or(2, |(admitted, _)| admitted.into())] += 1;

        // A shared sorted set holds at most one unit an entry.
        let units = random.random_range(0..if keys[0] == 10 { 2 } else { 9 });
        match (random.random_range(0..40), receipts) {
            (0..6, [Some(their), Some(our)]) => {
                for _ in 0..2 {
                    let expected = remote.settle(&their, units).unwrap();
                    assert_eq!(here.settle(&our, units).unwrap(), expected, "{context}");
                }
            }
            (6..10, [Some(their), Some(our)]) => {
                let expected = remote.refund(&their, units).unwrap();
                assert_eq!(here.refund(&our, units).unwrap(), expected, "{context}");
            }
            (10, _) if keys[0] != 10 => {
                let duration = 10 * MINUTE * random.random_range(0..3);
                let expected = remote.ban(duration).unwrap().value;
                assert_eq!(here.ban(duration).unwrap().value, expected, "{context}");
            }
            (11, _) if !SORTED_SETS.contains(&keys[0]) => {
                let duration = 40 * MINUTE * random.random_range(0..3);
                let window = ["h", "2h", "d", "month"].choose(&mut random).unwrap();
                let rule = format!("{}/{window}", random.random_range(0..40));
                let outcome = |left: Result<Reading<_>, _>| left.map(|it| it.value).map_err(words);
                let expected = outcome(remote.key().set_override(duration, &rule));
                assert_eq!(
                    outcome(here.key().set_override(duration, &rule)),
                    expected,
                    "{context}"
                );
            }
            (12, _) if random.random() => {
                let expected = remote.key().reset().unwrap().value;
                assert_eq!(here.key().reset().unwrap().value, expected, "{context}");
            }
            _ => {}
        }
        assert_eq!(readings(here, units), readings(remote, units), "{context}");
        if !SORTED_SETS.contains(&keys[0]) {
            let expected = description(remote);
            assert_eq!(description(here), expected, "{context}");
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "denied, admitted, refused: {outcomes:?}");
    if names_before.is_empty() {
        assert_eq!((local.counts().len(), local.counts()), (3, client.counts().unwrap().value));
    }
}

#[test]
fn local_decides_as_the_server_does() {
    agree(0, &Server::start());
}

#[test]
#[ignore = "slow: more seeds"]
fn and_does_so_for_many_seeds() {
    let server = Server::start();
    (1..6).for_each(|seed| agree(seed, &server));
}
