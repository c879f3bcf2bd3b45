//! What is wrong with a rules file, where, and what was probably meant.

use std::fmt::Display;
use std::path::Path;

use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_saphyr::{Error, MessageFormatter, Spanned, UserMessageFormatter};

use super::file::{Descriptor, Document, RateLimit};

pub struct Mistake {
    line: Option<u64>,
    message: String,
}

impl Mistake {
    pub fn new(message: impl Display) -> Self {
        Self { line: None, message: message.to_string() }
    }

    pub fn at<T>(place: &Spanned<T>, message: impl Display) -> Self {
        Self::new(message).or_at(place)
    }

    /// Gives it a line if it has none.
    pub fn or_at<T>(self, place: &Spanned<T>) -> Self {
        Self { line: self.line.or(Some(place.defined.line())), ..self }
    }

    pub fn in_file(self, path: &Path) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: {}", path.display(), self.message)
    }

    pub fn in_yaml(error: &Error, text: &[u8]) -> Self {
        let line = error.location().map(|place| place.line());
        let cause = match error.original_error() {
            Error::SerdeUnknownField { field, expected, .. } => {
                let misplaced = |home| format!("`{field}` is misplaced: it belongs {home}");
                let message =
                    home_of(field).map_or_else(|| unknown("word", field, expected), misplaced);
                return Self { line, message };
            }
            Error::InvalidScalar { ty: "u32" | "u64", .. } => "expected a whole number".into(),
            cause => UserMessageFormatter.format_message(cause),
        };
        let text = String::from_utf8_lossy(text);
        let mut onward =
            (1..).zip(text.lines()).filter(|&(it, _)| line.is_some_and(|line| it >= line));
        // The parser blames a tab on the value before it.
        match onward.find(|(_, words)| !cause.contains("found a tab") || words.contains('\t')) {
            None => Self { line, message: cause.into() },
            Some((line, words)) => {
                // Escaped, so that a tab or a no-break space shows.
                let start = String::from_iter(words.trim_matches(' ').chars().take(80));
                Self { line: Some(line), message: format!("{cause}, in {start:?}") }
            }
        }
    }
}

/// Says that `word` is none of the `known`, and which it is closest to.
pub fn unknown(kind: &str, word: &str, known: &[&str]) -> String {
    let likeness = |other: &str| strsim::jaro_winkler(&word.to_lowercase(), other);
    let closest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let word = word.escape_debug();
    match closest.filter(|closest| likeness(closest) > 0.75) {
        Some(closest) => format!("unknown {kind} `{word}`: did you mean `{closest}`?"),
        None => format!("unknown {kind} `{word}`: expected one of {}", known.join(", ")),
    }
}

fn home_of(word: &str) -> Option<&'static str> {
    let homes = [
        (has_field::<RateLimit>(word), "inside `rate_limit`"),
        (has_field::<Descriptor>(word), "in a descriptor, beside `key`"),
        (has_field::<Document>(word), "at the top, beside `domain`"),
    ];
    homes.into_iter().find_map(|(is_there, home)| is_there.then_some(home))
}

/// Asks the type itself, so that there is no second list of words to keep.
fn has_field<T: for<'de> Deserialize<'de>>(word: &str) -> bool {
    let only_that = MapDeserializer::<_, Error>::new([(word, ())].into_iter());
    !matches!(T::deserialize(only_that), Err(Error::SerdeUnknownField { .. }))
}
