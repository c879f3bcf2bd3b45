//! What a key keeps for the sake of another window is bounded, in time and in number.

use rand::prelude::*;

use super::clock::{Timeline, in_real_time, in_simulated_time};
use crate::support::*;
use crate::transcript::HOUR;

#[test]
fn old_entries_go_within_two_old_windows_on_the_servers_clock() {
    in_real_time(0..16, |timeline, seed| shorten(timeline, seed, 400, &[10, 40, 64, 100]));
}

#[test]
fn old_entries_go_within_two_old_windows_over_days() {
    let shorter = [HOUR, 2 * HOUR, 3 * HOUR, 4 * HOUR, 6 * HOUR, 8 * HOUR];
    in_simulated_time(0..100, |timeline, seed| shorten(timeline, seed, 12 * HOUR, &shorter));
}

fn shorten(mut timeline: Timeline, seed: u64, old: i64, shorter: &[i64]) {
    let mut random = StdRng::seed_from_u64(seed);
    let new = *shorter.choose(&mut random).unwrap();
    let kinds = ["", "PACKED", "BUCKETS 60", "BUCKETS 60 PACKED"];
    let kind = kinds.choose(&mut random).unwrap();
    let charge = |timeline: &mut Timeline, window: i64| {
        let rule = format!("{window}ms 1000000 {kind} RETURN now_ms");
        timeline.call::<[[i64; 1]; 1]>("SW.MACQUIRE", &rule)[0][0]
    };
    let mut change = 0;
    for _ in 0..10 {
        timeline.pass(random.random_range(0..old / 8));
        change = charge(&mut timeline, old);
    }
    // The key is called often enough never to expire. An old counter's last bucket has to end too.
    let longest_pause = new / random.random_range(1..=4);
    // A sorted set knows only its expiry, and takes up to three windows to be sure of it again.
    let deadline = change + 2 * old + if kind.is_empty() { 3 * new } else { old / 60 };
    let mut newer = 0;
    loop {
        timeline.pass(random.random_range(1..=longest_pause));
        newer += 1;
        if charge(&mut timeline, new) > deadline {
            break;
        }
    }
    let [kept]: [i64; 1] = timeline.call("SW.INFO", &format!("366d 0 {kind} RETURN used"));
    let [recent]: [i64; 1] =
        timeline.call("SW.INFO", &format!("{}ms 0 {kind} RETURN used", 2 * old - old / 30));
    assert!(
        kept <= newer,
        "{}: {old} ms became {new} ms {kind}, and {kept} are kept, of which {recent} are recent",
        timeline.key
    );
}

#[test]
fn a_sorted_set_keeps_100_000_entries_for_another_window_and_no_more() {
    for_each([LOG], |redis, kind| {
        let mut random = StdRng::seed_from_u64(0);
        redis.run(&kind.charge(&format!("k 1d 1000000 AT {T0}")));
        let mut times = vec![T0];
        for total in [90_000, 101_000, 130_000] {
            let mut now = *times.last().unwrap();
            let batch = Vec::from_iter((times.len()..total).map(|_| {
                now += random.random_range(1..=3);
                now
            }));
            let lines = batch.iter().map(|now| kind.charge(&format!("k 1s 1000 AT {now}")));
            assert!(redis.pipeline::<bool>(lines).iter().all(|&is_allowed| is_allowed));
            times.extend(batch);
            let counting = times.iter().filter(|&&time| time > now - 1000).count();
            let [kept]: [usize; 1] = redis.query(&format!("SW.INFO k 1d 0 AT {now} RETURN used"));
            let most = total.min(100_000 + counting);
            assert!((most - most / 100..=most).contains(&kept), "{kept} of {total} are kept");
        }
    });
}
