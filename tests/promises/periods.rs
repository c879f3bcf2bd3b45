//! A key whose period keeps changing neither forgets its usage at once nor closes a later period.

use std::ops::Range;

use rand::prelude::*;

use super::clock::{Timeline, in_simulated_time};
use crate::transcript::{DAY, HOUR, MINUTE};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Rule {
    window: i64,
    /// A sliding log has none.
    from: Option<i64>,
}

struct Usage {
    units: i64,
    /// It counts as if charged at this time.
    time: i64,
    /// Until then, the rule that charged it needs it.
    kept_until: i64,
}

impl Rule {
    /// The times whose charges count at `now`.
    fn span(self, now: i64) -> Range<i64> {
        let start = now - self.from.map_or(self.window - 1, |from| (now - from) % self.window);
        start..start + self.window
    }

    fn words(self, store: &str) -> String {
        let algorithm = self.from.map(|from| format!("FIXED FROM {from}")).unwrap_or_default();
        format!("{}ms 1000000 {algorithm} {store}", self.window)
    }
}

#[test]
fn usage_counts_as_if_charged_at_its_periods_latest_charge() {
    in_simulated_time(0..60, change_periods);
}

fn change_periods(mut timeline: Timeline, seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let store = if seed.is_multiple_of(3) { "" } else { "PACKED" };
    let any_rule = |random: &mut StdRng| Rule {
        window: *[HOUR, 5 * HOUR, DAY, 7 * DAY].choose(random).unwrap(),
        from: (store.is_empty() || random.random_bool(0.8))
            .then(|| *[0, 0, 23 * HOUR, 17 * MINUTE].choose(random).unwrap()),
    };
    let (mut rule, mut usage, mut log) = (any_rule(&mut random), Vec::<Usage>::new(), Vec::new());
    // The rule of the latest charge, and the first charge since it was taken up.
    let mut latest = (rule, 0);
    for _ in 0..120 {
        if random.random_bool(0.15) {
            rule = any_rule(&mut random);
        }
        let longest_pause = rule.window / [2, 9, 40].choose(&mut random).unwrap();
        timeline.pass(random.random_range(1..=longest_pause));
        let (now, units) = (timeline.now(), random.random_range(1..100));
        let (span, words) = (rule.span(now), rule.words(store));
        let [used, previous]: [i64; 2] =
            timeline.call("SW.INFO", &format!("{words} RETURN used,previous"));
        let last_span = rule.from.map_or(0..0, |_| rule.span(span.start - 1));
        for (reply, span) in [(used, &span), (previous, &last_span)] {
            let inside = || usage.iter().filter(|it| span.contains(&it.time));
            let least: i64 = inside().filter(|it| now < it.kept_until).map(|it| it.units).sum();
            let most: i64 = inside().map(|it| it.units).sum();
            let is_right = (least..=most).contains(&reply);
            assert!(is_right, "{words} at {now}: {reply} of {least} to {most}, after {log:#?}");
        }

        let id = if random.random_bool(0.02) { format!("ID {now}") } else { String::new() };
        log.push(format!("{words} COST {units} {id} AT {now}"));
        assert!(timeline.call::<bool>("SW.ACQUIRE", &format!("{words} COST {units} {id}")));
        if latest.0 != rule {
            latest = (rule, usage.len());
        }
        // With `AT`, a key may expire a 64th of a window early.
        let kept_until = rule.from.map_or(now, |_| span.end - rule.window / 64) + rule.window;
        usage.push(Usage { units, time: now, kept_until });
        if rule.from.is_some() {
            let own = usage[latest.1..].iter_mut().filter(|it| span.contains(&it.time));
            own.for_each(|it| it.time = now);
        }
    }
}
