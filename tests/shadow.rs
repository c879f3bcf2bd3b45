//! `SHADOW`: trying a limit without enforcing it.

use rand::prelude::*;

use crate::support::*;
use crate::transcript::*;

#[test]
fn a_shadow_never_blocks_and_is_charged_only_when_it_had_room() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 2 SHADOW AT 0 RETURN allowed,over,used,receipt => 1 0 1 $receipt
        CHARGE k 1h 2 SHADOW COST 2 AT 0 RETURN allowed,over,used,wait_ms,receipt == 1 1 1 0 nil
        CHARGE k 1h 0 SHADOW AT 0 == 1
        SW.BAN k 1h AT 0
        CHARGE k 1h 2 SHADOW AT 0 RETURN allowed,over,wait_ms == 1 1 0",
    );
}

#[test]
fn the_other_limits_of_the_call_stay_enforced() {
    play_each(
        VARIANTS,
        "SW.MACQUIRE new 1h 1 OPTIONS SHADOW AND old 1h 2 OPTIONS AT 0 => 1
        SW.MACQUIRE new 1h 1 OPTIONS SHADOW AND old 1h 2 OPTIONS AT 0 RETURN allowed,over,used => 1 1 1 1 0 2
        SW.MACQUIRE new 1h 1 OPTIONS SHADOW AND old 1h 2 OPTIONS AT 0 RETURN allowed,over,used == 0 1 1 0 1 2
        SW.MACQUIRE new 1h 9 OPTIONS SHADOW AND old 1h 2 OPTIONS AT 0 RETURN allowed,over,used == 0 0 1 0 1 2",
    );
}

#[test]
fn a_shadow_adds_no_wait() {
    play_each(
        RESERVING,
        "SW.MACQUIRE new 1d 1 OPTIONS SHADOW AND old 1h 1 OPTIONS AT 59999 => 1
        SW.MACQUIRE new 1d 1 OPTIONS SHADOW AND old 1h 1 OPTIONS AT 59999 RETURN wait_ms == 0 3600000
        SW.MACQUIRE new 1d 1 OPTIONS SHADOW AND old 1h 1 OPTIONS AT 59999 RESERVE 2d RETURN allowed,wait_ms => 1 3600000 1 3600000",
    );
}

#[test]
fn a_trial_counts_the_denials_that_enforcing_it_gives() {
    let (mut random, mut now) = (StdRng::seed_from_u64(3), T0);
    // A few clients make most of the requests.
    let requests = Vec::from_iter((0..3000).map(|_| {
        now += random.random_range(0..2000);
        (now, 50f64.powf(random.random()) as u32)
    }));
    each(VARIANTS, |redis, variant| {
        let name = variant.key();
        let mut replay = |run: &str, call: &str| {
            let calls = requests.iter().map(|(now, client)| {
                let call = call.replace("RUN", run).replace("CLIENT", &client.to_string());
                variant.spell(&format!("SW.MACQUIRE {call} AT {now}").replace("NAMED", &name))
            });
            redis.pipeline::<bool>(calls)
        };
        // In a trial the live limit also counts what enforcement would deny. A weighted one then
        // denies calls that the shadow has room for, so it is given room for all.
        let is_weighted = variant.0.contains("WEIGHTED");
        let live = &format!("RUN:live:CLIENT 1m {} OPTIONS", if is_weighted { 99 } else { 10 });
        let both = format!("{live} AND RUN:strict:CLIENT 1m 4 OPTIONS NAME RUN-NAMED");
        let (today, trial) = (replay("today", live), replay("trial", &format!("{both} SHADOW")));
        let enforced = replay("enforced", &both);
        assert_eq!(trial, today);
        assert_eq!(today.contains(&false), !is_weighted);

        let denials = enforced.iter().filter(|&&admitted| !admitted).count() as i64;
        assert!(denials > 500);
        assert_eq!(named_counts(redis, &format!("enforced-{name}")), [3000 - denials, denials, 0]);
        assert_eq!(named_counts(redis, &format!("trial-{name}")), [3000 - denials, 0, denials]);
    });
}
