//! The two words that are lists: a rule, and the fields of `RETURN`.

use super::number;
use crate::engine::{Field, Fields};
use crate::error::Error;
use crate::limit::{MAX_WINDOWS, Quota, Quotas, Units, Window};

/// Longer words are refused unread.
const MAX_LEN: usize = 512;

/// The quotas of a rule such as `10/s,100/m` or `100 per minute`.
pub fn quotas(word: &[u8]) -> Result<Quotas, Error> {
    let mut quotas = Quotas::new();
    if add_quotas(word, &mut quotas)? { Ok(quotas) } else { Err(Error::Rule.in_word(word)) }
}

/// Adds those, or gives false for a word that does not start as a rule does, and may be a window.
#[inline(always)]
pub(super) fn add_quotas(word: &[u8], quotas: &mut Quotas) -> Result<bool, Error> {
    // The usual spelling is read in one pass. From where the word departs from it, it is read as typed.
    let mut rest = word;
    loop {
        let (limit, window) = match number::leading_integer(rest) {
            (Some(limit), [b'/', window @ ..]) => (limit, window),
            (Some(_), [] | [b's' | b'm' | b'h' | b'd'] | b"ms") if quotas.is_empty() => {
                return Ok(false);
            }
            _ => break,
        };
        let Some((millis, after @ ([] | [b',', ..]))) = number::usual_millis(window, true) else {
            break;
        };
        let (Ok(limit), Ok(window), ..MAX_WINDOWS) =
            (Units::new(limit, ""), Window::from_millis(millis), quotas.len())
        else {
            break;
        };
        quotas.push(Quota { limit, window });
        let [_, more @ ..] = after else { return Ok(true) };
        rest = more;
    }
    add_as_typed(word, rest, quotas)
}

#[cold]
fn add_as_typed(word: &[u8], mut rest: &[u8], quotas: &mut Quotas) -> Result<bool, Error> {
    if word.len() > MAX_LEN {
        return Err(Error::Rule.in_word(word));
    }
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

pub(super) fn fields(word: &[u8]) -> Result<Fields, Error> {
    let refuse = |word| {
        let names = Vec::from_iter(Fields::ALL.iter().map(|field| field.name()));
        Error::Field(names.join(", ").into()).in_word(word)
    };
    if word.len() > MAX_LEN {
        return Err(refuse(word));
    }
    word.split(|&byte| byte == b',').try_fold(Fields::NONE, |fields, name| {
        let as_typed = || Field::find(&name.trim_ascii().to_ascii_lowercase());
        match Field::find(name).or_else(as_typed) {
            Some(field) if !fields.has(field) => Ok(fields.with(field)),
            _ => Err(refuse(name)),
        }
    })
}
