//! What a caller knows that it has used, as the least and the most that a key may count.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub window: i64,
    pub limit: i64,
    pub algorithm: &'static str,
}

#[derive(Debug)]
struct Usage {
    units: i64,
    /// It counts from a time in this range.
    earliest: i64,
    latest: i64,
    /// When the window that it was charged under lets it go.
    kept_until: i64,
    /// Its ID, and when the key may forget that.
    name: Option<(String, i64)>,
    /// Whether an earlier rule gave it the stamp of a bucket, which may be far ahead of this one's.
    is_blurred: bool,
}

#[derive(Debug, Default)]
pub struct Ledger {
    usage: Vec<Usage>,
    /// Whether the key may hold what another window or algorithm charged.
    pub is_mixed: bool,
}

impl Rule {
    pub fn is_fixed(self) -> bool {
        self.algorithm.starts_with("FIXED")
    }

    pub fn is_log(self) -> bool {
        self.algorithm.is_empty()
    }

    pub fn can_book(self) -> bool {
        self.is_log() || self.algorithm.starts_with("BUCKETS")
    }

    /// Until when a charge at `time` counts in full.
    fn end(self, time: i64) -> i64 {
        time + self.window - if self.can_book() { 0 } else { time % self.window }
    }

    /// From when it does not count at all.
    fn last_end(self, time: i64) -> i64 {
        self.end(time) + if self.is_log() || self.is_fixed() { 0 } else { self.window }
    }
}

impl Usage {
    fn must_count(&self, rule: Rule, now: i64) -> bool {
        !self.is_blurred && now < self.kept_until.min(rule.end(self.earliest))
    }

    fn go_at(&mut self, rule: Rule, time: i64) {
        (self.earliest, self.latest, self.kept_until) = (time, time, rule.end(time));
    }
}

impl Ledger {
    pub fn least_used(&self, rule: Rule, now: i64) -> i64 {
        let counts = |usage: &&Usage| usage.latest <= now && usage.must_count(rule, now);
        self.usage.iter().filter(counts).map(|usage| usage.units).sum()
    }

    pub fn most_used(&self, rule: Rule, now: i64) -> i64 {
        let may_count = |usage: &&Usage| self.is_mixed || now < rule.last_end(usage.latest);
        self.usage.iter().filter(may_count).map(|usage| usage.units).sum()
    }

    pub fn latest_turn(&self) -> i64 {
        self.usage.iter().map(|usage| usage.latest).max().unwrap_or(0)
    }

    /// Whether a call with this ID has to be a repeat.
    pub fn must_know(&mut self, id: &str, rule: Rule, now: i64) -> bool {
        self.named(id, now).is_some_and(|usage| usage.must_count(rule, now))
    }

    pub fn leave(&mut self, old: Rule) {
        self.is_mixed = true;
        self.usage
            .iter_mut()
            .for_each(|usage| usage.is_blurred |= !old.is_log() && !old.is_fixed());
    }

    /// `name` is the ID and how long it lasts.
    pub fn charge(&mut self, rule: Rule, time: i64, units: i64, name: Option<(&str, i64)>) {
        let id = name.map(|(id, _)| id);
        for usage in &mut self.usage {
            usage.name.take_if(|(old, _)| Some(&old[..]) == id);
        }
        let name = name.filter(|_| units > 0).map(|(id, life)| (id.into(), time + life));
        let (earliest, latest, kept_until) = (time, time, rule.end(time));
        self.usage.push(Usage { units, earliest, latest, kept_until, name, is_blurred: false });
    }

    /// A repeat was told to go at `time`, which a ban may have put off.
    pub fn put_off(&mut self, rule: Rule, (now, time): (i64, i64), (id, life): (&str, i64)) {
        if let Some(usage) = self.named(id, now).filter(|usage| usage.latest < time) {
            usage.go_at(rule, time);
            usage.name = Some((id.into(), time + life));
        }
    }

    pub fn settle(&mut self, rule: Rule, now: i64, units: i64, (id, life): (&str, i64)) {
        let is_mixed = self.is_mixed;
        let Some(usage) = self.named(id, now) else {
            return self.charge(rule, now, units, Some((id, life)));
        };
        if rule.is_fixed() {
            // It stays in its period, unless the key has let that go.
            if is_mixed || now >= usage.kept_until + rule.window {
                usage.latest = usage.latest.max(now);
            }
        } else if units > usage.units || (!is_mixed && now >= rule.last_end(usage.latest)) {
            usage.go_at(rule, now.max(usage.latest));
        } else if !usage.must_count(rule, now) {
            usage.latest = usage.latest.max(now);
        }
        usage.name = (units > 0).then(|| (id.into(), usage.earliest.max(now) + life));
        // If the key had let the charge go, it holds the new units in place of the old.
        usage.units = units;
    }

    fn named(&mut self, id: &str, now: i64) -> Option<&mut Usage> {
        let has_name = |(name, end): &(String, i64)| name == id && now < *end;
        self.usage.iter_mut().find(|usage| usage.name.as_ref().is_some_and(has_name))
    }
}
