//! The messages of `envoy.service.ratelimit.v3`, as protobuf and as its JSON.
//!
//! A request's text is bytes, since Envoy forwards headers that are not UTF-8.

mod json;
mod unit;

use bytes::Bytes;
use prost::{Enumeration, Message};
use serde::{Deserialize, Serialize};

pub use json::to_struct;
pub use unit::Unit;

/// The largest body of a request.
pub const MAX_BODY: usize = 1 << 20;

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "json::text")]
    pub domain: Bytes,
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "json::or_default")]
    pub descriptors: Vec<Descriptor>,
    #[prost(uint32, tag = "3")]
    #[serde(alias = "hitsAddend", deserialize_with = "json::integer")]
    pub hits_addend: u32,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Descriptor {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "json::or_default")]
    pub entries: Vec<Entry>,
    #[prost(message, optional, tag = "2")]
    pub limit: Option<Override>,
    #[prost(message, optional, tag = "3")]
    #[serde(alias = "hitsAddend", deserialize_with = "json::optional_integer")]
    pub hits_addend: Option<u64>,
    #[prost(bool, tag = "4")]
    #[serde(alias = "isNegativeHits", deserialize_with = "json::or_default")]
    pub is_negative_hits: bool,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    #[serde(deserialize_with = "json::text")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    #[serde(deserialize_with = "json::text")]
    pub value: Bytes,
}

/// A limit that a descriptor brings with it.
#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    #[prost(uint32, tag = "1")]
    #[serde(alias = "requestsPerUnit", deserialize_with = "json::integer")]
    pub requests_per_unit: u32,
    #[prost(enumeration = "Unit", tag = "2")]
    #[serde(deserialize_with = "json::read_unit")]
    pub unit: i32,
    #[prost(message, optional, tag = "3")]
    #[serde(alias = "unitMultiplier", deserialize_with = "json::optional_integer")]
    pub unit_multiplier: Option<u32>,
}

#[derive(Clone, PartialEq, Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    #[prost(enumeration = "Code", tag = "1")]
    #[serde(serialize_with = "json::code")]
    pub overall_code: i32,
    #[prost(message, repeated, tag = "2")]
    #[serde(skip_serializing_if = "json::is_default")]
    pub statuses: Vec<DescriptorStatus>,
    #[prost(message, repeated, tag = "3")]
    #[serde(skip_serializing_if = "json::is_default")]
    pub response_headers_to_add: Vec<Header>,
    #[prost(message, optional, tag = "6")]
    #[serde(skip_serializing_if = "json::is_default", serialize_with = "json::write_struct")]
    pub dynamic_metadata: Option<prost_types::Struct>,
}

#[derive(Clone, PartialEq, Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DescriptorStatus {
    #[prost(enumeration = "Code", tag = "1")]
    #[serde(serialize_with = "json::code")]
    pub code: i32,
    #[prost(message, optional, tag = "2")]
    #[serde(skip_serializing_if = "json::is_default")]
    pub current_limit: Option<CurrentLimit>,
    #[prost(uint32, tag = "3")]
    #[serde(skip_serializing_if = "json::is_default")]
    pub limit_remaining: u32,
    #[prost(message, optional, tag = "4")]
    #[serde(skip_serializing_if = "json::is_default", serialize_with = "json::duration")]
    pub duration_until_reset: Option<prost_types::Duration>,
}

#[derive(Clone, PartialEq, Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CurrentLimit {
    #[prost(uint32, tag = "1")]
    #[serde(skip_serializing_if = "json::is_default")]
    pub requests_per_unit: u32,
    #[prost(enumeration = "Unit", tag = "2")]
    #[serde(serialize_with = "json::write_unit")]
    pub unit: i32,
    #[prost(string, tag = "3")]
    #[serde(skip_serializing_if = "json::is_default")]
    pub name: String,
    #[prost(message, optional, tag = "4")]
    #[serde(skip_serializing_if = "json::is_default")]
    pub unit_multiplier: Option<u32>,
}

#[derive(Clone, PartialEq, Message, Serialize)]
pub struct Header {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[repr(i32)]
pub enum Code {
    Unknown = 0,
    Ok = 1,
    OverLimit = 2,
}

impl Code {
    pub fn of(is_admitted: bool) -> Self {
        if is_admitted { Self::Ok } else { Self::OverLimit }
    }
}

impl Response {
    /// The answer to a call that is past a bound. An error would make Envoy admit it.
    pub fn refusal() -> Self {
        Self { overall_code: Code::OverLimit.into(), ..Self::default() }
    }
}
