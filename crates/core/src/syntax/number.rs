//! Numbers and durations as callers type them. There is no floating point.

use super::keyword::fold;
use crate::error::Error;
use crate::values::{Span, Time, Units, Window};

/// Longer text is refused unread.
const MAX_LEN: usize = 64;

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// Stands for text that is not a number. Every range refuses it.
const INVALID: u64 = u64::MAX;

/// The number that `text` starts with, if it has 1 to 19 digits, and the rest. Those cannot overflow.
#[inline(always)]
pub fn leading_integer(text: &[u8]) -> (Option<u64>, &[u8]) {
    let (mut value, mut len) =
        text.first_chunk().and_then(eight_digits).map_or((0, 0), |value| (value, 8));
    while let Some(digit @ 0..10) = text.get(len).map(|byte| byte.wrapping_sub(b'0')) {
        if len == 19 {
            return (None, text);
        }
        (value, len) = (value * 10 + u64::from(digit), len + 1);
    }
    ((len > 0).then_some(value), &text[len..])
}

/// Reads eight digits at once, as a stamp starts with: first each pair, then each four, then all.
#[inline(always)]
fn eight_digits(text: &[u8; 8]) -> Option<u64> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*text) ^ (ONES * 0x30);
    if (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xffff_ffff)
}

/// Decimal digits and nothing else.
#[inline]
pub fn integer(text: &[u8]) -> Option<u64> {
    let (value, rest) = leading_integer(text);
    value.filter(|_| rest.is_empty())
}

/// A whole number, which may end in `.0`, as a float prints.
#[inline(always)]
pub fn count(text: &[u8]) -> u64 {
    integer(text).or_else(|| whole_float(text)).unwrap_or(INVALID)
}

#[cold]
fn whole_float(text: &[u8]) -> Option<u64> {
    let (whole, fraction) = decimal(trim(text))?;
    // In much of the world, 25.000 is 25,000.
    (fraction.len() != 3 && fraction.iter().all(|&digit| digit == b'0')).then_some(whole)
}

#[inline]
pub fn units(text: &[u8], argument: &'static str) -> Result<Units, Error> {
    Units::new(count(text), argument).map_err(|error| error.in_word(text))
}

/// Unix milliseconds, with any fraction dropped.
#[inline(always)]
pub(super) fn millis(text: &[u8]) -> u64 {
    integer(text).or_else(|| Some(decimal(trim(text))?.0)).unwrap_or(INVALID)
}

#[inline(always)]
pub fn time(text: &[u8]) -> Result<Time, Error> {
    Time::from_millis(millis(text), "AT").map_err(|error| error.in_word(text))
}

#[inline]
pub fn window(text: &[u8]) -> Result<Window, Error> {
    window_of(text, false).map_err(|error| error.in_word(text))
}

/// `argument` is the name that an error gives the value.
pub fn span(text: &[u8], argument: &'static str) -> Result<Span, Error> {
    let millis = length(text, false).map(|length| match length {
        Length::Millis(millis) => millis,
        Length::Months(_) => INVALID,
    });
    millis
        .and_then(|millis| Span::from_millis(millis, argument))
        .map_err(|error| error.in_word(text))
}

/// A unit stands for one of itself only if `bare_unit`. Elsewhere it may be a number gone missing.
#[inline(always)]
pub(super) fn window_of(text: &[u8], bare_unit: bool) -> Result<Window, Error> {
    match length(text, bare_unit)? {
        Length::Millis(millis) => Window::from_millis(millis),
        Length::Months(months) => Window::from_months(months),
    }
}

#[derive(Clone, Copy)]
enum Length {
    Millis(u64),
    Months(u64),
}

/// Seconds, or numbers with units.
#[inline(always)]
fn length(text: &[u8], bare_unit: bool) -> Result<Length, Error> {
    match usual_millis(text, bare_unit) {
        Some((millis, [])) => Ok(Length::Millis(millis)),
        _ => compound(trim(text), bare_unit),
    }
}

/// Reads the usual forms, `60`, `60s` and `s`, off the start of `text`.
#[inline(always)]
pub(super) fn usual_millis(text: &[u8], bare_unit: bool) -> Option<(u64, &[u8])> {
    let (whole, rest) = leading_integer(text);
    let (unit, rest) = match rest {
        [] => return Some((whole?.saturating_mul(SECOND), rest)),
        [b'm', b's', rest @ ..] => (1, rest),
        [b's', rest @ ..] => (SECOND, rest),
        [b'm', rest @ ..] => (MINUTE, rest),
        [b'h', rest @ ..] => (HOUR, rest),
        [b'd', rest @ ..] => (DAY, rest),
        _ => return None,
    };
    Some((whole.or(bare_unit.then_some(1))?.saturating_mul(unit), rest))
}

#[inline(never)]
fn compound(text: &[u8], bare_unit: bool) -> Result<Length, Error> {
    /// Fractions are added up in these parts of a millisecond, and rounded once.
    const PARTS: u128 = 10u128.pow(18);
    let (mut rest, mut parts) = (text, 0u128);
    if text.is_empty() || text.len() > MAX_LEN {
        return Ok(Length::Millis(INVALID));
    }
    while !rest.is_empty() {
        let is_first = rest.len() == text.len();
        let number = take(&mut rest, |byte| byte.is_ascii_digit() || *byte == b'.');
        let name = take(&mut rest, u8::is_ascii_alphabetic);
        let is_alone = is_first && rest.is_empty();
        let number = if number.is_empty() && is_alone && bare_unit { b"1" } else { number };
        let unit = match (name, unit(name)) {
            (b"M", _) => return Err(Error::MinuteOrMonth),
            (b"", _) if is_alone => SECOND,
            (_, Some(Length::Millis(unit))) => unit,
            (_, Some(Length::Months(unit))) if is_alone => {
                return Ok(Length::Months(count(number).saturating_mul(unit)));
            }
            _ => return Ok(Length::Millis(INVALID)),
        };
        if is_alone && let Some(whole) = integer(number) {
            return Ok(Length::Millis(whole.saturating_mul(unit)));
        }
        let Some((whole, fraction)) = decimal(number) else { return Ok(Length::Millis(INVALID)) };
        let fraction = &fraction[..fraction.len().min(18)];
        let scale = 10u128.pow(18 - fraction.len() as u32);
        let number = u128::from(whole) * PARTS + u128::from(integer(fraction).unwrap_or(0)) * scale;
        parts = parts.saturating_add(number.saturating_mul(unit.into()));
    }
    Ok(Length::Millis((parts.saturating_add(PARTS / 2) / PARTS).try_into().unwrap_or(INVALID)))
}

/// Takes the bytes that pass `test` off the start of `text`, and the spaces after them.
fn take<'a>(text: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| test(byte)).count());
    *text = rest.trim_ascii_start();
    taken
}

fn unit(name: &[u8]) -> Option<Length> {
    const fn of(names: &[&str], length: Length) -> ([u64; 5], Length) {
        let (mut folded, mut index) = ([u64::MAX; 5], 0);
        while index < names.len() {
            folded[index] = fold(names[index].as_bytes());
            index += 1;
        }
        (folded, length)
    }
    const UNITS: [([u64; 5], Length); 8] = [
        of(&["s", "sec", "secs", "second", "seconds"], Length::Millis(SECOND)),
        of(&["m", "min", "mins", "minute", "minutes"], Length::Millis(MINUTE)),
        of(&["ms"], Length::Millis(1)),
        of(&["h", "hour", "hours"], Length::Millis(HOUR)),
        of(&["d", "day", "days"], Length::Millis(DAY)),
        of(&["w", "week", "weeks"], Length::Millis(7 * DAY)),
        of(&["mo", "mos", "month", "months"], Length::Months(1)),
        of(&["year", "years"], Length::Months(12)),
    ];
    let folded = Some(fold(name)).filter(|&folded| name != b"M" && folded != u64::MAX)?;
    UNITS.iter().find(|(names, _)| names.contains(&folded)).map(|&(_, length)| length)
}

/// Without the spaces around it, unless it is too long to be read anyway.
pub(super) fn trim(text: &[u8]) -> &[u8] {
    if text.len() > MAX_LEN { text } else { text.trim_ascii() }
}

/// The whole part and the fraction's digits of `1`, `1.5`, `1.` or `.5`.
#[cold]
fn decimal(text: &[u8]) -> Option<(u64, &[u8])> {
    if text.len() > MAX_LEN {
        return None;
    }
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    let whole = if whole.is_empty() && !fraction.is_empty() { 0 } else { integer(whole)? };
    fraction.iter().all(u8::is_ascii_digit).then_some((whole, fraction))
}
