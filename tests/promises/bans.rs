//! A ban ends when it said that it would, however the key is called meanwhile.

use rand::prelude::*;

use super::clock::{Timeline, in_real_time, in_simulated_time};
use crate::transcript::HOUR;

#[test]
fn denials_do_not_extend_a_ban_on_the_servers_clock() {
    in_real_time(0..16, |timeline, seed| knock(timeline, seed, 100));
}

#[test]
fn denials_do_not_extend_a_ban_over_days() {
    in_simulated_time(0..40, |timeline, seed| knock(timeline, seed, HOUR));
}

fn knock(mut timeline: Timeline, seed: u64, window: i64) {
    let mut random = StdRng::seed_from_u64(seed);
    let algorithm = ["", "PACKED", "BUCKETS 6", "WEIGHTED", "FIXED"].choose(&mut random).unwrap();
    let mut banned_until = 0;
    let (mut bans, mut knocks) = (0, 0);
    // A slow machine may miss a whole ban, so this goes on until it has seen enough.
    for _ in 0..2000 {
        timeline.pass(random.random_range(0..window / 5));
        let duration = window * random.random_range(1..=12) / 4;
        let ban = format!("BAN {duration}ms AFTER {}", random.random_range(1..=3));
        let has_ban = random.random_bool(0.8);
        let modes = ["", "", "", "COST 5", "COST 0", "FORCE", "RESERVE 1d"];
        let can_book = !algorithm.ends_with("ED") && timeline.now() < banned_until - window / 2;
        let mode = modes[..6 + usize::from(can_book)].choose(&mut random).unwrap();
        let length = window * random.random_range(1..=2);
        let line = format!("{length}ms 2 {algorithm} {mode} {}", if has_ban { &ban } else { "" });
        let [[allowed, remaining, wait, banned, now]]: [[i64; 5]; 1] = timeline.call(
            "SW.MACQUIRE",
            &format!("{line} RETURN allowed,remaining,wait_ms,banned_ms,now_ms"),
        );
        let context = format!("{} {line} at {now}", timeline.key);
        if now < banned_until {
            assert_eq!(now + banned, banned_until, "{context}");
            let passes = *mode == "FORCE" || (mode.starts_with("RESERVE") && wait <= 24 * HOUR);
            assert_eq!((allowed, remaining), (passes.into(), 0), "{context}");
            assert!(*mode == "FORCE" || wait == -1 || wait >= banned, "{context}");
            knocks += 1;
        } else if banned > 0 {
            assert_eq!((allowed, has_ban, banned), (0, true, duration), "{context}");
            (banned_until, bans) = (now + banned, bans + 1);
        }
        if bans >= 3 && knocks >= 10 {
            return;
        }
    }
    panic!("{}: only {bans} bans, with {knocks} calls in them", timeline.key);
}
