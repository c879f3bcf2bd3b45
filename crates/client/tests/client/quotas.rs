//! Zones, late usage, the life of IDs, overrides and resets, on every backend.

use super::*;

const DAY: u64 = 86_400_000;

#[test]
fn zones_late_usage_and_lapsed_ids() {
    on_every_backend!(|backend, wait| {
        // Midnight on 1 March 2027 in Tokyo.
        let march = 1_803_826_800_000;
        let monthly = rule("100/month").time_zone("asia/tokyo").unwrap().fixed_from(time(march));
        let quota = Limiter::new(&backend, "quota", monthly.unwrap());
        let on_day = |day| wait!(quota.at(time(march + day * DAY)).try_acquire(100)).unwrap();
        assert_eq!([9, 28, 31].map(|day| on_day(day).is_admitted()), [true, false, true]);

        let tokens = Limiter::new(&backend, "tokens", rule("1000/m"));
        let call = |at, cost| tokens.at(time(at)).request(cost).id("a");
        for request in [call(0, 100), call(70_000, 5000).settle(), call(71_000, 5000).settle()] {
            assert!(wait!(tokens.submit(request)).unwrap().is_admitted());
        }
        assert_eq!(wait!(tokens.at(time(71_000)).ttl(1)).unwrap().value, Some(59 * SECOND));

        let calls = Limiter::new(&backend, "calls", rule("9/h"));
        let remaining = [0, 9_000, 11_000].map(|at| {
            let request = calls.at(time(at)).request(1).id("a").remember_for(10 * SECOND);
            wait!(calls.submit(request)).unwrap().limits()[0].remaining
        });
        assert_eq!(remaining, [8, 8, 7]);
    });
}

#[test]
fn overrides_resets_and_a_key_that_knows_its_rule() {
    on_every_backend!(|backend, wait| {
        let key = Key::new(&backend, "k").at(time(0));
        let limiter = Limiter::new(&backend, "k", rule("2/m,100/h")).at(time(0));
        assert_eq!(wait!(key.describe()).unwrap().value, None);
        assert!(!wait!(key.reset()).unwrap().value);
        assert!(wait!(limiter.try_acquire(2)).unwrap().is_admitted());

        let error = wait!(key.set_override(HOUR, "5/d")).unwrap_err();
        assert!(error.to_string().contains("2/"), "{error}");
        assert_eq!(wait!(key.set_override(HOUR, "5/m")).unwrap().value, Duration::ZERO);
        assert_eq!(wait!(limiter.available()).unwrap().value, 3);
        let windows = wait!(key.describe()).unwrap().value.unwrap();
        assert_eq!(windows, wait!(limiter.info(1)).unwrap().value);
        let [minute, hour] = &windows[..] else { panic!("{windows:?}") };
        assert_eq!(
            (minute.limit, minute.used, minute.override_left, hour.limit),
            (5, 2, HOUR, 100)
        );
        assert_eq!((rule(&minute.rule), minute.algorithm.as_str()), (rule("2/m,100/h"), "log"));

        assert!(wait!(key.reset()).unwrap().value);
        assert_eq!(wait!(limiter.available()).unwrap().value, 5);
        assert_eq!(wait!(key.lift_override()).unwrap().value, HOUR);
        assert_eq!(wait!(limiter.available()).unwrap().value, 2);
    });
}

#[test]
fn bad_zones_and_lives_are_refused() {
    assert!(rule("1/d").time_zone("Asia/Tokio").unwrap_err().to_string().contains("Asia/Tokio"));
    let local = Local::new();
    let sliding = Limiter::new(&local, "k", rule("1/d").time_zone("+09:00").unwrap());
    assert!(sliding.try_acquire(1).unwrap_err().to_string().contains("FIXED"));
    let limiter = Limiter::new(&local, "k", rule("1/d"));
    for request in [limiter.request(1).settle(), limiter.request(1).remember_for(HOUR)] {
        assert!(limiter.submit(request).unwrap_err().to_string().contains("ID"));
    }
}
