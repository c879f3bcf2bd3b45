//! What a key records besides its charges, as bytes: its terms, then the rule of its latest charge.
//! A store keeps them without reading them. `docs/storage.md` gives the layout.

use arrayvec::ArrayVec;

use super::clock::Clock;
use super::ledger::Ledger;
use super::terms::{InUse, RECENT_DENIALS, Strikes, Term, Terms};
use crate::limit::{
    Algorithm, Buckets, Calendar, DAY, MAX_STAMP, MAX_WINDOWS, Quota, Quotas, Rule, Time, Units,
    Window, Zone,
};
use crate::varint;

// The first byte says which terms follow. Its two lowest bits count the windows.
const WINDOWS: u8 = 3;
const BAN: u8 = 4;
const STRIKES: u8 = 8;
const OVERRIDE: u8 = 16;
const FROZEN: u8 = 32;
const BAN_OF_FORMAT_2: u8 = 64;

/// No notes are longer.
pub const MAX_LEN: usize = 360;

/// Whether these notes keep a key that has no units. Only the packed store can hold such notes.
pub fn stand_alone(notes: &[u8]) -> bool {
    notes.first().is_some_and(|flags| flags & (BAN | STRIKES | OVERRIDE | BAN_OF_FORMAT_2) != 0)
}

/// The rule of the key's latest charge, if it has recorded one.
pub fn recorded_rule(ledger: &impl Ledger, clock: Clock) -> Option<Rule> {
    Terms::read(ledger, clock).rule(ledger)
}

/// The notes of a format 2 key, from its ban's end, the expiry that its units needed, the first
/// denial toward a ban and their count. They need a call's clock to make sense, so they are kept
/// as they are until one writes.
pub(crate) fn of_format_2(ban: [u64; 4]) -> Vec<u8> {
    let mut bytes = vec![BAN_OF_FORMAT_2];
    ban.into_iter().for_each(|number| push(&mut bytes, number));
    bytes
}

impl Terms {
    /// Notes that have been damaged give the terms before the damage.
    pub fn read(ledger: &impl Ledger, clock: Clock) -> Self {
        let death = ledger.expiry().map(|expiry| clock.to_call(expiry));
        let (windows, ban, strikes, overriding, frozen) = Default::default();
        let (is_stale, rule_start) = (false, 1);
        let mut terms =
            Self { clock, death, windows, ban, strikes, overriding, frozen, is_stale, rule_start };
        match ledger.notes() {
            [0, ..] => {}
            [] => terms.inherit(death),
            bytes => {
                let mut reader = Reader { bytes, offset: 1 };
                terms.is_stale |= terms.read_terms(bytes[0], &mut reader).is_none();
                terms.rule_start = reader.offset;
            }
        }
        terms
    }

    fn read_terms(&mut self, flags: u8, reader: &mut Reader<'_>) -> Option<()> {
        if flags & BAN_OF_FORMAT_2 != 0 {
            return self.read_format_2(reader);
        }
        for _ in 0..(flags & WINDOWS).min(2) {
            let (term, lookback) = (self.current(reader.term()?), reader.time()?);
            self.windows.extend(term.map(|term| InUse { lookback, term }));
        }
        if flags & BAN != 0 {
            self.ban = self.current(reader.term()?);
        }
        if flags & STRIKES != 0 {
            let (term, window, count) = (reader.term()?, reader.time()?, reader.time()? as u64);
            let ids = 0..reader.next()?.min(RECENT_DENIALS as u64);
            let recent = ids.map_while(|_| Some(reader.next()? as u32)).collect();
            self.strikes = self.current(term).map(|term| Strikes { term, window, count, recent });
        }
        if flags & OVERRIDE != 0 {
            let (term, count) = (reader.term()?, reader.next()?);
            self.overriding = self.current(term).zip(Some(reader.quotas(count)?));
        }
        if flags & FROZEN != 0 {
            self.frozen = Some(reader.time()?);
        }
        Some(())
    }

    fn current(&mut self, stored: Term) -> Option<Term> {
        let term = stored.at(self.clock);
        self.is_stale |= term != Some(stored);
        term
    }

    /// A key that has recorded nothing is taken to have some window in use until it expires.
    fn inherit(&mut self, until: Option<i64>) {
        let from = self.clock.now;
        // The furthest that a booking and two windows can reach.
        let term = until.map(|until| Term { from, until: until.min(from + 3 * 366 * DAY) });
        self.windows.extend(term.map(|term| InUse { lookback: MAX_STAMP, term }));
        self.is_stale = true;
    }

    /// Format 2 ended a ban with its key, and did not say which window its denials count in.
    #[cold]
    fn read_format_2(&mut self, reader: &mut Reader<'_>) -> Option<()> {
        let [until, usage_expiry, from, count] = [(); 4].map(|()| reader.time().unwrap_or(0));
        let Clock { now, server } = self.clock;
        let death = self.death.unwrap_or(MAX_STAMP);
        let usage_end = self.clock.to_call(usage_expiry).min(death);
        self.inherit(if until > 0 { Some(usage_end).filter(|&end| end > now) } else { self.death });
        self.ban =
            Term { from: now.min(server).min(until), until: until.min(death) }.at(self.clock);
        let term = Term { from, until: death.min(from + 366 * DAY).max(from) }.at(self.clock);
        let (count, recent) = (count as u64, ArrayVec::new());
        self.strikes =
            term.filter(|_| count > 0).map(|term| Strikes { term, window: 0, count, recent });
        Some(())
    }

    /// The recorded rule, from the ledger that these terms were read from.
    pub fn rule(&self, ledger: &impl Ledger) -> Option<Rule> {
        let mut reader = Reader { bytes: ledger.notes(), offset: self.rule_start };
        let head = reader.next()?;
        let algorithm = match head % 4 {
            0 => Algorithm::Log,
            1 => Algorithm::Buckets(Buckets::new(reader.next()?).ok()?),
            2 => Algorithm::Weighted,
            _ => Algorithm::Fixed(reader.calendar()?),
        };
        Some(Rule { quotas: reader.quotas(head / 4)?, algorithm }).filter(|it| it.check().is_ok())
    }

    /// Whether that is `rule`. Every charge asks, and comparing is quicker than decoding.
    pub fn has_rule(&self, ledger: &impl Ledger, rule: &Rule) -> bool {
        let (mut reader, mut is_same) =
            (Reader { bytes: ledger.notes(), offset: self.rule_start }, true);
        write_rule(rule, &mut |number| is_same &= reader.next() == Some(number));
        is_same
    }

    pub fn to_notes(&self, rule: Option<&Rule>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(64);
        let put = &mut |number| push(&mut bytes, number);
        let time = |time: i64| time.clamp(0, MAX_STAMP) as u64;
        let term = |term: Term| [term.from, term.length()].map(time);
        let flag = |is_there: bool, bit: u8| u64::from(is_there) * u64::from(bit);
        put(self.windows.len() as u64
            | flag(self.ban.is_some(), BAN)
            | flag(self.strikes.is_some(), STRIKES)
            | flag(self.overriding.is_some(), OVERRIDE)
            | flag(self.frozen.is_some(), FROZEN));
        for window in &self.windows {
            term(window.term).into_iter().chain([time(window.lookback)]).for_each(&mut *put);
        }
        self.ban.into_iter().flat_map(term).for_each(&mut *put);
        if let Some(Strikes { term: since, window, count, recent }) = &self.strikes {
            let counts = [time(*window), *count, recent.len() as u64];
            let ids = recent.iter().map(|&id| id.into());
            term(*since).into_iter().chain(counts).chain(ids).for_each(&mut *put);
        }
        if let Some((lasting, quotas)) = &self.overriding {
            term(*lasting).into_iter().chain([quotas.len() as u64]).for_each(&mut *put);
            write_quotas(quotas, put);
        }
        self.frozen.into_iter().map(time).for_each(&mut *put);
        rule.into_iter().for_each(|rule| write_rule(rule, put));
        bytes
    }
}

fn write_rule(rule: &Rule, put: &mut impl FnMut(u64)) {
    let head = 4 * rule.quotas.len() as u64;
    match rule.algorithm {
        Algorithm::Log => put(head),
        Algorithm::Buckets(count) => [head + 1, count.get()].into_iter().for_each(&mut *put),
        Algorithm::Weighted => put(head + 2),
        Algorithm::Fixed(Calendar { from, zone }) => {
            let (from, zone) =
                (from.map_or(0, |from| from.millis() + 1), zone.map_or("", Zone::name));
            [head + 3, from as u64, zone.len() as u64].into_iter().for_each(&mut *put);
            zone.bytes().for_each(|byte| put(byte.into()));
        }
    }
    write_quotas(&rule.quotas, put);
}

fn write_quotas(quotas: &[Quota], put: &mut impl FnMut(u64)) {
    for Quota { limit, window } in quotas {
        put(limit.get());
        put(window.months().map_or(2 * window.millis(), |months| 2 * months + 1) as u64);
    }
}

fn push(bytes: &mut Vec<u8>, number: u64) {
    let (mut encoded, mut len) = ([0; 10], 0);
    varint::write(&mut encoded, &mut len, number);
    bytes.extend_from_slice(&encoded[..len]);
}

struct Reader<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<u64> {
        varint::read(self.bytes, &mut self.offset)
    }

    fn time(&mut self) -> Option<i64> {
        Some(self.next()? as i64 & MAX_STAMP)
    }

    fn term(&mut self) -> Option<Term> {
        let from = self.time()?;
        Some(Term { from, until: MAX_STAMP.min(from + self.time()?) })
    }

    fn quotas(&mut self, count: u64) -> Option<Quotas> {
        let mut quotas = Quotas::new();
        for _ in 0..count.min(MAX_WINDOWS as u64) {
            let (limit, code) = (Units::new(self.next()?, "").ok()?, self.next()?);
            let window = if code % 2 == 0 { Window::from_millis } else { Window::from_months };
            quotas.push(Quota { limit, window: window(code / 2).ok()? });
        }
        Some(quotas)
    }

    fn calendar(&mut self) -> Option<Calendar> {
        let from = self.next()?.checked_sub(1).map(|from| Time::from_millis(from, ""));
        let len = self.next()?.min(64) as usize;
        let name = self.bytes.get(self.offset..self.offset + len)?;
        self.offset += len;
        let zone = (len > 0).then(|| Zone::new(name));
        Some(Calendar { from: from.transpose().ok()?, zone: zone.transpose().ok()? })
    }
}
