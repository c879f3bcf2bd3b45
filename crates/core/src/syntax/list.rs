//! The two words that are lists: a rule, and the fields of `RETURN`.

use smallvec::SmallVec;

use super::number;
use crate::error::Error;
use crate::field::{self, Fields};
use crate::rule::Quota;
use crate::values::{MAX_WINDOWS, Units};

/// Longer words are refused unread.
const MAX_LEN: usize = 512;

/// Adds the quotas of a rule such as `10/s,100/m` or `100 per minute`.
pub fn quotas(word: &[u8], quotas: &mut SmallVec<[Quota; 3]>) -> Result<(), Error> {
    if add_quotas(word, quotas)? { Ok(()) } else { Err(Error::Rule.in_word(word)) }
}

/// The same, but gives false for a word that does not start as a rule does, and may be a window.
#[inline]
pub(super) fn add_quotas(word: &[u8], quotas: &mut SmallVec<[Quota; 3]>) -> Result<bool, Error> {
    let mut rest = if word.len() <= MAX_LEN { word } else { &[] };
    loop {
        let Some((limit, after)) = split_limit(rest) else {
            return match quotas.len() {
                0 if !rest.contains(&b'/') => Ok(false),
                1.. if rest.trim_ascii().is_empty() => Ok(true),
                _ => Err(Error::Rule.in_word(word)),
            };
        };
        let end = after.iter().position(|&byte| byte == b',' || byte == b';');
        let quota =
            Units::new(number::count(limit), "limit").and_then(|limit| match quotas.len() {
                MAX_WINDOWS => Err(Error::Rule),
                _ => Ok(Quota {
                    limit,
                    window: number::window_of(&after[..end.unwrap_or(after.len())], true)?,
                }),
            });
        quotas.push(quota.map_err(|error| error.in_word(word))?);
        let Some(end) = end else { return Ok(true) };
        rest = &after[end + 1..];
    }
}

/// The text before and after the `/` or `per` that follows a number.
#[inline]
fn split_limit(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = text
        .iter()
        .position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b' ' | b'\t' | b'\n' | b'\r'))?;
    match text.split_at(end) {
        (limit, [b'/', rest @ ..] | [b'p' | b'P', b'e' | b'E', b'r' | b'R', rest @ ..]) => {
            Some((limit, rest))
        }
        _ => None,
    }
}

#[inline]
pub(super) fn fields(word: &[u8]) -> Result<Fields, Error> {
    let mut fields = Fields::NONE;
    for name in word[..word.len().min(MAX_LEN)].split(|&byte| byte == b',') {
        let exact = field::NAMES.iter().find(|(_, known)| known.as_bytes() == name);
        let typed = || {
            field::NAMES
                .iter()
                .find(|(_, known)| known.as_bytes().eq_ignore_ascii_case(name.trim_ascii()))
        };
        match exact.or_else(typed) {
            Some(&(field, _)) if !fields.has(field) && word.len() <= MAX_LEN => {
                fields = fields.with(field)
            }
            _ => {
                return Err(Error::Field(field::NAMES.map(|(_, name)| name).join(", ").into())
                    .in_word(name));
            }
        }
    }
    Ok(fields)
}
