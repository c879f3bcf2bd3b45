//! An LLM gateway charges an estimate and then settles, over a network that loses replies.

use rand::prelude::*;
use redis::FromRedisValue;
use sliding_window_harness::Proxy;

use crate::support::*;
use crate::transcript::*;

/// Sends a call again for as long as it gets no reply, as many clients do.
struct Resender<'a> {
    proxy: &'a Proxy,
    connection: Connection,
    random: StdRng,
}

impl Resender<'_> {
    fn send<T: FromRedisValue>(&mut self, line: &str) -> T {
        loop {
            if self.random.random_ratio(1, 4) {
                self.proxy.drop_next_reply_to("SW.");
            }
            match self.connection.attempt(line) {
                Ok(reply) => return reply,
                Err(error) => assert!(error.is_io_error(), "{line}: {error}"),
            }
            self.connection = self.proxy.connect();
        }
    }
}

struct Limit {
    key: String,
    window: i64,
    limit: i64,
    /// The time and the settled units of each request.
    usage: Vec<(i64, i64)>,
}

impl Limit {
    fn rule(&self) -> String {
        format!("{} {}ms {}", self.key, self.window, self.limit)
    }

    fn available(&self, variant: Variant, now: i64) -> i64 {
        let (window, bucket) = (self.window, self.window / 60);
        let since = |start: i64| -> i64 {
            self.usage.iter().filter(|(time, _)| *time >= start).map(|(_, units)| units).sum()
        };
        let period = now - now % window;
        let used = match variant.0.split(' ').next() {
            Some("BUCKETS") => since((now - window + 1) / bucket * bucket),
            Some("FIXED") => since(period),
            Some("WEIGHTED") => {
                let previous = since(period - window) - since(period);
                since(period) + previous * (window - now % window) / window
            }
            _ => since(now - window + 1),
        };
        (self.limit - used).max(0)
    }
}

#[test]
fn what_is_available_is_always_the_limit_less_the_settled_usage() {
    let server = Server::start();
    let (proxy, mut direct) = (Proxy::start(&server), server.connect());
    let random = StdRng::seed_from_u64(1);
    let mut gateway = Resender { connection: proxy.connect(), proxy: &proxy, random };
    for &variant in VARIANTS {
        direct.run("FLUSHALL");
        let limits_of =
            |payer: &str, requests, tokens| {
                [("rpm", MINUTE, requests), ("tpd", DAY, tokens)].map(|(name, window, limit)| {
                    Limit { key: format!("{name}:{payer}"), window, limit, usage: Vec::new() }
                })
            };
        let mut users = ["ann", "bo", "cy"].map(|user| limits_of(user, 6, 30_000));
        let mut team = limits_of("team", 14, 80_000);
        let (mut random, mut now) = (StdRng::seed_from_u64(2), T0);
        let (mut running, mut denials) = (Vec::new(), [0; 4]);
        for request in 0..300 {
            now += random.random_range(0..if request % 30 == 0 { 16 * HOUR } else { 5000 });
            let (user, estimate) = (random.random_range(0..3), random.random_range(500..2000));
            let limits = users[user].iter_mut().chain(&mut team);
            let mut limits = Vec::from_iter(limits.zip([1, estimate, 1, estimate]));
            let words = limits.iter().map(|(limit, cost)| {
                format!("{} COST {cost} ID request-{request} {}", limit.rule(), variant.0)
            });
            let words = Vec::from_iter(words).join(" AND ");
            let replies: [[bool; 2]; 4] =
                gateway.send(&format!("SW.MACQUIRE {words} AT {now} RETURN allowed,over"));
            let is_admitted = replies[0][0];
            assert_eq!(is_admitted, replies.iter().all(|&[_, over]| !over));
            for (index, (limit, cost)) in limits.iter_mut().enumerate() {
                assert_eq!(replies[index][1], limit.available(variant, now) < *cost);
                denials[index] += i32::from(replies[index][1]);
                limit.usage.extend(is_admitted.then_some((now, *cost)));
            }
            if is_admitted {
                running.push((request, user, [1, 3].map(|index| limits[index].0.usage.len() - 1)));
            }

            // Requests end in any order, and one in five fails and uses nothing.
            if running.len() > 3 {
                let (request, user, places) = running.swap_remove(random.random_range(0..4));
                let actual = random.random_range(-600..2500).max(0);
                for (limit, place) in [&mut users[user][1], &mut team[1]].into_iter().zip(places) {
                    let settle =
                        format!("SW.SETTLE {} request-{request} {actual} AT {now}", limit.key);
                    if gateway.send::<Option<i64>>(&settle).is_none() && actual > 0 {
                        assert!(limit.usage[place].0 < now - DAY / 2, "{settle} lost its charge");
                        continue;
                    }
                    let (time, estimate) = limit.usage[place];
                    let moves = actual > estimate && !FIXED.contains(&variant);
                    limit.usage[place] = (if moves { now } else { time }, actual);
                }
            }
            let all = || users.iter().flatten().chain(&team);
            let reads =
                all().map(|limit| variant.spell(&format!("AVAILABLE {} AT {now}", limit.rule())));
            let expected = Vec::from_iter(all().map(|limit| limit.available(variant, now)));
            assert_eq!(direct.pipeline::<i64>(reads), expected, "{variant:?}, request {request}");
        }
        assert!(denials.iter().all(|count| (1..150).contains(count)), "{variant:?}: {denials:?}");
    }
    assert!(proxy.dropped() > 1000);
}
