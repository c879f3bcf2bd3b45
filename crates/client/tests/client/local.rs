use rand::prelude::*;
use sliding_window_harness::Server;

use super::*;

/// What a decision says, but for the names of its receipts.
fn substance(decision: &Decision) -> impl PartialEq + std::fmt::Debug {
    let limit =
        |limit: &Status| (limit.remaining, limit.wait, limit.reset, limit.receipt.is_some());
    (decision.is_admitted(), Vec::from_iter(decision.limits().iter().map(limit)))
}

#[test]
fn it_decides_as_the_server_does() {
    let server = Server::start();
    let (client, local) = (Client::open(server.url(), patient()).unwrap(), Local::new());
    let configs =
        [config(20), config(30).packed(), config(25).buckets(7).unwrap(), config(20).weighted()];
    let (mut random, mut now) = (StdRng::seed_from_u64(0), 0);
    for _ in 0..4000 {
        now += random.random_range(0..200_000);
        let (key, cost) = (random.random_range(0..4), random.random_range(0..6));
        let remote = Limiter::new(&client, key.to_string(), configs[key]).at(time(now));
        let here = Limiter::new(&local, key.to_string(), configs[key]).at(time(now));
        let mut request = here.request(cost);
        if key == 0 && random.random() {
            request = request.id(format!("job{}", random.random_range(0..10)));
        }
        request = match random.random_range(0..8) {
            0 => request.force(),
            1 if key < 3 => request.reserve(HOUR),
            2 => request.and(Limiter::new(&local, "all", config(9)).request(2)),
            _ => request,
        };
        let (expected, actual) =
            (remote.submit(request.clone()).unwrap(), here.submit(request).unwrap());
        assert_eq!(substance(&actual), substance(&expected));
        if let (Some(theirs), Some(ours), true) =
            (&expected.limits()[0].receipt, &actual.limits()[0].receipt, random.random_bool(0.3))
        {
            assert_eq!(here.refund(ours, 2).unwrap(), remote.refund(theirs, 2).unwrap());
        }
        assert_eq!(here.available().unwrap().value, remote.available().unwrap().value);
        assert_eq!(here.ttl(7).unwrap().value, remote.ttl(7).unwrap().value);
    }
}

#[test]
fn threads_get_exactly_the_limit() {
    let limiter = Limiter::new(&Local::new(), "k", config(1234));
    let count = || (0..1000).filter(|_| limiter.try_acquire(1).unwrap().is_admitted()).count();
    let admitted: usize = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(count)).map(|thread| thread.join().unwrap()).iter().sum()
    });
    assert_eq!(admitted, 1234);
}

#[test]
fn memory_is_bounded_and_a_busy_key_is_never_forgotten() {
    let local = Local::with_memory(1 << 20).unwrap();
    let busy = Limiter::new(&local, "busy", config(1));
    for key in 0..50_000 {
        assert!(
            Limiter::new(&local, key.to_string(), config(1)).try_acquire(1).unwrap().is_admitted()
        );
        assert_eq!(busy.try_acquire(1).unwrap().is_admitted(), key == 0);
    }
    assert!(((1 << 19)..=1 << 20).contains(&local.memory()));

    let leases = Limiter::new(&local, "leases", config(u32::MAX.into()));
    let lease = |id: u64, now| leases.submit(leases.at(time(now)).request(1).id(id.to_string()));
    let refusal = (0..10_000).find_map(|id| lease(id, 0).err()).unwrap();
    assert!(refusal.to_string().contains("size limit") && local.memory() <= 1 << 20);
    assert!(lease(0, 3_600_000).unwrap().is_admitted());
}
