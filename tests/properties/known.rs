//! What a run knows of a key beside the model: its store, and what the manual leaves open.
//!
//! A key is free to drop what has stopped counting. A longer window or a clock that goes back could
//! see whether it did, so a run makes such calls only on keys that are bound to keep everything.

use std::collections::BTreeSet;

use crate::model::{Key, Limit, Meter, Part, Standing};

#[derive(Clone, Debug, Default)]
pub struct Known {
    /// Its `TYPE`, or nothing for a missing key.
    pub key_type: String,
    /// The rule that it has recorded, if that is certain.
    pub rule: Option<Vec<Meter>>,
    /// Whether a window that outlasts the run is in use on it.
    pub keeps_all: bool,
    pub longest_window: i64,
    /// A window of the latest charge.
    meter: Option<Meter>,
    /// The latest time of a call that could write.
    pub latest: i64,
    /// The latest time of a ban or an override. Lifting one that has ended may leave it in the key.
    pub amended: i64,
    /// The newest stamp, and the names, of the entries that it was free to drop.
    horizon: Option<i64>,
    pub doubtful_names: BTreeSet<String>,
}

impl Known {
    pub fn is_wrong_type(&self, limit: &Limit) -> bool {
        self.key_type == if limit.is_log() { "hash" } else { "zset" }
    }

    /// Whether a call at `now` is certain of its ban, denials, override and names.
    pub fn is_certain_at(&self, key: &Key, now: i64) -> bool {
        let may_be_gone = |end: i64| now < end && end <= self.latest;
        now >= self.amended
            && !key.terms().any(|term| now < term.start || may_be_gone(term.end))
            && !key.entries.iter().filter_map(|entry| entry.name_end).any(may_be_gone)
    }

    /// Whether `limit` is certain of the entries that it sees.
    pub fn is_certain_of(&self, limit: &Limit, now: i64) -> bool {
        let meter = limit.longest();
        // The model does not follow a key into another period, or out of its own.
        let keeps_periods = self.meter.is_none_or(|old| {
            let is_fixed = Limit { meters: vec![old], ..Limit::default() }.is_fixed();
            (old.window, old.counting) == (meter.window, meter.counting)
                || !(is_fixed || limit.is_fixed())
        });
        let names_a_doubt = limit.id.as_ref().is_some_and(|id| self.doubtful_names.contains(id));
        keeps_periods
            && self.horizon.is_none_or(|horizon| horizon < meter.oldest_shown(now))
            && !(limit.is_fixed() && names_a_doubt)
    }

    pub fn note_call(&mut self, limit: &Limit, now: i64, part: Part) {
        self.longest_window = self.longest_window.max(limit.longest().length(now));
        let is_amendment = part.standing == Standing::Settled || (part.is_charged && part.repeat);
        if self.key_type == "zset" || self.key_type.is_empty() {
            self.rule = None;
        } else if is_amendment {
            self.rule.take_if(|rule| *rule != limit.meters);
        } else if part.is_charged {
            self.rule = Some(limit.meters.clone());
        }
        if part.is_charged {
            self.meter = Some(limit.longest());
        }
    }

    /// Takes out of the model what the call was free to drop, or could not keep.
    pub fn forget(&mut self, key: &mut Key, limit: &Limit, now: i64, part: Part) {
        if self.key_type == "zset" {
            key.entries.iter_mut().for_each(|entry| entry.name_end = None);
        }
        if let Some(id) = limit.id.as_ref().filter(|_| part.is_charged) {
            self.doubtful_names.remove(id);
        }
        if (part.is_charged || part.standing == Standing::Settled) && !self.keeps_all {
            let oldest = limit.longest().oldest_shown(now);
            for entry in key.entries.extract_if(.., |entry| entry.stamp < oldest) {
                self.horizon = self.horizon.max(Some(entry.stamp));
                self.doubtful_names.extend(entry.name);
            }
        }
    }
}
