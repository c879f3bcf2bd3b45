//! Checking a read against the model.

use redis::Value;

use super::lives::After;
use super::run::{Run, assert_error, parse};
use super::words;
use crate::model::{Claim, Meter, NEVER, Wait};

const OF_WINDOW: [&str; 9] = [
    "limit",
    "window_ms",
    "used",
    "remaining",
    "wait_ms",
    "next_ms",
    "reset_ms",
    "banned_ms",
    "store",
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
        let (limit, fields) = (self.traffic.limits(1).remove(0), self.traffic.fields());
        let read = self.traffic.pick(&[Read::Available, Read::Ttl, Read::Windows, Read::Fields]);
        let (family, cost) = (if limit.is_log() { "SW" } else { "SWC" }, limit.cost);
        let rule = format!("{} AT {}", words::rule(&limit), self.now);
        let line = match read {
            Read::Available => format!("{family}.AVAILABLE {rule}"),
            Read::Ttl => format!("{family}.TTL {rule} COST {cost}"),
            Read::Windows => format!("SW.INFO {rule} COST {cost}"),
            Read::Fields => format!("SW.INFO {rule} COST {cost} RETURN {}", fields.join(",")),
        };
        let (reply, after) = self.call(&[limit.key], &line);
        self.check_store(limit.key, &after[0]);
        assert!(!after[0].has_new_expiry);
        let claim = Claim { key: &self.keys[limit.key], limit: &limit, now: self.now };
        if claim.key.is_wrong_type(&limit) {
            return assert_error(&reply, "WRONGTYPE");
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
        "receipt" => return (*value != Value::Nil).then(|| "a read has no receipt".into()),
        "store" => {
            let store = claim.key.store.names().1;
            return (parse::<String>(value) != store).then(|| format!("store should be {store}"));
        }
        "allowed" => Wait::exactly((!claim.is_over()).into()),
        "over" => Wait::exactly(claim.is_over().into()),
        "repeat" => Wait::exactly(0),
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
