//! Checking a charge against the model.

use redis::Value;

use super::lives::After;
use super::run::{Run, assert_error, parse};
use super::words::{self, FIELDS};
use crate::model::{
    self, Claim, Limit, Meter, Mode, NEVER, Part, Standing, Stop, Wait, joint_wait,
};

/// One limit's reply, by field.
type Row<'a> = Vec<(&'a str, Value)>;

fn field<'a>(row: &'a Row, name: &str) -> Option<&'a Value> {
    row.iter().find(|(field, _)| *field == name).map(|(_, value)| value)
}

impl Run<'_> {
    pub fn charge(&mut self, count: usize) {
        let mut limits = self.traffic.limits(count);
        for limit in &mut limits {
            self.traffic.add_options(limit);
        }
        let (now, mode) = (self.now, self.traffic.mode(&mut limits));
        if limits.iter().all(|limit| self.can_model(limit)) {
            self.check_charge(&limits, (now, mode));
        }
    }

    pub fn check_charge(&mut self, limits: &[Limit], (now, mode): (i64, Mode)) {
        let count = limits.len();
        let is_wrong_type = limits.iter().any(|limit| self.known[limit.key].is_wrong_type(limit));
        let mut fields = if self.traffic.chance(0.1) { Vec::new() } else { self.traffic.fields() };
        let is_booking = matches!(mode, Mode::Reserve(_));
        if is_booking && !fields.is_empty() {
            // The model may need to be told the delay.
            fields.retain(|field| !["allowed", "wait_ms"].contains(field));
            fields.extend(["wait_ms", "allowed"]);
        }
        let is_multi = count > 1 || self.traffic.chance(0.1);
        let keys = Vec::from_iter(limits.iter().map(|limit| limit.key));
        let (reply, after) =
            self.call(&keys, &words::charge(limits, is_multi, (now, mode), &fields));

        let fields = if is_booking && fields.is_empty() { &FIELDS[..5] } else { &fields };
        let rows: Vec<Vec<Value>> = match &reply {
            Value::Array(_) if is_multi => parse(&reply),
            Value::Array(row) => vec![row.clone()],
            _ => Vec::new(),
        };
        assert!(rows.iter().all(|row| row.len() == fields.len()));
        let rows: Vec<Row> =
            rows.into_iter().map(|row| fields.iter().copied().zip(row).collect()).collect();
        let admitted = rows.first().filter(|row| field(row, "allowed") == Some(&Value::Int(1)));
        let quoted = admitted.and_then(|row| field(row, "wait_ms")).map(parse);

        let outcome = match is_wrong_type {
            true => Err(Stop::Error("WRONGTYPE")),
            false => model::charge(&mut self.keys, limits, (now, mode), quoted),
        };
        let (delay, parts) = match outcome {
            Ok(outcome) => outcome,
            Err(Stop::Unknown) => return self.give_up_on(&keys),
            Err(Stop::Error(words)) => {
                assert_error(&reply, words);
                return assert!(after.iter().all(|after| !after.has_new_expiry));
            }
        };
        if fields.is_empty() {
            assert_eq!(reply, Value::Int(delay.is_some().into()));
        } else {
            assert_eq!(rows.len(), count, "{reply:?}");
            self.check_rows(limits, (mode, delay), &parts, &rows);
        }
        for (index, (limit, part)) in limits.iter().zip(parts).enumerate() {
            self.known[limit.key].note_call(limit, now, part);
            self.check_life(limit, part, &after[index]);
            let receipt = rows.get(index).and_then(|row| field(row, "receipt"));
            self.record(limit, part, receipt.and_then(parse));
        }
    }

    /// Starts afresh on keys whose state the model cannot know.
    fn give_up_on(&mut self, keys: &[usize]) {
        for &key in keys {
            self.delete(key);
            let name = words::key(key);
            self.tally.insert(name.clone(), super::counts(&mut self.redis, &name));
        }
    }

    fn check_rows(
        &self,
        limits: &[Limit],
        (mode, delay): (Mode, Option<i64>),
        parts: &[Part],
        rows: &[Row],
    ) {
        let claims = limits.iter().map(|limit| Claim {
            key: &self.keys[limit.key],
            limit,
            now: self.now,
            mode,
        });
        let claims = Vec::from_iter(claims);
        let is_waiting = |claim: &Claim| delay.is_none() && !claim.limit.shadow;
        let own_wait = |claim| match is_waiting(claim) {
            true => claim.wait(),
            false => Wait::exactly(delay.unwrap_or(0)),
        };
        let mut waits = Vec::from_iter(claims.iter().map(own_wait));
        if delay.is_none() && field(&rows[0], "wait_ms").is_some() {
            // The longest wait is raised to the first time that fits every limit.
            let joint = joint_wait(&Vec::from_iter(claims.iter().copied().filter(is_waiting)), 0);
            let quoted = rows.iter().map(|row| parse::<i64>(field(row, "wait_ms").unwrap()));
            let quoted = Vec::from_iter(quoted.map(|wait| if wait == -1 { NEVER } else { wait }));
            let longest = (0..rows.len()).max_by_key(|&index| quoted[index]).unwrap();
            let is_exact = waits.iter().all(|wait| wait.is_exact());
            let is_right = if is_exact {
                joint.allows(quoted[longest])
            } else {
                joint.least <= quoted[longest]
            };
            assert!(is_right, "all fit after {joint:?}");
            let fits = |claim: &Claim| !is_waiting(claim) || claim.fits(self.now + quoted[longest]);
            assert!(quoted[longest] == NEVER || claims.iter().all(fits), "the wait is not true");
            if waits.iter().all(|wait| wait.least <= waits[longest].most) {
                waits[longest].most = waits[longest].most.max(joint.most);
            }
        }
        for (((claim, part), row), wait) in claims.iter().zip(parts).zip(rows).zip(waits) {
            let is_admitted = matches!(part.standing, Standing::Admitted(_));
            let has_receipt = is_admitted && (part.is_charged || part.repeat);
            let fault = |meter: Meter| {
                row.iter().find_map(|(name, value)| {
                    let expected = match *name {
                        "receipt" | "over" | "repeat" if mode == Mode::Settle => return None,
                        "receipt" => {
                            let (receipt, id) = (parse::<Option<String>>(value), &claim.limit.id);
                            let is_right = receipt.is_some() == has_receipt
                                && (receipt.is_none() || id.is_none() || receipt == *id);
                            return (!is_right)
                                .then(|| format!("the receipt is wrong for {part:?}"));
                        }
                        "allowed" => Wait::exactly(delay.is_some().into()),
                        "over" => Wait::exactly(part.over.into()),
                        "repeat" => Wait::exactly(part.repeat.into()),
                        "wait_ms" => wait,
                        name => claim.field(meter, name),
                    };
                    (!expected.allows(parse(value)))
                        .then(|| format!("{name} should be {expected:?}"))
                })
            };
            let faults = Vec::from_iter(claim.tightest(is_waiting(claim)).into_iter().map(fault));
            assert!(faults.contains(&None), "key {}: {faults:?}", claim.limit.key);
        }
    }

    /// A key outlives its units, its ban and its override, and a call keeps it no more than two
    /// windows longer.
    fn check_life(&self, limit: &Limit, part: Part, after: &After) {
        let (key, meter, now) = (&self.keys[limit.key], limit.longest(), self.now);
        let terms_end = key.terms().map(|term| term.end).fold(now, i64::max);
        let death = now + after.life.end();
        // Under `AT`, a key may die a 64th early.
        for term in key.terms().filter(|term| term.end > now) {
            let is_kept = death + (term.end - term.start) / 64 >= term.end;
            assert!(is_kept, "the key dies in {term:?}: {after:?}");
        }
        let Some(newest) = key.newest() else { return };
        let is_denied =
            matches!(part.standing, Standing::Blocked | Standing::Bystander | Standing::Shadowed)
                && limit.cost > 0;
        if !part.is_charged && !is_denied {
            let may_write = part.standing == Standing::Settled;
            return assert!(
                may_write || !after.has_new_expiry,
                "a call that changes nothing moved the expiry"
            );
        }
        let end = meter.falls_to(&key.entries, now, i64::MAX, 0);
        let leeway = if is_denied { meter.length(now) / 64 } else { 0 };
        assert!(death + leeway >= end, "the key dies before {end}: {after:?}");
        if after.has_new_expiry {
            let window = self.known[limit.key].longest_window;
            let latest = newest.max(terms_end) + 2 * window;
            assert!(now + after.life.start() <= latest, "the key outlives {latest}: {after:?}");
        }
    }

    fn record(&mut self, limit: &Limit, part: Part, receipt: Option<String>) {
        let counted = match part.standing {
            Standing::Admitted(_) => Some(0),
            Standing::Blocked => Some(1),
            Standing::Shadowed => Some(2),
            Standing::Bystander | Standing::Settled => None,
        };
        if let Some(column) = counted.filter(|_| limit.is_named) {
            self.tally.entry(words::key(limit.key)).or_default()[column] += 1;
        }
        let key = &mut self.keys[limit.key];
        if let Some(name) = limit.id.clone().or(receipt).filter(|_| part.is_charged) {
            assert!(
                limit.id.is_some() || key.find(&name, self.now).is_none(),
                "{name} was given twice"
            );
            key.entries.last_mut().unwrap().name = Some(name.clone());
            self.receipts.push((limit.key, name, limit.cost));
        }
        self.known[limit.key].forget(key, limit, self.now, part);
    }
}
