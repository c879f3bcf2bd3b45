//! A rules file as it is written.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::forward;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub domain: Spanned<String>,
    pub descriptors: Option<Vec<Descriptor>>,
    pub forward_auth: Option<Spanned<forward::Section>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    pub key: Spanned<String>,
    pub value: Option<String>,
    pub rate_limit: Option<RateLimits>,
    pub descriptors: Option<Vec<Descriptor>>,
    pub shadow_mode: Option<bool>,
    pub quota_mode: Option<bool>,
    pub share_threshold: Option<bool>,
    pub detailed_metric: Option<bool>,
    pub value_to_metric: Option<bool>,
    pub metadata: Option<serde_json::Map<String, serde_json::Value>>,
}

/// One limit, or a list of them.
pub struct RateLimits(pub Vec<RateLimit>);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    pub unit: Option<Spanned<String>>,
    pub requests_per_unit: Option<Spanned<u64>>,
    pub unit_multiplier: Option<Spanned<u32>>,
    pub unlimited: Option<Spanned<bool>>,
    pub name: Option<String>,
    pub replaces: Option<Vec<Replaced>>,
    pub rule: Option<Spanned<String>>,
    pub buckets: Option<Spanned<u64>>,
    pub weighted: Option<Spanned<bool>>,
    pub fixed: Option<Spanned<bool>>,
    pub fixed_from: Option<Spanned<String>>,
    pub tz: Option<Spanned<String>>,
    pub ban: Option<Spanned<String>>,
    pub ban_after: Option<Spanned<u64>>,
    pub shadow: Option<bool>,
    pub charge_denied: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replaced {
    pub name: Spanned<String>,
}

pub fn parse(text: &[u8]) -> Result<Vec<Document>, serde_saphyr::Error> {
    // One anchor may serve every rule. The budget for events still bounds what aliases expand to.
    let budget =
        serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_merge_keys: 50_000 };
    let options =
        serde_saphyr::options! { budget: budget, coerce_quoted_scalars: true, with_snippet: false };
    serde_saphyr::from_slice_multiple_with_options(text, options)
}

/// Not an untagged enum, which would lose the line of a mistake.
impl<'de> Deserialize<'de> for RateLimits {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for RateLimits {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a limit such as `{ rule: 100/m }`, or a list of them")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self, A::Error> {
        RateLimit::deserialize(MapAccessDeserializer::new(fields)).map(|limit| Self(vec![limit]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Self)
    }
}
