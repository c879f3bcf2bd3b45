use super::*;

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

    // Names give way, and then entries that cannot are refused.
    let large = Limiter::new(&local, "large", config(u32::MAX.into()));
    let charge = |now: u64| large.at(time(now)).request(1 + now % 999);
    for now in 0..10_000 {
        assert!(large.submit(charge(now).id(now.to_string())).unwrap().is_admitted());
    }
    let refusal = (10_000..200_000).find_map(|now| large.submit(charge(now)).err()).unwrap();
    assert!(refusal.to_string().contains("size limit") && local.memory() <= 1 << 20);
    assert!(large.submit(charge(7_200_000)).unwrap().is_admitted());
}

#[test]
fn a_key_expires_and_frees_its_memory() {
    let local = Local::new();
    let limiter = Limiter::new(&local, "k", Config::parse("1/5ms").unwrap());
    assert!(limiter.try_acquire(1).unwrap().is_admitted() && local.memory() > 0);
    sliding_window_harness::wait_until("the key has gone", || {
        limiter.info(1).unwrap().value[0].store == "none"
    });
    assert_eq!(local.memory(), 0);
}
