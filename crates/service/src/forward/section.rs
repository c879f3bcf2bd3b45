//! A domain's `forward_auth`: how a request becomes descriptors.

use std::fmt;

use axum::http::{HeaderMap, HeaderName};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::original::{self, Unclear};
use crate::protocol::{Descriptor, Entry};

/// Starts the value of a missing header, for which the caller's address stands in.
const ANONYMOUS: &[u8] = b"ip:";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Section {
    /// How many of the operator's own proxies stand before the one that asks.
    #[serde(default)]
    trusted_hops: u8,
    #[serde(deserialize_with = "at_least_one")]
    pub descriptors: Vec<Spanned<Vec<Recipe>>>,
}

/// How to make one entry of a descriptor.
pub struct Recipe {
    pub key: String,
    source: Source,
    is_lowercase: bool,
}

enum Source {
    Address,
    Method,
    Path,
    Header { name: HeaderName, default: Option<String> },
    Constant(String),
}

impl Section {
    pub(super) fn describe(&self, headers: &HeaderMap) -> Result<Vec<Descriptor>, Unclear> {
        let describe = |recipes: &Spanned<Vec<Recipe>>| {
            let entries = recipes.value.iter().map(|recipe| self.entry(recipe, headers));
            Ok(Descriptor { entries: entries.collect::<Result<_, _>>()?, ..Descriptor::default() })
        };
        self.descriptors.iter().map(describe).collect()
    }

    fn entry(&self, recipe: &Recipe, headers: &HeaderMap) -> Result<Entry, Unclear> {
        let address = || original::address(headers, self.trusted_hops).map(String::into_bytes);
        let spell = |text: &[u8]| match recipe.is_lowercase {
            true => text.to_ascii_lowercase(),
            false => text.into(),
        };
        let value = match &recipe.source {
            Source::Address => address()?,
            Source::Method => spell(&original::method(headers)?),
            Source::Path => spell(&original::path(headers)?),
            Source::Constant(value) => spell(value.as_bytes()),
            Source::Header { name, default } => {
                let default = default.as_ref().map(String::as_bytes);
                match original::header(headers, name)?.or(default).map(spell) {
                    None => [ANONYMOUS, &address()?].concat(),
                    // Or a caller could name an address, and spend its limit.
                    Some(value) if value.starts_with(ANONYMOUS) => [ANONYMOUS, &value].concat(),
                    Some(value) => value,
                }
            }
        };
        Ok(Entry { key: recipe.key.clone().into(), value: value.into() })
    }
}

fn at_least_one<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let items = Vec::deserialize(input)?;
    if items.is_empty() {
        Err(D::Error::custom("`forward_auth` needs a descriptor"))
    } else {
        Ok(items)
    }
}

/// An entry as it is written. A word alone is its `key`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    key: String,
    header: Option<String>,
    default: Option<String>,
    value: Option<String>,
    #[serde(default)]
    lowercase: bool,
}

impl Written {
    fn read<E: Error>(self) -> Result<Recipe, E> {
        let source = match (self.header, self.default, self.value) {
            (Some(name), default, None) => {
                let wrong = |_| E::custom(format!("{name:?} cannot be the name of a header"));
                Source::Header { name: name.parse().map_err(wrong)?, default }
            }
            (None, None, Some(value)) => Source::Constant(value),
            (None, None, None) => match self.key.as_str() {
                "remote_address" => Source::Address,
                "method" => Source::Method,
                "path" => Source::Path,
                key => {
                    let known =
                        "only `remote_address`, `method` and `path` have values of their own";
                    return Err(E::custom(format!(
                        "{key:?} needs a `header` or a `value`: {known}"
                    )));
                }
            },
            (Some(_), _, Some(_)) => return Err(E::custom("choose one of `header` and `value`")),
            (None, Some(_), _) => return Err(E::custom("`default` needs `header`")),
        };
        Ok(Recipe { key: self.key, source, is_lowercase: self.lowercase })
    }
}

/// Not an untagged enum, which would lose the line of a mistake.
impl<'de> Deserialize<'de> for Recipe {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(WordOrFields)
    }
}

struct WordOrFields;

impl<'de> Visitor<'de> for WordOrFields {
    type Value = Recipe;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entry such as `remote_address` or `{ key: user, header: X-User }`")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<Recipe, E> {
        Written { key: key.into(), ..Written::default() }.read()
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Recipe, A::Error> {
        Written::deserialize(MapAccessDeserializer::new(fields))?.read()
    }
}
