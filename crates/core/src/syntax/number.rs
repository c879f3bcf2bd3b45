//! Numbers and durations as callers type them. No floating point, so nothing is rounded.

use crate::{Error, Patience, Time, Units, Window};

/// Longer text is refused unread.
const MAX_LEN: usize = 64;

/// Decimal digits and nothing else.
#[inline]
pub fn integer(text: &[u8]) -> Option<u64> {
    // 19 digits cannot overflow.
    if text.is_empty() || text.len() > 19 {
        return None;
    }
    text.iter().try_fold(0, |value: u64, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| value * 10 + u64::from(digit))
    })
}

#[inline]
pub fn units(text: &[u8], argument: &'static str) -> Result<Units, Error> {
    Units::new(integer(text).unwrap_or(u64::MAX), argument)
}

#[inline]
pub fn time(text: &[u8]) -> Result<Time, Error> {
    let millis = integer(text).or_else(|| decimal(text).map(|(whole, _)| whole));
    Time::from_millis(millis.unwrap_or(u64::MAX))
}

#[inline]
pub fn window(text: &[u8]) -> Result<Window, Error> {
    Window::from_millis(span(text, "window")?)
}

pub fn patience(text: &[u8]) -> Result<Patience, Error> {
    Patience::from_millis(span(text, "RESERVE duration")?)
}

/// Milliseconds, or `u64::MAX`, which every range refuses, for what is not a duration.
#[inline]
fn span(text: &[u8], argument: &'static str) -> Result<u64, Error> {
    let (number, unit): (&[u8], u64) = match text {
        [number @ .., b'm' | b'M', b's' | b'S'] => (number, 1),
        [number @ .., b's' | b'S'] => (number, 1000),
        [number @ .., b'm'] => (number, 60_000),
        [number @ .., b'h' | b'H'] => (number, 3_600_000),
        [number @ .., b'd' | b'D'] => (number, 86_400_000),
        [number @ .., b'M'] if decimal(number).is_some() => {
            return Err(Error::MinuteOrMonth(argument));
        }
        number => (number, 1000),
    };
    let millis = match integer(number) {
        Some(whole) => whole.checked_mul(unit),
        None => scale_exactly(number, unit),
    };
    Ok(millis.unwrap_or(u64::MAX))
}

/// `number * unit`, if that is a whole number.
fn scale_exactly(number: &[u8], unit: u64) -> Option<u64> {
    let (whole, fraction) = decimal(number)?;
    let digits = fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
    let numerator = if digits == 0 { 0 } else { integer(&fraction[..digits])? };
    let (scaled, denominator) =
        (u128::from(numerator) * u128::from(unit), 10u128.pow(digits as u32));
    if scaled % denominator != 0 {
        return None;
    }
    whole.checked_mul(unit)?.checked_add((scaled / denominator) as u64)
}

/// The whole part and the fraction's digits of `1`, `1.5`, `1.` or `.5`.
fn decimal(text: &[u8]) -> Option<(u64, &[u8])> {
    if text.len() > MAX_LEN {
        return None;
    }
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    let whole = if whole.is_empty() && !fraction.is_empty() { 0 } else { integer(whole)? };
    fraction.iter().all(u8::is_ascii_digit).then_some((whole, fraction))
}
