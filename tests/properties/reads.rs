//! Checking a read against the model.

use redis::Value;

use super::lives::After;
use super::run::{Run, assert_error, parse};
use super::words;
use crate::model::{Claim, Limit, Meter, Mode, NEVER, Wait};

const OF_WINDOW: [&str; 12] = [
    "limit",
    "window_ms",
    "used",
    "remaining",
    "wait_ms",
    "next_ms",
    "reset_ms",
    "banned_ms",
    "override_ms",
    "store",
    "rule",
    "algorithm",
];

#[derive(Clone, Copy)]
enum Read {
    Available,
    Ttl,
    Windows,
    Fields,
}

impl Run<'_> {
    pub fn read(&mut self) {
        let (mut limit, fields) = (self.traffic.limits(1).remove(0), self.traffic.fields());
        let read = self.traffic.pick(&[Read::Available, Read::Ttl, Read::Windows, Read::Fields]);
        let (family, now) = (if limit.is_log() { "SW" } else { "SWC" }, self.now);
        let rule = words::rule(&limit);
        let mut words = format!("{rule} COST {}", limit.cost);
        if matches!(read, Read::Windows | Read::Fields) {
            if let Some(recorded) = &self.known[limit.key].rule
                && self.traffic.chance(0.3)
            {
                limit =
                    Limit { key: limit.key, meters: recorded.clone(), cost: 1, ..Limit::default() };
                words = words::key(limit.key);
            } else if self.traffic.chance(0.5) {
                self.traffic.add_options(&mut limit);
                (limit.ban, limit.shadow) = (None, false);
                words = words::charged_limit(&limit, Mode::Try);
            }
        }
        if !self.can_model(&limit) {
            return;
        }
        let line = match read {
            Read::Available => format!("{family}.AVAILABLE {rule} AT {now}"),
            Read::Ttl => format!("{family}.TTL {words} AT {now}"),
            Read::Windows => format!("SW.INFO {words} AT {now}"),
            Read::Fields => format!("SW.INFO {words} AT {now} RETURN {}", fields.join(",")),
        };
        let (reply, after) = self.call(&[limit.key], &line);
        assert!(!after[0].has_new_expiry);
        let claim = Claim { key: &self.keys[limit.key], limit: &limit, now, mode: Mode::Try };
        if self.known[limit.key].is_wrong_type(&limit) {
            return assert_error(&reply, "WRONGTYPE");
        } else if claim.earlier().is_some_and(|entry| entry.cost < limit.cost) {
            return assert_error(&reply, "cannot cost more");
        }
        let check = |meters: &[Meter], wait, names: &[&str], values: &[Value]| {
            assert_eq!(names.len(), values.len());
            let faults = Vec::from_iter(meters.iter().map(|&meter| {
                let mut row = names.iter().zip(values);
                row.find_map(|(name, value)| fault(&claim, (meter, wait), &after[0], name, value))
            }));
            assert!(faults.contains(&None), "{faults:?}");
        };
        match read {
            Read::Available => {
                let least = limit.meters.iter().map(|&meter| claim.remaining(meter)).min();
                assert_eq!(reply, Value::Int(least.unwrap()));
            }
            Read::Ttl => check(&claim.tightest(true), claim.wait(), &["wait_ms"], &[reply]),
            Read::Fields => {
                check(&claim.tightest(true), claim.wait(), &fields, &parse::<Vec<Value>>(&reply));
            }
            Read::Windows => {
                let maps: Vec<Vec<(String, Value)>> = parse(&reply);
                assert_eq!(maps.len(), limit.meters.len());
                for (map, &meter) in maps.into_iter().zip(&limit.meters) {
                    let (names, values): (Vec<_>, Vec<_>) = map.into_iter().unzip();
                    assert_eq!(names, OF_WINDOW);
                    check(&[meter], claim.window_wait(meter), &OF_WINDOW, &values);
                }
            }
        }
    }
}

/// What is wrong with one field, if anything is.
fn fault(
    claim: &Claim,
    (meter, wait): (Meter, Wait),
    after: &After,
    name: &str,
    value: &Value,
) -> Option<String> {
    let expected = match name {
        "rule" | "algorithm" => return None,
        "receipt" if claim.earlier().is_some() => return None,
        "receipt" => return (*value != Value::Nil).then(|| "a read has no receipt".into()),
        "store" => {
            let store = after.key_type.replace("string", "packed");
            return (parse::<String>(value) != store).then(|| format!("store should be {store}"));
        }
        "allowed" => Wait::exactly(claim.fits(claim.now).into()),
        "over" => Wait::exactly(claim.is_over().into()),
        "repeat" => Wait::exactly(claim.earlier().is_some().into()),
        "wait_ms" => wait,
        name => claim.field(meter, name),
    };
    let (number, life) = (parse(value), &after.life);
    let can_expire = after.key_type != "none" && expected.least != NEVER;
    let is_right = if can_expire && ["wait_ms", "reset_ms", "next_ms"].contains(&name) {
        // All room returns when the key expires. Under `AT`, a little later is near enough.
        let is_within_life = number <= life.end() + meter.length(claim.now) / 64;
        (expected.allows(number) && is_within_life)
            || (life.contains(&number) && expected.most > number)
    } else {
        expected.allows(number)
    };
    (!is_right).then(|| format!("{name} should be {expected:?}, in a life of {life:?}"))
}
