//! Where protobuf's JSON differs from serde's.

use bytes::Bytes;
use prost_types::value::Kind;
use prost_types::{Duration, ListValue, Struct};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Code, Unit};

/// `null` is a field's default.
pub fn or_default<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(input).map(Option::unwrap_or_default)
}

pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Bytes, D::Error> {
    or_default::<_, String>(input).map(Bytes::from)
}

/// A whole number may be quoted, and may be written as `5.0` or `1e3`.
pub fn optional_integer<'de, D, T>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<u64>,
{
    let number = match Value::deserialize(input)? {
        Value::Null => return Ok(None),
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    let whole = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
    let integer = whole.and_then(|whole| T::try_from(whole as u64).ok());
    integer.map(Some).ok_or_else(|| D::Error::custom("expected a whole number in range"))
}

pub fn integer<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    optional_integer(input).map(Option::unwrap_or_default)
}

pub fn read_unit<'de, D: Deserializer<'de>>(input: D) -> Result<i32, D::Error> {
    let unit = match Value::deserialize(input)? {
        Value::String(name) => Unit::named(&name),
        other => Unit::ALL.into_iter().find(|&unit| other == unit as i32),
    };
    unit.map(i32::from).ok_or_else(|| D::Error::custom("expected a unit from SECOND to YEAR"))
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn write_unit<S: Serializer>(unit: &i32, output: S) -> Result<S::Ok, S::Error> {
    Unit::try_from(*unit).unwrap_or_default().name().to_uppercase().serialize(output)
}

pub fn code<S: Serializer>(code: &i32, output: S) -> Result<S::Ok, S::Error> {
    Code::try_from(*code).unwrap_or_default().serialize(output)
}

pub fn duration<S: Serializer>(time: &Option<Duration>, output: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.to_string()).serialize(output)
}

pub fn write_struct<S: Serializer>(fields: &Option<Struct>, output: S) -> Result<S::Ok, S::Error> {
    fields.as_ref().map(from_struct).serialize(output)
}

pub fn to_struct(object: Map<String, Value>) -> Struct {
    Struct { fields: object.into_iter().map(|(name, value)| (name, to_value(value))).collect() }
}

fn to_value(value: Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(flag) => Kind::BoolValue(flag),
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text),
        Value::Array(items) => {
            Kind::ListValue(ListValue { values: items.into_iter().map(to_value).collect() })
        }
        Value::Object(object) => Kind::StructValue(to_struct(object)),
    };
    kind.into()
}

fn from_struct(object: &Struct) -> Value {
    object.fields.iter().map(|(name, value)| (name.clone(), from_value(value))).collect()
}

fn from_value(value: &prost_types::Value) -> Value {
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => (*flag).into(),
        Some(Kind::NumberValue(number)) if *number as i64 as f64 == *number => {
            (*number as i64).into()
        }
        Some(Kind::NumberValue(number)) => (*number).into(),
        Some(Kind::StringValue(text)) => text.as_str().into(),
        Some(Kind::ListValue(list)) => list.values.iter().map(from_value).collect(),
        Some(Kind::StructValue(object)) => from_struct(object),
    }
}
