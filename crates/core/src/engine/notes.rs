//! What a key records besides its charges, as bytes: its terms, then the rule of its latest charge.
//! A store keeps them without reading them. `docs/storage.md` gives the layout.

use arrayvec::ArrayVec;

use super::clock::Clock;
use super::terms::{InUse, LONGEST_TERM, LONGEST_USE, RECENT_DENIALS, Strikes, Term, Terms};
use crate::limit::{
    Algorithm, Buckets, Calendar, MAX_STAMP, MAX_WINDOWS, Quota, Quotas, Rule, Time, Units, Window,
    Zone,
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

/// The notes of a format 2 key, from its ban's end, the expiry that its units needed, the first
/// denial toward a ban and their count. They need a call's clock to make sense, so they are kept
/// as they are until one writes.
pub(crate) fn of_format_2(ban: [u64; 4]) -> Vec<u8> {
    let mut bytes = vec![BAN_OF_FORMAT_2];
    put(&mut |byte| bytes.push(byte), ban.map(|number| number as i64));
    bytes
}

/// The terms in notes that have some, and where the rule starts. Damage ends them early.
pub(super) fn read_terms(
    bytes: &[u8],
    clock: Clock,
    death: Option<i64>,
) -> (Option<Box<Terms>>, usize) {
    let (mut terms, mut reader) = (Box::new(Terms::none(clock)), Reader { bytes, offset: 1 });
    if bytes[0] & BAN_OF_FORMAT_2 == 0 {
        terms.is_stale |= reader.terms(bytes[0], &mut terms).is_none();
    } else {
        *terms = reader.format_2(clock, death);
    }
    (Some(terms), reader.offset)
}

pub(super) fn read_rule(bytes: &[u8]) -> Option<Rule> {
    let mut reader = Reader { bytes, offset: 0 };
    let head = reader.next()?;
    let algorithm = match head % 4 {
        0 => Algorithm::Log,
        1 => Algorithm::Buckets(Buckets::new(reader.next()?).ok()?),
        2 => Algorithm::Weighted,
        _ => Algorithm::Fixed(reader.calendar()?),
    };
    Some(Rule { quotas: reader.quotas(head / 4)?, algorithm }).filter(|rule| rule.check().is_ok())
}

pub(super) fn is_rule(bytes: &[u8], rule: &Rule) -> bool {
    let (mut stored, mut difference) = (bytes.iter(), 0);
    write_rule(rule, &mut |byte| difference |= stored.next().map_or(1, |stored| stored ^ byte));
    difference == 0
}

pub(super) fn write(terms: &Terms, rule: Option<&Rule>) -> Vec<u8> {
    let Terms { windows, ban, strikes, overriding, frozen, .. } = terms;
    let flag = |is_there: bool, bit: u8| u8::from(is_there) * bit;
    let mut bytes = Vec::with_capacity(64);
    let out = &mut |byte| bytes.push(byte);
    out(windows.len() as u8
        | flag(ban.is_some(), BAN)
        | flag(strikes.is_some(), STRIKES)
        | flag(overriding.is_some(), OVERRIDE)
        | flag(frozen.is_some(), FROZEN));
    for InUse { term, lookback } in windows {
        put(out, [term.from, term.length(), *lookback]);
    }
    ban.iter().for_each(|term| put(out, [term.from, term.length()]));
    if let Some(Strikes { term, window, count, recent }) = strikes {
        put(out, [term.from, term.length(), *window, *count as i64, recent.len() as i64]);
        recent.iter().for_each(|&id| put(out, [id.into()]));
    }
    if let Some((term, quotas)) = overriding {
        put(out, [term.from, term.length(), quotas.len() as i64]);
        write_quotas(quotas, out);
    }
    frozen.iter().for_each(|&stamp| put(out, [stamp]));
    rule.iter().for_each(|rule| write_rule(rule, out));
    bytes
}

fn write_rule(rule: &Rule, out: &mut impl FnMut(u8)) {
    let head = 4 * rule.quotas.len() as i64;
    match rule.algorithm {
        Algorithm::Log => put(out, [head]),
        Algorithm::Buckets(count) => put(out, [head + 1, count.get() as i64]),
        Algorithm::Weighted => put(out, [head + 2]),
        Algorithm::Fixed(Calendar { from, zone }) => {
            let zone = zone.map_or("", Zone::name);
            put(out, [head + 3, from.map_or(0, |from| from.millis() + 1), zone.len() as i64]);
            zone.bytes().for_each(&mut *out);
        }
    }
    write_quotas(&rule.quotas, out);
}

fn write_quotas(quotas: &[Quota], out: &mut impl FnMut(u8)) {
    for Quota { limit, window } in quotas {
        let window = window.months().map_or(2 * window.millis(), |months| 2 * months + 1);
        put(out, [limit.get() as i64, window]);
    }
}

fn put<const N: usize>(out: &mut impl FnMut(u8), numbers: [i64; N]) {
    for number in numbers {
        varint::encode(number.max(0) as u64, out);
    }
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

    /// Damage must not make a term last for ages.
    fn term(&mut self, longest: i64) -> Option<Term> {
        Some(Term::starting(self.time()?, self.time()?.min(longest)))
    }

    fn terms(&mut self, flags: u8, terms: &mut Terms) -> Option<()> {
        for _ in 0..(flags & WINDOWS).min(2) {
            let (term, lookback) = (terms.current(self.term(LONGEST_USE)?), self.time()?);
            terms.windows.extend(term.map(|term| InUse { lookback, term }));
        }
        if flags & BAN != 0 {
            terms.ban = terms.current(self.term(LONGEST_TERM)?);
        }
        if flags & STRIKES != 0 {
            let (term, window, count) =
                (self.term(LONGEST_TERM)?, self.time()?, self.time()? as u64);
            let ids = 0..self.next()?.min(RECENT_DENIALS as u64);
            let recent = ids.map_while(|_| Some(self.next()? as u32)).collect();
            terms.strikes = terms.current(term).map(|term| Strikes { term, window, count, recent });
        }
        if flags & OVERRIDE != 0 {
            let (term, count) = (self.term(LONGEST_TERM)?, self.next()?);
            terms.overriding = terms.current(term).zip(Some(self.quotas(count)?));
        }
        if flags & FROZEN != 0 {
            terms.frozen = Some(self.time()?);
        }
        Some(())
    }

    /// Format 2 ended a ban with its key, which it kept at most a minute longer for that. It did
    /// not say which window its denials count in.
    #[cold]
    fn format_2(&mut self, clock: Clock, death: Option<i64>) -> Terms {
        let [until, usage_expiry, from, count] = [(); 4].map(|()| self.time().unwrap_or(0));
        let end = death.unwrap_or(MAX_STAMP);
        let usage_end = Some(clock.to_call(usage_expiry).min(end)).filter(|&end| end > clock.now);
        let in_use = if until > 0 && end <= until + 60_000 { usage_end } else { death };
        let until = until.min(end);
        let ban =
            Term { from: clock.now.min(clock.server).clamp(until - LONGEST_TERM, until), until };
        let term = Term::starting(from, (end - from).clamp(0, LONGEST_TERM)).at(clock);
        let strikes = term.map(|term| Strikes {
            term,
            window: 0,
            count: count as u64,
            recent: ArrayVec::new(),
        });
        Terms {
            ban: ban.at(clock),
            strikes: strikes.filter(|_| count > 0),
            ..Terms::inherited(clock, in_use)
        }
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
