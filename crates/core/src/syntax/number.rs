//! Numbers and durations as callers type them. There is no floating point.

use crate::error::Error;
use crate::limit::spelling::{DAY, HOUR, Length, MINUTE, SECOND, UNITS};
use crate::limit::{Span, Time, Units, Window};

/// Longer text is refused unread.
const MAX_LEN: usize = 64;

/// Stands for text that is not a number. Every range refuses it.
const INVALID: u64 = u64::MAX;

/// The number that `text` starts with, if it has 1 to 19 digits, and the rest. Those cannot overflow.
#[inline(always)]
pub(super) fn leading_integer(text: &[u8]) -> (Option<u64>, &[u8]) {
    let (mut value, mut len) = (0, 0);
    while let Some(digit @ 0..10) = text.get(len).map(|byte| byte.wrapping_sub(b'0')) {
        if len == 19 {
            return (None, text);
        }
        (value, len) = (value * 10 + u64::from(digit), len + 1);
    }
    ((len > 0).then_some(value), &text[len..])
}

/// Decimal digits and nothing else.
pub fn integer(text: &[u8]) -> Option<u64> {
    let (value, rest) = leading_integer(text);
    value.filter(|_| rest.is_empty())
}

/// A whole number, which may end in `.0`, as a float prints.
pub fn count(text: &[u8]) -> u64 {
    let whole_float = || {
        let (whole, fraction) = decimal(trim(text))?;
        // In much of the world, 25.000 is 25,000.
        (fraction.len() != 3 && fraction.iter().all(|&digit| digit == b'0')).then_some(whole)
    };
    integer(text).or_else(whole_float).unwrap_or(INVALID)
}

pub fn units(text: &[u8], argument: &'static str) -> Result<Units, Error> {
    Units::new(count(text), argument).map_err(|error| error.in_word(text))
}

/// Unix milliseconds, with any fraction dropped.
pub(super) fn millis(text: &[u8]) -> u64 {
    integer(text).or_else(|| Some(decimal(trim(text))?.0)).unwrap_or(INVALID)
}

pub fn time(text: &[u8]) -> Result<Time, Error> {
    Time::from_millis(millis(text), "AT").map_err(|error| error.in_word(text))
}

pub fn window(text: &[u8]) -> Result<Window, Error> {
    window_of(text, false).map_err(|error| error.in_word(text))
}

/// `argument` is the name that an error gives the value.
pub fn span(text: &[u8], argument: &'static str) -> Result<Span, Error> {
    let span = length(text, false).and_then(|length| match length {
        Length::Millis(millis) => Span::from_millis(millis, argument),
        Length::Months(_) => Err(Error::Span(argument)),
    });
    span.map_err(|error| error.in_word(text))
}

/// A unit stands for one of itself only if `bare_unit`. Elsewhere it may be a number gone missing.
pub(super) fn window_of(text: &[u8], bare_unit: bool) -> Result<Window, Error> {
    match length(text, bare_unit)? {
        Length::Millis(millis) => Window::from_millis(millis),
        Length::Months(months) => Window::from_months(months),
    }
}

/// Seconds, or numbers with units.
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
        let is_spelled = |unit: &&str| name.eq_ignore_ascii_case(unit.as_bytes());
        let unit = match (name, UNITS.iter().find(|(names, _)| names.iter().any(is_spelled))) {
            (b"M", _) => return Err(Error::MinuteOrMonth),
            (b"", _) if is_alone => SECOND,
            (_, Some(&(_, Length::Millis(unit)))) => unit,
            (_, Some(&(_, Length::Months(unit)))) if is_alone => {
                return Ok(Length::Months(count(number).saturating_mul(unit)));
            }
            _ => return Ok(Length::Millis(INVALID)),
        };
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
